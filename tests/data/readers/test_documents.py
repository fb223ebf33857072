"""XML, JSON, JSON Lines and Avro."""

import io
import json
from datetime import date

import fastavro
import pyarrow as pa
import pytest

from inndata.contract.errors import DataError
from inndata.contract.reading import ReadingOptions
from inndata.data.parquet import settled
from inndata.data.readers.formats import raw_table
from inndata.data.readers.table import Table

CLEAN = {
    "sted": ["Bodø", "Oslo"],
    "k": ["1804", "0301"],
    "n": [1, None],
    "x": [1234.5, -2.0],
    "dag": [date(2024, 1, 31), date(2024, 2, 1)],
}
ROWS = pa.table(CLEAN).to_pylist()


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        table = Table(raw_table(str(tmp_path / name), ReadingOptions(**options)))
        return settled(table.batches, pa.Table.from_batches).to_pydict()

    return read


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


AVRO = {
    "sted": "string",
    "k": "string",
    "n": ["null", "long"],
    "x": "double",
    "dag": {"type": "int", "logicalType": "date"},
}
AVRO = {
    "type": "record",
    "name": "r",
    "fields": [{"name": name, "type": kind} for name, kind in AVRO.items()],
}
XML = "".join("<r>" + "".join(f"<{k}>{v}</{k}>" for k, v in row.items() if v) + "</r>" for row in ROWS)
SAVED = {
    "list.json": json.dumps(ROWS, default=str),
    "wrapped.json": json.dumps({"data": ROWS}, default=str, indent=1),
    "lines.json": "\n\n".join(json.dumps(row, default=str) for row in ROWS),
    "a.xml": f'<?xml version="1.0" encoding="ISO-8859-1"?><a xmlns="urn:x">{XML}</a>'.encode("latin-1"),
    "a.avro": written(lambda file: fastavro.writer(file, AVRO, ROWS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, name):
    assert repr(read(SAVED[name], name)) == repr(CLEAN)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"meta": "x", "rader": []}', "no rows"),
        ("a.json", '[{"a": 1},\n{"a": }]', "line 2: this is not JSON"),
        ("a.jsonl", '{"a": 1}\n{"a": 1, "a": 2}', "line 2.*stands twice"),
        ("a.json", '{"a": [{"x": 1}], "b": [{"y": 1}]}', "several lists.*`rows`: a, b"),
        ("a.json", "[" * 100_000, "nested over"),
        ("a.xml", "<a>\n<b></a>", "line 2: this is not XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY x SYSTEM "a.xml">]><a><b>&x;</b></a>', "this is not XML"),
        ("a.avro", SAVED["a.avro"][:-20], "cannot be read as Avro"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "",
)
def test_what_is_broken_or_ambiguous_is_refused_with_the_cause(read, name, content, message):
    with pytest.raises(DataError, match=message):
        read(content, name)


def test_documents_of_other_shapes(read):
    assert read('{"a": {"0": 1, "1": 2}}', "a.json") == {"a": [1, 2]}
    xml = "<r><p/><p><mor><n>A</n></mor></p><p><far><n>B</n></far><t>Hei <b>du</b> der</t></p></r>"
    assert read(xml, "a.xml") == {
        "mor.n": ["A", None],
        "far.n": [None, "B"],
        "t": [None, "Hei du der"],
        "b": [None, "du"],
    }


@pytest.mark.parametrize("count", [1, 2])
def test_xml_has_the_same_columns_with_one_row_as_with_many(read, count):
    xml = "<s><periode>K4</periode><vs>" + '<v id="a"><orgnr>01</orgnr></v>' * count + "</vs></s>"
    assert read(xml, "a.xml") == {"periode": ["K4"] * count, "id": ["a"] * count, "orgnr": ["01"] * count}
