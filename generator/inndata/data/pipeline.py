"""The one way from a source to a table: open, read, type, treat, guard and write.

Declared tables, `to_inndata`, imports and the conversion of fixed width differ only in their `Plan`.
"""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import IO, Any, NamedTuple, TypeVar

import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.contract.errors import Advice, DataError
from inndata.data.core.batches import Batches, StartOverError
from inndata.data.files.access import Place, writing
from inndata.data.files.parquet import Storage, Written, write_parquet
from inndata.data.privacy.guard import REMEDY, refuse_identity_numbers
from inndata.data.readers.formats import raw_table, table_in_memory
from inndata.data.readers.raw import ALL_COLUMNS, RawTable, Wanted
from inndata.data.treatments import NO_PSEUDONYMS, Pseudonyms, Treatment, treated

Result = TypeVar("Result")
Step = Callable[[Batches], Batches]  # which is called once for each pass over the source
Target = Place | IO[bytes]  # a path, a gs:// URL, or an empty stream that can seek


class Plan(NamedTuple):
    """What a job wants done with the columns of one table. The default takes them as they are read."""

    raw: RawTable
    # Chooses the columns and gives them types. It remembers what it learns, in case the pass starts over.
    typed: Step = iter
    treatment_of: Callable[[str], Treatment | None] = lambda name: None
    pseudonyms: Pseudonyms = NO_PSEUDONYMS


class Output(NamedTuple):
    """How a job wants its table written."""

    target: Target
    metadata: Callable[[list[str]], Mapping[str, Any]]  # is given the columns' names, after the last batch
    may_hold_identity_numbers: Callable[[str], bool]
    guard_remedy: str | Advice = REMEDY
    as_stored: Step = iter  # comes after the guard, so it must bring in no values from the source
    storage: Storage = Storage()


def open_table(
    source: Any, options: Mapping[str, Any], wanted: Wanted = ALL_COLUMNS, other_options: Iterable[str] = ()
) -> RawTable:
    """Opens a path or a table in memory. A misspelt option may also be meant as one of `other_options`."""
    if "layout" not in options:
        reading = ReadingOptions.from_mapping(options, other_options)
        return (raw_table if isinstance(source, str) else table_in_memory)(source, reading, wanted)
    if not isinstance(source, str):
        raise DataError("A table in memory has no fixed width.", "Leave out the option `layout`.")
    from inndata.data.readers.fixedwidth.reader import open_fixed_width  # few sources need it

    return open_fixed_width(source, options, wanted)


def read_table(plan: Plan) -> pa.Table:
    """Nothing is written, so there is no guard."""
    return consume_batches(plan, pa.Table.from_batches)


def write_table(plan: Plan, output: Output, together: ExitStack | None = None) -> Written:
    """Writes Parquet, whole or not at all. With `together`, a path appears only when that stack is closed."""
    raw = plan.raw

    def write(batches: Batches) -> Written:
        guarded = refuse_identity_numbers(
            batches, output.may_hold_identity_numbers, raw.path, output.guard_remedy, raw.show_column
        )
        with ExitStack() as attempt:
            open_stream = partial(_opened, output.target, attempt)
            written = write_parquet(
                output.as_stored(guarded), open_stream, raw.path, output.metadata, output.storage
            )
            if together is not None:
                together.enter_context(attempt.pop_all())
        return written

    return consume_batches(plan, write)


def consume_batches(plan: Plan, consume: Callable[[Batches], Result]) -> Result:
    """Gives `consume` the treated batches, and starts over until they have all had the same types.

    Most files show their types in the first batch. Else the rest of the file is looked through before the
    next pass, so that one more is usually enough.
    """
    while True:
        with _placing_errors(plan.raw.path), closing(_rows_of(plan.raw)) as rows:
            typed = plan.typed(rows)
            with suppress(StartOverError):
                return consume(treated(_steady(typed), plan.treatment_of, plan.pseudonyms, plan.raw))
            with suppress(StartOverError):
                for _ in typed:
                    pass


@contextmanager
def _placing_errors(path: str) -> Iterator[None]:
    """An error that knows no closer place gets the file for one."""
    try:
        yield
    except DataError as error:
        error.place = error.place or path
        raise


def _rows_of(raw: RawTable) -> Generator[pa.RecordBatch, None, None]:
    raw.counts.clear()
    if not raw.is_grid:
        yield from raw.batches()
        return
    from inndata.data.readers.grid import data_rows  # only text files and sheets need it

    yield from data_rows(raw)


def _steady(batches: Batches) -> Batches:
    schema = None
    for batch in batches:
        schema = batch.schema if schema is None else schema
        if not batch.schema.equals(schema, check_metadata=True):
            raise StartOverError
        yield batch


def _opened(target: Target, attempt: ExitStack) -> IO[bytes]:
    if isinstance(target, str | os.PathLike):
        return attempt.enter_context(writing(os.fspath(target), is_guarded=True))
    target.seek(0)
    target.truncate()
    return target
