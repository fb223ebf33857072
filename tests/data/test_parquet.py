"""The Parquet files that every part of the library writes."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq

from inndata.data import parquet


def test_the_bytes_are_those_of_pyarrows_public_writer(tmp_path, monkeypatch):
    table = pa.table(
        {
            "number": range(3000),
            "text": ["a", None, "b"] * 1000,
            "list": [[1], [], None] * 1000,
            "time": pa.array(range(3000), pa.timestamp("ns")),
        }
    )

    def written():
        parquet.write_parquet(iter(table.to_batches()), str(tmp_path / "a.parquet"), dict)
        return (tmp_path / "a.parquet").read_bytes()

    direct = written()
    monkeypatch.setattr(parquet, "ParquetWriter", pq.ParquetWriter)
    monkeypatch.setattr(parquet, "_WRITER_OPTIONS", {})
    assert written() == direct
    assert pq.read_table(tmp_path / "a.parquet") == table


def test_a_small_job_loads_no_library_that_it_does_not_use(tmp_path):
    (tmp_path / "a.csv").write_text("sted;antall\nOslo;1\n")
    (tmp_path / "a.dat").write_text("Oslo1\n")
    code = """
import inndata, sys
inndata.to_inndata("a.csv")
inndata.convert_fixed_width("a.dat", "INPUT sted $4. antall 1.;", "a.parquet")
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"pandas", "pyarrow.fs", "multiprocessing", "inndata.config.tables"} & set(loaded)
