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
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import chain, groupby, islice
from typing import Literal, NamedTuple

from inndata.contract import limits, names
from inndata.contract.errors import NewerFormatError
from inndata.contract.identity import mask
from inndata.publishing.results import Output as Output
from inndata.state.rulings import Ruling
from inndata.storage.parallel import in_parallel
from inndata.storage.store import Store

FORMAT = 1
SHARDS = "0123456789abcdef"
_FIRST_NUMBER = 999_999_999
_METADATA_KEY = "step"
_INTENT_KEY = "journal"  # the stored name of `Step.intent`
_DECODER = json.JSONDecoder()

State = Literal["running", "waiting", "done", "failed", "held", "withdrawn", "skipped", "superseded"]


class WaitReason(StrEnum):
    RETRY = "retry"
    DEPLOY = "deploy"
    JOB = "job"
    QUEUE = "queue"
    COMPANION = "companion"
    SECRET = "secret"


_WAIT_SENTENCES = {
    WaitReason.DEPLOY: "It waits for the script that belongs with this config to be deployed.",
    WaitReason.JOB: "It waits for its Cloud Run job to start.",
    WaitReason.QUEUE: "It waits for its turn, since `max_instances` jobs are running.",
    WaitReason.COMPANION: "It waits for {}.",
    WaitReason.SECRET: "It waits, since `secrets` lists {}, with no value yet.",
}

# The steps of Inndata 0.1.0 have no `reason`, and say it only in these words.
_REASONS_OF_OLDER_STEPS = {
    "It waits for the script that belongs with this config to be deployed.": WaitReason.DEPLOY,
    "It waits for its Cloud Run job to start.": WaitReason.JOB,
}


class Step(NamedTuple):
    object: str  # with identity numbers masked
    generation: int
    state: State = "waiting"
    attempts: int = 0  # since it was last asked for
    error: str = ""  # for people: why it failed, is held, waits or was skipped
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
    outputs: tuple[Output, ...] = ()  # what a step has written, or what its intent is to write
    intent: str = ""  # of a claim whose script has succeeded: the id under which its changes wait
    replaces_all: bool | None = None  # of a done or withdrawn step: True if no earlier output is left
    delivery: str = ""  # for a declared source: the key of the delivery that the file belongs to
    arrived: float | None = None  # for a declared source: when this generation, or its original, came
    declaration: str = ""  # for a declared source: the digest of what its tables follow from
    remark: str = ""  # for people: what is worth knowing about an attempt that succeeded
    is_warning: bool | None = None  # True if the remark has raised an alert
    is_conversion: bool | None = None  # of a done step: True if its versions were made from stored ones
    faults: str = ""  # the URL of the report on its bad rows
    ruling: Ruling | None = None  # the one that stands for this generation

    @property
    def is_final(self) -> bool:
        return self.state in ("done", "failed", "held", "withdrawn", "superseded")

    @property
    def withdraws(self) -> bool:
        return self.ruling is not None and self.ruling.withdraws

    def waiting_for(self, reason: WaitReason, awaited: Iterable[str] = ()) -> "Step":
        sentence = _WAIT_SENTENCES[reason].format(mask(" and ".join(awaited)))
        return self._replace(state="waiting", reason=reason, error=sentence)


_STEP_DEFAULTS = tuple(Step("", 0))


class Summary(NamedTuple):
    """What a file's history says about where the file stands."""

    latest: dict[int, Step]  # the last step of each generation, newest first
    last_done: Step | None  # the latest success of any generation, unless that has been taken back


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

    def history(self, name: str, holder: str = "") -> "History":
        """`holder` is the processor that will add to it."""
        return self._history_at(self.key(name), holder)

    def _history_at(self, key: str, holder: str) -> "History":
        stem = f"{self._folder}{key[:2]}/{key}."
        # One page is enough: a file that is overwritten every hour must not get slower and slower.
        listing = self._store.list_metadata(self._bucket, stem, _METADATA_KEY)
        newest = list(islice(listing, limits.LISTING_PAGE))
        number = int(newest[0][0].split(".")[-2]) - 1 if newest else _FIRST_NUMBER
        return History(self, stem, number, newest, holder)

    def summaries(self, digit: str) -> Iterator[tuple[str, Summary]]:
        """Yields the key and the summary of each file whose key starts with the digit."""
        for key, listed in self._listed_histories(digit):
            steps, done_generation = [], ""
            for name, text in listed:
                if done_generation and text and done_generation in text:
                    continue  # the steps that led up to a success add nothing, and are most of a ledger
                steps.append(step := self.read_step(name, text, is_whole=True))
                if step.state == "done":
                    done_generation = f'"generation":{step.generation},'
            yield key, Summary(latest_steps(steps), next(standing_successes(steps), None))

    def whole_histories(self, digit: str) -> Iterator[list[Step]]:
        """Yields all the steps, newest first, of each file whose key starts with the digit."""
        for _, listed in self._listed_histories(digit):
            yield [self.read_step(name, text, is_whole=True) for name, text in listed]

    def _listed_histories(self, digit: str) -> Iterator[tuple[str, Iterator[tuple[str, str | None]]]]:
        key_in_name = slice(len(self._folder) + 3, len(self._folder) + 35)
        listing = self._store.list_metadata(self._bucket, self._folder + digit, _METADATA_KEY)
        return groupby(listing, lambda entry: entry[0][key_in_name])

    def take_over(self, former: "Ledger") -> None:
        """Adds the histories that a source had under its former name. It can be cut off and called again."""

        def copy(key: str) -> None:
            history, steps = self._history_at(key, ""), list(former._history_at(key, "").whole_steps())
            known = {(step.time, step.holder, step.state) for step in history.steps}
            for step, following in reversed(list(zip(steps, [None, *steps], strict=False))):
                led_to_success = step.state == "running" and following and following.state == "done"
                if not led_to_success and (step.time, step.holder, step.state) not in known:
                    history.append(step)

        for digit in SHARDS:
            in_parallel(copy, [key for key, _ in former._listed_histories(digit)])

    def create(self, name: str, step: Step) -> None:
        values = {key: value for key, value in step._asdict().items() if value not in ("", None, ())}
        if step.ruling:
            values["ruling"] = step.ruling._asdict()
        if step.intent:
            values[_INTENT_KEY] = values.pop("intent")
        content = text = _as_json(values)
        if len(text.encode()) > limits.STEP_METADATA_BYTES:
            text = _as_json({**values, "outputs": [], "is_shortened": True})
        metadata = {_METADATA_KEY: text} if len(text.encode()) <= limits.STEP_METADATA_BYTES else {}
        if not self._store.write(self._bucket, name, content.encode(), 0, metadata):
            raise OvertakenError

    def read_step(self, name: str, text: str | None, is_whole: bool) -> Step:
        """`text` is the step in its object's metadata, which has no room for many outputs.

        Some ways of copying a bucket drop the metadata.
        """
        values, _ = _DECODER.raw_decode(text or (self._store.read(self._bucket, name) or b"").decode())
        if (version := values["format"]) != FORMAT:
            raise NewerFormatError(f"gs://{self._bucket}/{name}", version)
        if is_whole and "is_shortened" in values:
            return self.read_step(name, None, is_whole)
        if values["state"] == "waiting" and "reason" not in values:
            values["reason"] = _REASONS_OF_OLDER_STEPS.get(values.get("error", ""), WaitReason.RETRY)
        if "outputs" in values:
            values["outputs"] = tuple([Output(*output[:2]) for output in values["outputs"]])
        if "ruling" in values:
            values["ruling"] = Ruling.from_values(values["ruling"])
        values["intent"] = values.get(_INTENT_KEY, "")
        # This ignores other fields, which a later release may add without raising the format.
        return Step._make(map(values.get, Step._fields, _STEP_DEFAULTS))


def _as_json(values: dict[str, object]) -> str:
    return json.dumps({"format": FORMAT, **values}, ensure_ascii=False, separators=(",", ":"))


def latest_steps(steps: Iterable[Step]) -> dict[int, Step]:
    """The last step of each generation, given steps that come newest first."""
    latest: dict[int, Step] = {}
    for step in steps:
        latest.setdefault(step.generation, step)
    return latest


def standing_successes(steps: Sequence[Step]) -> Iterator[Step]:
    """The `done` steps that have not been taken back, given steps that come newest first.

    To withdraw an upload also takes back the earlier ones that had the same bytes, or gave the same versions.
    """
    latest: dict[int, Step] = {}
    alike: dict[object, float] = {}  # when the withdrawn upload with these bytes or outputs arrived
    outcomes: dict[int, State] = {}  # whether each upload was last done or last withdrawn
    for step in steps:
        standing = latest.setdefault(step.generation, step)
        if step.state in ("done", "withdrawn"):
            outcomes.setdefault(step.generation, step.state)
        if standing.state == "failed" and outcomes.get(step.generation) == "withdrawn":
            continue  # it was accepted, but could not be brought back
        contents = list(filter(None, (step.checksum, tuple(url for url, _ in step.outputs))))
        is_alike = any((step.arrived or 0) < alike.get(content, 0) for content in contents)
        if standing.state == "withdrawn":
            if step.state == "withdrawn" and step.replaces_all:
                return
            alike |= dict.fromkeys(contents, standing.arrived or 0)
        elif step.state == "done" and standing.state != "held" and not is_alike:
            yield step


def latest_uploads(steps: Sequence[Step]) -> list[Step]:
    """The last step of each generation, with the one that came last first. An older one can get new steps."""
    latest = latest_steps(steps)
    return [latest[generation] for generation in reversed(latest_steps(reversed(steps)))]


class History:
    def __init__(
        self, ledger: Ledger, stem: str, number: int, listed: list[tuple[str, str | None]], holder: str
    ) -> None:
        self._ledger = ledger
        self._stem = stem
        self._number = number
        self._listed = listed
        self._holder = holder
        self.steps = [ledger.read_step(*entry, is_whole=False) for entry in listed]  # newest first

    def latest(self) -> dict[int, Step]:
        return latest_steps(self.steps)

    def whole_steps(self) -> Iterator[Step]:
        """The steps, each with all its outputs. One with many costs a call."""
        added = self.steps[: len(self.steps) - len(self._listed)]
        return chain(added, (self._ledger.read_step(*entry, is_whole=True) for entry in self._listed))

    def add(self, step: Step) -> Step:
        return self.append(step._replace(time=round(time.time(), 3), holder=self._holder))

    def append(self, step: Step) -> Step:
        self._ledger.create(f"{self._stem}{self._number}.json", step)
        self._number -= 1
        self.steps.insert(0, step)
        return step
