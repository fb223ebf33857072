"""Merged cells. A sheet shows only the first cell of a merge, though the others may still hold values."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from inndata.data.core.arrays import Vector
from inndata.data.readers.sheets.cells import SheetCells
from inndata.data.values.numbers import NUMBERS
from inndata.data.values.parsing import matches
from inndata.data.values.text import trimmed

Merge = tuple[int, int, int, int]  # its first row and column, and then its last, counted from 0

_LABEL_HEADING = re.compile(
    r"(?i)(\w+[- _])?id|[\w. ]*nr\.?|nummer|\w*(år|aar)(stall)?|year|periode?|kvartal|termin|måned|mnd|uke"
)
_AMOUNT_WORD = re.compile(
    r"(?i)(bel(ø|oe?)p|(?<![^\W_])(kr|kroner|nok|sum|antall|amount|l(ø|oe?)nn|per))(?![^\W_])"
)
_NUMBER = "|".join(spelling.pattern for _, spelling in NUMBERS.values())


def with_heights(cells: SheetCells, merges: Vector) -> SheetCells:
    """Says how many rows each cell covers. `merges` has a `Merge` in each of its rows."""
    if not len(merges):
        return cells
    merges = merges[(merges[:, 0] <= cells.rows[-1]) & (merges[:, 2] >= cells.rows[0])]
    tops, lefts, bottoms, rights = merges[np.argsort(merges[:, 0])].T
    heights = cells.heights.copy()
    for column in np.flatnonzero(np.bincount(cells.columns)).tolist() if len(merges) else ():
        crossing = np.flatnonzero((lefts <= column) & (column <= rights))
        if len(crossing):
            places = np.flatnonzero(cells.columns == column)
            rows = cells.rows[places]
            merge = crossing[np.maximum(np.searchsorted(tops[crossing], rows, "right") - 1, 0)]
            is_first = (rows == tops[merge]) & (column == lefts[merge])
            is_outside = (rows < tops[merge]) | (rows > bottoms[merge])
            heights[places] = np.where(is_first, bottoms[merge] - rows + 1, is_outside)
    return cells._replace(heights=heights)


def heads_labels(heading: str, is_first_column: bool) -> bool:
    """Whether the column's numbers say what its rows are about. Those under `kr_per_år` do not."""
    return bool(is_first_column or _LABEL_HEADING.fullmatch(heading)) and not _AMOUNT_WORD.search(heading)


def are_amounts(cells: SheetCells, holds_labels: Callable[[int], bool]) -> Vector:
    """Marks the numbers that somebody may sum. `holds_labels` takes a column's position."""
    labels = list(filter(holds_labels, np.unique(cells.columns).tolist()))
    return matches(trimmed(cells.texts), _NUMBER) & ~np.isin(cells.columns, labels)


class TallCells:
    """Repeats a cell that is merged downwards in each row that it covers. Give it the rows in order."""

    def __init__(self) -> None:
        self._open: list[SheetCells] = []  # those that may reach into the next rows

    def repeats(self, cells: SheetCells) -> list[SheetCells]:
        """A row with no cell of its own gets none, since it is only the lower part of the row above."""
        if not len(cells.rows) or not (self._open or cells.heights.max() > 1):
            return []
        tall = joined([*self._open, cells.select(np.flatnonzero(cells.heights > 1))])
        rows, ends = np.unique(cells.rows), tall.rows + tall.heights
        firsts = np.searchsorted(rows, tall.rows, "right")
        counts = np.searchsorted(rows, ends) - firsts
        covered = np.arange(counts.sum()) + np.repeat(firsts - np.cumsum(counts) + counts, counts)
        still_open = np.flatnonzero(ends > rows[-1] + 1)
        self._open = [tall.select(still_open)] if len(still_open) else []
        return [tall.select(np.repeat(np.arange(len(counts)), counts))._replace(rows=rows[covered])]


def joined(pieces: list[SheetCells]) -> SheetCells:
    if len(pieces) == 1:
        return pieces[0]
    return SheetCells._make(
        pa.concat_arrays(parts) if isinstance(parts[0], pa.Array) else np.concatenate(parts)
        for parts in zip(*pieces, strict=True)
    )
