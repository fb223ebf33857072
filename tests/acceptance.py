"""Tries Inndata in a real, empty Google project: python3 dev.py accept PROJECT_ID PROJECT_NUMBER

It creates billed resources there, and removes none. Delete the project afterwards.
"""

import io
import json
import subprocess
import sys
import time

import pyarrow.parquet as pq

from inndata.cloud.storage import CloudStorage
from inndata.repo.loading import load_repo
from inndata.repo.tree import FolderTree
from tests.support.repos import GENERATE, PROJECT, TeamRepo

SCRIPT = """
from inndata import to_inndata

def main(source_file):
    to_inndata(source_file, keep=["id", "postnr"], pseudonymise=["id"])
"""
PATIENCE_SECONDS = 1200


def prepare(folder, project, number):
    """The team's name holds the project's number, since bucket names are shared by all."""
    repo, name = TeamRepo(folder), f"t{number}-test"
    settings = {"environments": {"test": {"project_id": project, "project_number": number}}}
    repo.write("inndata.yaml", json.dumps(settings)).write(
        f"automation/file-import/{name}/tall/config.yaml", "{}"
    )
    for source, timeout in (("kort", 540), ("lang", 600)):  # a service, and a job
        config = f"folder_prefix: {source}\ntimeout_seconds: {timeout}\nmax_attempts: 1\nmax_instances: 2"
        repo.source(source, config, SCRIPT, f"automation/source-data/{name}")
    repo.git("init", "--quiet", "--initial-branch=main")
    return repo.commit()


def try_files(repo, store, options=(), deliver=lambda: None):
    """Yields what has been shown to work. `options` and `deliver` are for buckets on this machine."""
    (environment,) = load_repo(FolderTree(repo.root), repo.root.name).repo.environments
    buckets = {source.folder_name: environment.buckets_of(source) for source in environment.sources}
    (source, product), (uploads, _) = buckets["kort"], buckets["tall"]
    run = f"{time.time():.0f}"

    def generate(command, *arguments):
        done = subprocess.run(
            [GENERATE, command, repo.root, *arguments, *options], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def wait_for(what, condition):
        deliver()
        end = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < end, f"This did not happen: {what}\n{generate('status')}"
            time.sleep(10)
        return what

    def files():
        return {file["object"]: file for file in json.loads(generate("status", "--format=json"))["files"]}

    def have(state, *names):
        return lambda: all(files().get(name, {}).get("state") == state for name in names)

    good, long, bad = f"kort/{run} blåbær#.csv", f"lang/{run}.csv", f"kort/{run}-bad.csv"
    for name, content in ((good, b"id;postnr\n7;301\n"), (long, b"id,postnr\n7,0301\n"), (bad, b"x\n1\n")):
        store.write(source, name, content)
    yield wait_for("A service and a job process new files", have("done", good, long))
    first, second = (
        pq.read_table(io.BytesIO(store.read(product, f"{name}.parquet"))) for name in (good, long)
    )
    assert first.to_pylist() == second.to_pylist() != [{"id": "7", "postnr": "0301"}]
    yield "Both read the key, and their pseudonyms agree"
    yield wait_for("A bad file fails", have("failed", bad))
    yield wait_for("Its cause is logged", lambda: "no column" in generate("logs", "--file", bad))
    before = files()[good]["time"]
    generate("trigger", "--prefix", good)
    yield wait_for(
        "A file runs again on request", lambda: have("done", good)() and files()[good]["time"] != before
    )

    edges = {
        f"{run}-empty.csv": b"k,m\n",
        f"{run}-varied.csv": b"m\n" + b"".join(b"%d\n" % n for n in range(1000)),
    }
    for name, content in edges.items():
        store.write(uploads, name, content)
    yield wait_for("A file with no rows is imported, and one with many", have("done", *edges))
    name = f"{run}.csv"
    for content, expected in ((b"k;tid\n1;2026-01-31 09:00\n", "1"), (b"k,ny\n0301,1.5\n", "0301")):
        store.write(uploads, name, content)
        yield wait_for(f"A file with k = {expected} is imported", have("done", name))
        sql = f"SELECT CAST(k AS STRING) AS k FROM all_files WHERE _source_file = '{name}'"
        assert json.loads(generate("query", sql, "--format=json")) == [{"k": expected}]
    log = json.loads(
        generate("query", f"SELECT status FROM import_logs WHERE object = '{name}'", "--format=json")
    )
    assert log == [{"status": "done"}] * 2
    yield "The view has only the newer one's rows, and the log has both"


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    team_repo = prepare(PROJECT / ".inndata" / f"acceptance-{sys.argv[2]}", *sys.argv[1:])
    subprocess.run([GENERATE, "bootstrap", team_repo.root, "--without-github"], check=True)
    for shown in try_files(team_repo, CloudStorage()):
        print(f"ok  {shown}", flush=True)
