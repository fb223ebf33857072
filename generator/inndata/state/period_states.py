"""Where each of a source's periods stands, and each supplier in it: delivered, late, or still open."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple, get_args

from inndata.config.behaviour import Behaviour
from inndata.config.patterns import PERIOD
from inndata.config.periods import Period, parse_period
from inndata.config.suppliers import Supplier, Suppliers
from inndata.contract import limits
from inndata.publishing.adoption import records_with_versions
from inndata.publishing.deliveries import delivery_with_key, table_path
from inndata.publishing.records import DeliveryRecord, StoredTable
from inndata.state.status import FileStatus
from inndata.storage.store import Store

PeriodState = Literal["delivered", "late", "open"]
# What has come from a supplier for a period. Where it has several files, the first of these counts.
# `deleted` means that its file was done, but that no table has its rows.
Standing = Literal["delivered", "held", "failed", "waiting", "withdrawn", "deleted", "absent"]
# A period in its standard spelling, a supplier, and what one of its files or deliveries says about it.
Sighting = tuple[str, Supplier, Standing]

_STANDING_BY_STATE: dict[str, Standing] = {
    "held": "held",
    "failed": "failed",
    "withdrawn": "withdrawn",
    **dict.fromkeys(("running", "waiting", "missing"), "waiting"),
}
STANDINGS: tuple[Standing, ...] = get_args(Standing)


class PeriodStatus(NamedTuple):
    period: Period
    state: PeriodState
    deadline: date | None  # None if the period is not expected
    suppliers: dict[Supplier, Standing]  # those that are expected, in order. Only `()` if anybody will do

    @property
    def has_suppliers(self) -> bool:
        return () not in self.suppliers

    def having(self, standing: Standing) -> list[Supplier]:
        return [supplier for supplier, each in self.suppliers.items() if each == standing]

    def missing_lines(self, label: Callable[[Supplier], str], most: int | None) -> Iterator[str]:
        """Names those that have not delivered, by what has come from them. Those with nothing come first."""
        for standing in reversed(STANDINGS[1:]):
            if missing := self.having(standing):
                names = ", ".join(map(label, missing[:most]))
                left_out = len(missing) - len(missing[:most])
                more = f" and {left_out:,} more, which `status --all` shows" if left_out else ""
                yield f"{len(missing):,} {self.word_for(standing)}: {names}{more}"

    def word_for(self, standing: Standing) -> str:
        """Only a supplier from whom nothing has come is called late. With no deadline, it is just absent."""
        if standing != "absent" or not self.deadline:
            return standing
        return "late" if self.state == "late" else "to come"

    @property
    def share(self) -> str:
        return f"{len(self.having('delivered')):,} of {len(self.suppliers):,}"


def today() -> date:
    return datetime.fromtimestamp(time.time(), UTC).date()


class Series(NamedTuple):
    """A source's files, seen as periods and suppliers."""

    behaviour: Behaviour
    folder_prefix: str
    suppliers: Suppliers

    def in_files(self, files: Iterable[FileStatus]) -> set[Sighting]:
        """A file that has once been done has delivered, unless it is withdrawn."""
        sightings: set[Sighting] = set()
        for file in files if PERIOD in self.behaviour.part_names else ():
            done, standing = file.last_done, _STANDING_BY_STATE.get(file.state)
            needs_name = standing or (done and (self.suppliers.parts or not done.delivery))
            parts = self.behaviour.parts_of(file.object, self.folder_prefix) if needs_name else {}
            period, supplier = parts.get(PERIOD, ""), self.suppliers.of(parts)
            if standing:
                sightings.add((period, supplier, standing))
            if done and not (done.delivery and file.state == "skipped"):
                period = delivery_with_key(done.delivery).period if done.delivery else period
                sightings.add((period, supplier, "delivered"))
        return sightings

    def in_tables(self, store: Store, bucket: str) -> set[Sighting] | None:
        """The deliveries of which a declared source's tables hold rows. Returns None for any other source."""
        if not self.behaviour.tables or PERIOD not in self.behaviour.part_names:
            return None
        sightings: set[Sighting] = set()
        for declared in self.behaviour.tables:
            for record in _records_with_rows(
                StoredTable(store, bucket, table_path(declared, self.folder_prefix)), store
            ):
                if (current := record.current) and not current.is_unfit:
                    parts = current.parts or self.behaviour.parts_of(current.name, self.folder_prefix)
                    sightings.add((record.delivery.period, self.suppliers.of(parts), "delivered"))
        return sightings

    def statuses(
        self, in_files: set[Sighting], in_tables: set[Sighting] | None, day: date
    ) -> list[PeriodStatus]:
        """The expected periods that have begun. Without `expect`, those from the first file's to the last's.

        A supplier has delivered if it is `in_tables`. Where that is None, a file that is done is enough.
        """
        if in_tables is not None:
            lost = {each for each in in_files - in_tables if each[2] == "delivered"}
            in_files = in_files - lost | in_tables | {(period, who, "deleted") for period, who, _ in lost}
        seen: dict[str, dict[Supplier, Standing]] = defaultdict(dict)
        for spelling, supplier, standing in sorted(in_files, key=lambda each: STANDINGS.index(each[2])):
            seen[spelling].setdefault(supplier, standing)
        expect, statuses = self.behaviour.expect, []
        for period in expect.periods(day) if expect else _span(_credible_periods(seen, day)):
            now, before = seen[str(period)], seen[str(expect.period_before(period))] if expect else {}
            delivering = [who for each in (now, before) for who in each if each[who] == "delivered"]
            if expected := sorted(self.suppliers.expected(period, delivering)):
                suppliers = {supplier: now.get(supplier, "absent") for supplier in expected}
            else:  # nobody is known to be due, so one file from anybody is
                suppliers = {(): min(now.values(), key=STANDINGS.index, default="absent")}
            deadline = expect.deadline(period) if expect else None
            state: PeriodState = "late" if deadline and day > deadline else "open"
            is_whole = set(suppliers.values()) == {"delivered"}
            statuses.append(PeriodStatus(period, "delivered" if is_whole else state, deadline, suppliers))
        return statuses


def _records_with_rows(table: StoredTable, store: Store) -> Iterator[DeliveryRecord]:
    """Leaves out the deliveries whose versions have all been deleted."""
    if not table.table_record():
        yield from records_with_versions(table)
        return
    # These are hashes, since a source may have more names than the processor has memory for.
    stored = {
        hash(name.rpartition("_v")[0])
        for prefix in table.version_prefixes
        for name, _, _ in store.list_briefly(table.bucket, prefix)
    }
    for record in table.records():
        if (current := record.current) and hash(current.version.rpartition("_v")[0]) in stored:
            yield record


def _credible_periods(seen: Mapping[str, Mapping[Supplier, Standing]], day: date) -> set[Period]:
    """A mistyped year such as 2062 must not push the real periods out of sight."""
    horizon = day + timedelta(days=limits.DAYS_AHEAD_TO_HOLD)
    return {
        period
        for spelling, standings in seen.items()
        if (period := parse_period(spelling))
        and (period.first_day <= horizon or "delivered" in standings.values())
    }


def _span(periods: set[Period]) -> list[Period]:
    """All the periods from the first to the last, of the unit that most of them have."""
    if not periods:
        return []
    ((unit, _),) = Counter(period.unit for period in sorted(periods)).most_common(1)
    of_unit = sorted(period for period in periods if period.unit == unit)
    span = [of_unit[0]]
    while span[-1] < of_unit[-1]:
        span.append(span[-1].following())
    return span
