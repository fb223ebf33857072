"""One sheet of a spreadsheet."""

import re
import zipfile
from collections.abc import Iterator
from itertools import chain, islice, tee, zip_longest
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.files import read_whole
from inndata.data.parquet import Batches
from inndata.data.readers.cells import as_text, as_texts
from inndata.data.readers.header import find_header
from inndata.data.readers.raw import RawTable, distinct

_AS_CSV = "Save the sheet as CSV."
_PADDED = r"00+(?:\.0+)?"
_BATCH_CELLS = 250_000


class Excel(RawTable):
    is_grid = True

    def batches(self) -> Batches:
        content = read_whole(self.path, limits.DOCUMENT_BYTES, _AS_CSV)
        try:
            rows = self._rows(content)
        except (CalamineError, zipfile.BadZipFile) as error:
            raise DataError(
                f"{self.path} cannot be read as a spreadsheet: {error}.", "Save it again, with no password."
            ) from error
        rows, sample = tee(rows)
        header, start = find_header(([as_text(_whole(cell)) or "" for cell in row] for row in sample), self)
        del sample
        self.check_width(header)
        names, rest = list(distinct(header)), islice(rows, start, None)
        part = None
        while part is None or part:
            part = list(islice(rest, _BATCH_CELLS // len(names)))
            columns = zip(names, header, chain(zip_longest(*part), [()] * len(names)), strict=False)
            used = {name: cells for name, given, cells in columns if given.strip() or set(cells) - {"", None}}
            self.pointed.update(
                name for name, own in used.items() if any(type(c) is float and c % 1 for c in own)
            )
            values = (list(map(_whole, cells)) for cells in used.values())
            yield pa.RecordBatch.from_arrays(
                [as_texts(own, set(map(type, own))) for own in values], list(used)
            )

    def _rows(self, content: IO[bytes]) -> Iterator[list[Any]]:
        pads_numbers = zipfile.is_zipfile(content) and self._pads_numbers(content)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        wanted = self.options.sheet
        names = (
            [name for name in book.sheet_names if name.casefold() == wanted.casefold()] if wanted else shown
        )
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        sheets = [sheet for sheet in sheets if sheet.height]
        if len(sheets) > 1 or (wanted and not names):
            cause = f"has no sheet {wanted!r}" if wanted else "has several sheets with content"
            raise DataError(
                f"{self.path} {cause}.", f"Choose one with the option `sheet`: {', '.join(shown)}."
            )
        if not sheets:
            raise self.empty()
        return _as_shown(content, sheets[0]) if pads_numbers else sheets[0].iter_rows()

    def _pads_numbers(self, content: IO[bytes]) -> bool:
        with zipfile.ZipFile(content) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > 4 * limits.DOCUMENT_BYTES:
                raise DataError(f"{self.path} is over 1 GiB once it is unpacked.", _AS_CSV)
            styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
            return bool(re.search(f'formatCode="{_PADDED}"'.encode(), styles))


def _as_shown(content: IO[bytes], sheet: CalamineSheet) -> Iterator[list[Any]]:
    """The number 301 in the format 0000 is the code 0301. Only openpyxl, which is slow, sees formats."""
    from openpyxl import load_workbook

    height, width = (last + 1 for last in sheet.end or (0, 0))  # the size that the file states may be wrong
    cells = load_workbook(content, read_only=True, data_only=True)[sheet.name]
    return (list(map(_shown, row)) for row in cells.iter_rows(1, height, 1, width))


def _shown(cell: Any) -> Any:
    if type(cell.value) in (int, float) and re.fullmatch(_PADDED, form := cell.number_format):
        text = f"{cell.value:0{len(form)}.{len(form.partition('.')[2])}f}"
        return text if float(text) == cell.value else cell.value
    return None if cell.data_type == "e" else cell.value


def _whole(cell: Any) -> Any:
    """A spreadsheet has one kind of number, with 15 digits."""
    return f"{cell:.15g}" if isinstance(cell, float) else cell
