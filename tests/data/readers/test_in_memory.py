"""A table that the caller holds, as the source."""

import random
from datetime import date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from inndata.config.reading import ReadingOptions
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.columns import NamedColumns
from inndata.data.readers.formats import table_in_memory
from inndata.data.readers.raw import ALL_COLUMNS, Wanted
from tests.support.random_tables import random_columns

KINDS = {
    "pandas": lambda columns: pd.DataFrame(columns, dtype=object),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "stream": lambda columns: pa.table(columns).to_reader(5),
}


def read(table, wanted=ALL_COLUMNS):
    raw = table_in_memory(table, ReadingOptions(), wanted)
    first, second = (pa.Table.from_batches(raw.batches()).to_pydict() for _ in range(2))
    assert first == second
    return first


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_a_random_table_comes_back_for_any_batch_size(monkeypatch, kind, seed):
    columns = random_columns(chance := random.Random(seed))
    monkeypatch.setattr(limits, "BATCH_BYTES", chance.choice([1, 100, 100_000]))
    assert read(KINDS[kind](columns)) == columns


def test_an_index_is_a_column_unless_it_only_numbers_the_rows():
    frame = pd.DataFrame({"aar": [2020, 2021], "x": [1, 2]})
    for indexed in (
        frame.set_index("aar"),
        frame.set_index("aar", drop=False),
        frame.set_index(["aar", "x"]),
    ):
        assert read(indexed) == {"aar": [2020, 2021], "x": [1, 2]}
    assert read(frame[frame.x > 1]) == {"aar": [2021], "x": [2]}
    assert read(pd.DataFrame({"x": [1]}, index=["Oslo"])) == {"index": ["Oslo"], "x": [1]}


def test_categories_periods_and_headings_of_two_levels():
    frame = pd.DataFrame({"k": pd.Categorical(["a"]), 2026: pd.period_range("2026-01", periods=1, freq="M")})
    assert read(frame) == {"k": ["a"], "2026": ["2026-01"]}
    assert read(pl.DataFrame({"k": pl.Series(["a", None], dtype=pl.Categorical)})) == {"k": ["a", None]}
    sums = pd.DataFrame({"k": ["a"], "x": [1]}).groupby("k").agg({"x": ["sum"]})
    assert read(sums) == {"k": ["a"], "x sum": [1]}


@pytest.mark.parametrize("values", [[1, "hemmelig"], [True, 2], [date(2026, 1, 1), datetime(2026, 1, 1, 9)]])
def test_a_column_of_mixed_types_is_refused_if_it_is_kept(values):
    frame = pd.DataFrame({"blandet": pd.Series(values, dtype=object), "x": [1, 2]})
    with pytest.raises(DataError, match=r"column blandet holds \w+ and \w+.*astype"):
        read(frame)
    assert read(frame, Wanted(NamedColumns(["x"]))) == {"x": [1, 2]}


@pytest.mark.parametrize("source", [[1], pd.Series([1]), None])
def test_anything_else_is_refused(source):
    with pytest.raises(DataError, match="neither a file nor a table"):
        read(source)
