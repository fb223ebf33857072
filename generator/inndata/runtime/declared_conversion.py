"""For a file that is gone or no longer passes: which stored versions to convert, and what comes of that."""

from collections.abc import Collection

from inndata.contract import names
from inndata.gateway.transaction import Transaction
from inndata.publishing.current import Arrival
from inndata.publishing.delivered_file import DeliveredFile, Seen
from inndata.publishing.results import Result
from inndata.publishing.versions import SeenDelivery, holds
from inndata.runtime.attempt import Failure
from inndata.runtime.run import Ending

_IS_CONVERTED = "stored version is converted to today's declaration."


def versions_to_convert(file: DeliveredFile, seen: Seen) -> dict[str, list[str]]:
    """The objects that hold the file's last good rows, where those are current but out of date.

    The original comes first, since a conversion may have dropped a column that is now wanted again.
    """
    stored = {}
    for name, arrival in file.known().items():
        if arrival == seen[name].record.current and _is_outdated(file, seen[name], arrival):
            stored[name] = [arrival.original, arrival.version]
            current = seen[name].current_file
            if current and current.metadata.get(names.DIGEST_KEY) == arrival.digest:
                stored[name].append(current.name)
    return stored


def converted_arrivals(
    file: DeliveredFile, seen: Seen, unfit: Collection[str], has_failed: bool
) -> dict[str, Arrival]:
    """What the records are to say of the file, once its stored versions are converted."""
    arrivals = file.known()
    for name, arrival in arrivals.items():
        if _is_outdated(file, seen[name], arrival):
            moved = file.as_known(arrival) if file.is_live and file.is_same_upload(arrival) else arrival
            arrivals[name] = moved._replace(
                declaration=file.source.declaration,
                is_converted=has_failed or not file.is_live,
                is_unfit=name in unfit,
                due="",
            )
    return arrivals


def _is_outdated(file: DeliveredFile, seen: SeenDelivery, arrival: Arrival) -> bool:
    is_copied = file.is_live and file.is_same_upload(arrival) and arrival.generation != file.upload.generation
    lacks_file = arrival == seen.record.current and not holds(seen.current_file, arrival)
    return is_copied or lacks_file or bool(arrival.due) or arrival.declaration != file.source.declaration


def ending_of_conversion(
    result: Result, failure: Failure | None, is_own: bool, is_converted: bool, transaction: Transaction
) -> Ending:
    """`is_own` tells whether the stored result came from this very upload."""
    unfit, converted = transaction.unfit_tables, f"{_IS_CONVERTED} {transaction.conversion_note}".strip()
    why = "The file is gone."
    if failure:
        why = f"The file no longer passes: {failure.cause}" if is_own else failure.cause
    if unfit:
        return Failure(
            f"Its delivery is left out of {' and '.join(unfit)}, since the stored version does not fit the "
            "declaration. Change the declaration so that it fits, or upload a file that passes. The stored "
            "version is kept.\n" + "\n".join([*unfit.values(), why]),
            is_final=True,
        )
    if failure and (failure.is_held or not (is_own and is_converted and failure.is_final)):
        is_told = is_converted and result.outputs
        return failure._replace(cause=f"{failure.cause}\nThe earlier {converted}") if is_told else failure
    if not is_own:
        return None
    if not is_converted:
        return result
    remark = f"Its {converted} {why}" if result.outputs else f"{result.remark} {why}".strip()
    return result._replace(remark=remark, is_warning=failure is not None, is_conversion=bool(result.outputs))
