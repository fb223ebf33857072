"""What has happened to each file, as objects in a bucket.

A file's history is a numbered row of steps. Each is an object that can be created once and never
changed, so of two processors that have read the same history, only one can add to it. The row spans the
file's generations, so that a slow run on an old one cannot overwrite the output of the new.

    <source>/v1/<2 digits of the key>/<key>.<999999999 minus the step's number>.json

The numbers count down, since a listing can only ascend and the newest steps are wanted first. A step is
also its object's metadata, so one listing gives a whole history.
"""

import hashlib
import json
import time
from collections.abc import Iterable
from enum import StrEnum
from itertools import islice
from typing import Literal, NamedTuple

from inndata.contract import limits, names
from inndata.contract.errors import NewerFormatError
from inndata.contract.identity import mask
from inndata.storage.store import Store

FORMAT = 1
SHARDS = "0123456789abcdef"
_FIRST_NUMBER = 999_999_999
_METADATA_KEY = "step"
_DECODER = json.JSONDecoder()

State = Literal["running", "waiting", "done", "failed", "skipped", "superseded"]


class WaitReason(StrEnum):
    RETRY = "retry"
    DEPLOY = "deploy"
    JOB = "job"
    QUEUE = "queue"
    COMPANION = "companion"


_WAIT_SENTENCES = {
    WaitReason.DEPLOY: "It waits for the script that belongs with this config to be deployed.",
    WaitReason.JOB: "It waits for its Cloud Run job to start.",
    WaitReason.QUEUE: "It waits for its turn, since `max_instances` jobs are running.",
    WaitReason.COMPANION: "It waits for {}.",
}

# The steps of Inndata 0.1.0 have no `reason`, and say it only in these words.
_REASONS_OF_OLDER_STEPS = {
    "It waits for the script that belongs with this config to be deployed.": WaitReason.DEPLOY,
    "It waits for its Cloud Run job to start.": WaitReason.JOB,
}


class Output(NamedTuple):
    url: str  # with identity numbers masked
    rows: int | None = None  # if it is a table


class Step(NamedTuple):
    object: str  # with identity numbers masked
    generation: int
    state: State = "waiting"
    attempts: int = 0  # since it was last asked for
    error: str = ""  # for people: why it failed, waits or was skipped
    time: float = 0
    started: float = 0  # of the latest attempt
    seconds: float = 0
    script: str = ""  # the bundle's hash
    commit: str = ""
    request: str = ""
    holder: str = ""  # the processor that wrote the step
    lease_until: float = 0
    size: int | None = None
    checksum: str = ""
    reason: str = ""  # a WaitReason, if it is waiting
    waiting_since: float | None = None  # where the wait began before this step
    alerted: bool | None = None  # True once this wait has raised its alert
    is_outage: bool | None = None  # True if the attempt failed by a fault of Google's
    outputs: tuple[Output, ...] = ()  # of a step that is done
    journal: str = ""  # of a claim whose script has succeeded: the id under which its outputs wait
    delivery: str = ""  # for a declared source: the key of the delivery that the file belongs to
    arrived: float | None = None  # for a declared source: when this generation was created
    remark: str = ""  # for people: why an attempt that succeeded made no new version
    faults: str = ""  # the URL of the report on its bad rows

    @property
    def is_final(self) -> bool:
        return self.state in ("done", "failed", "superseded")

    def waiting_for(self, reason: WaitReason, companions: Iterable[str] = ()) -> "Step":
        sentence = _WAIT_SENTENCES[reason].format(mask(" and ".join(companions)))
        return self._replace(state="waiting", reason=reason, error=sentence)


_STEP_DEFAULTS = tuple(Step("", 0))


class Summary(NamedTuple):
    """What a file's history says about where the file stands."""

    latest: dict[int, Step]  # the last step of each generation, newest first
    last_done: Step | None  # the latest success of any generation


class OvertakenError(Exception):
    """Another processor has added to the history since it was read."""


class Ledger:
    def __init__(self, store: Store, bucket: str, source: str, source_bucket: str) -> None:
        self._store = store
        self._bucket = bucket
        self._folder = f"{names.source_names(source).folder}v{FORMAT}/"
        self._source_bucket = source_bucket

    def key(self, name: str) -> str:
        return hashlib.sha256(f"{self._source_bucket}/{name}".encode()).hexdigest()[:32]

    def history(self, name: str) -> "History":
        key = self.key(name)
        stem = f"{self._folder}{key[:2]}/{key}."
        # One page is enough: a file that is overwritten every hour must not get slower and slower.
        listing = self._store.list_metadata(self._bucket, stem, _METADATA_KEY)
        newest = list(islice(listing, limits.LISTING_PAGE))
        number = int(newest[0][0].split(".")[-2]) - 1 if newest else _FIRST_NUMBER
        return History(self, stem, number, [self._read_step(name, text) for name, text in newest])

    def summaries(self, digit: str) -> dict[str, Summary]:
        """The summary of each file whose key starts with the digit, by key."""
        summaries: dict[str, Summary] = {}
        key_in_name = slice(len(self._folder) + 3, len(self._folder) + 35)
        file_key, done_generation = "", ""
        for name, text in self._store.list_metadata(self._bucket, self._folder + digit, _METADATA_KEY):
            if name[key_in_name] != file_key:
                file_key, done_generation, last_done = name[key_in_name], "", None
                latest: dict[int, Step] = {}
            elif done_generation and text and done_generation in text:
                continue  # the steps that led up to a success add nothing, and are half of a ledger
            step = self._read_step(name, text)
            latest.setdefault(step.generation, step)
            if step.state == "done":
                last_done, done_generation = last_done or step, f'"generation":{step.generation},'
            summaries[file_key] = Summary(latest, last_done)
        return summaries

    def create(self, name: str, step: Step) -> None:
        values = {key: value for key, value in step._asdict().items() if value not in ("", None, ())}
        text = json.dumps({"format": FORMAT, **values}, ensure_ascii=False, separators=(",", ":"))
        content = text.encode()
        metadata = {_METADATA_KEY: text} if len(content) <= limits.STEP_METADATA_BYTES else {}
        if not self._store.write(self._bucket, name, content, 0, metadata):
            raise OvertakenError

    def _read_step(self, name: str, text: str | None) -> Step:
        # A step with many outputs has no metadata, and some ways of copying a bucket drop it.
        values, _ = _DECODER.raw_decode(text or (self._store.read(self._bucket, name) or b"").decode())
        if (version := values["format"]) != FORMAT:
            raise NewerFormatError(f"gs://{self._bucket}/{name}", version)
        if values["state"] == "waiting" and "reason" not in values:
            values["reason"] = _REASONS_OF_OLDER_STEPS.get(values.get("error", ""), WaitReason.RETRY)
        if "outputs" in values:
            values["outputs"] = tuple([Output(*output[:2]) for output in values["outputs"]])
        # This ignores other fields, which a later release may add without raising the format.
        return Step._make(map(values.get, Step._fields, _STEP_DEFAULTS))


def latest_steps(steps: Iterable[Step]) -> dict[int, Step]:
    """The last step of each generation, given steps that come newest first."""
    latest: dict[int, Step] = {}
    for step in steps:
        latest.setdefault(step.generation, step)
    return latest


class History:
    def __init__(self, ledger: Ledger, stem: str, number: int, steps: list[Step]) -> None:
        self._ledger = ledger
        self._stem = stem
        self._number = number
        self.steps = steps  # newest first

    def latest(self) -> dict[int, Step]:
        return latest_steps(self.steps)

    def add(self, step: Step) -> Step:
        step = step._replace(time=round(time.time(), 3))
        self._ledger.create(f"{self._stem}{self._number}.json", step)
        self._number -= 1
        self.steps.insert(0, step)
        return step
