"""Reading a file as `to_inndata` and imports do, for the tests of each format."""

import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.data.core.columns import NamedColumns
from inndata.data.files.parquet import retry_until_types_stable
from inndata.data.readers.formats import raw_table
from inndata.data.readers.raw import Wanted
from inndata.data.readers.type_guessing import TypeGuesser


def read_with_source(path, keep=None, **options):
    """Returns the Arrow table, and the raw table that has the counts."""
    wanted = Wanted(NamedColumns(keep), NamedColumns(keep)) if keep else Wanted()
    raw = raw_table(str(path), ReadingOptions(**options), wanted)
    return retry_until_types_stable(TypeGuesser(raw).batches, pa.Table.from_batches), raw


def read_columns(path, keep=None, **options):
    return read_with_source(path, keep, **options)[0].to_pydict()
