"""Spreadsheets, columnar and statistical files: speed against pandas, and peak memory in a processor."""

import os
import sys
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyreadstat
from pyarrow import csv, orc

from tests.benchmarks.file_import import made_up_csv
from tests.benchmarks.measure import MIB, medians, peak_mib, report, seconds
from tests.support.workbooks import with_xlsxwriter

_IN_PROCESSOR = os.environ | {"INNDATA_MEMORY_SIZE": "0.5"}
_MOST_MIB = 400


# How each is written, how pandas reads it, its rows, and how many times as fast we aim to be.
FORMATS = {
    "xlsx": (lambda table, path: table.to_excel(path, index=False), "read_excel", 100_000, 6.5),
    "parquet": (lambda table, path: table.to_parquet(path), "read_parquet", 1_000_000, 2),
    "pq": (lambda table, path: table.to_parquet(path), "read_parquet", 100_000, 2),
    "orc": (lambda table, path: table.to_orc(path), "read_orc", 1_000_000, 2),
    "csv.zip": (lambda table, path: table.to_csv(path, index=False), "read_csv", 300_000, 2),
    "sav": (pyreadstat.write_sav, "read_spss", 300_000, 2),
    "packed.sav": (partial(pyreadstat.write_sav, row_compress=True), "read_spss", 300_000, 2),
    "dta": (lambda table, path: table.to_stata(path, version=118), "read_stata", 300_000, None),
}


def _command(code, path):
    return [sys.executable, "-c", f"import sys; path = sys.argv[1]; {code}", path]


def _ours(path, options=""):
    return _command(f"import inndata; inndata.to_inndata(path, {options})", path)


def speed(folder):
    table = pd.read_csv(made_up_csv(folder / "a.csv", 1_000_000), dtype={"kommunenr": str})
    for ending, (write, read, rows, target) in FORMATS.items():
        write(table[:rows], path := folder / f"a.{ending}")
        # pandas cannot write the attributes that it gives a frame from SPSS.
        code = f"frame = pandas.{read}(path); frame.attrs = {{}}; frame.to_parquet(path + '.peer')"
        peer = _command(f"import pandas; {code}", path)
        ours, theirs = medians(3, lambda path=path: seconds(_ours(path)), lambda peer=peer: seconds(peer))
        what = f"to_inndata, {rows:,} rows of {ending}, against pandas"
        report(what, theirs / ours, "x", f"{ours:.2f} s", at_least=target)


def _large_xlsx(path):
    """Writes the XML itself, since a library takes minutes over a million rows."""
    with_xlsxwriter(seed := path.with_suffix(".seed"), {"Ark": [["x"]]})
    rows, letters, chance = 1_000_000, "BCDEFGHIJ", np.random.default_rng(1)
    made = ("xl/worksheets/sheet1.xml", "xl/sharedStrings.xml")
    with (
        zipfile.ZipFile(seed) as small,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as large,
    ):
        for name in set(small.namelist()) - set(made):
            large.writestr(name, small.read(name))
        texts = "".join(f"<si><t>Person nummer {row}</t></si>" for row in range(rows + 1))
        large.writestr(made[1], f"<sst>{texts}</sst>")
        cells = "".join(
            f'<c r="{letter}{{0}}"{{1}}><v>{{{at}}}</v></c>' for at, letter in enumerate(letters, 2)
        )
        line = f'<row r="{{0}}"><c r="A{{0}}" t="s"><v>{{0}}</v></c>{cells}</row>'
        with large.open(made[0], "w") as sheet:
            sheet.write(b"<worksheet><sheetData>" + line.format(1, ' t="str"', *letters).encode())
            for row, numbers in enumerate(chance.integers(0, 1000, (rows - 1, len(letters))), 2):
                sheet.write(line.format(row, "", *numbers.tolist()).encode())
            sheet.write(b"</sheetData></worksheet>")


def _stray_cell(path):
    with_xlsxwriter(path, {"Ark": {(0, 0): "a", (0, 1): "b", (1, 0): 1, (1, 1): 2, (1_048_575, 25): "x"}})


def _long_cells(distinct):
    numbers = pa.array(np.arange(500_000) % distinct).cast(pa.string())
    return pa.table({"tekst": pc.utf8_lpad(numbers, 1000, "x")})


def _wide(columns, rows):
    chance = np.random.default_rng(1)
    return pa.table({f"v{number}": chance.integers(0, 100, rows) for number in range(columns)})


def _long_sav(path):
    numbers = np.random.default_rng(1).integers(0, 100, (500_000, 30))
    pyreadstat.write_sav(pd.DataFrame(numbers).add_prefix("v"), path, row_compress=True)


LARGE_FILES = {
    "a million rows.xlsx": _large_xlsx,
    "a stray cell in Z1048576.xlsx": _stray_cell,
    "500,000 cells of 1 kB.parquet": lambda path: pq.write_table(_long_cells(500_000), path),
    "500,000 repeated cells of 1 kB.parquet": lambda path: pq.write_table(_long_cells(10), path),
    "500,000 cells of 1 kB.orc": lambda path: orc.write_table(_long_cells(500_000), path, compression="zstd"),
    "3,000 columns of 10,000 rows.parquet": lambda path: pq.write_table(_wide(3000, 10_000), path),
    "10,000 columns of 100 rows.parquet": lambda path: pq.write_table(_wide(10_000, 100), path),
    "10,000 columns of 2,000 rows.csv": lambda path: csv.write_csv(_wide(10_000, 2000), path),
    "30 columns of 500,000 rows.sav": _long_sav,
}


def memory(folder):
    for name, write in LARGE_FILES.items():
        write(path := folder / name)
        peak = peak_mib(_ours(path, "notes='drop'"), env=_IN_PROCESSOR)
        report(
            f"peak, {name}", peak, "MiB", f"file of {path.stat().st_size / MIB:.0f} MiB", at_most=_MOST_MIB
        )


def run(folder):
    speed(folder)
    memory(folder)
