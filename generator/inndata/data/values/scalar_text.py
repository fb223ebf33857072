"""Python values as the text from which a column's type is found."""

import base64
import json
from collections.abc import Sequence
from datetime import datetime, time
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import parts_of, scalar_of, texts_of


def text_array(texts: Sequence[str]) -> pa.Array:
    """Makes an array with null for each empty text. `pa.array` is slower, and imports pandas."""
    array = pc.split_pattern(scalar_of("\0".join(texts)), "\0").values
    if len(array) == len(texts):
        offsets, content = parts_of(array)
    else:  # a text holds the separator
        encoded = [text.encode() for text in texts]
        offsets = np.cumsum([0, *map(len, encoded)])
        content = np.frombuffer(b"".join(encoded), np.uint8)
    return texts_of(offsets, content, offsets[1:] == offsets[:-1])


def as_text(value: Any) -> str | None:
    """Writes a value of any type as text. Bytes become Base64, and lists and dicts become JSON."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        is_day = value.time() == time() and value.tzinfo is None
        return (value.date() if is_day else value).isoformat()
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=as_text)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)
