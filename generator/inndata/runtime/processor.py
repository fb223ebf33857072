"""Takes one event as far as it can go: decides, claims, runs, and records the result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol

from inndata.contract import limits, names
from inndata.contract.errors import InndataError
from inndata.contract.identity import mask
from inndata.contract.settings import ProcessorSettings, variable_name
from inndata.contract.store import Store, StoredObject
from inndata.runtime.runner import Attempt, Failure
from inndata.state.events import Event
from inndata.state.import_log import ImportLog
from inndata.state.ledger import History, Ledger, OvertakenError, Step
from inndata.state.logs import Log, shortened
from inndata.state.releases import Bundle, Release, Shelf

ABANDONED = (
    "The processor stopped in mid-file. If that happens again, memory is the likely cause: "
    "raise memory_size in config.yaml."
)
NOT_DEPLOYED = "It waits for the script that belongs with this config to be deployed."
_HANDED_OFF = "It waits for its Cloud Run job to start."
_JOB_START_SECONDS = 600


class Verdict(Enum):
    SETTLED = "settled"  # the message may be dropped
    RETRY = "retry"  # the attempt failed, or was cut short, and another is due
    BUSY = "busy"  # another processor has the file


class Outcome(NamedTuple):
    verdict: Verdict
    step: Step | None = None  # the newest that concerns the event


class Runner(Protocol):
    def prepare(self, bundle: Bundle) -> None:
        """Get ready, which may take seconds that must not come off the lease."""

    def run(self, attempt: Attempt, log: Log) -> Failure | None: ...


@dataclass
class Processor:
    settings: ProcessorSettings
    store: Store
    runner: Runner
    log: Log
    holder: str  # no other processor has this name
    has_died: Callable[[str], bool] = lambda holder: False  # where that is known before its lease ends
    hand_off: Callable[[Event], None] | None = None
    bigquery_project: str | None = None

    def __post_init__(self) -> None:
        settings = self.settings
        self._ledger = Ledger(self.store, settings.ledger_bucket, settings.source, settings.source_bucket)
        self._shelf = Shelf(self.store, settings.scripts_bucket, settings.source)

    def warm_up(self) -> None:
        if (release := self._release()) and not self.hand_off:
            self.runner.prepare(self._shelf.fetch(release.script))

    def handle(self, event: Event) -> Outcome:
        log = self.log.about(object=mask(event.name), attempt=0)
        own = f"{self.settings.source_bucket}/{self.settings.config.folder_prefix}"
        if not f"{event.bucket}/{event.name}".startswith(own):
            log.write("WARNING", f"Skipped. It is not in gs://{own}, which this source takes.")
            return Outcome(Verdict.SETTLED)
        try:
            return self._advance(event, log)
        except OvertakenError:
            return Outcome(Verdict.BUSY)

    def _advance(self, event: Event, log: Log) -> Outcome:
        # In this order: whatever generation the history names is then no newer than the live one.
        history = self._ledger.history(event.name)
        live = self.store.stat(event.bucket, event.name)
        generation = event.generation or (live.generation if live else None)
        if generation is None:
            log.write("WARNING", "Skipped. It is no longer in the bucket.")
            return Outcome(Verdict.SETTLED)
        log = log.about(generation=str(generation))
        last = history.latest().get(generation)
        is_live = live is not None and live.generation == generation
        asked = is_live and bool(event.request) and all(s.request != event.request for s in history.steps)
        if last and last.is_final and not asked:
            return Outcome(Verdict.SETTLED, last)

        if history.steps and (claim := history.steps[0]).state == "running":
            if time.time() < claim.lease_until and not self.has_died(claim.holder):
                # A job is restarted by Cloud Run, so no message need be kept for it, for hours on end.
                covered = self.settings.config.needs_job and claim.generation == generation and not asked
                return Outcome(Verdict.SETTLED if covered else Verdict.BUSY, claim)
            self._finish(history, claim, Failure(ABANDONED), log)
            return self._advance(event, log)
        for other in history.latest().values():
            # No message may be left that would close it.
            if other.state == "waiting" and other.generation != (live.generation if live else None):
                self._supersede(history, other, live, log)

        step = Step(mask(event.name), generation, size=event.size, checksum=event.checksum)
        if live and is_live:
            step = step._replace(size=live.size, checksum=live.checksum)
        if last and not asked:
            step = step._replace(attempts=last.attempts, request=last.request)
        elif asked:
            step = step._replace(request=event.request)
        step = step._replace(holder=self.holder)

        if reason := self.settings.config.reason_to_skip(event.name):
            log.write("INFO", f"Skipped. {reason}")
            if last is None or last.state == "waiting":
                history.add(step._replace(state="skipped", error=reason))
        elif is_live:
            return self._start(event._replace(generation=generation), history, step, log)
        elif last is None or last.state == "skipped":
            self._supersede(history, step, live, log)
        return Outcome(Verdict.SETTLED, history.latest()[generation])

    def _release(self) -> Release | None:
        release = self._shelf.current()
        return release if release and release.config == self.settings.config else None

    def _start(self, event: Event, history: History, step: Step, log: Log) -> Outcome:
        last = history.latest().get(step.generation)
        waits_for = last.error if last and last.state == "waiting" and last.request == step.request else None
        release = self._release()
        if release is None:
            if waits_for != NOT_DEPLOYED:
                last = history.add(step._replace(error=NOT_DEPLOYED))
                log.write("WARNING", NOT_DEPLOYED)
            # A deploy flips the pointer and then looks for waiting files, so one of us sees the other.
            if (release := self._release()) is None:
                return Outcome(Verdict.SETTLED, last)
        if self.hand_off is None:
            return self._attempt(event, history, step, release, log)
        if not (last and waits_for == _HANDED_OFF and time.time() < last.time + _JOB_START_SECONDS):
            # First the job, then the record: a crash between them starts a second job, and loses nothing.
            self.hand_off(event)
            last = history.add(step._replace(error=_HANDED_OFF))
            log.write("INFO", _HANDED_OFF)
        return Outcome(Verdict.SETTLED, last)

    def _attempt(self, event: Event, history: History, step: Step, release: Release, log: Log) -> Outcome:
        bundle = self._shelf.fetch(release.script)
        self.runner.prepare(bundle)
        started = round(time.time(), 3)
        claim = history.add(
            step._replace(
                state="running",
                attempts=step.attempts + 1,
                started=started,
                lease_until=started + self.settings.config.timeout_seconds + limits.LEASE_MARGIN_SECONDS,
                script=release.script,
                commit=release.commit,
            )
        )
        log = log.about(attempt=claim.attempts)
        variables = {
            variable_name("generation"): str(claim.generation),
            variable_name("commit"): release.commit,
        }
        # However long the claim took to write, the script must be gone before the lease is.
        deadline = claim.lease_until - limits.LEASE_MARGIN_SECONDS / 2
        failure = self.runner.run(Attempt(bundle, event.bucket, event.name, variables, deadline), log)
        claim = claim._replace(seconds=round(time.time() - started, 3))
        live = self.store.stat(event.bucket, event.name)
        if live is None or live.generation != claim.generation:
            return Outcome(Verdict.SETTLED, self._supersede(history, claim, live, log))
        end = self._finish(history, claim, failure, log)
        return Outcome(Verdict.SETTLED if end.is_final else Verdict.RETRY, end)

    def _finish(self, history: History, claim: Step, failure: Failure | None, log: Log) -> Step:
        log = log.about(attempt=claim.attempts, generation=str(claim.generation))
        step = claim._replace(holder=self.holder, lease_until=0)
        if failure is None:
            step = history.add(step._replace(state="done"))
            log.write("INFO", f"Done in {step.seconds:.2f} s.")
            return step
        attempts = claim.attempts if failure.counts else claim.attempts - 1
        most = self.settings.config.max_attempts
        is_last = failure.is_final or (failure.counts and attempts >= most)
        error = shortened(mask(failure.cause), limits.LEDGER_ERROR_CHARACTERS)
        if is_last and names.split_stored_name(self.settings.source)[0] == "import":
            self._log_failed_import(step, error, log)
        step = history.add(
            step._replace(state="failed" if is_last else "waiting", attempts=attempts, error=error)
        )
        verdict = f"Attempt {claim.attempts} of {most} failed" + (
            ", and it was the last." if is_last else "."
        )
        verdict = "The file is refused." if failure.is_final else verdict
        log.write("ERROR" if is_last else "WARNING", f"{verdict}\n{failure.details or failure.cause}")
        return step

    def _log_failed_import(self, step: Step, error: str, log: Log) -> None:
        """Here, since a child that ran out of time or memory can log nothing."""
        try:
            ImportLog(self.settings, self.store, self.bigquery_project).add(
                step.object, step.generation, None, error
            )
        except InndataError as trouble:
            log.write("ERROR", str(trouble))

    def _supersede(self, history: History, step: Step, live: StoredObject | None, log: Log) -> Step:
        """Only content that was never processed is worth an alert."""
        same = (
            live is not None
            and bool(step.checksum)
            and (live.checksum, live.size) == (step.checksum, step.size)
        )
        cause = f"It was {'overwritten' if live else 'deleted'} before it had been processed."
        which = f" This concerns generation {step.generation}, which a versioned bucket still holds."
        step = step._replace(state="superseded", error=cause + which, holder=self.holder, lease_until=0)
        step = history.add(step)
        severity = "INFO" if same or step.size == 0 else "ERROR"
        log.about(generation=str(step.generation)).write(severity, f"Superseded. {cause}", which)
        return step
