"""Rows of a sheet or a text file, with the gaps between them, and how to look at a single row."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import DataError
from inndata.data.core.arrays import Vector, flags_of, mask_of, string_array
from inndata.data.core.counts import SkippedRows
from inndata.data.readers.header_guess import is_figure
from inndata.data.readers.raw import RawTable
from inndata.data.values.parsing import matches
from inndata.data.values.text import SPACES, trimmed

EMPTY_ROWS = SkippedRows("empty rows skipped")
NOTES = SkippedRows("rows of notes skipped")
TOTALS = SkippedRows("rows of totals skipped")
TITLES = SkippedRows("rows of titles skipped")
MOST_NOTES = 100
MOST_TITLES = 30  # more than these are skipped only where an option says so
_PAGE_NUMBER = r"(?i)[ ,:(\p{Pd}]*\b(?:(?:side|page) [0-9]+(?: ?(?:av|of|/) ?[0-9]+)?|forts\.|continued)\)?"


class SecondTableError(DataError):
    """What `notes` would drop is a table with rows of its own."""


class GridRows(NamedTuple):
    batch: pa.RecordBatch
    follows_gap: Vector  # for each row, whether an empty row stood above it
    lines: Vector | None  # of each row, if the caller wants them

    def only(self, is_kept: Vector) -> "GridRows":
        if is_kept.all():
            return self
        lines = None if self.lines is None else self.lines[is_kept]
        return GridRows(self.batch.filter(mask_of(is_kept)), self.follows_gap[is_kept], lines)

    def first(self, rows: int) -> "GridRows":
        lines = None if self.lines is None else self.lines[:rows]
        return GridRows(self.batch[:rows], self.follows_gap[:rows], lines)

    def last(self, rows: int) -> "GridRows":
        start = max(self.batch.num_rows - rows, 0)
        return GridRows(
            self.batch[start:], self.follows_gap[start:], None if self.lines is None else self.lines[start:]
        )


def blank_cells(cells: pa.Array, table: RawTable) -> Vector:
    is_blank = flags_of(trimmed(cells).is_null())
    if table.quotes_blank_answers and is_blank.sum() > cells.null_count:
        is_blank &= flags_of(pc.or_kleene(cells.is_null(), pc.binary_length(cells).cast(pa.bool_())))
    return is_blank


def are_page_titles(cells: pa.Array, table: RawTable) -> Vector:
    """Marks the cells that repeat one of the table's titles, or give a page's number, or both."""
    texts, titles = (
        pc.replace_substring_regex(each, _PAGE_NUMBER, "")
        for each in (trimmed(cells), string_array([*table.titles, ""]))
    )
    return flags_of(pc.is_in(texts, titles))


def are_page_counts(cells: pa.Array) -> Vector:
    """Marks the cells such as `Side 1 av 2`, which are never data. `Side 1` alone may be."""
    found = flags_of(pc.or_(pc.starts_with(cells, "Side "), pc.starts_with(cells, "Page ")))  # a quick sieve
    return matches(cells, r"(Side|Page) [0-9]+ ?(av|of|/) ?[0-9]+ *") if found.any() else found


def rows_from_bottom(held: Sequence[GridRows]) -> Iterator[tuple[list[str], bool]]:
    """From the bottom up: each row's first three filled cells, and whether it follows a gap."""
    for batch, follows_gap, _ in reversed(held):
        for row in reversed(range(batch.num_rows)):
            yield first_cells(batch, row), follows_gap[row]


def first_cells(batch: pa.RecordBatch, row: int) -> list[str]:
    """Returns the row's first three filled cells."""
    return list(islice(filter(None, (bare(cells[row].as_py()) for cells in batch.columns)), 3))


def bare(cell: str | None) -> str:
    return (cell or "").strip(f'{SPACES}"')


def may_be_note(cells: list[str], table: RawTable) -> bool:
    """Whether the filled cells are one text, or a label and its value."""
    width = sum(bool(heading.strip()) for heading in table.headings.values())
    if width < 2 or not cells or is_figure(cells[0]):
        return False
    return len(cells) == 1 or (len(cells) == 2 and cells[0].endswith(":"))
