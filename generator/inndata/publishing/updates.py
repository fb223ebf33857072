"""Finds the files that must run again, or be converted, for a declared source to follow its declaration."""

import hashlib
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from inndata.contract import names
from inndata.publishing.current import Arrival
from inndata.publishing.declared_source import DeclaredSource
from inndata.publishing.deliveries import current_folder
from inndata.publishing.records import DeliveryRecord, StoredTable
from inndata.publishing.regrouping import regroup


class Due(NamedTuple):
    name: str  # in the source bucket
    generation: int
    request: str  # the processor grants each request once
    delivery: str = ""  # the key of its delivery, in case the file is gone


def files_to_update(
    source: DeclaredSource, has_script: bool, is_wanted: Callable[[str], bool]
) -> Iterator[Due]:
    """Regroups the tables, and compares their records with the source bucket.

    `is_wanted` chooses among the files that the tables have no rows from.
    """
    changes = [regroup(source, table).change for table in source.tables.values()]
    request = names.UPDATE_REQUEST + uuid.uuid4().hex
    up_to_date: Counter[int] = Counter()  # for each upload, by its hash: in how many tables
    outdated: dict[str, set[Due]] = {}
    for table in source.tables.values():
        for record, arrival, is_outdated in _arrivals(source, table):
            name = source.prefix + source.path_of(arrival)
            if is_outdated:
                due = Due(name, arrival.generation, request, record.delivery.key)
                outdated.setdefault(name, set()).add(due)
            else:
                # A file that no longer passes has nothing to give to a table that is new.
                up_to_date[hash((name, arrival.generation))] += (
                    len(source.tables) if arrival.is_converted else 1
                )
    # A file that has given no rows is tried once for each declaration. Nobody has asked for a script yet.
    once = (
        names.UPDATE_REQUEST + hashlib.sha256(repr((source.declaration, changes)).encode()).hexdigest()[:32]
    )
    if has_script and not any(changes):
        once = ""
    for name, generation, _ in source.storage.list_briefly(source.settings.source_bucket, source.prefix):
        if not source.takes(name.removeprefix(source.prefix)):
            continue
        if known := outdated.pop(name, None):
            yield min(known)._replace(generation=generation)
        elif up_to_date[hash((name, generation))] < len(source.tables) and is_wanted(name):
            yield Due(name, generation, once)
    for gone in outdated.values():
        # Names that were masked may look alike, and so share a history.
        yield from (
            due._replace(request=f"{due.request}-{number}") for number, due in enumerate(sorted(gone))
        )


def _arrivals(source: DeclaredSource, table: StoredTable) -> Iterator[tuple[DeliveryRecord, Arrival, bool]]:
    """Yields each arrival that the source takes, and whether it or its current file is out of date."""
    stamps = {
        hash((item.name, item.metadata.get(names.DIGEST_KEY), item.metadata.get(names.DECLARATION_KEY)))
        for item in source.storage.list(table.bucket, current_folder(table.path))
    }
    for record in table.records():
        current, name = record.current, record.delivery.current_name(table.path)
        for arrival in record.arrivals:
            needs_file = arrival is current and not arrival.is_unfit
            lacks_file = needs_file and hash((name, arrival.digest, arrival.declaration)) not in stamps
            if not arrival.is_skipped:
                yield record, arrival, lacks_file or arrival.declaration != source.declaration
