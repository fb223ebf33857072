"""Which reader a file gets. To add a format, write a subclass of `RawTable` and list it here."""

from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

from inndata.config.reading import ReadingOptions
from inndata.contract.errors import Advice, DataError
from inndata.data.readers.input_file import InputFile, input_file
from inndata.data.readers.raw import ALL_COLUMNS, RawTable, Wanted


class _Format(NamedTuple):
    reader: str  # a module and a class, which are imported only when a file needs them
    endings: tuple[str, ...]


# The keys are the values of the option `format`.
_FORMATS = {
    "csv": _Format("delimited.Delimited", (".csv", ".tsv", ".tab", ".txt", ".psv", ".skv")),
    "json": _Format("nested.json_files.Json", (".json",)),
    "jsonl": _Format("nested.json_files.Json", (".jsonl", ".ndjson")),
    "xml": _Format("nested.xml_files.Xml", (".xml",)),
    "xlsx": _Format("excel.Excel", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")),
    "parquet": _Format("columnar.Columnar", (".parquet", ".pq")),
    "orc": _Format("columnar.Columnar", (".orc",)),
    "avro": _Format("nested.avro_files.Avro", (".avro",)),
    "sas": _Format("statistical.files.Sas", (".sas7bdat", ".xpt")),
    "spss": _Format("statistical.files.Spss", (".sav", ".zsav", ".por")),
    "stata": _Format("statistical.files.Stata", (".dta",)),
}
_NAMES = {ending: name for name, known in _FORMATS.items() for ending in known.endings}


def raw_table(path: str, options: ReadingOptions, wanted: Wanted = ALL_COLUMNS) -> RawTable:
    file = input_file(path, options.member)
    if options.format and file.ending not in _FORMATS[options.format].endings:
        file = replace(file, stated_ending=_FORMATS[options.format].endings[0])
    if file.ending not in _NAMES:
        raise DataError(
            f"The name of {file.path} does not tell its format.",
            Advice(
                "Give it with the option {format}, as one of {known}. A fixed-width file needs a `layout` "
                "instead. If it is only an attachment in a source's folder, name it under `exclude`.",
                known=", ".join(_FORMATS),
            ),
            place=file.path,
        )
    return reader_of(_NAMES[file.ending])(file, options, wanted)


def tells_format(name: str) -> bool:
    return InputFile(name).ending in _NAMES


def reader_of(format_name: str) -> type[RawTable]:
    module, _, name = _FORMATS[format_name].reader.rpartition(".")
    reader: type[RawTable] = getattr(import_module(f"{__package__}.{module}"), name)
    return reader


def table_in_memory(table: Any, options: ReadingOptions, wanted: Wanted = ALL_COLUMNS) -> RawTable:
    """Takes a pandas, polars or Arrow table, a polars LazyFrame, or a stream of Arrow batches."""
    from inndata.data.core.frames import as_arrow
    from inndata.data.readers.typed_columns import InMemory

    return InMemory(InputFile("the table"), options, wanted, table=as_arrow(table, wanted.keeps))
