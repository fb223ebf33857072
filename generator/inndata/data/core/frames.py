"""A named pandas index that a Parquet file or an Arrow table holds only in its metadata."""

import json
from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa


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


def with_range_index(table: pa.Table) -> pa.Table:
    """Adds the index as the last column, which is where pandas stores any other index."""
    index = range_index_of(table.schema, table.num_rows)
    return table.append_column(index.name, index_array(index.values)) if index else table
