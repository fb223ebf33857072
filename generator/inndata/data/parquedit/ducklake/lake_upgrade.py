"""What a migration changes in DuckLake's tables. The statements are in the dialect of their database."""

from collections.abc import Mapping

from inndata.data.parquedit import limits, sql
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.ducklake import lake_tables
from inndata.data.parquedit.lake_names import FORMAT_1_LOG_SCHEMA, INLINED_TABLE, JOURNAL_TABLE, LOG_SCHEMA

_STATISTICS = ("ducklake_file_column_stats", "ducklake_table_column_stats")
_UPGRADE = (
    f"This catalogue has format {limits.CATALOGUE_FORMAT}, which this release cannot read. Upgrade Inndata"
)


def statements_to_hide_values(connection: Connection) -> list[str]:
    """DuckLake notes each file's smallest and largest values, which may be a whole row.

    PostgreSQL must not hold them. And in any database, a PLACEHOLDER in them would make queries miss rows.
    """
    statements = []
    for table in _STATISTICS:
        statements.append(connection.catalogue.blanking_triggers(table, ("min_value", "max_value")))
        statements.append(f"UPDATE {table} SET min_value = NULL")
    return statements


def list_comments(connection: Connection, schema: str) -> list[tuple[int, str]]:
    """Each comment that a table has had, with the table's id."""
    return connection.rows(f"SELECT object_id, value FROM {schema}.ducklake_tag WHERE key = 'comment'")


def statements_to_upgrade(prefix: str, comments: Mapping[tuple[int, str], str]) -> list[str]:
    """Renames the logs' schema, and replaces comments. Both are changed in every snapshot."""
    statements = [
        f"UPDATE {prefix}ducklake_schema SET schema_name = '{LOG_SCHEMA}' "
        f"WHERE schema_name = '{FORMAT_1_LOG_SCHEMA}'"
    ]
    for (table_id, old), new in comments.items():
        statements.append(
            f"UPDATE {prefix}ducklake_tag SET value = {sql.literal(new)} "
            f"WHERE object_id = {table_id} AND value = {sql.literal(old)}"
        )
    return statements


def statements_to_refuse_format_1(connection: Connection) -> list[str]:
    """Stops release 0.1.0, which knows nothing of the journal. Inlined rows must have been flushed.

    - When it opens a catalogue without its schema for logs, it sets the size of row groups. That fails.
    - A connection that is open already lists the tables in almost every call, and would find no logs. That
      query names `next_row_id` without its table, so it fails when a second table has such a column.
    - A view lists no tables. So the table of inlined deletions, which DuckLake reads in every query, becomes
      a view that fails. Only one column may fail, since DuckLake passes over a table that it cannot probe.
    """
    catalogue = connection.catalogue
    refusal = [catalogue.fail_if("true", _UPGRADE)]
    statements = [
        catalogue.trigger(
            "inndata_format", "ducklake_metadata", "NEW.key = 'parquet_row_group_size'", refusal, "UPDATE"
        ),
        # Its import_catalog would bring that schema back.
        catalogue.trigger(
            "inndata_format_import", "ducklake_schema", f"NEW.schema_name = '{FORMAT_1_LOG_SCHEMA}'", refusal
        ),
        f"ALTER TABLE ducklake_schema ADD COLUMN next_row_id {catalogue.unused_column_type}",
        "DELETE FROM ducklake_inlined_data_tables",
    ]
    statements += [
        f"DROP TABLE {table}"
        for table in lake_tables.list_metadata_tables(connection)
        if INLINED_TABLE.fullmatch(table)
    ]
    for table in lake_tables.list_tables(connection, connection.next_snapshot() - 1)["main"].values():
        view, columns = f"ducklake_inlined_delete_{table.id}", ("file_id", "row_id", "begin_snapshot")
        statements.append(catalogue.refusing_view(view, columns, JOURNAL_TABLE, _UPGRADE))
    return statements


def drop_unused_views(connection: Connection) -> None:
    """Removes the views above for tables that have been dropped. DuckLake's expiry would fail on them."""
    listing = lake_tables.list_tables(connection, connection.next_snapshot() - 1)
    table_ids = {table.id for table in listing["main"].values()}
    statements = [
        f"DROP VIEW {view}"
        for (view,) in connection.query_catalogue(connection.catalogue.views_query)
        if (inlined := INLINED_TABLE.fullmatch(view)) and int(inlined["table_id"]) not in table_ids
    ]
    if statements:
        connection.database.run_script(statements)


def list_filled_in_names(connection: Connection) -> dict[str, str]:
    """The quoted names that DuckLake put in rows that it kept in SQLite, each with the word it replaced."""
    database, schema = sql.name(connection.metadata_database), sql.name(connection.catalogue.schema)
    return {
        f"{database}.{schema}": "{METADATA_CATALOG}",
        database: "{METADATA_CATALOG_NAME_IDENTIFIER}",
        schema: "{METADATA_SCHEMA_ESCAPED}",
    }
