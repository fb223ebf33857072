"""A file as Parquet that BigQuery loads as it is: legal names, and only types that it has."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import imports, limits
from inndata.contract.reading import ReadingOptions
from inndata.data.fileimport.view import Columns
from inndata.data.parquet import Batches, settled, write_parquet
from inndata.data.readers.cells import as_text
from inndata.data.readers.formats import raw_table
from inndata.data.readers.table import Table
from inndata.data.standards import composed


class Staged(NamedTuple):
    path: str
    rows: int
    columns: Columns


def column_names(given: Sequence[str]) -> list[str]:
    """Of several that get one legal name, the one that is written so keeps it, and the others are marked."""
    legal = [imports.legal_name(name) for name in given]
    counts = Counter(legal)
    return [
        own if own and (counts[own] == 1 or own == name) else imports.marked_name(name)
        for name, own in zip(given, legal, strict=True)
    ]


def _loadable(array: pa.Array) -> tuple[str, pa.Array]:
    kind, types = array.type, pa.types
    if types.is_boolean(kind):
        return "bool", array
    if types.is_integer(kind) and kind != pa.uint64():
        return "int", array.cast(pa.int64())
    if kind == pa.uint64() or (
        types.is_decimal(kind) and kind.scale <= 9 and kind.precision - kind.scale <= 29
    ):
        return "decimal", array.cast(pa.decimal128(38, 9))
    if types.is_floating(kind):
        return "float", array.cast(pa.float64())
    if types.is_date(kind):
        return "date", array.cast(pa.date32())
    if types.is_timestamp(kind):  # BigQuery has no finer time
        microseconds = array.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False)
        return "timestamp" if kind.tz else "datetime", microseconds
    if types.is_time(kind):
        return "time", array.cast(pa.time64("us"), safe=False)
    return "text", composed(array) if kind == pa.string() else pa.array(
        map(as_text, array.to_pylist()), pa.string()
    )


def stage(source_file: str, name: str, options: ReadingOptions, target: str) -> Staged:
    """Nothing is stored unless the whole file can be read."""
    table = Table(raw_table(source_file, options))
    columns: Columns = {}

    def loadable(batches: Batches) -> Batches:
        columns.clear()
        for batch in batches:
            legal = list(columns) or column_names(batch.column_names)
            arrays = []
            for own, (kind, array) in zip(legal, map(_loadable, batch.columns), strict=True):
                arrays.append(array)
                if array.null_count == len(array) and kind == "text":
                    columns.setdefault(own, "empty")
                elif columns.get(own) != "long":
                    columns[own] = "long" if kind == "int" and _is_long(array) else kind
            yield pa.RecordBatch.from_arrays(arrays, names=legal)

    def facts() -> dict[str, Any]:
        return {"object": name, "columns": columns}

    written = settled(table.batches, lambda batches: write_parquet(loadable(batches), target, facts))
    return Staged(target, written.rows, columns)


def _is_long(array: pa.Array) -> bool:
    return any(abs(end or 0) > limits.EXACT_IN_A_FLOAT for end in pc.min_max(array).as_py().values())
