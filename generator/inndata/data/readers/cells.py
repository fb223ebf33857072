"""Python values as the text from which a column's type is found."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from types import NoneType
from typing import Any

import pyarrow as pa

_ARROW_TYPES = {
    frozenset([str]): pa.string(),
    frozenset([bool]): pa.bool_(),
    frozenset([int]): pa.int64(),
    frozenset([float]): pa.float64(),
}


def as_text(value: Any) -> str | None:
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


def as_texts(values: Sequence[Any], kinds: set[type]) -> pa.Array:
    """`kinds` are the values' types. Where Arrow can take them all as one, it is far quicker."""
    if own := _ARROW_TYPES.get(frozenset(kinds - {NoneType})):
        with suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(values, own).cast(pa.string())
    return pa.array([value if type(value) is str else as_text(value) for value in values], pa.string())
