"""What a cell of a sheet holds. It imports only the standard library, since the calamine process uses it."""

import re
from typing import Literal, NamedTuple

# The kinds of cell.
PLAIN = 0
FRACTION = 1  # a stored number that is not written as a whole one
ERROR = 2  # such as #REF!
UNCALCULATED = 3  # a formula with no stored value

BYTES_PER_CELL = 40  # what a cell weighs in a batch, beside its text

_ZEROS_IN_FRONT = re.compile(r"(?:\[\$-\w+\])?(00+(?:\.0+)?)(?:;@)?")
_BETWEEN_ZEROS = re.compile(r"(?<=0)\\?[ -](?=0)")  # as in `000000\ 00000`, for an identity number


class NumberFormat(NamedTuple):
    kind: Literal["number", "date", "duration", "code"]
    width: int = 0  # of a code, with any point and decimals
    decimals: int = 0


def code_format(written: str) -> NumberFormat | None:
    """Recognises a format that shows zeros in front, such as `0000`. Returns None for any other."""
    if padded := _ZEROS_IN_FRONT.fullmatch(_BETWEEN_ZEROS.sub("", written)):
        return NumberFormat("code", len(padded[1]), len(padded[1].partition(".")[2]))
    return None


def as_code(number: float, form: NumberFormat) -> str | float:
    """The number 301 in the format 0000 is the code 0301. A format that would round is not followed."""
    text = f"{number:0{form.width}.{form.decimals}f}"
    return text if float(text) == number else number


def number_kind(text: str) -> int:
    return PLAIN if text.lstrip("-").isdigit() else FRACTION
