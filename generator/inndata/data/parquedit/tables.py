"""What a table is: its columns, and the key and product that are kept in its comment."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from inndata.contract.errors import NewerFormatError
from inndata.data.parquedit import lake_names, limits, sql
from inndata.data.parquedit.columns import Column
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.ducklake import lake_tables
from inndata.data.parquedit.errors import DuplicateKeyError, ParqueditError
from inndata.data.parquedit.journal import Row, State


@dataclass(frozen=True)
class Table:
    id: int  # -1 until it is committed
    name: str
    sql: str
    columns: tuple[Column, ...]
    product_name: str | None
    key_names: tuple[str, ...]
    first_rowid: int  # those below belong to dropped tables of the same name
    created_in: int  # a snapshot
    required_names: Sequence[str]
    partition_names: Sequence[str]

    def at(self, snapshot_id: int | None) -> str:
        """Its SQL name at a snapshot, or with None at the latest."""
        return self.sql if snapshot_id is None else f"{self.sql} AT (VERSION => {snapshot_id})"

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name.lower(): column for column in self.columns}

    @cached_property
    def key(self) -> list[Column]:
        if not self.key_names:
            raise ParqueditError(
                f"The table {self.name} was not made by create_table, and has no key.",
                "Copy it with create_table(..., unique_key=[...], fill=True).",
            )
        return self.find(self.key_names)

    def key_of(self, row: Row) -> Row:
        return {column.name: row[column.name] for column in self.key}

    def key_text(self, row: Row) -> str:
        """The row's key in a form that can be looked up. 0.0 and -0.0 are one key, as in SQL."""
        parts = (row[column.name] for column in self.key)
        return repr([part + 0.0 if isinstance(part, float) else part for part in parts])

    def find(self, names: Iterable[object]) -> list[Column]:
        """The columns with these names. As in SQL, capitals make no difference."""
        found: dict[str, Column] = {}
        for name in names:
            column = self._by_name.get(str(name).lower())
            if column is None:
                known = [column.name for column in self.columns]
                remedy = _did_you_mean(name, known, "columns", " A new column needs add_column().")
                raise ParqueditError(f"The table {self.name} has no column {name!r:.80}.", remedy)
            if column.name in found:
                raise ParqueditError(
                    f"The column {column.name!r} of {self.name} is named twice.", "Name it once."
                )
            found[column.name] = column
        return list(found.values())

    def near(self, positions: Iterable[int]) -> str:
        """A condition for the rows at these places in any file, or near the start of one, as edited rows are.

        DuckLake reads a whole table to find a rowid, but skips to a place. This is a guess, to be checked.
        """
        if "file_row_number" in self._by_name:  # a column of the user's hides DuckDB's own
            return "true"
        guesses = [f"< {limits.ROW_GROUP}", *(f"= {position}" for position in positions)]
        return f"({' OR '.join(f'file_row_number {guess}' for guess in guesses)})"

    def misfit_error(self, column: Column, value: object, place: str = "") -> ParqueditError:
        return ParqueditError(
            f"{value!r:.80}{place} does not fit the column {column.name!r} of {self.name}, "
            f"which is {column.type}.",
            "Convert or round it yourself: Parquedit never changes a value to make it fit.",
        )

    def empty_key_error(self, key: object) -> ParqueditError:
        return ParqueditError(
            f"A row of {self.name} would have the key {key}.",
            "Give each part of a key a value. An empty text is none.",
        )

    def damaged_error(self, symptom: str) -> ParqueditError:
        return ParqueditError(
            f"{symptom} in {self.name}.",
            "Its rowids are damaged. Copy it to a new table with view() and create_table().",
        )

    def taken_key_error(self, key: object) -> DuplicateKeyError:
        return DuplicateKeyError(
            f"The table {self.name} already has a row with the key {key}.",
            "Edit that row, or use another key.",
        )


def _did_you_mean(name: object, known: list[str], what: str, if_none_is_close: str = "") -> str:
    if close := get_close_matches(str(name), known, 1):
        return f"Did you mean {close[0]!r}?"
    return (
        f"The {what} are: {', '.join(known):.500}.{if_none_is_close}"
        if known
        else "Make it with create_table."
    )


def checked_name(name: object) -> str:
    if (
        isinstance(name, str)
        and re.fullmatch("[a-z_][a-z0-9_]*", name)
        and len(name) <= limits.TABLE_NAME_LENGTH
    ):
        return name
    raise ParqueditError(
        f"{name!r:.80} cannot name a table.",
        f"Use up to {limits.TABLE_NAME_LENGTH} of a-z, 0-9 and _, and do not start with a digit.",
    )


def path(connection: Connection, name: str, schema: str = "main") -> str:
    return f"{connection.lake}.{schema}.{sql.name(name)}"


def make_comment(product_name: str, key: Iterable[str], first_rowid: int, is_finished: bool = True) -> str:
    """ssb-parquedit writes `product_name` and `user_defined_id` in the same way."""
    fields = {"format": limits.TABLE_FORMAT, "product_name": product_name, "user_defined_id": list(key)}
    fields |= {"first_rowid": first_rowid, "is_finished": is_finished}
    return escape_placeholders(json.dumps(fields))


def escape_placeholders(json_text: str) -> str:
    """Spells the same JSON in a way that DuckLake leaves alone."""
    return lake_names.PLACEHOLDER.sub(lambda found: rf"\u007b{found[0][1:]}", json_text)


def parse_comment(what: str, comment: str | None, newest: int) -> dict[str, Any]:
    """Reads the JSON in a comment. A table made on the raw connection may have any comment, or none."""
    try:
        found = dict(json.loads(comment or "{}"))
    except (TypeError, ValueError):
        return {}
    if found.get("format", newest) not in range(1, newest + 1):
        raise NewerFormatError(what, found["format"])
    return found


@dataclass
class _Descriptions:
    """What a connection remembers, until a table is made, changed or dropped."""

    schema_version: int
    listing: lake_tables.Listing
    tables: dict[str, Table] = field(default_factory=dict)


def _descriptions(connection: Connection, state: State) -> _Descriptions:
    known: _Descriptions | None = connection.descriptions
    if known is None or known.schema_version != state.schema_version:
        listing = lake_tables.list_tables(connection, state.lake_snapshot)
        # A create_table that has not filled its table yet, or was cut off.
        listing["main"] = {
            name: table
            for name, table in listing["main"].items()
            if '"is_finished": false' not in (table.comment or "")
        }
        known = connection.descriptions = _Descriptions(state.schema_version, listing)
    return known


def listed(connection: Connection, state: State, schema: str = "main") -> dict[str, lake_tables.ListedTable]:
    return _descriptions(connection, state).listing[schema]


def describe(connection: Connection, name: str, state: State | None = None) -> Table:
    state = state or connection.journal.read()
    known = _descriptions(connection, state)
    if checked_name(name) not in known.tables:
        existing = known.listing["main"]
        if name not in existing:
            raise ParqueditError(f"There is no table {name}.", _did_you_mean(name, list(existing), "tables"))
        known.tables[name] = read_description(connection, name, existing[name], state.lake_snapshot)
    return known.tables[name]


def read_description(
    connection: Connection, name: str, listed: lake_tables.ListedTable, snapshot_id: int | None
) -> Table:
    """Without a snapshot, it is for a table that the open transaction has made."""
    fields = parse_comment(f"The table {name}", listed.comment, limits.TABLE_FORMAT)
    at = "" if snapshot_id is None else f"AT (VERSION => {snapshot_id})"
    empty = connection.duck.sql(f"FROM {path(connection, name)} {at} LIMIT 0")
    required, partitions = lake_tables.list_special_columns(connection, listed.id)
    return Table(
        id=listed.id,
        name=name,
        sql=path(connection, name),
        columns=tuple(map(Column, empty.columns, empty.types, empty.to_arrow_table().schema.types)),
        product_name=fields.get("product_name"),
        key_names=tuple(fields.get("user_defined_id", ())),
        first_rowid=fields.get("first_rowid", 0),
        created_in=listed.created_in,
        required_names=required,
        partition_names=partitions,
    )
