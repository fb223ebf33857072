"""One Python value as text. It imports only the standard library, since the calamine process uses it."""

import base64
import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, overload

_NOISE_DIGITS = 13


@overload
def scalar_text(value: date | time | timedelta) -> str: ...
@overload
def scalar_text(value: Any) -> str | None: ...
def scalar_text(value: Any) -> str | None:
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
        return json.dumps(value, ensure_ascii=False, default=scalar_text)
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def number_text(number: float) -> str:
    """Keeps every stored digit, but not the noise of binary arithmetic, as in 0.30000000000000004."""
    if number.is_integer() and abs(number) < 2**63:
        return str(int(Decimal(repr(number))))
    rounded = f"{number:.15g}"
    digits = rounded.partition("e")[0].replace(".", "").strip("-0")
    is_noise = len(digits) <= _NOISE_DIGITS and abs(number) < 1e12
    return rounded if is_noise else repr(number)
