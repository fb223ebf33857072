"""All that Parquedit knows about DuckLake 1.0's own tables. Check this module when DuckLake is upgraded.

It is for what DuckLake has no function for. An argument `schema` names the place that holds those
tables: `connection.metadata` for the live catalogue, or an attached export.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from inndata.data.parquedit import sql

if TYPE_CHECKING:
    from inndata.data.parquedit.connection import Connection

# What the database says when two writers have taken the same snapshot id.
SNAPSHOT_TAKEN = r"UNIQUE constraint failed: ducklake_snapshot|unique constraint \"ducklake_snapshot"
RESERVED_COLUMN_PREFIX = "_ducklake"
# The columns that DuckLake adds to rows that it keeps in the catalogue, which it calls inlining.
INLINING_COLUMNS = ("row_id", "begin_snapshot", "end_snapshot")

_INLINED_TABLE = re.compile(r"ducklake_inlined_(?P<kind>data|delete)_(?P<table_id>[0-9]+)(_[0-9]+)?")
_COUNTERS = ("snapshot_id", "schema_version", "next_catalog_id", "next_file_id")


class ListedTable(NamedTuple):
    comment: str | None
    id: int
    schema_version: int  # the catalogue's, which rises whenever any table's columns change
    rows_inserted: int


Listing = dict[str, dict[str, ListedTable]]  # by schema, and then by name in order


def metadata_database(alias: str) -> str:
    """The name under which DuckLake attaches the database of the catalogue `alias`."""
    return f"__ducklake_metadata_{alias}"


def list_tables(connection: Connection) -> Listing:
    rows = connection.query_catalogue(
        "SELECT schema_name, table_name, value, table_id, "
        "(SELECT schema_version FROM {}.ducklake_snapshot ORDER BY snapshot_id DESC LIMIT 1) AS version, "
        "next_row_id FROM {}.ducklake_table t JOIN {}.ducklake_schema s USING (schema_id) "
        "LEFT JOIN {}.ducklake_table_stats USING (table_id) "
        "LEFT JOIN {}.ducklake_tag g ON object_id = table_id AND key = 'comment' AND g.end_snapshot IS NULL "
        "WHERE t.end_snapshot IS NULL"
    )
    listing: Listing = defaultdict(dict)
    for schema, name, comment, table_id, version, inserted in sorted(rows, key=lambda row: row[1]):
        listing[schema][name] = ListedTable(comment, int(table_id), int(version), int(inserted or 0))
    return listing


def has_schema(connection: Connection, name: str) -> bool:
    query = f"SELECT 1 FROM {{}}.ducklake_schema WHERE schema_name = {sql.literal(name)}"
    return bool(connection.query_catalogue(query))


def read_version(connection: Connection, schema: str) -> str:
    return str(connection.rows(f"SELECT value FROM {schema}.ducklake_metadata WHERE key = 'version'")[0][0])


def find_table_ids(connection: Connection, name: str, schemas: Iterable[str]) -> set[int]:
    """The ids of the tables whose last name was `name`, dropped ones included."""
    rows = connection.rows(
        f"SELECT table_id FROM {connection.metadata}.ducklake_table "
        f"JOIN {connection.metadata}.ducklake_schema USING (schema_id) "
        f"WHERE schema_name IN ({', '.join(map(sql.literal, schemas))}) "
        f"GROUP BY ALL HAVING arg_max(table_name, ducklake_table.begin_snapshot) = {sql.literal(name)}"
    )
    return {table_id for (table_id,) in rows}


def list_folders(connection: Connection, schema: str) -> dict[int, str]:
    """The folder of each table that there has been, by the table's id."""
    rows = connection.rows(
        "SELECT table_id, s.path, s.path_is_relative, t.path, t.path_is_relative "
        f"FROM {schema}.ducklake_table t JOIN {schema}.ducklake_schema s USING (schema_id)"
    )
    root = connection.catalogue.data_path
    return {row[0]: _join(_join(root, row[1], row[2]), row[3], row[4]) for row in rows}


def list_files(connection: Connection, schema: str) -> dict[str, int]:
    """Every file that some snapshot needs, with its table's id."""
    folders = list_folders(connection, schema)
    query = " UNION ALL ".join(
        f"SELECT table_id, path, path_is_relative FROM {schema}.ducklake_{kind}_file"
        for kind in ("data", "delete")
    )
    return {_join(folders[table], path, relative): table for table, path, relative in connection.rows(query)}


def _join(folder: str, path: str, is_relative: bool) -> str:
    return folder + path if is_relative else path


def guess_positions(connection: Connection, table_id: int, rowid: int, at_least: int) -> list[int]:
    """Where in a file the row lies, if that file is still as it was loaded."""
    rows = connection.query_catalogue(
        f"SELECT {rowid} - row_id_start FROM {{}}.ducklake_data_file "
        f"WHERE table_id = {table_id} AND end_snapshot IS NULL "
        f"AND {rowid} - row_id_start BETWEEN {at_least} AND record_count"
    )
    return [int(position) for (position,) in rows]


def protect_rowids(connection: Connection, table_id: int) -> None:
    """Keeps a merge from renumbering edited rows.

    An edited row's file holds its rowid, yet DuckLake 1.0 also gives the file a range of new ones. Where such
    ranges are adjacent, its merge keeps them and drops the real rowids. So the ranges are taken away.
    """
    folder = list_folders(connection, connection.metadata)[table_id]
    rows = connection.rows(
        f"SELECT path, path_is_relative, data_file_id FROM {connection.metadata}.ducklake_data_file "
        f"WHERE table_id = {table_id} AND row_id_start IS NOT NULL"
    )
    file_ids = {_join(folder, path, relative): file_id for path, relative, file_id in rows}
    if not file_ids:
        return
    with_rowids = connection.rows(
        f"SELECT file_name FROM parquet_schema([{', '.join(map(sql.literal, file_ids))}]) "
        "WHERE name = '_ducklake_internal_row_id'"
    )
    if with_rowids:
        _drop_ranges(
            connection, f"data_file_id IN ({sql.numbers(file_ids[path] for (path,) in with_rowids)})"
        )


def protect_rowids_of_snapshot(connection: Connection, table_id: int, snapshot_id: int) -> None:
    """Does as `protect_rowids` without opening a file, for a snapshot that added no rows."""
    _drop_ranges(connection, f"table_id = {table_id} AND begin_snapshot = {snapshot_id}")


def _drop_ranges(connection: Connection, condition: str) -> None:
    connection.commit_statements(
        [f"UPDATE {connection.metadata}.ducklake_data_file SET row_id_start = NULL WHERE {condition}"]
    )


def statements_to_hide_values(schema: str) -> list[str]:
    """For PostgreSQL. DuckLake notes each file's smallest and largest values, which may be a whole row."""
    statements = [
        f"CREATE OR REPLACE FUNCTION {schema}.inndata_no_values() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN NEW.min_value = NULL; NEW.max_value = NULL; RETURN NEW; END'"
    ]
    for table in ("ducklake_file_column_stats", "ducklake_table_column_stats"):
        statements += [
            f"CREATE OR REPLACE TRIGGER inndata_no_values BEFORE INSERT OR UPDATE ON {schema}.{table} "
            f"FOR EACH ROW EXECUTE FUNCTION {schema}.inndata_no_values()",
            f"UPDATE {schema}.{table} SET min_value = NULL",
        ]
    return statements


def _list_metadata_tables(connection: Connection) -> dict[str, list[str]]:
    """DuckLake's own tables, each with the names of its columns."""
    columns: dict[str, list[str]] = defaultdict(list)
    for table, column in connection.query_catalogue(connection.catalogue.columns_query):
        if table.startswith("ducklake_"):
            columns[table].append(column)
    return columns


def erase_tables(connection: Connection, name: str, table_ids: Collection[int]) -> None:
    """Removes every trace of dropped tables, which were called `name`, from all snapshots."""
    schema, ids = connection.metadata, sql.numbers(table_ids)
    folders = list_folders(connection, schema)
    statements = [
        f"DELETE FROM {schema}.ducklake_tag WHERE object_id IN ({ids})",
        # This is where ssb-parquedit keeps its log.
        f"UPDATE {schema}.ducklake_snapshot_changes SET commit_extra_info = NULL "
        f"WHERE try(commit_extra_info ->> 'table_name') = {sql.literal(name)}",
    ]
    for table_id in table_ids:
        # The paths of these files hold the values of partitions.
        prefix = sql.literal(folders[table_id].removeprefix(connection.catalogue.data_path))
        statements.append(
            f"DELETE FROM {schema}.ducklake_files_scheduled_for_deletion WHERE starts_with(path, {prefix})"
        )
    for table, columns in _list_metadata_tables(connection).items():
        if inlined := _INLINED_TABLE.fullmatch(table):
            if int(inlined["table_id"]) in table_ids:
                statements.append(f"DROP TABLE {schema}.{table}")
        elif "table_id" in columns:
            statements.append(f"DELETE FROM {schema}.{table} WHERE table_id IN ({ids})")
    connection.commit_statements(statements)


def statements_to_export(connection: Connection, export: str) -> list[str]:
    """Copies the catalogue to the schema `export`. Inlined rows must have been flushed."""
    return [
        f"CREATE TABLE {export}.{table} AS FROM {connection.metadata}.{table}"
        for table in _list_metadata_tables(connection)
        if not _INLINED_TABLE.fullmatch(table)
    ]


def statements_to_import(connection: Connection, export: str) -> list[str]:
    """Replaces the catalogue with the one in the schema `export`."""
    live, statements = connection.metadata, []
    # The import is a snapshot too, numbered above both histories. No edit_id is then used twice, and
    # other open connections, which remember things by these numbers, see that they must read anew.
    highest = ", ".join(f"max({counter}) + 1" for counter in _COUNTERS)
    both = " UNION ALL ".join(
        f"SELECT {', '.join(_COUNTERS)} FROM {schema}.ducklake_snapshot" for schema in (live, export)
    )
    (counters,) = connection.rows(f"SELECT {highest} FROM ({both})")
    for table in _list_metadata_tables(connection):
        inlined = _INLINED_TABLE.fullmatch(table)
        if inlined and inlined["kind"] == "data":
            statements.append(f"DROP TABLE {live}.{table}")  # DuckLake makes it again when it is needed
        elif table != "ducklake_metadata":  # which holds this catalogue's settings
            statements.append(f"DELETE FROM {live}.{table}")
            if not table.startswith("ducklake_inlined_"):
                statements.append(f"INSERT INTO {live}.{table} BY NAME FROM {export}.{table}")
    return [
        *statements,
        f"INSERT INTO {live}.ducklake_snapshot ({', '.join(_COUNTERS)}, snapshot_time) "
        f"VALUES ({sql.numbers(counters)}, now())",
        f"INSERT INTO {live}.ducklake_snapshot_changes (snapshot_id, changes_made, author, commit_message) "
        f"VALUES ({counters[0]}, '', {sql.literal(connection.user)}, 'import_catalog')",
    ]
