"""What a format's reader is told, and what it gives."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.arrays import Vector, array_of, values_of
from inndata.data.core.batches import Batches, StartOverError
from inndata.data.core.columns import NamedColumns
from inndata.data.core.counts import Counts
from inndata.data.readers.input_file import InputFile
from inndata.data.values.text import is_named_as_code

WHOLE = "Check that the whole file was sent."
LINES = "\0"  # the column that has each row's line in the file, or its row in the sheet, counted from 1


class Wanted(NamedTuple):
    """The columns that the caller asks for, in the caller's spelling."""

    keep: NamedColumns | None = None  # None keeps them all
    named: NamedColumns = NamedColumns(())  # all that any option names, so the file must have them
    # Kept only for their pseudonyms. If a misspelt path gave nulls, the real column might stay in the clear.
    required: NamedColumns = NamedColumns(())
    # For each column that the header must have, the names that it may go by. The default is those in `keep`.
    choices: tuple[tuple[str, ...], ...] = ()
    # Declared as numbers, so a stored fraction such as 1.234 must not be taken for a thousand and more.
    numbers: NamedColumns = NamedColumns(())
    floats: NamedColumns = NamedColumns(())  # for which the nearest float will do, in any spelling
    is_text: Callable[[str], bool] = lambda name: False  # whatever type a layout gives the column
    # Whether a number in a sheet keeps the zeros that it shows at its end, as the code 47.110 must.
    is_as_shown: Callable[[str], bool] = is_named_as_code
    # If so, a cell that does not fit its informat is null and not refused. See `unreadable_column`.
    takes_bad_cells: bool = False
    takes_lines: bool = False  # if so, each batch of a file that `has_lines` ends with the column LINES

    def keeps(self, name: str) -> bool:
        return self.keep is None or name in self.keep


ALL_COLUMNS = Wanted()


class RenamedColumnsError(StartOverError):
    """The columns of the earlier batches had the wrong names or order."""


@dataclass
class RawTable:
    """A file whose cells may still be text. A batch may lack columns that another has."""

    is_typed: ClassVar[bool] = False  # whether its columns have their types already
    is_grid: ClassVar[bool] = False  # whether it may have titles, empty rows, totals and notes
    has_lines: ClassVar[bool] = False  # whether it can tell where an editor or a spreadsheet shows a row
    row_word: ClassVar[str] = "row"  # what people call a row of such a file
    quotes_blank_answers: ClassVar[bool] = False  # whether a row of empty texts is a row, unlike one of nulls
    stores_numbers: ClassVar[bool] = False  # whether it tells a number from text that looks like one
    own_decimal: ClassVar[str | None] = None  # AS_STORED where the format says how numbers are written
    numbers_its_texts: ClassVar[bool] = False  # whether texts may be stored as the labels of 1, 2, 3

    file: InputFile
    options: ReadingOptions
    wanted: Wanted = ALL_COLUMNS
    counts: Counts = field(default_factory=Counts)  # the pipeline clears them before each pass
    usual_decimal: str = "."  # where the numbers themselves do not tell
    delimiter: str | None = None  # of a text file, once its header is found
    unread: list[str] = field(default_factory=list)  # columns that it has, though no batch need have them
    headings: dict[str, str] = field(default_factory=dict)  # as the file writes them, by column
    titles: list[str] = field(default_factory=list)  # those of one cell above the header
    letters: dict[str, str] = field(default_factory=dict)  # in a sheet, those of each column
    fraction_columns: set[str] = field(default_factory=set)  # with stored fractions, written with a point
    string_columns: set[str] = field(default_factory=set)  # which the file itself says are not numbers
    total_rows: list[int] | None = None  # the numbers of the rows that are totals, once they have been found

    @property
    def path(self) -> str:
        return self.file.path

    def batches(self) -> Batches:
        """Reads the file from the start. It gives at least one batch, which may have no rows."""
        raise NotImplementedError

    def with_lines(self, batch: pa.RecordBatch, lines: Vector | None) -> pa.RecordBatch:
        """Adds the column LINES, if the caller wants it."""
        if lines is None or not self.wanted.takes_lines:
            return batch
        return batch.append_column(LINES, array_of(pa.int64(), lines.astype(np.int64, copy=False)))

    def metadata(self) -> dict[str, Any]:
        """Returns what the result's metadata should say about the file. Call it after the last batch."""
        return {}

    def place(self, row: int) -> str:
        """Names a row, counted from 0, for a message."""
        return f"{self.path}, row {row + 1:,} of the data"

    def show_column(self, name: str) -> str:
        """Writes a column's name for a message or the log."""
        return name

    def empty(self) -> DataError:
        return DataError.about(self.path, "is empty.", WHOLE)

    def check_width(self, columns: Collection[object]) -> None:
        if len(columns) > limits.COLUMNS:
            raise DataError.about(
                self.path,
                f"has over {limits.COLUMNS:,} columns.",
                "Ask the supplier to split it, or for a long table.",
            )


def split_off_lines(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Vector | None]:
    last = batch.num_columns - 1
    if last < 0 or batch.field(last).name != LINES or batch.field(last).type != pa.int64():
        return batch, None
    return batch.remove_column(last), values_of(batch.column(last), np.int64)


def unreadable_column(name: str) -> str:
    """Names the column with the texts of a field's bad cells. Only a batch that has some has it."""
    return f"\0{name}"
