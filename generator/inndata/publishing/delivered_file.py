"""One file of a declared source, in all the source's tables: what they know of it, and what it changes."""

from collections.abc import Callable, Collection, Mapping
from itertools import chain
from typing import TypeVar

from inndata.contract import names
from inndata.contract.identity import mask
from inndata.publishing.current import Arrival
from inndata.publishing.declared_source import DeclaredSource
from inndata.publishing.deliveries import Delivery, delivery_with_key
from inndata.publishing.intent import Intent
from inndata.publishing.lineage import Lineage
from inndata.publishing.records import DeliveryRecord
from inndata.publishing.results import Output, Result
from inndata.publishing.versions import (
    SeenDelivery,
    WrittenTable,
    holds,
    look_at_delivery,
    plan_delivery,
    read_record,
    would_be_current,
)
from inndata.publishing.work_area import WorkArea
from inndata.storage.parallel import in_parallel
from inndata.storage.store import StoredObject

_Value = TypeVar("_Value")
Seen = Mapping[str, SeenDelivery]  # by the table's name, as are all mappings here


class DeliveredFile:
    def __init__(self, source: DeclaredSource, file: StoredObject, is_live: bool, delivery_key: str) -> None:
        """A file that is gone may not fit today's `include`, so it comes with the key of its delivery."""
        self.is_live = is_live
        self._source, self._path = source, file.name.removeprefix(source.prefix)
        self._new_record = source.new_record(self._path)
        if not is_live and delivery_key not in ("", self._new_record.delivery.key):
            self._new_record = _record_named_as(delivery_with_key(delivery_key))
        self._records = dict.fromkeys(source.tables, self._new_record)
        upload = Arrival(
            "", file.created, place=source.place, generation=file.generation, checksum=file.checksum
        )
        self.upload = source.with_parts(source.renamed(upload, self._path), self._path)

    @property
    def delivery(self) -> Delivery:
        return next(iter(self._records.values())).delivery

    def read_records(self) -> None:
        storage, tables = self._source.storage, self._source.tables
        older = self._source.deliveries_before_sealing(self._path) if self.is_live else []
        for new in (*map(_record_named_as, older), self._new_record):
            self._records = self._each_table(lambda name, new=new: read_record(storage, tables[name], new)[0])
            if any(record.arrivals for record in self._records.values()):
                return

    def look(self) -> Seen:
        """Reads the records again, with the versions and the current files."""
        storage, tables = self._source.storage, self._source.tables
        seen = self._each_table(lambda name: look_at_delivery(storage, tables[name], self._records[name]))
        self._records = {name: delivery.record for name, delivery in seen.items()}
        return seen

    def _each_table(self, call: Callable[..., _Value]) -> dict[str, _Value]:
        return dict(zip(self._source.tables, in_parallel(call, self._source.tables), strict=True))

    def known(self) -> dict[str, Arrival]:
        """The last good upload under the file's name, in each table that has one."""
        return {name: found for name, record in self._records.items() if (found := record.find(self.upload))}

    def is_same_upload(self, known: Arrival, digest: str = "") -> bool:
        """A copy counts as its original. An upload to the same place is new, so that a team can go back."""
        upload = self.upload
        if known.generation == upload.generation or known.arrived == upload.arrived:
            return True
        is_same = known.checksum == upload.checksum if known.checksum else digest and known.digest == digest
        return self.is_live and (known.place != upload.place or known.may_be_copied) and bool(is_same)

    def _as_known(self, known: Arrival | None, digest: str = "") -> Arrival:
        """The live upload, with what a table's record knows of it."""
        upload = self.upload._replace(declaration=self._source.declaration, leftover=known and known.leftover)
        if known is None or not self.is_same_upload(known, digest):
            return upload
        upload = upload._replace(arrived=known.arrived, checksum=upload.checksum or known.checksum)
        return upload._replace(version=known.version, digest=known.digest, original=known.original)

    def plan(self, written: Mapping[str, WrittenTable], lineage: Lineage, work: WorkArea) -> Intent:
        """What the tables that were made from the file change."""
        seen, known = self.look(), self.known()
        arrivals = {name: self._as_known(known.get(name), written[name].digest) for name in seen}
        # A table that is new has seen neither the original of a copy, nor the corrections.
        arrived = min(arrival.arrived for arrival in arrivals.values())
        arrivals = {name: arrival._replace(arrived=arrived) for name, arrival in arrivals.items()}
        is_current = all(would_be_current(seen[name].record, arrival) for name, arrival in arrivals.items())
        return self.intent(seen, arrivals, written if is_current else {}, lineage, work)

    def versions_to_convert(self, seen: Seen) -> dict[str, list[str]]:
        """The objects that hold the file's last good rows, where those are current but out of date.

        The original comes first, since a conversion may have dropped a column that is now wanted again.
        """
        stored = {}
        for name, arrival in self.known().items():
            if arrival == seen[name].record.current and self._is_outdated(seen[name], arrival):
                stored[name] = [arrival.original, arrival.version]
                if (file := seen[name].current_file) and file.metadata.get(
                    names.DIGEST_KEY
                ) == arrival.digest:
                    stored[name].append(file.name)
        return stored

    def converted(self, seen: Seen, unfit: Collection[str], has_failed: bool) -> dict[str, Arrival]:
        """What the records are to say of the file, once its stored versions are converted."""
        arrivals = self.known()
        for name, arrival in arrivals.items():
            if self._is_outdated(seen[name], arrival):
                moved = self._as_known(arrival) if self.is_live and self.is_same_upload(arrival) else arrival
                arrivals[name] = moved._replace(
                    declaration=self._source.declaration,
                    is_converted=has_failed or not self.is_live,
                    is_unfit=name in unfit,
                )
        return arrivals

    def _is_outdated(self, seen: SeenDelivery, arrival: Arrival) -> bool:
        is_copied = (
            self.is_live and self.is_same_upload(arrival) and arrival.generation != self.upload.generation
        )
        lacks_file = arrival == seen.record.current and not holds(seen.current_file, arrival)
        return is_copied or lacks_file or arrival.declaration != self._source.declaration

    def intent(
        self,
        seen: Seen,
        arrivals: Mapping[str, Arrival],
        written: Mapping[str, WrittenTable],
        lineage: Lineage,
        work: WorkArea,
    ) -> Intent:
        """The tables' versions are written first, then their records, and then their current files."""
        bucket, outputs, remark = self._source.settings.product_bucket, [], ""
        plans = {
            name: plan_delivery(delivery, arrivals.get(name), written.get(name), lineage, work)
            for name, delivery in seen.items()
        }
        for name, plan in plans.items():
            if (current := plan.record.current) and current.has_name_of(self.upload):
                rows = written[name].rows if name in written else None
                outputs.append(Output(mask(f"gs://{bucket}/{current.version}"), rows))
            elif current:
                remark = f"It makes no version, since {current.source_file or current.name} arrived later."
        if outputs:
            is_same = written and not any(plan.makes_version for plan in plans.values())
            remark = "The content is the same as before, so it makes no new version." if is_same else ""
        turns = [list(chain(*turn)) for turn in zip(*(plan.turns for plan in plans.values()), strict=True)]
        arrived = min((arrival.arrived for arrival in arrivals.values()), default=None)
        return Intent(bucket, turns, Result(tuple(outputs), remark, arrived))


def _record_named_as(delivery: Delivery) -> DeliveryRecord:
    return DeliveryRecord(delivery, delivery)
