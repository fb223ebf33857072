"""A result as the pandas frame that DuckDB would give, but with exact decimals and several times as fast."""

import re

import duckdb
import pandas as pd
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from inndata.data.parquedit import sql
from inndata.data.parquedit.columns import PLAIN

_KEPT_BY_ARROW = re.compile(rf"{PLAIN.pattern}|date|timestamp.*")


def as_pandas(result: duckdb.DuckDBPyConnection) -> pd.DataFrame:
    """DuckDB makes a Python object of every text, which pandas then packs into Arrow again."""
    kinds = [column[1] for column in result.description]
    has_decimals = any("DECIMAL" in str(kind) for kind in kinds)
    if not has_decimals and not all(_KEPT_BY_ARROW.fullmatch(kind.id) for kind in kinds):
        return result.df()
    rows = result.to_arrow_table()
    by_arrow = [index for index, kind in enumerate(kinds) if _suits_arrow(kind, rows[index])]
    others = sorted(set(range(len(kinds))).difference(by_arrow))
    frame = rows.select(by_arrow).to_pandas(
        use_threads=False, maps_as_pydicts="strict", integer_object_nulls=True
    )
    if others:
        names = [sql.name(rows.column_names[index]) for index in others]
        casts = ", ".join(
            f"CAST({name} AS {kinds[index]}) AS {name}" for name, index in zip(names, others, strict=True)
        )
        rest = result.from_arrow(rows.select(others)).select(casts).df()
        frame = pd.concat([frame, rest], axis=1)[rows.column_names]
    return frame


def _suits_arrow(kind: DuckDBPyType, values: pa.ChunkedArray) -> bool:
    """DuckDB makes floats of decimals. Arrow makes objects of dates, and of whole numbers with a gap."""
    if "DECIMAL" in str(kind) or kind.id in ("varchar", "float", "double"):
        return True
    return bool(PLAIN.fullmatch(kind.id) and not values.null_count)
