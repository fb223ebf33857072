"""Where each of a source's periods stands: delivered, late, or still open."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Literal, NamedTuple

from inndata.config.behaviour import Behaviour
from inndata.config.patterns import PERIOD
from inndata.config.periods import Period, parse_period
from inndata.publishing.adoption import records_with_versions
from inndata.publishing.deliveries import delivery_with_key, table_path
from inndata.publishing.records import StoredTable
from inndata.state.status import FileStatus
from inndata.storage.store import Store

PeriodState = Literal["delivered", "late", "open"]


class PeriodStatus(NamedTuple):
    period: Period
    state: PeriodState
    deadline: date | None  # None if the period is not expected
    has_failed_file: bool
    is_withdrawn: bool  # it was delivered, but its versions have been deleted


class FilePeriods(NamedTuple):
    """The periods that have a file in each state, in their standard spelling."""

    done: set[str]  # whatever has happened to that file since
    failed: set[str]


def today() -> date:
    return datetime.fromtimestamp(time.time(), UTC).date()


def periods_of_files(files: Iterable[FileStatus], behaviour: Behaviour, folder_prefix: str) -> FilePeriods:
    periods = FilePeriods(set(), set())
    for file in files if PERIOD in behaviour.part_names else ():
        if file.last_done and file.last_done.delivery:
            if file.state != "skipped":
                periods.done.add(delivery_with_key(file.last_done.delivery).period)
        elif file.last_done:
            periods.done.add(behaviour.parts_of(file.object, folder_prefix).get(PERIOD, ""))
        if file.state == "failed":
            periods.failed.add(behaviour.parts_of(file.object, folder_prefix).get(PERIOD, ""))
    return periods


def periods_in_tables(store: Store, bucket: str, behaviour: Behaviour, folder_prefix: str) -> set[str] | None:
    """The periods of which a declared source's tables hold rows. Returns None for any other source."""
    if not behaviour.tables or PERIOD not in behaviour.part_names:
        return None
    periods = set()
    for declared in behaviour.tables:
        table = StoredTable(store, bucket, table_path(declared, folder_prefix))
        for record in table.records() if table.table_record() else records_with_versions(table):
            if record.delivery.period not in periods and record.current and not record.current.is_unfit:
                names = (record.named_as.version_name(table.path, n) for n in range(record.highest, 0, -1))
                if any(store.stat(bucket, name) for name in (record.current.version, *names)):
                    periods.add(record.delivery.period)
    return periods


def period_statuses(
    files: FilePeriods, in_tables: set[str] | None, behaviour: Behaviour, day: date
) -> list[PeriodStatus]:
    """The expected periods that have begun. Without `expect`, those from the first file's to the last's.

    A period is delivered if it is `in_tables`. Where that is None, it is enough that a file has been done.
    """
    done, failed = _parsed(files.done), _parsed(files.failed)
    delivered, expect = done if in_tables is None else _parsed(in_tables), behaviour.expect
    statuses = []
    for period in expect.periods(day) if expect else _span(delivered | done | failed):
        deadline = expect.deadline(period) if expect else None
        if period in delivered:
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
