"""What the hourly tick finds out about files that nothing else would report: missing files and late periods.

A tick does a bounded amount of work, however many files are finished. It keeps its place in the work bucket,
and an object beside the ledger says that a period's alert has been raised:

    <source>/clock.json
    <source>/late/<period>.json
"""

import json
import time
from dataclasses import asdict, dataclass, field

from inndata.config.periods import parse_period
from inndata.config.suppliers import Suppliers
from inndata.contract import limits, names
from inndata.contract.escape import counted
from inndata.contract.identity import mask
from inndata.runtime.processor import Processor
from inndata.state.ledger import SHARDS, Ledger
from inndata.state.period_states import PeriodStatus, Series, Sighting, today
from inndata.state.releases import Deployed
from inndata.state.status import FileStatus, statuses_in_ledger
from inndata.storage.parallel import in_parallel
from inndata.storage.records import Record

FORMAT = 1

_MOST_NAMED = 20
_CAUSES = {
    "absent": "No file for it has been processed. Ask the supplier for it, or correct `expect` in "
    "config.yaml.",
    "withdrawn": "Its file is withdrawn. Ask the supplier for a new one.",
    "deleted": "Its versions have been deleted. Ask the supplier for a new file, or run `generate trigger`.",
    "failed": "Its file has failed, and `generate status` says why.",
    "held": "Its file is held, and `generate status` says why.",
}


@dataclass
class _Place:
    """A round goes through the source's prefix, over as many ticks as it takes."""

    since: float  # it looks at the files that arrived from then
    until: float = 0  # and before then. 0 if no round has begun
    next_name: str = ""
    holder: str = ""  # makes each write differ, so that only one of two that race succeeds
    declaration: str = ""  # what `delivered` was worked out by
    delivered: list[str] = field(default_factory=list)  # periods that need not be looked for again


class Clock:
    def __init__(self, processor: Processor, deployed: Deployed) -> None:
        self._processor, self._deployed = processor, deployed
        self._store, self._settings = processor.store, processor.settings
        self._folder = names.source_names(self._settings.source).folder
        settings = self._settings
        self._ledger = Ledger(self._store, settings.ledger_bucket, settings.source, settings.source_bucket)
        self._log = processor.log.about(object="", attempt=0)
        self._series = Series(deployed.behaviour, deployed.release.folder_prefix, deployed.bundle.suppliers)

    def tick(self) -> None:
        """Is safe to repeat, and to run on several instances at once."""
        record = Record(self._store, self._settings.work_bucket, f"{self._folder}clock.json", FORMAT)
        place = _Place(**record.read_to_change() or {"since": time.time() - limits.FIRST_ROUND_SECONDS})
        if place.declaration != self._deployed.declaration:
            place.declaration, place.delivered = self._deployed.declaration, []
        missing, is_small = self._look_at_new_files(place)
        # The few files of a small source are all looked at, which also notices a period that is withdrawn.
        place.delivered = sorted(self._alert_on_late_periods(set() if is_small else set(place.delivered)))
        place.holder = self._processor.holder
        if record.replace(asdict(place)) and missing:
            self._log.write(
                "ERROR",
                f"No processor has seen {counted(len(missing), 'file')} that arrived over an hour ago, "
                f"such as {mask(missing[0])}. Run `generate trigger --missing`. If that happens again, "
                "run `generate apply`, since the bucket's notification may be gone.",
            )

    def _look_at_new_files(self, place: _Place) -> tuple[list[str], bool]:
        """Moves the place on. Returns the files with no history, and whether the source is small."""
        place.until = place.until or time.time() - limits.MISSING_AFTER_SECONDS
        prefix, is_from_start = self._deployed.release.folder_prefix, not place.next_name
        listing = self._store.list_briefly(self._settings.source_bucket, prefix, place.next_name)
        new_files: list[tuple[str, int]] = []
        listed, place.next_name = 0, ""
        for name, generation, created in listing:
            if listed >= limits.NAMES_PER_TICK or len(new_files) >= limits.HISTORIES_PER_TICK:
                place.next_name = name
                break
            listed += 1
            if place.since <= created < place.until and not self._deployed.behaviour.reason_to_skip(
                name, prefix
            ):
                new_files.append((name, generation))
        if not place.next_name:
            place.since, place.until = max(place.since, place.until), 0
        steps = in_parallel(lambda file: self._ledger.history(file[0]).latest().get(file[1]), new_files)
        files = list(zip(new_files, steps, strict=True))
        done = [
            FileStatus(*file, "done", last_done=step) for file, step in files if step and step.state == "done"
        ]
        periods = {period for period, _, _ in self._series.in_files(done)}
        if not self._series.suppliers.parts:
            place.delivered += periods
        elif expect := self._series.behaviour.expect:
            # One file completes no period, and its supplier may now be expected in the next.
            known = filter(None, map(parse_period, place.delivered))
            place.delivered = [str(each) for each in known if str(expect.period_before(each)) not in periods]
        missing = [name for (name, _), step in files if step is None or step.state == "skipped"]
        return missing, is_from_start and listed < limits.LISTING_PAGE

    def _alert_on_late_periods(self, delivered: set[str]) -> set[str]:
        """Returns the periods that are known to be delivered."""
        bucket, folder = self._settings.ledger_bucket, f"{self._folder}late/"
        expect, day = self._series.behaviour.expect, today()
        due = (
            (str(period) for period in expect.periods(day) if day > expect.deadline(period)) if expect else ()
        )
        if not (suspects := {f"{folder}{period}.json" for period in due if period not in delivered}):
            return delivered
        alerted = {item.name for item in self._store.list(bucket, folder)}
        if not suspects - alerted:
            return delivered
        # This reads the whole ledger, in little memory. A large source needs that once for each late period.
        statuses = self._series.statuses(*self._survey(), day)
        late = {f"{folder}{status.period}.json": status for status in statuses if status.state == "late"}
        newest_first = [each for each in reversed(late.items()) if each[0] not in alerted]
        for name, status in newest_first[: limits.LATE_ALERTS_PER_TICK]:
            # With the holder in it, no two processors write the same content, so only one of them succeeds.
            marker = {"format": FORMAT, "period": str(status.period), "holder": self._processor.holder}
            if self._store.write(bucket, name, json.dumps(marker).encode(), if_generation=0):
                message = _message(status, self._series.suppliers)
                self._log.about(period=marker["period"]).write("ERROR", message)
        return {str(status.period) for status in statuses if status.state == "delivered"}

    def _survey(self) -> tuple[set[Sighting], set[Sighting] | None]:
        shards = in_parallel(
            lambda digit: self._series.in_files(statuses_in_ledger(self._ledger, digit)), SHARDS
        )
        return set().union(*shards), self._series.in_tables(self._store, self._settings.product_bucket)


def _message(status: PeriodStatus, suppliers: Suppliers) -> str:
    start = f"The period {status.period} is late: it was due by {status.deadline}."
    if not status.has_suppliers:
        return f"{start} {_CAUSES.get(status.suppliers[()], _CAUSES['absent'])}"
    missing = ". ".join(status.missing_lines(suppliers.label, _MOST_NAMED))
    return (
        f"{start} {status.share} have delivered. {missing}. `generate status` also shows "
        "any file that was skipped for its name. Ask the late ones for their files, or correct "
        "`expect.each` in config.yaml."
    )
