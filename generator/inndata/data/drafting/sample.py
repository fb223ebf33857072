"""Reads one table of each sample with the guesses of plain `to_inndata`, and notes what those needed."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from inndata.contract.errors import DataError, FrontEnd
from inndata.data.core.batches import Batches
from inndata.data.core.columns import NamedColumns, folded
from inndata.data.drafting.roles import is_text
from inndata.data.pipeline import Plan, consume_batches, open_table
from inndata.data.readers.grid_rows import SecondTableError
from inndata.data.readers.nested.paths import Path
from inndata.data.readers.raw import RawTable, Wanted
from inndata.data.readers.type_guessing import TypeGuesser
from inndata.data.values.numbers import NUMBERS

FRONT_END = FrontEnd(lacks={"keep"}, where_options_go="Give an option as in --read KEY=VALUE.")

_ROWS_KEPT = 20_000
_ASSUMED = {"totals": "drop", "notes": "drop"}  # if a sample is refused for want of them
_NEVER_ASSUMED = ("decimal", "day_first")  # the wrong one would change values, and nothing would show it


class Request(NamedTuple):
    path: str
    options: Mapping[str, Any]
    keep: tuple[str, ...] | None = None


class Sample:
    """`top` is the first rows, with the types that all the rows allow."""

    def __init__(self, raw: RawTable, top: pa.Table, assumed: dict[str, Any]) -> None:
        self.raw, self.top, self.assumed = raw, top, assumed

    @cached_property
    def _columns(self) -> dict[str, pa.ChunkedArray]:
        columns = dict(zip(self.top.column_names, self.top.columns, strict=True))
        return {folded(name): column for name, column in columns.items()} | columns

    def has(self, name: str) -> bool:
        return folded(name) in self._columns

    def values(self, name: str) -> pa.Array:
        """Gives nulls for a column that it lacks."""
        column = self._columns.get(name, self._columns.get(folded(name)))
        return pa.nulls(self.top.num_rows) if column is None else column.combine_chunks()

    def shown_options(self) -> dict[str, Any]:
        """The options that its own cells settle."""
        spellings = {(field.metadata or {}).get(b"spelling", b"").decode() for field in self.top.schema}
        marks = [mark for mark, pair in NUMBERS.items() if spellings & {spelling.name for spelling in pair}]
        shown: dict[str, Any] = {}
        if len(marks) == 1 and self.raw.own_decimal is None:
            shown["decimal"] = marks[0]
        if len(orders := spellings & {"day first", "month first"}) == 1:
            shown["day_first"] = orders == {"day first"}
        return shown


def open_sample(path: str, options: Mapping[str, Any], keep: tuple[str, ...] | None = None) -> RawTable:
    if "layout" in options:
        options = {name: value for name, value in options.items() if name != "decimal"}
    return open_table(path, options, Wanted(None if keep is None else NamedColumns(keep), is_text=is_text))


def read_samples(requests: Sequence[Request]) -> list[Sample]:
    """What one sample leaves open, another may settle."""
    samples: dict[int, Sample] = {}
    for number, request in enumerate(requests):
        try:
            samples[number] = _read(request, {})
        except DataError as error:
            if len(requests) == 1 or not any(name in error.options for name in _NEVER_ASSUMED):
                raise
    shown = agreed_options(list(samples.values()))
    return [samples.get(number) or _read(request, shown) for number, request in enumerate(requests)]


def agreed_options(samples: Sequence[Sample]) -> dict[str, Any]:
    """The options that some samples settle, and none contradicts."""
    shown = [option for sample in samples for option in sample.shown_options().items()]
    return {name: value for name, value in shown if all(v == value for n, v in shown if n == name)}


def _read(request: Request, shown: Mapping[str, Any]) -> Sample:
    """Uses an option that other samples have `shown`, or assumes one, only if the sample needs it."""
    offered = {**_ASSUMED, **shown}
    taken: dict[str, Any] = {}
    while True:
        options = {**taken, **request.options}
        raw = open_sample(request.path, options, request.keep)
        try:
            typed = TypeGuesser(raw, is_text, trusts_separator=False).typed
            assumed = {name: value for name, value in taken.items() if name in _ASSUMED}
            return Sample(raw, consume_batches(Plan(raw, typed), _first_rows), assumed)
        except DataError as error:
            asked_for = [name for name in offered if name in error.options and name not in options]
            if not asked_for or isinstance(error, SecondTableError):
                raise
            taken[asked_for[0]] = offered[asked_for[0]]


def _first_rows(batches: Batches) -> pa.Table:
    kept, rows = [], 0
    for batch in batches:
        if rows < _ROWS_KEPT:
            kept.append(batch)
        rows += batch.num_rows
    return pa.Table.from_batches(kept)


def path_text(path: Path) -> str:
    return "/" + "/".join(path)


def rows_option(path: Path) -> str:
    """One step alone would be looked for everywhere in a file, unless it has a slash in front."""
    return "/".join(path) if len(path) > 1 else path_text(path)
