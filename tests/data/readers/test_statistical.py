"""The data files of SAS, SPSS and Stata."""

import io
import json
import random
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.files.memory import Allowance
from inndata.data.readers.formats import raw_table
from inndata.data.readers.input_file import InputFile
from inndata.data.readers.statistical import files
from inndata.data.readers.statistical.spss_records import UnusualFileError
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
    monkeypatch.setattr(files, "memory_allowance", lambda: Allowance(size, can_be_raised=True))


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
    monkeypatch.setattr(limits, "BATCH_BYTES", 16)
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


def as_read(path, **options):
    table, raw = read_with_source(path, **options)
    return table.to_pydict(), table.schema, raw.counts


def as_if_unusual(*_):
    yield from ()
    raise UnusualFileError


def read_in_both_ways(monkeypatch, path, **options):
    """Returns the result, whether pyreadstat read any rows, and the result when it reads them all."""
    calls = []
    with monkeypatch.context() as patched:
        rows_per_part = files._Statistical._rows_per_part
        patched.setattr(
            files._Statistical, "_rows_per_part", lambda *given: calls.append(1) or rows_per_part(*given)
        )
        result, needed_pyreadstat = as_read(path, **options), bool(calls)
        patched.setattr(files, "spss_columns", as_if_unusual)
        return result, needed_pyreadstat, as_read(path, **options)


def varied_columns(chance):
    rows = chance.randint(1, 60)
    texts = ["", " a ", "Bodø", "åtte tegn", "12345678", "to\nlinjer", "        x", "ý" * 9]
    numbers = [0, 1, -99, -100, 151, 152, 98, 0.5, -1e300, None, np.frombuffer(b"\xfd" * 8)[0]]
    return {
        "tekst": chance.choices(chance.sample(texts, 3), k=rows),
        "x": pd.array(chance.choices(numbers, k=rows), "float64"),
        "svar": chance.choices(["ja", "vet ikke"], k=rows),
        "n": chance.choices([1.0, 2.0, 99.0], k=rows),
    }


@pytest.mark.parametrize("name", ["a.sav", "rows.sav"])
def test_a_streamed_sav_has_the_values_that_pyreadstat_gives(saved, monkeypatch, name):
    for seed in range(15):
        chance = random.Random(seed)
        path = saved(
            name,
            varied_columns(chance),
            note="merknad",
            column_labels={"x": "x" * chance.randint(1, 9)},
            variable_value_labels={"n": {1: "y" * chance.randint(1, 17), 2: "nei"}},
            missing_ranges={"x": [{"lo": 97, "hi": 99}, 1], "svar": ["vet ikke"]},
        )
        if seed % 3 == 0:  # the header need not say how many rows there are
            content = path.read_bytes()
            path.write_bytes(content[:80] + b"\xff" * 4 + content[84:])
        monkeypatch.setattr(limits, "BATCH_BYTES", chance.choice([13, 64, 100_000]))
        options = chance.choice([{}, {"keep": ["n", "tekst"]}, {"encoding": "latin-1"}])
        result, needed_pyreadstat, expected = read_in_both_ways(monkeypatch, path, **options)
        assert (result, needed_pyreadstat) == (expected, False), seed


@pytest.mark.parametrize("version", [117, 118, 119])
def test_each_version_of_stata_is_read_in_any_number_of_parts(tmp_path, monkeypatch, version):
    columns = {"sted": ["ja", "Bodø", None] * 50, "n": [-7, 100, None] * 50}
    pd.DataFrame(columns).astype({"n": "Int8"}).to_stata(
        path := tmp_path / "a.dta", version=version, write_index=False
    )
    # Stata itself leaves old bytes after the end of a text.
    path.write_bytes(path.read_bytes().replace(b"ja\0\0", b"ja\0x"))
    monkeypatch.setattr(limits, "BATCH_BYTES", 1)
    allow(monkeypatch, 100)
    assert read_columns(path) == columns


def test_a_compressed_sav_has_no_limit_of_size(saved, monkeypatch):
    allow(monkeypatch, 1)
    assert read_columns(saved("rows.sav", {"x": [1.5] * 200})) == {"x": [1.5] * 200}


@pytest.mark.parametrize("name", ["a.sav", "rows.sav"])
@pytest.mark.parametrize("last", ["x" * 300, "klipp?"], ids=["a long text", "half a letter"])
def test_pyreadstat_takes_over_where_a_file_is_unusual(saved, monkeypatch, name, last):
    path = saved(name, {"n": range(41), "tekst": ["Bodø"] * 40 + [last]})
    path.write_bytes(path.read_bytes().replace(b"klipp?", b"klipp\xc3"))
    monkeypatch.setattr(limits, "BATCH_BYTES", 32)
    assert read_columns(path) == {"n": list(range(41)), "tekst": ["Bodø"] * 40 + [last.rstrip("?")]}


@pytest.mark.parametrize("name", WRITERS)
def test_a_lost_connection_is_not_taken_for_damage(saved, monkeypatch, name):
    content = saved(name, {"x": np.random.default_rng(1).random(20_000)}).read_bytes()

    class Dropping(io.BytesIO):
        def read(self, size=-1):
            if self.tell() <= 100_000 < self.tell() + size:
                raise ConnectionResetError
            return super().read(size)

    monkeypatch.setattr(InputFile, "open", lambda file: Dropping(content))
    with pytest.raises(ConnectionResetError):
        read_columns(Path(name))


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
    path = saved("a.zsav", {name: [1.5] * 200 for name in "abcde"})
    allow(monkeypatch, 800)
    with pytest.raises(DataError, match=r"about 200 rows of 5 columns.*memory_size.*`keep`"):
        read_columns(path)
    assert read_columns(path, keep=["B"]) == {"b": [1.5] * 200}


@pytest.mark.parametrize(("version", "order"), [(114, "<"), (114, ">"), (117, "<"), (118, ">"), (119, "<")])
def test_a_stata_file_that_is_cut_anywhere_in_its_value_labels_is_refused(tmp_path, version, order):
    path, frame = (
        tmp_path / "a.dta",
        pd.DataFrame({"kunde": pd.Categorical(["A17", "B22"]), "by": ["Ski", "Mo"]}),
    )
    frame.to_stata(path, version=version, byteorder=order, write_index=False)
    assert read_columns(path)["kunde"] == [0, 1]
    whole = path.read_bytes()
    for cut in [*range(1, 72), 200, len(whole) - 20]:
        path.write_bytes(whole[:-cut])
        with pytest.raises(DataError, match="dta is cut short"):
            read_columns(path)


def test_statas_long_texts_must_fit_in_memory_and_make_the_parts_smaller(tmp_path, monkeypatch):
    path, texts = tmp_path / "a.dta", [str(row) * 10_000 for row in range(10)]
    pd.DataFrame({"t": texts}).to_stata(path, version=118, write_index=False, convert_strl=["t"])
    monkeypatch.setattr(limits, "BATCH_BYTES", 2000)
    sizes, read = [], pyreadstat.read_dta
    monkeypatch.setattr(
        pyreadstat, "read_dta", lambda *a, **k: sizes.append(k.get("row_limit", 0)) or read(*a, **k)
    )
    assert read_columns(path) == {"t": texts}
    assert max(sizes) <= 3
    allow(monkeypatch, 100_400)  # enough for the texts as the file has them, but not as they are held
    with pytest.raises(DataError, match=r"long texts \(strL\).*memory_size"):
        read_columns(path)
