"""The one converter from pandas and polars to Arrow.

It also reads what pandas stores in its own way in an Arrow table or a Parquet file: periods and intervals as
bare numbers, and some indexes only in the metadata.
"""

import json
import sys
from collections.abc import Callable, Collection
from datetime import date
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import DataError
from inndata.data.core.columns import distinct

_PERIOD, _INTERVAL = "pandas.period", "pandas.interval"
_NO_PERIOD = -(2**63)  # how pandas writes a null among its periods


def as_arrow(table: Any, is_kept: Callable[[str], bool] = lambda name: True) -> pa.Table:
    """Takes a pandas, polars or Arrow table. A column that cannot be converted is refused if it is kept.

    A stream is read to its end here, since it can be read only once and the caller may start over.
    """
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(table, pandas.DataFrame):
        return _from_pandas(table, is_kept)
    if polars and isinstance(table, polars.LazyFrame | polars.DataFrame):
        frame = table.lazy().collect()
        for name, kind in frame.schema.items():
            if kind == polars.Object and is_kept(name):
                raise _mixed_column(name, "Python objects")
        return frame.to_arrow()
    try:
        if hasattr(table, "__arrow_c_stream__"):
            return with_pandas_text(
                _with_range_index(table if isinstance(table, pa.Table) else pa.table(table))
            )
    except pa.ArrowInvalid as error:
        if "non-struct" not in str(error):  # a single column offers a stream too
            raise
    raise DataError(
        f"The source is a {type(table).__name__}, which is neither a file nor a table.",
        "Pass a path, a gs:// URL, or a pandas, polars or Arrow table.",
    )


def _from_pandas(frame: Any, is_kept: Callable[[str], bool]) -> pa.Table:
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
            arrays.append(series_as_arrow(name, values))
        except DataError:
            if is_kept(name):
                raise
            arrays.append(pa.nulls(len(frame)))
    return pa.table(arrays, names=[name for name, _ in columns])


def series_as_arrow(name: str, values: Any) -> pa.Array:
    """Takes a pandas Series or Index."""
    pandas = sys.modules["pandas"]
    if isinstance(values.dtype, pandas.SparseDtype):
        values = pandas.Series(values.to_numpy())
    dtype = values.dtype.categories.dtype if values.dtype == "category" else values.dtype
    kinds = set(map(type, values.dropna())) if values.dtype == object else set()
    described = " and ".join(sorted(kind.__name__ for kind in kinds)) or str(dtype)
    # Arrow would make dates of the times among dates, and numbers of True among numbers.
    if len(kinds) > 1 and kinds & {bool, bytes, date}:
        raise _mixed_column(name, described)
    if isinstance(dtype, pandas.PeriodDtype | pandas.IntervalDtype) or kinds in (
        {pandas.Period},
        {pandas.Interval},
    ):
        values = values.astype("string")  # Arrow would give the month 2026-01 as the number 672
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        raise _mixed_column(name, described) from None  # Arrow's message quotes a value


def _mixed_column(name: str, kinds: str) -> DataError:
    return DataError.about(
        f"The table's column {name}",
        f"holds {kinds}, which cannot be stored as one type.",
        'Convert it to one type first, as with .astype("string") in pandas.',
    )


def is_pandas_type(field: pa.Field) -> bool:
    return _extension_of(field)[0] in (_PERIOD, _INTERVAL)


def as_pandas_text(array: pa.Array, field: pa.Field) -> pa.Array:
    """Writes the values as a frame shows them, so the month that is stored as 648 becomes `2024-01`."""
    import pandas as pd  # it takes a while to load, and few files need it

    name, settings = _extension_of(field)
    stored = getattr(array, "storage", array)
    if name == _PERIOD:
        ordinals = stored.fill_null(_NO_PERIOD).to_numpy()
        values = pd.PeriodIndex.from_ordinals(ordinals, freq=json.loads(settings)["freq"])
    else:
        left, right = (ends.to_pandas() for ends in stored.drop_null().flatten())
        values = pd.IntervalIndex.from_arrays(left, right, closed=json.loads(settings)["closed"])
    texts = pa.array(values.astype("string"), from_pandas=True).cast(pa.string())
    if len(texts) == len(array):
        return texts
    return pc.replace_with_mask(pa.nulls(len(array), pa.string()), stored.is_valid(), texts)


def _extension_of(field: pa.Field) -> tuple[str, bytes]:
    """Gives the type's name and settings. Until pandas has registered its types, they are only metadata."""
    if isinstance(field.type, pa.ExtensionType):
        return field.type.extension_name, field.type.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, metadata.get(b"ARROW:extension:metadata", b"")


def with_pandas_text(table: pa.Table) -> pa.Table:
    for position, field in enumerate(table.schema):
        if is_pandas_type(field):
            texts = as_pandas_text(table.column(position).combine_chunks(), field)
            table = table.set_column(position, field.name, texts)
    return table


class RangeIndex(NamedTuple):
    name: str
    values: range


def range_index(pandas_metadata: bytes | None, columns: Collection[str]) -> RangeIndex | None:
    """pandas writes no column for evenly spaced whole numbers, such as the years after `set_index("aar")`."""
    try:
        (index,) = json.loads(pandas_metadata or b"")["index_columns"]
        if index["kind"] != "range" or index["name"] is None or str(index["name"]) in columns:
            return None
        return RangeIndex(str(index["name"]), range(index["start"], index["stop"], index["step"]))
    except (ValueError, KeyError, TypeError):  # no such metadata, or an index that is stored as columns
        return None


def range_index_of(schema: pa.Schema, rows: int) -> RangeIndex | None:
    """Like pandas, this ignores an index of another length: a later program has kept stale metadata."""
    index = range_index((schema.metadata or {}).get(b"pandas"), schema.names)
    return index if index and len(index.values) == rows else None


def index_array(values: range) -> pa.Array:
    return pa.arange(values.start, values.stop, values.step)


def _with_range_index(table: pa.Table) -> pa.Table:
    """Adds the index as the last column, which is where pandas stores any other index."""
    index = range_index_of(table.schema, table.num_rows)
    return table.append_column(index.name, index_array(index.values)) if index else table
