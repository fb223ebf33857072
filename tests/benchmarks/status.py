"""`status` and `trigger` over a large ledger, from a folder and over HTTP."""

import json
import threading
import time
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

from inndata.contract.access import Grant
from inndata.publishing.deliveries import delivery_of
from inndata.state.ledger import Ledger, Output, Step
from tests.benchmarks.measure import peak_mib, report, seconds
from tests.support.cloud import LEDGER, PRODUCT, SCRIPTS, SOURCE, Cloud
from tests.support.pubsub import FakePubSub
from tests.support.repos import GENERATE, SETTINGS, TeamRepo

TOPIC = "projects/obr-p-ab/topics/update-a"
DECLARED = {
    "folder_prefix": "a",
    "include": ["*/skjema_{nr}_{period}.csv"],
    "expect": {"every": "month", "from": "2026-01", "until": "2026-12"},
    "tables": {"skjema": {"columns": {"a": "text"}}},
}
REQUEST_SECONDS = 0.1


def add_file(cloud, number):
    """Nine files in ten are done."""
    period = f"2026-{number % 12 + 1:02}"
    name = f"a/{period}/skjema_{number}_{period}.csv"
    generation = int(cloud.upload(name)["message"]["attributes"]["objectGeneration"])
    if number % 10:
        delivery, now = delivery_of(name, {"nr": str(number), "period": period}, None), time.time()
        version = delivery.version_name("a/skjema", 1)
        cloud.store.write(PRODUCT, version, b"x")
        claim = Step(name, generation, "running", 1, "", 0, now, 0.1, "f" * 64, "c" * 40, "", "h" * 32)
        claim = claim._replace(delivery=delivery.key, arrived=now)
        history = Ledger(cloud.store, LEDGER, "a", SOURCE).history(name)
        history.add(claim)
        history.add(claim._replace(state="done", outputs=(Output(f"gs://{PRODUCT}/{version}", 100),)))


@contextmanager
def recorded_storage(url):
    """Asks the stand-in once, and then repeats its answer after a pause.

    The stand-in takes longer to make a listing than the command takes to read it, and on the same cores.
    """
    session = requests.Session()
    session.trust_env = False
    fetch = cache(lambda path: session.get(url + path))

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            time.sleep(REQUEST_SECONDS)
            response = fetch(self.path)
            self.send_response_only(response.status_code)
            self.send_header("Content-Length", str(len(response.content)))
            self.end_headers()
            self.wfile.write(response.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def run(folder, counts=(10_000, 100_000)):
    script = TeamRepo(folder / "script/obr-iac").source().write("inndata.yaml", SETTINGS)
    declared = TeamRepo(folder / "declared/obr-iac").source(config=json.dumps(DECLARED), script=None)
    declared.write("inndata.yaml", SETTINGS)
    with Cloud(folder) as cloud, FakePubSub(TOPIC) as pubsub:
        grants = [Grant("storage.objectViewer", bucket) for bucket in (SOURCE, LEDGER, SCRIPTS, PRODUCT)]
        admin = cloud.environment(grants) | {"PUBSUB_EMULATOR_HOST": pubsub.host}
        for first, count in zip((0, *counts), counts, strict=False):
            for number in range(first, count):
                add_file(cloud, number)
            what, target = f"{count:,} files", 2.5 if count == 100_000 else None
            for kind, repo in (("script", script), ("declared", declared)):
                local = [GENERATE, "status", repo.root, "--local", cloud.store.root]
                memory = f"{peak_mib(local):.0f} MiB"
                report(f"status --local, {kind}, {what}", seconds(local), "s", memory, at_most=target)
                report("  as JSON", seconds([*local, "--format=json"]), "s", at_most=target)
            status = [GENERATE, "status", script.root]
            report(f"status over HTTP, {what}", seconds(status, env=admin), "s")
            with recorded_storage(admin["STORAGE_EMULATOR_HOST"]) as url:
                recorded = admin | {"STORAGE_EMULATOR_HOST": url}
                seconds(status, env=recorded)
                report(
                    f"  with recorded answers, {REQUEST_SECONDS} s each", seconds(status, env=recorded), "s"
                )
                trigger = [GENERATE, "trigger", script.root, "--missing"]
                report("  trigger --missing, for a tenth of them", seconds(trigger, env=recorded), "s")
