"""Reading a table with its waiting edits."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import duckdb
import numpy as np

from inndata.data.parquedit import folding, frames, limits, overlay, sql, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import ParqueditError
from inndata.data.parquedit.journal import ChangedRows
from inndata.data.parquedit.tables import Table

_FORMATS: dict[str, Callable[[duckdb.DuckDBPyConnection], Any]] = {
    "pandas": frames.as_pandas,
    "polars": duckdb.DuckDBPyConnection.pl,
    "pyarrow": duckdb.DuckDBPyConnection.to_arrow_table,
}


class Query(NamedTuple):
    where: str | None
    limit: int | None
    offset: int
    columns: Sequence[str]
    order_by: str | None
    output_format: str


class Version(NamedTuple):
    """A table at one moment: what DuckLake holds at a snapshot, and the rows that differ from that."""

    table: Table
    snapshot_id: int
    changed: ChangedRows
    is_past: bool = False

    def source(self, connection: Connection, hint: str = "true") -> str:
        # Naming the snapshot costs a query. It is needed if a fold could change rows beneath `changed`.
        snapshot_id = self.snapshot_id if self.changed or self.is_past else None
        return overlay.source(connection, self.table, snapshot_id, self.changed, hint)


def table_now(connection: Connection, name: str) -> Version:
    state = connection.journal.read()
    return Version(tables.describe(connection, name, state), state.lake_snapshot, state.rows[name])


def _parse(connection: Connection, **clauses: str | None) -> tuple[dict[str, str], bool]:
    """The clauses that are given, and whether they read tables.

    A subquery reads DuckLake directly, so the journal is then folded first.
    """
    parsed = {
        argument: sql.clause(connection.converter, argument, text)
        for argument, text in clauses.items()
        if text not in (None, "")
    }
    reads_tables = any(clause.reads_tables for clause in parsed.values())
    if reads_tables:
        folding.fold(connection)
    return {argument: clause.text for argument, clause in parsed.items()}, reads_tables


def _table_in_lake(connection: Connection, name: str) -> Version:
    """Leaves out edits made since the fold, so that the table agrees with what a subquery reads."""
    return table_now(connection, name)._replace(changed={})


def view(
    connection: Connection, name: str, query: Query, find: Callable[[Connection, str], Version] | None = None
) -> Any:
    """`find` gives another version of the table than the latest."""
    if query.output_format not in list(_FORMATS):
        raise ParqueditError(
            f"`output_format` is {query.output_format!r}.", f"Use one of {', '.join(_FORMATS)}."
        )
    page = _page(query)
    clauses, reads_tables = _parse(connection, where=query.where, order_by=query.order_by)
    find_version = find or (_table_in_lake if reads_tables else table_now)
    order = [clauses["order_by"]] if "order_by" in clauses else []
    if page:
        # An edit moves its row in storage, so the next page would otherwise skip a row and repeat another.
        order.append("rowid")
    ending = f"WHERE ({clauses['where']})" if "where" in clauses else ""
    if order:
        ending += f" ORDER BY {', '.join(order)}{page}"

    def attempt() -> Any:
        version = find_version(connection, name)
        if query.limit and not clauses and (rows := _first_rows(connection, version, query)) is not None:
            return rows
        return _fetch(connection, version, query, ending)

    return connection.retry_on_conflict(attempt)


def _page(query: Query) -> str:
    page = ""
    for argument, number in (("limit", query.limit), ("offset", query.offset or None)):
        if number is not None:
            if not (isinstance(number, Integral) and 0 <= int(number) < 2**62):
                raise ParqueditError(f"`{argument}` is {number!r}.", "Use a whole number, 0 or more.")
            page += f" {argument} {int(number)}"
    return page


def _fetch(connection: Connection, version: Version, query: Query, ending: str, hint: str = "true") -> Any:
    selection = ["*"]
    if query.columns:
        chosen = version.table.find(column for column in query.columns if column != "rowid")
        selection = ["rowid", *(column.sql for column in chosen)]
    statement = f"SELECT {', '.join(selection)} FROM {version.source(connection, hint)} {ending}"
    return _FORMATS[query.output_format](connection.session.execute(statement))


def _first_rows(connection: Connection, version: Version, query: Query) -> Any:
    """One of the first pages without sorting the whole table, or None if a rowid is missing from it."""
    limit, offset, first = int(query.limit or 0), int(query.offset or 0), version.table.first_rowid
    end = first + offset + limit
    if offset + limit >= limits.ROW_GROUP:
        return None
    if not offset and min(version.changed, default=end) >= end:
        # Until one of them is edited, the first rows in storage are the first by rowid too.
        rows = _fetch(connection, version._replace(changed={}), query, f"LIMIT {limit}")
        if np.array_equal(np.asarray(rows["rowid"]), np.arange(first, end)):
            return rows
    ending = f"WHERE rowid < {end} ORDER BY rowid OFFSET {offset}"
    rows = _fetch(connection, version, query, ending, hint=version.table.near([]))
    return rows if len(rows) == limit else None


def count(connection: Connection, name: str, where: str | None) -> int:
    clauses, reads_tables = _parse(connection, where=where)
    find_version = _table_in_lake if reads_tables else table_now

    def attempt() -> int:
        source = find_version(connection, name).source(connection)
        query = f"SELECT count(*) FROM {source} WHERE ({clauses.get('where', 'true')})"
        return int(connection.session.execute(query).fetchall()[0][0])

    return connection.retry_on_conflict(attempt)
