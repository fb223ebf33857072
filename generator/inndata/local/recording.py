"""Turns a file that a source has written into rows that are the same on every machine and in every run."""

import gzip
import io
import json
import math
from contextlib import suppress
from datetime import UTC, date, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from inndata.contract import limits
from inndata.data.files.parquet import METADATA_KEY
from inndata.local.outputs import read_text_table
from inndata.local.sample_key import PSEUDONYM_START
from inndata.repo.results import Cell, Column, Output
from inndata.storage.folder_store import LocalObject

_TIME_OF_RUN = "<the time of the run>"
_FLOAT_DIGITS = 12  # the last digits of a sum depend on the processor and on the number of threads


def tables_in(file: LocalObject) -> dict[str, pa.Table]:
    """Read an output. A workbook gives a table for each sheet, and a file with no table gives its lines."""
    content = Path(file.path).read_bytes()
    with suppress(Exception):  # the content is not what the name says, so it is recorded as it is
        if content.startswith(b"PAR1"):
            return {file.name: pq.ParquetFile(pa.BufferReader(content)).read()}
        if content.startswith(b"ARROW1"):
            return {file.name: pa.ipc.open_file(content).read_all()}
        if file.name.lower().endswith((".xlsx", ".ods")):
            return _sheets(file.name, content)
        if content.startswith(b"\x1f\x8b"):  # whose header holds the time
            content = gzip.decompress(content)
        if (table := read_text_table(file)) is not None:
            return {file.name: table}
    if b"\0" in content:
        return {file.name: pa.table({"sha256": [sha256(content).hexdigest()]})}
    lines = content.decode(errors="backslashreplace").splitlines()
    return {file.name: pa.table({"line": pa.array(lines, pa.string())})}


def _sheets(name: str, content: bytes) -> dict[str, pa.Table]:
    from python_calamine import CalamineWorkbook

    workbook, tables = CalamineWorkbook.from_filelike(io.BytesIO(content)), {}
    for sheet in workbook.sheet_names:
        rows = workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python()
        columns = list(zip(*rows, strict=True))
        cells = [pa.array(map(str, column[1:]), pa.string()) for column in columns]
        tables[f"{name}, sheet {sheet}"] = pa.table(cells, [str(column[0]) for column in columns])
    return tables


def record(table: pa.Table, started: datetime) -> Output:
    """Turn a table into its recorded form.

    `started` is when the run began. A later time is recorded as fixed words, since no run would repeat it.
    """
    ended = datetime.now(UTC)

    def cell_of(value: Any) -> Cell:
        if isinstance(value, datetime) and started <= value.replace(tzinfo=value.tzinfo or UTC) <= ended:
            return _TIME_OF_RUN
        return _as_cell(value)

    metadata = json.loads((table.schema.metadata or {}).get(METADATA_KEY.encode(), b"{}"))
    stated = metadata.get("pseudonymised", ())
    # The output's name already gives its period and other parts.
    table = table.drop_columns([name for name in metadata.get("origins", ()) if name in table.column_names])
    cells = [[cell_of(value) for value in column.to_pylist()] for column in table.columns]
    columns = tuple(
        Column(field.name, _type_name(field.type), _is_pseudonymised(values, field.name in stated))
        for field, values in zip(table.schema, cells, strict=True)
    )
    rows = list(zip(*cells, strict=True))
    if len(rows) <= limits.RECORDED_ROWS:
        return Output(columns, table.num_rows, tuple(rows))
    rows.sort(key=json.dumps)  # so that the same rows are recorded, in whatever order they were written
    digest = sha256(json.dumps(rows).encode()).hexdigest()
    return Output(columns, table.num_rows, tuple(rows[: limits.RECORDED_ROWS]), digest)


def _is_pseudonymised(values: list[Cell], is_stated: bool) -> bool:
    """Whether all the cells look like pseudonyms. For an empty column, the file's metadata decides."""
    filled = [value for value in values if value not in (None, "")]
    return all(str(value).startswith(PSEUDONYM_START) for value in filled) if filled else is_stated


def _as_cell(value: Any) -> Cell:
    if isinstance(value, float):
        return float(f"{value:.{_FLOAT_DIGITS}g}") if math.isfinite(value) else str(value)
    if isinstance(value, Cell):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _type_name(arrow_type: pa.DataType) -> str:
    """Name the type in one way for all of Arrow's layouts, since libraries choose different ones."""
    if pa.types.is_dictionary(arrow_type):
        return _type_name(arrow_type.value_type)
    return str(arrow_type).replace("large_", "").replace("_view", "")
