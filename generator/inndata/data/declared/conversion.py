"""Reads a stored version as the input of today's declaration, where its file is gone or no longer passes.

Its rows have passed the rules of their own time, so only the columns, types and pseudonyms are changed.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from inndata.config.tables.model import DeclaredColumn, DeclaredTable
from inndata.contract.errors import DataError
from inndata.data.code_lists import code_list
from inndata.data.core.arrays import map_distinct
from inndata.data.core.columns import folded
from inndata.data.declared.source import path_beside
from inndata.data.files.access import reading, reading_from_copy
from inndata.data.files.parquet import METADATA_KEY
from inndata.data.values.to_text import column_text

_BATCH_ROWS = 50_000


class StoredInput(NamedTuple):
    url: str
    table: DeclaredTable  # what to read it as
    metadata: Mapping[str, Any]  # from its footer


@contextmanager
def stored_as_input(
    urls: Sequence[str], table: DeclaredTable, folder: str, load_key: Callable[[], Any]
) -> Iterator[StoredInput]:
    """Takes the first of the versions that can be opened. Within the block, its URL gives today's columns."""
    with ExitStack() as stack:
        url, file = _open_first(urls, stack)
        metadata = json.loads((file.metadata.metadata or {}).get(METADATA_KEY.encode(), "{}"))
        stored = [name for name in file.schema_arrow.names if name not in metadata.get("origins", ())]
        declared = metadata.get("declaration", {}).get("columns", {})
        columns = [_Column(column, stored, declared, folder) for column in table.columns]
        secret = set(metadata.get("pseudonymised", ())) & {column.stored_name for column in columns}
        wanted = sorted({column.stored_name or stored[0] for column in columns})

        def in_todays_columns(batch: pa.RecordBatch) -> pa.RecordBatch:
            for name in secret:
                from inndata.data.privacy.encryption import decrypt  # Tink takes a while to load

                clear = decrypt(batch[name].cast(pa.string()), load_key(), name)
                batch = batch.set_column(batch.schema.get_field_index(name), name, clear)
            return pa.record_batch({column.declared.name: column.values(batch) for column in columns})

        copy = f"{stack.enter_context(TemporaryDirectory())}/stored.parquet"
        empty = pa.RecordBatch.from_pylist([], pa.schema(map(file.schema_arrow.field, wanted)))
        with pq.ParquetWriter(copy, in_todays_columns(empty).schema) as writer:
            for batch in file.iter_batches(_BATCH_ROWS, columns=wanted):
                writer.write_batch(in_todays_columns(batch))
        stack.enter_context(reading_from_copy(url, copy))
        yield StoredInput(url, _without_rules(table), metadata)


def _open_first(urls: Sequence[str], stack: ExitStack) -> tuple[str, pq.ParquetFile]:
    for url in urls:
        with suppress(DataError, pa.ArrowInvalid):
            return url, pq.ParquetFile(stack.enter_context(reading(url)))
    raise DataError(f"{urls[0]} has been deleted, or is damaged.", "")


class _Column:
    """Where a declared column's values lie in a stored version."""

    def __init__(
        self, column: DeclaredColumn, stored: Sequence[str], declared: Mapping[str, Any], folder: str
    ) -> None:
        self.declared = column
        own_names = {folded(name): name for name in stored}
        # A column that has been renamed still has its old name, or the same heading in the file.
        headings = {folded(each): name for name in stored for each in declared.get(name, {}).get("from", ())}
        choices = [folded(name) for name in (column.name, *column.from_)]
        found = (names[choice] for names in (own_names, headings) for choice in choices if choice in names)
        self.stored_name = next(found, None)
        self._had_codes = declared.get(self.stored_name or "", {}).get("has_codes")
        codes = path_beside(folder, column.codes) if isinstance(column.codes, str) else column.codes
        self._codes = None if codes is None or self._had_codes else code_list(codes)

    def values(self, batch: pa.RecordBatch) -> pa.Array:
        if self.stored_name is None:
            return pa.nulls(batch.num_rows, pa.string())
        values = batch[self.stored_name]
        return map_distinct(column_text(values), self._recoded) if self._codes else values

    def _recoded(self, cell: str) -> str | None:
        """Applies codes that are new. Inndata 0.2 did not say whether a column had any."""
        assert self._codes
        codes = self._codes.codes_for(cell)
        may_be_code = self._had_codes is None and cell in self._codes.new_codes
        return next(iter(codes)) if len(codes) == 1 and not may_be_code else cell


def _without_rules(table: DeclaredTable) -> DeclaredTable:
    no_rules: dict[str, Any] = dict.fromkeys(("codes", "pattern", "minimum", "maximum"))
    columns = tuple(replace(column, from_=(), required=False, **no_rules) for column in table.columns)
    return replace(table, columns=columns, read={"decimal": "."}, key=(), min_rows=0)
