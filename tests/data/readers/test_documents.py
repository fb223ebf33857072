"""XML, JSON, JSON Lines and Avro, each read whole and in the smallest steps."""

import io
import json
import re
from datetime import date
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inndata import to_inndata
from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.contract.settings import variable_name
from inndata.data.keys import new_keyset
from inndata.data.readers.formats import raw_table
from inndata.data.readers.nested.json_files import Json
from tests.support.raw_tables import guessed_table
from tests.support.repos import PROJECT

CLEAN = {
    "sted": ["Bodø", "Oslo"],
    "k": ["1804", "0301"],
    "n": [1, None],
    "x": [1234.5, -2.0],
    "dag": [date(2024, 1, 31), date(2024, 2, 1)],
}
ROWS = pa.table(CLEAN).to_pylist()
XML = "".join("<r>" + "".join(f"<{k}>{v}</{k}>" for k, v in row.items() if v) + "</r>" for row in ROWS)
LINES = "\n".join(json.dumps(row, default=str, ensure_ascii=False) for row in ROWS)


def avro(types, rows):
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    fastavro.writer(buffer := io.BytesIO(), {"type": "record", "name": "r", "fields": fields}, rows)
    return buffer.getvalue()


DAY = {"type": "int", "logicalType": "date"}
SAVED = {
    "list.json": json.dumps(ROWS, default=str),
    "wrapped.json": json.dumps({"data": ROWS}, default=str, indent=1),
    "windows.json": json.dumps(ROWS, default=str, indent=2, separators=(",", " : "))
    .replace("\n", "\r\n")
    .encode("utf-16"),
    "lines.json": LINES.replace("\n", "\n\n"),
    "bom.jsonl": LINES.replace("\n", "\r\n").encode("utf-8-sig"),
    "ansi.ndjson": LINES.encode("cp1252"),
    "lists.json": json.dumps(CLEAN, default=str),
    "pandas.json": json.dumps({name: dict(enumerate(cells)) for name, cells in CLEAN.items()}, default=str),
    "a.xml": f'<?xml version="1.0" encoding="ISO-8859-1"?><a xmlns="urn:x">{XML}</a>'.encode("latin-1"),
    "wide.xml": f"<!-- x --><a>\n<b>{XML}</b>\n</a>".encode("utf-16"),
    "a.avro": avro({"sted": "string", "k": "string", "n": ["null", "long"], "x": "double", "dag": DAY}, ROWS),
}


@pytest.fixture(params=[limits.BATCH_BYTES, 24], ids=["whole", "streamed"])
def file_of(request, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", request.param)

    def file_of(content, name=None):
        path = tmp_path / (name or ("a.xml" if content.startswith("<") else "a.json"))
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return file_of


@pytest.fixture
def read(file_of):
    def read(content, name=None, **options):
        file = file_of(content, name)
        return pq.read_table(to_inndata(file, out=f"{file}.parquet", **options)).to_pydict()

    return read


def form(staff, buildings):
    people = "".join(f"<ansatt><navn>N{n}</navn><timer>{n + 10}</timer></ansatt>" for n in range(staff))
    return (
        "<skjema><info><enhet>A</enhet></info>"
        f"<data><omsetning>500</omsetning>{people}{'<bygg><areal>100</areal></bygg>' * buildings}</data>"
        "<sendt>Ja takk</sendt></skjema>"
    )


COUNTIES = {
    "a.xml": "<r><fylke><land><n>10</n></land><land><n>20</n></land><id>1</id></fylke>"
    "<fylke><id>2</id></fylke><fylke><land><n>5</n></land><id>3</id></fylke><aar>2026</aar></r>",
    "a.json": '{"fylke": [{"land": [{"n": 10}, {"n": 20}], "id": 1}, {"id": 2, "land": null},'
    '{"land": {"n": 5}, "id": 3}], "aar": 2026}',
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert repr(read(SAVED[name], name)) == repr(CLEAN)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"a": 1, "b": {"c": [1.50, "x", null]}}', {"a": [1], "b.c": ['[1.50, "x", null]']}),
        ('[{"a": null}, {}, null, {"a": 1}]', {"a": [None, None, None, 1]}),
        ('{"a": null}', {"a": [None]}),
        ('{"aar": [1, 2], "data": [{"a": 3}]}', {"aar": ["[1, 2]"], "a": [3]}),
        ('[{"a": 1}, {"a": "2"}]', {"a": ["1", "2"]}),
        ('[{"a": 1}, {"a": "NA"}, {"a": ""}]', {"a": [1, None, None]}),
        ('[{"a": null, "z": 1}, {"z": 2, "a": {"b": 3}}]', {"a.b": [None, 3], "z": [1, 2]}),
        ('[{"a": "x\\u0000y"}, {"a": "z"}]', {"a": ["x\0y", "z"]}),
        ('{"data": [{"a": 1}], "feil": []}', {"feil": ["[]"], "a": [1]}),
        ('{"links": [], "items": [{"a": 1}, {"a": 2}]}', {"links": ["[]", "[]"], "a": [1, 2]}),
        ('{"a": {"0301": 7, "4601": 2}}', {"index": ["0301", "4601"], "a": [7, 2]}),
        (
            '{"Oslo": {"2023": 1, "2024": 2}, "Bergen": {"2024": 4, "2023": 3}}',
            {"index": [2023, 2024], "Oslo": [1, 2], "Bergen": [3, 4]},
        ),
        ('{"a": {"1": 5, "0": 6}, "b": {"0": 8, "1": 7}}', {"a": [5, 6], "b": [7, 8]}),
        ('{"index": {"7": 1}}', {"index_2": [7], "index": [1]}),
        ('{"id": 7, "data": [{"a": 1}, {"a": 2, "id": 8}]}', {"/id": [7, 7], "a": [1, 2], "id": [None, 8]}),
        ("<r><n>1</n><n>2</n></r>", {"n": [1, 2]}),
        ("<r><n>1</n></r>", {"n": [1]}),
        ("<s><n>1</n><fylker>15,34</fylker></s>", {"n": [1], "fylker": ["15,34"]}),
        ("<s><a>2,035</a><b>2.035</b><c>2,035.5</c></s>", {"a": ["2,035"], "b": [2.035], "c": [2035.5]}),
        ("<r>Hei</r>", {"r": ["Hei"]}),
        (
            "<r><p/><p><a/><z>1</z></p><p><a><n>A</n></a></p></r>",
            {"a.n": [None, None, "A"], "z": [None, 1, None]},
        ),
        ("<r><p><t>Hei <b>du</b> der</t><n>1</n></p></r>", {"t": ["Hei du der"], "t.b": ["du"], "n": [1]}),
        ('<s><n>1</n><sum valuta="NOK">5</sum></s>', {"n": [1], "sum": [5], "sum.valuta": ["NOK"]}),
        ('<r><p id="1"><id>2</id></p></r>', {"/p/@id": [1], "id": [2]}),
        ("<s><kontakt><navn>K</navn></kontakt><f><n>1</n></f></s>", {"kontakt.navn": ["K"], "f.n": [1]}),
    ],
)
def test_a_name_follows_from_the_path(read, content, expected):
    assert list(read(content).items()) == list(expected.items())


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    ("shape", "outer"),
    [
        ("<rows>{}</rows>", {}),
        ("<s><periode>K4</periode>{}</s>", {"periode": "K4"}),
        ("<s><periode>K4</periode><vs>{}</vs></s>", {"periode": "K4"}),
        (
            '<s v="x"><info><n>A</n></info><d><m>B</m><vs>{}</vs></d></s>',
            {"v": "x", "info.n": "A", "d.m": "B"},
        ),
    ],
)
def test_a_list_has_the_same_columns_with_one_row_as_with_many(read, shape, outer, count):
    rows = '<v id="a"><orgnr>01</orgnr><adr><gate>G</gate></adr></v>' * count
    row = outer | {"id": "a", "orgnr": "01", "adr.gate": "G"}
    assert read(shape.format(rows)) == {name: [value] * count for name, value in row.items()}


@pytest.mark.parametrize("staff", [0, 1, 2])
@pytest.mark.parametrize("buildings", [0, 1, 2])
def test_every_form_of_a_kind_has_the_same_grain_or_is_refused(read, staff, buildings):
    content = form(staff, buildings)
    assert read(content, keep=["info.enhet", "data/omsetning"]) == {
        "info.enhet": ["A"],
        "data/omsetning": [500],
    }
    for rows in ("data/ansatt", "ansatt"):
        assert read(content, keep=["timer", "data/ansatt/navn", "/sendt"], rows=rows) == {
            "timer": [10, 11][:staff],
            "data/ansatt/navn": ["N0", "N1"][:staff],
            "/sendt": ["Ja takk"] * staff,
        }
    if max(staff, buildings) < 2:
        assert read(content)["data.omsetning"] == [500]
    else:
        with pytest.raises(DataError, match=r"repeats.*rows='data/(ansatt|bygg)'"):
            read(content)


@pytest.mark.parametrize("name", COUNTIES)
@pytest.mark.parametrize("rows", ["fylke/land", "land", "fylke.land"])
def test_the_rows_of_an_inner_group_carry_the_fields_of_their_ancestors(read, name, rows):
    table = read(COUNTIES[name], name, rows=rows)
    assert list(table.items()) == [("aar", [2026] * 3), ("fylke.id", [1, 1, 3]), ("n", [10, 20, 5])]


def test_each_line_and_each_avro_record_may_hold_rows(read):
    lines = [{"id": 1, "land": [10, 20]}, {"id": 2, "land": []}, {"id": 3, "land": [5]}]
    expected = {"id": [1, 1, 3], "land": [10, 20, 5]}
    assert read("\n".join(map(json.dumps, lines)), "a.jsonl", rows="land") == expected
    content = avro({"id": "int", "land": {"type": "array", "items": "int"}}, lines)
    assert read(content, "a.avro", rows="land") == expected
    assert read(content, "a.avro")["land"] == ["[10, 20]", "[]", "[5]"]


@pytest.mark.parametrize(
    ("content", "rows", "counts"),
    [
        (COUNTIES["a.xml"], "fylke/land", {"groups with no fylke/land, which gave no rows": 1}),
        (COUNTIES["a.json"], "fylke/land", {"groups with no fylke/land, which gave no rows": 1}),
        (form(0, 1), "data/ansat", {"groups with no data/ansat, which gave no rows": 1}),
        (
            '<r xmlns:i="http://www.w3.org/2001/XMLSchema-instance"><p i:nil="true"/><p><n>1</n></p></r>',
            "p",
            {"elements marked as nil, which gave no rows": 1},
        ),
    ],
)
def test_what_gives_no_row_is_counted(file_of, content, rows, counts):
    raw = raw_table(file_of(content), ReadingOptions(rows=rows))
    guessed_table(raw)
    assert {what: count for (what, _), count in raw.counts.items()} == counts


def test_a_form_with_namespaces_nil_and_repeated_values(read):
    content = """<m:melding xmlns:m="urn:m" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" versjon="2">
      <m:Intern><m:raNummer>RA-0001</m:raNummer><m:periode xsi:nil="true"/></m:Intern>
      <m:Skjema><m:fylke>15</m:fylke><m:tekst><![CDATA[a < b]]></m:tekst><m:fylke>34</m:fylke>
      <m:tom/></m:Skjema>
    </m:melding>"""
    keep = ["versjon", "Intern.periode", "skjema/tekst", "Skjema/fylke[]", "Skjema/tom", "Skjema/valgfri"]
    assert read(content, keep=keep) == dict(
        zip(keep, [[2], [None], ["a < b"], ['["15", "34"]'], [None], [None]], strict=True)
    )
    assert read(content, keep=["fylke"], rows="Skjema/fylke") == {"fylke": ["15", "34"]}
    with pytest.raises(DataError, match=r"line 3: Skjema/fylke repeats.*'Skjema/fylke\[\]'"):
        read(content)


def test_a_full_path_means_one_field_in_every_file(read):
    keep = ["kontakt/navn", "foretak.navn"]
    contact = "<s><kontakt><navn>Kari</navn></kontakt><foretak><orgnr>1</orgnr></foretak></s>"
    firm = "<s><kontakt><tlf>1</tlf></kontakt><foretak><navn>AS</navn></foretak></s>"
    assert read(contact, keep=keep) == {"kontakt/navn": ["Kari"], "foretak.navn": [None]}
    assert read(firm, keep=keep) == {"kontakt/navn": [None], "foretak.navn": ["AS"]}
    both = '{"id": 7, "data": [{"id": 8}]}'
    assert read(both, keep=["/id", "data/id"]) == {"/id": [7], "data/id": [8]}
    assert read(both, text=["data/id"]) == {"id": [7], "data/id": ["8"]}
    assert read('[{"Navn": "a"}, {"navn": "b"}]', keep=["Navn", "navn"]) == {
        "Navn": ["a", None],
        "navn": [None, "b"],
    }


def test_a_list_that_keep_leaves_out_does_not_multiply_the_rows(read):
    assert read('{"a": [{"x": 1}, {"x": 2}], "n": 5, "b": [{"y": 3}]}', keep=["n"]) == {"n": [5]}
    assert read('{"a": [{"x": 1}, {"x": 2}], "n": 5, "b": [{"y": 3}]}', keep=["y", "n"]) == {
        "y": [3],
        "n": [5],
    }
    assert read("<s><n>5</n><vs><v><x>1</x></v><v><x>2</x></v></vs></s>", keep=["n"]) == {"n": [5]}
    assert read('{"n": 5, "a": []}', keep=["n"]) == {"n": [5]}
    assert read('{"n": 5, "a": []}', keep=["n", "x"], rows="a") == {"n": [], "x": []}
    assert read("<rows/>", keep=["x"]) == read("[]", keep=["x"]) == {"x": []}
    assert read('{"n": 5, "a": []}', rows="/") == {"n": [5], "a": ["[]"]}


def test_numbers_keep_every_digit(read):
    numbers = ["12345678901234567.89", "47.110", "-1E+2", "123456789012345678901234567890", "7"]
    lines = [f'{{"beløp": {number}, "x": {{"n": 1.5}}}}' for number in numbers]
    assert read("\n".join(lines) + "\n", "a.jsonl", text="beløp") == {"beløp": numbers, "x.n": [1.5] * 5}
    assert read(f"[{','.join(lines)}]", text="beløp")["beløp"] == numbers
    assert read('{"a": 12345678901234567.89}', "a.jsonl") == {"a": numbers[:1]}
    kind = {"type": "bytes", "logicalType": "decimal", "precision": 20, "scale": 2}
    assert read(avro({"a": kind}, [{"a": Decimal(numbers[0])}]), "a.avro", text="a") == {"a": numbers[:1]}
    assert read('[{"a": 1.234}]', decimal=",") == {"a": [1.234]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"meta": "x", "rader": []}', {}, "no rows.*rows='rader'"),
        ('{"a": [], "b": []}', {}, "several lists.*`rows`: a, b"),
        ('{"a": {"2023": 1}, "b": {"2024": 2}}', {}, "their keys differ.*rows='/'"),
        ('{"a": [{"x": 1}], "b": [{"y": 1}]}', {}, "several lists.*`rows`: a, b"),
        ('{"a": [{"x": 1}], "b": [{"y": 1}]}', {"keep": ["x", "b/y"]}, "has a list in b.*rows='b'"),
        ('{"a": [1, 2], "b": [3]}', {}, "differ in length"),
        ('[{"a": {"n": 1}}, {"a": [{"n": 2}, {"n": 3}]}]', {}, "has a list in a.*rows='a'"),
        ('[{"a": 1},\n{"a": }]', {}, "line 2: this is not JSON"),
        ('[{"a": 1},\n{"a": 2},]', {}, "line 2: this is not JSON"),
        ('[{"a": 1},\n{"a": 2}', {}, "line 2: .*ends too early"),
        ('[{"a": 1}] [{"a": 2}]', {}, "goes on after"),
        ('{"a": 1}\n{"a": 1, "a": 2}\n{"a": 3}\n', {}, "line 2.*stands twice"),
        ('{"d": [{"a": 1}], "d": [{"a": 2}]}', {}, "stands twice"),
        ('[{"a": "\\ud800"}]', {}, "half of a character"),
        ("[1, 2]", {}, "a single value in place of an object"),
        ("[" * 100_000, {}, "nested over"),
        ("", {}, "is empty"),
        ("[]", {}, "is empty"),
        ("", {"keep": ["a"]}, "is empty"),
        ("<s><i><n>1</n></i><vs/></s>", {"keep": ["i/n", "vs/v/a"]}, "one row or no rows.*rows='vs/v'"),
        ("<s><n>1</n><m>2</m></s>", {"keep": ["n", "v.a"]}, "one row or no rows.*rows='v'"),
        ("<rows/>", {}, "is empty"),
        ('{"columns": ["a"], "data": [[1], [2]]}', {}, "lists in the list data"),
        (json.dumps({f"p{number}": {"a": 1} for number in range(11_000)}), {}, "over 10,000 columns"),
        (form(1, 1), {"rows": "skjema", "keep": ["navn"]}, "is the root.*rows='/'"),
        (form(1, 1), {"rows": "m:ansatt", "keep": ["navn"]}, "In `rows`.*'data/ansatt'"),
        ('[{"Navn": "a"}, {"navn": "b"}]', {"keep": ["navn"]}, "can mean /Navn or /navn"),
        ('{"id": 7, "d": [{"id": 8}]}', {"keep": ["id"]}, "can mean /id or /d/id"),
        ('{"d": [{"id": 8}]}', {"keep": ["d/id"], "text": ["id"]}, "are the same field"),
        ('[{"timer": 8}]', {"keep": ["timr"]}, "no column 'timr'. Did you mean 'timer'"),
        ("<a>\n<b></a>", {}, "line 2: this is not XML"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "a.xml">]><a><b>&x;</b></a>', {}, "this is not XML"),
        ("<a>" * 60 + "<b/><c/>" + "</a>" * 60, {}, "nested over"),
        ("<r><p><id>1</id><tlf><n>1</n></tlf><tlf><n>2</n></tlf></p></r>", {}, "p/tlf repeats.*rows='p/tlf'"),
        (COUNTIES["a.xml"], {}, "fylke/land repeats"),
        (form(2, 2), {"rows": "ansatt"}, "data/bygg repeats"),
        (form(1, 1), {"keep": ["navn"]}, "no column 'navn'. Write its full path: 'data/ansatt/navn'"),
        (form(1, 1), {"keep": ["skjema/info/enhet"]}, "Write its full path: 'info/enhet'"),
        (form(1, 1), {"keep": ["data/ansatt"]}, "It is a group.*'data/ansatt/navn'"),
        (form(1, 1), {"text": ["data/lønn"]}, "no column 'data/lønn'"),
        (form(1, 1), {"rows": "skjema/data/ansatt", "keep": ["navn"]}, "In `rows`.*'data/ansatt'"),
        (form(1, 1), {"rows": "Ansatt", "keep": ["navn"]}, "In `rows`.*'data/ansatt'"),
        ("<s><a><p>1</p></a><b><p>2</p></b></s>", {"rows": "p"}, "several places.*/a/p or /b/p"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_what_is_broken_or_ambiguous_is_refused_with_the_cause(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("options", "meant"),
    [
        ({"keep": ["info/ehnet"]}, "info/enhet"),
        ({"keep": ["/sendt", "data/omsettning"]}, "data/omsetning"),
        ({"keep": ["navn", "/semdt"], "rows": "ansatt"}, "sendt"),
        ({"keep": ["navn", "data/ansatt/tmer"], "rows": "ansatt"}, "data/ansatt/timer"),
        ({"keep": ["navn"], "rows": "data/ansat"}, "data/ansatt"),
        ({"keep": ["navn"], "rows": "annsatt"}, "data/ansatt"),
    ],
)
def test_a_path_that_is_one_letter_from_one_in_the_file_is_refused(read, options, meant):
    with pytest.raises(DataError, match=f"has no .*'{meant}'"):
        read(form(1, 1), **options)


def test_a_misspelt_path_from_the_row_is_refused_in_json(read):
    with pytest.raises(DataError, match="Did you mean 'data/adresse'"):
        read('{"data": [{"id": 1, "adresse": {"gate": "Lia"}}]}', keep=["id", "addresse/gate"])


@pytest.mark.parametrize(
    ("present", "absent"),
    [("post1", "post2"), ("delAsum", "delBsum"), ("gift", "ugift"), ("juni", "juli"), ("delI", "delII")],
)
def test_a_field_may_be_absent_beside_one_of_its_series(read, present, absent):
    assert read(f"<s><n>1</n><{present}>2</{present}></s>", keep=["n", f"/{absent}"])[f"/{absent}"] == [None]


def test_two_fields_that_are_spelt_alike_can_both_be_kept(read):
    assert read("<s><timer>1</timer></s>", keep=["/timer", "/tider"]) == {"/timer": [1], "/tider": [None]}


def test_a_misspelt_path_in_pseudonymise_leaves_nothing_in_the_clear(read):
    with pytest.raises(DataError, match="no column 'info/enhte'"):
        read(form(1, 1), keep=["info/enhet"], pseudonymise=["info/enhte"], key=new_keyset())


def test_avro_that_is_cut_off_is_refused(read):
    with pytest.raises(DataError, match="cannot be read as Avro"):
        read(SAVED["a.avro"][:-20], "a.avro")


def test_xml_in_an_undeclared_encoding_names_the_option(read):
    content = "<r><n>Bodø</n></r>".encode("cp1252")
    with pytest.raises(DataError, match="`encoding`"):
        read(content, "a.xml")
    assert read(content, "a.xml", encoding="cp1252") == {"n": ["Bodø"]}


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("<r><n><![CDATA[Kari Nordmann er syk", {}),
        ("<r><n>Ola &Kari; er syke</n></r>", {}),
        ('{"Kari": 1, "Kari": 2}', {}),
        ('{"Kari": [{"a": 1}], "Ola": [{"a": 2}]}', {}),
        ('{"Kari": []}', {}),
        ('{"Kari": {"alder": 1}}', {"keep": ["alder"]}),
        ('{"Kari": 1}', {"keep": ["kart"]}),
        ('{"Kari": {"a": [{"n": 1}]}, "Ola": {"a": []}}', {"rows": "a"}),
    ],
)
def test_a_processor_quotes_neither_text_nor_keys(read, monkeypatch, content, options):
    monkeypatch.setenv(variable_name("source"), "kilde")
    with pytest.raises(DataError) as refusal:
        read(content, **options)
    assert "Kari" not in str(refusal.value)


def test_only_what_is_kept_must_be_small(read, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_PART_BYTES", 2000)
    monkeypatch.setattr(limits, "BATCH_BYTES", 400)
    assert read(form(200, 200), keep=["data/omsetning"]) == {"data/omsetning": [500]}
    assert len(read(form(200, 200), keep=["navn", "sendt"], rows="ansatt")["sendt"]) == 200
    content = json.dumps({"meta": {"logg": list(range(2000)), "n": 1}, "data": [{"a": 1}] * 500})
    assert read(content, keep=["meta.n", "a"]) == {"meta.n": [1] * 500, "a": [1] * 500}
    for large in (content, json.dumps([{"a": "x" * 3000}]), f"<r><p><a>{'x' * 3000}</a></p></r>"):
        with pytest.raises(DataError, match="has a row, or a part outside the rows, of over"):
            read(large)


@pytest.mark.parametrize(("start", "between", "end"), [("[", ",", "]"), ("", "\n", "\n")])
def test_regular_json_is_parsed_by_arrow(tmp_path, monkeypatch, start, between, end):
    """Python's parser gives the same cells, so no other test would notice if it had to read them all."""
    rows_in_python = []
    piece_of = Json.piece_of

    def counted(self, nodes, *arguments):
        rows_in_python.extend(nodes)
        return piece_of(self, nodes, *arguments)

    monkeypatch.setattr(Json, "piece_of", counted)
    row = json.dumps({"beløp": 0.1, "tid": "12:30:00", "sted": {"navn": "Bodø", "km": 2.5}, "koder": [1]})
    (tmp_path / "a.json").write_text(start + between.join([row] * 30_000) + end)
    batches = raw_table(str(tmp_path / "a.json"), ReadingOptions()).batches()
    assert sum(batch.num_rows for batch in batches) == 30_000
    assert len(rows_in_python) < 1000


def test_the_example_in_the_manual_gives_the_table_below_it(tmp_path, monkeypatch):
    page = (PROJECT / "docs/xml-and-json.md").read_text("utf-8")
    xml, code, below = re.search(
        r"```xml\n(.*?)```\s*```python\n(.*?)```\n\n(.*?)\n\n", page, re.DOTALL
    ).groups()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "skjema.xml").write_text(xml)
    table = pq.read_table(eval(code))
    names, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in below.splitlines()]
    assert table.column_names == names
    assert [[str(cell or "") for cell in row.values()] for row in table.to_pylist()] == rows


@pytest.mark.parametrize("limit", ["DOCUMENT_PART_BYTES", "JSON_BY_COLUMN_BYTES"])
@pytest.mark.parametrize("name", ["lists.json", "pandas.json"])
def test_json_by_column_is_refused_past_its_limits(read, monkeypatch, name, limit):
    monkeypatch.setattr(limits, limit, 15)
    with pytest.raises(DataError, match=r"column by column.*JSON Lines"):
        read(SAVED[name])


def test_a_long_field_outside_the_rows_makes_the_batches_shorter(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"tekst": "x" * 100_000, "data": [{"a": 1}] * 500}))
    batches = raw_table(str(tmp_path / "a.json"), ReadingOptions()).batches()
    sizes = [(batch.num_rows, batch.nbytes) for batch in batches]
    assert sum(rows for rows, _ in sizes) == 500
    assert max(size for _, size in sizes) < 5 * limits.BATCH_BYTES


def test_keep_can_name_the_keys_or_one_cell_of_json_by_column(read):
    content = '{"folketall": {"0301": 709037, "4601": 291940}, "areal": {"0301": 454, "4601": 465}}'
    assert read(content, keep=["index", "areal"]) == {"index": ["0301", "4601"], "areal": [454, 465]}
    assert read(content, keep=["folketall/0301"]) == {"folketall/0301": [709037]}
    assert read('{"a": {"0": 5}}', keep=["index", "a"]) == {"index": [0], "a": [5]}


@pytest.mark.parametrize(
    "content", ["<s><data><ansatt><n>1</n></ansatt></data></s>", '{"data": {"ansatt": [{"n": 1}]}}']
)
@pytest.mark.parametrize(
    "rows",
    [".//ansatt", "//ansatt", "./data/ansatt", "data/*", "$.data.ansatt[*]", "$..ansatt", "data\\ansatt"],
)
def test_a_query_in_rows_is_refused_with_the_plain_path(read, content, rows):
    with pytest.raises(DataError, match=r"can match nothing.*: 'data/ansatt'\.$"):
        read(content, rows=rows, keep=["n"])


def test_a_query_is_refused_in_a_file_with_no_rows_but_a_real_key_is_no_query(read):
    with pytest.raises(DataError, match=r"can match nothing.*: 'data'\.$"):
        read('{"aar": 1}', rows="$.data", keep=["n"])
    assert read('{"data[]": [{"n": 1}]}', rows="data[]") == {"n": [1]}


@pytest.mark.parametrize(
    ("value", "options", "shown"),
    [
        ('"15888319406"', {}, r"column \*\.\* \(a processor shows"),
        ('"15888319406"', {"keep": ["Kari Hansen/x"]}, "column Kari Hansen/x holds"),
        ('"01/02/2024"', {}, r"column \*\.\* .* is ambiguous"),
    ],
)
def test_a_processor_refuses_a_column_by_only_the_names_it_was_given(
    read, monkeypatch, value, options, shown
):
    monkeypatch.setenv(variable_name("source"), "a")
    with pytest.raises(DataError, match=shown):
        read(f'{{"Kari Hansen": {{"x": {value}}}, "Ola Lie": {{"x": 1}}}}', **options)


def test_a_processor_logs_counts_without_the_keys(read, monkeypatch, caplog):
    monkeypatch.setenv(variable_name("source"), "a")
    read('{"Kari Hansen": {"postnr": "301"}, "Ola Lie": {"postnr": "150"}}')
    assert "postcodes standardised: 2 in *.*" in caplog.text
    assert "Kari" not in caplog.text


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_long_columns_of_json_read_as_the_same_rows_do(read, separators, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 64 * limits.KIB)
    odd = ["a,", 'b,"7":1', "}", "c, ", None, "å\\"]
    columns = {
        "n": [*range(2999), None],
        "x": [None, *(number / 8 for number in range(2999))],
        "sted": [f"Sted på {number}" for number in range(3000)],
        "late": [*range(2999), "x"],
        "empty": [*[None] * 2999, True],
        **{f"odd{number}": [*["tekst"] * 2000, text, *["x"] * 999] for number, text in enumerate(odd)},
    }
    keyed = {name: dict(enumerate(cells, 1)) for name, cells in columns.items()}
    keyed["sted"] = dict(reversed(keyed["sted"].items()))
    rows = [{"index": key} | {name: cells[key] for name, cells in keyed.items()} for key in keyed["n"]]
    content = json.dumps(keyed, separators=separators)
    assert read(content) == read(json.dumps(rows), "rows.json")
    with pytest.raises(DataError, match="stands twice"):
        read(content.replace('"2999"', '"2998"'))


@pytest.mark.parametrize(
    ("text", "kind"),
    [("301191.4099999999", float), ("600000.0999999999", float), ("9000000.0000000003", str)],
)
def test_a_fraction_with_many_digits_is_a_float_only_if_it_gives_them_back(read, text, kind):
    assert read(f'[{{"x": {text}}}]') == {"x": [kind(text)]}
