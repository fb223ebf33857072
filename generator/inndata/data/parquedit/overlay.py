"""Laying changed rows over a table in DuckLake, so that SQL sees both as one table."""

from inndata.data.parquedit import json_values, sql
from inndata.data.parquedit.columns import ROWID
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.journal import ChangedRows
from inndata.data.parquedit.tables import Table


def source(
    connection: Connection, table: Table, snapshot_id: int | None, changed: ChangedRows, hint: str = "true"
) -> str:
    """What follows FROM, with `rowid` as its first column. None is DuckLake's latest snapshot.

    `hint` is a condition for the stored rows only. `changed` must not be altered afterwards.
    """
    query = f"SELECT rowid, * FROM {table.at(snapshot_id)} WHERE {hint}"
    if changed:
        rowids, rows = _load(connection, table, changed)
        query = f"FROM ({query}) ANTI JOIN {rowids} USING (rowid) UNION ALL FROM {rows}"
    return f"({query}) AS {sql.name(table.name)}"


def _load(connection: Connection, table: Table, changed: ChangedRows) -> tuple[str, str]:
    """Puts the rowids and the rows in two tables in memory, which serve until the next edit."""
    rowids, rows = (f"memory.main.__changed_{part}_{table.name}" for part in ("rowids", "rows"))
    if connection.overlays.get(table.name) is not changed:
        connection.overlays.pop(table.name, None)
        kept = [row | {ROWID.name: rowid} for rowid, row in changed.items() if row]
        connection.converter.execute(
            f"CREATE OR REPLACE TABLE {rowids} AS {sql.rowid_relation(changed)};"
            f"CREATE OR REPLACE TABLE {rows} AS {json_values.relation(kept, [ROWID, *table.columns])}"
        )
        connection.overlays[table.name] = changed
    return rowids, rows
