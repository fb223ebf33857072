"""A stored number as text. Its cell's format says whether it is a date, a time or a code."""

import re
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.data.core.arrays import Vector, array_of, parts_of, string_array, values_of
from inndata.data.readers.sheets.cells import replaced, take
from inndata.data.readers.sheets.values import (
    FRACTION,
    PLAIN,
    NumberFormat,
    as_code,
    code_format,
    number_kind,
)
from inndata.data.values.scalar_text import number_text, scalar_text

_BUILT_IN_DATES = {*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)}
_BUILT_IN_DURATION = 46
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')
_DAY_MILLISECONDS = 86_400_000
_SERIAL_OF_1970 = 25_569
_SERIAL_OF_10000 = 2_958_466
_FIRST_TRUE_SERIAL = 61  # Excel counts a 29 February 1900, which never was
_DAYS_TO_1904 = 1462


def number_format(identifier: int, code: str | None) -> NumberFormat:
    """`code` is None for a format that is built into Excel."""
    if code is None:
        if identifier == _BUILT_IN_DURATION:
            return NumberFormat("duration")
        return NumberFormat("date" if identifier in _BUILT_IN_DATES else "number")
    if padded := code_format(code):
        return padded
    symbols = _LITERALS.sub("", code).partition(";")[0].lower()
    if re.search(r"\[(h+|m+|s+)\]", symbols):
        return NumberFormat("duration")
    return NumberFormat("date" if re.search("[dmyhs]", re.sub(r"\[[^\]]*\]", "", symbols)) else "number")


def formatted(stored: pa.Array, form: NumberFormat, starts_in_1904: bool) -> tuple[pa.Array, Vector]:
    """Returns the texts of numbers that share a format, and the kind of each cell."""
    numbers = values_of(pc.ascii_trim_whitespace(stored).cast(pa.float64()), np.float64)
    if form.kind == "date":
        return _dates(numbers, _DAYS_TO_1904 if starts_in_1904 else 0)
    if form.kind == "duration":
        return _with_kinds([_duration(number) for number in numbers.tolist()])
    if form.kind == "code":
        return _with_kinds([as_code(number, form) for number in numbers.tolist()])
    return _numbers(stored, numbers)


def _numbers(stored: pa.Array, numbers: Vector) -> tuple[pa.Array, Vector]:
    is_whole = (np.abs(numbers) < limits.EXACT_IN_A_FLOAT) & (numbers == np.floor(numbers))
    texts = array_of(pa.int64(), np.where(is_whole, numbers, 0).astype(np.int64)).cast(pa.string())
    kinds = np.where(is_whole, PLAIN, FRACTION).astype(np.uint8)
    others = np.flatnonzero(~is_whole)
    if not len(others):
        return texts, kinds
    shortest = array_of(pa.float64(), numbers[others]).cast(pa.string())
    sizes = np.abs(numbers[others])
    # Arrow's text is the right one, unless it may hold noise or has an exponent.
    unusual = others[(np.diff(parts_of(shortest)[0]) > 16) | ~((sizes >= 1e-4) & (sizes < 1e9))]
    # A program may store a whole number with more digits than a float holds.
    exact = [
        text if text.lstrip("-").isdigit() else number_text(float(text))
        for text in take(stored, unusual).to_pylist()
    ]
    kinds[unusual] = [number_kind(text) for text in exact]
    return replaced(texts, [(others, shortest), (unusual, string_array(exact))]), kinds


def _dates(numbers: Vector, shift: int) -> tuple[pa.Array, Vector]:
    serials = numbers + shift
    is_usual = (numbers >= 1) & (serials >= _FIRST_TRUE_SERIAL) & (serials < _SERIAL_OF_10000 - 1)
    milliseconds = np.round(np.where(is_usual, serials - _SERIAL_OF_1970, 0) * _DAY_MILLISECONDS).astype(
        np.int64
    )
    days, time_of_day = np.divmod(milliseconds, _DAY_MILLISECONDS)
    texts = array_of(pa.date32(), days.astype(np.int32)).cast(pa.string())
    timed = np.flatnonzero((time_of_day != 0) & (time_of_day % 1000 == 0))
    stamps = array_of(pa.timestamp("s"), milliseconds[timed] // 1000).cast(pa.string())
    unusual = np.flatnonzero(~is_usual | (time_of_day % 1000 != 0))
    kinds = np.full(len(numbers), PLAIN, np.uint8)
    unusual_texts, kinds[unusual] = _with_kinds(
        [_date_or_time(number, shift) for number in numbers[unusual].tolist()]
    )
    return replaced(texts, [(timed, pc.replace_substring(stamps, " ", "T")), (unusual, unusual_texts)]), kinds


def _date_or_time(number: float, shift: int) -> str | float:
    """A number that cannot be a date stays a number."""
    serial = number + shift
    if not (number >= 0 and serial < _SERIAL_OF_10000 - 1e-8):
        return number
    origin = datetime(1899, 12, 30 if serial >= _FIRST_TRUE_SERIAL - 1 else 31)
    moment = origin + timedelta(milliseconds=round(serial * _DAY_MILLISECONDS))
    return scalar_text(moment.time() if number < 1 else moment)


def _duration(number: float) -> str | float:
    if not abs(number) < _SERIAL_OF_10000:
        return number
    return scalar_text(timedelta(milliseconds=round(number * _DAY_MILLISECONDS)))


def _with_kinds(values: list[str | float]) -> tuple[pa.Array, Vector]:
    texts = [value if isinstance(value, str) else number_text(value) for value in values]
    kinds = [PLAIN if value is text else number_kind(text) for value, text in zip(values, texts, strict=True)]
    return string_array(texts), np.array(kinds, np.uint8)
