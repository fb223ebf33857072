"""Python values as the text from which a column's type is found."""

import base64
import json
from datetime import datetime, time
from decimal import Decimal
from typing import Any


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
