"""Which valid files are suspicious, and so wait for a person. docs/holds.md has the rules as a table."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from inndata.config.corrections import is_named_as_correction_of
from inndata.config.periods import parse_period
from inndata.config.tables.model import DeclaredTable
from inndata.contract import limits
from inndata.publishing.current import Arrival, current_arrival
from inndata.publishing.records import DeliveryRecord


class Rival(NamedTuple):
    """Another upload of a file's delivery. Of the two, the one that arrived later replaces the other."""

    arrival: Arrival
    is_earlier: bool
    has_same_name: bool


def rivals_of(record: DeliveryRecord, file: Arrival, is_by_content: bool) -> list[Rival]:
    """The upload that a file would replace, and the one that hides it if they are processed out of order.

    `is_by_content` says that the source has `delivery`, so that a new name is nothing to wonder at.
    """
    others = [each for each in record.arrivals if each.arrived != file.arrived or not each.has_name_of(file)]
    later = later_arrivals(record, file)
    earlier = current_arrival(each for each in others if each not in later)
    is_small = earlier and earlier.rows is not None and earlier.rows < limits.FEWEST_ROWS_TO_HOLD
    if file.is_accepted or (earlier and is_small and (is_by_content or earlier.has_name_of(file))):
        earlier = None
    hiding = None if any(each.is_accepted for each in later) else current_arrival(later)
    return [
        Rival(arrival, is_earlier, arrival.has_name_of(file))
        for arrival, is_earlier in ((earlier, True), (hiding, False))
        if arrival and not arrival.is_unfit
    ]


def later_arrivals(record: DeliveryRecord, file: Arrival) -> list[Arrival]:
    return [
        each
        for each in record.arrivals
        if each.order > file.order and not (each.is_skipped or each.has_name_of(file))
    ]


def why_loss_is_held(table: DeclaredTable, file: Arrival, rival: Rival, rows: int, lost: int) -> str:
    """The reason to hold the later of the two, or an empty text. It lacks `lost` of the earlier's `rows`."""
    if rows < limits.FEWEST_ROWS_TO_HOLD or lost <= table.rows_that_may_be_lost(rows):
        return ""
    replaced = rival.arrival if rival.is_earlier else file
    other = "the earlier file of this name" if rival.has_same_name else replaced.name
    if table.key:
        how = f"Rows are matched by {', '.join(table.key)}"
    elif rival.has_same_name:
        how = "The table has no `key`, so the rows are only counted"
    else:
        how = "The table has no `key`, so a row that is changed counts as lost"
    return (
        f"It would replace {other}, and {lost:,} of the {rows:,} rows in {table.name} would be "
        f"lost. {how}, and `max_rows_lost` is {table.max_rows_lost}. If the file has only the changed rows, "
        "or one part of the delivery, ask the supplier for the whole."
    )


def warning_of_small_loss(table: DeclaredTable, file: Arrival, rival: Rival, rows: int, lost: int) -> str:
    """What to say when a file of another name replaces a delivery that is too small for a hold."""
    if rows >= limits.FEWEST_ROWS_TO_HOLD or rival.has_same_name or lost <= table.rows_that_may_be_lost(rows):
        return ""
    earlier, later = (rival.arrival, file) if rival.is_earlier else (file, rival.arrival)
    if is_named_as_correction_of(later.name, earlier.name) and not table.key:
        return ""  # each corrected row would count as lost
    return (
        f"{later.name} has replaced {earlier.name}, and {lost:,} of the {rows:,} rows in {table.name} are "
        f"lost. If it is only a part of the delivery, withdraw {later.name} and ask the supplier for the "
        "whole in one file."
    )


def why_period_is_held(period: str, arrived: float) -> str:
    """The reason to hold a file for its period, or an empty text."""
    day = datetime.fromtimestamp(arrived, UTC).date()
    found = parse_period(period)
    if found is None or found.first_day <= day + timedelta(days=limits.DAYS_AHEAD_TO_HOLD):
        return ""
    return (
        f"Its period, {period}, begins more than two years after it arrived on {day}. If its name is "
        "mistyped, ask the supplier to send it under the right one."
    )
