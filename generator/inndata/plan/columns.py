"""Which of a source's columns reach the product bucket, and whether they are in the clear.

Three things tell: `tables`, the calls to `to_inndata` whose options are spelt out, and the recorded results.
"""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from inndata.checks.scripts.constants import Constants, UnknownValueError
from inndata.checks.scripts.library import library_function
from inndata.checks.scripts.parsing import Script
from inndata.plan.points import Point, about, listed, named
from inndata.repo.model import Source
from inndata.repo.results import Results

_WRITERS = {"to_inndata": ("source_file", "keep", "pseudonymise"), "convert_fixed_width": ()}
_OPTIONS = ("keep", "pseudonymise", "columns", "allow_identity_numbers")
_CALLS, _RESULTS = "By the script's calls", "In the samples' results"
_ALL_COLUMNS = "*"


@dataclass
class _Table:
    is_pseudonymised: dict[str, bool] = field(default_factory=dict)  # for each column
    origins: dict[str, tuple[str, ...]] = field(default_factory=dict)  # what `from` says
    keeps_all: bool = False  # so any column that is not named is in the clear
    is_partly_unknown: bool = False

    def add(self, name: str, is_pseudonymised: bool) -> None:
        """A column that is written twice counts as in the clear if it is so once."""
        self.is_pseudonymised[name] = is_pseudonymised and self.is_pseudonymised.get(name, True)


@dataclass
class Exposure:
    tables: dict[str, _Table] = field(default_factory=dict)  # by the words that open a sentence about it
    allowed: list[str] = field(default_factory=list)  # the columns that may hold identity numbers


def exposure_of(source: Source | None, scripts: Iterable[Script], results: Results | None) -> Exposure:
    exposure = Exposure()
    if source is None:
        return exposure
    exposure.allowed += _names(source.behaviour.allow_identity_numbers)
    for declared in source.behaviour.tables:
        exposure.tables[f"In the table {named(declared.name)}"] = _Table(
            {column.name: column.pseudonymise for column in declared.columns},
            {column.name: column.names_in_file for column in declared.columns},
        )
    for script in scripts:
        constants = Constants(script)
        for call, _ in script.nodes(ast.Call):
            if (function := library_function(script, call)) in _WRITERS:
                arguments: dict[str | None, ast.expr] = dict(zip(_WRITERS[function], call.args, strict=False))
                arguments |= {keyword.arg: keyword.value for keyword in call.keywords}
                _add_call(exposure, arguments, constants)
    for output in results.outputs.values() if results else ():
        for column in output.columns:
            exposure.tables.setdefault(_RESULTS, _Table()).add(column.name, column.pseudonymised)
    return exposure


def _add_call(exposure: Exposure, arguments: Mapping[str | None, ast.expr], constants: Constants) -> None:
    table = exposure.tables.setdefault(_CALLS, _Table())
    options: dict[str, Any] = {}
    unknown = set(_OPTIONS) - arguments.keys() if None in arguments else set()  # None stands for **options
    for name in (name for name in _OPTIONS if name in arguments):
        try:
            options[name] = constants.value_of(arguments[name])
        except UnknownValueError:
            unknown.add(name)
    exposure.allowed += _names(options.get("allow_identity_numbers"))
    table.is_partly_unknown |= bool(unknown)
    if isinstance(options.get("columns"), dict):
        for name, column in options["columns"].items():
            keys = column if isinstance(column, dict) else {}
            table.add(name, keys.get("pseudonymise") is True)
            table.origins[name] = tuple(_names(keys.get("from")) or [name])
    elif "pseudonymise" not in unknown:
        hidden = _names(options.get("pseudonymise"))
        hidden_in_any_case = {name.casefold() for name in hidden}
        for name in (*_names(options.get("keep")), *hidden):
            table.add(name, name.casefold() in hidden_in_any_case)
        table.keeps_all |= options.get("keep") is None and not unknown & {"keep", "columns"}


def _names(value: Any) -> list[str]:
    if value is True:
        return [_ALL_COLUMNS]
    return (
        [value]
        if isinstance(value, str)
        else list(map(str, value))
        if isinstance(value, list | tuple | dict)
        else []
    )


def exposure_changes(old: Exposure, new: Exposure) -> Iterator[Point]:
    yield from _allowance_changes(old.allowed, new.allowed)
    hidden_before = {
        name
        for table in old.tables.values()
        for name, is_hidden in table.is_pseudonymised.items()
        if is_hidden
    }
    said: set[tuple[str, frozenset[str]]] = set()
    for opening in {**new.tables, **old.tables}:
        if opening not in new.tables and opening in (_CALLS, _RESULTS):
            if opening == _CALLS:
                sentence = "The script no longer calls `to_inndata`, so its calls do not tell what it writes."
                yield Point("columns_unknown", sentence, is_warning=True)
            continue
        before, after = old.tables.get(opening, _Table()), new.tables.get(opening, _Table())
        for point in _table_changes(before, after, hidden_before):
            # The results mostly repeat what the declaration or the call has told.
            if not (opening == _RESULTS and (point.kind, frozenset(point.names)) in said):
                said.add((point.kind, frozenset(point.names)))
                yield point._replace(sentence=f"{opening}, {point.sentence}")


def _allowance_changes(old: list[str], new: list[str]) -> Iterator[Point]:
    if new:
        columns = "every column" if _ALL_COLUMNS in new else listed(dict.fromkeys(new))
        is_wider = not (set(new) <= set(old) or _ALL_COLUMNS in old)
        sentence = (
            f"`allow_identity_numbers` {'now' if is_wider else 'still'} lets identity numbers into the "
            f"product bucket in the clear, in {columns}."
        )
        yield Point("allow_identity_numbers", sentence, tuple(dict.fromkeys(new)), is_wider)
    elif old:
        yield Point("allowance_removed", "Identity numbers are no longer allowed in the clear.")


def _table_changes(old: _Table, new: _Table, hidden_before: set[str]) -> Iterator[Point]:
    before, after = old.is_pseudonymised, new.is_pseudonymised
    clear = [name for name, is_hidden in after.items() if not is_hidden]
    unnamed = [name for name in before if name not in after]
    # A column that is new in this table may have been pseudonymised in another, or by the script.
    revealed = [name for name in clear if before.get(name, name in hidden_before)]
    revealed += [name for name in unnamed if before[name] and new.keeps_all]
    yield from about(
        "newly_in_the_clear", "newly in the clear, and pseudonymised until now: {}.", revealed, True
    )
    if new.keeps_all and not old.keeps_all:
        yield Point(
            "keeps_all",
            "every column of the file is kept, in the clear unless it is pseudonymised.",
            (),
            True,
        )
    added = (name for name in clear if name not in before and name not in revealed and not old.keeps_all)
    yield from about("added_in_the_clear", "added in the clear: {}.", added)
    for name in clear:
        if (origins := new.origins.get(name)) and origins != old.origins.get(name, (name,)):
            sentence = f"{named(name)} is read from {listed(origins)}, in the clear."
            yield Point("origin_changed", sentence, (name, *origins), name in before)
    hidden = (name for name, is_hidden in after.items() if is_hidden and not before.get(name))
    yield from about("pseudonymised", "newly pseudonymised: {}.", hidden)
    if new.is_partly_unknown:
        yield Point(
            "columns_unknown",
            "some options are decided only when it runs, so more may be in the clear.",
            (),
            True,
        )
    elif not new.keeps_all:
        yield from about("removed", "removed: {}.", unnamed)
        if old.keeps_all:
            yield from about("keeps_only", "only these are kept: {}.", after)
