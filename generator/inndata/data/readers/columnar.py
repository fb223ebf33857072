"""Parquet and ORC, whose columns have their types already."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from inndata.contract.errors import DataError
from inndata.data.parquet import Batches
from inndata.data.readers.cells import as_text
from inndata.data.readers.raw import WHOLE, RawTable, distinct

_BATCH_CELLS = 1_000_000


class Columnar(RawTable):
    is_typed = True

    def batches(self) -> Batches:
        with self.file.open() as stream:
            try:
                for batch in _stored(stream):
                    self.check_width(batch.columns)
                    yield flat(batch)
            except (pa.ArrowException, OSError) as error:
                raise DataError(f"{self.path} cannot be read as Parquet or ORC: {error}.", WHOLE) from error


def _stored(stream: IO[bytes]) -> Batches:
    if stream.read(3) == b"ORC":
        from pyarrow.orc import ORCFile

        orc = ORCFile(stream)
        schema, count, batches = orc.schema, orc.nrows, map(orc.read_stripe, range(orc.nstripes))
    else:
        file = pq.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        schema, count = file.schema_arrow, file.metadata.num_rows
        batches = file.iter_batches(max(_BATCH_CELLS // max(len(schema), 1), 1))
    yield from batches if count else [pa.RecordBatch.from_pylist([], schema)]


def flat(batch: pa.RecordBatch) -> pa.RecordBatch:
    """A struct's fields become columns, and a list becomes JSON text, as they do in a JSON file."""
    pairs = [
        pair
        for name, own in zip(batch.column_names, batch.columns, strict=True)
        for pair in _parts(name, own)
    ]
    pairs = [
        (name, own)
        for name, own in pairs
        if not (name.startswith("__index_level_") and own.type == pa.int64())
    ]
    return pa.RecordBatch.from_arrays(
        [own for _, own in pairs], names=list(distinct(name for name, _ in pairs))
    )


def _parts(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    kind = column.type
    if pa.types.is_struct(kind):
        for field, inner in zip(kind, column.flatten(), strict=True):
            yield from _parts(f"{name}.{field.name}", inner)
    elif pa.types.is_dictionary(kind):
        yield from _parts(name, column.dictionary_decode())
    elif kind == pa.binary_view():
        yield name, column.cast(pa.binary())
    elif pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        yield name, pa.array(map(as_text, column.to_pylist()), pa.string())
    else:
        yield name, column.cast(pa.string()) if kind in (pa.large_string(), pa.string_view()) else column
