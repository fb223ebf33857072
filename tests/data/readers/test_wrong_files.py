"""A file that cannot be read as it is named is refused, and the error has the file for its place."""

import zipfile

import pandas as pd
import pytest

from inndata import to_inndata
from inndata.contract.errors import DataError
from tests.support.raw_tables import read_columns


@pytest.mark.parametrize(
    ("writer", "content"),
    [("to_parquet", "a Parquet file"), ("to_stata", "a Stata file"), ("to_excel", "an Office")],
)
def test_another_format_under_the_name_of_a_csv_is_refused(tmp_path, writer, content):
    with open(tmp_path / "a.csv", "wb") as file:
        getattr(pd.DataFrame({"a": ["x"], "b": [1]}), writer)(file)
    with pytest.raises(DataError, match=f"cannot be read as CSV: it is {content}.*`format`"):
        to_inndata(tmp_path / "a.csv", out=tmp_path / "out.parquet")


def test_a_header_may_begin_like_another_format(tmp_path):
    (tmp_path / "a.csv").write_text("$FL2;b\nx;y\n")
    assert read_columns(tmp_path / "a.csv") == {"$FL2": ["x"], "b": ["y"]}


@pytest.mark.parametrize("name", ["two.zip", "unknown.dat", "absent.csv"])
def test_an_error_from_before_the_reading_has_its_place(tmp_path, name):
    (tmp_path / "unknown.dat").write_text("a;b\n")
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", "a\n")
        archive.writestr("b.csv", "a\n")
    with pytest.raises(DataError) as refusal:
        to_inndata(tmp_path / name, out=tmp_path / "out.parquet")
    assert refusal.value.place == str(tmp_path / name)


def test_a_processor_that_hides_the_names_of_lists_says_who_knows_them(tmp_path, monkeypatch):
    monkeypatch.setenv("INNDATA_SOURCE", "loenn")
    (tmp_path / "a.json").write_text('{"p": [{"a": 1}], "q": [{"a": 2}]}')
    with pytest.raises(DataError, match=r"option `rows`\. The supplier can tell you their names\.$"):
        read_columns(tmp_path / "a.json")
