"""One sheet of a spreadsheet, as a table."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from itertools import chain, repeat
from typing import IO

import numpy as np
import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import Advice, DataError
from inndata.contract.identity import mask
from inndata.contract.unpacking import is_damage, is_locked
from inndata.data.core.arrays import Vector, mask_of
from inndata.data.core.batches import Batches
from inndata.data.core.columns import distinct, folded, is_in_processor
from inndata.data.readers.header import Header, find_header, share_of_wanted_names
from inndata.data.readers.raw import RawTable
from inndata.data.readers.sheets import values
from inndata.data.readers.sheets.calamine import Calamine, calamine_workbook
from inndata.data.readers.sheets.cells import DamagedWorkbookError, SheetCells, Workbook, column_letters, take
from inndata.data.readers.sheets.merges import TallCells, are_amounts, heads_labels, joined
from inndata.data.readers.sheets.number_formats import with_shown_decimals
from inndata.data.readers.sheets.ods import Ods
from inndata.data.readers.sheets.xlsx import Xlsx, is_xlsx
from inndata.data.readers.wrong_format import (
    OFFICE_SIGNATURE,
    READ_AS_ZIP,
    SEND_AGAIN,
    START_BYTES,
    locked,
    wrong_content,
)
from inndata.data.values.numbers import as_certain_fractions
from inndata.data.values.text import is_named_as_code

_SAMPLE_ROWS = 200  # with content; they show where the table's left and right edges are
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")


class Excel(RawTable):
    is_grid = True
    has_lines = True
    stores_numbers = True

    def batches(self) -> Batches:
        with self.workbook() as book:
            sheet, counts_before = self._chosen_sheet(book), self.counts.copy()
            top, (headings, first_row) = self._top_and_header(book, sheet)
            body = _Body(self, headings, top.columns.start)
            if isinstance(book, Calamine) and any(map(body.has_codes_with_decimals, top.pieces)):
                book.tells_decimals = True
                self.counts.clear()
                self.counts.update(counts_before)
                top, _ = self._top_and_header(book, sheet)
            yield from body.batches(top.all_pieces(), first_row)

    def _top_and_header(self, book: Workbook, sheet: str) -> tuple["_Top", Header]:
        top = _Top(self._shown_cells(book, sheet), self.options)
        if not top.pieces:
            raise self.empty() if self.options.sheet else _empty_workbook(self.path)
        self.check_width(top.columns)
        return top, find_header(top.rows(), self)

    def _shown_cells(self, book: Workbook, sheet: str) -> Iterator[SheetCells]:
        for cells in book.cells(sheet):
            hidden = len(cells.heights) - int(np.count_nonzero(cells.heights))
            self.counts.add("values hidden under merged cells left out", hidden)
            if hidden < len(cells.heights):
                yield cells.select(np.flatnonzero(cells.heights)) if hidden else cells

    @contextmanager
    def workbook(self) -> Iterator[Workbook]:
        """Opens the workbook. Its content tells the format, since an .xlsx is often named .xls."""
        with self.file.open_for_random_access() as stream, ExitStack() as stack:
            start = stream.read(START_BYTES)
            if not start.startswith((b"PK\x03\x04", OFFICE_SIGNATURE)):
                raise wrong_content(self.path, start, "a spreadsheet")
            try:
                book = (
                    self._xml_workbook(stack.enter_context(zipfile.ZipFile(stream)))
                    if start.startswith(b"PK")
                    else None
                )
                yield book or stack.enter_context(calamine_workbook(stream, self.path))
            except Exception as error:
                if not (isinstance(error, DamagedWorkbookError) or is_damage(error)):
                    raise
                if start.startswith(OFFICE_SIGNATURE) and _is_encrypted(stream):
                    raise locked(self.path) from None
                raise DataError.about(  # with no cause attached, since a parser's message may quote a cell
                    self.path, "cannot be read as a spreadsheet: it is cut short or damaged.", SEND_AGAIN
                ) from None

    def _xml_workbook(self, archive: zipfile.ZipFile) -> Workbook | None:
        """Gives None for an .xlsb, whose parts are binary."""
        names = archive.namelist()
        if any(map(is_locked, archive.infolist())):
            raise locked(self.path)
        if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise locked(self.path)
        if "content.xml" in names:
            return Ods(archive, self.path)
        if is_xlsx(archive):
            return Xlsx(archive, self.path)
        if "xl/workbook.bin" in names:
            return None
        raise DataError.about(
            self.path,
            "cannot be read as a spreadsheet: it is a zip, or another kind of document.",
            READ_AS_ZIP,
        )

    def filled_sheets(self) -> list[str]:
        with self.workbook() as book:
            return _filled_sheets(book)

    def matching_sheets(self, wanted: str) -> list[str]:
        with self.workbook() as book:
            return _matching_sheets(book, wanted)

    def _chosen_sheet(self, book: Workbook) -> str:
        if wanted := self.options.sheet:
            matching = _matching_sheets(book, wanted)
            if len(matching) == 1:
                return matching[0]
            if matching:
                raise _choose_sheet(self.path, f"has {len(matching)} sheets that match {wanted!r}.", matching)
            raise _choose_sheet(self.path, f"has no sheet {wanted!r}.", [sheet.name for sheet in book.sheets])
        if len(book.sheets) == 1 and book.sheets[0].is_visible:
            return book.sheets[0].name  # to look for content would read its top twice
        filled = _filled_sheets(book)
        if len(filled) > 1:
            if named := self._sheet_with_wanted_names(book, filled):
                self.counts.add("other sheets left out", len(filled) - 1)
                return named
            raise _choose_sheet(self.path, "has several sheets with content.", filled)
        if filled:
            return filled[0]
        if hidden := [
            sheet.name for sheet in book.sheets if not sheet.is_visible and book.has_content(sheet.name)
        ]:
            raise _choose_sheet(self.path, "has content only in hidden sheets.", hidden)
        raise _empty_workbook(self.path)

    def _sheet_with_wanted_names(self, book: Workbook, sheets: list[str]) -> str | None:
        """Another sheet with most of the names may be data with a misspelt heading. Then none is chosen."""
        if not self.wanted.keep or self.options.names:
            return None
        shares = {
            sheet: share_of_wanted_names(_Top(book.cells(sheet), self.options).rows(), self)
            for sheet in sheets
        }
        likely = [sheet for sheet, share in shares.items() if share > 0.5]
        return likely[0] if len(likely) == 1 and shares[likely[0]] == 1 else None


def _matching_sheets(book: Workbook, wanted: str) -> list[str]:
    """Lists the sheet with this name, or else the visible sheets that match it as a pattern."""
    for sheet in sorted(book.sheets, key=lambda sheet: sheet.name != wanted):
        if folded(sheet.name) == folded(wanted):
            return [sheet.name]
    visible = [sheet.name for sheet in book.sheets if sheet.is_visible]
    return [name for name in visible if fnmatchcase(folded(name), folded(wanted))]


def _filled_sheets(book: Workbook) -> list[str]:
    """Lists the visible sheets that have content."""
    return [sheet.name for sheet in book.sheets if sheet.is_visible and book.has_content(sheet.name)]


def _empty_workbook(path: str) -> DataError:
    return DataError.about(path, "is empty: no sheet has a filled cell.", "Ask the supplier for the data.")


def _choose_sheet(path: str, cause: str, names: list[str]) -> DataError:
    if is_in_processor():  # a sheet may be named for a person
        return DataError.about(
            path, cause, Advice("Name one with the option {sheet}. The supplier can tell you their names.")
        )
    return DataError.about(
        path, cause, Advice("Choose one with the option {sheet}: {found}.", found=mask(", ".join(names)))
    )


def _is_encrypted(stream: IO[bytes]) -> bool:
    """An .xlsx with a password lies inside an Office document of the older kind."""
    stream.seek(0)
    return any(_ENCRYPTED_PACKAGE in block for block in iter(lambda: stream.read(limits.MIB), b""))


class _Top:
    """The first rows of a sheet, which are kept while the header is looked for."""

    def __init__(self, pieces: Iterator[SheetCells], options: ReadingOptions) -> None:
        self._rest = pieces
        self.pieces: list[SheetCells] = []
        header_row = max(options.header_rows, default=0)
        rows_left, columns = _SAMPLE_ROWS, set[int]()
        for piece in pieces:
            self.pieces.append(piece)
            rows = np.unique(piece.rows[piece.rows >= header_row - 1])
            end = rows[rows_left] if len(rows) > rows_left else piece.rows[-1] + 1
            columns.update(np.unique(piece.between(0, end).columns).tolist())
            rows_left -= len(rows)
            if rows_left <= 0:
                break
        if options.names and 0 in columns:  # the last columns may be empty so far
            columns.add(len(options.names) - 1)
        self.columns = range(min(columns, default=0), max(columns, default=0) + 1)

    def rows(self) -> Iterator[list[str]]:
        """Yields every row from the sheet's first, so that their numbers are those that Excel shows."""
        done, empty_row = 0, [""] * len(self.columns)
        for piece in chain(list(self.pieces), self._more_pieces()):
            for row in np.unique(piece.rows).tolist():
                yield from repeat(empty_row, row - done)
                texts, cells = empty_row.copy(), piece.between(row, row + 1)
                for column, kind, text in zip(
                    cells.columns.tolist(), cells.kinds, cells.texts.to_pylist(), strict=True
                ):
                    if column in self.columns and kind != values.ERROR:
                        texts[column - self.columns.start] = text
                yield texts
                done = row + 1

    def _more_pieces(self) -> Iterator[SheetCells]:
        for piece in self._rest:
            self.pieces.append(piece)
            yield piece

    def all_pieces(self) -> Iterator[SheetCells]:
        while self.pieces:
            yield self.pieces.pop(0)
        yield from self._rest


class _Body:
    """The rows below the header. A column with no heading appears once it has a value."""

    def __init__(self, table: RawTable, headings: list[str], first_column: int) -> None:
        self._table, self._first_column = table, first_column
        self._names = dict(enumerate(distinct(headings), first_column))
        self._shown = {column for column, heading in enumerate(headings, first_column) if heading.strip()}
        self._tall_cells = TallCells()
        self._with_zeros_in_front = set[int]()  # the columns that have had such a cell

    def has_codes_with_decimals(self, cells: SheetCells) -> bool:
        columns = np.unique(cells.columns[cells.kinds == values.FRACTION]).tolist()
        return any(self._is_as_shown(column) for column in columns if column in self._names)

    def _is_as_shown(self, column: int) -> bool:
        """01.110 makes its column text, so 47.110 in the same column must not become 47.11."""
        name, wanted = self._names[column], self._table.wanted
        return wanted.is_as_shown(name) or (
            column in self._with_zeros_in_front and name not in wanted.numbers and not wanted.is_text(name)
        )

    def _holds_labels(self, column: int) -> bool:
        """Whether a number in the column says what its rows are about, as a year or a code does."""
        name = self._names[column]
        is_text = self._table.wanted.is_text(name) or self._is_as_shown(column) or is_named_as_code(name)
        return is_text or heads_labels(name, column == self._first_column)

    def batches(self, pieces: Iterator[SheetCells], first_row: int) -> Batches:
        done = first_row
        for piece in pieces:
            self._require_calculated(piece.between(max(first_row - 1, 0), piece.rows[-1] + 1))
            while done <= piece.rows[-1]:
                width = len(self._shown.union(np.flatnonzero(np.bincount(piece.columns)).tolist()))
                end = min(done + max(limits.BATCH_BYTES // 4 // width, 1), int(piece.rows[-1]) + 1)
                yield self._batch(piece.between(done, end), range(done, end))
                done = end
        if done == first_row:
            yield self._batch(piece.between(0, 0), range(0))

    def _batch(self, cells: SheetCells, rows: range) -> pa.RecordBatch:
        self._add_columns(np.flatnonzero(np.bincount(cells.columns)).tolist())
        for repeats in self._tall_cells.repeats(cells):
            is_amount = are_amounts(repeats, self._holds_labels)  # repeated, it would be summed twice
            self._count("cells left empty below a merged number", repeats.columns[is_amount])
            self._count("cells filled from a merged cell above", repeats.columns[~is_amount])
            cells = joined([cells, repeats.select(np.flatnonzero(~is_amount))])
        self._note_fractions_and_errors(cells)
        columns = sorted(self._shown)
        positions = np.full((len(columns), len(rows)), -1)
        sources = np.where(cells.kinds == values.ERROR, -1, np.arange(len(cells.rows)))
        sources[cells.kinds == values.UNCALCULATED] = -1
        positions[np.searchsorted(columns, cells.columns), cells.rows - rows.start] = sources
        arrays = [take(cells.texts, column) for column in positions]
        has_decimals = cells.decimals.any()
        self._with_zeros_in_front.update(np.unique(cells.columns[cells.kinds == values.CODE]).tolist())
        for at, column in enumerate(columns):
            if has_decimals and self._is_as_shown(column):
                arrays[at] = with_shown_decimals(
                    arrays[at], cells.decimals[positions[at]], self._names[column]
                )
            if self._names[column] in self._table.wanted.numbers and len(cells.kinds):
                kinds = cells.kinds[positions[at]]
                is_stored = (kinds == values.FRACTION) | (kinds == values.CODE)
                if is_stored.any():
                    arrays[at] = as_certain_fractions(arrays[at], mask_of(is_stored))
            self._table.letters[self._names[column]] = column_letters(column)
        batch = pa.RecordBatch.from_arrays(arrays, [self._names[column] for column in columns])
        return self._table.with_lines(batch, np.arange(rows.start, rows.stop) + 1)

    def _add_columns(self, columns: list[int]) -> None:
        for column in columns:
            if column not in self._names:
                place = column - self._first_column + 1
                name = f"column_{place if place > 0 else column_letters(column)}"
                *_, self._names[column] = distinct([*self._names.values(), name])
        self._shown.update(columns)
        self._table.check_width(self._shown)

    def _note_fractions_and_errors(self, cells: SheetCells) -> None:
        table = self._table
        for column in np.flatnonzero(np.bincount(cells.columns[cells.kinds == values.FRACTION])).tolist():
            table.fraction_columns.add(self._names[column])
        self._count("error cells read as null", cells.columns[cells.kinds == values.ERROR])

    def _count(self, what: str, columns: Vector) -> None:
        """`columns` has the column of each such cell."""
        counts = np.bincount(columns)
        for column in np.flatnonzero(counts).tolist():
            if self._table.wanted.keeps(self._names[column]):
                self._table.counts.add(what, int(counts[column]), self._names[column])

    def _require_calculated(self, cells: SheetCells) -> None:
        table = self._table
        uncalculated = np.flatnonzero(cells.kinds == values.UNCALCULATED)
        columns, firsts = np.unique(cells.columns[uncalculated], return_index=True)
        self._add_columns(columns.tolist())
        for column, row in zip(columns.tolist(), cells.rows[uncalculated[firsts]].tolist(), strict=True):
            if table.wanted.keeps(self._names[column]):
                raise DataError.at(
                    f"{table.path}, cell {column_letters(column)}{row + 1}",
                    "the formula has never been calculated, so the file does not hold its value.",
                    Advice(
                        "Ask the supplier to open the workbook in Excel and save it, or leave the column "
                        "out with the option {keep}.",
                        otherwise="Ask the supplier to open the workbook in Excel and save it.",
                    ),
                )
