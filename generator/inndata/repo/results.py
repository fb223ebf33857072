"""The recorded results of a source's samples. They are JSON with one row on each line, for git to show."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from inndata.contract import limits
from inndata.contract.errors import InndataError, NewerFormatError
from inndata.repo.tree import EntryType, Tree, type_at

FORMAT = 1

Cell = str | int | float | bool | None


class Column(NamedTuple):
    name: str
    type: str
    pseudonymised: bool = False


class Output(NamedTuple):
    columns: tuple[Column, ...]
    row_count: int
    rows: tuple[tuple[Cell, ...], ...]  # the first ones, if there are many
    digest: str = ""  # of all the rows, if there are more than those recorded


class Results(NamedTuple):
    samples: Mapping[str, str]  # the state in which each one ended
    outputs: Mapping[str, Output]  # by name in the product bucket


NO_RESULTS = Results({}, {})


def results_text(results: Results) -> str:
    samples = (f"{_json(name)}: {_json(state)}" for name, state in results.samples.items())
    outputs = (f"{_json(name)}: {_output_text(output)}" for name, output in results.outputs.items())
    members = [
        f'"format": {FORMAT}',
        f'"samples": {_block("{}", samples, 1)}',
        f'"outputs": {_block("{}", outputs, 1)}',
    ]
    return _block("{}", members, 0) + "\n"


def _output_text(output: Output) -> str:
    columns = (
        _json({key: value for key, value in column._asdict().items() if value is not False})
        for column in output.columns
    )
    members = [
        f'"columns": {_block("[]", columns, 3)}',
        f'"row_count": {output.row_count}',
        *([f'"digest": {_json(output.digest)}'] if output.digest else []),
        f'"rows": {_block("[]", map(_json, output.rows), 3)}',
    ]
    return _block("{}", members, 2)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _block(brackets: str, members: Iterable[str], depth: int) -> str:
    indent = "  " * depth
    body = ",\n".join(f"{indent}  {member}" for member in members)
    return f"{brackets[0]}\n{body}\n{indent}{brackets[1]}" if body else brackets


def read_results(tree: Tree, path: str) -> Results | None:
    """Return None if nothing is recorded. The file may come from a pull request, so its shape is checked."""
    if type_at(tree, path) is None:
        return None
    try:
        if type_at(tree, path) is not EntryType.FILE or tree.size(path) > limits.RESULTS_BYTES:
            raise ValueError
        stored = json.loads(tree.read(path))
        if _typed(stored["format"], int) != FORMAT:
            raise NewerFormatError(path, stored["format"])
        return Results(
            {name: _typed(state, str) for name, state in stored["samples"].items()},
            {name: _read_output(output) for name, output in stored["outputs"].items()},
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise InndataError(
            f"{path} cannot be read as recorded results.", "Write it again with `generate test --update`."
        ) from None


def _read_output(stored: Any) -> Output:
    columns = tuple(
        Column(_typed(each["name"], str), _typed(each["type"], str), each.get("pseudonymised") is True)
        for each in stored["columns"]
    )
    rows = tuple(tuple(_typed(cell, Cell) for cell in _typed(row, list)) for row in stored["rows"])
    if any(len(row) != len(columns) for row in rows):
        raise ValueError
    return Output(columns, _typed(stored["row_count"], int), rows, _typed(stored.get("digest", ""), str))


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value
