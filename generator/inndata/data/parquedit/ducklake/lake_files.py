"""Listing the Parquet files of a catalogue's tables."""

from collections.abc import Collection
from typing import NamedTuple

from inndata.data.parquedit import sql
from inndata.data.parquedit.connection import Connection


class File(NamedTuple):
    id: int
    table_id: int
    end_snapshot: int | None  # the first snapshot that no longer needs it


def list_folders(connection: Connection, schema: str) -> dict[int, str]:
    """The folder of each table that there has been, by the table's id."""
    rows = connection.rows(
        "SELECT table_id, s.path, s.path_is_relative, t.path, t.path_is_relative "
        f"FROM {schema}.ducklake_table t JOIN {schema}.ducklake_schema s USING (schema_id)"
    )
    root = connection.catalogue.data_path
    return {row[0]: join_path(join_path(root, row[1], row[2]), row[3], row[4]) for row in rows}


def list_files(connection: Connection, schema: str) -> dict[str, File]:
    """Every file that some snapshot needs, by its path."""
    folders = list_folders(connection, schema)
    rows = connection.rows(
        f"SELECT path, path_is_relative, data_file_id, table_id, end_snapshot "
        f"FROM {schema}.ducklake_data_file "
        "UNION ALL SELECT d.path, d.path_is_relative, delete_file_id, d.table_id, "
        f"least(d.end_snapshot, f.end_snapshot) FROM {schema}.ducklake_delete_file d "
        f"LEFT JOIN {schema}.ducklake_data_file f USING (data_file_id)"
    )
    return {join_path(folders[row[3]], row[0], row[1]): File(*row[2:]) for row in rows}


def list_retired_files(connection: Connection, schema: str, before: str = "infinity") -> dict[str, str]:
    """The files that no snapshot has needed since a time before `before`, though an older export may.

    Each full path comes with the path as it is stored.
    """
    rows = connection.session.execute(
        f"SELECT path, path_is_relative FROM {schema}.ducklake_files_scheduled_for_deletion "
        f"WHERE CAST(schedule_start AS TIMESTAMPTZ) <= CAST({sql.literal(before)} AS TIMESTAMPTZ)"
    ).fetchall()
    return {join_path(connection.catalogue.data_path, path, relative): path for path, relative in rows}


def forget_retired_files(connection: Connection, stored_paths: Collection[str]) -> None:
    if stored_paths:
        paths = ", ".join(map(sql.literal, stored_paths))
        table = f"{connection.metadata}.ducklake_files_scheduled_for_deletion"
        connection.commit_statements([f"DELETE FROM {table} WHERE path IN ({paths})"])


def count_small_files(connection: Connection, below_bytes: int) -> dict[int, int]:
    """For each table's id."""
    rows = connection.query_catalogue(
        "SELECT table_id, count(*) AS files FROM {}.ducklake_data_file "
        f"WHERE end_snapshot IS NULL AND file_size_bytes < {below_bytes} GROUP BY table_id"
    )
    return {int(table_id): int(files) for table_id, files in rows}


def join_path(folder: str, path: str, is_relative: bool) -> str:
    return folder + path if is_relative else path
