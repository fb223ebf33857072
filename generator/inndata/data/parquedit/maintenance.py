"""Keeping tables quick, and removing what is no longer wanted. Nothing here changes a value or a rowid.

Each function expects the catalogue's lock to be held.
"""

import warnings
from collections.abc import Sequence
from datetime import date
from typing import Any

import duckdb

from inndata.data.parquedit import ducklake, log, sql, tables
from inndata.data.parquedit.catalogues import LOG_SCHEMA
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import ConflictError

_FILES_BETWEEN_MERGES = 16
_SMALL_FILE_BYTES = 512 * 1024
_WORTH_REWRITING = 0.01  # the share of a file's rows that have been edited or deleted


def _call(connection: Connection, function: str, *arguments: str) -> Any:
    statement = (
        f"CALL ducklake_{function}({', '.join([sql.literal(connection.catalogue.alias), *arguments])})"
    )
    return connection.commit(lambda: connection.raw.execute(statement).to_arrow_table().to_pylist())


def _schemas(connection: Connection, name: str) -> list[str]:
    listed = ducklake.list_tables(connection)
    return [schema for schema in ("main", LOG_SCHEMA) if name in listed[schema]]


def flush(connection: Connection, name: str | None) -> None:
    """Moves inlined rows to Parquet files, for one table or, with None, for all."""
    scopes = [
        [f"schema_name => '{schema}'", f"table_name => '{name}'"]
        for schema in _schemas(connection, name or "")
    ]
    for scope in scopes if name else [[]]:
        for flushed in _call(connection, "flush_inlined_data", *scope):
            if flushed["schema_name"] == "main":
                _keep_rowids(connection, flushed["table_name"])


def merge(connection: Connection, name: str, *options: str) -> None:
    table = sql.literal(name)
    # Flushing a deletion after its file has been rewritten would make time travel show rows twice.
    flush(connection, name)
    # DuckLake merges no file that has a deleted row.
    _call(
        connection, "rewrite_data_files", table, "schema => 'main'", f"delete_threshold => {_WORTH_REWRITING}"
    )
    _keep_rowids(connection, name)
    for schema in _schemas(connection, name):
        _call(connection, "merge_adjacent_files", table, f"schema => '{schema}'", *options)


def _keep_rowids(connection: Connection, name: str) -> None:
    ducklake.protect_rowids(connection, tables.describe(connection, name).id or 0)


def after_edits(
    connection: Connection,
    table: tables.Table,
    snapshot_id: int,
    logged_before: int,
    entries: Sequence[log.Entry],
) -> None:
    """Merges files when it is time. The edits are committed, so a failure must not make them look refused."""
    inlined = connection.catalogue.inlined_rows if table.can_inline else 0
    every = inlined or _FILES_BETWEEN_MERGES
    try:
        if logged_before % every + len(entries) >= every:
            merge(connection, table.name, f"max_file_size => {_SMALL_FILE_BYTES}")
        elif inlined:
            return
        # The ranges go at once, since someone may run DuckLake's own merge on the raw connection.
        elif any(entry["change_type"] == "INSERT" for entry in entries):
            _keep_rowids(connection, table.name)
        else:
            ducklake.protect_rowids_of_snapshot(connection, table.id or 0, snapshot_id)
    except (duckdb.Error, OSError, ConflictError) as error:
        cause = connection.cause(error)
        warnings.warn(
            f"The edit is saved, but the files of {table.name} were not tidied: {cause}.", stacklevel=1
        )


def expire(connection: Connection, older_than: str | date) -> None:
    """The snapshot that held at that time stays, so that time travel reaches all the way back to it."""
    flush(connection, None)
    older = connection.rows(
        f"SELECT snapshot_id FROM {connection.lake}.snapshots() "
        f"WHERE snapshot_time <= CAST({sql.literal(str(older_than))} AS TIMESTAMPTZ) ORDER BY 1"
    )
    if expired := [snapshot_id for (snapshot_id,) in older[:-1]]:
        _call(connection, "expire_snapshots", f"versions => {expired}")
    _call(connection, "cleanup_old_files", "cleanup_all => true")
