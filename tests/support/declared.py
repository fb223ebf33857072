"""Runs a file through a declaration, for the tests of data/declared."""

import io

import pyarrow.parquet as pq
import pytest

from inndata.config.tables.parsing import declared_tables
from inndata.data.declared.faults import RefusedFileError
from inndata.data.declared.tables import write_tables


class Deliveries:
    """Writes each file into one folder, and reads back what the declaration makes of it."""

    def __init__(self, folder):
        self.folder = folder

    def file(self, content, name="f.csv"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def write(self, source, columns, name="f.csv", options=None, **table):
        """Returns the Arrow table and the account of it. A text or bytes is a file's content."""
        if isinstance(source, str | bytes):
            source = self.file(source, name)
        stream = io.BytesIO()
        tables = declared_tables({"t": {"columns": columns, **table}})
        written = write_tables(source, tables, {"t": stream}, folder=self.folder, **(options or {}))
        return pq.read_table(stream), written["t"]

    def read(self, *arguments, **table):
        return self.write(*arguments, **table)[0].to_pydict()

    def faults(self, *arguments, **table):
        return sorted(map(tuple, self.write(*arguments, max_bad_rows="100%", min_rows=0, **table)[1].faults))

    def refusal(self, *arguments, **table):
        with pytest.raises(RefusedFileError) as refused:
            self.write(*arguments, **table)
        return str(refused.value)
