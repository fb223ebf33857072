"""Reading a file as `to_inndata` and imports do, for the tests of each format."""

from inndata.config.reading import ReadingOptions
from inndata.data.core.columns import NamedColumns
from inndata.data.pipeline import Plan, read_table
from inndata.data.readers.formats import raw_table
from inndata.data.readers.raw import Wanted
from inndata.data.readers.type_guessing import TypeGuesser


def guessed_table(raw, **options):
    return read_table(Plan(raw, TypeGuesser(raw, **options).typed))


def read_with_source(path, keep=None, **options):
    """Returns the Arrow table, and the raw table that has the counts."""
    wanted = Wanted(NamedColumns(keep), NamedColumns(keep)) if keep else Wanted()
    raw = raw_table(str(path), ReadingOptions(**options), wanted)
    return guessed_table(raw), raw


def read_columns(path, keep=None, **options):
    return read_with_source(path, keep, **options)[0].to_pydict()
