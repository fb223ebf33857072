"""A table's edit log. It is a DuckLake table too, so it is written with the edits and never expires."""

import json
import re
from collections.abc import Sequence
from copy import deepcopy

import pandas as pd
import pyarrow as pa

from inndata.data.parquedit import json_values, limits, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.ducklake import lake_upgrade
from inndata.data.parquedit.errors import ParqueditError
from inndata.data.parquedit.journal import Entry, NumberedEntry, State
from inndata.data.parquedit.lake_names import LOG_SCHEMA

REASONS = ("OTHER_SOURCE", "REVIEW", "OWNER", "MARGINAL_UNIT", "DUPLICATE", "OTHER")
COLUMNS = {
    "edit_id": "str",
    "snapshot_id": "int64",
    "snapshot_time": "datetime64[us, UTC]",
    "table_name": "str",
    "change_type": "str",
    "rowid": "Int64",
    "user_defined_id": "object",
    "old_values": "object",
    "new_values": "object",
    "changed_by": "str",
    "change_event_reason": "str",
    "change_comment": "str",
    "product_name": "str",
    "logged_in_as": "str",
    "where_clause": "str",
    "affected_rows": "Int64",
    "reverts": "str",
    "replays": "object",
    "old_row": "object",
}
VALUES = ("user_defined_id", "old_values", "new_values")
_HALF_CHARACTER = re.compile("[\\ud800-\\udfff]")  # which UTF-8 cannot hold


def check_reason(reason: object, comment: object) -> Entry:
    if not (isinstance(reason, str) and reason in REASONS):
        raise ParqueditError(f"`change_event_reason` is {reason!r:.80}.", f"Use one of {', '.join(REASONS)}.")
    if (
        not isinstance(comment, str)
        or len(comment) > limits.COMMENT_CHARACTERS
        or _HALF_CHARACTER.search(comment)
    ):
        raise ParqueditError(
            f"`change_comment` is {comment!r:.80}.",
            f"Use text of up to {limits.COMMENT_CHARACTERS:,} characters.",
        )
    return {"change_event_reason": reason, "change_comment": comment}


def exists(connection: Connection, name: str, state: State) -> bool:
    """A dropped table keeps its log, and a table that takes its name carries the log on."""
    listed = tables.listed(connection, state, LOG_SCHEMA).get(name)
    if listed:
        tables.parse_comment(f"The edit log of {name}", listed.comment, limits.LOG_FORMAT)
    return listed is not None


def create(connection: Connection, name: str, schema: str = LOG_SCHEMA) -> None:
    path = tables.path(connection, name, schema)
    connection.duck.execute(
        f"CREATE TABLE {path} (snapshot_id BIGINT, number BIGINT, entry VARCHAR);"
        f"COMMENT ON TABLE {path} IS '{json.dumps({'format': limits.LOG_FORMAT})}'"
    )


def sign(connection: Connection, entries: Sequence[Entry]) -> list[Entry]:
    """Adds who made the edits, and when."""
    signature = {
        "snapshot_time": connection.journal.read_at.isoformat(timespec="microseconds"),
        "changed_by": connection.user,
        "logged_in_as": connection.database.login,
    }
    return [signature | entry for entry in entries]


def append(
    connection: Connection, name: str, entries: Sequence[NumberedEntry], schema: str = LOG_SCHEMA
) -> None:
    snapshot_ids, numbers, fields = zip(*entries, strict=True)
    texts = [tables.escape_placeholders(json_values.text(entry)) for entry in fields]
    connection.duck.register("__entries", pa.table({"id": snapshot_ids, "number": numbers, "entry": texts}))
    connection.rows(f"INSERT INTO {tables.path(connection, name, schema)} FROM __entries")
    connection.duck.unregister("__entries")  # after a failure, the rollback does it


def read_stored(connection: Connection, name: str, snapshot_id: int, condition: str) -> list[NumberedEntry]:
    """The entries that DuckLake holds at a snapshot, in order."""
    rows = connection.rows(
        f"FROM {tables.path(connection, name, LOG_SCHEMA)} AT (VERSION => {snapshot_id}) "
        f"WHERE {condition} ORDER BY snapshot_id, number"
    )
    return [NumberedEntry(at, number, _parse(connection, text)) for at, number, text in rows]


def _parse(connection: Connection, text: str) -> Entry:
    """Also mends an entry of format 1 in which DuckLake has put a name in quotes for a word in braces."""
    while True:
        try:
            return dict(json.loads(text))
        except json.JSONDecodeError as error:
            start = error.pos - 1
            names = lake_upgrade.list_filled_in_names(connection)
            name = next((name for name in names if text.startswith(name, start)), None)
            if name is None:
                raise
            text = text[:start] + names[name] + text[start + len(name) :]


def _as_shown(name: str, numbered: NumberedEntry) -> Entry:
    snapshot_id, number, entry = numbered
    return entry | {"edit_id": f"{snapshot_id}-{number}", "snapshot_id": snapshot_id, "table_name": name}


def read_table(connection: Connection, name: str, state: State, since: int = 0) -> list[Entry]:
    """A table's entries from the snapshot `since`, oldest first, with those that wait in the journal."""
    if not exists(connection, name, state):
        tables.describe(connection, name, state)  # a misspelt name must not pass for an empty log
        return []
    entries = read_stored(connection, name, state.lake_snapshot, f"snapshot_id >= {since}")
    entries += deepcopy(state.entries(name))  # the caller may change the values
    return [_as_shown(name, entry) for entry in entries]


def read(connection: Connection, name: str | None) -> list[Entry]:
    """The entries of one table or of all, oldest first."""

    def attempt() -> list[Entry]:
        state = connection.journal.read()
        names = tables.listed(connection, state, LOG_SCHEMA) if name is None else [tables.checked_name(name)]
        found = [entry for table_name in names for entry in read_table(connection, table_name, state)]
        return sorted(found, key=lambda entry: entry["snapshot_id"])

    return connection.retry_on_conflict(attempt)


def parse_edit_id(edit_id: object) -> tuple[int, int]:
    """An edit's snapshot, and its number in that."""
    if not (isinstance(edit_id, str) and (parts := re.fullmatch("([0-9]{1,18})-([0-9]{1,9})", edit_id))):
        raise ParqueditError(
            f"{edit_id!r:.80} is no edit_id.", 'Take one from get_edits(). It looks like "17-1".'
        )
    return int(parts[1]), int(parts[2])


def find(connection: Connection, name: str, edit_id: str, state: State) -> Entry:
    snapshot_id, number = parse_edit_id(edit_id)
    found = [entry for entry in state.entries(name) if entry[:2] == (snapshot_id, number)]
    if not found and exists(connection, name, state):
        condition = f"snapshot_id = {snapshot_id} AND number = {number}"
        found = read_stored(connection, name, state.lake_snapshot, condition)
    if found:
        return _as_shown(name, found[0])
    raise ParqueditError(
        f"The log of {name} has no edit {edit_id}.", f"Take an edit_id from get_edits({name!r})."
    )


def as_frame(entries: Sequence[Entry]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: pd.Series([entry.get(name) for entry in entries], dtype=kind)
            for name, kind in COLUMNS.items()
        }
    )
