"""Parquedit beside ssb-parquedit 0.1.0 on 1,000,000 rows. Each has a process, and they take turns."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from inndata.contract.access import Grant
from tests.benchmarks.measure import BIN, medians, report, seconds
from tests.support.cloud import PRODUCT, Cloud
from tests.support.postgres import Postgres
from tests.support.terraform import TOOLS
from tools.install_programs import install_into

EXTENSIONS = ["ducklake", "httpfs", "postgres_scanner", "sqlite_scanner"]
PEER = [
    "ssb-parquedit==0.1.0",
    "duckdb-extensions",
    *(f"duckdb-extension-{name}==1.5.2" for name in EXTENSIONS),
]


def install_peer(folder, environment):
    """It needs Python 3.12, and would otherwise download DuckDB's extensions on every new machine."""
    asyncio.run(install_into(TOOLS / "peer-python", ["python=3.12"]))
    python, uv = folder / "peer/bin/python", BIN / "uv"
    seconds(
        [uv, "venv", "--python", TOOLS / "peer-python/bin/python", folder / "peer"],
        [uv, "pip", "install", "--compile-bytecode", "--python", python, *PEER],
    )
    script = f"import duckdb_extensions as d; [d.import_extension(name) for name in {EXTENSIONS}]"
    seconds([python, "-c", script], env=environment)
    return python


class Editor(ExitStack):
    def __init__(self, python, package, environment, place):
        super().__init__()
        command = [python, "-P", Path(__file__).with_name("parquedit_editor.py"), package, json.dumps(place)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = self.enter_context(subprocess.Popen(command, env=environment, text=True, **pipes))
        self.result()

    def start(self, *task):
        print(json.dumps(task), file=self.process.stdin, flush=True)

    def result(self):
        return json.loads(self.process.stdout.readline())

    def __call__(self, *task):
        self.start(*task)
        return self.result()


def compare(what, rounds, editors, *task, at_least=None):
    peer, ours = medians(rounds, *(partial(editor, *task) for editor in editors))
    report(what, peer / ours, "x", f"{ours * 1000:,.1f} ms against {peer * 1000:,.1f} ms", at_least=at_least)


def compare_views(where, editors):
    for view, rounds, target in (("one key", 101, None), ("five rows", 101, None), ("everything", 7, 1)):
        compare(f"{where}: view {view}", rounds, editors, "view", view, at_least=target)


def mean_edit(where, editors, seconds_so_far, edits_so_far):
    """500 edits each, 25 at a time. Ours include every fold, and the flush that leaves no edit waiting."""
    peer, ours = seconds_so_far
    for _ in range((500 - edits_so_far) // 25):
        peer += editors[0]("edits", 25)
        ours += editors[1]("edits", 25)
    ours += editors[1]("flush")
    detail = f"{ours * 2:.1f} ms against {peer * 2:.1f} ms"
    report(f"{where}: mean edit, with folding", peer / ours, "x", detail, at_least=3)


def together(editors, flush):
    """The seconds that all take over 25 edits each, at the same time."""
    start = time.perf_counter()
    for editor in editors:
        editor.start("edits", 25)
    for editor in editors:
        editor.result()
    if flush:
        editors[0]("flush")
    return time.perf_counter() - start


def beside_peer(where, openers):
    with ExitStack() as stack:
        editors = [stack.enter_context(opener()) for opener in openers]
        compare(f"{where}: create and fill from pandas", 7, editors, "create", at_least=1)
        first_edits = [editor("edits", 100) for editor in editors]
        compare_views(f"{where}, 100 edits waiting", editors)
        mean_edit(where, editors, first_edits, 100)
        compare_views(f"{where}, 500 edits folded", editors)
        teams = [[stack.enter_context(opener()) for _ in range(4)] for opener in openers]
        peer, ours = medians(3, partial(together, teams[0], False), partial(together, teams[1], True))
        detail = f"{ours:.1f} s against {peer:.1f} s"
        report(f"{where}: four editors, 25 edits each", peer / ours, "x", detail, at_least=4)
        report(f"{where}: 1,000 edits in one transaction", editors[1]("transaction", 1000), "s")
        few, many = (editors[1]("delete", table, rows) for table, rows in (("t1", 10_000), ("t2", 100_000)))
        detail = f"{many:.1f} s against {few:.2f} s"
        report(f"{where}: deleting 100,000 rows against 10,000", many / few, "x", detail, at_most=12)


def ageing(where, old, new):
    """Edits 4,951 to 5,000 of one table take turns with edits 1 to 50 of another."""
    with old, new:
        old("create"), new("create")
        mean = old("edits", 4950) / 4950
        first, last = medians(50, partial(new, "edits", 1), partial(old, "edits", 1))
        detail = f"{last * 1000:.0f} ms against {first * 1000:.0f} ms"
        detail += f"; the mean, with folds and merges, is {mean * 1000:.1f} ms"
        report(f"{where}: the 5,000th edit against the first", last / first, "x", detail, at_most=2)


def run(folder):
    with Cloud(folder) as cloud, Postgres(durable=True) as server:
        cloud.store.write(PRODUCT, "README", b"")
        environment = cloud.environment([Grant("storage.objectUser", PRODUCT)]) | {
            "PGPASSWORD": server.password
        }
        apart = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
        peer = partial(Editor, install_peer(folder, apart), "ssb_parquedit", apart)
        ours = partial(Editor, sys.executable, "inndata", environment)

        def shared():
            name = server.new_database()
            config = {"dbname": name, "dbuser": "admin", "port_number": str(server.port)}
            return config | {
                "data_path": f"gs://{PRODUCT}/{name}",
                "catalog_name": "team",
                "metadata_schema": "team",
            }

        local = [partial(peer, str(folder / "theirs")), partial(ours, str(folder / "ours"))]
        beside_peer("SQLite", local)
        beside_peer("PostgreSQL", [partial(peer, shared()), partial(ours, shared())])
        ageing("SQLite", ours(str(folder / "old")), ours(str(folder / "new")))
        ageing("PostgreSQL", ours(shared()), ours(shared()))
