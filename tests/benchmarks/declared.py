"""A declared table, with types and rules, against tuned dlt, which checks nothing."""

import os
import shutil
import sys

import duckdb
import pyarrow.parquet as pq

from tests.benchmarks.file_import import made_up_csv
from tests.benchmarks.measure import BIN, MIB, medians, peak_mib, report, seconds

PEER = ["dlt[duckdb,filesystem,parquet]==1.31.0"]
COLUMNS = {
    "id": {"type": "integer", "required": True, "minimum": 0},
    "person": {"type": "text", "required": True},
    "kommunenr": {"type": "text", "pattern": "[0-9]{4}"},
    "sted": "text",
    "dato": {"type": "date", "minimum": "2000-01-01"},
    "beloep": {"type": "number", "minimum": 0},
    "alder": {"type": "integer", "minimum": 0, "maximum": 120, "missing": ["-"]},
    "aktiv": "boolean",
    "merke": "text",
    "tid": "datetime",
}
OURS = f"import inndata, sys; inndata.to_inndata(sys.argv[1], columns={COLUMNS}, min_rows=1, {{}})"
DLT = """
import sys
import dlt
from dlt.sources.filesystem import filesystem, read_csv_duckdb

folder, name, work = sys.argv[1:]

@dlt.transformer
def read_json_lines(files):
    import pyarrow.json
    for file in files:
        with file.open() as stream:
            yield pyarrow.json.read_json(stream)

reader = read_csv_duckdb(use_pyarrow=True, chunk_size=100000) if name.endswith(".csv") else read_json_lines
destination = dlt.destinations.filesystem(work + "/out")
pipeline = dlt.pipeline("bench", pipelines_dir=work + "/state", destination=destination, dataset_name="data")
pipeline.run((filesystem(folder, file_glob=name) | reader).with_name("rows"), loader_file_format="parquet")
"""


def ours(path, options=""):
    return [sys.executable, "-c", OURS.replace("{}", options), path]


def install_peer(folder, *more):
    python, uv = folder / "peer/bin/python", BIN / "uv"
    seconds(
        [uv, "venv", "--python", sys.executable, folder / "peer"],
        [uv, "pip", "install", "--compile-bytecode", "--python", python, *PEER, *more],
    )
    return python


def _against_dlt(python, path, rows):
    work = path.parent.with_name("dlt")
    environment = os.environ | {"RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": str(work / "home")}

    def peer():
        shutil.rmtree(work, ignore_errors=True)
        return seconds([python, "-c", DLT, path.parent, path.name, work], env=environment)

    we, they = medians(7, lambda: seconds(ours(path)), peer)
    assert pq.read_metadata(f"{path}.parquet").num_rows == rows
    assert sum(pq.read_metadata(file).num_rows for file in work.glob("out/data/rows/*.parquet")) == rows
    detail = f"{we:.2f} s, {they:.2f} s, {path.stat().st_size / MIB:.0f} MiB of file"
    report(f"{rows:,} declared rows of {path.suffix[1:]}, against dlt", they / we, "x", detail, at_least=2)
    report("  memory", peak_mib(ours(path)), "MiB", at_most=300)


def _with_key(path, rows):
    command = ours(path, "unique=['id', 'person']")
    report(f"{rows:,} declared rows of {path.suffix[1:]}, with a key", seconds(command), "s")
    report("  memory", peak_mib(command), "MiB")


def _made_up(folder, ending, rows):
    csv = made_up_csv(folder / "in" / "rows.csv", rows)
    if ending == "csv":
        return csv
    duckdb.sql(f"COPY (FROM read_csv('{csv}', types = {{'person': 'TEXT'}})) TO '{csv}.jsonl' (FORMAT json)")
    return csv.with_name("rows.csv.jsonl")


def run(folder):
    python = install_peer(folder)
    for ending, rows in (("csv", 1_000_000), ("jsonl", 200_000)):
        _against_dlt(python, _made_up(folder, ending, rows), rows)
        _with_key(_made_up(folder, ending, 10 * rows), 10 * rows)
