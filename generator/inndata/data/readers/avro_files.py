"""Avro."""

from collections.abc import Iterator
from typing import Any

import fastavro

from inndata.contract.errors import DataError
from inndata.data.readers.raw import WHOLE
from inndata.data.readers.records import Records


class Avro(Records):
    def records(self) -> Iterator[Any]:
        with self.file.open() as stream:
            try:
                yield from fastavro.reader(stream)
            except (ValueError, EOFError, IndexError) as error:
                raise DataError(f"{self.path} cannot be read as Avro: {error}.", WHOLE) from error
