"""Numeric cells, by SAS's rules but without its loss of digits."""

import math
import re
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa

from inndata.contract import limits
from inndata.data.core.arrays import Vector, map_distinct, texts_of
from inndata.data.readers.fixedwidth.cell_parsing import (
    BadCellError,
    Flaw,
    Parsed,
    count_per_cell,
    is_special_missing,
    one_by_one,
    whole_number,
)
from inndata.data.readers.fixedwidth.fields import Informat
from inndata.data.readers.fixedwidth.records import BLANK
from inndata.data.values.numbers import as_certain_fractions

# The decimal mark, and the mark between thousands.
_MARKS = {"comma": ".,", "commax": ",.", "numx": ","}
_NUMBER = re.compile(r"([+-]?)(?=\.?[0-9])([0-9]*)(\.[0-9]*)?(?:[ED]([+-]?[0-9]{1,3}))?", re.IGNORECASE)
_DIGITS_IN_A_FLOAT, _DIGITS_IN_AN_INTEGER = 15, 18  # that always fit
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
    is_plain = (
        (known == length)
        & (starts == 1)
        & (points <= 1)
        & (figures >= 1)
        & (figures <= _DIGITS_IN_AN_INTEGER)
    )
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
        if len(places) > _DIGITS_IN_A_FLOAT or informat.decimals >= len(_POWERS):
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
    if (found := _match(informat, text)) is None:
        raise BadCellError(Flaw.NOT_A_NUMBER)
    figures, shift = _figures_and_shift(found, informat)
    has_decimals, has_exponent = found[3] not in (None, "."), found[4] is not None
    if shift >= 0 and not has_decimals and -(2**63) <= (number := int(figures) * 10**shift) < 2**63:
        return int(number)
    if not (has_exponent or shift):
        raise BadCellError(Flaw.TOO_MANY_DIGITS)
    if math.isinf(rounded := float(f"{figures}e{shift}")):
        raise BadCellError(Flaw.TOO_LARGE)
    return rounded


def _match(informat: Informat, text: str) -> re.Match[str] | None:
    """Finds the sign, the whole part, the point with its decimals, and the exponent."""
    point, *grouping = list(_MARKS.get(informat.style, "."))
    text = text.lstrip(" ").replace(" ", "0") if informat.style == "bz" else text.strip(" ")
    if grouping:
        text = re.sub(r"^\((.*)\)$", r"-\1", re.sub(f"[ $%{grouping[0]}]", "", text))
    return None if point != "." and "." in text else _NUMBER.fullmatch(text.replace(point, "."))


def _figures_and_shift(found: re.Match[str], informat: Informat) -> tuple[str, int]:
    """The number is its figures times ten to the power of the shift."""
    sign, whole, fraction, exponent = found.groups("")
    decimals = len(fraction) - 1 if fraction else informat.decimals
    return f"{sign}{whole}{fraction[1:]}", int(exponent or 0) - decimals


def needs_text(places: Vector, informat: Informat, values: pa.Array) -> bool:
    """Whether some cell says more than its value does: it has an exponent, or digits that were lost."""
    if places.max(initial=0) >= ord("D") and np.isin(places, list(b"EeDd")).any():
        return True
    if len(places) <= _DIGITS_IN_A_FLOAT:
        return False
    is_digit = (places - np.uint8(48) < 10) | ((places == BLANK) & (informat.style == "bz"))
    is_significant = is_digit & np.logical_or.accumulate(places - np.uint8(49) < 9)
    most = _DIGITS_IN_A_FLOAT if values.type == pa.float64() else _DIGITS_IN_AN_INTEGER
    return bool((count_per_cell(is_significant) > most).any())


def numbers_as_text(places: Vector, informat: Informat) -> pa.Array:
    """Writes each number with every digit, for a declared type to judge. Any other cell becomes null."""

    def rewritten(text: str) -> str | None:
        if (found := _match(informat, text)) is None:
            return None
        figures, shift = _figures_and_shift(found, informat)
        if found[4] is not None:  # its spelling shows whether a spreadsheet has rounded it
            return (
                found[0].replace("D", "e").replace("d", "e")
                if found[3] not in (None, ".")
                else f"{figures}e{shift}"
            )
        whole, _, decimals = f"{Decimal(f'{figures}e{shift}'):f}".partition(".")
        return f"{whole}.{decimals.rstrip('0')}" if decimals.strip("0") else whole

    cells = np.ascontiguousarray(np.minimum(places, 127).T)
    texts = map_distinct(texts_of(np.arange(0, cells.size + 1, len(places)), cells), rewritten)
    return as_certain_fractions(texts, texts.is_valid())
