"""Avro."""

import zlib
from collections.abc import Iterator
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.columns import is_in_processor
from inndata.data.readers.nested.documents import Piece
from inndata.data.readers.nested.objects import Objects, paths_in
from inndata.data.readers.nested.paths import Path
from inndata.data.readers.raw import WHOLE

# Avro packs a value in about a fourth of the bytes that JSON needs, and it takes as much memory when read.
_PACKING = 4


class Avro(Objects):
    def paths(self, stop_at: str | None = None) -> Iterator[Path]:
        for records in self._runs():
            yield from paths_in(records, (), stop_at)

    def pieces(self) -> Iterator[Piece]:
        for records in self._runs():
            yield self.piece_of(records, 0)

    def _runs(self) -> Iterator[list[Any]]:
        records: list[Any] = []
        size = 0.0
        with self.file.open() as stream:
            try:
                for block in fastavro.block_reader(stream):
                    unpacked = block.bytes_.getbuffer().nbytes  # type: ignore[attr-defined]
                    record_bytes = max(unpacked / max(block.num_records, 1), 1)
                    for record in block:
                        records.append(record)
                        size += record_bytes
                        if size * _PACKING >= limits.BATCH_BYTES:
                            yield records
                            records, size = [], 0
            except (
                ValueError,
                EOFError,
                LookupError,
                OverflowError,
                SchemaParseException,
                zlib.error,
            ) as error:
                cause = type(error).__name__ if is_in_processor() else error  # its text may quote a value
                raise DataError.about(self.path, f"cannot be read as Avro ({cause}).", WHOLE) from None
        yield records
