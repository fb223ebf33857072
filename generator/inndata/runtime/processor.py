"""Handles one event: gathers what decision.py needs, carries out its decision, and records the step."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from itertools import takewhile
from typing import NamedTuple

from inndata.config.behaviour import Behaviour
from inndata.contract import limits, names
from inndata.contract.errors import FinalError, InndataError
from inndata.contract.identity import mask
from inndata.contract.names import UPDATE_REQUEST
from inndata.contract.settings import ProcessorSettings
from inndata.publishing.protocol import finish, is_temporary, stopped_before_publishing
from inndata.publishing.results import Result
from inndata.runtime.attempt import Failure
from inndata.runtime.decision import (
    Action,
    Situation,
    decide,
    step_after_attempt,
    superseded_cause,
    superseded_generation,
    superseded_step,
)
from inndata.runtime.declared_run import DeclaredRun
from inndata.runtime.rewriting_run import RewritingRun
from inndata.runtime.run import Ending, Run, Runner, work_area
from inndata.runtime.source_secrets import LocalSecrets, Secrets, SecretValues
from inndata.runtime.updating import declared_source, follow_ups
from inndata.state.companions import Companions
from inndata.state.events import Event
from inndata.state.import_log import ImportLog
from inndata.state.ledger import History, Ledger, OvertakenError, Step
from inndata.state.logs import Log, shortened
from inndata.state.releases import Deployed, ReleaseStore, reason_to_skip
from inndata.storage.parallel import ParallelCalls
from inndata.storage.store import Storage, StoredObject

_SECONDS_PER_DAY = 24 * 3600
_STARTS = (Action.RUN, Action.START_JOB, Action.WAIT_IN_QUEUE)


class Verdict(Enum):
    SETTLED = "settled"  # the message may be dropped
    RETRY = "retry"  # the attempt failed, or was cut short, and another is due
    BUSY = "busy"  # another processor has the file


class Outcome(NamedTuple):
    verdict: Verdict
    step: Step | None = None  # the newest that concerns the event
    is_conflict: bool = False  # the attempt lost a race, so another may go well at once
    needs_update: bool = False  # it published by a declaration that has since been replaced
    follow_ups: tuple[Event, ...] = ()  # other files of its delivery must run before the message is dropped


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
    key: str | None = None  # where the key for pseudonyms is, if not where the environment says
    secrets: Secrets = field(default_factory=LocalSecrets)

    def __post_init__(self) -> None:
        settings = self.settings
        self._ledger = Ledger(self.store, settings.ledger_bucket, settings.source, settings.source_bucket)
        self._releases = ReleaseStore(self.store, settings.scripts_bucket, settings.source)

    def warm_up(self) -> None:
        if (deployed := self._releases.deployed()) and not self.hand_off:
            self.runner.prepare(deployed.bundle)

    def read_secrets(self, deployed: Deployed | None) -> SecretValues:
        wanted = self.settings.infrastructure.secrets
        if not (wanted and deployed and deployed.bundle.has_script):
            return SecretValues()
        found = self.secrets.read(wanted)
        return SecretValues(found, tuple(name for name in wanted if name not in found))

    def handle(self, event: Event) -> Outcome:
        log = self.log.about(object=mask(event.name), attempt=0)
        folder = f"{self.settings.source_bucket}/{self.settings.infrastructure.folder_prefix}"
        if not f"{event.bucket}/{event.name}".startswith(folder):
            log.write("WARNING", f"Skipped. It is not in gs://{folder}, which this source takes.")
            return Outcome(Verdict.SETTLED)
        if event.is_rewriting:
            event = event._replace(delivery=names.REWRITING)
        # Running again at once spares the subscription a refused push, which slows all its files.
        started = time.monotonic()
        for runs in range(1, limits.RUNS_AFTER_CONFLICT + 1):
            outcome = self._handle_once(event, log)
            seconds = time.monotonic() - started
            if not outcome.is_conflict or seconds > limits.QUICK_RETRY_SECONDS:
                break
            time.sleep(random.uniform(0, min(seconds, runs / 10)))
        return outcome

    def _handle_once(self, event: Event, log: Log) -> Outcome:
        with ParallelCalls() as pool:
            file = pool.submit(self.store.stat, event.bucket, event.name)
            release = pool.submit(self._releases.deployed)
            history = self._ledger.history(event.name, self.holder)
        live, deployed = file.result(), release.result()
        # A generation in the history, or in the event, may be newer than the one that was found meanwhile.
        generations = {event.generation, *(step.generation for step in history.steps[:1])} - {None}
        if generations - {live and live.generation}:
            live = self.store.stat(event.bucket, event.name)
        try:
            while (outcome := self._take_step(event, history, live, deployed, log)) is None:
                live, deployed = self.store.stat(event.bucket, event.name), self._releases.deployed()
        except OvertakenError:
            # This processor may have been frozen, and have woken to write by an older declaration.
            declaration = deployed.declaration if deployed and deployed.behaviour.tables else ""
            return Outcome(Verdict.BUSY, needs_update=self._is_replaced(declaration))
        return outcome

    def _take_step(
        self, event: Event, history: History, live: StoredObject | None, deployed: Deployed | None, log: Log
    ) -> Outcome | None:
        """Carries out one decision. Returns None if another must follow."""
        generation = event.generation or (live.generation if live else None)
        if generation is None:
            log.write("WARNING", "Skipped. It is no longer in the bucket.")
            return Outcome(Verdict.SETTLED)
        event, log = event._replace(generation=generation), log.about(generation=str(generation))
        situation = self._situation(event, history, live, deployed)
        decision, secrets = decide(history.steps, event, situation), SecretValues()
        if decision.action in _STARTS:  # only now, so that no other decision waits for Secret Manager
            secrets = self.read_secrets(deployed)
            decision = decide(history.steps, event, situation._replace(missing_secrets=secrets.missing))

        match decision:
            case Action.TRY_LATER, _:
                return Outcome(Verdict.BUSY, history.steps[0])
            case Action.END_ATTEMPT, _ if history.steps[0].intent:
                self._finish_publication(history, deployed, log)
                return None
            case Action.END_ATTEMPT, Step() as step:
                self._record_failure(history, step, Failure(step.error), situation.max_attempts, log)
                return None
            case Action.SUPERSEDE, Step() as step:
                self._record_superseded(history, step, live, log)
                return None
            case ((Action.WAIT_FOR_DEPLOY | Action.WAIT_FOR_COMPANION) as action, Step() as step):
                severity = "WARNING" if action is Action.WAIT_FOR_DEPLOY else "INFO"
                log.write(severity, history.add(step).error)
                # Look again. A deploy or a companion is in place before it looks for waiting files, so
                # either we see it or it sees this step.
                return None
            case Action.WAIT_FOR_SECRET, Step() as step:
                step = step._replace(error=f"{step.error} {self.secrets.how_to_set(secrets.missing)}")
                log.write("WARNING", history.add(step).error)
            case Action.SKIP, skipped:
                if skipped:
                    history.add(skipped)
                _log_skipped(event.name, situation.reason_to_skip, bool(skipped), deployed, log)
            case Action.WAIT_IN_QUEUE, Step() as step:
                log.write("INFO", history.add(step).error)
            case Action.START_JOB, Step() as step:
                assert self.hand_off
                # First the job, then the record: a crash between them starts a second job, and loses nothing.
                self.hand_off(event)
                log.write("INFO", history.add(step).error)
            case Action.RUN, Step() as step:
                assert deployed
                return self._run(event, live, history, step, deployed, secrets, log)
        step = history.latest()[generation]
        # Each update asks again for a file that has failed, so that request must not start another update.
        is_update = event.request.startswith(UPDATE_REQUEST)
        declarations = [step.declaration] if is_update else _declarations_behind(step, history)
        needs_update = self._is_replaced(*declarations)
        return Outcome(Verdict.SETTLED, step, False, needs_update, self._follow_ups(event, step, deployed))

    def _follow_ups(self, event: Event, step: Step, deployed: Deployed | None) -> tuple[Event, ...]:
        if not (step.is_final and step.delivery and deployed and deployed.behaviour.tables):
            return ()
        source = declared_source(self.store, self.settings, deployed, self.key)
        keys = sorted({step.delivery, event.delivery} - {""})  # the file may have left the event's delivery
        return tuple(each for key in keys for each in follow_ups(source, self._ledger, key))

    def _situation(
        self, event: Event, history: History, live: StoredObject | None, deployed: Deployed | None
    ) -> Situation:
        name = event.name
        newest = history.steps[0] if history.steps else None
        has_script = deployed is not None and deployed.may_see(name, self.settings.infrastructure)
        why_skipped = reason_to_skip(name, deployed)
        missing_companions: tuple[str, ...] = ()
        # A file that has been done had its companions then, and its table must follow the declaration.
        is_update = event.request.startswith(UPDATE_REQUEST) and any(s.state == "done" for s in history.steps)
        if deployed and has_script and not why_skipped and not is_update:
            place = (self.settings.source_bucket, deployed.release.folder_prefix)
            companions = Companions(self.store, *place, deployed.behaviour)
            missing_companions = tuple(missing.pattern for missing in companions.missing(name))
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
            declaration=deployed.declaration if deployed and deployed.behaviour.tables else "",
            jobs_are_full=(not why_skipped or bool(event.delivery))
            and self.running_jobs() >= self.settings.infrastructure.max_instances,
        )

    def _run(
        self,
        event: Event,
        live: StoredObject | None,
        history: History,
        claim: Step,
        deployed: Deployed,
        secrets: SecretValues,
        log: Log,
    ) -> Outcome:
        self.runner.prepare(deployed.bundle)
        started = round(time.time(), 3)
        lease_until = started + self.settings.infrastructure.timeout_seconds + limits.LEASE_MARGIN_SECONDS
        release, log = deployed.release, log.about(attempt=claim.attempts)
        claim = claim._replace(
            started=started, lease_until=lease_until, script=release.script, commit=release.commit
        )
        given = (self.settings, self.store, self.runner, deployed, event, live, history, claim, log)
        if deployed.behaviour.tables:
            kind = RewritingRun if event.is_rewriting else DeclaredRun
            source = declared_source(self.store, self.settings, deployed, self.key)
            run: Run = kind(*given, source, secrets=secrets.found)
        else:
            run = Run(*given, secrets=secrets.found)
        ending = run.attempt()
        claim = run.claim._replace(seconds=round(time.time() - started, 3))
        if ending is None or (isinstance(ending, Failure) and self._is_superseded(run, ending)):
            step = self._record_superseded(history, superseded_step(claim, run.live), run.live, log)
        else:
            step = self._record_ending(history, claim, ending, deployed.behaviour.max_attempts, log)
        with ParallelCalls() as pool:
            pool.submit(run.clean_up)
            needs_update = self._is_replaced(*_declarations_behind(step, history))
        is_conflict = isinstance(ending, Failure) and ending.is_conflict and not step.is_final
        others = (
            self._follow_ups(event, step, deployed)
            if isinstance(run, DeclaredRun) and run.has_due_files
            else ()
        )
        verdict = Verdict.SETTLED if step.is_final else Verdict.RETRY
        return Outcome(verdict, step, is_conflict, needs_update, others)

    def _is_superseded(self, run: Run, failure: Failure) -> bool:
        """Whether an attempt failed on a generation that no longer matters.

        A declared source's generation still matters until its stored result has been seen to.
        """
        if run.claim.withdraws or run.event.is_rewriting:
            return False
        if isinstance(run, DeclaredRun) and not (failure.is_final and run.is_live):
            return False
        run.live = self.store.stat(run.event.bucket, run.event.name)
        return not run.is_live

    def _is_replaced(self, *declarations: str) -> bool:
        deployed = self._releases.deployed() if any(declarations) else None
        return deployed is not None and bool({*declarations} - {"", deployed.declaration})

    def _finish_publication(self, history: History, deployed: Deployed | None, log: Log) -> None:
        """Takes over from a processor that stopped after its script had succeeded."""
        claim, behaviour = history.steps[0], deployed.behaviour if deployed else Behaviour()
        log = log.about(attempt=claim.attempts, generation=str(claim.generation))
        work = work_area(self.store, self.settings, claim.intent)
        ending: Ending
        try:
            # Old objects in the work area are deleted in any order, so what is left proves nothing.
            if time.time() - claim.started < limits.WORK_AREA_DAYS * _SECONDS_PER_DAY:
                intent = finish(work)
            elif behaviour.shared_outputs:
                raise _expired_error()
            else:
                intent = None
            ending = (intent and intent.result) or Failure.from_error(stopped_before_publishing())
        except InndataError as error:
            if is_temporary(error):
                raise
            ending = Failure.from_error(error)
        claim = claim._replace(intent="", outputs=(), seconds=round(claim.time - claim.started, 3))
        self._record_ending(history, claim, ending, behaviour.max_attempts, log)
        # The intent itself stays until it expires, since the first processor may only be frozen.
        with suppress(InndataError):
            work.delete_content()

    def _record_ending(
        self, history: History, claim: Step, ending: Result | Failure, max_attempts: int, log: Log
    ) -> Step:
        if isinstance(ending, Failure):
            step = step_after_attempt(claim, ending, max_attempts)
            return self._record_failure(history, step, ending, max_attempts, log)
        remark = shortened(mask(ending.remark), limits.LEDGER_ERROR_CHARACTERS)
        step = step_after_attempt(claim, None, max_attempts)._replace(remark=remark, outputs=ending.outputs)
        step = step._replace(is_warning=ending.is_warning or None, is_conversion=ending.is_conversion or None)
        step = history.add(step._replace(arrived=ending.arrived, replaces_all=ending.replaces_all))
        summary = "It is withdrawn." if step.withdraws else f"Done in {step.seconds:.2f} s."
        if ending.is_warning:
            log.write("ERROR", f"{summary} But please check this: {remark}")
        else:
            log.write("INFO", f"{summary} {remark}".rstrip())
        return step

    def _record_failure(
        self, history: History, step: Step, failure: Failure, max_attempts: int, log: Log
    ) -> Step:
        attempt = history.steps[0].attempts  # the claim's count, which includes an attempt that is given back
        log = log.about(attempt=attempt, generation=str(step.generation))
        if failure.is_held:
            return _record_hold(history, step, log)
        if step.is_final and names.split_stored_name(self.settings.source)[0] == "import":
            self._log_failed_import(step, log)
        step = history.add(step)
        if failure.is_final:
            summary = "It has failed." if step.delivery == names.REWRITING else "The file is refused."
        elif failure.is_conflict:
            summary = "The attempt does not count."
        elif step.is_final:
            summary = f"Attempt {attempt} of {max_attempts} failed, and it was the last."
        else:
            summary = f"Attempt {attempt} of {max_attempts} failed."
        severity = "ERROR" if step.is_final else "INFO" if failure.is_conflict else "WARNING"
        log.write(severity, f"{summary}\n{failure.details or failure.cause}")
        return step

    def _log_failed_import(self, step: Step, log: Log) -> None:
        """The processor writes this row, since a child that ran out of time or memory can write nothing."""
        import_log = ImportLog(self.settings, self.store, self.bigquery_project)
        try:
            import_log.add(step.object, step.generation, error=step.error)
        except InndataError as error:
            log.write("ERROR", str(error))

    def _record_superseded(self, history: History, step: Step, live: StoredObject | None, log: Log) -> Step:
        step = history.add(step)
        has_same_content = live and step.checksum and (live.checksum, live.size) == (step.checksum, step.size)
        # Only content that will never be processed is worth an alert.
        is_only_an_update = step.size is None and step.request.startswith(UPDATE_REQUEST)
        severity = "INFO" if has_same_content or step.size == 0 or is_only_an_update else "ERROR"
        log.about(generation=str(step.generation)).write(
            severity, f"Superseded. {superseded_cause(live)}", unmasked=superseded_generation(step)
        )
        return step


def _declarations_behind(step: Step, history: History) -> list[str]:
    """The step's own, and those of the attempts that were cut off on the way. They may have written some."""
    cut_off = takewhile(lambda each: not each.is_final, history.steps[1:]) if step.is_final else ()
    return [each.declaration for each in (step, *cut_off)]


def _log_skipped(name: str, why: str | None, is_new: bool, deployed: Deployed | None, log: Log) -> None:
    if is_new and deployed and deployed.behaviour.may_be_misnamed(name, deployed.release.folder_prefix):
        log.write(
            "ERROR",
            f"The file is skipped, but may be a delivery. {why} If its name is misspelt, ask for it under "
            "the right one. If you mean to skip such files, name them under `exclude`.",
        )
    else:
        log.write("INFO", f"Skipped. {why}")


def _record_hold(history: History, step: Step, log: Log) -> Step:
    """Raises one alert, however often the file is run again."""
    endings = [each.state for each in history.steps if each.generation == step.generation and each.is_final]
    step = history.add(step)
    log.write(
        "INFO" if endings[:1] == ["held"] else "ERROR",
        f"The file is held, and nothing of it is published. {step.error} Settle it with `generate accept` or "
        "`generate withdraw`, as `generate status` shows.",
    )
    return step


def _expired_error() -> FinalError:
    return FinalError(
        "The processor stopped while it wrote this file's outputs, and what was left to write is kept for "
        f"only {limits.WORK_AREA_DAYS} days. Only some of the outputs may have been written.",
        "If the script adds to a shared output, take this file's rows out of it. Then run "
        "`generate trigger --failed`.",
    )
