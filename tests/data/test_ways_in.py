"""The same cells and the same frames give the same values, by whichever way they come in."""

import json
import random
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inndata import (
    ParquEdit,
    convert_fixed_width,
    depseudonymise,
    pseudonymise,
    read_fixed_width,
    to_inndata,
)
from inndata.config.reading import ReadingOptions
from inndata.data.fileimport.staging import stage
from inndata.data.keys import load_key, new_keyset
from tests.support.declared import Deliveries
from tests.support.identity import identity_numbers

KEY = load_key(new_keyset())
WIDTH = 24
CENTS = {"type": "decimal", "decimals": 2}


class Ways:
    """Each method sends one column in by one way, and returns the values that come out."""

    def __init__(self, folder):
        self.deliveries, self.out = Deliveries(folder), str(folder / "out.parquet")

    def csv(self, name, cells):
        return self.deliveries.file(f"rad;{name}\n" + "".join(f"a;{cell}\n" for cell in cells))

    def records(self, cells):
        return self.deliveries.file("".join(f"a{cell:>{WIDTH}}\n" for cell in cells), "f.dat")

    def written(self, name):
        return pq.read_table(self.out)[name].to_pylist()

    def plain(self, source, name="x", **options):
        to_inndata(source, out=self.out, key=KEY, **options)
        return self.written(name)

    def imported(self, path, name="x"):
        stage(str(path), path.name, ReadingOptions(), (), self.out)
        return self.written(name)

    def declared(self, source, column, name="x", **table):
        return self.deliveries.read(source, {name: column}, options={"key": KEY}, **table)[name]

    def declared_fixed_width(self, cells, column, informat=WIDTH, **table):
        layout = {"rad": 1, "x": informat}
        return self.declared(
            self.records(cells), column, read={"layout": layout, "positions": "characters"}, **table
        )

    def converted(self, cells, **options):
        convert_fixed_width(self.records(cells), {"rad": 1, "x": WIDTH}, self.out, key=KEY, **options)
        return self.written("x")

    def edited(self, source):
        with ParquEdit.local(self.deliveries.folder / "tables") as tables:
            tables.create_table("t", source, "produkt", ["rad"], fill=True)
            return tables.view("t", order_by="rad", output_format="pyarrow")["x"].to_pylist()


@pytest.fixture
def ways(tmp_path):
    return Ways(tmp_path)


CELLS = {
    "text": (["0301", " Bodø ", "a\u030as", "NA", ""], ["0301", "Bodø", "ås", "NA", None]),
    "integer": (["12", "-3", "1 234", "\u22125", "NA", ""], [12, -3, 1234, -5, None, None]),
    "number": (["1 234,5", "-,5", "(2,50)", "1,5e+3", ".."], [1234.5, -0.5, -2.5, 1500.0, None]),
    "boolean": (["true", "FALSE", "NULL"], [True, False, None]),
    "date": (["31. januar 2026", "1 Feb 2026", "."], [date(2026, 1, 31), date(2026, 2, 1), None]),
    "datetime": (["31.01.2026 kl. 9.30", "01.02.2026"], [datetime(2026, 1, 31, 9, 30), datetime(2026, 2, 1)]),
}


@pytest.mark.parametrize("kind", CELLS)
def test_cells_have_the_same_values_by_every_way(ways, kind):
    cells, values = CELLS[kind]
    lines = "\n".join(json.dumps({"x": cell}) for cell in cells)
    assert ways.plain(ways.csv("x", cells)) == values
    assert ways.imported(ways.csv("x", cells)) == values
    assert ways.declared(ways.csv("x", cells), kind) == values
    assert ways.declared(ways.deliveries.file(lines, "f.jsonl"), kind, read={"decimal": ","}) == values
    assert ways.declared(pd.DataFrame({"x": cells}), kind) == values
    assert ways.declared_fixed_width(cells, kind) == values


@pytest.mark.parametrize(
    ("kind", "cells", "texts"),
    [
        ("text", ["17", "17.0", "0017", "1e+05", " Bodø"], ["17", "17", "0017", "100000", "Bodø"]),
        ("address", ["storgata  12 b"], ["STORGATA 12B"]),
        ("postcode", ["301", "NO-0301"], ["0301", "0301"]),
    ],
)
def test_cells_have_the_same_pseudonyms_by_every_way(ways, kind, cells, texts):
    kinds, column = {"x": kind}, {"type": kind, "pseudonymise": True}
    hidden = pseudonymise(pa.table({"x": cells}), kinds, KEY)
    expected, layout = hidden["x"].to_pylist(), {"rad": 1, "x": WIDTH}
    assert depseudonymise(hidden, "x", KEY)["x"].to_pylist() == texts
    assert ways.plain(ways.csv("x", cells), pseudonymise=kinds) == expected
    assert ways.plain(ways.records(cells), pseudonymise=kinds, layout=layout) == expected
    assert ways.declared(ways.csv("x", cells), column) == expected
    assert ways.declared_fixed_width(cells, column) == expected
    assert ways.converted(cells, pseudonymise=kinds) == expected
    assert (
        read_fixed_width(ways.records(cells), layout, pseudonymise=kinds, key=KEY)["x"].to_pylist()
        == expected
    )


def test_codes_are_looked_up_alike_with_and_without_a_declaration(ways):
    path, codes = ways.csv("x", ["M", " k", ""]), {"M": "1", "K": "2"}
    assert ways.plain(path, codes={"x": codes}) == ["1", "2", None]
    assert ways.declared(path, {"type": "text", "codes": codes}) == ["1", "2", None]


@pytest.mark.parametrize("way", ["plain", "imported", "declared", "converted"])
def test_every_job_has_the_guard(ways, way):
    cells = identity_numbers(random.Random(1), 20)
    arguments = {"declared": (ways.csv("x", cells), "text"), "converted": (cells,)}
    with pytest.raises(ValueError, match="column x holds national identity numbers"):
        getattr(ways, way)(*arguments.get(way, (ways.csv("x", cells),)))
    assert not list(ways.deliveries.folder.glob("*.parquet"))


@pytest.mark.parametrize("name", ["kommunenr", "orgnr", "postnr"])
def test_a_column_that_is_named_as_a_code_is_text_in_an_import_too(ways, name):
    stored = ways.deliveries.folder / "f.parquet"
    pq.write_table(pa.table({name: [4601, 5001]}), stored)
    for path in (ways.csv(name, ["4601", "5001"]), stored):
        assert ways.plain(path, name) == ["4601", "5001"]
        assert ways.imported(path, name) == ["4601", "5001"]


@pytest.mark.parametrize("neighbour", ["1250", "12.5", "1E3", "NA"])
def test_an_implied_decimal_point_loses_no_digit(ways, neighbour):
    values = ways.declared_fixed_width(["9876543210987654", neighbour], CENTS, f"{WIDTH}.2")
    beside = {"1250": Decimal("12.5"), "12.5": Decimal("12.5"), "1E3": 10, "NA": None}
    assert values == [Decimal("98765432109876.54"), beside[neighbour]]


@pytest.mark.parametrize("column", ["integer", "number", CENTS])
def test_a_declared_number_is_the_same_with_and_without_an_informat(ways, column):
    cells = ["7", "NA", "..", "1.58883E+10", "1e+05", "12.0", "1.5", "9007199254740993", "1" * 22, "12x4"]
    lenient = {"max_bad_rows": "100%", "min_rows": 0}
    for some in (cells, *([cell] for cell in cells)):
        without = ways.declared(ways.csv("x", some), column, **lenient)
        assert ways.declared_fixed_width(some, column, f"{WIDTH}.", **lenient) == without


def test_the_usual_marks_are_null_under_an_informat_for_dates(ways):
    assert ways.declared_fixed_width(["20260131", "NA"], "date", f"YYMMDD{WIDTH}.") == [
        date(2026, 1, 31),
        None,
    ]


MONTHS = pd.Series(pd.PeriodIndex(["2026-01", None], freq="M"))
SERIES = {
    "text": (pd.Series(["a", None]), ["a", None]),
    "categories": (pd.Series(["a", None], dtype="category"), ["a", None]),
    "sparse": (pd.Series(["a", None], dtype="Sparse[object]"), ["a", None]),
    "periods": (MONTHS, ["2026-01", None]),
    "categories of periods": (MONTHS.astype("category"), ["2026-01", None]),
    "periods as objects": (MONTHS.astype(object), ["2026-01", None]),
    "intervals": (pd.Series(pd.interval_range(0, 20, freq=10)), ["(0, 10]", "(10, 20]"]),
    "categories of intervals": (pd.Series(pd.cut([5, 9], [0, 10])), ["(0, 10]", "(0, 10]"]),
}


def frame_of(series):
    return pd.DataFrame({"rad": range(len(series)), "x": series})


def assert_same_by_every_way(ways, source, texts):
    assert ways.plain(source) == texts
    assert ways.declared(source, "text") == texts
    assert ways.edited(source) == texts
    if isinstance(source, pd.DataFrame | pa.Table):
        hidden = pa.table(pseudonymise(source, "x", KEY))
        assert depseudonymise(hidden, "x", KEY)["x"].to_pylist() == texts
        assert ways.plain(source, pseudonymise="x") == hidden["x"].to_pylist()


@pytest.mark.parametrize("kind", SERIES)
def test_a_frame_has_the_same_values_by_every_way(ways, kind):
    series, texts = SERIES[kind]
    assert_same_by_every_way(ways, frame_of(series), texts)


@pytest.mark.parametrize("form", ["arrow", "parquet"])
@pytest.mark.parametrize("kind", ["periods", "intervals"])
def test_a_frame_has_the_same_values_when_it_has_been_stored(ways, kind, form):
    series, texts = SERIES[kind]
    source = pa.table(frame_of(series))
    if form == "parquet":
        source = ways.deliveries.file(frame_of(series).to_parquet(), "f.parquet")
        assert ways.imported(source) == texts
    assert_same_by_every_way(ways, source, texts)


@pytest.mark.parametrize("values", [[date(2026, 1, 31), datetime(2026, 1, 31, 9, 30)], [True, 2], [1, "a"]])
def test_a_column_of_mixed_types_is_refused_by_every_way(ways, values):
    frame = frame_of(pd.Series(values, dtype=object))
    for way in (
        ways.plain,
        ways.edited,
        lambda source: ways.declared(source, "text"),
        lambda source: pseudonymise(source, "x", KEY),
    ):
        with pytest.raises(
            ValueError, match=r"column x holds \w+ and \w+, which cannot be stored as one type"
        ):
            way(frame)


def test_a_period_is_the_same_text_in_an_edit(tmp_path):
    with ParquEdit.local(tmp_path) as tables:
        tables.create_table("t", frame_of(MONTHS), "produkt", ["rad"], fill=True)
        tables.edit("t", 1, {"x": pd.Period("2026-02")}, "OTHER", "The month was missing")
        assert list(tables.view("t", order_by="rad")["x"]) == ["2026-01", "2026-02"]


def test_files_whose_periods_have_different_lengths_are_not_read_as_one(ways):
    for frequency in "MQ":
        frame = frame_of(pd.Series(pd.period_range("2026-01", periods=1, freq=frequency)))
        ways.deliveries.file(frame.to_parquet(), f"{frequency}.parquet")
    with pytest.raises(ValueError, match="different kinds of periods"):
        ways.edited(str(ways.deliveries.folder / "*.parquet"))
