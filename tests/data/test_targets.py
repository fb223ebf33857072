"""`to_inndata` refuses a place where a result would be lost."""

import zipfile

import pyarrow.parquet as pq
import pytest

from inndata import to_inndata
from inndata.contract.errors import DataError
from tests.support.cloud import PRODUCT, SOURCE

SCRIPT = """
import gcsfs, zipfile
from inndata import product_path, to_inndata

def main(source_file):
    for member in ("a.csv", "b.csv"):
        out = product_path(source_file, f"_{member}.parquet")
        if "loop" in source_file:
            to_inndata(source_file, member=member)
        elif "constant" in source_file:
            to_inndata(source_file, member=member, out=product_path(source_file, ".parquet"))
        else:
            unzipped = zipfile.ZipFile(gcsfs.GCSFileSystem().open(source_file)).extract(member)
            to_inndata(unzipped, out=out if "named" in source_file else None)
"""


def two_tables(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", "x,y\n1,2\n")
        archive.writestr("b.csv", "z,w\n3,4\n")
    return path


def test_in_a_notebook_another_table_needs_out_and_the_same_one_may_be_redone(tmp_path):
    file = two_tables(tmp_path / "both.zip")
    to_inndata(file, member="a.csv")
    first = to_inndata(file, member="a.csv", keep=["x"])
    with pytest.raises(DataError, match="a path of its own with `out`"):
        to_inndata(file, member="b.csv")
    assert pq.read_table(first).column_names == ["x"]
    assert pq.read_table(to_inndata(file, member="b.csv", out=first)).column_names == ["z", "w"]


def test_in_a_processor_a_result_that_would_be_lost_fails_the_file(repo):
    for name in ("loop", "constant", "temporary", "named"):
        two_tables(repo / f"buckets/{SOURCE}/a/{name}.zip")
    repo.source(config="folder_prefix: a\nmax_attempts: 1", script=SCRIPT).local("run", "--jobs=1", code=1)
    files = repo.files()
    assert files.pop("a/named.zip")["state"] == "done"
    assert [(file["state"], "`out`" in file["error"]) for file in files.values()] == [("failed", True)] * 3
    written = sorted(path.name for path in (repo / f"buckets/{PRODUCT}").rglob("*.parquet"))
    assert written == ["named_a.csv.parquet", "named_b.csv.parquet"]
