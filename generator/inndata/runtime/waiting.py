"""Looks after files that wait: starts them when their companion comes, and alerts when the wait is long.

A waiting file's own message is acknowledged, since each refused push slows the whole subscription. So
something else must start it again: its companion's event, a deploy, or a tick of the clock.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, repeat

from inndata.config.behaviour import Behaviour
from inndata.contract import limits
from inndata.contract.identity import MASK
from inndata.runtime.late_periods import alert_on_late_periods
from inndata.runtime.processor import Outcome, Processor, Verdict
from inndata.state.companions import Companions
from inndata.state.events import Event, Tick
from inndata.state.ledger import Ledger, OvertakenError, WaitReason
from inndata.state.releases import Deployed, ReleaseStore
from inndata.state.status import FileStatus, file_statuses

Publish = Callable[[Sequence[Mapping[str, str]]], None]

_REMEDIES = {
    WaitReason.COMPANION: "Ask the supplier for the companion, or correct `wait_for` in config.yaml. "
    "The file runs when it comes.",
    WaitReason.DEPLOY: "Merge the pull request that was applied, or run `generate deploy`. "
    "If the deploy came first, run `generate apply`.",
    WaitReason.JOB: "Look at the job's executions in Cloud Run, and at the region's quota. "
    "It is started again at each tick of the clock.",
    WaitReason.QUEUE: "Raise `max_instances` in config.yaml, or ask Google for more of the region's quota.",
}


class Dispatcher:
    """Takes every message that reaches a service, and hands the files to its processor.

    `publish` sends messages to the source's replay topic. It is None until Terraform has granted that.
    `pause` sleeps between attempts, and returns whether to go on. Without it, a message gets one attempt.
    """

    def __init__(
        self,
        processor: Processor,
        publish: Publish | None = None,
        pause: Callable[[float], bool] | None = None,
    ) -> None:
        settings, store = processor.settings, processor.store
        self.processor = processor
        self._publish = publish
        self._pause = pause
        self._settings = settings
        self._store = store
        self._ledger = Ledger(store, settings.ledger_bucket, settings.source, settings.source_bucket)
        self._releases = ReleaseStore(store, settings.scripts_bucket, settings.source)
        self._reminder_due = 0.0  # of the last reminder that this instance has sent
        self._queue_reminder_due = 0
        self._pushed_at = 0.0  # when the message that is being handled came

    def handle(self, message: Event | Tick) -> Verdict:
        self._pushed_at = time.monotonic()
        if isinstance(message, Tick):
            return self._tick() if time.time() >= message.not_before else Verdict.BUSY
        verdict, step = self._process(message)
        if verdict is not Verdict.SETTLED:
            return verdict
        if step and step.reason == WaitReason.DEPLOY:
            self._remind_later()
        if step and step.state != "skipped":
            return verdict
        return self._start(self._files_waiting_for(message.name))

    def _process(self, event: Event) -> Outcome:
        """Tries a quick failure again at once, since each refused push slows the whole subscription."""
        pauses = chain(limits.QUICK_RETRY_PAUSES, repeat(limits.QUICK_RETRY_PAUSES[-1]))
        while True:
            verdict, step = outcome = self.processor.handle(event)
            if verdict is Verdict.SETTLED and step and step.reason == WaitReason.QUEUE:
                self._remind_of_queue()
            # Pub/Sub's slower retries suit a fault of Google's, which would use up all attempts here.
            if verdict is not Verdict.RETRY or self._pause is None or (step and step.is_outage):
                return outcome
            seconds = next(pauses)
            has_time = time.monotonic() + seconds - self._pushed_at <= limits.QUICK_RETRY_SECONDS
            if not (has_time and self._pause(seconds)):
                return outcome

    def _companions(self, deployed: Deployed) -> Companions:
        bucket, prefix = self._settings.source_bucket, deployed.release.folder_prefix
        return Companions(self._store, bucket, prefix, deployed.behaviour)

    def _files_waiting_for(self, companion: str) -> list[Event]:
        """Returns an event for each file that waits for this companion.

        The companion is in the bucket before any history is read here, and a processor looks for it again
        after it has recorded a wait. So when both files arrive at once, at least one sees the other.
        """
        deployed = self._releases.deployed()
        if deployed is None or not deployed.release.can_run_on(self._settings.infrastructure):
            return []
        events = []
        for item in self._companions(deployed).files_of(companion):
            last = self._ledger.history(item.name).latest().get(item.generation)
            # A running file may be one that this message started, on an instance that has since died.
            if last and last.state in ("waiting", "running"):
                events.append(Event(self._settings.source_bucket, item.name, item.generation))
        return events

    def _start(self, events: Sequence[Event]) -> Verdict:
        """Runs one file here. One push has time for no more, so several get a message each."""
        if len(events) > 1 and self._publish:
            self._publish([event.attributes() for event in events])
            return Verdict.SETTLED
        for event in events:
            verdict, step = self._process(event)
            if verdict is not Verdict.SETTLED:
                return verdict
            if step and step.is_final and event is not events[-1]:
                return Verdict.RETRY  # the next delivery takes the next file
        return Verdict.SETTLED

    def _remind_later(self) -> None:
        """Sends a tick that Pub/Sub retries until the alert is due, since most sources have no clock."""
        overdue_at = time.time() + limits.LONGEST_WAIT_SECONDS
        if self._publish and overdue_at > self._reminder_due:
            due = overdue_at + limits.REMINDER_SPACING_SECONDS
            self._publish([Tick(not_before=due).attributes()])
            self._reminder_due = due

    def _remind_of_queue(self) -> None:
        """Keeps one tick on its way for as long as a file is in the queue, since no job says that it ends."""
        if self._publish and time.time() >= self._queue_reminder_due:
            due = math.ceil(time.time()) + limits.QUEUE_REMINDER_SECONDS
            self._publish([Tick(not_before=due).attributes()])
            self._queue_reminder_due = due

    def _start_queued(self, files: Sequence[FileStatus], deployed: Deployed | None) -> None:
        """Starts jobs for the files that have waited longest, until the jobs are full again."""
        are_full = False
        for file in sorted(files, key=lambda file: file.arrived or 0):
            if not are_full:
                verdict, step = self._process(
                    Event(self._settings.source_bucket, file.object, file.generation)
                )
                are_full = step is not None and step.reason == WaitReason.QUEUE
                if verdict is not Verdict.SETTLED:
                    self._remind_of_queue()
            if are_full:
                self._alert_if_overdue(file, deployed)

    def _tick(self) -> Verdict:
        """Does all that depends on the time of day. Each part must be safe to repeat."""
        settings, deployed = self._settings, self._releases.deployed()
        files = file_statuses(settings, self._store, threads=4)
        if deployed:
            alert_on_late_periods(self.processor, files, deployed)
        return self._look_after_waiting(files, deployed)

    def _look_after_waiting(self, files: Sequence[FileStatus], deployed: Deployed | None) -> Verdict:
        to_start, queued = [], []
        for file in files:
            if file.state != "waiting":
                continue
            event = Event(self._settings.source_bucket, file.object, file.generation)
            if file.arrived is None:  # it was deleted, which the processor records and reports
                if MASK not in file.object and file.object.startswith(
                    self._settings.infrastructure.folder_prefix
                ):
                    to_start.append(event)
            elif self._is_held_back(file, deployed):
                self._alert_if_overdue(file, deployed)
            elif file.reason == WaitReason.QUEUE:
                queued.append(file)
            elif file.reason not in (WaitReason.JOB, WaitReason.RETRY):
                to_start.append(event)
            elif time.time() >= (file.time or 0) + limits.LONGEST_WAIT_SECONDS:
                self._alert_if_overdue(file, deployed)
                to_start.append(event)
        self._start_queued(queued, deployed)
        return self._start(to_start)

    def _is_held_back(self, file: FileStatus, deployed: Deployed | None) -> bool:
        """Whether the deploy or the companion that the file waits for has still not come."""
        if deployed is None or not deployed.may_see(file.object, self._settings.infrastructure):
            return file.reason == WaitReason.DEPLOY
        return file.reason == WaitReason.COMPANION and bool(self._companions(deployed).missing(file.object))

    def _alert_if_overdue(self, file: FileStatus, deployed: Deployed | None) -> None:
        if file.reason not in _REMEDIES:
            return
        longest = limits.LONGEST_WAIT_SECONDS
        if file.reason in (WaitReason.COMPANION, WaitReason.QUEUE):
            longest = round((deployed.behaviour if deployed else Behaviour()).max_wait_hours * 3600)
        if file.reason == WaitReason.QUEUE and time.time() < (file.time or 0) + longest:
            return  # a long queue is looked at often, so spare it one listing for each file
        history = self._ledger.history(file.object)
        step = history.steps[0]
        waited = time.time() - (step.waiting_since or step.time)
        is_same_wait = (step.generation, step.state, step.reason) == (file.generation, "waiting", file.reason)
        if not is_same_wait or step.alerted or waited < longest:
            return
        with suppress(OvertakenError):  # another instance has started the file, or has raised the alert
            history.add(step._replace(alerted=True, waiting_since=step.waiting_since or step.time))
            log = self.processor.log.about(object=step.object, generation=str(step.generation), attempt=0)
            remedy = _REMEDIES[WaitReason(step.reason)]
            log.write("ERROR", f"It has waited for {waited / 3600:.1f} hours. {step.error} {remedy}")
