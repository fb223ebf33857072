"""A pandas, polars or Arrow table that the caller already holds."""

import sys
from dataclasses import dataclass
from datetime import date
from typing import Any

import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.data.core.batches import Batches
from inndata.data.core.frames import with_range_index
from inndata.data.readers.raw import ALL_COLUMNS, RawTable, Wanted, distinct
from inndata.data.readers.typed_columns import Flattener, empty_columns, rows_per_batch


@dataclass
class InMemory(RawTable):
    is_typed = True

    table: pa.Table = None

    def batches(self) -> Batches:
        flattener = Flattener(self.table.schema, self)
        table = self.table.select(flattener.positions)
        if not table.num_rows:
            yield flattener.flatten(empty_columns(self.table.schema, flattener.positions))
            return
        for batch in table.to_batches(rows_per_batch(table.get_total_buffer_size() / table.num_rows)):
            yield flattener.flatten(batch.columns)


def as_arrow(table: Any, wanted: Wanted = ALL_COLUMNS) -> pa.Table:
    """A stream is read to its end here, since it can be read only once and the caller may start over."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(table, pandas.DataFrame):
        return _from_pandas(table, wanted)
    if polars and isinstance(table, polars.LazyFrame | polars.DataFrame):
        frame = table.lazy().collect()
        for name, kind in frame.schema.items():
            if kind == polars.Object and wanted.keeps(name):
                raise _mixed_column(name, "Python objects")
        return frame.to_arrow()
    try:
        if hasattr(table, "__arrow_c_stream__"):
            return with_range_index(table if isinstance(table, pa.Table) else pa.table(table))
    except pa.ArrowInvalid as error:
        if "non-struct" not in str(error):  # a single column offers a stream too
            raise
    raise DataError(
        f"The source is a {type(table).__name__}, which is neither a file nor a table.",
        "Pass a path, a gs:// URL, or a pandas, polars or Arrow table.",
    )


def _from_pandas(frame: Any, wanted: Wanted) -> pa.Table:
    """An index is data if it has a name, as after `groupby`, or holds anything other than row numbers."""
    columns = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None:
            if values.dtype.kind not in "iu" and len(values):
                columns.append(("index", values))
        elif name not in list(frame.columns) or list(values) != list(frame[name]):
            columns.append((str(name), values))
    for heading, values in frame.items():
        parts = heading if isinstance(heading, tuple) else (heading,)
        columns.append((" ".join(map(str, parts)), values))
    names = list(distinct(name for name, _ in columns))
    arrays = []
    for name, (_, values) in zip(names, columns, strict=True):
        try:
            arrays.append(_from_series(name, values))
        except DataError:
            if wanted.keeps(name):
                raise
            arrays.append(pa.nulls(len(frame)))
    return pa.table(arrays, names=[name for name, _ in columns])


def _from_series(name: str, values: Any) -> pa.Array:
    if str(values.dtype).startswith(("period", "interval")):
        values = values.astype("string")  # Arrow would give the month 2026-01 as the number 672
    elif values.dtype == "category" and str(values.dtype.categories.dtype).startswith(("period", "interval")):
        values = values.astype("string")
    elif str(values.dtype).startswith("Sparse"):
        values = values.to_numpy()
    kinds = set(map(type, values.dropna())) if values.dtype == object else set()
    described = " and ".join(sorted(kind.__name__ for kind in kinds)) or str(values.dtype)
    # Arrow would make dates of the times among dates, and numbers of True among numbers.
    if len(kinds) > 1 and kinds & {bool, bytes, date}:
        raise _mixed_column(name, described)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        raise _mixed_column(name, described) from None  # Arrow's message quotes a value


def _mixed_column(name: str, kinds: str) -> DataError:
    return DataError(
        f"The table's column {name} holds {kinds}, which cannot be stored as one type.",
        'Convert it to one type first, as with .astype("string") in pandas.',
    )
