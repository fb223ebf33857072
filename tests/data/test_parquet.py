"""The Parquet files that every part of the library writes."""

import subprocess
import sys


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
    assert not {"pandas", "multiprocessing", "inndata.config.tables"} & set(loaded)
