"""One tick over 1,000,000 finished files. Their listings are made up as they are asked for, at no delay."""

import bisect
import json
import resource
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from inndata.contract import limits
from inndata.runtime.processor import Processor
from inndata.runtime.waiting import Dispatcher
from inndata.state.events import Tick
from inndata.state.logs import Log
from inndata.state.releases import ReleaseStore
from inndata.storage.folder_store import FolderStore
from tests.benchmarks.measure import report
from tests.support.cloud import LEDGER, SOURCE, bundle_of, settings_with

CONFIG = {"include": ["{period}_*.csv"], "expect": {"every": "month", "from": "2026-01", "until": "2026-02"}}


class FinishedFiles(FolderStore):
    """All the files are for January, so February is late."""

    def __init__(self, root, count):
        super().__init__(root)
        self.numbers, self.requests = range(count), Counter()

    def name_of(self, number):
        return f"a/2026-01_nr{number:07}.csv"

    def paged(self, items):
        for place, item in enumerate(items):
            self.requests["requests"] += place % limits.LISTING_PAGE == 0
            yield item

    def list_briefly(self, bucket, prefix, start="", end=""):
        assert bucket == SOURCE
        first = bisect.bisect_left(self.numbers, start, key=self.name_of)
        return self.paged((self.name_of(number), 1, time.time() - 7200) for number in self.numbers[first:])

    def list_metadata(self, bucket, prefix, key):
        assert bucket == LEDGER
        is_one_file = prefix.endswith(".")
        numbers = [0] if is_one_file else self.numbers[int(prefix[-1], 16) :: 16]
        return self.paged(step for number in numbers for step in self.steps_of(number))

    def steps_of(self, number):
        step = {"format": 1, "object": self.name_of(number), "generation": 1, "attempts": 1}
        for place, state in enumerate(("done", "running", "running")):
            text = json.dumps({**step, "state": state}, separators=(",", ":"))
            yield f"a/v1/00/{number:032x}.{999_999_997 + place}.json", text


def tick_twice(folder, count):
    store, settings, entries = FinishedFiles(Path(folder), int(count)), settings_with(), []
    ReleaseStore(store, settings.scripts_bucket, "a").release(bundle_of("", **CONFIG), "", settings)
    ticks = []
    for _ in range(2):
        store.requests.clear()
        start = time.perf_counter()
        Dispatcher(Processor(settings, store, None, Log(entries.append), "holder"), list).handle(Tick())
        ticks.append((store.requests["requests"], time.perf_counter() - start))
    assert [entry["period"] for entry in entries] == ["2026-02"]
    print(json.dumps([resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, *ticks]))


def run(folder):
    for count in (100_000, 1_000_000):
        code = f"from {__name__} import tick_twice; tick_twice({str(folder / str(count))!r}, {count})"
        memory, late, usual = json.loads(subprocess.check_output([sys.executable, "-c", code]))
        detail = "{} listings in {:.1f} s. With a new late period, {} in {:.1f} s".format(*usual, *late)
        report(f"a tick over {count:,} finished files", memory, "MiB", detail, at_most=200)
