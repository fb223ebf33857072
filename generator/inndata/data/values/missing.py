"""Marks that stand for a missing value."""

import re
from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from inndata.config.reading import ReadingOptions
from inndata.data.core.arrays import flags_of, string_array
from inndata.data.core.columns import folded
from inndata.data.values.parsing import only_where
from inndata.data.values.text import trimmed

MARKS_READ_AS_NULL = "missing-value marks read as null"

# These are null among numbers, dates and booleans, and stay as they are among text: NA is also Namibia.
USUAL_MARKS = frozenset(
    [
        *("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "\\N", ".", "..", "...", ":"),
        *("#N/A", "#I/T", "#DIV/0!", "#REF!", "#VALUE!", "#VERDI!", "#NAME?", "#NAVN?", "#NUM!", "#NULL!"),
    ]
)


def declared_marks(options: ReadingOptions, column: str) -> list[str]:
    """The marks that the option `missing` gives for a column. These are null among text too."""
    marks = options.missing
    if isinstance(marks, Mapping):
        marks = next((value for name, value in marks.items() if folded(name) == folded(column)), None)
    if marks is None:
        return []
    return [str(mark).strip() for mark in ([marks] if isinstance(marks, str | int | float) else marks)]


def without_marks(cells: pa.Array, marks: Collection[str]) -> pa.Array:
    """Returns the cells with null for each mark. Among stored numbers, the mark `-9` means that number."""
    if not marks or cells.null_count == len(cells):
        return cells
    if pa.types.is_dictionary(cells.type):
        return without_marks(cells.dictionary_decode(), marks).dictionary_encode()
    if pa.types.is_floating(cells.type) or pa.types.is_decimal(cells.type):
        numbers = [mark.replace(",", ".") for mark in marks if re.fullmatch(r"-?[0-9]+([.,][0-9]+)?", mark)]
        is_mark = pc.is_in(cells.cast(pa.float64()), string_array(numbers).cast(pa.float64()))
    elif cells.type == pa.string() or pa.types.is_integer(cells.type) or pa.types.is_date(cells.type):
        is_mark = pc.is_in(trimmed(cells.cast(pa.string())), string_array(list(marks)))
    else:
        return cells
    return pc.if_else(is_mark, pa.nulls(len(cells), cells.type), cells) if is_mark.true_count else cells


def without_nan(cells: pa.Array) -> pa.Array:
    """pandas and the statistical programs write a missing number as NaN."""
    return only_where(cells, ~flags_of(pc.is_nan(cells))) if pa.types.is_floating(cells.type) else cells
