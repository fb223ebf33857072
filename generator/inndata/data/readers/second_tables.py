"""Titles and headers further down in a sheet or a text file: more of the same table, or another."""

from collections.abc import Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import Advice, DataError
from inndata.data.core.arrays import Vector, array_of, flags_of, string_array
from inndata.data.core.counts import SkippedRows
from inndata.data.readers.grid_rows import (
    MOST_TITLES,
    NOTES,
    TITLES,
    GridRows,
    SecondTableError,
    are_page_counts,
    are_page_titles,
    bare,
    blank_cells,
    first_cells,
    may_be_note,
    rows_from_bottom,
)
from inndata.data.readers.header_guess import is_figure, is_word, years_like
from inndata.data.readers.raw import RawTable
from inndata.data.values.missing import declared_marks
from inndata.data.values.parsing import only_where
from inndata.data.values.text import trimmed

_FIRST_ROWS = 5


def first_table(parts: Iterator[GridRows], table: RawTable) -> Iterator[GridRows]:
    """Skips the header where it stands again, as in joined files, and ends where another table begins."""
    parts, finder, done = _without_repeated_titles(parts, table), _SecondTableFinder(table), 0
    for part in parts:
        is_header = _repeated_headers(part.batch, table)
        start = None if table.options.notes == "keep" else finder.start_in(part, is_header)
        if start is not None:
            _refuse_unless_dropped(done + start.row - int(is_header[: start.row].sum()), start, table)
            table.counts.add(
                NOTES, part.batch.num_rows - start.row + sum(rest.batch.num_rows for rest in parts)
            )
            part, is_header = part.first(start.row), is_header[: start.row]
        table.counts.add(SkippedRows("repeated headers skipped"), int(is_header.sum()))
        yield (part := part.only(~is_header))
        done += part.batch.num_rows


def _without_repeated_titles(parts: Iterator[GridRows], table: RawTable) -> Iterator[GridRows]:
    """A report has its title on each page, and that begins no other table."""
    ended_with_title = False
    for part in parts:
        batch = part.batch
        if batch.num_columns > 1:
            # In a file with no title, `Side 2` may be data unless it follows a gap.
            may_be_title = part.follows_gap | bool(table.titles) | are_page_counts(batch.column(0))
            is_title = _have_only_first_cell(batch, may_be_title, table)
            if is_title.any():
                is_title = are_page_titles(only_where(batch.column(0), is_title), table)
            table.counts.add(TITLES, int(is_title.sum()))
            gaps = np.concatenate([[ended_with_title], is_title])  # it parts the rows as an empty row does
            ended_with_title = gaps[-1]
            part = part._replace(follows_gap=part.follows_gap | gaps[:-1]).only(~is_title)
        yield part


def _have_only_first_cell(batch: pa.RecordBatch, among: Vector, table: RawTable) -> Vector:
    for cells in batch.columns[1:]:
        if not among.any():
            break
        among = among & blank_cells(cells, table)
    return among


def _repeated_headers(batch: pa.RecordBatch, table: RawTable) -> Vector:
    headings = {name: bare(heading) for name, heading in table.headings.items() if bare(heading)}
    names = [name for name in batch.column_names if name in headings]
    is_header = np.full(batch.num_rows, len(names) > 1)
    every_heading = string_array(list(headings.values()))
    # The first column is left for last, since a joined file's byte order mark may lie in it.
    for name in names[1:]:
        if not is_header.any():
            break
        is_header &= flags_of(pc.is_in(trimmed(batch[name]), every_heading))
    for row in np.flatnonzero(is_header):
        cells = [bare(batch[name][row].as_py()) for name in names]
        expected = [headings[name] for name in names]
        is_header[row] = cells == expected
        if cells != expected and sorted(cells) == sorted(expected):
            raise DataError.about(
                table.path,
                "has its header again further down, with the columns in another order.",
                "Ask the supplier to send the parts as separate files.",
            )
    return is_header


class _Start(NamedTuple):
    row: int  # of another table's header, in its batch
    can_be_dropped: bool  # whether it is clear where its titles begin


class _SecondTableFinder:
    """Another table has words where this one has figures, below a gap. Or it has a title of its own."""

    def __init__(self, table: RawTable) -> None:
        self._table = table
        self._has_figures: dict[str, bool] = {}  # by column, as its first filled cell tells
        self._first_gaps: list[bool] = []  # whether there is one above each of the first rows
        self._first_row: list[str] = []  # its first filled cells
        self._above: list[GridRows] = []  # the last rows of the earlier batches

    def start_in(self, part: GridRows, is_header: Vector) -> _Start | None:
        batch, table = part.batch, self._table
        if not batch.num_rows:
            return None
        self._look_at_first_rows(part.only(~is_header) if len(self._first_gaps) < _FIRST_ROWS else part)
        figure_columns = [name for name, has_figures in self._has_figures.items() if has_figures]
        rows = set(_headers_below_titles(batch, is_header, table))
        if any(each.follows_gap.any() for each in (part, *self._above)):
            if figure_columns:
                rows.update(_rows_of_headings(batch, ~is_header, figure_columns, table))
            elif not all(self._first_gaps[1:3]):  # as they are where every other line is empty
                rows.update(
                    row for row in _words_below_titles(part, table) if not self._is_like_data(batch, row)
                )
        titled = set(self._headers_with_no_gap(batch, ~is_header, figure_columns))
        for row in sorted(rows | titled):
            above = islice(rows_from_bottom([*self._above, part.first(row)]), MOST_TITLES)
            nearest = list(islice(above, 1))
            gaps = [
                gap for _, gap in takewhile(lambda each: may_be_note(each[0], table), chain(nearest, above))
            ]
            if any(gaps) or (part.follows_gap[row] and figure_columns and not is_header[row]):
                return _Start(row, can_be_dropped=True)
            # A title may also be a figure, such as a year, or have no gap above it.
            if is_header[row] and any(len(cells) == 1 and (gap or table.titles) for cells, gap in nearest):
                return _Start(row, can_be_dropped=False)
            if row in titled and any(len(cells) == 1 and is_word(cells[0]) for cells, _ in nearest):
                return _Start(row, can_be_dropped=False)
        self._above.append(part.last(MOST_TITLES))
        while sum(each.batch.num_rows for each in self._above[1:]) >= MOST_TITLES:
            del self._above[0]
        return None

    def _headers_with_no_gap(self, batch: pa.RecordBatch, among: Vector, columns: list[str]) -> Iterator[int]:
        """Yields the rows that are first in the batch or below one cell, and have a word in each column.

        The words must be several and must differ, since a row of data may have `ukjent` for each figure.
        """
        if len(columns) < 2:
            return
        is_single = _have_only_first_cell(batch, among, self._table)
        rows = np.flatnonzero(among & np.concatenate([[True], is_single[:-1]]))
        chosen = batch.take(array_of(pa.int64(), rows))
        for at in _rows_of_headings(chosen, np.ones(len(rows), bool), columns, self._table):
            words = {chosen[name][at].as_py() for name in columns}
            if len(words) == len(columns) and all(map(is_word, words)):
                yield int(rows[at])

    def _is_like_data(self, batch: pa.RecordBatch, row: int) -> bool:
        """Whether its capital letters are where the first row has them, and the header has not."""
        header = [heading for heading in map(bare, self._table.headings.values()) if heading]
        cells = first_cells(batch, row)
        own, of_data, of_header = (
            [cell[0].isupper() for cell in each[: len(cells)]] for each in (cells, self._first_row, header)
        )
        return own == of_data != of_header

    def _look_at_first_rows(self, part: GridRows) -> None:
        """Only the rows above the first gap tell which columns have figures."""
        for row in range(min(part.batch.num_rows, _FIRST_ROWS - len(self._first_gaps))):
            self._first_row = self._first_row or first_cells(part.batch, row)
            self._first_gaps.append(bool(part.follows_gap[row]))
            if not any(self._first_gaps[1:]):
                for name in part.batch.column_names:
                    if name not in self._has_figures and (cell := bare(part.batch[name][row].as_py())):
                        self._has_figures[name] = is_figure(cell)


def _headers_below_titles(batch: pa.RecordBatch, is_header: Vector, table: RawTable) -> Iterator[int]:
    """Yields the repeated headers that are first in the batch, or stand below one cell or a label."""
    if len(rows := np.flatnonzero(is_header)):
        above = batch.take(array_of(pa.int64(), np.maximum(rows - 1, 0)))
        is_single = sum(~blank_cells(cells, table) for cells in above.columns) == 1
        is_label = flags_of(pc.ends_with(trimmed(above.column(0)), ":"))
        yield from rows[is_single | is_label | (rows == 0)].tolist()


def _rows_of_headings(
    batch: pa.RecordBatch, among: Vector, columns: list[str], table: RawTable
) -> Iterator[int]:
    """Yields the rows that have a word, or a year like the header's, in each of these columns."""
    may_have_words = among.copy()
    years = years_like(columns) if len(columns) > 1 else set()  # one figure may look like a year by chance
    for name in columns:
        if name not in batch.column_names or not may_have_words.any():
            return
        may_be_heading = flags_of(pc.match_substring_regex(batch[name], r"[^-+0-9 .,:/]"))
        if name in years:
            may_be_heading = may_be_heading | flags_of(pc.is_in(batch[name], string_array(list(years))))
        may_have_words &= may_be_heading
    for row in np.flatnonzero(may_have_words).tolist():
        cells = ((name, batch[name][row].as_py()) for name in columns)
        has_words = all({name, cell} <= years or _is_heading(cell, name, table) for name, cell in cells)
        if has_words and not may_be_note(first_cells(batch, row), table):
            yield row


def _words_below_titles(part: GridRows, table: RawTable) -> Iterator[int]:
    """Yields the rows of several words that are the first such in the batch, or below a gap and one cell."""
    batch = part.batch
    is_single = sum(~blank_cells(cells, table) for cells in batch.columns) == 1
    fuller = np.flatnonzero(~is_single)
    places = np.unique(np.searchsorted(fuller, [0, *np.flatnonzero(is_single & part.follows_gap)]))
    for row in fuller[places[places < len(fuller)]].tolist():
        cells = first_cells(batch, row)
        if all(map(is_word, cells)) and not may_be_note(cells, table):
            yield row


def _is_heading(cell: str, name: str, table: RawTable) -> bool:
    cell = bare(cell)
    is_code = " " not in cell and any(map(str.isdigit, cell))  # such as the house number 12B
    return is_word(cell) and not is_code and cell not in declared_marks(table.options, name)


def _refuse_unless_dropped(row: int, start: _Start, table: RawTable) -> None:
    if not start.can_be_dropped:
        raise DataError.at(
            table.place(row - 1),
            "this seems to be the title of another table, since a header stands below it.",
            Advice(
                'If it is data, set the option {notes} to "keep". Otherwise ask the supplier '
                "for a file for each table."
            ),
        )
    if table.options.notes != "drop":
        raise SecondTableError.at(
            table.place(row),
            "another table seems to begin here, below an empty row.",
            Advice(
                'Set the option {notes} to "drop" to leave out all from there on, or to "keep" if it is data.'
            ),
        )
