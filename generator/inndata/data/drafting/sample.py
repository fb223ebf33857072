"""Reads one table of a sample with the guesses of plain `to_inndata`, and notes what those needed."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from inndata.contract.errors import DataError, FrontEnd
from inndata.data.core.batches import Batches
from inndata.data.core.columns import NamedColumns
from inndata.data.pipeline import Plan, consume_batches, open_table
from inndata.data.readers.nested.documents import Document
from inndata.data.readers.nested.paths import Path, is_below
from inndata.data.readers.raw import RawTable, Wanted
from inndata.data.readers.type_guessing import TypeGuesser
from inndata.data.values.text import is_named_as_code

FRONT_END = FrontEnd(lacks={"keep"}, where_options_go="Give an option as in --read KEY=VALUE.")

_ROWS_KEPT = 20_000
# What is assumed when the sample is refused for want of an option, as most Norwegian suppliers would have it.
_ASSUMED = {"decimal": ",", "day_first": True, "totals": "drop", "notes": "drop"}


class Sample(NamedTuple):
    raw: RawTable
    top: pa.Table  # the first rows, with the types that all the rows allow
    names_in_file: dict[str, str]  # for each of its columns, what `from` would be
    options: dict[str, Any]
    assumed: list[str]  # the options that the sample needs and does not settle


def open_sample(path: str, options: Mapping[str, Any], keep: tuple[str, ...] | None) -> RawTable:
    if "layout" in options:
        options = {name: value for name, value in options.items() if name != "decimal"}
    wanted = Wanted(None if keep is None else NamedColumns(keep), is_text=is_named_as_code)
    return open_table(path, options, wanted)


def read_sample(path: str, given: Mapping[str, Any], keep: tuple[str, ...] | None) -> Sample:
    options = dict(given)
    while True:
        raw = open_sample(path, options, keep)
        try:
            top = consume_batches(Plan(raw, TypeGuesser(raw, is_named_as_code).typed), _first_rows)
        except DataError as error:
            asked_for = [name for name in _ASSUMED if name in error.options and name not in options]
            if not asked_for:
                raise error.recast(DataError, FRONT_END) from None
            options[asked_for[0]] = _ASSUMED[asked_for[0]]
        else:
            assumed = [name for name in options if name not in given]
            return Sample(raw, top, _names_in_file(raw, top.column_names), options, assumed)


def _first_rows(batches: Batches) -> pa.Table:
    kept, rows = [], 0
    for batch in batches:
        if rows < _ROWS_KEPT:
            kept.append(batch)
        rows += batch.num_rows
    return pa.Table.from_batches(kept)


def _names_in_file(raw: RawTable, names: list[str]) -> dict[str, str]:
    if not isinstance(raw, Document):
        return {name: name for name in names}
    paths = raw.column_paths()
    return {name: _from_row(paths[name], raw.rows) or name for name in names}


def _from_row(path: Path | None, rows: Path) -> str | None:
    if path is None:
        return None
    return ("/".join(path[len(rows) :]) or ".") if is_below(path, rows) else path_text(path)


def path_text(path: Path) -> str:
    return "/" + "/".join(path)


def rows_option(path: Path) -> str:
    """One step alone would be looked for everywhere in a file, unless it has a slash in front."""
    return "/".join(path) if len(path) > 1 else path_text(path)
