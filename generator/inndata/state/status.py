"""The ledger beside the bucket: where each of a source's files stands, from listings alone."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from inndata.contract.settings import ProcessorSettings
from inndata.contract.store import Store, StoredObject
from inndata.state.ledger import SHARDS, Ledger, Step

STATES = ("done", "failed", "running", "waiting", "missing", "skipped", "superseded")


class FileStatus(NamedTuple):
    object: str
    generation: int
    state: str
    attempts: int = 0
    error: str = ""
    arrived: float | None = None  # None where this generation is not in the bucket's listing
    time: float | None = None  # of the last step
    seconds: float = 0
    script: str = ""
    commit: str = ""


def file_statuses(
    settings: ProcessorSettings,
    store: Store,
    objects: Iterable[StoredObject],
    has_died: Callable[[str], bool] = lambda holder: False,
    threads: int = 1,
) -> list[FileStatus]:
    """`objects` is the listing of the source's prefix. Superseded generations come before the live one."""
    ledger = Ledger(store, settings.ledger_bucket, settings.source, settings.source_bucket)
    live = {ledger.key(item.name): item for item in objects}
    now = time.time()

    def recorded(step: Step, name: str, arrived: float | None) -> FileStatus:
        state, error = step.state, step.error
        if state == "running" and (now >= step.lease_until or has_died(step.holder)):
            state, error = "waiting", "The processor stopped in mid-file."
        facts = (step.time, step.seconds, step.script, step.commit)
        return FileStatus(name, step.generation, state, step.attempts, error, arrived, *facts)

    def current(item: StoredObject, step: Step | None) -> FileStatus:
        if step and step.state != "skipped":
            return recorded(step, item.name, item.created)
        # Whether it is skipped follows the config as it is now.
        reason = settings.config.reason_to_skip(item.name)
        return FileStatus(
            item.name, item.generation, "skipped" if reason else "missing", 0, reason or "", item.created
        )

    def shard(digit: str) -> Iterator[FileStatus]:
        for key, steps in ledger.shard(digit):
            item = live.pop(key, None)
            own = next((step for step in steps if item and step.generation == item.generation), None)
            for step in reversed(steps):
                if step is not own and (step.state == "superseded" or (item is None and step is steps[0])):
                    yield recorded(step, item.name if item else step.object, None)
            if item:
                yield current(item, own)

    with ThreadPoolExecutor(threads) as pool:
        rows = [row for part in pool.map(lambda digit: list(shard(digit)), SHARDS) for row in part]
    rows += (current(item, None) for item in live.values())
    return sorted(rows, key=lambda row: row.object)
