"""Dropping a table, and erasing one."""

from inndata.data.parquedit import ducklake, maintenance, storage, tables
from inndata.data.parquedit.catalogues import LOG_SCHEMA
from inndata.data.parquedit.connection import Connection

_SCHEMAS = ("main", LOG_SCHEMA)


def drop(connection: Connection, name: str, cleanup: bool) -> None:
    """`cleanup` also works on a table that is dropped already, and so finishes one that was interrupted."""
    exists = tables.checked_name(name) in tables.comments(connection)
    if exists or not (cleanup and ducklake.find_table_ids(connection, name, _SCHEMAS)):
        tables.describe(connection, name)
    if not cleanup:
        maintenance.flush(connection, name)

    def work() -> None:
        for schema in _SCHEMAS if cleanup else ("main",):
            connection.raw.execute(f"DROP TABLE IF EXISTS {tables.path(connection, name, schema)}")

    connection.commit(work)
    if cleanup:
        _erase(connection, name)


def _erase(connection: Connection, name: str) -> None:
    """Deletes the files by hand, since DuckLake deletes them only with snapshots that other tables need."""
    ids, schema = ducklake.find_table_ids(connection, name, _SCHEMAS), connection.metadata
    folders = ducklake.list_folders(connection, schema)
    # A table that was renamed on the raw connection keeps its folder, which may be this one.
    others = [path for path, table in ducklake.list_files(connection, schema).items() if table not in ids]
    for folder in {folders[table] for table in ids}:
        storage.remove_all(folder, but=others)
    ducklake.erase_tables(connection, name, ids)
    connection.catalogue.erase_free_space()
