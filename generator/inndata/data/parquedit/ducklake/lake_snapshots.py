"""DuckLake's snapshots, and the triggers that keep them in one order with the journal's commits."""

from inndata.data.parquedit import limits, sql
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.journal import State, create_key
from inndata.data.parquedit.lake_names import FOLD_MESSAGE, JOURNAL_TABLE, MERGE_MESSAGE

_COUNTERS = ("snapshot_id", "schema_version", "next_catalog_id", "next_file_id")


def has_snapshot(connection: Connection, snapshot_id: int) -> bool:
    return bool(
        connection.query_catalogue(f"SELECT 1 FROM {{}}.ducklake_snapshot WHERE snapshot_id = {snapshot_id}")
    )


def find_snapshot_at(connection: Connection, moment: str) -> int | None:
    """The last snapshot, in DuckLake or in the journal, at the time that the text `moment` gives."""
    both = " UNION ALL ".join(
        f"SELECT snapshot_id, CAST(snapshot_time AS TIMESTAMPTZ) AS made FROM {connection.metadata}.{table}"
        for table in (JOURNAL_TABLE, "ducklake_snapshot")
    )
    query = f"SELECT max(snapshot_id) FROM ({both}) WHERE made <= CAST({sql.literal(moment)} AS TIMESTAMPTZ)"
    snapshot_id: int | None = connection.session.execute(query).fetchall()[0][0]
    return snapshot_id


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


def replace_journal_key(connection: Connection) -> None:
    """A key that has been deleted is no loss while no edits wait. Both locks must be held."""
    key_id = create_key(connection.catalogue)
    statement = f"UPDATE {connection.metadata}.inndata_catalogue SET key_id = '{key_id}'"
    connection.commit_statements([statement, *statements_to_add_snapshot(connection, "new journal key")])


def statements_to_add_snapshot(connection: Connection, message: str, *schemas: str) -> list[str]:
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
