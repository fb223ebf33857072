"""A column's type, as DuckDB, Arrow and the log have it."""

import re
from dataclasses import dataclass
from functools import cached_property

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from inndata.data.parquedit import sql

PLAIN = re.compile(r"boolean|varchar|float|double|u?(tinyint|smallint|integer|bigint)")
SCALAR = re.compile(rf"{PLAIN.pattern}|blob|date|decimal|time|timestamp.*|uuid")


@dataclass(frozen=True)
class Column:
    name: str
    type: DuckDBPyType
    arrow_type: pa.DataType

    @cached_property
    def sql(self) -> str:
        return sql.name(self.name)

    @cached_property
    def plain_type(self) -> str:
        return _plain_type(self.type)

    @cached_property
    def is_plain(self) -> bool:
        return self.plain_type == str(self.type)


def _plain_type(kind: DuckDBPyType) -> str:
    """The type with the same nesting, and with text for whatever JSON cannot hold exactly."""
    if kind.id not in ("list", "map", "struct"):
        return kind.id.upper() if PLAIN.fullmatch(kind.id) else "VARCHAR"
    parts = {name: _plain_type(part) for name, part in kind.children if isinstance(part, DuckDBPyType)}
    if kind.id == "list":
        return f"{parts['child']}[]"
    if kind.id == "map":
        return f"MAP(VARCHAR, {parts['value']})"
    return str(duckdb.struct_type({name: duckdb.sqltype(part) for name, part in parts.items()}))


ROWID = Column("rowid", duckdb.sqltypes.BIGINT, pa.int64())
