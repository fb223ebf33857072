"""The data files of SAS, SPSS and Stata."""

import json
import random
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.contract.reading import ReadingOptions
from inndata.data.memory import Allowance
from inndata.data.readers import statistical
from inndata.data.readers.formats import raw_table
from tests.support.random_tables import random_columns
from tests.support.raw_tables import read_columns, read_with_source

WRITERS = {
    "a.xpt": pyreadstat.write_xport,
    "a.sav": pyreadstat.write_sav,
    "rows.sav": lambda *arguments, **options: pyreadstat.write_sav(*arguments, row_compress=True, **options),
    "a.zsav": lambda *arguments, **options: pyreadstat.write_sav(*arguments, compress=True, **options),
    "a.dta": pyreadstat.write_dta,
}


@pytest.fixture
def saved(tmp_path):
    def saved(name, columns, **options):
        WRITERS.get(name, pyreadstat.write_por)(pd.DataFrame(columns), str(tmp_path / name), **options)
        return tmp_path / name

    return saved


def allow(monkeypatch, size):
    monkeypatch.setattr(statistical, "memory_allowance", lambda: Allowance(size, can_be_raised=True))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", WRITERS)
def test_a_random_table_comes_back_for_any_batch_size(saved, monkeypatch, name, seed):
    chance = random.Random(seed)
    columns = random_columns(chance, ("text", "whole", "fraction", "day", "moment"))
    path = saved(name, columns)
    monkeypatch.setattr(limits, "BATCH_BYTES", chance.choice([16, 500, 100_000]))
    allow(monkeypatch, chance.choice([4000, 10_000, 10**9]))
    assert read_columns(path) == columns


def test_a_sas7bdat_is_read_in_parts(monkeypatch):
    """pyreadstat cannot write one. ReadStat's own program made this from a Stata file of made-up rows."""
    allow(monkeypatch, 4000)
    table, raw = read_with_source(Path(__file__).parent / "samples/steder.sas7bdat.gz", ["sted", "antall"])
    assert table.to_pydict() == {"sted": ["Bodø", "Oslo", None] * 100, "antall": list(range(300))}
    assert raw.metadata() == {"labels": {"sted": "Bosted"}}


def test_a_portable_spss_file_is_read_in_parts_too(saved, monkeypatch):
    columns = {"NAVN": [f"n{row}" for row in range(50)], "X": [row + 0.5 for row in range(50)]}
    allow(monkeypatch, 4000)
    assert read_columns(saved("a.por", columns)) == columns


@pytest.mark.parametrize("name", ["a.sav", "a.dta"])
def test_labels_follow_the_columns(saved, name):
    path = saved(
        name, {"kjonn": [1, 2]}, column_labels=["Kjønn"], variable_value_labels={"kjonn": {1: "Mann"}}
    )
    raw = raw_table(str(path), ReadingOptions())
    (batch,) = raw.batches()
    described = batch.schema.field("kjonn").metadata
    assert (described[b"label"].decode(), json.loads(described[b"value_labels"])) == ("Kjønn", {"1": "Mann"})
    assert raw.metadata() == {"labels": {"kjonn": "Kjønn"}}


@pytest.mark.parametrize(
    ("name", "form", "stored", "expected"),
    [
        ("a.xpt", "8.", 3.0, 3),
        ("a.xpt", "8.", 3.5, 3.5),
        ("a.xpt", "BEST12.", 3.0, 3.0),
        ("a.xpt", "Z4.", 301.0, "0301"),
        ("a.xpt", "NORDFDD10.", 1.0, date(1960, 1, 2)),
        ("a.xpt", "YYMMDD10.", 2936549.0, date(9999, 12, 31)),
        ("a.xpt", "DATETIME20.", 86401.25, datetime(1960, 1, 2, 0, 0, 1, 250_000)),
        ("a.xpt", "TIME8.", 90_000.0, "25:00:00"),
        ("a.sav", "F8.0", 3.0, 3),
        ("a.sav", "F8.2", 3.0, 3.0),
        ("a.sav", "N4", 301.0, "0301"),
        ("a.sav", "EDATE10", 141_428 * 86_400.0, date(1970, 1, 1)),
        ("a.dta", "%12.0f", 3.0, 3),
        ("a.dta", "%10.0g", 3.0, 3.0),
        ("a.dta", "%tdDD/NN/CCYY", -1.0, date(1959, 12, 31)),
        ("a.dta", "%tc", 1001.0, datetime(1960, 1, 1, 0, 0, 1, 1000)),
    ],
)
def test_the_format_gives_the_type(saved, name, form, stored, expected):
    path = saved(name, {"x": [stored]}, variable_format={"x": form})
    assert repr(read_columns(path)) == repr({"x": [expected]})


def test_statas_own_types_are_followed(tmp_path):
    frame = pd.DataFrame({"n": pd.array([1], "int8"), "x": pd.array([0.1], "float32"), "lang": ["ø" * 3000]})
    frame.to_stata(tmp_path / "a.dta", write_index=False, version=118)
    assert repr(read_columns(tmp_path / "a.dta")) == repr({"n": [1], "x": [0.1], "lang": ["ø" * 3000]})


def test_a_late_fraction_makes_the_whole_column_floats(saved, monkeypatch):
    allow(monkeypatch, 800)
    table, _ = read_with_source(saved("a.sav", {"x": [1.0] * 50 + [1.5]}, variable_format={"x": "F8.0"}))
    assert (table["x"].type, table["x"][-1].as_py()) == (pa.float64(), 1.5)


def test_special_missing_values_are_null_and_counted(saved):
    ranges = {"x": [{"lo": 97, "hi": 99}, -1], "svar": ["vet ikke"]}
    columns = {"x": [1, 98, -1, None], "svar": ["ja", "vet ikke", "", "nei"]}
    table, raw = read_with_source(saved("a.sav", columns, missing_ranges=ranges))
    assert table.to_pydict() == {"x": [1, None, None, None], "svar": ["ja", None, None, "nei"]}
    assert {column: count for (_, column), count in raw.counts.items()} == {"x": 2, "svar": 1}
    table, raw = read_with_source(saved("a.dta", {"x": [1.0, "a", None]}, missing_user_values={"x": ["a"]}))
    assert table.to_pydict() == {"x": [1, None, None]}
    assert raw.counts == {("special missing values read as null", "x"): 1}


def test_a_transport_file_in_another_encoding_needs_the_option(saved):
    path = saved("a.xpt", {"sted": ["Bod?"], "x": [1.5]})
    path.write_bytes(path.read_bytes().replace(b"Bod?", b"Bod\xf8"))
    with pytest.raises(DataError, match="`encoding`"):
        read_columns(path)
    assert read_columns(path, encoding="latin-1")["sted"] == ["Bodø"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_with_no_rows_has_its_columns(saved, name):
    assert read_columns(saved(name, {"x": pd.array([], "float64")})) == {"x": []}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_refused(saved, name):
    path = saved(name, {"x": [row + 0.1 for row in range(1000)]})
    path.write_bytes(path.read_bytes()[:-501])
    with pytest.raises(DataError, match="send the whole file again"):
        read_columns(path)


@pytest.mark.parametrize("name", ["a.sas7bdat", "a.sav", "a.dta"])
def test_other_content_gets_the_true_cause(tmp_path, name):
    (tmp_path / name).write_text("a;b\n1;2\n" * 200)
    with pytest.raises(DataError, match="it is plain text"):
        read_columns(tmp_path / name)


def test_a_file_of_too_many_parts_is_refused_and_keep_is_a_remedy(saved, monkeypatch):
    path = saved("a.sav", {name: [1.5] * 200 for name in "abcde"})
    allow(monkeypatch, 800)
    with pytest.raises(DataError, match=r"about 200 rows of 5 columns.*memory_size.*`keep`"):
        read_columns(path)
    assert read_columns(path, keep=["B"]) == {"b": [1.5] * 200}
