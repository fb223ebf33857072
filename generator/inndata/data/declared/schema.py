"""The Arrow schema that every delivery of a declared table has."""

import re

import pyarrow as pa

from inndata.config.tables.model import DECIMAL_DIGITS, DeclaredColumn, DeclaredTable

_TYPES = {"integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_(), "date": pa.date32()}


def arrow_type(column: DeclaredColumn) -> pa.DataType:
    if column.type == "decimal":
        return pa.decimal128(DECIMAL_DIGITS, column.decimals)
    if column.type == "datetime":
        return pa.timestamp("us", column.time_zone)
    return _TYPES.get(column.type, pa.string())


def arrow_schema(table: DeclaredTable) -> pa.Schema:
    """A `required` column is nullable too, so that old and new deliveries agree when a rule changes."""
    return pa.schema(
        pa.field(
            column.name,
            arrow_type(column),
            metadata={"description": column.description} if column.description else None,
        )
        for column in table.columns
    )


def depends_on_spelling(column: DeclaredColumn, marks: list[str]) -> bool:
    """Whether a rule or a mark for missing may tell apart two cells that have the same value."""
    has_value_as_mark = any(re.search("(?i)[0-9]|true|false", mark) for mark in marks)
    return has_value_as_mark or column.codes is not None or column.pattern is not None
