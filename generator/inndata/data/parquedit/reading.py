"""Reading a table, as it is or as it was."""

from collections.abc import Callable, Sequence
from datetime import date
from numbers import Integral
from typing import Any

import duckdb

from inndata.data.parquedit import frames, limits, sql, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import ParqueditError

_FORMATS: dict[str, Callable[[duckdb.DuckDBPyConnection], Any]] = {
    "pandas": frames.as_pandas,
    "polars": duckdb.DuckDBPyConnection.pl,
    "pyarrow": duckdb.DuckDBPyConnection.to_arrow_table,
}


def view(
    connection: Connection,
    name: str,
    where: str | None,
    limit: int | None,
    offset: int,
    columns: Sequence[str],
    order_by: str | None,
    output_format: str,
    at: str = "",
) -> Any:
    if output_format not in list(_FORMATS):
        raise ParqueditError(f"`output_format` is {output_format!r}.", f"Use one of {', '.join(_FORMATS)}.")
    table = tables.describe(connection, name) if columns else tables.last_seen(connection, name)
    chosen = table.find(column for column in columns if column != "rowid") if columns else None
    selection = ["*"] if chosen is None else [column.sql for column in chosen]
    query = f"SELECT {', '.join(['rowid', *selection])} FROM {table.sql} {at} {_where(connection, where)}"
    order = [sql.clause(connection.converter, "order_by", order_by)] if order_by else []
    page = ""
    for argument, number in (("limit", limit), ("offset", offset or None)):
        if number is not None:
            if not (isinstance(number, Integral) and 0 <= int(number) < 2**62):
                raise ParqueditError(f"`{argument}` is {number!r}.", "Use a whole number, 0 or more.")
            page += f" {argument} {int(number)}"
    if page:
        # An edit moves its row in storage, so the next page would otherwise skip a row and repeat another.
        order.append("rowid")
    ending = f"ORDER BY {', '.join(order)}{page}" if order else ""

    def fetch(statement: str) -> Any:
        return _FORMATS[output_format](_run(connection, name, statement))

    if limit and not (where or order_by) and (end := limit + (offset or 0)) < limits.ROW_GROUP:
        # The first pages need no more than the start of each file, if none of their rowids is missing there.
        first = f"{query} WHERE rowid < {end} AND {table.near([])} ORDER BY rowid"
        rows = fetch(f"{first} OFFSET {offset}" if offset else first)
        if len(rows) == limit:
            return rows
    return fetch(f"{query} {ending}")


def count(connection: Connection, name: str, where: str | None) -> int:
    table = tables.last_seen(connection, name)
    query = f"SELECT count(*) FROM {table.sql} {_where(connection, where)}"
    return int(_run(connection, name, query).fetchall()[0][0])


def _run(connection: Connection, name: str, query: str) -> duckdb.DuckDBPyConnection:
    try:
        return connection.raw.execute(query)
    except duckdb.CatalogException as error:
        tables.describe(connection, name)  # says so, if it has been dropped since it was last seen
        if f"name {name} does not exist at" in str(error):
            raise ParqueditError(f"The table {name} did not exist then.", "Choose a later time.") from None
        raise
    except duckdb.InvalidInputException as error:
        if "No snapshot found" not in str(error):
            raise
        raise ParqueditError(
            f"The catalogue has no snapshot of {name} from then.",
            "It is before the catalogue was made, or has expired. get_edits() still has the old values.",
        ) from None


def _where(connection: Connection, where: str | None) -> str:
    return "" if where in (None, "") else f"WHERE ({sql.clause(connection.converter, 'where', where)})"


def at_clause(at_time: object) -> str:
    if isinstance(at_time, Integral) and not isinstance(at_time, bool):
        return f"AT (VERSION => {int(at_time)})"
    if isinstance(at_time, str | date):
        return f"AT (TIMESTAMP => CAST({sql.literal(str(at_time))} AS TIMESTAMPTZ))"
    raise ParqueditError(
        f"`at_time` is {at_time!r:.80}.",
        'Use a datetime, text like "2026-09-01 12:00:00", or a snapshot_id from the log.',
    )
