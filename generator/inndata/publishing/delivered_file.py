"""One file of a declared source, in all the source's tables: its delivery, and what they know of it."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Self, TypeVar

from inndata.publishing.current import REGROUPED, Arrival
from inndata.publishing.declared_source import DeclaredSource
from inndata.publishing.deliveries import Delivery, delivery_with_key
from inndata.publishing.holds import Rival, rivals_of
from inndata.publishing.records import DeliveryRecord
from inndata.publishing.versions import (
    SeenDelivery,
    WrittenTable,
    look_at_delivery,
    read_record,
)
from inndata.storage.parallel import in_parallel
from inndata.storage.store import StoredObject

_Value = TypeVar("_Value")
Seen = Mapping[str, SeenDelivery]  # by the table's name, as are all mappings here


class DeliveredFile:
    def __init__(self, source: DeclaredSource, file: StoredObject, is_live: bool, delivery_key: str) -> None:
        """A file that is gone may not fit today's `include`, so it comes with the key of its delivery."""
        self.is_live = is_live
        self.source, self._path = source, file.name.removeprefix(source.prefix)
        self._new_record = source.new_record(self._path)
        self._named_record = None
        if delivery_key not in ("", self._new_record.delivery.key):
            self._named_record = _record_named_as(delivery_with_key(delivery_key))
            if source.behaviour.delivery or not source.takes(self._path):
                self._new_record = self._named_record
        self.origin: DeliveredFile | None = None  # the file in the delivery that it is leaving
        self.compared_with: dict[str, str] = {}
        self.records = dict.fromkeys(source.tables, self._new_record)
        upload = Arrival(
            "", file.created, place=source.place, generation=file.generation, checksum=file.checksum
        )
        self.upload = source.with_parts(source.renamed(upload, self._path), self._path)

    @property
    def delivery(self) -> Delivery:
        return next(iter(self.records.values())).delivery

    def read_records(self) -> None:
        storage, tables = self.source.storage, self.source.tables

        def read(new: DeliveryRecord) -> None:
            self.records = self._each_table(lambda name: read_record(storage, tables[name], new)[0])

        if self.source.behaviour.delivery:
            read(self._new_record)
            return
        if self._named_record and not self.is_live:
            read(self._named_record)
            if self.known():
                return
        for new in (
            *map(_record_named_as, self.source.deliveries_before_sealing(self._path)),
            self._new_record,
        ):
            read(new)
            if self.has_arrivals:
                return

    def by_content(self, written: Mapping[str, WrittenTable], moving: Mapping[str, Arrival]) -> Self:
        """The file in the delivery that its first table names. `moving` is what it must take along."""
        identity = next((table.identity for table in written.values() if table.identity), "")
        if (
            not identity
            or (delivery := self.source.delivery_by_content(self._path, identity)) == self.delivery
        ):
            return self
        moved = copy(self)
        moved.origin, moved._new_record = self if moving else None, _record_named_as(delivery)
        moved.read_records()
        if own := self.own():
            moved.upload = self.upload._replace(arrived=min(each.arrived for each in own.values()))
        return moved

    @property
    def has_arrivals(self) -> bool:
        return any(record.arrivals for record in self.records.values())

    @property
    def has_due_files(self) -> bool:
        return any(arrival.due for record in self.records.values() for arrival in record.arrivals)

    def look(self) -> Seen:
        """Reads the records again, with the versions and the current files."""
        storage, tables = self.source.storage, self.source.tables
        seen = self._each_table(lambda name: look_at_delivery(storage, tables[name], self.records[name]))
        self.records = {name: delivery.record for name, delivery in seen.items()}
        return seen

    def _each_table(self, call: Callable[..., _Value]) -> dict[str, _Value]:
        return dict(zip(self.source.tables, in_parallel(call, self.source.tables), strict=True))

    def known(self) -> dict[str, Arrival]:
        """The last good upload under the file's name, in each table that has one."""
        return {name: found for name, record in self.records.items() if (found := record.find(self.upload))}

    def is_same_upload(self, known: Arrival, digest: str = "") -> bool:
        """A copy counts as its original. An upload to the same place is new, so that a team can go back."""
        upload = self.upload
        if known.generation == upload.generation or known.arrived == upload.arrived:
            return True
        is_same = known.checksum == upload.checksum if known.checksum else digest and known.digest == digest
        return self.is_live and (known.place != upload.place or known.may_be_copied) and bool(is_same)

    def as_known(self, known: Arrival | None, digest: str = "") -> Arrival:
        """The live upload, with what a table's record knows of it."""
        upload = self.upload._replace(declaration=self.source.declaration, leftover=known and known.leftover)
        if known is None or not self.is_same_upload(known, digest):
            return upload
        upload = upload._replace(arrived=known.arrived, checksum=upload.checksum or known.checksum)
        upload = upload._replace(rows=known.rows, sums=known.sums, compared_with=known.compared_with)
        return upload._replace(version=known.version, digest=known.digest, original=known.original)

    def own(self) -> dict[str, Arrival]:
        """This very upload, in each table that knows it."""
        return {name: known for name, known in self.known().items() if self.is_same_upload(known)}

    def rivals(self) -> dict[str, list[Rival]]:
        """The uploads to compare it with. One that has passed is compared again only in a new delivery."""
        own = self.own().values()
        if any(not arrival.held and arrival.declaration != REGROUPED for arrival in own):
            return {}
        upload = self.upload._replace(arrived=min([self.upload.arrived, *(each.arrived for each in own)]))
        is_by_content = bool(self.source.behaviour.delivery)
        found = {name: rivals_of(record, upload, is_by_content) for name, record in self.records.items()}
        return {name: rivals for name, rivals in found.items() if rivals}

    def objects_with_rows(self, table: str, arrival: Arrival) -> list[str]:
        """Its version, and then its current file, in case that version has been deleted."""
        record = self.records[table]
        current_file = record.delivery.current_name(self.source.tables[table].path)
        return [arrival.version, *([current_file] if arrival == record.current else [])]


def _record_named_as(delivery: Delivery) -> DeliveryRecord:
    return DeliveryRecord(delivery, delivery)
