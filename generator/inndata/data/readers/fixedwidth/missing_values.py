"""Finding the cells that a script, or the option `missing`, says are missing."""

import operator
import re
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
import pyarrow.compute as pc

from inndata.data.core.arrays import Vector, flags_of, string_array
from inndata.data.readers.fixedwidth.cell_parsing import by_position
from inndata.data.readers.fixedwidth.fields import Condition, Informat
from inndata.data.readers.fixedwidth.numbers import parse_numbers
from inndata.data.readers.fixedwidth.records import BLANK
from inndata.data.readers.fixedwidth.texts import TextParser, UndecodableError

_COMPARISONS = {
    "EQ": operator.eq,
    "NE": operator.ne,
    "LT": operator.lt,
    "LE": operator.le,
    "GT": operator.gt,
    "GE": operator.ge,
}


def condition_for_marks(marks: Sequence[str], informat: Informat) -> Condition:
    """A mark matches a cell that is written the same. Among numbers, 99 also matches `099`."""
    numbers = [float(mark) for mark in marks if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", mark)]
    by_value = [Condition("EQ", (number,)) for number in numbers if informat.kind == "number"]
    return Condition("OR", (Condition("WRITTEN", tuple(marks)), *by_value))


def cells_that_meet(condition: Condition, cells: Vector, informat: Informat, codec: str) -> Vector:
    """Tells for each row of `cells` whether it meets the condition. A blank cell never does."""
    try:
        meets: Vector = _TestedField(cells, informat, codec).meet(condition) & (cells != BLANK).any(axis=1)
    except UndecodableError:  # the reader meets the same cell next, and names its place
        return np.zeros(len(cells), bool)
    return meets


class _TestedField:
    def __init__(self, cells: Vector, informat: Informat, codec: str) -> None:
        self._cells, self._informat, self._codec = cells, informat, codec

    def meet(self, condition: Condition) -> Vector:
        test, operands = condition
        if test in ("OR", "AND"):
            return reduce(operator.or_ if test == "OR" else operator.and_, map(self.meet, operands))
        if test == "WRITTEN":
            return self._is_among(operands, "trim")
        if self._informat.kind == "text":
            is_equal = self._is_among(operands, self._informat.style)
            return is_equal if test == "EQ" else ~is_equal
        values, is_null = self._numbers
        meets: Vector = _COMPARISONS[test](values, operands[0]) & ~is_null
        return meets

    def _is_among(self, texts: Sequence[str], style: str) -> Vector:
        cells = TextParser(style).parse([self._cells], self._codec)
        return flags_of(pc.is_in(cells, string_array(texts)))

    @cached_property
    def _numbers(self) -> tuple[Vector, Vector]:
        parsed, floats, _ = parse_numbers(by_position([self._cells]), self._informat, "")
        return parsed.values if floats is None else floats, parsed.is_null
