"""Reading a source of rows, and matching it to a table's columns by name."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb.sqltypes import VARCHAR, DuckDBPyType

from inndata.contract.errors import DataError
from inndata.data.core.frames import as_arrow, as_pandas_text, is_pandas_type, range_index
from inndata.data.parquedit import lake_names, limits, sql, storage
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import ParqueditError
from inndata.data.parquedit.fitting import MISFITS, first_misfit, fit
from inndata.data.parquedit.tables import Table

_GIVEN, _FITTED = "__source", "__fitted"


class Rows(NamedTuple):
    """SQL text, since DuckDB's relations hold Python's lock while other threads need it to read a bucket."""

    query: str
    columns: list[str]
    types: list[DuckDBPyType]


@contextmanager
def reading(connection: Connection, source: Any) -> Iterator[Rows]:
    try:
        if isinstance(source, str | os.PathLike):
            yield _from_files(connection, os.path.expanduser(source))
        else:
            table = _in_memory(source)
            connection.duck.register(_GIVEN, table)
            untyped = [field.name for field in table.schema if pa.types.is_null(field.type)]
            yield _untyped_as_text(_described(connection, f"FROM {_GIVEN}"), untyped)
    finally:
        for view in (_GIVEN, _FITTED):
            with suppress(duckdb.Error):  # a rollback has taken it away
                connection.duck.unregister(view)


def _described(connection: Connection, query: str) -> Rows:
    columns = connection.duck.execute(f"{query} LIMIT 0").description
    return Rows(query, [column[0] for column in columns], [column[1] for column in columns])


def _from_files(connection: Connection, path: str) -> Rows:
    connection.enable_bucket_for(path)
    try:
        rows = _described(connection, f"FROM read_parquet({sql.literal(path)}, union_by_name = true)")
    except duckdb.Error as error:
        raise ParqueditError(
            f"{path} cannot be read as Parquet: {sql.cause(error)}.",
            "Check the path, and that you may read it.",
        ) from error
    pandas_metadata = connection.rows(
        f"SELECT file_name, value FROM parquet_kv_metadata({sql.literal(path)}) WHERE key = 'pandas'"
    )
    rows = _with_pandas_index(connection, path, rows, pandas_metadata)
    check_column_names(rows.columns)
    if any(word in str(rows.types) for word in ("TIME ZONE", "DOUBLE")):
        _check_files(connection, path)
    if any(kind in metadata for _, metadata in pandas_metadata for kind in (b'"period[', b'"interval[')):
        rows = _with_pandas_text(connection, path, rows)
    return _untyped_as_text(rows, _untyped_in_files(connection, path) if "INTEGER" in str(rows.types) else [])


def _with_pandas_index(connection: Connection, path: str, rows: Rows, stored: Sequence[Any]) -> Rows:
    """Adds the column that pandas has stored only in the metadata of some or all of the files."""
    pattern = sql.literal(path)
    indexes = {file: index for file, metadata in stored if (index := range_index(metadata, ()))}
    if not indexes:
        return rows
    counts = dict(connection.rows(f"SELECT file_name, num_rows FROM parquet_file_metadata({pattern})"))
    cases: dict[str, list[str]] = {}
    for file, (name, values) in indexes.items():
        if len(values) == counts[file]:  # else a later program has kept stale metadata
            value = f"{values.start} + {values.step} * file_row_number"
            cases.setdefault(name, []).append(f"WHEN {sql.literal(file)} THEN {value}")
    columns = {name: sql.name(name) for name in rows.columns}
    for name, whens in cases.items():
        value = f"CASE __file {' '.join(whens)} END"
        columns[name] = f"coalesce({columns[name]}, {value})" if name in columns else value
    selected = ", ".join(f"{value} AS {sql.name(name)}" for name, value in columns.items())
    source = f"read_parquet({pattern}, union_by_name = true, filename = '__file')"
    return _described(connection, f"SELECT {selected} FROM {source}")


def _with_pandas_text(connection: Connection, path: str, rows: Rows) -> Rows:
    """DuckDB reads pandas's periods and intervals as the bare numbers that they are stored as."""
    schemas = []
    for (file,) in connection.rows(f"SELECT file_name FROM parquet_file_metadata({sql.literal(path)})"):
        with storage.filesystem(file).open(file) as opened:
            schemas.append(pq.read_schema(opened))
    table = connection.duck.execute(rows.query).to_arrow_table()
    for index, name in enumerate(table.column_names):
        fields = [schema.field(name) for schema in schemas if name in schema.names]
        if not any(map(is_pandas_type, fields)):
            continue
        if not all(field.equals(fields[0], check_metadata=True) for field in fields):
            raise ParqueditError(
                f"The files in {path} have different kinds of periods or intervals in the column {name!r}.",
                "Insert them one file at a time.",
            )
        table = table.set_column(index, name, as_pandas_text(table[index].combine_chunks(), fields[0]))
    connection.duck.register(_GIVEN, table)
    return _described(connection, f"FROM {_GIVEN}")


def _in_memory(source: Any) -> pa.Table:
    if isinstance(source, pd.DataFrame):
        # Only an index with a name is data, such as the key after set_index or groupby.
        levels = [level for level in source.index.names if level is not None and level not in source.columns]
        source = (source.reset_index(levels) if levels else source).reset_index(drop=True)
        check_column_names(list(source.columns))
    elif not hasattr(source, "__arrow_c_stream__"):
        raise ParqueditError(
            f"`source` is a {type(source).__name__}, which holds no rows that Parquedit can read.",
            "Pass the path or gs:// URL of a Parquet file, or a pandas, polars or Arrow table.",
        )
    try:
        table = as_arrow(source)
    except DataError as error:
        raise error.recast(ParqueditError) from None
    check_column_names(table.column_names)  # before DuckDB quietly renames one
    _check_precision(table)
    return table


def _untyped_in_files(connection: Connection, path: str) -> list[str]:
    found = connection.rows(
        f"SELECT name FROM parquet_schema({sql.literal(path)}) "
        "GROUP BY ALL HAVING bool_and(logical_type IS NOT DISTINCT FROM 'NullType()')"
    )
    return [name for (name,) in found]


def _untyped_as_text(rows: Rows, untyped: Sequence[str]) -> Rows:
    """A column with nothing but None has no type of its own, and DuckDB would take it for integers."""
    columns = [sql.name(name) for name in untyped if name in rows.columns]
    if not columns:
        return rows
    casts = ", ".join(f"CAST({column} AS VARCHAR) AS {column}" for column in columns)
    types = [
        VARCHAR if name in untyped else kind for name, kind in zip(rows.columns, rows.types, strict=True)
    ]
    return Rows(f"SELECT * REPLACE ({casts}) FROM ({rows.query})", rows.columns, types)


def _check_precision(table: pa.Table) -> None:
    """DuckDB would round these without a word."""
    for name, values in zip(table.column_names, table.columns, strict=True):
        kind = values.type
        try:
            if pa.types.is_timestamp(kind) and kind.tz:
                values.cast(pa.timestamp("us", kind.tz))
            elif pa.types.is_decimal(kind):
                pa.decimal128(kind.precision, kind.scale)
        except MISFITS:
            raise ParqueditError(
                f"The source's column {name!r} is {kind}, which is more precise than a table can hold.",
                "Round a time that has a zone to microseconds, and a decimal to 38 digits.",
            ) from None


def _check_files(connection: Connection, path: str) -> None:
    for file, columns in connection.rows(
        f"SELECT file_name, list(name) FROM parquet_schema({sql.literal(path)}) "
        "WHERE logical_type LIKE '%isAdjustedToUTC=1%NanoSeconds%' OR precision > 38 GROUP BY ALL"
    ):
        with storage.filesystem(file).open(file) as opened:
            _check_precision(pq.ParquetFile(opened).read(columns))


def check_column_names(names: Sequence[object], subject: str = "The source has") -> None:
    if not 0 < len(names) <= limits.COLUMNS:
        raise ParqueditError(f"{subject} {len(names)} columns.", f"A table has 1 to {limits.COLUMNS}.")
    for name in names:
        if (
            not isinstance(name, str)
            or not 0 < len(name.encode()) <= limits.COLUMN_NAME_BYTES
            or "\0" in name
        ):
            raise ParqueditError(
                f"{subject} a column named {name!r:.80}.",
                f"Rename it to text of 1 to {limits.COLUMN_NAME_BYTES} bytes.",
            )
        if name.lower() == "rowid" or name.lower().startswith(lake_names.RESERVED_COLUMN_PREFIX):
            raise ParqueditError(
                f"{subject} a column named {name!r}, a name that Parquedit uses itself.",
                f"Rename it, or if it came from view(), remove it with .drop(columns={name!r}).",
            )
    if twice := [name for name, count in Counter(str(name).lower() for name in names).items() if count > 1]:
        raise ParqueditError(f"{subject} more than one column named {twice[0]!r}.", "Rename all but one.")


def columns_of(rows: Rows) -> dict[str, str]:
    for name, kind in zip(rows.columns, rows.types, strict=True):
        if kind.id == "interval":
            raise ParqueditError(
                f"The source's column {name!r} holds durations, which DuckLake would round.",
                "Store them as numbers, as with .dt.total_seconds().",
            )
    return dict(zip(rows.columns, map(str, rows.types), strict=True))


def conform(connection: Connection, rows: Rows, table: Table) -> str:
    """A query for the rows with the table's columns. Only other types have to pass through memory."""
    columns, query = table.find(rows.columns), rows.query
    differing = [column.type != kind for column, kind in zip(columns, rows.types, strict=True)]
    if any(differing):
        arrays = connection.duck.execute(query).to_arrow_table().columns
        for index, column in enumerate(columns):
            if differing[index]:
                values = arrays[index].combine_chunks()
                try:
                    arrays[index] = fit(values, column.arrow_type)
                except MISFITS:
                    at = first_misfit(values, column.arrow_type)
                    raise table.misfit_error(
                        column, values[at].as_py(), f" in row {at + 1:,} of the source"
                    ) from None
        connection.duck.register(_FITTED, pa.table(arrays, rows.columns))
        query = f"FROM {_FITTED}"
    # A column that the source lacks is left empty.
    casts = ", ".join(
        f"CAST({column.sql if column in columns else 'NULL'} AS {column.type}) AS {column.sql}"
        for column in table.columns
    )
    return f"SELECT {casts} FROM ({query})"
