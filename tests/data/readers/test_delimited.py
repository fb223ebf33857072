"""Quotes, headers and the rows around a table, in text files and sheets."""

import csv
import io
import random

import openpyxl
import pytest

from inndata.contract import limits
from inndata.contract.errors import DataError
from tests.support.raw_tables import read_with_source

PLACES = {"sted": ["Oslo", "Bodø"], "antall": [1, 2]}
TABLE = "sted;antall\nOslo;1\nBodø;2\n"
TWO_ROWS = "sted;Menn;;Kvinner;\n;heltid;deltid;heltid;deltid\nOslo;1;2;3;4\nBodø;5;6;7;8\n"
MIXED = TABLE.encode("cp1252") + "Våler;3\n".encode()
BACKSLASHES = 'id,tekst\n1,"rør 5\\""\n2,C:\\temp\n3,"rør 7\\""\n4,a\\,b\n'


@pytest.fixture
def read(tmp_path):
    def read(content, as_sheet=False, **options):
        path = tmp_path / ("a.xlsx" if as_sheet else "a.csv")
        if as_sheet:
            book = openpyxl.Workbook()
            for line in content.splitlines():
                book.active.append(
                    [int(cell) if cell.isdigit() else cell or None for cell in line.split(";")]
                )
            book.save(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table, raw = read_with_source(path, **options)
        read.counts = {
            (what if not column else f"{what} in {column}"): n for (what, column), n in raw.counts.items()
        }
        return table.to_pydict()

    return read


@pytest.fixture(params=[7, 64, limits.BATCH_BYTES], ids=lambda size: f"{size}-byte batches")
def any_batch_size(request, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", request.param)
    monkeypatch.setattr("inndata.data.readers.delimited._BYTES_FOR_EACH_COLUMN", 0)


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('id, navn\n1, "Ask"\n2, "Eik, Or" \n', {}, {"id": [1, 2], "navn": ["Ask", "Eik, Or"]}),
        ('id, navn\n1, "Sult" av Li\n', {}, {"id": [1], "navn": ['"Sult" av Li']}),
        (
            BACKSLASHES,
            {"quotes": "backslash"},
            {"id": [1, 2, 3, 4], "tekst": ['rør 5"', "C:\\temp", 'rør 7"', "a,b"]},
        ),
        ('id\ttittel\n1\t"Sult" av Li\n', {"quotes": "none"}, {"id": [1], "tittel": ['"Sult" av Li']}),
        ('"Uttak for mai\n' + TABLE, {}, PLACES),
        ('"Uttak\nfor mai"\n' + TABLE, {"header_row": 2}, PLACES),
        (TABLE.replace("\n", "\r"), {}, PLACES),
        (",navn\nOslo,Ola\nBergen,Kari\n", {}, {"column_1": ["Oslo", "Bergen"], "navn": ["Ola", "Kari"]}),
        (",0,1\n0,5,6\n", {}, {"column_1": [0], "0": [5], "1": [6]}),
        ('"sted";"antall"\n"1";"Oslo";1\n"2";"Bodø";2\n', {}, {"column_1": [1, 2], **PLACES}),
        ("Rapport for mai\nsted, antall\nOslo, 1\nBodø, 2\n", {}, PLACES),
        ("navn\nLi, Kari\nAas, Per\n", {}, {"navn": ["Li, Kari", "Aas, Per"]}),
        ("Rapport;Salg\nPeriode;Mai\n\n" + TABLE, {"keep": ["Sted", "antall"]}, PLACES),
        ("Rapport;Salg\nPeriode;Mai\n" + TABLE, {"keep": ["sted"]}, {"sted": PLACES["sted"]}),
        ("a,b;c\n1,2;3\n", {"keep": ["c"]}, {"c": [3]}),
        ("merknad\n" * 249 + TABLE, {"header_row": 250}, PLACES),
        ("merknad\n" * 249 + TABLE, {"keep": ["sted", "antall"]}, PLACES),
        ("\n" * 300 + TABLE, {}, PLACES),
        ("Oslo;1\nBodø;2\n", {"names": ["sted", "antall"]}, PLACES),
        ("Oslo;1;\nBodø;2;\n", {"names": ["sted", "antall"]}, PLACES),
        (TABLE, {"names": ["sted", "antall"]}, PLACES),
        ("Tittel\nby;n\nOslo;1\nby;n\nBodø;2\n", {"names": ["sted", "antall"], "header_row": 2}, PLACES),
        ("Uttak,laget i dag, 2. mai\na;b\n1,5;8,5\n", {}, {"a": [1.5], "b": [8.5]}),
        (
            "a;b\nx;\ny;2\n;\nc;d\nz;3\n",
            {"header_row": 1, "notes": "drop"},
            {"a": ["x", "y"], "b": [None, 2]},
        ),
        ("1,5\n2,5\n", {"names": ["x"]}, {"x": [1.5, 2.5]}),
        (TABLE + "Kilde: SSB\n\nMerk: foreløpig; se side 2; og 3\n", {"notes": "drop"}, PLACES),
        (TABLE + "\nForeløpige", {"notes": "drop"}, PLACES),
        (TABLE + "Tallene er foreløpige\n", {"notes": "drop"}, PLACES),
        (TABLE + "Kilde: SSB", {"notes": "drop"}, PLACES),
        ("navn\nSÃO TOMÉ\n".encode("cp1252"), {}, {"navn": ["SÃO TOMÉ"]}),
        (MIXED, {"encoding": "cp1252"}, {"sted": ["Oslo", "Bodø", "VÃ¥ler"], "antall": [1, 2, 3]}),
        ('svar\nja\n""\n\nnei\n', {}, {"svar": ["ja", None, "nei"]}),
        ("andel,endring\n.5,+3\n1.5,-2\n", {}, {"andel": [0.5, 1.5], "endring": [3, -2]}),
        (
            "land,tlf\n+47,+4712345678\n+46,12345678\n",
            {},
            {"land": ["+47", "+46"], "tlf": ["+4712345678", "12345678"]},
        ),
        (
            "a;b;c\n1;x;..\n..;..;..\n#DIV/0!;y;..\n",
            {},
            {"a": [1, None, None], "b": ["x", "..", "y"], "c": [".."] * 3},
        ),
        ("a;b\n1;-\n-9;x\n", {"missing": ["-", -9]}, {"a": [1, None], "b": [None, "x"]}),
        ("a;b\n9;9\n", {"missing": {"A": 9}}, {"a": [None], "b": [9]}),
        (
            "a,b,c,d\n0.30000000000000004,1234567890123.4567,1.000000000000000056e-01,1.0e-400\n1,1,1,1\n",
            {},
            {
                "a": [0.1 + 0.2, 1],
                "b": ["1234567890123.4567", "1"],
                "c": [0.1, 1],
                "d": ["1.0e-400", "1"],
            },
        ),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_text_files_are_read_rightly(read, content, options, expected):
    assert read(content, **options) == expected


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (BACKSLASHES, {}, 'line 2: a quote is not closed.*`quotes` to "backslash"'),
        ('id,tekst\n1,"en\n2,"to"\n3,"tre"\n', {}, "line 2: a quote is not closed"),
        ('id\ttittel\r\n1\tx\r\n2\t"Sult" av Li\r\n', {}, 'line 3: .*text follows a closing quote.*"none"'),
        ('"id,navn\n1,Ask\n', {}, "line (1|2)"),
        (
            "navn,sted\nAsk,Oslo\nEik,Bodø,x,y\nOr,Moss,x,z\nAlm,Hamar,x,w\n",
            {},
            "line 3: the row has 4 cells, not 2",
        ),
        (
            '"id","merke","ja","nei"\n"1","a:1;b:2;"\n"2","a:3;b:4;"\n',
            {},
            "line 2: the row has 2 cells, not 4",
        ),
        ("id,merke,ja,nei\nx,a;b;c\ny,d;e;f\nz,g;h;i\n", {}, "line 2: the row has 2 cells, not 4"),
        ('a,b\n"x\ny",1\n\nz\n', {}, "line 5: the row has 1 cell, not 2.*`notes`"),
        ("a,b\n1,2\n3\n4,5\n", {"notes": "drop"}, "line 3: the row has 1 cell"),
        (TABLE + "Mo i Ra", {"notes": "drop"}, "line 4: the row has 1 cell.*cut off"),
        (TABLE + "Moss\n", {"notes": "drop"}, "line 4: the row has 1 cell.*cut off"),
        (
            "a;b;c\nx;1;2\ny;3;4\nz;5\n\nKilde: SSB\n",
            {"notes": "drop"},
            "line 4: the row has 2 cells.*cut off",
        ),
        (TABLE.replace("\n", "\r\r\n") + "Mos", {"notes": "drop"}, "line 7: the row has 1 cell.*cut off"),
        (TABLE + "Sum;3\nMoss;\n", {"totals": "drop"}, "row 4 of the data: .* note.*`notes`"),
        (MIXED, {}, "some text in UTF-8 and some in Windows-1252.*`encoding`"),
        ('"id","andel"\n"1",1,5\n"2",2,5\n', {}, "line 2: the row has 3 cells, not 2.*`names`"),
        ("1.5e+00,2.5e+00\n3.5e+00,4.5e+00\n", {}, "figures where the columns' names.*`names`"),
        ("Oslo,2020\nBodø,2021\nMoss,2020\n", {}, "figures where the columns' names"),
        ("Rapport for mai\nnavn, sted\nOla, Oslo\n", {}, "title above a table.*`header_row`"),
        ("merknad\n" * 249 + TABLE, {}, "line 250: a table seems to begin here.*`header_row`"),
        ("Varer på lager\nmelk 1 l\nost|gul\nsmør|salt\n", {}, "name of the only column"),
        ("Uttak,laget i dag\ndybde\n1.5\n2.5\n", {}, "line 2: .*`header_row` to 2"),
        (TABLE, {"header_row": 9}, "line 9: there is nothing there"),
        (TABLE, {"names": ["a", "b", "c"]}, "has 2 cells in its first row of data, and `names` has 3"),
        ("x;y\n1;2\n3;4\n", {"names": ["a", "b"]}, "seems to have a header.*`header_row`"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_text_files_in_doubt_are_refused_with_the_option(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("as_sheet", [False, True])
class TestRowsAroundTheTable:
    @pytest.mark.parametrize(
        ("content", "message"),
        [
            ("Rapport;Salg\nPeriode;Mai\n;\n" + TABLE, "4: a table seems to begin here.*`header_row`"),
            ("Rapport:;Salg\nPeriode:;Mai\n" + TABLE, "3: a table seems to begin here"),
            ("sted;a;b\n;-;-\nOslo;1;2\n", "second row of headings, or of units"),
            (TWO_ROWS, r"second row of headings.*`header_row` to \[1, 2\]"),
            (";Menn;;Kvinner;\nsted;a;b;c;d\nOslo;1;2;3;4\n", r"`header_row` to \[1, 2\]"),
            (TABLE + ";\nKilde: eget register;\n;Foreløpige tall\n", "row 3 of the data: .* note.*`notes`"),
            (TABLE + "* Foreløpig;\n", "note below the table"),
            (TABLE + "Sum;3\n", "ends in a total.*`totals`"),
            (TABLE + "Total;3\nMoss;4\nTotal;4\n", "ends in a total"),
            (TABLE + "Sum;3\nMoss;4\n", "row 3 of the data is a total.*`totals`"),
            ("sted;antall\nI alt;3\nOslo;1\nBodø;2\n", "row 1 of the data is a total"),
            ("post;n\nLeie;10\nStrøm;20\nSum kostnader;30\n", "row 3 of the data is a total"),
            ("aar;sted;n\n2024;A;1\n2024;B;2\n2024;Sum;3\n", "row 3 of the data is a total"),
            (TABLE + "All;3\n", "row 3 of the data is a total"),
            (
                TABLE + "x;1\n" * 40 + ";\nTabell 2;\nvare;pris\nMelk;20\n",
                "row 44 of the data: another table",
            ),
            (TABLE + ";\n2026;\n" + TABLE, "row 3 of the data: .* title of another table"),
            (TABLE.replace("Oslo", ";kr\nOslo"), "second row of headings, or of units"),
            ("Kari;34;35\nOla;50;12\n", "figures where the columns' names"),
            ("Kari;NA;Oslo\nOla;20;Ski\nPer;30;Bodø\n", "figures where the columns' names"),
            (TABLE + "antall;sted\n3;Moss\n", "columns in another order"),
        ],
        ids=lambda value: value[-25:],
    )
    def test_doubt_is_refused(self, read, as_sheet, content, message):
        with pytest.raises(DataError, match=message):
            read(content, as_sheet)

    @pytest.mark.parametrize("label", ["Hele landet", "Landet", "Til sammen", "Ialt"])
    def test_a_row_for_the_whole_country_is_a_total_if_it_adds_up(self, read, as_sheet, label):
        for rows in (f"Oslo;10\nBodø;20\n{label};30\n", f"{label};30\nOslo;10\nBodø;20\n"):
            with pytest.raises(DataError, match="`totals`"):
                read(f"sted;antall\n{rows}", as_sheet)
            assert read(f"sted;antall\n{rows}", as_sheet, totals="drop")["antall"] == [10, 20]
        assert read(f"sted;antall\nOslo;10\n{label};31\n", as_sheet)["antall"] == [10, 31]

    @pytest.mark.parametrize("name", ["Kode", "code", "varekode"])
    def test_a_code_keeps_its_last_zero(self, read, as_sheet, name):
        assert read(f"{name};antall\n1.10;1\n2.20;2\n", as_sheet)[name] == ["1.10", "2.20"]

    def test_each_skipped_row_and_mark_is_counted(self, read, as_sheet):
        content = (
            "Tittel;\n;\nsted;antall\nOslo;1\n;\nOslo i alt;1\nsted;antall\nBodø;2\nMoss;..\nTotal;2\n"
            "Sum;3\n;\nKilde: SSB;\n"
        )
        assert read(content, as_sheet, totals="drop") == {
            "sted": ["Oslo", "Bodø", "Moss"],
            "antall": [1, 2, None],
        }
        assert read.counts == {
            "rows of titles skipped": 1,
            "empty rows skipped": 3,
            "repeated headers skipped": 1,
            "rows of totals skipped": 3,
            "rows of notes skipped": 1,
            "missing-value marks read as null in antall": 1,
        }

    def test_options_settle_them(self, read, as_sheet):
        joined = read(TWO_ROWS, as_sheet, header_row=[1, 2])
        assert list(joined) == ["sted", "Menn heltid", "Menn deltid", "Kvinner heltid", "Kvinner deltid"]
        assert joined["Kvinner heltid"] == [3, 7]
        with_note = TABLE + ";\nKilde;\n"
        assert read(with_note, as_sheet, notes="drop") == PLACES
        assert read(with_note, as_sheet, notes="keep")["sted"] == ["Oslo", "Bodø", "Kilde"]
        assert read(TABLE + "Sum;3\n", as_sheet, totals="keep")["antall"] == [1, 2, 3]

    def test_only_rows_that_add_up_are_dropped_as_totals(self, read, as_sheet):
        firms = "firma;n\nEquinor;10\nSum Regnskap AS;3\nAker;20\nBygg Total;8\nSum;41\n"
        assert read(firms, as_sheet, totals="drop")["n"] == [10, 3, 20, 8]
        damage = "skade;id;n\nDelvis;1;10\nDelvis;2;20\nTotal;3;300\nDelvis;4;7\nSum;;337\n"
        assert read(damage, as_sheet, totals="drop")["n"] == [10, 20, 300, 7]
        groups = "fylke;sted;n\nA;a;1\nA;b;2\nA;Total;3\nB;c;4\nB i alt;;4\nAlle;;7\n"
        assert read(groups, as_sheet, totals="drop")["n"] == [1, 2, 4]
        assert read("sted;antall\nTotal;3\nOslo;1\nBodø;2\n", as_sheet, totals="drop") == PLACES

    def test_a_second_table_and_a_ruled_line_can_be_left_out(self, read, as_sheet):
        assert (
            read(TABLE + ";\nTabell 2;\nvare;pris\nMelk;20\n", as_sheet, notes="drop", header_row=1) == PLACES
        )
        assert read.counts == {"empty rows skipped": 1, "rows of notes skipped": 3}
        assert read(TABLE.replace("Oslo", "----;--\nOslo"), as_sheet, header_row=[1, 2]) == PLACES

    def test_a_firm_named_total_and_a_last_row_with_one_cell_are_data(self, read, as_sheet):
        assert read(TABLE + "Total;7\nSki;4\nMoss;\n", as_sheet)["antall"] == [1, 2, 7, 4, None]
        assert read.counts == {}


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("as_sheet", [False, True])
def test_a_column_with_no_heading_keeps_its_place_when_its_first_value_comes_late(read, as_sheet):
    assert list(read("a;;b\n" + "1;;2\n" * 30 + "1;x;2\n", as_sheet)) == ["a", "column_2", "b"]


def test_the_hint_about_the_separator_is_not_counted_as_an_empty_row(read):
    assert (read("sep=;\n" + TABLE), read.counts) == (PLACES, {})
    assert (read("sep=;\n\n" + TABLE), read.counts) == (PLACES, {"empty rows skipped": 1})


def test_thousands_of_rows_that_each_follow_an_empty_row_and_look_like_titles_are_read(read):
    assert len(read(TABLE + "\nMoss;\n" * 5000 + "Ski;4\n", header_row=1)["sted"]) == 5003


def random_rows(chance):
    names = [f"kolonne{letter}" for letter in "abcde"[: chance.randint(2, 5)]]
    pieces = ["\r\n", *'ø 1,;|\t\n"\\']

    def cell():
        return "x" + "".join(chance.choices(pieces, k=chance.randint(0, 5))) + "x"

    return [names, *([cell() for _ in names] for _ in range(chance.randint(1, 40)))]


def columns_of(rows):
    return {name: list(cells) for name, *cells in zip(*rows, strict=True)}


def as_csv(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.usefixtures("any_batch_size")
def test_any_text_that_the_csv_module_writes_comes_back(read):
    for seed in range(40):
        chance = random.Random(seed)
        rows, has_backslashes = random_rows(chance), seed % 3 == 0
        dialect = {"escapechar": "\\", "doublequote": False} if has_backslashes else {}
        quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, *[csv.QUOTE_NONE] * has_backslashes])
        text = as_csv(rows, delimiter=chance.choice(",;\t|"), quoting=quoting, **dialect)
        content = text.encode(chance.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"]))
        assert read(content, quotes="backslash" if has_backslashes else None) == columns_of(rows), seed


def test_with_one_quote_or_separator_damaged_it_agrees_with_the_strict_reader_or_refuses(read):
    agreed = 0
    for seed in range(600):
        chance = random.Random(seed)
        delimiter = chance.choice(",;\t|")
        text = as_csv(random_rows(chance), delimiter=delimiter, quoting=chance.choice([0, csv.QUOTE_ALL]))
        start = text.index("\n") + 1
        if chance.random() < 0.6:
            at = chance.choice([at for at in range(start, len(text)) if text[at] in (delimiter, '"')])
            text = text[:at] + text[at + 1 :]
        else:
            at = chance.randrange(start, len(text))
            text = text[:at] + chance.choice([delimiter, '"']) + text[at:]
        try:
            ours = read(text)
        except DataError:
            continue
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        rows = [[cell.strip() or None for cell in row] for row in rows if any(map(str.strip, row))]
        width = len(rows[0])
        assert not any(any(row[width:]) for row in rows), seed
        assert ours == columns_of([row[:width] for row in rows]), seed
        agreed += 1
    assert agreed > 20


def test_types_and_counts_are_the_same_for_any_batch_size(read, monkeypatch):
    monkeypatch.setattr("inndata.data.readers.delimited._BYTES_FOR_EACH_COLUMN", 0)
    cells = [
        ["1", "-0", "+3", "1 234", "1.234", "1,5", ".5", "0301", "9007199254740993", "1e+5", "NA", ".."],
        ["2024-01-31", "2024-01-31T09", "2024-01-31 09:05", "01/02/2024", "13/02/2024", "1.2.2024", "."],
        ["true", "FALSE", "1", "x", ""],
    ]
    for seed in range(120):
        chance = random.Random(seed)
        choices = [chance.sample(kind, chance.randint(1, 3)) for kind in chance.choices(cells, k=3)]
        content = "a;b;c\n" + "".join(";".join(map(chance.choice, choices)) + "\n" for _ in range(6))
        results = []
        for size in (5, 40, 4000):
            monkeypatch.setattr(limits, "BATCH_BYTES", size)
            try:
                results.append(repr((read(content, header_row=1), sorted(read.counts.items()))))
            except DataError as error:
                results.append(error.remedy)
        assert len(set(results)) == 1, content


def random_table(chance, headings, has_figures):
    def cell(column):
        return str(chance.randint(1, 99)) if has_figures and column else "".join(chance.choices("bcdfg", k=4))

    rows = [[cell(column) for column in range(len(headings))] for _ in range(chance.randint(2, 12))]
    return [headings, *rows]


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("seed", range(24))
def test_a_random_second_table_is_refused_or_left_out(read, seed):
    chance, has_figures, has_same_header = random.Random(seed), seed % 2, seed % 4 < 2
    width = chance.randint(2, 4)
    first = random_table(chance, ["post", "en", "to", "tre"][:width], has_figures)
    headings = first[0] if has_same_header else ["vare", "fire", "fem", "seks"][:width]
    titles = [["Kontor"], ["Andre halvår"]][: chance.randint(1, 2)]
    top = chance.choice([[], [["Reiser"], []]])
    between = [*[[]] * chance.randint(1, 2), *titles, *[[]] * chance.randint(0, 1)]
    rows = [*top, *first, *between, *random_table(chance, headings, has_figures)]
    as_sheet, least_width = chance.random() < 0.3, chance.choice([0, width])
    content = "".join(";".join(row + [""] * (least_width - len(row))) + "\n" for row in rows)
    with pytest.raises(DataError, match=r"table (seems to begin here|begins there)"):
        read(content, as_sheet)
    found = read(content, as_sheet, notes="drop", keep=first[0])
    assert {name: list(map(str, cells)) for name, cells in found.items()} == columns_of(first)


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize("gap", ["", ";\n"])
def test_the_pages_of_a_report_are_one_table(read, gap):
    assert read(gap.join(["Elever;\n" + TABLE] * 2), notes="drop")["antall"] == [1, 2, 1, 2]
    assert read.counts["rows of titles skipped"] == 2


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Elever, side 1;\n", "Elever, side 2;\n"),
        ("Elever;\n", "Elever (forts.);\n"),
        ("Elever;\n", "Page 1 of 2;\n;\nElever;\n"),
        ("", "Side 2 av 2;\n"),
    ],
)
def test_a_numbered_page_is_not_dropped_as_another_table(read, first, second):
    content = f"{first}{TABLE};\n{second}{TABLE};\nKilde: SSB;\n"
    assert read(content, notes="drop")["antall"] == [1, 2, 1, 2]


@pytest.mark.usefixtures("any_batch_size")
def test_the_count_of_pages_at_the_foot_of_each_is_no_row(read):
    assert read(f"{TABLE}Side 1 av 2;\n{TABLE}Side 2 av 2;\n")["antall"] == [1, 2, 1, 2]


def test_a_page_title_with_no_separators_needs_pad_and_is_never_dropped(read):
    content = f"Elever, side 1\n{TABLE}\nElever, side 2\n{TABLE}"
    with pytest.raises(DataError, match="`pad`"):
        read(content, notes="drop")
    assert read(content, notes="drop", pad=True)["antall"] == [1, 2, 1, 2]


def test_a_title_with_another_year_is_no_page(read):
    with pytest.raises(DataError, match="another table"):
        read(f"Elever 2025;\n{TABLE};\nElever 2026;\n{TABLE}")


@pytest.mark.usefixtures("any_batch_size")
def test_a_second_table_with_a_title_needs_no_gap_to_be_refused(read):
    with pytest.raises(DataError, match=r"row 3 of the data: .*title of another table"):
        read("sted;menn;kvinner\nOslo;1;2\nSki;3;4\nVarer;;\nvare;pris;mva\nMelk;20;3\n")


def test_a_row_of_unknown_figures_below_a_row_of_none_is_data(read):
    content = "sted;menn;kvinner\nOslo;1;2\nSki;;\nMoss;ukjent;ukjent\n"
    assert read(content)["sted"] == ["Oslo", "Ski", "Moss"]


@pytest.mark.usefixtures("any_batch_size")
@pytest.mark.parametrize(
    "content",
    [
        "navn;sted\nAsk;Oslo\nEik;\nOr;Ski\n".replace("\n", "\n\n"),
        "navn;sted\nAsk;Oslo\nEik;\n;\nOr;Ski\n",
        "navn;sted\nAsk;Oslo\n;\nEik;\nOr;Ski\n",
    ],
)
def test_a_row_of_text_with_one_cell_near_a_gap_need_not_be_a_title(read, content):
    assert read(content) == {"navn": ["Ask", "Eik", "Or"], "sted": ["Oslo", None, "Ski"]}


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quote", ['"', ""])
def test_row_numbers_from_r_get_a_column_in_a_wide_file(read, separator, quote):
    names = ["1", "2", "3"]
    lines = [[f"{quote}V{number}{quote}" for number in range(500)]]
    lines += [[f"{quote}{name}{quote}", *map(str, range(row, row + 500))] for row, name in enumerate(names)]
    found = read("".join(separator.join(line) + "\n" for line in lines))
    assert list(map(str, found.pop("column_1"))) == names
    assert found == {f"V{number}": [number, number + 1, number + 2] for number in range(500)}


@pytest.mark.parametrize("quote", ['"', ""])
def test_a_wide_header_that_lacks_its_last_name_is_not_shifted(read, quote):
    headings = ["sted", *(f"m{month}" for month in range(1, 12))]
    lines = [[f"{quote}{heading}{quote}" for heading in headings]]
    lines += [[f"{quote}{place}{quote}", *map(str, range(1, 13))] for place in ("Oslo", "Ski")]
    content = "".join(";".join(line) + "\n" for line in lines)
    with pytest.raises(DataError, match="the row has 13 cells, not 12"):
        read(content)
    assert read(content, names=[*headings, "m12"], header_row=1)["m1"] == [1, 1]


def test_a_wide_file_of_figures_with_a_decimal_comma_is_not_shifted(read):
    with pytest.raises(DataError, match="the row has 13 cells, not 12"):
        read(",".join("abcdefghijkl") + f"\n70{',5' * 11},25\n31{',6' * 11},75\n")


@pytest.mark.parametrize("between", ["\n", "\nYrker\n", ";;\nYrker;;\n"])
@pytest.mark.parametrize("years", ["2024;2025", "2022;2023"])
def test_a_second_table_may_have_years_for_headings(read, between, years):
    content = f"sted;2024;2025\nOslo;1;2\nSki;3;4\n{between}yrke;{years}\nlege;5;6\n"
    with pytest.raises(DataError, match="another table"):
        read(content)
    assert read(content, notes="drop") == {"sted": ["Oslo", "Ski"], "2024": [1, 3], "2025": [2, 4]}


def test_pad_is_not_advised_where_it_would_make_a_row_of_a_title(read):
    with pytest.raises(DataError, match="has 1 cell, not 2") as refusal:
        read("sted;antall\nOslo;1\nSki;2\n\nYrker\nyrke;2025\nlege;5\n")
    assert "`pad`" not in str(refusal.value)


@pytest.mark.parametrize(
    "labels", ["Skjema;Lønn\nKommune;Oslo\nAntall;2\n", "Skjema:;Lønn\nNr:;7\nAntall:;2\n"]
)
def test_labels_above_the_header_are_no_table(read, labels):
    assert read(f"{labels}\na;b;c;d\nx;1;2;3\ny;4;5;6\n")["d"] == [3, 6]


def test_a_wide_file_that_lacks_its_last_heading_is_not_shifted(read):
    with pytest.raises(DataError, match="the row has 13 cells, not 12"):
        read(";".join(["id", *"abcdefghijk"]) + f"\n1{';5' * 12}\n2{';6' * 12}\n")
