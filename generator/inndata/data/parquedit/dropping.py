"""Dropping a table, and erasing one. Both expect `folding.exclusive`."""

from inndata.data.parquedit import lake_names, storage, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.ducklake import lake_files, lake_rowids, lake_tables, lake_upgrade

_SCHEMAS = ("main", lake_names.LOG_SCHEMA)


def drop(connection: Connection, name: str, cleanup: bool) -> None:
    """`cleanup` also works on a table that is dropped already, and so finishes one that was interrupted."""
    exists = tables.checked_name(name) in tables.listed(connection, connection.journal.read())
    has_remains = lake_tables.find_table_ids(connection, name, _SCHEMAS) or _retired_files(
        connection, name, set()
    )
    if exists or not (cleanup and has_remains):
        tables.describe(connection, name)
    lake_rowids.remember_rowids(connection)
    connection.commit_statements(
        f"DROP TABLE IF EXISTS {tables.path(connection, name, schema)}"
        for schema in (_SCHEMAS if cleanup else ["main"])
    )
    lake_upgrade.drop_unused_views(connection)
    if cleanup:
        _erase(connection, name)


def _retired_files(connection: Connection, name: str, table_ids: set[int]) -> dict[str, str]:
    """The catalogue does not note which table had such a file, but its folder tells."""
    schema, root = connection.metadata, connection.catalogue.data_path
    folders = [
        folder for table, folder in lake_files.list_folders(connection, schema).items() if table in table_ids
    ]
    folders += [f"{root}{parent}/{name}/" for parent in ("main", lake_names.FORMAT_1_LOG_SCHEMA)]
    retired = lake_files.list_retired_files(connection, schema)
    return {path: stored for path, stored in retired.items() if path.startswith(tuple(folders))}


def _erase(connection: Connection, name: str) -> None:
    """DuckLake would delete the files only together with snapshots that other tables need.

    Only files that this catalogue lists are deleted, since another catalogue may use the same folder.
    """
    table_ids = lake_tables.find_table_ids(connection, name, _SCHEMAS)
    files = lake_files.list_files(connection, connection.metadata)
    retired = _retired_files(connection, name, table_ids)
    paths = [path for path, file in files.items() if file.table_id in table_ids]
    storage.remove([*paths, *retired], connection.catalogue.data_path)
    lake_files.forget_retired_files(connection, retired.values())
    if table_ids:
        lake_tables.erase_tables(connection, name, table_ids)
    connection.database.erase_free_space()
