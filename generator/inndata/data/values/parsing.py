"""What the grammars of numbers, dates and booleans have in common.

Each grammar is a list of spellings. A guess tries a spelling on a whole column, and takes all of it or none.
For a declared type, the grammar's reader takes each cell by itself, and gives null for one that it refuses.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import Remedy
from inndata.data.core.arrays import Vector, flags_of, mask_of

_FEW_CELLS = 256


class Spelling(NamedTuple):
    name: str
    type: pa.DataType
    pattern: str  # which every cell must match
    convert: Callable[[pa.Array], pa.Array]  # raises ArrowInvalid where a cell matches and still is none
    quick: Callable[[pa.Array], pa.Array | None] = lambda texts: None  # for the usual cells, with no regex
    is_joined: bool = False  # whether it is a date with nothing between its parts, as 20260131 is

    def read(self, texts: pa.Array) -> pa.Array | None:
        try:
            if (values := self.quick(texts)) is not None:
                return values
        except pa.ArrowInvalid:
            pass
        try:
            return None if self.misfits(texts).true_count else self.convert(texts)
        except pa.ArrowInvalid:
            return None

    def misfits(self, texts: pa.Array) -> pa.Array:
        return pc.invert(pc.match_substring_regex(texts, f"^(?:{self.pattern})$"))


class Doubt(NamedTuple):
    """A cell that can be read in two ways. No row is set aside for it: the file needs an option."""

    row: int  # in the batch
    problem: str  # ends a sentence that begins with "the cell"
    remedy: Remedy


class DoubtError(Exception):
    def __init__(self, doubt: Doubt) -> None:
        self.doubt = doubt


def matches(texts: pa.Array, pattern: str) -> Vector:
    """Marks the texts that match the pattern from end to end."""
    return flags_of(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def only_where(values: pa.Array, is_kept: Vector) -> pa.Array:
    """Returns the values with null in all other places."""
    if is_kept.all():
        return values
    return pc.if_else(mask_of(is_kept), values, pa.nulls(len(values), values.type))


def became_null(before: pa.Array, after: pa.Array) -> Vector | None:
    """Marks the cells that had a value and have lost it. Returns None if there are none."""
    if after.null_count == before.null_count:
        return None
    return flags_of(pc.and_(before.is_valid(), after.is_null()))


def cast_or_none(texts: pa.Array, kind: pa.DataType) -> pa.Array | None:
    """Returns None if Arrow cannot read some cell. It is slow to say so of many, so a few are tried first."""
    try:
        if len(texts) > _FEW_CELLS:
            texts[:_FEW_CELLS].cast(kind)
        return texts.cast(kind)
    except pa.ArrowInvalid:
        return None


def convert_or_null(
    convert: Callable[[pa.Array], pa.Array], cells: pa.Array, kind: pa.DataType, error: type[Exception]
) -> pa.Array:
    """`convert` takes a whole array or none of it, so the cells that it refuses are found by halving."""

    def in_halves(part: pa.Array) -> pa.Array:
        try:
            return convert(part)
        except error:
            if len(part) == 1:
                return pa.nulls(1, kind)
        middle = len(part) // 2
        return pa.concat_arrays([in_halves(part[:middle]), in_halves(part[middle:])])

    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    try:
        return convert(cells)
    except error:
        encoded = cells.dictionary_encode()
        return in_halves(encoded.dictionary).take(encoded.indices)


def first_row(flags: Vector) -> int:
    return int(np.argmax(flags))
