"""Exporting a catalogue to a DuckDB file, and setting it back to one. Both expect the lock to be held."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import duckdb

from inndata.contract.errors import NewerFormatError
from inndata.data.parquedit import ducklake, limits, maintenance, sql, storage
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import ParqueditError


@contextmanager
def _attached(connection: Connection, path: Path, options: str) -> Iterator[str]:
    alias = f"export_{uuid4().hex}"
    connection.raw.execute(f"ATTACH {sql.literal(str(path))} AS {alias} (TYPE duckdb{options})")
    try:
        yield alias
    finally:
        connection.raw.execute(f"DETACH {alias}")


def export(connection: Connection, folder: str) -> str:
    maintenance.flush(connection, None)
    folder = (folder or f"{connection.catalogue.data_path}catalog-export").rstrip("/")
    destination = f"{folder}/{datetime.now(UTC):%Y%m%d_%H%M%S_%f}_{connection.catalogue.schema}.duckdb"
    with connection.scratch_file() as made:
        with _attached(connection, made, ", BLOCK_SIZE 16384") as saved:  # each small table takes a block
            statements = ducklake.statements_to_export(connection, saved)
            statements.append(
                f"CREATE TABLE {saved}.parquedit_export AS "
                f"SELECT {limits.EXPORT_FORMAT} AS format, '{connection.catalogue.kind}' AS kind"
            )
            connection.commit_statements(statements)
        storage.publish(made, destination)
    return destination


def restore(connection: Connection, path: str) -> str:
    with connection.scratch_file() as copy, ExitStack() as stack:
        if not storage.filesystem(path).isfile(path):
            raise ParqueditError(f"There is no file {path}.", "Use a path that export_catalog() returned.")
        storage.filesystem(path).get_file(path, str(copy))
        try:
            saved = stack.enter_context(_attached(connection, copy, ", READ_ONLY"))
            ((version, kind),) = connection.rows(f"SELECT format, kind FROM {saved}.parquedit_export")
        except duckdb.Error:
            raise ParqueditError(
                f"{path} is no export of Inndata's.", "Use a file from export_catalog()."
            ) from None
        if version > limits.EXPORT_FORMAT:
            raise NewerFormatError(path, version)
        _check_export(connection, path, saved, kind)
        before = export(connection, "")
        connection.commit_statements(ducklake.statements_to_import(connection, saved))
    return before


def _check_export(connection: Connection, path: str, saved: str, kind: str) -> None:
    catalogue = connection.catalogue
    version = ducklake.read_version(connection, saved)
    if version != ducklake.read_version(connection, connection.metadata):
        raise NewerFormatError(f"The DuckLake catalogue in {path}", version)
    if kind != catalogue.kind:
        raise ParqueditError(
            f"{path} is of a {kind} catalogue, and this one is {catalogue.kind}.",
            "Move a table between them with create_table and replay.",
        )
    if gone := storage.missing(ducklake.list_files(connection, saved), catalogue.data_path):
        raise ParqueditError(
            f"{path} needs {len(gone)} data files that are not there, such as {gone[0]}.",
            "Put them back, or use an export made after the last expire_snapshots or cleanup.",
        )
