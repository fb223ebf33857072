"""Checking many national identity numbers at once, and writing them in one way."""

import string
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import identity
from inndata.data.core.arrays import Vector, array_of, flags_of, parts_of

# A number may also be padded with zeros, end as a float does, or be marked as text for Excel: '1 or ="1".
_WHOLE_CELL = rf"""^(?:'|=")?0*({identity.STORED_SPELLING})(?:[.,]0+)?"?$"""


class Grade(IntEnum):
    """How many of the checks eleven digits pass. Bank accounts have the same last check digit."""

    UNLIKE = 0  # the date or the last check digit is wrong
    NEAR = 1  # only the first check digit is wrong
    NEAR_2032 = 2  # the same, with a month to which the rule from 2032 applies
    VALID_2032 = 3  # valid only by the rule from 2032
    VALID = 4


def _grade_table() -> Vector:
    """Gives the grade by month and by the first sum's remainder, where the other checks are passed."""
    table = np.full((100, 11), Grade.UNLIKE, np.uint8)
    months, months_from_2032 = list(identity.MONTHS), list(identity.MONTHS_FROM_2032)
    table[months] = Grade.NEAR
    table[months_from_2032] = Grade.NEAR_2032
    table[np.ix_(months_from_2032, identity.REMAINDERS_FROM_2032)] = Grade.VALID_2032
    table[months, 0] = Grade.VALID
    return table


_GRADES = _grade_table()


def grades_of(digits: Vector) -> Vector:
    """Grades each number. `digits` has eleven rows, and a column for each number."""
    grades = np.zeros(digits.shape[1], np.uint8)
    alike = np.flatnonzero(is_alike(digits))
    digits = digits.take(alike, axis=1)
    grades[alike] = _GRADES[digits[2] * 10 + digits[3], _remainders(digits, identity.FIRST_WEIGHTS)]
    return grades


def is_alike(digits: Vector) -> Vector:
    """Tells which numbers have a right date and last check digit. The first axis has their eleven digits."""
    passes: Vector = _remainders(digits, identity.SECOND_WEIGHTS) == 0
    passes &= _is_among(digits[0] * 10 + digits[1], identity.DAYS)
    passes &= _is_among(digits[2] * 10 + digits[3], identity.MONTHS)
    return passes


def _is_among(values: Vector, members: frozenset[int]) -> Vector:
    """Compares with each range of members, which is many times faster than looking each value up."""
    found = np.zeros(values.shape, bool)
    for first, count in _ranges_of(members):
        found |= values - first < count  # a smaller value wraps around to a large one
    return found


@cache
def _ranges_of(members: frozenset[int]) -> list[tuple[int, int]]:
    """Gives the first number and the length of each unbroken range."""
    firsts = sorted(member for member in members if member - 1 not in members)
    lasts = sorted(member for member in members if member + 1 not in members)
    return [(first, last - first + 1) for first, last in zip(firsts, lasts, strict=True)]


def passes_last_check(numbers: Vector) -> Vector:
    """Tests the last check digit of whole numbers of up to eleven digits, without writing them as text."""
    first_seven = numbers // 10_000
    first_three = first_seven // 10_000
    parts = first_three, first_seven - first_three * 10_000, numbers - first_seven * 10_000
    total = sum(sums.take(part.view(np.int64)) for sums, part in zip(_sums_of_parts(), parts, strict=True))
    passes: Vector = np.equal(total, total // 11 * 11)
    return passes


@cache
def _sums_of_parts() -> list[Vector]:
    """Gives what each value of the first three digits, the next four and the last four adds to the sum."""
    digits = np.indices((10, 10, 10, 10), np.uint8).reshape(4, -1)
    weights = (0, *identity.SECOND_WEIGHTS)
    return [_remainders(digits, weights[start : start + 4]) for start in (0, 4, 8)]


def _remainders(digits: Vector, weights: Sequence[int]) -> Vector:
    """Gives each weighted sum modulo 11. It sums in single bytes, which is several times faster."""
    total, largest = np.zeros(digits.shape[1:], np.uint8), 0
    for row, weight in zip(digits, weights, strict=True):
        if largest + 9 * weight > 255:
            total, largest = _modulo_11(total), 10
        total += row * np.uint8(weight)
        largest += 9 * weight
    return _modulo_11(total)


def _modulo_11(values: Vector) -> Vector:
    remainders: Vector = values - values // 11 * 11  # NumPy divides much faster than it takes a remainder
    return remainders


class Candidates(NamedTuple):
    """The cells of a column that are written as an identity number is, whether valid or not."""

    rows: Vector
    texts: pa.Array  # each as eleven digits
    digits: Vector  # as `grades_of` takes them
    is_valid: Vector
    is_respelled: Vector  # whether the cell is valid, and was written in another way


def candidates_in(texts: pa.Array) -> Candidates:
    """Finds the cells that hold ten or eleven digits in a usual spelling, and nothing else."""
    lengths = np.diff(parts_of(texts)[0])
    is_decimal = pc.ascii_is_decimal(texts)
    if lengths.max(initial=0) <= 11 and not is_decimal.false_count:
        is_candidate = lengths >= identity.FEWEST_DIGITS
        rows = np.flatnonzero(is_candidate & flags_of(is_decimal) if texts.null_count else is_candidate)
        found = _take(texts, rows)
    else:
        rows = matching_rows(texts, _WHOLE_CELL, f"'={string.digits}")
        found = _take(texts, rows)
        if pc.ascii_is_decimal(found).false_count or lengths[rows].max(initial=0) > 11:
            found = pc.replace_substring_regex(found, _WHOLE_CELL, r"\1")
            found = pc.replace_substring_regex(found, "[^0-9]", "")
    if np.ptp(parts_of(found)[0]) != 11 * len(found):
        found = pc.ascii_lpad(found, 11, "0")
    offsets, content = parts_of(found)
    digits = np.ascontiguousarray(content[offsets[0] : offsets[-1]].reshape(-1, 11).T) - np.uint8(48)
    is_valid = grades_of(digits) >= Grade.VALID_2032
    is_respelled = is_valid
    if is_valid.any():
        is_respelled = is_valid & flags_of(pc.not_equal(found, _take(texts, rows)))
    return Candidates(rows, found, digits, is_valid, is_respelled)


def with_eleven_digits(texts: pa.Array, candidates: Candidates) -> pa.Array:
    """Writes each valid number with its leading zero and without separators. Other cells are unchanged."""
    respelled = np.flatnonzero(candidates.is_respelled)
    if not respelled.size:
        return texts
    sources = np.arange(len(texts))
    sources[candidates.rows[respelled]] = len(texts) + respelled
    return pa.concat_arrays([texts, candidates.texts]).take(array_of(pa.int64(), sources))


def matching_rows(texts: pa.Array, pattern: str, initials: str) -> Vector:
    """Finds the rows that match a pattern. To save time, it tries only those that begin with an initial."""
    offsets, content = parts_of(texts)
    is_initial = np.zeros(256, bool)
    is_initial[list(initials.encode())] = True
    if not content.size:
        return np.zeros(0, np.int64)
    rows = np.flatnonzero(is_initial.take(content.take(offsets[:-1], mode="clip")))
    matching: Vector = rows[flags_of(pc.match_substring_regex(_take(texts, rows), pattern))]
    return matching


def _take(texts: pa.Array, rows: Vector) -> pa.Array:
    return texts if len(rows) == len(texts) else texts.take(array_of(pa.int64(), rows))
