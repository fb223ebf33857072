"""Searching workbooks and the files of Avro, SAS, SPSS and Stata, with the readers that inputs use."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.contract.errors import DataError
from inndata.data.core.arrays import string_array
from inndata.data.core.batches import Batches
from inndata.data.outputs.content import Content, UnsearchableError
from inndata.data.outputs.text import check_lines
from inndata.data.privacy.guard import allowed_names
from inndata.data.readers.formats import reader_of
from inndata.data.readers.input_file import InputFile

_HEADING_CELLS = 20  # how many of a column's first cells may be its heading
_RECORDS_AT_ONCE = 1000
_SHEET_NAMES = "of sheet names"


@dataclass(frozen=True)
class _OpenFile(InputFile):
    stream: IO[bytes] = field(kw_only=True)

    @property
    def is_packed(self) -> bool:
        return False

    def open(self) -> AbstractContextManager[IO[bytes]]:
        self.stream.seek(0)
        return nullcontext(self.stream)


@contextmanager
def _as_unsearchable() -> Iterator[None]:
    """A reader's remedy is about inputs, so only its cause is kept."""
    try:
        yield
    except DataError as error:
        raise UnsearchableError(error.problem.rstrip(".")) from None


def check_statistical(content: Content, stream: IO[bytes], format_name: str) -> None:
    def batches() -> Batches:
        with _as_unsearchable():
            yield from reader_of(format_name)(_OpenFile("it", stream=stream), ReadingOptions()).batches()

    content.guard(batches())


def check_avro(content: Content) -> None:
    """Searches the records as JSON, since they need not have the shape of a table."""
    import fastavro

    def blocks() -> Iterator[str]:
        records = fastavro.reader(content.stream)
        while some := list(islice(records, _RECORDS_AT_ONCE)):
            yield json.dumps(some, ensure_ascii=False, default=str)

    check_lines(blocks(), content)


def check_workbook(content: Content, stream: IO[bytes]) -> None:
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
        with _as_unsearchable(), Excel(_OpenFile("it", stream=stream), ReadingOptions()).workbook() as book:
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
