"""Date cells, as days since 1970."""

import re
from datetime import date, timedelta
from functools import lru_cache, partial

import numpy as np

from inndata.data.core.arrays import Vector
from inndata.data.readers.fixedwidth.cell_parsing import (
    BadCellError,
    Flaw,
    Parsed,
    is_special_missing,
    one_by_one,
    whole_number,
)
from inndata.data.readers.fixedwidth.records import BLANK
from inndata.data.values.timestamps import full_years

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_JOINED = {"y": r"(?P<y>\d{4}|\d\d)", "m": r"(?P<m>\d\d)", "d": r"(?P<d>\d\d)", "j": r"(?P<j>\d{3})"}
_APART = _JOINED | {"m": r"(?P<m>\d\d?)", "d": r"(?P<d>\d\d?)"}
_NAME = {"b": "(?P<b>[A-Z]{3})"}
_EPOCH = date(1970, 1, 1)
# The day on which each month begins, from the year 0.
_FIRSTS = (np.arange(10_000 * 12 + 1) - 1970 * 12).astype("M8[M]").astype("M8[D]").astype(np.int32)


def parse_dates(places: Vector, order: str, letters: str, year_cutoff: int | None) -> Parsed:
    size = places.shape[1]
    is_null = (places == BLANK).all(axis=0)
    days, is_plain = np.zeros(size, np.int32), np.zeros(size, bool)
    if sorted(order) == ["d", "m", "y"] and (len(places) in (8, 10) or (len(places) == 6 and year_cutoff)):
        days, is_plain = _parse_full_width(places, order, year_cutoff or 0)
    parsed = Parsed(days, is_null, {}, np.zeros(size, bool))
    parse = partial(_parse, order, letters, year_cutoff)
    for cells, day in one_by_one(places, ~(is_plain | is_null), parse, parsed):
        if isinstance(day, bool):
            is_null[cells], parsed.is_special[cells] = True, day
        else:
            days[cells] = day
    return parsed


def _parse_full_width(places: Vector, order: str, year_cutoff: int) -> tuple[Vector, Vector]:
    """Parses the dates that fill their field, as 260131, 20260131 and 2026-01-31 do."""
    digits = places - np.uint8(48)
    is_digit, parts, at = digits < 10, {}, 0
    is_plain = np.ones(places.shape[1], bool)
    for part in order:
        span = slice(at, at + (4 if part == "y" and len(places) > 6 else 2))
        parts[part] = whole_number(digits[span], is_digit[span])
        is_plain &= is_digit[span].all(axis=0)
        at = span.stop + (len(places) == 10)
        if span.stop < at < len(places):
            is_plain &= places[span.stop] - np.uint8(45) < 3  # one of - . /
    year, month, day = parts["y"], parts["m"], parts["d"]
    if len(places) == 6:
        year = full_years(year, year_cutoff)
    months = year * 12 + month - 1
    days = _FIRSTS.take(months, mode="clip") + day - 1
    is_plain &= (year > 0) & (month >= 1) & (month <= 12) & (day >= 1)
    return days, is_plain & (days < _FIRSTS.take(months + 1, mode="clip"))


@lru_cache(maxsize=100_000)
def _parse(order: str, letters: str, year_cutoff: int | None, text: str) -> int | bool:
    """Gives the days since 1970. For a missing date it gives a bool, which is true if it is to be counted."""
    text = text.strip(" ").upper()
    if text == "." or is_special_missing(text, letters) or re.fullmatch("0[0 ./-]*", text):
        return text != "."
    between = "[ ./:-]*" if "b" in order else "[ ./:-]+"
    found = re.fullmatch("".join((_JOINED | _NAME)[part] for part in order), text) or re.fullmatch(
        between.join((_APART | _NAME)[part] for part in order), text
    )
    if found is None:
        raise BadCellError(Flaw.NOT_A_DATE)
    parts = found.groupdict()
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        if year_cutoff is None:
            raise BadCellError(Flaw.SHORT_YEAR)
        year = int(full_years(year, year_cutoff))
    try:
        month = _MONTHS.index(parts["b"]) + 1 if "b" in parts else int(parts.get("m", 1))
        day = date(year, month, int(parts.get("d", 1))) + timedelta(int(parts.get("j", 1)) - 1)
    except (ValueError, OverflowError):
        raise BadCellError(Flaw.NOT_A_DATE) from None
    if day.year != year:
        raise BadCellError(Flaw.NOT_A_DATE)
    return (day - _EPOCH).days
