"""A table's edit log. It is a DuckLake table too, so it commits with the edits and never expires."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import pandas as pd

from inndata.data.parquedit import ducklake, json_values, limits, sql, tables
from inndata.data.parquedit.catalogues import LOG_SCHEMA
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import ParqueditError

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
}
VALUES = ("user_defined_id", "old_values", "new_values")
Entry = dict[str, Any]


def check_reason(reason: object, comment: object) -> Entry:
    if not (isinstance(reason, str) and reason in REASONS):
        raise ParqueditError(f"`change_event_reason` is {reason!r:.80}.", f"Use one of {', '.join(REASONS)}.")
    if not isinstance(comment, str) or len(comment) > limits.COMMENT_CHARACTERS:
        raise ParqueditError(
            f"`change_comment` is {comment!r:.80}.",
            f"Use text of up to {limits.COMMENT_CHARACTERS:,} characters.",
        )
    return {"change_event_reason": reason, "change_comment": comment}


def list_logs(connection: Connection) -> list[str]:
    """The tables that have a log, dropped ones included."""
    logs = tables.comments(connection, LOG_SCHEMA)
    for name, comment in logs.items():
        tables.parse_comment(f"The edit log of {name}", comment, limits.LOG_FORMAT)
    return list(logs)


def ensure_exists(connection: Connection, name: str, listed: ducklake.Listing) -> int:
    """Returns the number of entries. A table that takes a dropped one's name carries on its log."""
    if row := listed[LOG_SCHEMA].get(name):
        tables.parse_comment(f"The edit log of {name}", row.comment, limits.LOG_FORMAT)
        return row.rows_inserted
    _create(connection, name)
    return 0


def _create(connection: Connection, name: str) -> None:
    path = tables.path(connection, name, LOG_SCHEMA)
    connection.raw.execute(
        f"CREATE TABLE {path} (snapshot_id BIGINT, number BIGINT, entry VARCHAR);"
        f"COMMENT ON TABLE {path} IS '{json.dumps({'format': limits.LOG_FORMAT})}'"
    )


def append(connection: Connection, name: str, snapshot_id: int, entries: Sequence[Entry]) -> None:
    common = {
        "snapshot_time": datetime.now(UTC).isoformat(timespec="microseconds"),
        "changed_by": connection.user,
        "logged_in_as": connection.login,
    }
    _insert(
        connection, name, [(snapshot_id, number, common | entry) for number, entry in enumerate(entries, 1)]
    )


def _insert(connection: Connection, name: str, rows: Sequence[tuple[int, int, Entry]]) -> None:
    values = ", ".join(
        f"({at}, {number}, {sql.literal(json_values.text(entry))})" for at, number, entry in rows
    )
    connection.raw.execute(f"INSERT INTO {tables.path(connection, name, LOG_SCHEMA)} VALUES {values}")


def read(connection: Connection, name: str | None, condition: str = "true") -> list[Entry]:
    logs = list_logs(connection)
    if name is not None and tables.checked_name(name) not in logs:
        tables.describe(connection, name)  # a misspelt name must not pass for a table without edits
    queries = [
        f"SELECT snapshot_id, number, {sql.literal(log)}, entry "
        f"FROM {tables.path(connection, log, LOG_SCHEMA)} WHERE {condition}"
        for log in logs
        if name in (None, log)
    ]
    rows = connection.rows(f"{' UNION ALL '.join(queries)} ORDER BY 1, 3, 2") if queries else []
    return [
        json.loads(entry) | {"edit_id": f"{at}-{number}", "snapshot_id": at, "table_name": table}
        for at, number, table, entry in rows
    ]


def parse_edit_id(edit_id: object) -> tuple[int, int]:
    """An edit's snapshot, and its number in that."""
    if not (isinstance(edit_id, str) and (parts := re.fullmatch("([0-9]{1,18})-([0-9]{1,9})", edit_id))):
        raise ParqueditError(
            f"{edit_id!r:.80} is no edit_id.", 'Take one from get_edits(). It looks like "17-1".'
        )
    return int(parts[1]), int(parts[2])


def find(connection: Connection, name: str, edit_id: str) -> Entry:
    at, number = parse_edit_id(edit_id)
    if found := read(connection, name, f"snapshot_id = {at} AND number = {number}"):
        return found[0]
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


def set_up(connection: Connection) -> None:
    """Readies a catalogue that Inndata has not used before."""

    if ducklake.has_schema(connection, LOG_SCHEMA):
        return
    with connection.locked():
        if not ducklake.has_schema(connection, LOG_SCHEMA):
            connection.catalogue.hide_values(connection.raw)
            connection.rows(
                f"CALL {connection.lake}.set_option('parquet_row_group_size', {limits.ROW_GROUP})"
            )
            connection.commit(lambda: _copy_ssb_edits(connection))


def _copy_ssb_edits(connection: Connection) -> None:
    """ssb-parquedit keeps its log in the snapshots, where it would expire, with NaN for a missing value."""
    connection.raw.execute(f"CREATE SCHEMA {connection.lake}.{LOG_SCHEMA}")
    logs: dict[str, list[tuple[int, int, Entry]]] = {name: [] for name in tables.comments(connection)}
    for at, microseconds, text in connection.rows(
        f"SELECT snapshot_id, epoch_us(snapshot_time), commit_extra_info FROM {connection.lake}.snapshots() "
        "WHERE commit_extra_info LIKE '%change_event_reason%' AND json_valid(commit_extra_info)"
    ):
        moment = pd.Timestamp(microseconds, unit="us", tz="UTC").isoformat(timespec="microseconds")
        entry = {"change_type": "UPDATE", "snapshot_time": moment} | json.loads(
            text, parse_constant=_nan_as_none
        )
        logs.setdefault(entry["table_name"], []).append((at, 1, entry))
    for name, rows in logs.items():
        _create(connection, name)
        if rows:
            _insert(connection, name, rows)


def _nan_as_none(constant: str) -> float | None:
    return None if constant == "NaN" else float(constant)
