"""Where each field of a record lies, and how it is read."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Short = Literal["refuse", "null", "pad"]  # what becomes of a field that the end of the line cuts


class Informat(NamedTuple):
    kind: Literal["text", "number", "date"]
    style: str
    width: int
    decimals: int = 0


class Condition(NamedTuple):
    """A test of a cell: a comparison with one value, WRITTEN as one of some texts, or AND or OR of others."""

    test: str
    operands: tuple[Any, ...]


class Field(NamedTuple):
    name: str
    line: int  # within the record, from 0
    start: int  # from 0
    informat: Informat
    is_lenient: bool = False  # `?` in SAS: a bad cell is missing
    label: str = ""
    format: str = ""
    missing_if: tuple[Condition, ...] = ()  # the script makes a cell missing if it meets one of these

    @property
    def end(self) -> int:
        return self.start + self.informat.width


class Layout(NamedTuple):
    origin: str
    fields: tuple[Field, ...]
    line_widths: tuple[int, ...]  # dropped fields included
    short: Short = "refuse"
    is_whole: bool = False  # whether text after the last field is a mistake
    record_length: int | None = None
    has_line_ends: bool = True
    first_line: int = 1
    last_line: int | None = None
    encoding: str | None = None
    missing_letters: str = ""
    year_cutoff: int | None = None
    value_labels: Mapping[str, Mapping[str, str]] = {}  # by format

    def labels_of(self, field: Field) -> Mapping[str, str]:
        return self.value_labels.get(field.format.rstrip("0123456789."), {})


_TEXTS = {"": "trim", "F": "trim", "CHAR": "keep", "UPCASE": "upper"}
_NUMBERS = {
    **dict.fromkeys(("", "F", "E", "D", "Z", "BEST"), "plain"),
    **dict.fromkeys(("COMMA", "DOLLAR"), "comma"),
    **dict.fromkeys(("COMMAX", "DOLLARX"), "commax"),
    "NUMX": "numx",
    "BZ": "bz",
}
# The order of the parts, and SAS's default width. `b` is a month's name, and `j` a day of the year.
_DATES = {
    "YYMMDD": ("ymd", 6),
    "DDMMYY": ("dmy", 6),
    "MMDDYY": ("mdy", 6),
    "B8601DA": ("ymd", 8),
    "E8601DA": ("ymd", 10),
    "DATE": ("dby", 7),
    "YYMMN": ("ym", 4),
    "MONYY": ("by", 5),
    "JULIAN": ("yj", 5),
}
_WIDEST_NUMBER = 32


def informat_of(text: str) -> Informat:
    """Reads SAS's spelling, such as `$CHAR6.` or `5.2`. A ValueError says what is wrong with it."""
    found = re.fullmatch(r"(\$?)((?:[A-Z_]\w*?)??)(\d{0,7})\.(\d{0,2})", text.upper())
    if found is None:
        raise ValueError("is not an informat")
    dollar, name, digits, decimals = found.groups()
    width = int(digits or 0)
    if not dollar and name in _DATES:
        return Informat("date", _DATES[name][0], min(width, _WIDEST_NUMBER) or _DATES[name][1])
    if name not in (_TEXTS if dollar else _NUMBERS):
        raise ValueError("is an informat that Inndata does not read")
    if not width:
        raise ValueError("has no width")
    if dollar:
        return Informat("text", _TEXTS[name], width)
    if width > _WIDEST_NUMBER:
        raise ValueError(f"is wider than the {_WIDEST_NUMBER} columns that a number can have")
    return Informat("number", _NUMBERS[name], width, int(decimals or 0))
