"""Chooses the versions that a table is read from. `read_inndata` and `query` read these, and no others."""

from collections.abc import Collection, Iterable
from datetime import date, timedelta
from functools import cache
from sys import intern
from typing import NamedTuple

from inndata.config.periods import Period, parse_period
from inndata.config.times import HOW_TO_WRITE, parse_time
from inndata.contract.errors import DataError
from inndata.data.series.places import url_of, with_times
from inndata.publishing.adoption import records_with_versions
from inndata.publishing.as_of import versions_as_of
from inndata.publishing.current import Arrival
from inndata.publishing.deliveries import Delivery
from inndata.publishing.records import DeliveryRecord, StoredTable


class ChosenVersion(NamedTuple):
    delivery: Delivery
    arrival: Arrival  # its `version` is the object to read
    has_record: bool
    is_lost: bool = False  # an earlier version that is no longer stored
    files: tuple[Arrival, ...] = ()  # all of the delivery's, where only the footer says which gave the rows


def chosen_versions(
    place: StoredTable, periods: Collection[Period] | None = None, as_of: float | None = None
) -> list[ChosenVersion]:
    """One version for each delivery that has rows, or had them at `as_of`, in the order of their periods."""
    versions = _current_versions(place) if as_of is None else _former_versions(place, as_of)
    if periods is not None:
        picked = {delivery for period in periods for delivery in deliveries_in(period, versions)}
        versions = [version for version in versions if version.delivery in picked]
    if lost := [version.arrival.version for version in versions if version.is_lost]:
        have = f"and {len(lost) - 1:,} more have" if lost[1:] else "has"
        raise DataError(
            f"The table cannot be read as it was then, since {url_of(place, lost[0])} {have} been "
            "purged or deleted.",
            "Choose a later time, or give read_inndata only the `periods` that have not changed since.",
        )
    return versions


def _former_versions(place: StoredTable, moment: float) -> list[ChosenVersion]:
    versions = {}  # by name, since two records may have named one while the files were being regrouped
    for record, name, found, has_record in versions_as_of(with_times(place), moment):
        arrival = found or Arrival("", 0, name)
        files = () if arrival.arrived else tuple(each for each in record.arrivals if each.arrived <= moment)
        versions[name] = ChosenVersion(record.delivery, arrival, has_record, found is None, files)
    return sorted(versions.values(), key=lambda each: (each.delivery.period, each.arrival.version))


def moment_of(as_of: str | date) -> float:
    if (seconds := parse_time(str(as_of).strip())) is None:
        raise DataError(f"`as_of` is {as_of!r}, which is not a time.", HOW_TO_WRITE)
    return seconds


def _current_versions(place: StoredTable) -> list[ChosenVersion]:
    # While the files are being regrouped, two records may name one version.
    records = {each.current.version: each for each in records_with_versions(place, _trimmed) if each.current}
    return [
        ChosenVersion(each.delivery, current, not each.is_adopted)
        for each in sorted(
            records.values(), key=lambda each: (each.delivery.period, each.named_as.description)
        )
        if (current := each.current)
    ]


def _trimmed(record: DeliveryRecord) -> DeliveryRecord:
    """Keeps what a reader needs, which takes half the memory."""
    if (file := record.current) is None or not file.declaration:  # then `is_adopted` depends on the others
        return record
    kept = Arrival(
        file.name,
        file.arrived,
        file.version,
        place=intern(file.place),
        parts=file.parts,
        declaration=intern(file.declaration),
        is_unfit=file.is_unfit,
    )
    return DeliveryRecord(record.delivery, record.named_as, arrivals=(kept,))


def named_periods(periods: Iterable[str | int] | str | int) -> list[Period]:
    found = []
    for text in map(str, [periods] if isinstance(periods, str | int) else periods):
        if (period := parse_period(text)) is None:
            raise DataError(
                f"{text!r} is not a period.", "Write it as in 2026, 2026-11, 2026-Q4 or 2026-W01."
            )
        found.append(period)
    return found


def deliveries_in(period: Period, versions: Iterable[ChosenVersion]) -> list[Delivery]:
    """Those within the period. If a supplier has delivered for that very period, that one stands alone."""
    within = [version.delivery for version in versions if _is_within(version.delivery.period, period)]
    whole = {delivery.description for delivery in within if delivery.period == str(period)}
    return [each for each in within if each.period == str(period) or each.description not in whole]


@cache
def _is_within(text: str, longer: Period) -> bool:
    """A week belongs where its Thursday does, as in ISO 8601."""
    if (period := parse_period(text)) is None:
        return False
    if period.unit == "week" and longer.unit != "day":
        return longer.first_day <= period.first_day + timedelta(3) <= longer.last_day
    return longer.first_day <= period.first_day and period.last_day <= longer.last_day
