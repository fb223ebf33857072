"""All that Parquedit knows about DuckLake 1.0's own tables. Check this module when DuckLake is upgraded.

It is for what DuckLake has no function for. An argument `schema` names the place that holds those
tables: `connection.metadata` for the live catalogue, or an attached export. The triggers that tie Inndata's
journal to those tables are here too.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from inndata.data.parquedit import limits, sql

if TYPE_CHECKING:
    from inndata.data.parquedit.connection import Connection
    from inndata.data.parquedit.journal import State

LOG_SCHEMA = "edit_log"  # its files lie in the folder of the name below
FORMAT_1_LOG_SCHEMA = "edit_logs"
JOURNAL_TABLE = "inndata_journal"
RESERVED_COLUMN_PREFIX = "_ducklake"
# The commit messages by which the triggers know Inndata's upkeep.
FOLD_MESSAGE = "inndata: fold"
MERGE_MESSAGE = "inndata: merge"

# What the database says when two writers have taken the same snapshot id.
SNAPSHOT_TAKEN = r"(UNIQUE constraint failed: |unique constraint \")(ducklake_snapshot|inndata_journal)"

# DuckLake fills in words like {SNAPSHOT_ID} in its SQL after it has put users' text there: names, comments,
# partition values, and each file's smallest and largest values. Those below bring quotes that break the SQL.
PLACEHOLDER = re.compile(r"\{[A-Z_]+\}")
QUOTED_PLACEHOLDER = re.compile(
    r"\{(?:DATA_PATH|METADATA_PATH|METADATA_CATALOG_NAME_LITERAL|METADATA_SCHEMA_NAME_LITERAL|COMMIT_MESSAGE)\}"
)

# Inlining is DuckLake's word for keeping small writes in the catalogue. Format 1 did that.
_INLINED_TABLE = re.compile(r"ducklake_inlined_(?P<kind>data|delete)_(?P<table_id>[0-9]+)(_[0-9]+)?")
_COUNTERS = ("snapshot_id", "schema_version", "next_catalog_id", "next_file_id")
_STATISTICS = ("ducklake_file_column_stats", "ducklake_table_column_stats")
_UPGRADE = (
    f"This catalogue has format {limits.CATALOGUE_FORMAT}, which this release cannot read. Upgrade Inndata"
)


class ListedTable(NamedTuple):
    comment: str | None
    id: int
    created_in: int  # a snapshot


Listing = dict[str, dict[str, ListedTable]]  # by schema, and then by name in order


class Head(NamedTuple):
    key_id: str
    format: int
    last_snapshot: int
    lake_snapshot: int
    schema_version: int
    first_waiting: int  # the first snapshot that the journal holds, or would hold
    clock: int  # in microseconds, or 0


class File(NamedTuple):
    id: int
    table_id: int
    end_snapshot: int | None  # the first snapshot that no longer needs it


def metadata_database(alias: str) -> str:
    """The name under which DuckLake attaches the database of the catalogue `alias`."""
    return f"__ducklake_metadata_{alias}"


def _visible(alias: str, snapshot_id: int) -> str:
    return f"{alias}.begin_snapshot <= {snapshot_id} AND coalesce({alias}.end_snapshot > {snapshot_id}, true)"


# Tables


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


def has_snapshot(connection: Connection, snapshot_id: int) -> bool:
    return bool(
        connection.query_catalogue(f"SELECT 1 FROM {{}}.ducklake_snapshot WHERE snapshot_id = {snapshot_id}")
    )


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


def find_snapshot_at(connection: Connection, moment: str) -> int | None:
    """The last snapshot, in DuckLake or in the journal, at the time that the text `moment` gives."""
    both = " UNION ALL ".join(
        f"SELECT snapshot_id, CAST(snapshot_time AS TIMESTAMPTZ) AS made FROM {connection.metadata}.{table}"
        for table in (JOURNAL_TABLE, "ducklake_snapshot")
    )
    query = f"SELECT max(snapshot_id) FROM ({both}) WHERE made <= CAST({sql.literal(moment)} AS TIMESTAMPTZ)"
    snapshot_id: int | None = connection.session.execute(query).fetchall()[0][0]
    return snapshot_id


def list_filled_in_names(connection: Connection) -> dict[str, str]:
    """The quoted names that DuckLake put in rows that it kept in SQLite, each with the word it replaced."""
    database, schema = sql.name(connection.metadata_database), sql.name(connection.catalogue.schema)
    return {
        f"{database}.{schema}": "{METADATA_CATALOG}",
        database: "{METADATA_CATALOG_NAME_IDENTIFIER}",
        schema: "{METADATA_SCHEMA_ESCAPED}",
    }


# Files


def list_folders(connection: Connection, schema: str) -> dict[int, str]:
    """The folder of each table that there has been, by the table's id."""
    rows = connection.rows(
        "SELECT table_id, s.path, s.path_is_relative, t.path, t.path_is_relative "
        f"FROM {schema}.ducklake_table t JOIN {schema}.ducklake_schema s USING (schema_id)"
    )
    root = connection.catalogue.data_path
    return {row[0]: _join(_join(root, row[1], row[2]), row[3], row[4]) for row in rows}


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
    return {_join(folders[row[3]], row[0], row[1]): File(*row[2:]) for row in rows}


def list_retired_files(connection: Connection, schema: str, before: str = "infinity") -> dict[str, str]:
    """The files that no snapshot has needed since a time before `before`, though an older export may.

    Each full path comes with the path as it is stored.
    """
    rows = connection.session.execute(
        f"SELECT path, path_is_relative FROM {schema}.ducklake_files_scheduled_for_deletion "
        f"WHERE CAST(schedule_start AS TIMESTAMPTZ) <= CAST({sql.literal(before)} AS TIMESTAMPTZ)"
    ).fetchall()
    return {_join(connection.catalogue.data_path, path, relative): path for path, relative in rows}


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


def _join(folder: str, path: str, is_relative: bool) -> str:
    return folder + path if is_relative else path


# Rowids


def guess_positions(connection: Connection, table_id: int, rowids: Iterable[int], at_least: int) -> list[int]:
    """Where in their files the rows lie, if those files are still as they were loaded."""
    queries = [
        f"SELECT {rowid} - row_id_start AS place FROM {{}}.ducklake_data_file "
        f"WHERE table_id = {table_id} AND end_snapshot IS NULL "
        f"AND {rowid} - row_id_start BETWEEN {at_least} AND record_count"
        for rowid in rowids
        if rowid >= at_least
    ]
    rows = connection.query_catalogue(" UNION ".join(queries)) if queries else []
    return [int(position) for (position,) in rows]


def list_next_rowids(connection: Connection, *schemas: str) -> dict[str, int]:
    """For each table name, the first rowid that no table of that name has ever used."""
    queries = [f"SELECT table_name, next_rowid FROM {connection.metadata}.inndata_rowids"]
    for schema in (connection.metadata, *schemas):
        queries.append(
            f"SELECT table_name, next_row_id FROM {schema}.ducklake_table_stats "
            f"JOIN {schema}.ducklake_table USING (table_id) JOIN {schema}.ducklake_schema USING (schema_id) "
            "WHERE schema_name = 'main'"
        )
    query = f"SELECT table_name, max(next_rowid) FROM ({' UNION ALL '.join(queries)}) GROUP BY ALL"
    return dict(connection.rows(query))


def remember_rowids(connection: Connection, *schemas: str) -> None:
    """Call it before DuckLake forgets a table, as it does in an expiry, a cleanup or an import."""
    if next_rowids := list_next_rowids(connection, *schemas):
        table = f"{connection.metadata}.inndata_rowids"
        values = ", ".join(f"({sql.literal(name)}, {rowid})" for name, rowid in next_rowids.items())
        connection.commit_statements([f"DELETE FROM {table}", f"INSERT INTO {table} VALUES {values}"])


def _statements_to_skip_rowids(schema: str, table_id: int, next_rowid: int) -> list[str]:
    """A table that has never had rows has no statistics yet, and DuckLake needs some for each column."""
    has_none = f"{table_id} NOT IN (SELECT table_id FROM {schema}.ducklake_table_stats)"
    columns = f"FROM {schema}.ducklake_column WHERE table_id = {table_id} AND end_snapshot IS NULL"
    return [
        f"INSERT INTO {schema}.ducklake_table_column_stats (table_id, column_id, contains_null) "
        f"SELECT table_id, column_id, true {columns} AND {has_none} "
        f"AND column_id NOT IN (SELECT parent_column {columns} AND parent_column IS NOT NULL)",
        f"INSERT INTO {schema}.ducklake_table_stats SELECT {table_id}, 0, 0, 0 WHERE {has_none}",
        f"UPDATE {schema}.ducklake_table_stats SET next_row_id = {next_rowid} WHERE table_id = {table_id}",
    ]


def skip_rowids(connection: Connection, table_id: int, next_rowid: int) -> None:
    statements = _statements_to_skip_rowids(connection.metadata, table_id, next_rowid)
    connection.commit_statements([*statements, *_statements_to_add_snapshot(connection, "skip rowids")])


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


def protect_rowids_of_snapshot(connection: Connection, table_ids: Iterable[int], snapshot_id: int) -> None:
    """Does as `protect_rowids` without opening a file, for a snapshot that added no rows."""
    _drop_ranges(connection, f"table_id IN ({sql.numbers(table_ids)}) AND begin_snapshot = {snapshot_id}")


def _drop_ranges(connection: Connection, condition: str) -> None:
    connection.commit_statements(
        [f"UPDATE {connection.metadata}.ducklake_data_file SET row_id_start = NULL WHERE {condition}"]
    )


# The journal


def statements_to_add_journal(connection: Connection, key_id: str) -> list[str]:
    """The journal and DuckLake draw snapshot ids from one counter, so their commits have one order."""
    catalogue = connection.catalogue
    conflict = "Transaction conflict: another writer has committed since this transaction began"
    take_id = [
        "UPDATE inndata_catalogue SET last_snapshot = last_snapshot + 1",
        catalogue.fail_if("NEW.snapshot_id <> (SELECT last_snapshot FROM inndata_catalogue)", conflict),
    ]
    # An import inserts older snapshots too.
    is_new = "NEW.snapshot_id = (SELECT max(snapshot_id) FROM ducklake_snapshot)"
    is_upkeep = (
        f"coalesce(NEW.commit_message, '') IN ('{FOLD_MESSAGE}', '{MERGE_MESSAGE}') "
        "AND NEW.snapshot_id = (SELECT reserved_snapshot FROM inndata_catalogue)"
    )
    edits_wait = "Transaction conflict: edits wait in the journal, so call flush_inlined_table first"
    counters = "snapshot_id + 1, snapshot_time, schema_version + 1, next_catalog_id, next_file_id + 1"
    return [
        # A new snapshot makes open connections read the tables' comments again.
        f"INSERT INTO ducklake_snapshot SELECT {counters} FROM ducklake_snapshot ORDER BY 1 DESC LIMIT 1",
        "CREATE TABLE inndata_catalogue "
        "(format BIGINT, key_id VARCHAR, last_snapshot BIGINT, reserved_snapshot BIGINT)",
        f"INSERT INTO inndata_catalogue SELECT {limits.CATALOGUE_FORMAT}, '{key_id}', max(snapshot_id), 0 "
        "FROM ducklake_snapshot",
        f"CREATE TABLE {JOURNAL_TABLE} "
        f"(snapshot_id BIGINT PRIMARY KEY, snapshot_time {catalogue.time_type}, encrypted VARCHAR)",
        "CREATE TABLE inndata_rowids (table_name VARCHAR, next_rowid BIGINT)",
        catalogue.trigger("inndata_edit", JOURNAL_TABLE, "true", take_id),
        # Any other write could change rows beneath the edits that wait.
        catalogue.trigger(
            "inndata_write",
            "ducklake_snapshot_changes",
            f"{is_new} AND NOT ({is_upkeep})",
            [catalogue.fail_if(f"EXISTS (SELECT 1 FROM {JOURNAL_TABLE})", edits_wait), *take_id],
        ),
        catalogue.trigger(
            "inndata_fold",
            "ducklake_snapshot_changes",
            f"{is_new} AND {is_upkeep} AND NEW.commit_message = '{FOLD_MESSAGE}'",
            [f"DELETE FROM {JOURNAL_TABLE} WHERE snapshot_id < NEW.snapshot_id"],
        ),
    ]


def read_journal(connection: Connection, after: int) -> tuple[Head, dict[int, str]]:
    """The head, and the encrypted commits with ids above `after`. One query, so that they agree."""
    rows = connection.query_catalogue(
        "SELECT j.snapshot_id, encrypted, key_id, format, last_snapshot, "
        "s.snapshot_id AS lake, schema_version, "
        f"coalesce((SELECT min(snapshot_id) FROM {{}}.{JOURNAL_TABLE}), last_snapshot + 1) AS waiting, "
        f"{connection.catalogue.clock} AS clock FROM {{}}.inndata_catalogue CROSS JOIN "
        "(SELECT snapshot_id, schema_version FROM {}.ducklake_snapshot ORDER BY 1 DESC LIMIT 1) s "
        f"LEFT JOIN {{}}.{JOURNAL_TABLE} j ON j.snapshot_id > {after}"
    )
    _, _, key_id, *numbers = rows[0]
    head = Head(key_id, *(int(number or 0) for number in numbers))
    return head, {int(row[0]): row[1] for row in rows if row[0] is not None}


def catch_up_snapshots(connection: Connection, state: State, reserve_next: bool) -> None:
    """Gives DuckLake an empty snapshot for each id that it lacks, since it commits as its highest id plus 1.

    With `reserve_next`, editors skip that next id. Both locks must be held.
    """
    schema, latest = connection.metadata, state.lake_snapshot
    insert = f"INSERT INTO {schema}.ducklake_snapshot SELECT"
    rest = f"schema_version, next_catalog_id, next_file_id FROM {schema}.ducklake_snapshot s"
    statements = []
    if state.last_snapshot > latest:
        statements.append(
            f"{insert} j.snapshot_id, j.snapshot_time, {rest}, {schema}.{JOURNAL_TABLE} j "
            f"WHERE s.snapshot_id = {latest} AND j.snapshot_id > {latest}"
        )
        if latest + 1 not in state.commits:  # it was reserved. A writer who wakes up can no longer use it
            statements.append(f"{insert} {latest + 1}, snapshot_time, {rest} WHERE snapshot_id = {latest}")
    if reserve_next:
        statements.append(
            f"UPDATE {schema}.inndata_catalogue "
            "SET last_snapshot = last_snapshot + 1, reserved_snapshot = last_snapshot + 1"
        )
    if statements:
        with connection.transaction():
            connection.duck.execute(";".join(statements))


def set_journal_key(connection: Connection, key_id: str) -> None:
    statement = f"UPDATE {connection.metadata}.inndata_catalogue SET key_id = '{key_id}'"
    connection.commit_statements([statement, *_statements_to_add_snapshot(connection, "new journal key")])


def _statements_to_add_snapshot(connection: Connection, message: str, *schemas: str) -> list[str]:
    """Its numbers are above all that have been used, here or in `schemas`.

    No edit_id is then used twice, and open connections, which remember things by these numbers, read anew.
    """
    live = connection.metadata
    highest = ", ".join(f"max({counter}) + 1" for counter in _COUNTERS)
    snapshots = " UNION ALL ".join(
        f"SELECT {', '.join(_COUNTERS)} FROM {schema}.ducklake_snapshot" for schema in (live, *schemas)
    )
    (counters,) = connection.rows(f"SELECT {highest} FROM ({snapshots})")
    skipped = counters[0] - 1 - connection.journal.read().last_snapshot
    return [
        f"INSERT INTO {live}.ducklake_snapshot ({', '.join(_COUNTERS)}, snapshot_time) "
        f"VALUES ({sql.numbers(counters)}, '{connection.journal.read_at}')",
        f"UPDATE {live}.inndata_catalogue SET last_snapshot = last_snapshot + {skipped}",
        f"INSERT INTO {live}.ducklake_snapshot_changes (snapshot_id, changes_made, author, commit_message) "
        f"VALUES ({counters[0]}, '', {sql.literal(connection.user)}, {sql.literal(message)})",
    ]


# Migration. These statements are in the dialect of the catalogue's database.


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

    When it opens a catalogue without its schema for logs, it first sets the size of row groups, which fails.
    A connection that is open already checks a table's format before it writes, but not before it reads. So
    the table of inlined deletions, which DuckLake reads in every query, becomes a view that fails. Only
    one column may fail, since DuckLake takes a table that it cannot probe for one that does not exist.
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
        "DELETE FROM ducklake_inlined_data_tables",
    ]
    statements += [
        f"DROP TABLE {table}"
        for table in _list_metadata_tables(connection)
        if _INLINED_TABLE.fullmatch(table)
    ]
    for table in list_tables(connection, connection.next_snapshot() - 1)["main"].values():
        view, columns = f"ducklake_inlined_delete_{table.id}", ("file_id", "row_id", "begin_snapshot")
        statements.append(catalogue.refusing_view(view, columns, JOURNAL_TABLE, _UPGRADE))
    return statements


def drop_unused_views(connection: Connection) -> None:
    """Removes the views above for tables that have been dropped. DuckLake's expiry would fail on them."""
    listing = list_tables(connection, connection.next_snapshot() - 1)
    table_ids = {table.id for table in listing["main"].values()}
    statements = [
        f"DROP VIEW {view}"
        for (view,) in connection.query_catalogue(connection.catalogue.views_query)
        if (inlined := _INLINED_TABLE.fullmatch(view)) and int(inlined["table_id"]) not in table_ids
    ]
    if statements:
        connection.database.run_script(statements)


# Erasing, exporting and importing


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
    statements = [
        f"DELETE FROM {schema}.ducklake_tag WHERE object_id IN ({ids})",
        # This is where ssb-parquedit keeps its log.
        f"UPDATE {schema}.ducklake_snapshot_changes SET commit_extra_info = NULL "
        f"WHERE try(commit_extra_info ->> 'table_name') = {sql.literal(name)}",
    ]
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


def cut_history(connection: Connection, export: str, first_snapshot: int) -> None:
    """Takes the snapshots before `first_snapshot`, and the files only they need, out of an export's copy."""
    unneeded = {
        path: file
        for path, file in list_files(connection, export).items()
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
    remember_rowids(connection, export)
    next_rowids = list_next_rowids(connection)
    for table_id, name in connection.rows(
        f"SELECT table_id, table_name FROM {export}.ducklake_table t JOIN {export}.ducklake_schema "
        "USING (schema_id) WHERE schema_name = 'main' AND t.end_snapshot IS NULL"
    ):
        if next_rowids.get(name):
            connection.commit_statements(_statements_to_skip_rowids(export, table_id, next_rowids[name]))
    *add_snapshot, add_changes = _statements_to_add_snapshot(connection, "import_catalog", export)
    tables = _list_metadata_tables(connection)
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
        list_files(connection, schema).keys() | list_retired_files(connection, schema).keys()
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
