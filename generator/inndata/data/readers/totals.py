"""Recognising rows that are sums of other rows."""

import math
import re
from collections import Counter
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.arrays import Vector, flags_of, parts_of
from inndata.data.parquet import Batches
from inndata.data.readers.header_guess import is_figure, is_word
from inndata.data.readers.raw import RawTable
from inndata.data.readers.spellings import NUMBERS
from inndata.data.trimming import trimmed

TOTAL = re.compile(r"(?i)((grand |sub)?total[ts]?|(total|del)?sum( totalt)?|i alt):?")
_SUBTOTAL = re.compile(rf"{TOTAL.pattern}|(sum|totalt|total for) .*|.* (sum|totalt?|i alt):?")


def find_totals(batch: pa.RecordBatch, with_subtotals: bool = False) -> Vector:
    """Marks the rows that begin with a label such as `Sum`, and have figures and no other words.

    With subtotals, the label may also be like `Sum Oslo` or `Oslo i alt`.
    """
    is_total = np.zeros(batch.num_rows, bool)
    if not batch.num_rows or batch.num_columns < 2:
        return is_total
    labels = batch.column(0)
    if labels.null_count:
        labels = reduce(pc.coalesce, batch.columns[:5])
    # Searching the column's bytes takes a fraction of the time that a regex needs for its cells.
    content = parts_of(labels)[1].tobytes().lower()
    if not (b"sum" in content or b"total" in content or b"i alt" in content):
        return is_total
    label = _SUBTOTAL if with_subtotals else TOTAL
    pattern = f"(?i)^(?:{label.pattern.removeprefix('(?i)')})$"
    for row in np.flatnonzero(flags_of(pc.match_substring_regex(trimmed(labels), pattern))):
        _, *cells = filter(None, (column[row].as_py() for column in batch.columns))
        is_total[row] = any(map(is_figure, cells)) and not any(map(is_word, cells))
    return is_total


def is_sum_of_neighbours(batches: Batches, row: int, table: RawTable) -> bool:
    """Whether a figure in the row is the sum of those above it or, for the first row, of those below it."""
    mark = table.options.decimal or table.usual_decimal
    stated: dict[str, float] = {}
    sums, done = Counter[str](), 0
    for batch in batches:
        start, end = max(row - done, 0), max(row - done + 1, 0)
        stated |= _sums(batch[start:end], mark) if end else {}
        neighbours = batch[:start] if row else batch[end:]
        is_next_total = find_totals(neighbours)
        sums.update(_sums(neighbours[: is_next_total.argmax()] if is_next_total.any() else neighbours, mark))
        done += batch.num_rows
        if is_next_total.any() or (row and done > row):
            break
    return any(figure and math.isclose(figure, sums[name], rel_tol=1e-4) for name, figure in stated.items())


def _sums(batch: pa.RecordBatch, mark: str) -> dict[str, float]:
    """The sum of each column's numbers. Its other cells are passed over."""
    _, spelling = NUMBERS[mark]
    sums = {}
    for name, cells in zip(batch.column_names, map(trimmed, batch.columns), strict=True):
        numbers = cells.filter(pc.invert(spelling.misfits(cells)))
        if len(numbers) and (values := spelling.read(numbers)) is not None:
            sums[name] = pc.sum(values).as_py()
    return sums
