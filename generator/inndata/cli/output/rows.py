"""A query's result, for people and as JSON."""

import json
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pyarrow as pa
from click import style

from inndata.contract.escape import counted, printable
from inndata.data.readers.cells import as_text as cell_text
from inndata.data.readers.raw import distinct

_MOST_SHOWN = 200
_WIDEST = 200


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        if value == int(value):
            return int(value)
        return float(value) if Decimal(str(float(value))) == value else cell_text(value)
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value.isoformat() if hasattr(value, "isoformat") else value


def _rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(map(_plain, column.to_pylist()) for column in table.columns), strict=True)


def as_json(table: pa.Table) -> Iterator[str]:
    names, encode = (
        list(distinct(table.column_names)),
        json.JSONEncoder(ensure_ascii=False, default=cell_text).encode,
    )
    yield "["
    for start in range(0, table.num_rows, 10_000):
        part = ",\n".join(
            encode(dict(zip(names, row, strict=True))) for row in _rows(table.slice(start, 10_000))
        )
        yield part + "," * (start + 10_000 < table.num_rows)
    yield "]"


def as_text(table: pa.Table) -> Iterator[str]:
    shown = [
        [printable("NULL" if cell is None else cell_text(cell) or "")[:_WIDEST] for cell in row]
        for row in (table.column_names, *_rows(table.slice(0, _MOST_SHOWN)))
    ]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    sides = [
        ">" if pa.types.is_integer(kind) or pa.types.is_floating(kind) else "<" for kind in table.schema.types
    ]
    for number, row in enumerate(shown):
        cells = (f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True))
        yield style("  ".join(cells).rstrip(), bold=not number or None)
    more = f", of which {_MOST_SHOWN} are shown. --format json gives all" * (table.num_rows > _MOST_SHOWN)
    yield f"({counted(table.num_rows, 'row')}{more})"
