"""Searching a workbook: its cells, its formulas, and its other parts that hold data."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.data.core.arrays import string_array
from inndata.data.core.batches import Batches
from inndata.data.outputs.content import Content
from inndata.data.outputs.through_readers import OpenFile, as_unsearchable
from inndata.data.privacy.guard import allowed_names

_HEADING_CELLS = 20  # how many of a column's first cells may be its heading
_SHEET_NAMES = "of sheet names"
# A workbook has data in these parts too, beside its cells.
_OTHER_WORKBOOK_DATA = re.compile(
    r"xl/(.*(comment|pivotCache).*\.xml|(charts|drawings)/\w+\.xml|worksheets/_rels/.*)$", re.IGNORECASE
)
_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml$")
_FORMULA = re.compile(rb"<f(?: [^>]*)?>([^<]+)")


def is_workbook(content: Content) -> bool:
    """The content is a zip."""
    with zipfile.ZipFile(content.stream) as archive:
        names = archive.namelist()
        if "mimetype" in names and "content.xml" in names:
            with archive.open("mimetype") as stream:
                return b"spreadsheet" in stream.read(100)
    return "xl/workbook.xml" in names or "xl/workbook.bin" in names


def parts_beside_cells(workbook: Content) -> Iterator[Content]:
    return (part for part in workbook.files("zip") if _OTHER_WORKBOOK_DATA.match(part.name))


def formulas(workbook: Content) -> Iterator[str]:
    """Yields the formulas of an .xlsx, a line for each.

    `="0301"` is a common way to keep a leading zero, and its cell has no value until Excel opens the file.
    """
    for sheet in (part for part in workbook.files("zip") if _SHEET.match(part.name)):
        rest = b""
        while block := sheet.stream.read(limits.MIB):
            whole_cells, _, rest = (rest + block).rpartition(b"</c>")
            rest = rest[-limits.MIB :]  # no cell is longer
            yield b"\n".join(_FORMULA.findall(whole_cells)).decode("latin-1")


def check_cells(content: Content, stream: IO[bytes]) -> None:
    """Searches every cell of every sheet, hidden or not. A column is named by its first cell."""
    from inndata.data.readers.excel import Excel
    from inndata.data.readers.sheets.cells import column_letters, take

    allowed = allowed_names(content.allowed)
    places: dict[str, str] = {}

    def heading_of(cells: pa.Array) -> str:
        """A title may stand above the heading, so an allowed name counts also a little further down."""
        top: list[str] = cells[:_HEADING_CELLS].to_pylist()
        return next((text for text in top if text in allowed), top[0])

    def batches() -> Batches:
        with as_unsearchable(), Excel(OpenFile("it", stream=stream), ReadingOptions()).workbook() as book:
            yield pa.record_batch({_SHEET_NAMES: string_array([sheet.name for sheet in book.sheets])})
            for number, sheet in enumerate(book.sheets, 1):
                headings: dict[int, str] = {}
                for piece in book.cells(sheet.name):
                    order = np.argsort(piece.columns, kind="stable")
                    for positions in np.split(order, np.flatnonzero(np.diff(piece.columns[order])) + 1):
                        column, cells = int(piece.columns[positions[0]]), take(piece.texts, positions)
                        if column not in headings:
                            headings[column] = heading_of(cells)
                            places.setdefault(headings[column], f"{column_letters(column)} of sheet {number}")
                        yield pa.record_batch({headings[column]: cells})

    # A message gives a column's letter, since its first cell may be data.
    content.guard(batches(), lambda heading: places.get(heading, heading))
