"""Records for versions that have none: those that Inndata 0.2 wrote, a copy of the files, or a script's.

The highest version of each is the current one. Inndata 0.2 kept a record of format 1 for each source, which
knows of a later file with the same content, and of a delivery that `include` has since dissolved:

    .inndata_deliveries/<source>/<the delivery's key>.json
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from string import ascii_lowercase, digits
from typing import NamedTuple

from inndata.contract import names
from inndata.publishing.current import Arrival
from inndata.publishing.deliveries import Delivery, parse_version
from inndata.publishing.lineage import recorded, time_of_publication
from inndata.publishing.records import DeliveryRecord, StoredTable, Timeline, is_copy
from inndata.storage.parallel import in_parallel
from inndata.storage.store import StoredObject

_UNKNOWN_GENERATION = 1
_SECONDS_BETWEEN_COPIED_VERSIONS = 0.001  # only the order of their files is known

FindOrigin = Callable[[StoredObject], tuple[str, str] | None]  # a version's file, and its digest


class _OlderRecord(NamedTuple):
    source_file: str
    arrived: float
    is_withdrawn: bool
    number: int
    digest: str
    written: float


def stored_versions(table: StoredTable) -> Iterator[tuple[Delivery, int, StoredObject]]:
    """Yields each version with what it is named by, and its number."""
    for prefix in table.version_prefixes:
        for item in table.store.list(table.bucket, prefix):
            if version := parse_version(item.name, table.path):
                yield *version, item


def records_with_versions(
    table: StoredTable, trim: Callable[[DeliveryRecord], DeliveryRecord] = lambda record: record
) -> Iterator[DeliveryRecord]:
    """The record of each delivery, adopted if need be. One that has no versions left is withdrawn.

    All the stored records are in memory at once, so `trim` may take out what the caller does not need.
    """
    records = list(map(trim, table.records()))  # first, since a version is written before its record
    named, stored, unnamed = {record.named_as for record in records}, set(), []
    for named_as, number, item in stored_versions(table):
        stored.add(named_as)
        if named_as not in named:
            unnamed.append((named_as, number, item))
    for record in records:
        if (
            record.current
            and (version := parse_version(record.current.version, table.path))
            and version[0] in stored
        ):
            yield record
    yield from adopted_records(table, unnamed)


def adopted_records(
    table: StoredTable,
    versions: Iterable[tuple[Delivery, int, StoredObject]],
    find_origin: FindOrigin = lambda version: None,
) -> Iterator[DeliveryRecord]:
    """An arrival here has its whole name in the source bucket, since the prefix of that time is unknown.

    A copy of the buckets has no metadata, and its source files look new. Whoever will process them must give
    `find_origin`, or a file that has been corrected would replace its correction.
    """
    older_records: dict[tuple[str, str], list[_OlderRecord]] | None = None
    for delivery, group in groupby(versions, lambda version: version[0]):
        by_number = {number: item for _, number, item in group}
        if older_records is None:
            older_records = _records_of_format_1(table)
            with_older_records = {path for path, _ in older_records}
        # A table in the folder of this one's name may have a name that looks like a hash.
        inner = table._replace(path=f"{table.path}/{delivery.description}")
        may_be_table = delivery.description and "-" not in delivery.description
        if not (may_be_table and (inner.path in with_older_records or inner.table_record())):
            yield _adopted(
                delivery, by_number, older_records.get((table.path, delivery.key), ()), find_origin
            )


def _adopted(
    delivery: Delivery,
    versions: Mapping[int, StoredObject],
    older_records: Sequence[_OlderRecord],
    find_origin: FindOrigin,
) -> DeliveryRecord:
    latest = max(versions)
    highest = max([latest, *(older.number for older in older_records)])
    record = DeliveryRecord(delivery, delivery, highest, timeline=timeline_of(versions))
    fitting = [older for older in older_records if older.number == latest]
    if withdrawn := [older.written for older in fitting if older.is_withdrawn]:
        return record._replace(timeline=(*record.timeline, (min(withdrawn), 0)))
    older = max(fitting, key=lambda older: older.arrived, default=None)
    for number, version in sorted(versions.items())[:-1]:
        if recorded(version, "input"):
            record = record.with_arrival(arrival_in(version))
        elif older and (origin := find_origin(version)):
            arrived = older.arrived - (latest - number) * _SECONDS_BETWEEN_COPIED_VERSIONS
            arrival = _arrival_at(origin[0], arrived, version)
            record = record.with_arrival(arrival._replace(digest=origin[1], may_be_copied=True))
    current = arrival_in(versions[latest])
    if older:
        if current.place:
            record = record.with_arrival(current)
        if (current.source_file, current.arrived) != (older.source_file, older.arrived):
            current = _arrival_at(older.source_file, older.arrived, versions[latest])
        current = current._replace(digest=older.digest, may_be_copied=is_copy(versions[latest]))
    rivals = [each.arrived for each in record.arrivals if not each.has_name_of(current)]
    if rivals and max(rivals) >= current.arrived:
        current = current._replace(arrived=math.nextafter(max(rivals), math.inf))
    return record.with_arrival(current)


def timeline_of(versions: Mapping[int, StoredObject]) -> Timeline:
    """Each version was current from when it was published."""
    return tuple((time_of_publication(versions[number]), number) for number in sorted(versions))


def arrival_in(version: StoredObject) -> Arrival:
    arrival = _arrival_at(recorded(version, "input"), float(recorded(version, "arrived") or 0), version)
    return arrival._replace(generation=int(recorded(version, "generation") or _UNKNOWN_GENERATION))


def _arrival_at(url: str, arrived: float, version: StoredObject) -> Arrival:
    """A version whose file is unknown stands for that file itself."""
    bucket, name = names.bucket_and_name(url)
    return Arrival(
        name or version.name.rpartition("/")[2],
        arrived,
        version.name,
        version.metadata.get(names.DIGEST_KEY, ""),
        original=version.name,
        place=bucket and f"gs://{bucket}/",
        generation=_UNKNOWN_GENERATION,
    )


def _records_of_format_1(table: StoredTable) -> dict[tuple[str, str], list[_OlderRecord]]:
    """By table and key. It finds them under any source's name, since the source may have been renamed."""
    by_key: dict[tuple[str, str], list[_OlderRecord]] = defaultdict(list)
    # These leave out `.tables`, where today's records lie.
    prefixes = [f"{names.DELIVERIES_FOLDER}/{first}" for first in digits + ascii_lowercase]

    def read_below(prefix: str) -> None:
        for item in (item for item in table.store.list(table.bucket, prefix) if item.name.endswith(".json")):
            values, key = table.values_in(item), item.name.rpartition("/")[2].removesuffix(".json")
            file = (values["source_file"], values["arrived"], values["is_withdrawn"])
            for path in (path for path in values["versions"] if path.startswith(table.path)):
                number, digest = values["versions"][path]
                by_key[path, key].append(_OlderRecord(*file, number, digest, item.created))

    in_parallel(read_below, prefixes)
    return by_key
