"""A table as it was.

One fold holds many edits, so DuckLake's snapshot for an edit lacks those that still waited in the journal.
The log has them, and they are made again in memory.
"""

from datetime import date
from numbers import Integral

from inndata.data.parquedit import lake_names, log, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.ducklake import lake_snapshots, lake_tables
from inndata.data.parquedit.errors import ParqueditError
from inndata.data.parquedit.journal import ChangedRows, Entry, State
from inndata.data.parquedit.reading import Version
from inndata.data.parquedit.stored_rows import StoredRows


def table_at(connection: Connection, name: str, at_time: object) -> Version:
    wanted = _find_snapshot(connection, at_time)
    state = connection.journal.read()
    tables.describe(connection, name, state)
    in_lake = min(wanted, state.lake_snapshot)
    if not 0 <= wanted <= state.last_snapshot or not lake_snapshots.has_snapshot(connection, in_lake):
        raise ParqueditError(
            f"The catalogue has no snapshot of {name} from then.",
            "It is before the catalogue was made, or has expired. get_edits() still has the old values.",
        )
    listing = lake_tables.list_tables(connection, in_lake)
    if name not in listing["main"]:
        raise ParqueditError(f"The table {name} did not exist then.", "Choose a later time.")
    table = tables.read_description(connection, name, listing["main"][name], in_lake)
    entries = _waiting_then(connection, name, state, wanted) if name in listing[lake_names.LOG_SCHEMA] else []
    stored = StoredRows(connection, table, in_lake).with_rowids({entry["rowid"] for entry in entries})
    changed: ChangedRows = dict(stored)
    for entry in entries:
        row = changed[entry["rowid"]]
        changed[entry["rowid"]] = row | entry["new_values"] if row and entry["new_values"] else None
    return Version(table, in_lake, changed, kind="past")


def _find_snapshot(connection: Connection, at_time: object) -> int:
    """Returns -1 for a time before the first one."""
    if isinstance(at_time, Integral) and not isinstance(at_time, bool):
        return int(at_time)
    if isinstance(at_time, str | date):
        found = lake_snapshots.find_snapshot_at(connection, str(at_time))
        return -1 if found is None else found
    raise ParqueditError(
        f"`at_time` is {at_time!r:.80}.",
        'Use a datetime, text like "2026-09-01 12:00:00", or a snapshot_id from the log.',
    )


def _waiting_then(connection: Connection, name: str, state: State, snapshot_id: int) -> list[Entry]:
    """The edits up to that snapshot which had not been folded by then, in order."""
    in_lake = min(snapshot_id, state.lake_snapshot)
    log_then = f"{tables.path(connection, name, lake_names.LOG_SCHEMA)} AT (VERSION => {in_lake})"
    ((last_folded,),) = connection.rows(f"SELECT coalesce(max(snapshot_id), 0) FROM {log_then}")
    condition = f"snapshot_id > {last_folded} AND snapshot_id <= {snapshot_id}"
    entries = log.read_stored(connection, name, state.lake_snapshot, condition) + state.entries(name)
    return [entry for at, _, entry in entries if at <= snapshot_id]
