"""Workbooks of each format."""

import random
import re
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter
import xlwt

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.readers.formats import raw_table
from tests.support.random_tables import random_columns
from tests.support.raw_tables import read_columns, read_with_source
from tests.support.workbooks import WRITERS, as_ods, as_xls, as_xlsb, rewrite, with_openpyxl, with_xlsxwriter

SHEET = "xl/worksheets/sheet1.xml"
ROWS = [["sted", "antall"], ["Bodø & omegn", 1], ["Oslo", 2]]
COLUMNS = {"sted": ["Bodø & omegn", "Oslo"], "antall": [1, 2]}


@pytest.fixture
def saved(tmp_path):
    def saved(rows, name="shared.xlsx"):
        WRITERS[name](tmp_path / name, {"Ark": rows})
        return tmp_path / name

    return saved


def stored_texts(path):
    """The reader's own result, before the columns get their types."""
    return [row for batch in raw_table(str(path), ReadingOptions()).batches() for row in batch.to_pylist()]


@pytest.mark.parametrize(
    ("name", "seed"), [(name, seed) for name in WRITERS for seed in range(12 if "xlsx" in name else 3)]
)
def test_a_random_table_comes_back_for_any_batch_size(saved, monkeypatch, name, seed):
    chance = random.Random(seed)
    columns = random_columns(chance)
    path = saved([list(columns), *zip(*columns.values(), strict=True)], name)
    monkeypatch.setattr(limits, "BATCH_BYTES", chance.choice([16, 500, 100_000]))
    assert read_columns(path) == columns


@pytest.mark.parametrize("name", WRITERS)
def test_every_stored_digit_is_kept_but_not_binary_noise(saved, name):
    rows = [["ref", "x"], [1234567890123456, 0.1 + 0.2], [1234567890123457, 1234567890123.456], [1, 1.1 * 3]]
    assert stored_texts(saved(rows, name)) == [
        {"ref": "1234567890123456", "x": "0.3"},
        {"ref": "1234567890123457", "x": "1234567890123.456"},
        {"ref": "1", "x": "3.3"},
    ]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ("12345678901234567", 12345678901234567),
        ("1.234567890123456E+15", 1234567890123456),
        ("47.109999999999999", 47.11),
        ("0.30000000000000004", 0.3),
        ("0.3333333333333333", 1 / 3),
        ("0.14285714285714285", 1 / 7),
        ("1E-7", 1e-7),
        ("1E+25", 1e25),
    ],
)
def test_a_number_is_read_however_it_is_stored(saved, stored, expected):
    rewrite(path := saved([ROWS[0], ["Oslo", 77]]), SHEET, lambda xml: xml.replace(">77<", f">{stored}<"))
    assert repr(read_columns(path)["antall"]) == repr([expected])


@pytest.mark.parametrize("name", ["inline.xlsx", "a.xls", "a.xlsb", "a.ods"])
def test_an_error_cell_is_null_and_counted(saved, name):
    table, raw = read_with_source(saved([["sted", "andel"], ["Oslo", 0.5], ["Bodø", "#REF!"]], name))
    assert table["andel"].to_pylist() == [0.5, None]
    assert raw.counts["error cells read as null", "andel"] == 1


@pytest.mark.parametrize("name", ["inline.xlsx", "shared.xlsx", "a.ods"])
def test_a_formula_that_was_never_calculated_is_refused_if_it_is_kept(saved, name):
    path = saved([["antall", "pris", "belop"], [2, 5, "=A2*B2"]], name)
    with pytest.raises(DataError, match=r"cell C2: the formula has never been calculated.*`keep`"):
        read_columns(path)
    assert read_columns(path, keep=["pris"]) == {"pris": [5]}


def test_a_calculated_formula_gives_its_value(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b", "c", "d"])
        for column, value in enumerate([0, 10, "tekst", "tom"]):
            sheet.write_formula(1, column, "=IF(1>2,1,2)", None, value)
    rewrite(path, SHEET, lambda xml: xml.replace(">tom<", "><"))
    assert stored_texts(path) == [{"a": "0", "b": "10", "c": "tekst", "d": None}]


@pytest.mark.parametrize(
    ("form", "value", "expected"),
    [
        ("0000", 301, "0301"),
        ("000000\\ 00000", 1819000049, "01819000049"),
        ("[$-414]0000;@", 301, "0301"),
        ("00.000", 1.11, "01.110"),
        ("0000", 301.5, "301.5"),
        ('0 "dager"', 3, "3"),
        ("[Red]0.00E+00", 3, "3"),
        ("[$-414]d. mmmm yyyy", 45322, "2024-01-31"),
        ("dd.mm.yyyy", 2958465, "9999-12-31"),
        ("dd.mm.yyyy", 1, "1900-01-01"),
        ("dd.mm.yyyy", 20240131, "20240131"),
        ("dd.mm.yyyy hh:mm", 45322.5, "2024-01-31T12:00:00"),
        ("hh:mm", 0.375, "09:00:00"),
        ("[h]:mm", 1.5, "1 day, 12:00:00"),
    ],
)
def test_the_format_tells_codes_and_dates_from_numbers(tmp_path, form, value, expected):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", value], book.add_format({"num_format": form}))
    assert stored_texts(path) == [{"x": expected}]


def test_an_xls_keeps_the_zeros_that_it_shows(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("Tomt")
    sheet, padded = book.add_sheet("Ark"), xlwt.easyxf(num_format_str="0000")
    for row, (code, count) in enumerate([("k", "n"), (301, 301), (4601, 2.5)], 2):
        sheet.write(row, 1, code, padded)
        sheet.write(row, 2, count)
    book.save(path := tmp_path / "a.xls")
    assert read_columns(path) == {"k": ["0301", "4601"], "n": [301, 2.5]}


@pytest.mark.parametrize("option", ["date_1904", "constant_memory"])
def test_dates_are_the_same_in_each_kind_of_xlsx(tmp_path, option):
    rows = [["dag", "tid"], [date(1904, 2, 2), datetime(2024, 1, 31, 9, 5, 1, 250_000)]]
    with_xlsxwriter(path := tmp_path / "a.xlsx", {"Ark": rows}, **{option: True})
    assert read_columns(path) == {"dag": [rows[1][0]], "tid": [rows[1][1]]}


OTHER_XML = {
    "prefixes": lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    "no references": lambda xml: re.sub(r' r="\w+"', "", xml),
    "single quotes": lambda xml: xml.replace('"', "'"),
    "indented": lambda xml: re.sub(r"(<(row|c|v|is|t)\b)", r"\r\n  \1", xml),
    "another order": lambda xml: re.sub(r'(r="\w+") (t="\w+")', r"\2 \1", xml),
    "a late comment": lambda xml: xml.replace('<row r="3"', '<!-- <c r="A9"><v>1</v></c> --><row r="3"'),
    "CDATA": lambda xml: xml.replace("Oslo", "<![CDATA[Oslo]]>"),
    "runs": lambda xml: xml.replace("<t>Oslo</t>", "<r><t>Os</t></r><r><t>lo</t></r><rPh><t>x</t></rPh>"),
    "escapes": lambda xml: xml.replace("Oslo", "Os_x006C_o"),
    "UTF-16": lambda xml: xml.encode("utf-16"),
    "a wrong size": lambda xml: xml.replace("A1:B3", "A1"),
}


@pytest.mark.parametrize("change", OTHER_XML)
def test_a_sheet_reads_the_same_however_its_xml_is_written(saved, monkeypatch, change):
    monkeypatch.setattr(limits, "BATCH_BYTES", 16)
    rewrite(path := saved(ROWS, "inline.xlsx"), SHEET, OTHER_XML[change])
    assert read_columns(path) == COLUMNS


@pytest.mark.parametrize("change", ["prefixes", "indented", "CDATA", "runs", "escapes"])
def test_shared_texts_read_the_same_however_their_xml_is_written(saved, change):
    rewrite(path := saved(ROWS), "xl/sharedStrings.xml", OTHER_XML[change])
    assert read_columns(path) == COLUMNS


def test_a_sheet_goes_on_rightly_where_its_xml_stops_being_plain(saved, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 20_000)
    names = [f"navn {row}" for row in range(5000)]
    path = saved([["navn", "n"], *([name, row] for row, name in enumerate(names))])
    rewrite(path, SHEET, lambda xml: xml.replace('<row r="4900"', '<!-- x --><row r="4900"'))
    rewrite(
        path,
        "xl/sharedStrings.xml",
        lambda xml: xml.replace("<sst ", '<sst xmlns:y="y" ').replace(
            "<t>navn 4900<", '<t y:a="">navn 4900<'
        ),
    )
    assert read_columns(path) == {"navn": names, "n": list(range(5000))}


def test_a_sheet_with_no_header_may_have_an_empty_last_column(saved):
    columns = read_columns(saved([["Oslo", 1], ["Ski", 2]]), names=["sted", "antall", "merknad"])
    assert columns == {"sted": ["Oslo", "Ski"], "antall": [1, 2], "merknad": [None, None]}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_may_start_anywhere_and_its_rows_have_the_numbers_that_excel_shows(saved, name):
    path = saved([[None]] * 210 + [[None, None, *row] for row in ROWS], name)
    assert read_columns(path, header_row=211) == read_columns(path) == COLUMNS


def test_an_ods_repeats_rows_and_cells_and_shows_codes(saved):
    rows = (
        '<table:table-row table:number-rows-repeated="2"><table:table-cell table:number-columns-repeated="2" '
        'office:value-type="float" office:value="301"><office:annotation><text:p>sjekk</text:p>'
        "</office:annotation><text:p>0301</text:p></table:table-cell>"
        '<table:table-cell office:value-type="string">'
        "<text:p>Mo<text:s/><text:span>i</text:span> Rana</text:p>"
        '</table:table-cell><table:table-cell office:value-type="time" office:time-value="PT09H05M00S"/>'
        '<table:table-cell table:number-columns-repeated="16000"/></table:table-row>'
        '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    )
    path = saved([["a", "b", "sted", "tid"]], "a.ods")
    rewrite(path, "content.xml", lambda xml: xml.replace("</table:table>", f"{rows}</table:table>"))
    assert stored_texts(path) == [{"a": "0301", "b": "0301", "sted": "Mo i Rana", "tid": "09:05:00"}] * 2


def test_a_stray_cell_far_away_costs_no_memory(saved):
    path = saved({(0, 0): "a", (0, 1): "b", (1, 0): 1, (1, 1): 2, (776, 25): "x"})
    rewrite(path, SHEET, lambda xml: xml.replace('777"', '1048576"'))  # XlsxWriter would visit each row
    batches = raw_table(str(path), ReadingOptions()).batches()
    sizes = [(batch.num_rows, batch.nbytes) for batch in batches]
    assert sum(rows for rows, _ in sizes) == 1_048_575
    assert max(size for _, size in sizes) < 2 * limits.BATCH_BYTES


@pytest.mark.parametrize(("name", "place"), [("a.xlsb", (1_048_575, 25)), ("a.xls", (65_535, 255))])
def test_a_workbook_that_must_be_held_whole_is_refused_where_it_does_not_fit(saved, monkeypatch, name, place):
    monkeypatch.setenv("INNDATA_MEMORY_SIZE", "0.5")
    with pytest.raises(DataError, match=r"more than the 192 MiB allowed\. Raise memory_size.*\.xlsx or CSV"):
        read_columns(saved({(0, 0): "a", (1, 0): 1, place: "x"}, name))


def test_chart_sheets_are_passed_over(tmp_path):
    as_xlsb(tmp_path / "a.xlsb", {"Figur": None, "Tall": ROWS})
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Tall!$B$2:$B$3"})
        book.add_chartsheet().set_chart(chart)
        sheet = book.add_worksheet("Tall")
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
    assert read_columns(tmp_path / "a.xlsb") == read_columns(tmp_path / "a.xlsx") == COLUMNS


@pytest.mark.parametrize("name", WRITERS)
def test_an_empty_workbook_is_called_empty(saved, name):
    with pytest.raises(DataError, match="is empty: no sheet has a filled cell"):
        read_columns(saved([], name))


@pytest.mark.parametrize("write", [with_openpyxl, as_xls, as_ods])
def test_only_a_laptop_is_told_the_names_of_the_sheets(tmp_path, monkeypatch, write):
    write(path := tmp_path / "a.xls", {"Kari Nordmann": ROWS, "Ola": ROWS, "Tom": []})
    assert read_columns(path, sheet="ola") == COLUMNS
    with pytest.raises(DataError, match=r"several sheets.*`sheet`: Kari Nordmann, Ola\.$"):
        read_columns(path)
    monkeypatch.setenv("INNDATA_SOURCE", "skatt")
    for options in ({}, {"sheet": "Per"}):
        with pytest.raises(DataError, match="`sheet`") as refusal:
            read_columns(path, **options)
        assert "Kari" not in str(refusal.value)


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    with_openpyxl(path := tmp_path / "a.xlsx", {"Forside": [], "Tall": ROWS})
    book = openpyxl.load_workbook(path)
    book["Tall"].sheet_state = "hidden"
    book.save(path)
    with pytest.raises(DataError, match="only in hidden sheets"):
        read_columns(path)
    assert read_columns(path, sheet="Tall") == COLUMNS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"<html><body><table><tr><td>a</td></tr></table></body></html>", "a web page"),
        ("\r\n<TABLE><TR><TD>a".encode("utf-16"), "a web page"),
        (
            b'<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">',
            "Excel 2003 XML",
        ),
        (b"a\tb\r\n1\t2\r\n", 'plain text.*`format` set to "csv"'),
        (b"%PDF-1.7", "a PDF"),
        (b"", "is empty"),
        (b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le"), "password"),
    ],
    ids=range(7),
)
def test_other_content_under_a_spreadsheets_name_gets_the_true_cause(tmp_path, content, cause):
    (tmp_path / "a.xls").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        read_columns(tmp_path / "a.xls")


@pytest.mark.parametrize("name", WRITERS)
def test_a_workbook_that_is_cut_short_is_refused(saved, name):
    path = saved(ROWS, name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with pytest.raises(DataError, match="cut short or damaged"):
        read_columns(path)


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_byte_in_an_xlsx_never_changes_the_result(saved, seed):
    chance, path = random.Random(seed), saved(ROWS)
    content = bytearray(path.read_bytes())
    content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    path.write_bytes(content)
    try:
        assert read_columns(path) == COLUMNS
    except DataError as refusal:
        assert "Ask the supplier" in refusal.remedy or "`member`" in refusal.remedy
