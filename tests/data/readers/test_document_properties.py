"""Random nested tables, written as XML, JSON, JSON Lines and Avro, and read with random batch sizes."""

import io
import json
import random
from decimal import Decimal
from xml.sax.saxutils import escape

import fastavro
import pytest

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.readers.formats import raw_table
from inndata.data.readers.nested import json_files
from tests.support.raw_tables import guessed_table

PIECES = [*'ø€😀 ,:"\\{}[]<>&\n', '{"a":', '"b":1.5', "},{", "]]>"]
FRACTIONS = ["0.10", "-2.5", "12345678901234567.89", "3.000", "0.1234567890123456789"]
AVRO_TYPES = {"text": "string", "whole": "long", "fraction": "string", "truth": "boolean"}


class Fraction(str):
    """Written in JSON without quotes."""


def random_shape(chance, names, depth=0):
    kinds = [*AVRO_TYPES, *(["group"] if depth < 2 else [])]
    chosen = {name: chance.choice(kinds) for name in chance.sample(names, chance.randint(1, len(names)))}
    return {
        name: random_shape(chance, list("abc"), depth + 1) if kind == "group" else kind
        for name, kind in chosen.items()
    }


def random_value(chance, shape, gaps):
    if isinstance(shape, dict):
        return {
            name: None if chance.random() < gaps else random_value(chance, inner, gaps)
            for name, inner in shape.items()
            if chance.random() >= gaps
        }
    return {
        "text": "x" + "".join(chance.choices(PIECES, k=chance.randint(0, 4))) + "x",
        "whole": chance.randint(-(10**17), 10**17),
        "fraction": Fraction(chance.choice(FRACTIONS)),
        "truth": chance.random() < 0.5,
    }[shape]


def as_json(value, colon, only_ascii):
    if isinstance(value, dict):
        pairs = [
            json.dumps(key, ensure_ascii=only_ascii) + colon + as_json(inner, colon, only_ascii)
            for key, inner in value.items()
        ]
        return "{" + ",".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ",\n".join(as_json(inner, colon, only_ascii) for inner in value) + "]"
    return value if isinstance(value, Fraction) else json.dumps(value, ensure_ascii=only_ascii)


def as_xml(name, value, space):
    if isinstance(value, list):
        return "".join(as_xml(name, inner, space) for inner in value)
    if isinstance(value, dict):
        return f"<{name}>{space}{''.join(as_xml(*pair, space) for pair in value.items())}</{name}>{space}"
    return f"<{name}/>" if value is None else f"<{name}>{escape(as_cell(value))}</{name}>{space}"


def avro_type(shape, name):
    if isinstance(shape, list):
        return {"type": "array", "items": avro_type(shape[0], name)}
    if isinstance(shape, str):
        return AVRO_TYPES[shape]
    fields = [
        {"name": key, "type": ["null", avro_type(inner, f"{name}_{number}")], "default": None}
        for number, (key, inner) in enumerate(shape.items())
    ]
    return {"type": "record", "name": name, "fields": fields}


def as_cell(value):
    return str(value).lower() if isinstance(value, bool) else str(value)


def cells_of(record, stem=""):
    for name, value in record.items():
        if isinstance(value, dict):
            yield from cells_of(value, f"{stem}{name}.")
        elif value is not None and not isinstance(value, list):
            yield stem + name, as_cell(value)


def with_list(chance, record, name, members):
    """Puts the list among the other fields, so that some of them may come after it."""
    pairs = list(record.items())
    pairs.insert(chance.randint(0, len(pairs)), (name, members))
    return dict(pairs)


def read(path, monkeypatch, batch_bytes, **options):
    monkeypatch.setattr(limits, "BATCH_BYTES", batch_bytes)
    return guessed_table(raw_table(str(path), ReadingOptions(**options)), is_text=lambda name: True)


def filled(table):
    return [{name: cell for name, cell in row.items() if cell is not None} for row in table.to_pylist()]


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("ending", ["xml", "json", "jsonl", "avro"])
def test_a_group_within_a_group_reads_back_equal_for_any_batch_size(tmp_path, monkeypatch, ending, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(json_files, "_SAMPLE_CHARACTERS", chance.choice([100, 10_000]))
    gaps = chance.choice([0, 0.3])
    shapes = [random_shape(chance, names) for names in (["aar", "kilde"], ["id", "sted"], ["a", "b", "bø"])]
    outer = random_value(chance, shapes[0], 0) if ending in ("xml", "json") else {}
    stem = "fylke." if outer else ""
    counties, expected = [], []
    for number in range(chance.randint(1, 5)):
        county = random_value(chance, shapes[1], gaps)
        count = chance.choice([0, 1, 2, 20]) if number else 3
        rows = [random_value(chance, shapes[2], gaps) | {"n": row} for row in range(count)]
        counties.append(with_list(chance, county, "land", rows))
        expected += [dict([*cells_of(outer), *cells_of(county, stem), *cells_of(row)]) for row in rows]
    document = with_list(chance, outer, "fylke", counties)
    style = chance.choice([":", ": ", " : ", ":\t"]), chance.random() < 0.5
    path = tmp_path / f"a.{ending}"
    if ending == "avro":
        schema = avro_type(shapes[1] | {"land": [shapes[2] | {"n": "whole"}]}, "r")
        fastavro.writer(content := io.BytesIO(), schema, counties)
        path.write_bytes(content.getvalue())
    else:
        texts = {
            "xml": as_xml("rot", document, chance.choice(["", "\n  "])),
            "json": as_json(document, *style),
            "jsonl": "\n".join(as_json(county, *style).replace("\n", "") for county in counties),
        }
        path.write_text(texts[ending], encoding="utf-8")
    sizes = 2 * limits.MIB, chance.randint(8, 400), chance.randint(400, 8000)
    tables = [read(path, monkeypatch, size, rows="fylke/land" if outer else "land") for size in sizes]
    assert filled(tables[0]) == expected
    assert tables[0] == tables[1] == tables[2]


@pytest.mark.parametrize("seed", range(60))
def test_damaged_json_agrees_with_pythons_parser_or_is_refused(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(json_files, "_SAMPLE_CHARACTERS", 200)
    shape = random_shape(chance, list("abc"))
    text = as_json([random_value(chance, shape, 0) for _ in range(20)], ":", True)
    place = chance.choice([place for place, mark in enumerate(text) if mark in '",:{}]'])
    text = text[:place] + chance.choice(["", "", '"', ",", "}", " "]) + text[place + 1 :]
    (tmp_path / "a.json").write_text(text)
    try:
        expected = [dict(cells_of(row)) for row in json.loads(text, parse_float=Decimal)]
    except ValueError:
        with pytest.raises(DataError, match=r"not JSON|in place of an object"):
            read(tmp_path / "a.json", monkeypatch, chance.randint(200, 8000))
    else:
        assert filled(read(tmp_path / "a.json", monkeypatch, chance.randint(200, 8000))) == expected


@pytest.mark.parametrize("seed", range(20))
def test_lists_in_rows_are_the_same_text_from_both_parsers(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    members = chance.choice([[1, -20], ["a", "bø"], ["a", 'b"'], [True, False], [1, None], [{"n": 1}]])
    lists = [chance.choice([None, chance.choices(members, k=chance.randint(0, 3))]) for _ in range(30)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"a": cell}) + "\n" for cell in lists))
    table = read(tmp_path / "a.jsonl", monkeypatch, chance.randint(40, 1000))
    assert table["a"].to_pylist() == [
        None if cell is None else json.dumps(cell, ensure_ascii=False) for cell in lists
    ]
