"""Which reader a file gets. To add a format, write a subclass of `RawTable` and list it here."""

from importlib import import_module

from inndata.contract.errors import DataError
from inndata.contract.reading import ReadingOptions
from inndata.data.readers.input_file import InputFile
from inndata.data.readers.raw import ALL_COLUMNS, RawTable, Wanted

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".psv", ".skv"), "delimited.Delimited"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json_files.Json"),
    ".xml": "xml_files.Xml",
    ".avro": "avro_files.Avro",
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel.Excel"),
    **dict.fromkeys((".parquet", ".pq", ".orc"), "columnar.Columnar"),
}


def raw_table(path: str, options: ReadingOptions, wanted: Wanted = ALL_COLUMNS) -> RawTable:
    file = InputFile(path)
    if file.ending not in _FORMATS:
        raise DataError(
            f"The name of {path} does not tell its format.",
            "End it in .csv, .tsv, .json, .jsonl, .xml, .xlsx, .parquet, .avro or .orc, and perhaps .gz.",
        )
    module, _, name = _FORMATS[file.ending].partition(".")
    table: RawTable = getattr(import_module(f"{__package__}.{module}"), name)(file, options, wanted)
    return table
