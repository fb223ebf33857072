"""Which of a file's earlier outputs a new run replaces, with the real libraries."""

import json
import shutil
from textwrap import dedent, indent

import duckdb
import pytest

from inndata.publishing.earlier_outputs import EarlierOutputs, NewRun, replaced_outputs
from tests.support.cloud import PRODUCT, SOURCE
from tests.support.repos import PROD

START = f"""
import time, duckdb, gcsfs, pandas as pd, pyarrow as pa, pyarrow.dataset as ds

def main(source_file):
    fs, out = gcsfs.GCSFileSystem(), "gs://{PRODUCT}/ut"
    frame = pd.read_csv(source_file)
"""


def declare(repo, body, name="a", **keys):
    config = json.dumps({"folder_prefix": "a", **keys})
    return repo.source(name, config, script=START + indent(dedent(body), "    ") + "\n")


def send(repo, text="k,kr\nx,1\ny,2\n"):
    return repo.write(f"buckets/{SOURCE}/a/f.csv", text)


def total(repo):
    return duckdb.sql(f"SELECT sum(kr) FROM '{repo / 'buckets' / PRODUCT}/ut/**/*.parquet'").fetchone()[0]


def products(repo):
    return sorted(path.name for path in (repo / "buckets" / PRODUCT).rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "body",
    [
        "frame.to_parquet(out, partition_cols=['k'])",
        "duckdb.sql(f\"COPY frame TO '{out}' (FORMAT parquet, PARTITION_BY (k), APPEND)\")",
        "frame.to_parquet(f'{out}/{time.time_ns()}.parquet')",
        "frame.to_parquet(f'{out}/{time.time_ns()}.parquet'); fs.ls(out)",
    ],
    ids=["pandas", "duckdb", "by the time", "with a listing"],
)
def test_a_file_that_runs_again_counts_once(repo, body):
    declare(send(repo), body).local("run")
    repo.local("trigger")
    assert total(repo) == 3


def test_a_changed_script_leaves_none_of_the_old_partitions(repo):
    declare(send(repo), "frame.to_parquet(out, partition_cols=['k'])").local("run")
    declare(repo, "frame.assign(alle=1).to_parquet(out, partition_cols=['alle'])").local("trigger")
    assert total(repo) == 3
    declare(repo, "").local("trigger")
    assert products(repo) == []


@pytest.mark.parametrize(
    "is_there",
    [
        "fs.exists(f'{out}/1.parquet')",
        "fs.exists(out)",
        "fs.glob(f'{out}/*.parquet')",
        "fs.exists(f'{out}/ok')",
    ],
)
def test_a_script_that_skips_its_work_keeps_its_outputs(repo, is_there):
    body = f"""
        if not {is_there}:
            frame.to_parquet(f"{{out}}/1.parquet")
            fs.touch(f"{{out}}/ok")
        """
    declare(send(repo), body, earlier_parts="replace").local("run")
    repo.local("trigger")
    send(repo, "k,kr\nx,5\n").local("run")
    assert products(repo) == ["1.parquet", "ok"]


def test_a_script_that_skips_what_its_log_lists_keeps_its_output(repo):
    body = """
        if not fs.exists(f"{out}.txt"):
            frame.to_parquet(f"{out}/1.parquet")
            fs.pipe(f"{out}.txt", b"done")
        """
    declare(send(repo), body, shared_outputs=["ut.txt"]).local("run")
    assert "It keeps 1 earlier output" in repo.local("trigger").stdout
    assert total(repo) == 3


def test_a_script_that_skips_the_partitions_that_exist_keeps_them(repo):
    body = """
        for k in {}:
            if not fs.exists(f"{{out}}/k={{k}}"):
                frame[frame.k == k].to_parquet(out, partition_cols=["k"])
        """
    declare(send(repo), body.format("'x'")).local("run")
    declare(repo, body.format("'xy'")).local("trigger")
    assert total(repo) == 3


def test_a_script_that_adds_what_its_earlier_parts_lack_must_say_so(repo):
    body = """
        known = pd.read_parquet(out).kr if fs.exists(out) else []
        frame[(frame.kr <= {}) & ~frame.kr.isin(known)].to_parquet(out, partition_cols=["k"])
        """
    declare(send(repo, "k,kr\nx,1\nx,2\n"), body.format(1)).local("run")
    assert "`keep` if" in declare(repo, body.format(2)).local("trigger", code=1).stdout
    declare(repo, body.format(2), earlier_parts="keep").local("trigger")
    assert total(repo) == 3


def test_a_renamed_source_replaces_the_parts_of_its_former_name(repo):
    body = "frame.to_parquet(out, partition_cols=['k']); frame.to_csv(f'{out}.csv')"
    declare(send(repo), body).local("run")
    shutil.rmtree(repo / f"{PROD}/a")
    assert "nothing new" in declare(repo, body, name="b").local("run").stdout
    send(repo, "k,kr\nx,10\ny,20\n").local("run")
    assert total(repo) == 30


@pytest.mark.parametrize(
    ("earlier", "written", "choice", "replaced"),
    [
        ({"same": ["a", "b"]}, ["a"], "keep", ["b"]),
        ({"same": ["r_v1.csv"]}, ["r_v2.csv"], "auto", []),
        ({"other": ["jan.csv"]}, ["feb.csv"], "auto", []),
        ({"other": ["r_20260101T101112.csv"]}, ["r_20260102T101112.csv"], "auto", []),
        ({"other": ["jan.csv"]}, ["feb.csv"], "replace", ["jan.csv"]),
        ({"other": ["r_v1.csv"]}, ["r_v2.csv"], "replace", []),
    ],
)
def test_what_a_run_of_the_same_or_another_upload_replaces(earlier, written, choice, replaced):
    earlier = EarlierOutputs(earlier.get("same", []), [earlier.get("other", [])])
    of_same, of_other, _ = replaced_outputs(earlier, NewRun(written), choice, list)
    assert of_same + of_other == replaced
