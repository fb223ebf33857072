"""Listing a catalogue's tables and their columns."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from inndata.data.parquedit import sql
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.lake_names import INLINED_TABLE


class ListedTable(NamedTuple):
    comment: str | None
    id: int
    created_in: int  # a snapshot


Listing = dict[str, dict[str, ListedTable]]  # by schema, and then by name in order


def _visible(alias: str, snapshot_id: int) -> str:
    return f"{alias}.begin_snapshot <= {snapshot_id} AND coalesce({alias}.end_snapshot > {snapshot_id}, true)"


def list_tables(connection: Connection, snapshot_id: int) -> Listing:
    rows = connection.query_catalogue(
        "SELECT schema_name, table_name, value, table_id, "
        "(SELECT min(begin_snapshot) FROM {}.ducklake_table WHERE table_id = t.table_id) AS created_in "
        "FROM {}.ducklake_table t JOIN {}.ducklake_schema s USING (schema_id) "
        "LEFT JOIN {}.ducklake_tag g ON object_id = table_id AND key = 'comment' "
        f"AND {_visible('g', snapshot_id)} WHERE {_visible('t', snapshot_id)}"
    )
    listing: Listing = defaultdict(dict)
    for schema, name, comment, table_id, created_in in sorted(rows, key=lambda row: row[1]):
        listing[schema][name] = ListedTable(comment, int(table_id), int(created_in))
    return listing


def list_special_columns(connection: Connection, table_id: int) -> tuple[list[str], list[str]]:
    """The names of a table's required columns, and of those that it is partitioned by."""
    rows = connection.query_catalogue(
        "SELECT column_name, CASE WHEN nulls_allowed THEN 'no' ELSE 'yes' END AS required, "
        "(SELECT count(*) FROM {}.ducklake_partition_column p JOIN {}.ducklake_partition_info i "
        "USING (partition_id, table_id) WHERE i.end_snapshot IS NULL "
        "AND table_id = c.table_id AND p.column_id = c.column_id) AS partitions "
        f"FROM {{}}.ducklake_column c WHERE table_id = {table_id} "
        "AND end_snapshot IS NULL AND parent_column IS NULL ORDER BY column_order"
    )
    required = [name for name, is_required, _ in rows if is_required == "yes"]
    return required, [name for name, _, partitions in rows if int(partitions)]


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


def list_metadata_tables(connection: Connection) -> dict[str, list[str]]:
    """DuckLake's own tables, each with the names of its columns."""
    columns: dict[str, list[str]] = defaultdict(list)
    for table, column in connection.query_catalogue(connection.catalogue.columns_query):
        if table.startswith("ducklake_"):
            columns[table].append(column)
    return columns


def erase_tables(connection: Connection, name: str, table_ids: Collection[int]) -> None:
    """Removes every trace of dropped tables, which were called `name`, from all snapshots."""
    schema, ids = connection.metadata, sql.numbers(table_ids)
    statements = [
        f"DELETE FROM {schema}.ducklake_tag WHERE object_id IN ({ids})",
        # This is where ssb-parquedit keeps its log.
        f"UPDATE {schema}.ducklake_snapshot_changes SET commit_extra_info = NULL "
        f"WHERE try(commit_extra_info ->> 'table_name') = {sql.literal(name)}",
    ]
    for table, columns in list_metadata_tables(connection).items():
        if inlined := INLINED_TABLE.fullmatch(table):
            if int(inlined["table_id"]) in table_ids:
                statements.append(f"DROP TABLE {schema}.{table}")
        elif "table_id" in columns:
            statements.append(f"DELETE FROM {schema}.{table} WHERE table_id IN ({ids})")
    connection.commit_statements(statements)
