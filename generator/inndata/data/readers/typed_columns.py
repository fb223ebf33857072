"""Arrow data from any source as flat columns of plain types."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from inndata.contract import limits
from inndata.contract.errors import Advice, DataError
from inndata.data.core.batches import Batches
from inndata.data.core.columns import distinct
from inndata.data.core.frames import as_pandas_text, is_pandas_type
from inndata.data.readers.raw import RawTable
from inndata.data.values.scalar_text import scalar_text

_DESCRIPTIONS = (b"label", b"format", b"value_labels")
_MOST_ROWS = 65_536


def rows_per_batch(row_bytes: float) -> int:
    """Typed columns need no parsing, so their batches may be a few times as large as those of text."""
    return max(1, min(int(4 * limits.BATCH_BYTES / max(row_bytes, 1)), _MOST_ROWS))


class _Leaf(NamedTuple):
    name: str
    is_wanted: bool
    is_plain: bool  # whether its column needs no change
    description: dict[bytes, bytes] | None


class Flattener:
    """A struct's fields become columns, and a list becomes JSON text, as they do in a JSON file."""

    def __init__(self, schema: pa.Schema, table: RawTable) -> None:
        """Also tells the table which of its columns are not read."""
        self._path = table.path
        self._schema: pa.Schema | None = None  # of the result
        self._pandas_fields = {
            position: field for position, field in enumerate(schema) if is_pandas_type(field)
        }
        for position, field in self._pandas_fields.items():
            schema = schema.set(position, pa.field(field.name, pa.string()))
        fields = [[] if _is_row_number(field) else list(_leaf_fields(field)) for field in schema]
        headings = [leaf.name for leaves in fields for leaf in leaves]
        names = list(distinct(headings))
        table.headings = dict(zip(names, headings, strict=True))
        if not names:
            raise DataError.about(table.path, "has no columns.", "Check that it is the right one.")
        table.check_width(names)
        # With no wanted column, one is still read, so that the caller gets to say which are missing.
        wanted = set(filter(table.wanted.keeps, names)) or {names[0]}
        table.unread[:] = names
        self._leaves: dict[int, list[_Leaf]] = {}
        remaining = iter(names)
        for position, leaves in enumerate(fields):
            kind = schema.field(position).type
            is_plain = pa.types.is_primitive(kind) or kind == pa.string()
            named = [
                _Leaf(name, name in wanted, is_plain, _description(leaf))
                for leaf, name in zip(leaves, remaining, strict=False)
            ]
            if any(leaf.is_wanted for leaf in named):
                self._leaves[position] = named

    @property
    def positions(self) -> list[int]:
        """Which of the schema's columns must be read."""
        return list(self._leaves)

    def flatten(self, columns: list[pa.Array]) -> pa.RecordBatch:
        """Takes the columns at `positions`."""
        wanted: list[_Leaf] = []
        arrays = []
        for (position, leaves), column in zip(self._leaves.items(), columns, strict=True):
            if position in self._pandas_fields:
                column = as_pandas_text(column, self._pandas_fields[position])
            if leaves[0].is_plain:
                wanted += leaves
                arrays.append(column)
                continue
            for leaf, array in zip(leaves, _leaf_arrays(column), strict=True):
                if leaf.is_wanted:
                    wanted.append(leaf)
                    arrays.append(self._plain(array, leaf.name))
        if self._schema is None:
            pairs = zip(wanted, arrays, strict=True)
            self._schema = pa.schema(
                pa.field(leaf.name, array.type, metadata=leaf.description) for leaf, array in pairs
            )
        return pa.RecordBatch.from_arrays(arrays, schema=self._schema)

    def _plain(self, array: pa.Array, name: str) -> pa.Array:
        kind = array.type
        if pa.types.is_dictionary(kind):
            return self._plain(array.dictionary, name).take(array.indices)
        if kind == pa.binary_view():
            return array.cast(pa.binary())
        if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
            try:
                return pa.array(map(scalar_text, array.to_pylist()), pa.string())
            except (OverflowError, ValueError) as error:
                raise DataError.at(
                    f"{self._path}, column {name}",
                    f"its values of the type {kind} cannot be written as text.",
                    Advice(
                        "Leave the column out with the option {keep}.",
                        otherwise="Ask the supplier to leave the column out.",
                    ),
                ) from error
        return array.cast(pa.string()) if kind in (pa.large_string(), pa.string_view()) else array


def empty_columns(schema: pa.Schema, positions: list[int]) -> list[pa.Array]:
    return [pa.nulls(0, schema.field(position).type) for position in positions]


def _is_row_number(field: pa.Field) -> bool:
    """pandas stores an index with no name in this way, as after rows have been filtered out."""
    return bool(field.name.startswith("__index_level_") and field.type == pa.int64())


def _description(field: pa.Field) -> dict[bytes, bytes] | None:
    return {key: value for key, value in (field.metadata or {}).items() if key in _DESCRIPTIONS} or None


def _leaf_fields(field: pa.Field) -> Iterator[pa.Field]:
    if pa.types.is_struct(field.type):
        for inner in field.flatten():
            yield from _leaf_fields(inner)
    else:
        yield field


def _leaf_arrays(array: pa.Array) -> Iterator[pa.Array]:
    if pa.types.is_struct(array.type):
        for inner in array.flatten():
            yield from _leaf_arrays(inner)
    else:
        yield array


@dataclass
class InMemory(RawTable):
    """A table that the caller already holds."""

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
