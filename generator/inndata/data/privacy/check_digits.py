"""Checking many national identity numbers at once."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cache

import numpy as np

from inndata.contract import identity
from inndata.data.core.arrays import Vector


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
