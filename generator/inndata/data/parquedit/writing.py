"""Writing edits and their log entries to DuckLake, in the transaction that is open."""

from collections import defaultdict
from collections.abc import Collection, Sequence

import duckdb
import pyarrow as pa

from inndata.data.parquedit import json_values, lake_names, log, sql, stored_rows
from inndata.data.parquedit.columns import ROWID, Column
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.journal import NumberedEntry, Row
from inndata.data.parquedit.tables import Table

# The columns that an update sets in each row. No user's column can have this name.
_CHANGED = Column(
    f"{lake_names.RESERVED_COLUMN_PREFIX}_changed",
    duckdb.list_type(duckdb.sqltypes.VARCHAR),
    pa.list_(pa.string()),
)


def write_entries(
    connection: Connection, table: Table, entries: Sequence[NumberedEntry], restored: Sequence[Row] = ()
) -> None:
    """Writes each row once, however often it was edited. A restored row has no rowid yet, and comes apart."""
    updates: dict[int, Row] = defaultdict(dict)
    deleted = []
    for _, _, entry in entries:
        if entry["rowid"] is None:
            continue
        if entry["change_type"] == "DELETE":
            deleted.append(entry["rowid"])
            updates.pop(entry["rowid"], None)
        else:
            updates[entry["rowid"]] |= entry["new_values"]
    if deleted:
        condition = stored_rows.quickest_condition(connection, table, deleted)
        _change(connection, table, f"DELETE FROM {table.sql} WHERE {condition}", deleted)
    if updates:
        _update(connection, table, updates)
    if restored:
        connection.rows(f"INSERT INTO {table.sql} {json_values.relation(restored, table.columns)}")
    log.append(connection, table.name, entries)


def _update(connection: Connection, table: Table, updates: dict[int, Row]) -> None:
    """A cell that nobody edited is copied from its file, and never passes through text."""
    columns = table.find({name for values in updates.values() for name in values})
    blank = {column.name: None for column in columns}
    rows = [
        blank | values | {ROWID.name: rowid, _CHANGED.name: list(values)} for rowid, values in updates.items()
    ]
    assignments = ", ".join(
        f"{column.sql} = CASE WHEN list_contains(_new.{_CHANGED.sql}, {sql.literal(column.name)}) "
        f"THEN _new.{column.sql} ELSE _old.{column.sql} END"
        for column in columns
    )
    statement = (
        f"UPDATE {table.sql} AS _old SET {assignments} "
        f"FROM ({json_values.relation(rows, [ROWID, _CHANGED, *columns])}) AS _new "
        f"WHERE _old.rowid = _new.rowid AND _old.{stored_rows.quickest_condition(connection, table, updates)}"
    )
    _change(connection, table, statement, updates)


def _change(connection: Connection, table: Table, statement: str, rowids: Collection[int]) -> None:
    ((changed,),) = connection.rows(statement)
    if changed != len(rowids):
        raise table.damaged_error(f"A change to {len(rowids)} rows would have reached {changed}")
