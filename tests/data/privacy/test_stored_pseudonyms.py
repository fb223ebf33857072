"""Every kind of value keeps the pseudonym that commit 8fe6608 gave it, by every way in.

The fixture holds what that commit's code made. Never write it anew with later code: users' tables must still
join. A value that was refused then is not in it.
"""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from inndata import convert_fixed_width, pseudonymise, read_fixed_width, to_inndata
from inndata.data.keys import load_key
from tests.support.repos import PROJECT

FIXTURES = PROJECT / "tests/fixtures"
KEY = load_key(json.loads((FIXTURES / "pseudonyms-1.json").read_text("utf-8"))["made_up_keyset"])

TEXTS = [
    *("01819000049", "1819000049", "001819000049", "1819000049.0", "'01819000049", '="01819000049"'),
    *("018190 00049", "018190-00049", "018190/00049", "018190.00049", "018190_00049", "018190 - 00049"),
    *("018190\u00a000049", "018190\u201300049", "018190 000 49", "01.81.90 00049", "01 81 90 000 49"),
    *("18190 00049", "1.81.90 00049", "0181.90.00049", "0181 9000049", "0181900 0049", "01819000 049"),
    *("018190-000-49", "018190.000.49", "018190    00049", "01819000049 a", "01819000048", "02013299903"),
    *("1 819 000 049", "1,819,000,049", "15.888.319.406", "15'888'319'406", "15 888 319 406,00"),
    *("1.5888319406e+10", "1.5888319406E10", "1,5888319406E+10", "1e+05", "1E5"),
    *("17", "17.0", "17,0", "17.00", "0017", "-17", "+17", "47.110", "1 234", "0", "301", "NO-0301"),
    *(" Ha\u030akon\u00a0", "a  b", "storgata 12 b", "ukjent", "00000000000", "NA", "-", "ja", "TRUE"),
    *("2024-01-02", "02.01.2024", "2024-01-02 09:30:00", "2024-01-02T00:00:00", "09:30"),
]
MORNING = datetime(2024, 1, 2, 9, 30)
TYPED = {
    "integer": pa.array([17]),
    "small integer": pa.array([-17], pa.int8()),
    "identity number as integer": pa.array([1819000049]),
    "identity number as float": pa.array([15888319406.0]),
    "float": pa.array([17.0]),
    "float32": pa.array([17.0], pa.float32()),
    "whole decimal": pa.array([Decimal("1819000049.000000000")]),
    "decimal": pa.array([Decimal("17.50")]),
    "boolean": pa.array([True]),
    "date": pa.array([date(2024, 1, 2)]),
    "midnight": pa.array([datetime(2024, 1, 2)]),
    "seconds": pa.array([MORNING], pa.timestamp("s")),
    "milliseconds": pa.array([MORNING.replace(microsecond=500_000)], pa.timestamp("ms")),
    "nanoseconds": pa.array([1_704_187_800_000_000_001], pa.timestamp("ns")),
    "time stamp with a zone": pa.array([MORNING.replace(tzinfo=UTC)], pa.timestamp("us", "Europe/Oslo")),
    "time": pa.array([time(9, 30)]),
    "duration": pa.array([timedelta(hours=37.5)]),
    "bytes": pa.array([b"1819000049"]),
    "category": pa.array(["018190 00049"]).dictionary_encode(),
    "large text": pa.array([" 17.0"], pa.large_string()),
}
VALUES = {text: pa.array([text]) for text in TEXTS} | TYPED
# A column's name, and the kind that is stated for it.
COLUMNS = {
    "named fnr": ("fnr", None),
    "named kundenr": ("kundenr", None),
    "named a": ("a", None),
    **{kind: ("a", kind) for kind in ("identity_number", "text", "address", "postcode")},
}


def parquet(table, folder):
    pq.write_table(table, folder / "a.parquet")
    return folder / "a.parquet", {}


def csv(table, folder):
    cells = ['"{}"'.format(text.replace('"', '""')) for text in texts_in(table)]
    (folder / "a.csv").write_text(f"{';'.join(table.column_names)}\n{';'.join(cells)}\n", "utf-8")
    return folder / "a.csv", {}


def json_lines(table, folder):
    (folder / "a.jsonl").write_text(json.dumps(table.to_pylist()[0]) + "\n")
    return folder / "a.jsonl", {}


def xml(table, folder):
    row = "".join(
        f"<{name}>{text}</{name}>" for name, text in zip(table.column_names, texts_in(table), strict=True)
    )
    (folder / "a.xml").write_text(f"<rows><row>{row}</row><row>{row}</row></rows>", "utf-8")
    return folder / "a.xml", {}


def xlsx(table, folder):
    book = openpyxl.Workbook()
    book.active.append(table.column_names)
    book.active.append(list(table.to_pylist()[0].values()))
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx", {}


def stata(table, folder):
    pyreadstat.write_dta(table.to_pandas(), folder / "a.dta")
    return folder / "a.dta", {}


def spss(table, folder):
    pyreadstat.write_sav(table.to_pandas(), folder / "a.sav")
    return folder / "a.sav", {}


def fixed_width(table, folder):
    (folder / "a.dat").write_text("".join(f"{text:20}" for text in texts_in(table)) + "\n", "utf-8")
    return folder / "a.dat", {"layout": dict.fromkeys(table.column_names, "$CHAR20.")}


def texts_in(table):
    return [column[0].as_py() for column in table.columns]


FRAMES = {
    "arrow": lambda table: table,
    "pandas": lambda table: table.to_pandas(),
    "pandas objects": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    "polars": pl.from_arrow,
}
SOURCES = {
    **{name: lambda table, _, make=make: (make(table), {}) for name, make in FRAMES.items()},
    **{make.__name__: make for make in (parquet, csv, json_lines, xml, xlsx, stata, spss, fixed_width)},
}


def by_pseudonymise(source, table, kinds, _):
    result = pseudonymise(FRAMES[source](table), kinds, KEY)
    return pa.table({name: pa.array(result[name]) for name in kinds})


def by_to_inndata(source, table, kinds, folder):
    given, options = SOURCES[source](table, folder)
    return pq.read_table(to_inndata(given, pseudonymise=kinds, key=KEY, out=folder / "out", **options))


def by_declaring(source, table, kinds, folder):
    given, options = SOURCES[source](table, folder)
    columns = {name: {"type": kind, "pseudonymise": True} for name, kind in kinds.items()}
    return pq.read_table(to_inndata(given, columns=columns, key=KEY, out=folder / "out", **options))


def by_read_fixed_width(_, table, kinds, folder):
    path, options = fixed_width(table, folder)
    return read_fixed_width(path, **options, pseudonymise=kinds, key=KEY)


def by_convert(_, table, kinds, folder):
    path, options = fixed_width(table, folder)
    (converted,) = convert_fixed_width(
        path, options["layout"], folder / "out.parquet", pseudonymise=kinds, key=KEY
    )
    return pq.read_table(converted.out)


WAYS = {
    f"{call.__name__.removeprefix('by_')} {source}": (call, source)
    for call, sources in (
        (by_pseudonymise, FRAMES),
        (by_to_inndata, SOURCES),
        (by_declaring, SOURCES),
        (by_read_fixed_width, ["fixed_width"]),
        (by_convert, ["fixed_width"]),
    )
    for source in sources
}


def pseudonyms_by(way, cases, folder):
    """Sends the cases in as the columns of one row. A case is a key of VALUES and one of COLUMNS."""
    names = [f"{COLUMNS[column][0]}_{index}" for index, (_, column) in enumerate(cases)]
    kinds = {name: COLUMNS[column][1] for name, (_, column) in zip(names, cases, strict=True)}
    table = pa.table([*(VALUES[value] for value, _ in cases), ["x"]], [*names, "other"])
    call, source = WAYS[way]
    result = call(source, table, kinds, folder)
    return {case: result[name][0].as_py() for case, name in zip(cases, names, strict=True)}


@pytest.mark.parametrize("way", WAYS)
def test_a_value_keeps_its_stored_pseudonym(way, tmp_path):
    stored = json.loads((FIXTURES / "pseudonyms-by-way-in.json").read_text("utf-8"))
    expected = {
        (value, column): pseudonym
        for value, columns, pseudonym, group in stored["pseudonyms"]
        if way in stored["groups_of_ways"][group]
        for column in columns
    }
    assert len(expected) > 200
    assert pseudonyms_by(way, list(expected), tmp_path) == expected
