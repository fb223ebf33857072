"""The readers that `to_inndata` and imports share."""

import gzip
import io
from datetime import UTC, date, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.readers.formats import raw_table
from tests.support.raw_tables import guessed_table

CLEAN = {
    "sted": ["Bodø", "Oslo"],
    "k": ["1804", "0301"],
    "n": [1, None],
    "x": [1234.5, -2.0],
    "dag": [date(2024, 1, 31), date(2024, 2, 1)],
}
CSV = "sted,k,n,x,dag\nBodø,1804,1,1234.5,2024-01-31\nOslo,0301,,-2,2024-02-01\n"
ROWS = pa.table(CLEAN).to_pylist()


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return guessed_table(raw_table(str(tmp_path / name), ReadingOptions(**options))).to_pydict()

    return read


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(rows, code_format=None, sheets=1):
    book = openpyxl.Workbook()
    for sheet in [book.active, *(book.create_sheet() for _ in range(sheets - 1))]:
        for row in rows:
            sheet.append(row)
    if code_format:
        book.active["B2"].number_format = code_format
    return written(book.save)


NORWEGIAN = "sted;k;n;x;dag\r\nBodø;1804;1;1 234,50;31.01.2024\r\nOslo;0301;NA;\u22122;1.2.2024\r\n"
SAVED = {
    "clean.csv": CSV,
    "bom.CSV": CSV.encode("utf-8-sig"),
    "norwegian.csv": NORWEGIAN,
    "windows.csv": NORWEGIAN.replace("\u2212", "-").encode("cp1252"),
    "excel.txt": CSV.replace(",", "\t").encode("utf-16"),
    "pipes.csv": CSV.replace(",", " | "),
    "hint.csv": "sep=;\n" + NORWEGIAN,
    "title.csv": "Folk, etter sted\n\n" + CSV,
    "padded-title.csv": "Folk;;;;\nLaget;i dag;;;\n;;;;\n" + NORWEGIAN + ";;;;\n\n",
    "ended.csv": CSV.replace("\n", ",\n"),
    "joined.csv": CSV.replace("Oslo", "sted,k,n,x,dag\n\nOslo"),
    "american.csv": CSV.replace("1234.5", '"1,234.5"')
    .replace("2024-01-31", "1/31/2024")
    .replace("2024-02-01", "2/1/2024"),
    "names.csv": CSV.replace("2024-01-31", "31. januar 2024").replace("2024-02-01", "01-Feb-2024"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "a.xlsx": workbook([["Folk"], [], list(CLEAN), *(list(row.values()) for row in ROWS)]),
    "a.parquet": written(lambda file: pq.write_table(pa.table(CLEAN), file)),
    "a.orc": written(lambda file: orc.write_table(pa.table(CLEAN), file)),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert repr(read(SAVED[name], name)) == repr(CLEAN)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("navn;sted\na;b\n", {"navn": ["a"], "sted": ["b"]}),
        ("navn;sted\n", {"navn": [], "sted": []}),
        ("x;alder\n(1,5);66\n2,5-;67-\n", {"x": [-1.5, -2.5], "alder": ["66", "67-"]}),
        ("adresse\nLia 1, Oslo\nLia 2, Ski\n", {"adresse": ["Lia 1, Oslo", "Lia 2, Ski"]}),
        ("n;;\nOla;;\nPer;sjekk;\nAnn;;\n", {"n": ["Ola", "Per", "Ann"], "column_2": [None, "sjekk", None]}),
        (
            "n;s;\nOla;Oslo;a\nAnn;Ski;b\n",
            {"n": ["Ola", "Ann"], "s": ["Oslo", "Ski"], "column_3": ["a", "b"]},
        ),
        ("# id;n\nA;Ola\nB;Kari\n", {"# id": ["A", "B"], "n": ["Ola", "Kari"]}),
        ("Levert av:;Ola;\na;b;c\nx;1;2\n", {"a": ["x"], "b": [1], "c": [2]}),
        ("Tittel\nnavn;sted\nOla;Oslo\n", {"navn": ["Ola"], "sted": ["Oslo"]}),
        ('k;næringsinntekt\n="0301";1 234,50\n', {"k": ["0301"], "næringsinntekt": [1234.5]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("land,x\nNA,NA\nNO,1\n", {"land": ["NA", "NO"], "x": [None, 1]}),
        ("a,A,\n1,2,3\n", {"a": [1], "A_2": [2], "column_3": [3]}),
        ("sted,2023,2024\na,1,2\n", {"sted": ["a"], "2023": [1], "2024": [2]}),
        (
            "nace,tlf,lang\n47.110,+4712345678,12345678901234567890\n",
            {"nace": ["47.110"], "tlf": ["+4712345678"], "lang": ["12345678901234567890"]},
        ),
        ("a;b\n1.234;0,5\n", {"a": [1234], "b": [0.5]}),
        ("a,b\n1.234,TRUE\n", {"a": [1.234], "b": [True]}),
        ("a,b\n01/02/2024,01/31/2024\n", {"a": [date(2024, 1, 2)], "b": [date(2024, 1, 31)]}),
        ("a,b\n2023-02-29,1.2.3\n", {"a": ["2023-02-29"], "b": ["1.2.3"]}),
        (
            "a;b\n31.01.2024 09:05;2024-01-31T09:05:00+01:00\n",
            {"a": [datetime(2024, 1, 31, 9, 5)], "b": [datetime(2024, 1, 31, 8, 5, tzinfo=UTC)]},
        ),
        ('a,b\n5" rør,"x\n""y"""\n', {"a": ['5" rør'], "b": ['x\n"y"']}),
    ],
)
def test_only_what_every_cell_allows_is_typed(read, content, expected):
    assert read(content) == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "a,b\n01/02/2024,x\n", "column a: '01/02/2024' is ambiguous.*day_first"),
        ("a.csv", "a;b\n1.234;x\n", "column a: '1.234' is ambiguous.*decimal"),
        ("a.csv", "a,b\n1,2\n3,4\n5\n", "line 4: the row has 1 cell, not 2"),
        ("a.csv", 'a,b\n1,2\n3,"x\n5,6\n', "line 3: a quote is not closed"),
        ("a.csv", "1,Ola,2024-01-01\n2,Kari,2024-01-02\n", "figures where the columns' names"),
        ("a.csv", "", "is empty"),
        ("a.csv", "a;b\nx;1\nSum;1\nKilde: SSB;\n", "ends in a total"),
        ("a.csv", "Ola;Nordmann;Lia 1;syk;42\nKari;Li;Lia 2;frisk;7\n", "figures where"),
        ("a.csv", "a,b\nx,1\ny,2\nI alt,3\n,\n", "ends in a total.*`totals`"),
        ("a.csv", "a,b\nkr,%\n1,2\n3,4\n", "second row of headings, or of units"),
        ("a.csv", SAVED["a.xlsx"], "it is an Office document"),
        ("a.csv.gz", SAVED["packed.csv.gz"][:-9], "cannot be unpacked"),
        ("a.xlsx", workbook([["a"], [1]], sheets=2), "several sheets"),
        ("a.xlsx", "a,b", "cannot be read as a spreadsheet"),
        ("a.parquet", SAVED["a.parquet"][:-5], "cannot be read as Parquet"),
        ("a.pdf", "x", "does not tell its format.*`exclude`"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_what_is_broken_or_ambiguous_is_refused_with_the_cause(read, name, content, message):
    with pytest.raises(DataError, match=message):
        read(content, name)


def test_options_settle_what_the_file_does_not(read):
    assert read("a;b\n1.234;01/02/24\n", decimal=",", day_first=True, year_cutoff=1950) == {
        "a": [1234],
        "b": [date(2024, 2, 1)],
    }
    assert read("x\nsted;100;250\na;1;2\n", header_row=2) == {"sted": ["a"], "100": [1], "250": [2]}
    assert read("a,b\nx,1\nSum,1\n", totals="drop") == {"a": ["x"], "b": [1]}
    assert read(workbook([["a"], [1]], sheets=2), "a.xlsx", sheet="sheet1") == {"a": [1]}


def test_the_last_row_counts_as_much_as_the_first(read, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 512)
    table = read("a,b,c,d,e\n" + "4601,1,01/02/2024,NA,\n" * 500 + "0301,1.5,01/31/2024,x,7\n")
    assert repr([column[0] for column in table.values()]) == repr(["4601", 1.0, date(2024, 1, 2), "NA", None])


def test_what_a_file_holds_as_a_number_has_no_decimal_mark_to_guess(read):
    sheet = workbook([["a", "b", "c"], [1.234, "1 234,5", 1.234], [2.345, "2,5", "2,500"]])
    assert read(sheet, "a.xlsx") == {"a": [1.234, 2.345], "b": [1234.5, 2.5], "c": ["1.234", "2,500"]}


def test_text_in_a_sheet_is_a_number_only_if_its_decimal_comma_is_certain(read):
    columns = {
        "a": ["1,200", "3"],
        "b": ["47.110", "10.200"],
        "c": ["1,200", "0,125"],
        "d": ["1.200,500", "1"],
    }
    sheet = workbook([list(columns), *zip(*columns.values(), strict=True)])
    assert read(sheet, "a.xlsx") == columns | {"c": [1.2, 0.125], "d": [1200.5, 1]}
    assert read(sheet, "a.xlsx", decimal=",")["a"] == [1.2, 3]


def test_a_spreadsheet_keeps_the_zeros_that_it_shows(read):
    assert read(workbook([["sted", "k"], ["Oslo", 301]], "0000"), "a.xlsx")["k"] == ["0301"]
