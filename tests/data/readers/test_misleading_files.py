"""Files whose stored values differ from what a person sees in them, and spellings that only look alike."""

import gzip
import io
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from inndata import to_inndata
from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.fileimport.staging import stage
from inndata.data.keys import load_key, new_keyset
from inndata.data.values.time_zones import as_local, in_zone
from tests.support.declared import Deliveries
from tests.support.raw_tables import read_columns, read_with_source
from tests.support.transport_files import write_data_sets
from tests.support.workbooks import WRITERS, as_ods, as_xlsb, rewrite, with_merges

SAMPLES = Path(__file__).parent / "samples"
OSLO = ZoneInfo("Europe/Oslo")
ROWS = [["sted", "antall"], ["Oslo", 1], ["Bodø", 2]]
PLACES = {"sted": ["Oslo", "Bodø"], "antall": [1, 2]}


@pytest.fixture
def deliveries(tmp_path):
    return Deliveries(tmp_path)


def imported(path, folder):
    staged = stage(str(path), path.name, ReadingOptions(), (), str(folder / "imported.parquet"))
    return pq.read_table(staged.path).to_pydict()


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("merged-down.xlsx", "fylke", ["Troms", "Troms", "Troms", "Agder", "Agder"]),
        ("merged-hidden.xlsx", "fylke", ["Troms", "Troms", "Agder"]),
        ("shown-code.ods", "naering", ["01.110", "47.110"]),
        ("hours.xlsx", "timer", ["15:00:00", "1 day, 13:30:00"]),
        ("unit-format.xlsx", "areal", [1200, 85]),
        ("stata-utf8.dta", "sted", ["Bodø", "Tromsø"]),
        ("stata-label.dta", "v", [1, 0]),
        ("footer-says-no-rows.parquet", "id", [1, 2, 3]),
    ],
)
def test_a_sample_is_read_as_a_person_sees_it(tmp_path, name, column, expected):
    table = pq.read_table(to_inndata(SAMPLES / name, out=tmp_path / "out.parquet"))
    assert table[column].to_pylist() == expected
    assert imported(SAMPLES / name, tmp_path)[column] == expected
    kind = "text" if isinstance(expected[0], str) else "integer"
    assert Deliveries(tmp_path).read(SAMPLES / name, {column: kind})[column] == expected


@pytest.mark.parametrize(
    ("name", "column", "kind", "expected"),
    [
        ("exponent.json", "beloep", {"type": "decimal", "decimals": 2}, [1500, Decimal("20.25")]),
        ("zoned-date.xml", "dato", "date", [date(2026, 1, 31), date(2026, 2, 1)]),
        (
            "dst-2038.csv",
            "tid",
            {"type": "datetime", "time_zone": "Europe/Oslo"},
            [datetime(year, 7, 1, 10, tzinfo=UTC) for year in (2037, 2038)],
        ),
    ],
)
def test_a_sample_gets_its_declared_type(deliveries, name, column, kind, expected):
    assert deliveries.read(SAMPLES / name, {column: kind})[column] == expected


@pytest.mark.parametrize("kind", ["text", "integer", "number"])
def test_a_stored_duration_does_not_become_a_count_of_its_unit(deliveries, kind):
    refusal = deliveries.refusal(pa.table({"tid": [timedelta(days=1)]}), {"tid": kind})
    assert "column tid, rule `type`" in refusal


def random_merges(chance, rows):
    """Merges in a body of four columns. The last column has none, so each row has a cell of its own."""
    merges, taken = [], set()
    for _ in range(rows):
        top, left = chance.randint(1, rows), chance.randrange(3)
        bottom, right = min(top + chance.randrange(6), rows), min(left + chance.choice([0, 0, 1]), 2)
        cells = {(row, column) for row in range(top, bottom + 1) for column in range(left, right + 1)}
        if len(cells) > 1 and not cells & taken:
            merges.append((top, left, bottom, right))
            taken |= cells
    return merges


@pytest.mark.parametrize(
    ("name", "seed"),
    [(name, seed) for name in WRITERS for seed in range(2 if name[-4:] in ".xls xlsb" else 8)],
)
def test_random_merges_fill_their_first_column_and_hide_the_rest(tmp_path, monkeypatch, name, seed):
    chance = random.Random(seed)
    count = chance.randint(5, 40)
    rows = [list("abcn"), *([f"a{row}", f"b{row}", f"c{row}", row] for row in range(count))]
    merges, shown, filled = random_merges(chance, count), [list(row) for row in rows], 0
    for top, left, bottom, right in merges:
        first = rows[top][left] = None if chance.random() < 0.1 else rows[top][left]
        filled += bool(first) * (bottom - top)
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                shown[row][column] = first if column == left else None
                if (row, column) != (top, left):
                    rows[row][column] = chance.choice([None, "skjult"])
    with_merges(tmp_path / name, rows, merges)
    monkeypatch.setattr(limits, "BATCH_BYTES", chance.choice([16, 500, 100_000]))
    monkeypatch.setattr("inndata.data.readers.sheets.sheet_xml._SEARCHED_BYTES", chance.choice([7, 10_000]))
    monkeypatch.setattr("inndata.data.readers.sheets.xlsx._HELD_BYTES", chance.choice([0, 10**6]))
    table, raw = read_with_source(tmp_path / name)
    assert table.to_pydict() == {heading: list(cells) for heading, *cells in zip(*shown, strict=True)}
    assert sum(raw.counts["cells filled from a merged cell above", heading] for heading in "abc") == filled
    hidden = sum(row.count("skjult") for row in rows)
    assert raw.counts["values hidden under merged cells left out", ""] == hidden


@pytest.mark.parametrize("name", ["shared.xlsx", "a.ods"])
def test_merged_titles_and_headings_are_not_repeated(tmp_path, name):
    rows = [["Elever", "gammel"], [None], ["sted", "Menn", None], [None, "heltid", "deltid"], ["Oslo", 1, 2]]
    with_merges(tmp_path / name, rows, [(0, 0, 1, 2), (2, 0, 3, 0), (2, 1, 2, 2)])
    expected = {"sted": ["Oslo"], "Menn heltid": [1], "Menn deltid": [2]}
    assert read_columns(tmp_path / name, header_row=[3, 4]) == expected


def test_a_row_that_is_merged_downwards_in_every_column_counts_once(tmp_path):
    with_merges(path := tmp_path / "shared.xlsx", [*ROWS[:2], [], ROWS[2]], [(1, 0, 2, 0), (1, 1, 2, 1)])
    assert read_columns(path) == PLACES


def with_a_merged_cell(path, heading, value):
    with_merges(path, [["sted", heading], ["Oslo", value], ["Bodø", None]], [(1, 1, 2, 1)])
    return path


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(("stored", "amount"), [(2000, 2000), (-2.5, -2.5), ("1 234,50", 1234.5)])
def test_a_merged_amount_is_summed_once(deliveries, tmp_path, name, stored, amount):
    path = with_a_merged_cell(tmp_path / name, "kr per år", stored)
    table, raw = read_with_source(path)
    assert table["kr per år"].to_pylist() == [amount, None]
    assert raw.counts["cells left empty below a merged number", "kr per år"] == 1
    assert deliveries.read(path, {"sted": "text", "kr per år": "number"})["kr per år"] == [amount, None]


@pytest.mark.parametrize(
    ("heading", "kind", "expected"),
    [("År", "integer", 8), ("sak_id", "integer", 8), ("skolenr", "integer", 8), ("trinn", "text", "8")],
)
def test_a_merged_number_that_labels_its_rows_is_repeated(deliveries, tmp_path, heading, kind, expected):
    path = with_a_merged_cell(tmp_path / "shared.xlsx", heading, 8)
    columns = {"sted": "text", "x": {"type": kind, "from": heading}}
    assert deliveries.read(path, columns)["x"] == [expected, expected]


@pytest.mark.parametrize(
    ("heading", "below"), [("Org.nr.", 8), ("Årstall", 8), ("Skole-ID", 8), ("timer_per_år", None)]
)
def test_the_heading_tells_a_merged_label_from_an_amount(tmp_path, heading, below):
    assert read_columns(with_a_merged_cell(tmp_path / "shared.xlsx", heading, 8))[heading] == [8, below]


@pytest.mark.parametrize(
    ("heading", "below"), [("trinn", 8), ("Lønnstrinn", 8), ("Fakturabeløp", None), ("Pris (kr)", None)]
)
def test_a_merged_number_in_the_first_column_is_repeated_unless_it_is_an_amount(tmp_path, heading, below):
    with_merges(
        path := tmp_path / "shared.xlsx", [[heading, "klasse"], [8, "A"], [None, "B"]], [(1, 0, 2, 0)]
    )
    assert read_columns(path)[heading] == [8, below]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_merges_are_found_however_their_xml_is_written(tmp_path, encoding):
    with_merges(path := tmp_path / "inline.xlsx", ROWS, [(1, 0, 2, 0)])
    prefixed = "<x:mergeCell xmlns:x='y'\n ref = 'A2:A3' />"
    rewrite(
        path,
        "xl/worksheets/sheet1.xml",
        lambda xml: xml.replace('<mergeCell ref="A2:A3"/>', prefixed).encode(encoding),
    )
    assert read_columns(path)["sted"] == ["Oslo", "Oslo"]


def with_format(path, heading, numbers, form):
    if path.suffix == ".xls":
        book = xlwt.Workbook()
        sheet, style = book.add_sheet("Ark"), xlwt.easyxf(num_format_str=form)
        for row, value in enumerate([heading, *numbers]):
            sheet.write(row, 0, value, style)
        book.save(path)
    elif path.suffix == ".xlsb":
        as_xlsb(path, {"Om": None, "Ark": [[cell] for cell in (heading, *numbers)]}, form=form)
    else:
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet().write_column(
                0, 0, [heading, *numbers], book.add_format({"num_format": form})
            )
    return path


def with_shown_texts(path, numbers, texts):
    cells = "".join(
        f'<table:table-row><table:table-cell office:value-type="float" office:value="{number:g}">'
        f"<text:p>{text}</text:p></table:table-cell></table:table-row>"
        for number, text in zip(numbers, texts, strict=True)
    )
    as_ods(path, {"Ark": [["x"]]})
    rewrite(path, "content.xml", lambda xml: xml.replace("</table:table>", f"{cells}</table:table>"))
    return path


@pytest.mark.parametrize("seed", range(20))
def test_a_random_format_gives_text_what_it_shows_and_a_number_what_is_stored(deliveries, tmp_path, seed):
    chance = random.Random(seed)
    digits, decimals = chance.randint(1, 4), chance.randint(1, 3)
    numbers = [chance.randrange(1000) / 10 ** chance.randint(0, decimals) for _ in range(30)]
    shown = [f"{number:0{digits + 1 + decimals}.{decimals}f}" for number in numbers]
    mark = chance.choice(".,")
    for path in (
        with_format(tmp_path / "a.xlsx", "x", numbers, f"{'0' * digits}.{'0' * decimals}"),
        with_shown_texts(tmp_path / "a.ods", numbers, [text.replace(".", mark) for text in shown]),
    ):
        assert deliveries.read(path, {"x": "text"})["x"] == shown
        assert deliveries.read(path, {"x": "number"})["x"] == numbers


@pytest.mark.parametrize(
    ("name", "form", "stored", "expected"),
    [
        ("a.xls", "0.000", [47.11, 75], ["47.110", "75.000"]),
        ("a.xlsb", "0.000", [47.11, 75], ["47.110", "75.000"]),
        ("a.xlsb", "0000", [301, 1103], ["0301", "1103"]),
        ("a.xlsx", "#.000", [47.11], ["47.110"]),
        ("a.xlsx", "0.000_ ;[Red]-0.000\\ ", [47.11], ["47.110"]),
        ("a.xlsx", '00"."000', [1110, 47110], ["01110", "47110"]),
    ],
)
def test_a_code_keeps_the_zeros_that_it_shows(tmp_path, name, form, stored, expected):
    assert read_columns(with_format(tmp_path / name, "kode", stored, form)) == {"kode": expected}


@pytest.mark.parametrize(
    ("stored", "expected"), [([1.11, 47.1], ["01.110", "47.100"]), ([1110, 47100], ["01110", "47100"])]
)
def test_codes_in_an_ods_keep_their_zeros_under_any_name(tmp_path, stored, expected):
    assert read_columns(with_shown_texts(tmp_path / "a.ods", stored, ["01.110", "47.100"])) == {"x": expected}


@pytest.mark.parametrize("heading", ["kommunenr", "Kommune", "elevnummer"])
def test_an_identifier_does_not_get_the_decimals_of_its_format(tmp_path, heading):
    path = with_format(tmp_path / "a.xlsx", heading, [301, 1103], "0.00")
    assert pq.read_table(to_inndata(path)).to_pydict() == {heading: ["301", "1103"]}


def test_a_format_neither_rounds_a_code_nor_lengthens_an_identifier(tmp_path):
    path = with_format(tmp_path / "a.xlsx", "varekode", [47.1, 47.1234, 912345678], "0.00")
    assert read_columns(path) == {"varekode": ["47.10", "47.1234", "912345678"]}


@pytest.mark.parametrize("heading", ["vare_nr", "Vare.nr."])
def test_an_import_shows_a_code_alike_under_each_spelling_of_its_heading(tmp_path, heading):
    path = with_format(tmp_path / "a.xlsx", heading, [47.11], "0.000")
    assert imported(path, tmp_path) == {"vare_nr": ["47.110"]}


def test_a_code_list_in_a_sheet_has_the_codes_that_it_shows(tmp_path):
    path = with_format(tmp_path / "a.xlsx", "x", [47.11], "0.000")
    codes = with_format(tmp_path / "koder.xlsx", "lovlig", [47.11, 10], "0.000")
    assert pq.read_table(to_inndata(path, codes={"x": codes})).to_pydict() == {"x": ["47.110"]}


def test_a_pseudonym_does_not_depend_on_the_format(deliveries, tmp_path):
    columns, options = {"x": {"type": "text", "pseudonymise": True}}, {"key": load_key(new_keyset())}
    plain, shown = (
        deliveries.read(with_format(tmp_path / "a.xlsx", "x", [17, 47.11], form), columns, options=options)
        for form in ("General", "0.000")
    )
    assert plain == shown


def test_a_postcode_does_not_get_the_decimals_of_its_format(deliveries, tmp_path):
    path = with_format(tmp_path / "a.xlsx", "postnr", [301], "0.00")
    assert deliveries.read(path, {"postnr": "postcode"})["postnr"] == ["0301"]
    assert pq.read_table(to_inndata(path)).to_pydict() == {"postnr": ["0301"]}


@pytest.mark.parametrize(
    ("name", "form", "stored", "expected"),
    [
        ("a.xlsx", "0.0 h", 7.5, 7.5),
        ("a.xlsx", "General m", 12, 12),
        ("a.xlsx", "#,##0.00 SEK;-#,##0.00 SEK", 1200, 1200),
        ("a.xlsx", "0 dager", 70, 70),
        ("a.xlsx", "mm:ss.00", 0.5, "12:00:00"),
        ("a.xlsx", "hh:00", 0.5, "12:00:00"),
        ("a.xlsx", "h:mm AM/PM", 100.5, "100 days, 12:00:00"),
        ("a.xlsx", 20, 1, "1 day, 0:00:00"),
        ("a.xlsx", "h:mm", 45322.5, datetime(2024, 1, 31, 12)),
        ("a.xlsx", "mmm", 45322, date(2024, 1, 31)),
        ("a.xls", "h:mm", 1.5625, "1 day, 13:30:00"),
        ("a.xls", "#,##0 m²", 1200, 1200),
        ("a.xlsb", "h:mm", 1.5625, "1 day, 13:30:00"),
        ("a.xlsb", "#,##0 m²", 1200.25, 1200.25),
        ("a.xlsb", "0.0 h", 0.123, 0.123),
    ],
)
def test_a_unit_or_a_sum_of_hours_is_no_date(tmp_path, name, form, stored, expected):
    assert read_columns(with_format(tmp_path / name, "x", [stored], form)) == {"x": [expected]}


@pytest.mark.parametrize("name", WRITERS)
def test_the_declared_names_choose_the_sheet(deliveries, tmp_path, name):
    read_me = [["Kolonne", "Betyr"], ["sted", "Kommunen"], ["antall", "Elever"]]
    WRITERS[name](tmp_path / name, {"Les meg": read_me, "Tall": ROWS})
    assert deliveries.read(tmp_path / name, {"sted": "text", "antall": "integer"}) == PLACES


@pytest.mark.parametrize("other", [["a", "b", "c"], ["a", "b", "x"]])
def test_no_sheet_is_chosen_if_another_has_most_of_the_names(tmp_path, other):
    WRITERS["shared.xlsx"](tmp_path / "a.xlsx", {"Vår": [list("abc"), [1, 2, 3]], "Høst": [other, [4, 5, 6]]})
    with pytest.raises(DataError, match="several sheets"):
        read_columns(tmp_path / "a.xlsx", keep=list("abc"))


@pytest.mark.parametrize("seed", range(12))
def test_each_data_set_of_a_random_transport_file_comes_back(tmp_path, monkeypatch, seed):
    chance, data_sets = random.Random(seed), {}
    for number in range(chance.randint(2, 4)):
        rows = range(chance.randint(1, 50))
        data_sets[f"T{number}" + "_LANGT_NAVN" * (seed % 2)] = {
            "navn": ["x" * chance.randint(1, 90) for _ in rows],
            **{f"v{at}": [chance.randint(0, 999) + 0.5 for _ in rows] for at in range(chance.randint(0, 5))},
        }
    path = write_data_sets(tmp_path / "a.xpt", data_sets, version=8 if seed % 2 else 5)
    monkeypatch.setattr("inndata.data.readers.statistical.transport._BLOCK_BYTES", chance.choice([80, 8000]))
    with pytest.raises(DataError, match=f"holds {len(data_sets)} data sets.*It has: {', '.join(data_sets)}"):
        read_columns(path)
    for name, columns in data_sets.items():
        assert read_columns(path, member=name.lower()) == columns


def test_a_processor_does_not_name_the_data_sets(monkeypatch):
    monkeypatch.setenv("INNDATA_SOURCE", "skatt")
    with pytest.raises(DataError, match=r"`member`\. The supplier can tell you their names\.$"):
        read_columns(SAMPLES / "xpt-members.xpt")


@pytest.mark.parametrize("version", [114, 117])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_old_stata_file_is_read_in_either_encoding(tmp_path, version, encoding):
    def stored(text):
        return text.encode(encoding).decode("latin-1")

    texts = ["Oslo", "på", "5 € for “Ål”"]
    frame = pd.DataFrame({"sted": list(map(stored, texts))})
    frame.to_stata(
        path := tmp_path / "a.dta", version=version, write_index=False, variable_labels={"sted": stored("Bø")}
    )
    table, raw = read_with_source(path)
    assert table["sted"].to_pylist() == texts
    assert raw.metadata() == {"labels": {"sted": "Bø"}}


def test_a_value_label_in_an_old_stata_file_is_decoded():
    table, _ = read_with_source(SAMPLES / "stata-label.dta")
    assert json.loads(table.field("v").metadata[b"value_labels"]) == {"0": "ja", "1": "“vet ikke”"}


def test_gzip_is_unpacked_whatever_its_name(tmp_path):
    pq.write_table(pa.table(PLACES), parquet := io.BytesIO())
    for name, content in {
        "a.csv": "sted;antall\nOslo;1\nBodø;2\n".encode(),
        "a.pq": parquet.getvalue(),
    }.items():
        (tmp_path / name).write_bytes(gzip.compress(content))
        assert read_columns(tmp_path / name) == PLACES


@pytest.mark.parametrize("zone", ["Europe/Oslo", "America/New_York", "Australia/Sydney"])
def test_local_times_of_any_year_come_back(zone):
    chance = random.Random(zone)
    times = [datetime(2030, 1, 1, 12) + timedelta(chance.randrange(30_000)) for _ in range(200)]
    instants = in_zone(pa.array([*times, None]), zone)
    assert instants.to_pylist() == [*(time.replace(tzinfo=ZoneInfo(zone)) for time in times), None]
    assert as_local(instants).to_pylist() == [*times, None]


def test_a_late_time_is_held_to_its_bound_and_to_the_change_of_clocks(deliveries):
    column = {"type": "datetime", "time_zone": "Europe/Oslo", "minimum": "2040-07-01 12:00"}
    content = "tid\n2040-07-01 11:59\n2040-07-01 12:00\n2040-10-28 02:30\n9999-12-31 23:59\n"
    read = deliveries.read(content, {"tid": column}, max_bad_rows="100%")
    assert read["tid"] == [datetime(2040, 7, 1, 12, tzinfo=OSLO), datetime(9999, 12, 31, 23, 59, tzinfo=OSLO)]


def test_a_date_with_a_zone_is_the_day_that_is_written(deliveries):
    days = ["2026-01-31T00:00:00.000Z", "2026-01-31 00:00:00+01", "2026-01-31-05:00", "31.01.2026"]
    content = "\n".join(["dag", *days, "2026-01-30T23:00:00Z", "2026-01-31-01"])
    assert deliveries.read(content, {"dag": "date"}, max_bad_rows="100%")["dag"] == [date(2026, 1, 31)] * 4


def test_only_a_number_that_json_stores_is_exact_with_any_exponent(deliveries):
    content = '[{"x": 1.5E+10}, {"x": "1.6E+10"}, {"x": 2.5E-1}]'
    columns = {"x": {"type": "decimal", "decimals": 2}}
    assert deliveries.read(content, columns, "f.json", max_bad_rows="100%")["x"] == [
        15 * 10**9,
        Decimal("0.25"),
    ]


@pytest.mark.parametrize("word", ["marked", "junior", "mail", "desimal", "novelle", "separat"])
def test_a_word_that_begins_as_a_month_is_no_date(deliveries, word):
    assert read_columns(deliveries.file(f"x\n1 {word} 2026\n")) == {"x": [f"1 {word} 2026"]}


def test_each_month_is_read_by_its_whole_and_its_short_name(deliveries):
    norwegian = "januar februar mars april mai juni juli august september oktober november desember"
    english = "January February March April May June July August September October November December"
    names = [name[:length] for length in (3, 9) for name in f"{norwegian} {english}".split()]
    content = "".join(f"1. {name} 2026\n" for name in names)
    assert [day.month for day in read_columns(deliveries.file(f"x\n{content}"))["x"]] == [*range(1, 13)] * 4
