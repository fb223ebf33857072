"""What the readers of numbers, dates and text have in common."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from inndata.data.arrays import Vector

Value = TypeVar("Value")


class BadCellError(ValueError):
    """A cell cannot be read. The message ends a sentence about the cell, as "is not a date" does."""


class Parsed(NamedTuple):
    """The result of parsing many cells. Each array has one entry for each cell."""

    values: Vector
    is_null: Vector
    faults: dict[str, Vector]  # the cells that are bad, by the cause
    is_special: Vector  # one of SAS's special missing values


def by_position(blocks: Sequence[Vector]) -> Vector:
    """Turns blocks with a row for each cell into one matrix of bytes, with a row for each position."""
    size, width = blocks[0].shape
    places = np.empty((width, size * len(blocks)), np.uint8)
    for index, block in enumerate(blocks):
        places[:, index * size : (index + 1) * size] = (
            block if block.itemsize == 1 else np.minimum(block, 255)
        ).T
    return places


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
            if str(error) not in parsed.faults:
                parsed.faults[str(error)] = np.zeros(len(which), bool)
            parsed.faults[str(error)][group] = parsed.is_null[group] = True


def count(marks: Vector) -> Vector:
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
    text = text.upper()
    return (len(text) == 2 and text[0] == "." and ("A" <= text[1] <= "Z" or text[1] == "_")) or (
        len(text) == 1 and text in letters
    )
