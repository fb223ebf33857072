"""Searching outputs in the formats that store a table's columns: Parquet, Arrow and ORC."""

from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.batches import one_ahead
from inndata.data.outputs.content import Content
from inndata.data.privacy.guard import holds_identity_numbers

# These say nothing that is not in the columns' names or in `PANDAS_ATTRS`, or has passed the guard before.
_METADATA_NOT_SEARCHED = (b"ARROW:schema", b"pandas", b"inndata")
_CELLS_AT_ONCE = 500_000
_MOST_ROWS_AT_ONCE = 65_536
_BUFFER_BYTES = 16 * limits.MIB  # for all the columns together. Each filling of one is a request


def check_parquet(content: Content, stream: IO[bytes]) -> int:
    """Returns the number of rows."""
    stream = getattr(stream, "raw", stream)  # Arrow has a buffer for each column, and jumps between them
    try:
        metadata = pq.read_metadata(stream)
    except pa.ArrowInvalid as error:
        raise content.unfinished_error() from error
    if content.allowed is not True:
        _check_metadata(metadata.metadata, content)
        columns = max(metadata.num_columns, 1)
        buffer_bytes = max(_BUFFER_BYTES // columns, 256 * limits.KIB)
        file = pq.ParquetFile(stream, metadata=metadata, buffer_size=buffer_bytes, pre_buffer=False)
        rows = _rows_at_once(columns)
        batches = file.iter_batches(rows, use_threads=False)
        content.guard(one_ahead(batches) if metadata.num_rows > rows else batches)
    return int(metadata.num_rows)


def check_arrow(content: Content, stream: IO[bytes], is_file: bool) -> None:
    """Takes Arrow's file format, which Feather is, or its format for streams."""
    if is_file:
        reader = pa.ipc.open_file(stream)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = reader = pa.ipc.open_stream(stream)
    _check_metadata(reader.schema.metadata, content)
    content.guard(batches)


def check_orc(content: Content, stream: IO[bytes]) -> None:
    from pyarrow.orc import ORCFile

    from inndata.data.readers.columnar import orc_batches

    file = ORCFile(stream)
    _check_metadata(file.schema.metadata, content)
    content.guard(orc_batches(file, file.schema.names))


def _rows_at_once(columns: int) -> int:
    return min(max(_CELLS_AT_ONCE // max(columns, 1), 1), _MOST_ROWS_AT_ONCE)


def _check_metadata(metadata: dict[bytes, bytes] | None, content: Content) -> None:
    texts = [text for key, text in (metadata or {}).items() if not key.startswith(_METADATA_NOT_SEARCHED)]
    if holds_identity_numbers([text.decode(errors="replace") for text in texts]):
        raise DataError(
            f"The metadata of {content.place} holds national identity numbers, so nothing was written.",
            "Leave them out of the table's metadata, which in pandas is `attrs`.",
            place=content.place,
        )
