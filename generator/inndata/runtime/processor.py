"""Handles one event: gathers what decision.py needs, carries out its decision, and records the step."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple, Protocol

from inndata.config.behaviour import Behaviour
from inndata.contract import limits, names
from inndata.contract.errors import InndataError
from inndata.contract.identity import mask
from inndata.contract.settings import ProcessorSettings, variable_name
from inndata.gateway.publication import Publication, plan_publication
from inndata.gateway.transaction import Transaction
from inndata.gateway.versions import VersionPlanner
from inndata.publishing.deliveries import delivery_of
from inndata.runtime.attempt import Attempt, Failure
from inndata.runtime.decision import (
    Action,
    Situation,
    decide,
    step_after_attempt,
    superseded_cause,
    superseded_generation,
    superseded_step,
)
from inndata.runtime.publishing import finish_publication, publish, work_area
from inndata.runtime.reruns import replace_earlier_parts
from inndata.state.companions import Companions
from inndata.state.events import Event
from inndata.state.fault_reports import save_fault_report
from inndata.state.import_log import ImportLog
from inndata.state.ledger import History, Ledger, Output, OvertakenError, Step
from inndata.state.logs import Log
from inndata.state.releases import Bundle, Deployed, ReleaseStore, reason_to_skip
from inndata.storage.store import Storage, StoredObject


class Verdict(Enum):
    SETTLED = "settled"  # the message may be dropped
    RETRY = "retry"  # the attempt failed, or was cut short, and another is due
    BUSY = "busy"  # another processor has the file


Ending = Failure | tuple[Output, ...]  # why an attempt failed, or what it published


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
    store: Storage
    runner: Runner
    log: Log
    holder: str  # no other processor has this name
    has_died: Callable[[str], bool] = lambda holder: False  # where that is known before its lease ends
    hand_off: Callable[[Event], None] | None = None  # starts a Cloud Run job for the file
    bigquery_project: str | None = None
    running_jobs: Callable[[], int] = lambda: 0  # counts those that `hand_off` has started

    def __post_init__(self) -> None:
        settings = self.settings
        self._ledger = Ledger(self.store, settings.ledger_bucket, settings.source, settings.source_bucket)
        self._releases = ReleaseStore(self.store, settings.scripts_bucket, settings.source)

    def warm_up(self) -> None:
        if (deployed := self._releases.deployed()) and not self.hand_off:
            self.runner.prepare(deployed.bundle)

    def handle(self, event: Event) -> Outcome:
        log = self.log.about(object=mask(event.name), attempt=0)
        folder = f"{self.settings.source_bucket}/{self.settings.infrastructure.folder_prefix}"
        if not f"{event.bucket}/{event.name}".startswith(folder):
            log.write("WARNING", f"Skipped. It is not in gs://{folder}, which this source takes.")
            return Outcome(Verdict.SETTLED)
        try:
            history = self._ledger.history(event.name)
            while (outcome := self._take_step(event, history, log)) is None:
                pass
        except OvertakenError:
            return Outcome(Verdict.BUSY)
        return outcome

    def _take_step(self, event: Event, history: History, log: Log) -> Outcome | None:
        """Carries out one decision. Returns None if another must follow."""
        # The history was read first, so no generation in it is newer than the live one.
        live = self.store.stat(event.bucket, event.name)
        generation = event.generation or (live.generation if live else None)
        if generation is None:
            log.write("WARNING", "Skipped. It is no longer in the bucket.")
            return Outcome(Verdict.SETTLED)
        event, log = event._replace(generation=generation), log.about(generation=str(generation))
        deployed = self._releases.deployed()
        situation = self._situation(event.name, history, live, deployed)

        match decide(history.steps, event, situation):
            case Action.TRY_LATER, _:
                return Outcome(Verdict.BUSY, history.steps[0])
            case Action.END_ATTEMPT, _ if history.steps[0].journal:
                self._finish_publication(history, situation.max_attempts, log)
                return None
            case Action.END_ATTEMPT, Step() as step:
                self._record_failure(history, step, Failure(step.error), situation.max_attempts, log)
                return None
            case Action.SUPERSEDE, Step() as step:
                self._record_superseded(history, step, live, log)
                return None
            case ((Action.WAIT_FOR_DEPLOY | Action.WAIT_FOR_COMPANION) as action, Step() as step):
                severity = "WARNING" if action is Action.WAIT_FOR_DEPLOY else "INFO"
                log.write(severity, self._record(history, step).error)
                # Look again. A deploy or a companion is in place before it looks for waiting files, so
                # either we see it or it sees this step.
                return None
            case Action.SKIP, skipped:
                log.write("INFO", f"Skipped. {situation.reason_to_skip}")
                if skipped:
                    self._record(history, skipped)
            case Action.WAIT_IN_QUEUE, Step() as step:
                log.write("INFO", self._record(history, step).error)
            case Action.START_JOB, Step() as step:
                assert self.hand_off
                # First the job, then the record: a crash between them starts a second job, and loses nothing.
                self.hand_off(event)
                log.write("INFO", self._record(history, step).error)
            case Action.RUN, Step() as step:
                assert deployed
                assert live
                return self._run(live, history, step, deployed, log)
        return Outcome(Verdict.SETTLED, history.latest()[generation])

    def _situation(
        self, name: str, history: History, live: StoredObject | None, deployed: Deployed | None
    ) -> Situation:
        newest = history.steps[0] if history.steps else None
        has_script = deployed is not None and deployed.may_see(name, self.settings.infrastructure)
        why_skipped = reason_to_skip(name, deployed)
        missing_companions: tuple[str, ...] = ()
        if deployed and has_script and not why_skipped:
            place = (self.settings.source_bucket, deployed.release.folder_prefix)
            missing_companions = Companions(self.store, *place, deployed.behaviour).missing(name)
        return Situation(
            now=time.time(),
            live=live,
            max_attempts=(deployed.behaviour if deployed else Behaviour()).max_attempts,
            reason_to_skip=why_skipped,
            has_script=has_script,
            missing_companions=missing_companions,
            holder_has_died=newest is not None and newest.state == "running" and self.has_died(newest.holder),
            runs_as_job=self.settings.infrastructure.needs_job,
            starts_jobs=self.hand_off is not None,
            jobs_are_full=not why_skipped
            and self.running_jobs() >= self.settings.infrastructure.max_instances,
        )

    def _run(
        self, file: StoredObject, history: History, claim: Step, deployed: Deployed, log: Log
    ) -> Outcome:
        release, bundle, behaviour = deployed.release, deployed.bundle, deployed.behaviour
        self.runner.prepare(bundle)
        started = round(time.time(), 3)
        lease_until = started + self.settings.infrastructure.timeout_seconds + limits.LEASE_MARGIN_SECONDS
        parts = behaviour.parts_of(file.name, release.folder_prefix)
        if behaviour.tables:
            claim = claim._replace(delivery=delivery_of(file.name, parts).key, arrived=file.created)
        claim = self._record(
            history,
            claim._replace(
                started=started, lease_until=lease_until, script=release.script, commit=release.commit
            ),
        )
        log = log.about(attempt=claim.attempts)
        variables = {
            variable_name("generation"): str(claim.generation),
            variable_name("commit"): release.commit,
        }
        # However long the claim took to write, the script must be gone before the lease is.
        deadline = claim.lease_until - limits.LEASE_MARGIN_SECONDS / 2
        is_overwrite = any(
            step.state == "done" and step.generation != claim.generation for step in history.steps
        )
        for runs in range(1, limits.RUNS_AFTER_CONFLICT + 1):
            run_started = time.time()
            transaction = Transaction(work_area(self.store, self.settings), self.settings, behaviour, file)
            bucket = self.settings.source_bucket
            attempt = Attempt(
                bundle, bucket, file.name, variables, deadline, transaction, parts, is_overwrite
            )
            live, ending, claim = self._run_and_publish(attempt, release.folder_prefix, history, claim, log)
            is_live = live is not None and live.generation == claim.generation
            # Running again at once spares the subscription a refused push, which slows all its files.
            has_time = deadline - time.time() > 3 * (time.time() - run_started) + 1
            is_conflict = isinstance(ending, Failure) and ending.is_conflict
            if not (is_conflict and is_live and has_time and runs < limits.RUNS_AFTER_CONFLICT):
                break
            if history.steps[0].journal:
                self._record(history, claim)
            transaction.work.empty()
            time.sleep(random.uniform(0, min(runs * (time.time() - run_started), 1)))
        claim = claim._replace(seconds=round(time.time() - started, 3))

        if is_live:
            step = self._record_ending(history, claim, ending, behaviour.max_attempts, log)
        else:
            step = self._record_superseded(history, superseded_step(claim, live), live, log)
        transaction.work.empty()
        return Outcome(Verdict.SETTLED if step.is_final else Verdict.RETRY, step)

    def _run_and_publish(
        self, attempt: Attempt, folder_prefix: str, history: History, claim: Step, log: Log
    ) -> tuple[StoredObject | None, Ending, Step]:
        """Returns the file as it is after the script, how the attempt ended, and the claim with its findings.

        Nothing is published if the file is then another generation.
        """
        planned: Publication | Failure
        transaction, remark, faults = attempt.transaction, "", ""
        try:
            failure = self.runner.run(attempt, log)
            if failure is None:
                replace_earlier_parts(transaction, history.steps, log)
            if transaction.faults:
                attempt_id = transaction.work.attempt_id
                faults = save_fault_report(self.store, self.settings, claim, attempt_id, transaction.faults)
            if failure is None and transaction.behaviour.tables:
                earlier_deliveries = {step.delivery for step in history.steps if step.delivery}
                planned, remark = VersionPlanner(transaction, folder_prefix, claim.commit).plan(
                    earlier_deliveries
                )
            else:
                planned = failure or plan_publication(transaction, claim.commit)
        except InndataError as error:
            planned = Failure.from_error(error)
        claim = claim._replace(remark=remark, faults=faults)
        # After the preconditions are read: a newer generation's outputs then cannot be overwritten.
        live = self.store.stat(attempt.bucket, attempt.name)
        if isinstance(planned, Failure):
            return live, planned, claim
        if live is None or live.generation != claim.generation:
            return live, (), claim
        failure = publish(planned, claim, lambda step: self._record(history, step))
        return live, failure or planned.outputs, claim

    def _finish_publication(self, history: History, max_attempts: int, log: Log) -> None:
        """Takes over from a processor that stopped after its script had succeeded."""
        claim = history.steps[0]
        log = log.about(attempt=claim.attempts, generation=str(claim.generation))
        work = work_area(self.store, self.settings, claim.journal)
        ending = finish_publication(work, claim)
        claim = claim._replace(journal="", seconds=round(claim.time - claim.started, 3))
        self._record_ending(history, claim, ending, max_attempts, log)
        work.empty()

    def _record_ending(
        self, history: History, claim: Step, ending: Ending, max_attempts: int, log: Log
    ) -> Step:
        if isinstance(ending, Failure):
            step = step_after_attempt(claim, ending, max_attempts)
            return self._record_failure(history, step, ending, max_attempts, log)
        step = self._record(history, step_after_attempt(claim, None, max_attempts)._replace(outputs=ending))
        log.write("INFO", f"Done in {step.seconds:.2f} s. {step.remark}".rstrip())
        return step

    def _record(self, history: History, step: Step) -> Step:
        return history.add(step._replace(holder=self.holder))

    def _record_failure(
        self, history: History, step: Step, failure: Failure, max_attempts: int, log: Log
    ) -> Step:
        attempt = history.steps[0].attempts  # the claim's count, which includes an attempt that is given back
        log = log.about(attempt=attempt, generation=str(step.generation))
        if step.is_final and names.split_stored_name(self.settings.source)[0] == "import":
            self._log_failed_import(step, log)
        step = self._record(history, step)
        if failure.is_final:
            summary = "The file is refused."
        elif failure.is_conflict:
            summary = "The attempt does not count."
        elif step.is_final:
            summary = f"Attempt {attempt} of {max_attempts} failed, and it was the last."
        else:
            summary = f"Attempt {attempt} of {max_attempts} failed."
        log.write("ERROR" if step.is_final else "WARNING", f"{summary}\n{failure.details or failure.cause}")
        return step

    def _log_failed_import(self, step: Step, log: Log) -> None:
        """The processor writes this row, since a child that ran out of time or memory can write nothing."""
        import_log = ImportLog(self.settings, self.store, self.bigquery_project)
        try:
            import_log.add(step.object, step.generation, error=step.error)
        except InndataError as error:
            log.write("ERROR", str(error))

    def _record_superseded(self, history: History, step: Step, live: StoredObject | None, log: Log) -> Step:
        step = self._record(history, step)
        has_same_content = live and step.checksum and (live.checksum, live.size) == (step.checksum, step.size)
        # Only content that will never be processed is worth an alert.
        severity = "INFO" if has_same_content or step.size == 0 else "ERROR"
        log.about(generation=str(step.generation)).write(
            severity, f"Superseded. {superseded_cause(live)}", unmasked=superseded_generation(step)
        )
        return step
