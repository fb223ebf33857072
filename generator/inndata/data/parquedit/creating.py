"""Making a table, and adding rows to one."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from inndata.data.parquedit import ducklake, json_schema, log, sources, sql, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import DuplicateKeyError, ParqueditError
from inndata.data.parquedit.tables import Table


def create(
    connection: Connection,
    name: str,
    source: Any,
    product_name: str | None,
    key: Sequence[str],
    partitions: Sequence[str],
    fill: bool,
) -> None:
    path = tables.path(connection, tables.checked_name(name))
    if not (isinstance(product_name, str) and product_name.strip()):
        raise ParqueditError(
            f"The table {name} needs a `product_name`.", "Name the product that it belongs to."
        )
    if not key:
        raise ParqueditError(
            f"The table {name} needs a `unique_key`.", "List the columns that tell its rows apart."
        )
    if isinstance(source, Mapping) and fill:
        raise ParqueditError(
            f"A JSON Schema has no rows to fill {name} with.", "Leave out `fill`; use insert_data."
        )
    comment = tables.make_comment(product_name, key)

    def work(columns: Mapping[str, str], rows: sources.Rows | None) -> None:
        definitions = ", ".join(f"{sql.name(column)} {kind}" for column, kind in columns.items())
        listed = ducklake.list_tables(connection)
        if name in listed["main"]:
            raise ParqueditError(
                f"The table {name} exists already.", "Choose another name, or drop_table first."
            )
        connection.raw.execute(f"CREATE TABLE {path} ({definitions})")
        connection.raw.execute(f"COMMENT ON TABLE {path} IS {sql.literal(comment)}")
        table = tables.read_description(connection, name, comment)
        table.find(key)
        if partitions:
            by = ", ".join(column.sql for column in table.find(partitions))
            connection.raw.execute(f"ALTER TABLE {path} SET PARTITIONED BY ({by})")
        if rows is not None:
            _add(connection, table, rows, is_empty=True)
        log.ensure_exists(connection, name, listed)

    if isinstance(source, Mapping):
        columns = json_schema.columns_of(source)
        sources.check_column_names(list(columns))
        connection.write(partial(work, columns, None))
    else:
        with sources.reading(connection, source) as rows:
            connection.write(partial(work, sources.columns_of(rows), rows if fill else None))


def insert(connection: Connection, name: str, source: Any) -> None:
    with sources.reading(connection, source) as rows:
        connection.write(lambda: _add(connection, tables.describe(connection, name), rows, is_empty=False))


def _add(connection: Connection, table: Table, rows: sources.Rows, is_empty: bool) -> None:
    source = f"({sources.conform(connection, rows, table)})"
    _check_keys(connection, table, source, is_empty)
    connection.raw.execute(f"INSERT INTO {table.sql} FROM {source}")


def _check_keys(connection: Connection, table: Table, source: str, is_empty: bool) -> None:
    key = ", ".join(column.sql for column in table.key)
    empty = " OR ".join(f"{column.sql} IS NULL" for column in table.key)

    def first(query: str) -> dict[str, Any] | None:
        found = connection.raw.execute(f"{query} LIMIT 1").to_arrow_table().to_pylist()
        return found[0] if found else None

    faulty = f"SELECT {key} FROM {source} GROUP BY ALL HAVING count(*) > 1 OR {empty}"
    if not _hashes_are_distinct(connection, source, key, empty) and (found := first(faulty)):
        if None in found.values():
            raise table.empty_key_error(found)
        raise DuplicateKeyError(
            f"The source for {table.name} has the key {found} more than once.",
            "Remove the duplicates, or use a key with more columns.",
        )
    if not is_empty and (found := first(f"SELECT {key} FROM {source} SEMI JOIN {table.sql} USING ({key})")):
        raise table.taken_key_error(found)


def _hashes_are_distinct(connection: Connection, source: str, key: str, empty: str) -> bool:
    """Keys with different hashes differ, and sorting hashes takes a fraction of the time of grouping keys."""
    query = f"SELECT CASE WHEN NOT ({empty}) THEN hash({key}) END FROM {source}"
    (hashes,) = connection.raw.execute(query).to_arrow_table().columns
    if hashes.null_count:
        return False
    ordered = np.sort(hashes.to_numpy())
    return not (ordered[1:] == ordered[:-1]).any()
