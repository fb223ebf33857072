"""`status` and `trigger` over a large ledger, from a folder and over HTTP."""

import os
import time

from inndata.contract.access import Grant
from inndata.state.ledger import Ledger, Step
from tests.benchmarks.measure import peak_mib, report, seconds
from tests.support.cloud import LEDGER, SCRIPTS, SOURCE, Cloud
from tests.support.pubsub import FakePubSub
from tests.support.repos import GENERATE, SETTINGS, TeamRepo

TOPIC = "projects/obr-p-ab/topics/update-a"


def run(folder):
    repo = TeamRepo(folder / "obr-iac").source().write("inndata.yaml", SETTINGS)
    with Cloud(folder) as cloud, FakePubSub(TOPIC) as pubsub:
        ledger = Ledger(cloud.store, LEDGER, "a", SOURCE)
        grants = [Grant("storage.objectViewer", bucket) for bucket in (SOURCE, LEDGER, SCRIPTS)]
        admin = os.environ | cloud.environment(grants) | {"PUBSUB_EMULATOR_HOST": pubsub.host}
        for first, count in ((0, 10_000), (10_000, 100_000)):
            for number in range(first, count):
                name = f"a/{number % 12}/{number}.csv"
                generation = int(cloud.upload(name)["message"]["attributes"]["objectGeneration"])
                step = Step(
                    name, generation, "running", 1, "", 0, time.time(), 0.1, "f" * 64, "c" * 40, "", "h" * 32
                )
                if number % 10:
                    history = ledger.history(name)
                    history.add(step)
                    history.add(step._replace(state="done"))
            status, what = [GENERATE, "status", repo.root], f"{count:,} files"
            local = [*status, "--local", cloud.store.root]
            report(f"status --local, {what}", seconds(local), "s", f"{peak_mib(local):.0f} MiB")
            report(f"status --local --format json, {what}", seconds([*local, "--format=json"]), "s")
            report(f"status over HTTP, {what}", seconds(status, env=admin), "s")
            trigger = [GENERATE, "trigger", repo.root, "--missing"]
            report(f"trigger --missing, a tenth of {what}", seconds(trigger, env=admin), "s")
