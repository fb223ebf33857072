"""Where each of a source's periods stands: delivered, late, or still open."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from inndata.contract.behaviour import Behaviour
from inndata.contract.patterns import PERIOD, part_names
from inndata.contract.periods import Period, parse_period
from inndata.state.status import FileStatus


class PeriodStatus(NamedTuple):
    period: Period
    state: Literal["delivered", "late", "open"]
    deadline: date | None  # None if the period is not expected
    has_failed_file: bool


def today() -> date:
    return datetime.fromtimestamp(time.time(), UTC).date()


def period_statuses(
    files: Iterable[FileStatus], behaviour: Behaviour, folder_prefix: str, day: date
) -> list[PeriodStatus]:
    """The expected periods that have begun. Without `expect`, those from the first file's to the last's.

    A period is delivered once a file of its own has been done, whatever has happened to that file since.
    """
    delivered, failed = set(), set()
    if any(PERIOD in part_names(pattern) for pattern in behaviour.include):
        for file in files:
            if period := parse_period(behaviour.parts_of(file.object, folder_prefix).get(PERIOD, "")):
                if file.last_done:
                    delivered.add(period)
                if file.state == "failed":
                    failed.add(period)
    if not (expect := behaviour.expect):
        return [
            PeriodStatus(period, "delivered" if period in delivered else "open", None, period in failed)
            for period in _span(delivered | failed)
        ]
    statuses = []
    for period in expect.periods(day):
        status = PeriodStatus(period, "open", expect.deadline(period), period in failed)
        if period in delivered:
            status = status._replace(state="delivered")
        elif day > expect.deadline(period):
            status = status._replace(state="late")
        statuses.append(status)
    return statuses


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
