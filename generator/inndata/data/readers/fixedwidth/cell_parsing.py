"""What the readers of numbers, dates and text have in common."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple, TypeVar

import numpy as np

from inndata.data.core.arrays import Vector
from inndata.data.readers.fixedwidth.records import BLANK

Value = TypeVar("Value")

_ROWS_IN_THE_CACHE = 128


class Flaw(StrEnum):
    """Why a cell cannot be read. Each ends a sentence about the cell."""

    NOT_A_NUMBER = "is not a number"
    TOO_MANY_DIGITS = "has too many digits for a whole number"
    TOO_LARGE = "is too large a number"
    NOT_A_DATE = "is not a date"
    SHORT_YEAR = "has a year of two digits"


class BadCellError(ValueError):
    def __init__(self, flaw: Flaw) -> None:
        self.flaw = flaw


class Parsed(NamedTuple):
    """The result of parsing many cells. Each array has one entry for each cell."""

    values: Vector
    is_null: Vector
    faults: dict[Flaw, Vector]  # the cells that are bad
    is_special: Vector  # one of SAS's special missing values


def by_position(blocks: Sequence[Vector]) -> Vector:
    """Turns blocks with a row for each cell into one matrix of bytes, with a row for each position.

    The cells of a narrower block get blanks in front.
    """
    size, width = len(blocks[0]), max(block.shape[1] for block in blocks)
    places = np.empty((width, len(blocks), size), np.uint8)
    for index, block in enumerate(blocks):
        padding = width - block.shape[1]
        places[:padding, index] = BLANK
        _transpose(block if block.itemsize == 1 else np.minimum(block, 255), places[padding:, index])
    return places.reshape(width, -1)


def _transpose(block: Vector, target: Vector) -> None:
    """Takes a few rows at a time. NumPy would fetch each record from memory again for each position."""
    size, width = block.shape
    tiled = size - size % _ROWS_IN_THE_CACHE if size > 32 * _ROWS_IN_THE_CACHE and width > 1 else 0
    if tiled:
        tiles = block[:tiled].reshape(-1, _ROWS_IN_THE_CACHE, width).transpose(0, 2, 1).copy()
        target[:, :tiled].reshape(width, -1, _ROWS_IN_THE_CACHE)[:] = tiles.transpose(1, 0, 2)
    target[:, tiled:] = block[tiled:].T


def one_by_one(
    places: Vector, which: Vector, parse: Callable[[str], Value], parsed: Parsed
) -> Iterator[tuple[Vector, Value]]:
    """Parses the cells that arithmetic on whole columns does not cover, each distinct one once.

    `places` has a row for each position in the cell. Bad cells are noted in `parsed`, and made null.
    """
    indexes = np.flatnonzero(which)
    if not indexes.size:
        return
    texts = np.ascontiguousarray(places[:, indexes].T).view(f"V{len(places)}").ravel()
    distinct, inverse, counts = np.unique(texts, return_inverse=True, return_counts=True)
    groups = np.split(indexes[np.argsort(inverse)], np.cumsum(counts)[:-1])
    for text, group in zip(distinct.tolist(), groups, strict=True):
        try:
            yield group, parse(text.decode("latin-1"))
        except BadCellError as error:
            if error.flaw not in parsed.faults:
                parsed.faults[error.flaw] = np.zeros(len(which), bool)
            parsed.faults[error.flaw][group] = parsed.is_null[group] = True


def count_per_cell(marks: Vector) -> Vector:
    """Counts, for each cell, how many of its positions are marked."""
    total: Vector = marks.view(np.uint8).sum(axis=0, dtype=np.uint8)
    return total


def whole_number(digits: Vector, is_digit: Vector) -> Vector:
    """Joins the digits of each cell into a number, and leaves out whatever stands between them."""
    factors = is_digit.view(np.uint8) * np.uint8(9) + np.uint8(1)
    digits = digits * is_digit.view(np.uint8)
    total: Vector = digits[0].astype(np.int32 if len(digits) < 10 else np.int64)
    for factor, digit in zip(factors[1:], digits[1:], strict=True):
        total *= factor
        total += digit
    return total


def is_special_missing(text: str, letters: str) -> bool:
    """Tells whether a cell is one of SAS's `.A` to `.Z` and `._`, or a letter that MISSING declares."""
    text = text.upper()
    return (len(text) == 2 and text[0] == "." and ("A" <= text[1] <= "Z" or text[1] == "_")) or (
        len(text) == 1 and text in letters
    )
