"""Copying DuckLake's tables to an export, and back from one."""

from inndata.data.parquedit import sql
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.ducklake import lake_files, lake_rowids, lake_snapshots, lake_tables
from inndata.data.parquedit.lake_names import INLINED_TABLE


def statements_to_export(connection: Connection, export: str) -> list[str]:
    """Copies the catalogue to the schema `export`. Inlined rows must have been flushed."""
    return [
        f"CREATE TABLE {export}.{table} AS FROM {connection.metadata}.{table}"
        for table in lake_tables.list_metadata_tables(connection)
        if not INLINED_TABLE.fullmatch(table)
    ]


def cut_history(connection: Connection, export: str, first_snapshot: int) -> None:
    """Takes the snapshots before `first_snapshot`, and the files only they need, out of an export's copy."""
    unneeded = {
        path: file
        for path, file in lake_files.list_files(connection, export).items()
        if file.end_snapshot is not None and file.end_snapshot <= first_snapshot
    }
    ids = sql.numbers(file.id for file in unneeded.values())
    statements = [f"DELETE FROM {export}.ducklake_delete_file WHERE delete_file_id IN ({ids})"]
    for table in ("data_file", "file_column_stats", "file_variant_stats", "file_partition_value"):
        statements.append(f"DELETE FROM {export}.ducklake_{table} WHERE data_file_id IN ({ids})")
    for table in ("snapshot", "snapshot_changes"):
        statements.append(f"DELETE FROM {export}.ducklake_{table} WHERE snapshot_id < {first_snapshot}")
    connection.commit_statements(statements)


def import_catalogue(connection: Connection, export: str) -> None:
    """Replaces the catalogue with a copy of an export, which is changed on the way."""
    live = connection.metadata
    lake_rowids.remember_rowids(connection, export)
    next_rowids = lake_rowids.list_next_rowids(connection)
    for table_id, name in connection.rows(
        f"SELECT table_id, table_name FROM {export}.ducklake_table t JOIN {export}.ducklake_schema "
        "USING (schema_id) WHERE schema_name = 'main' AND t.end_snapshot IS NULL"
    ):
        if next_rowids.get(name):
            connection.commit_statements(
                lake_rowids.statements_to_skip_rowids(export, table_id, next_rowids[name])
            )
    *add_snapshot, add_changes = lake_snapshots.statements_to_add_snapshot(
        connection, "import_catalog", export
    )
    tables = lake_tables.list_metadata_tables(connection)
    del tables["ducklake_metadata"]  # which holds this catalogue's settings
    statements = [f"DELETE FROM {live}.{table}" for table in tables]
    statements += add_snapshot  # first, so that the triggers take no other snapshot for the newest
    statements += [
        f"INSERT INTO {live}.{table} BY NAME FROM {export}.{table}"
        for table in tables
        if not table.startswith("ducklake_inlined_")
    ]
    connection.commit_statements(
        [*statements, *_statements_to_retire_others(connection, export), add_changes]
    )


def _statements_to_retire_others(connection: Connection, export: str) -> list[str]:
    """Notes the files that the export does not know, so that a later cleanup or expiry finds them."""
    known_now, known_then = (
        lake_files.list_files(connection, schema).keys()
        | lake_files.list_retired_files(connection, schema).keys()
        for schema in (connection.metadata, export)
    )
    root, now = connection.catalogue.data_path, connection.journal.read_at
    values = ", ".join(
        f"(-1, {sql.literal(path.removeprefix(root))}, true, '{now}')"
        for path in sorted(known_now - known_then)
        if path.startswith(root)
    )
    table = f"{connection.metadata}.ducklake_files_scheduled_for_deletion"
    return [f"INSERT INTO {table} VALUES {values}"] if values else []
