"""Numeric cells, by SAS's rules but without its loss of digits."""

import math
import re
from functools import partial

import numpy as np

from inndata.contract import limits
from inndata.data.core.arrays import Vector
from inndata.data.readers.fixedwidth.fields import Informat
from inndata.data.readers.fixedwidth.parsing import (
    BadCellError,
    Parsed,
    count_per_cell,
    is_special_missing,
    one_by_one,
    whole_number,
)
from inndata.data.readers.fixedwidth.records import BLANK

# The decimal mark, and the mark between thousands.
_MARKS = {"comma": ".,", "commax": ",.", "numx": ","}
_NUMBER = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(\.[0-9]*)?(?:[ED]([+-]?[0-9]{1,3}))?", re.IGNORECASE)
# A quotient of two floats is correctly rounded, so it is enough that both are exact.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])


def parse_numbers(places: Vector, informat: Informat, letters: str) -> tuple[Parsed, Vector | None, Vector]:
    """Gives the cells as integers, the same as floats if any has decimals, and which cells have decimals."""
    point, *grouping = _MARKS.get(informat.style, ".").encode()
    digits = places - np.uint8(48)
    is_digit, is_filled, is_minus, is_point = digits < 10, places != BLANK, places == 45, places == point
    length, figures, points, minuses = map(count_per_cell, (is_filled, is_digit, is_point, is_minus))
    is_null = length == 0
    if (single := (length == 1) & (figures == 0)).any():
        is_null |= single & (places == 46).any(axis=0)

    known = figures + points + minuses
    for mark in grouping:
        known += count_per_cell(places == mark)
    starts = count_per_cell(is_filled[1:] > is_filled[:-1]) + is_filled[0]
    is_plain = (known == length) & (starts == 1) & (points <= 1) & (figures >= 1) & (figures <= 18)
    if informat.style == "bz":
        is_plain &= is_filled[-1]
    values = whole_number(digits, is_digit).astype(np.int64, copy=False)
    if minuses.any():
        is_plain &= ~(is_minus[1:] & is_filled[:-1]).any(axis=0)
        values *= 1 - 2 * minuses.astype(np.int8)

    scale = np.full(len(values), informat.decimals, np.uint8)
    if points.any():
        for position in range(1, len(places)):
            is_point[position] |= is_point[position - 1]
        scale = np.where(points, count_per_cell(is_point & is_digit), scale)
    has_decimals = (scale > 0) & is_plain
    floats = None
    if has_decimals.any():
        if len(places) > 15 or informat.decimals >= len(_POWERS):
            is_plain &= ~has_decimals | ((np.abs(values) <= limits.EXACT_IN_A_FLOAT) & (scale < len(_POWERS)))
        floats = values / _POWERS.take(scale, mode="clip")

    parsed = Parsed(values, is_null, {}, np.zeros(len(values), bool))
    for cells, number in one_by_one(
        places, ~(is_plain | is_null), partial(_parse, informat, letters), parsed
    ):
        if number is None:
            is_null[cells] = parsed.is_special[cells] = True
            continue
        if isinstance(number, int):
            values[cells] = number
        else:
            has_decimals[cells] = True
            floats = values.astype(np.float64) if floats is None else floats
        if floats is not None:
            floats[cells] = number
    return parsed, floats, has_decimals


def _parse(informat: Informat, letters: str, text: str) -> int | float | None:
    if is_special_missing(text.strip(" "), letters):
        return None
    point, *grouping = list(_MARKS.get(informat.style, "."))
    text = text.lstrip(" ").replace(" ", "0") if informat.style == "bz" else text.strip(" ")
    if grouping:
        text = re.sub(r"^\((.*)\)$", r"-\1", re.sub(f"[ $%{grouping[0]}]", "", text))
    found = None if point != "." and "." in text else _NUMBER.fullmatch(text.replace(point, "."))
    if found is None:
        raise BadCellError("is not a number")
    sign, whole, fraction, exponent = found.groups("")
    shift = int(exponent or 0) - (len(fraction) - 1 if fraction else informat.decimals)
    figures = f"{sign}{whole}{fraction[1:]}"
    if shift >= 0 and not fraction[1:] and -(2**63) <= (number := int(figures) * 10**shift) < 2**63:
        return int(number)
    if not (exponent or shift):
        raise BadCellError("has too many digits for a whole number")
    if math.isinf(rounded := float(f"{figures}e{shift}")):
        raise BadCellError("is too large a number")
    return rounded
