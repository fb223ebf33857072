"""What a cell holds, as text. It imports only the standard library, since the calamine process uses it."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

# The kinds of cell.
PLAIN = 0
FRACTION = 1  # a stored number that is not written as a whole one
ERROR = 2  # such as #REF!
UNCALCULATED = 3  # a formula with no stored value

BYTES_PER_CELL = 40  # what a cell weighs in a batch, beside its text

_NOISE_DIGITS = 13


def number_text(number: float) -> str:
    """Keeps every stored digit, but not the noise of binary arithmetic, as in 0.30000000000000004."""
    if number.is_integer() and abs(number) < 2**63:
        return str(int(Decimal(repr(number))))
    rounded = f"{number:.15g}"
    digits = rounded.partition("e")[0].replace(".", "").strip("-0")
    is_noise = len(digits) <= _NOISE_DIGITS and abs(number) < 1e12
    return rounded if is_noise else repr(number)


def number_kind(text: str) -> int:
    return PLAIN if text.lstrip("-").isdigit() else FRACTION


def moment_text(moment: date | time | timedelta) -> str:
    if isinstance(moment, datetime) and moment.time() == time():
        moment = moment.date()
    return str(moment) if isinstance(moment, timedelta) else moment.isoformat()
