"""Small files through a declared source beside a fresh Python for each, and reading 10,000 of them back."""

import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from inndata.runtime.libraries import LIBRARY_VARIABLES
from tests.benchmarks.measure import medians, report, seconds
from tests.benchmarks.runtime import JOBS, SCRIPT, SERVICE, some_csv
from tests.support.cloud import PRODUCT, SOURCE, Cloud
from tests.support.repos import GENERATE, TeamRepo

COLUMNS = {
    "id": {"type": "integer", "required": True},
    "kommune": {"type": "text", "pattern": "[0-9]{4}"},
    "verdi": {"type": "number", "minimum": 0},
    "navn": "text",
}
# The names are random digits, which could pass for identity numbers.
CONFIG = {"tables": {"skjema": {"key": ["id"], "columns": COLUMNS}}, "allow_identity_numbers": ["navn"]}


def per_second(work, items):
    start = time.perf_counter()
    with ThreadPoolExecutor(JOBS) as pool:
        list(pool.map(work, items))
    return len(items) / (time.perf_counter() - start)


def run(folder, files=1000, forms=10_000):
    chance = random.Random()
    repo = TeamRepo(folder / "obr-iac").source(
        config=json.dumps({"folder_prefix": "a", **CONFIG}), script=None
    )
    (folder / "peer.py").write_text(SCRIPT)
    with Cloud(folder) as cloud:
        environment = cloud.environment() | LIBRARY_VARIABLES
        command = [GENERATE, "run", repo.root, "--local", cloud.store.root, f"--jobs={JOBS}"]

        def upload(numbers):
            return [cloud.upload(f"a/{number}.csv", some_csv(chance)) for number in numbers]

        def fresh(number):
            call = f"import peer; peer.main('gs://{SOURCE}/a/{number}.csv')"
            subprocess.run([sys.executable, "-c", call], cwd=folder, env=environment, check=True)

        upload(range(files))
        peer = per_second(fresh, range(20))
        ours = files / seconds(command, env=environment)
        assert len(list(cloud.store.list(PRODUCT, "a/skjema/"))) == files
        detail = f"{ours:.0f} and {peer:.2f} files/s"
        report(
            f"declared run / a fresh Python per file, {files:,} files", ours / peer, "x", detail, at_least=40
        )

        def instance(share):
            service = cloud.start(command=SERVICE)
            assert {service.push(push) for push in share} == {204}

        cloud.deploy(None, **CONFIG)
        pushes = upload(range(files, 2 * files))
        ours = files / JOBS * per_second(instance, [pushes[n::JOBS] for n in range(JOBS)])
        report("the service / the same, with storage over HTTP", ours / peer, "x", f"{ours:.0f} files/s")

        upload(range(2 * files, forms))
        seconds(command, env=environment)
        read_back(cloud, repo, environment, forms)


def read_back(cloud, repo, environment, forms):
    table = cloud.store.root / PRODUCT / "a/skjema"

    def python(code):
        return lambda: seconds([sys.executable, "-c", code], env=environment)

    ours = "import inndata; assert len(inndata.read_inndata('{}')) == " + str(forms * 100)
    peer = (
        f"import duckdb; duckdb.read_parquet('{table}/*', union_by_name=True, filename=True).to_arrow_table()"
    )
    query = [GENERATE, "query", repo.root, "SELECT count(*) FROM skjema", "--local", cloud.store.root]
    local, duckdb, sql = medians(
        3, python(ours.format(table)), python(peer), lambda: seconds(query, env=environment)
    )
    report(f"read_inndata, {forms:,} forms in a folder", local, "s", f"DuckDB, every version: {duckdb:.1f} s")
    report("query over the same", sql, "s")
    report("read_inndata, the same over HTTP", python(ours.format(f"gs://{PRODUCT}/a/skjema"))(), "s")
