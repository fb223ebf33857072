"""What a table is: its columns, and the key and product that are kept in its comment."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from inndata.contract.errors import NewerFormatError
from inndata.data.parquedit import ducklake, limits, sql
from inndata.data.parquedit.columns import Column
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import DuplicateKeyError, ParqueditError


@dataclass(frozen=True)
class Table:
    id: int | None  # None until it is committed
    name: str
    sql: str
    columns: tuple[Column, ...]
    product_name: str | None
    key_names: tuple[str, ...]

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

    @cached_property
    def can_inline(self) -> bool:
        return all(column.can_inline for column in self.columns)

    def find(self, names: Iterable[object]) -> list[Column]:
        """The columns with these names. As in SQL, capitals make no difference."""
        found: dict[str, Column] = {}
        for name in names:
            column = self._by_name.get(str(name).lower())
            if column is None:
                remedy = _did_you_mean(name, [column.name for column in self.columns], "columns")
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
        if "file_row_number" in self._by_name:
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
            f"A row of {self.name} would have the key {key}.", "Give each part of a key a value."
        )

    def taken_key_error(self, key: object) -> DuplicateKeyError:
        return DuplicateKeyError(
            f"The table {self.name} already has a row with the key {key}.",
            "Edit that row, or use another key.",
        )


def _did_you_mean(name: object, known: list[str], what: str) -> str:
    if close := get_close_matches(str(name), known, 1):
        return f"Did you mean {close[0]!r}?"
    return f"The {what} are: {', '.join(known):.500}." if known else "Make it with create_table."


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


def make_comment(product_name: str, key: Iterable[str]) -> str:
    """ssb-parquedit writes the same, without `format`."""
    return json.dumps(
        {"format": limits.TABLE_FORMAT, "product_name": product_name, "user_defined_id": list(key)}
    )


def parse_comment(what: str, comment: str | None, newest: int) -> dict[str, Any]:
    """Reads the JSON in a comment. A table made on the raw connection may have any comment, or none."""
    try:
        found = dict(json.loads(comment or "{}"))
    except (TypeError, ValueError):
        return {}
    if found.get("format", newest) not in range(1, newest + 1):
        raise NewerFormatError(what, found["format"])
    return found


def comments(connection: Connection, schema: str = "main") -> dict[str, str | None]:
    return {name: row.comment for name, row in ducklake.list_tables(connection)[schema].items()}


def describe(connection: Connection, name: str, listed: ducklake.Listing | None = None) -> Table:
    known = (listed or ducklake.list_tables(connection))["main"]
    if checked_name(name) not in known:
        raise ParqueditError(f"There is no table {name}.", _did_you_mean(name, list(known), "tables"))
    state = known[name]._replace(rows_inserted=0)
    if connection.tables.get(name, [None])[0] != state:
        connection.tables[name] = state, read_description(connection, name, state.comment, state.id)
    table: Table = connection.tables[name][1]
    return table


def last_seen(connection: Connection, name: str) -> Table:
    """Saves a read that names no columns from asking the catalogue twice."""
    return (
        connection.tables[name][1] if checked_name(name) in connection.tables else describe(connection, name)
    )


def read_description(
    connection: Connection, name: str, comment: str | None, table_id: int | None = None
) -> Table:
    found = parse_comment(f"The table {name}", comment, limits.TABLE_FORMAT)
    empty = connection.raw.sql(f"FROM {path(connection, name)} LIMIT 0")
    columns = tuple(map(Column, empty.columns, empty.types, empty.to_arrow_table().schema.types))
    key = tuple(found.get("user_defined_id", ()))
    return Table(table_id, name, path(connection, name), columns, found.get("product_name"), key)
