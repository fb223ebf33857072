"""Where each of a source's periods stands: delivered, late, or still open."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from inndata.config.behaviour import Behaviour
from inndata.config.patterns import PERIOD, part_names
from inndata.config.periods import Period, parse_period
from inndata.publishing.deliveries import period_of_key
from inndata.state.ledger import Step
from inndata.state.status import FileStatus
from inndata.state.stored_versions import StoredVersions
from inndata.storage.store import Store

PeriodState = Literal["delivered", "late", "open"]


class PeriodStatus(NamedTuple):
    period: Period
    state: PeriodState
    deadline: date | None  # None if the period is not expected
    has_failed_file: bool
    is_withdrawn: bool  # it was delivered, but its versions have been deleted


def today() -> date:
    return datetime.fromtimestamp(time.time(), UTC).date()


def period_statuses(
    files: Sequence[FileStatus], behaviour: Behaviour, folder_prefix: str, day: date, store: Store | None
) -> list[PeriodStatus]:
    """The expected periods that have begun. Without `expect`, those from the first file's to the last's.

    A period is delivered once one of its files has been done, whatever has happened to that file since.
    For a declared source, a version that such a file made must also still be in the product bucket.
    That is not checked without a `store`.
    """
    if not any(PERIOD in part_names(pattern) for pattern in behaviour.include):
        files = []

    def period_in_name(file: FileStatus) -> str:
        return behaviour.parts_of(file.object, folder_prefix).get(PERIOD, "")

    done_steps = defaultdict(list)
    for file in files:
        if step := file.last_done:
            done_steps[period_of_key(step.delivery) or period_in_name(file)].append(step)
    done = _parsed(done_steps)
    failed = _parsed(period_in_name(file) for file in files if file.state == "failed")
    versions, expect = StoredVersions(store) if store else None, behaviour.expect

    def still_counts(step: Step) -> bool:
        return versions is None or not step.delivery or versions.has_any_of(step)

    statuses = []
    for period in expect.periods(day) if expect else _span(done | failed):
        deadline = expect.deadline(period) if expect else None
        if any(map(still_counts, done_steps.get(str(period), ()))):
            statuses.append(PeriodStatus(period, "delivered", deadline, period in failed, False))
        else:
            state: PeriodState = "late" if deadline and day > deadline else "open"
            statuses.append(PeriodStatus(period, state, deadline, period in failed, period in done))
    return statuses


def _parsed(spellings: Iterable[str]) -> set[Period]:
    return set(filter(None, map(parse_period, set(spellings))))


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
