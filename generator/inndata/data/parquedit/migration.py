"""Bringing a catalogue to today's format. A new one, or one of ssb-parquedit's, passes through format 1."""

import json

import pandas as pd

from inndata.data.parquedit import journal, lake_names, limits, log, maintenance, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.databases import Lock
from inndata.data.parquedit.ducklake import lake_snapshots, lake_tables, lake_upgrade
from inndata.data.parquedit.journal import NumberedEntry


def migrate(connection: Connection) -> None:
    """Each step is one transaction, so a migration that is cut off goes on at the next opening."""
    if lake_tables.has_schema(connection, lake_names.LOG_SCHEMA):
        return
    with connection.locked(Lock.LAKE):
        if not lake_tables.has_schema(connection, lake_names.LOG_SCHEMA):
            for option, value in (
                ("parquet_row_group_size", limits.ROW_GROUP),
                ("data_inlining_row_limit", 0),
            ):
                connection.rows(f"CALL {connection.lake}.set_option('{option}', {value})")
            if not lake_tables.has_schema(connection, lake_names.FORMAT_1_LOG_SCHEMA):
                connection.database.run_script(lake_upgrade.statements_to_hide_values(connection))
                connection.commit(lambda: _add_logs(connection))
            _add_journal(connection)
        connection.attach_again()  # DuckDB remembers tables that are now gone


def _add_logs(connection: Connection) -> None:
    """Makes format 1. ssb-parquedit keeps its log in the snapshots, where it would expire."""
    schema = lake_names.FORMAT_1_LOG_SCHEMA
    listing = lake_tables.list_tables(connection, connection.next_snapshot() - 1)
    connection.rows(f"CREATE SCHEMA {connection.lake}.{schema}")
    logs: dict[str, list[NumberedEntry]] = {name: [] for name in listing["main"]}
    for snapshot_id, microseconds, text in connection.rows(
        f"SELECT snapshot_id, epoch_us(snapshot_time), commit_extra_info FROM {connection.lake}.snapshots() "
        "WHERE commit_extra_info LIKE '%change_event_reason%' AND json_valid(commit_extra_info)"
    ):
        moment = pd.Timestamp(microseconds, unit="us", tz="UTC").isoformat(timespec="microseconds")
        entry = {"change_type": "UPDATE", "snapshot_time": moment}
        entry |= json.loads(text, parse_constant=_nan_as_none)
        logs.setdefault(entry["table_name"], []).append(NumberedEntry(snapshot_id, 1, entry))
    for name, entries in logs.items():
        log.create(connection, name, schema)
        if entries:
            log.append(connection, name, entries, schema)


def _nan_as_none(constant: str) -> float | None:
    """ssb-parquedit writes NaN for a missing value."""
    return None if constant == "NaN" else float(constant)


def _add_journal(connection: Connection) -> None:
    """Makes format 2, in which no rows wait in DuckLake's own tables."""
    maintenance.flush_inlined_rows(connection)
    statements = [
        *lake_upgrade.statements_to_hide_values(connection),
        *lake_snapshots.statements_to_add_journal(connection, journal.create_key(connection.catalogue)),
        *statements_to_upgrade_tables(connection, connection.metadata, prefix=""),
        *lake_upgrade.statements_to_refuse_format_1(connection),
    ]
    connection.database.run_script(statements)


def statements_to_upgrade_tables(connection: Connection, schema: str, prefix: str) -> list[str]:
    """For the catalogue or the export in `schema`. The statements put `prefix` before each table's name."""
    comments = {}
    for table_id, comment in lake_upgrade.list_comments(connection, schema):
        fields = tables.parse_comment("A table", comment, limits.TABLE_FORMAT)
        if "user_defined_id" in fields:
            comments[table_id, comment] = json.dumps(fields | {"format": limits.TABLE_FORMAT})
    return lake_upgrade.statements_to_upgrade(prefix, comments)
