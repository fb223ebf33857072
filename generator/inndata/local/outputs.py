"""What a written file holds, in a few words."""

from inndata.contract.escape import counted
from inndata.gateway.folder_store import LocalObject

_MOST_COLUMNS_SHOWN = 8
_READERS = {
    ".csv": "read_csv(?, all_varchar = true)",
    ".tsv": "read_csv(?, all_varchar = true)",
} | dict.fromkeys((".json", ".jsonl", ".ndjson"), "read_json(?)")


def describe_output(output: LocalObject) -> str:
    try:
        shape = _rows_and_columns(output)
    except Exception:  # the content is not what the name says, so only its size can be shown
        shape = None
    if shape is None:
        return counted(output.size, "byte")
    rows, columns = shape
    named = ", ".join(columns[:_MOST_COLUMNS_SHOWN])
    if len(columns) > _MOST_COLUMNS_SHOWN:
        named += ", ..."
    return f"{counted(rows, 'row')}, {counted(len(columns), 'column')}: {named}"


def _rows_and_columns(output: LocalObject) -> tuple[int, list[str]] | None:
    with open(output.path, "rb") as stream:
        if stream.read(4) == b"PAR1":
            from pyarrow.parquet import ParquetFile

            file = ParquetFile(stream)
            named = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            return file.metadata.num_rows, named
    suffix = "." + output.name.lower().removesuffix(".gz").rpartition(".")[2]
    if suffix not in _READERS:
        return None
    import glob

    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        path = [glob.escape(output.path)]
        columns = connection.execute(f"DESCRIBE FROM {_READERS[suffix]}", path).fetchall()
        ((rows,),) = connection.execute(f"SELECT count(*) FROM {_READERS[suffix]}", path).fetchall()
        return rows, [column[0] for column in columns]
