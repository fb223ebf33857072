"""Plans how an attempt's declared tables become versions of a delivery. No version is ever overwritten."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count, takewhile
from typing import NamedTuple

from inndata.config.periods import parse_period
from inndata.contract import names
from inndata.contract.identity import mask
from inndata.gateway.publication import Change, Publication, lineage_of, plan_publication
from inndata.gateway.transaction import Transaction
from inndata.publishing.deliveries import Delivery, delivery_of, parse_version, table_path, unversioned_name
from inndata.state.deliveries import DeliveryRecord, Version, read_record, record_name
from inndata.state.ledger import Output
from inndata.state.period_length import refuse_another_length
from inndata.storage.store import StoredObject


class _Latest(NamedTuple):
    version: Version
    is_written: bool  # False while another processor is about to write it, or if somebody has deleted it


class VersionPlanner:
    def __init__(self, transaction: Transaction, folder_prefix: str, commit: str) -> None:
        self._transaction, self._commit = transaction, commit
        self._storage, self._bucket = transaction.storage, transaction.settings.product_bucket
        self._paths = {table.name: table_path(table, folder_prefix) for table in transaction.behaviour.tables}
        self._lineage = lineage_of(transaction, commit)
        name = transaction.input.name
        self._delivery = delivery_of(name, transaction.behaviour.parts_of(name, folder_prefix))
        self._arrival = DeliveryRecord(
            self._lineage[names.LINEAGE["input"]],
            self._lineage[names.LINEAGE["owner"]],
            transaction.input.created,
        )

    def plan(self, earlier_keys: set[str]) -> tuple[Publication, str]:
        """Returns the publication, and a remark for people if it makes no new version.

        `earlier_keys` are the deliveries that the file has been taken for before.
        """
        transaction = self._transaction
        if period := parse_period(self._delivery.period):
            expect, file = transaction.behaviour.expect, self._arrival.source_file
            refuse_another_length(self._storage, transaction.settings, expect, period, file)
        tables = {name: transaction.held.pop(unversioned_name(name)) for name in self._paths}
        other_outputs = plan_publication(transaction, self._commit)
        stored, generation = self._read_record(self._delivery.key)
        changes, outputs = [], []
        if stored.came_after(self._arrival) and not stored.is_withdrawn:
            remark = f"It makes no version, since {stored.source_file} arrived later."
        else:
            versions = dict(stored.versions)
            for name, held in tables.items():
                assert held
                path, written = self._paths[name], transaction.written_tables[name]
                latest = self._latest_version(path, versions.get(path, Version(0, "")))
                is_same = latest.version.digest == written.digest
                versions[path] = (
                    latest.version if is_same else Version(latest.version.number + 1, written.digest)
                )
                object_name = self._delivery.version_name(path, versions[path].number)
                outputs.append(Output(mask(transaction.url_of(object_name)), written.rows))
                if not (is_same and latest.is_written):
                    metadata = self._lineage | {names.DIGEST_KEY: written.digest}
                    changes.append(Change(object_name, 0, False, {"metadata": metadata}, held.content))
            remark = "" if changes else "The content is the same as before, so it makes no new version."
            if (record := self._arrival._replace(versions=versions)) != stored:
                changes.insert(0, self._record_change(self._delivery.key, record, generation))
        for key in sorted(earlier_keys - {self._delivery.key}):
            changes += self._withdrawal(key)
        publication = replace(
            other_outputs,
            changes=[*changes, *other_outputs.changes],
            outputs=(*outputs, *other_outputs.outputs),
        )
        return publication, remark

    def _read_record(self, key: str) -> tuple[DeliveryRecord, int]:
        """Returns the record and its generation, which is 0 if there is none yet."""
        found = self._storage.stat(self._bucket, record_name(self._transaction.settings.source, key))
        if found is None:
            return DeliveryRecord(), 0
        return read_record(self._storage, self._bucket, found), found.generation

    def _record_change(self, key: str, record: DeliveryRecord, generation: int) -> Change:
        name = record_name(self._transaction.settings.source, key)
        return Change(name, generation, True, record.properties(self._lineage), record.to_json())

    def _withdrawal(self, key: str) -> list[Change]:
        """Takes the file's rows out of a delivery that it no longer belongs to, or they would count twice."""
        record, generation = self._read_record(key)
        if record.owner != self._arrival.owner or record.is_withdrawn:
            return []
        return [self._record_change(key, record._replace(is_withdrawn=True), generation)]

    def _latest_version(self, path: str, recorded: Version) -> _Latest:
        """The bucket may have versions that the record lacks, such as those from before it was declared."""
        stored = self._stored_versions(self._delivery, path, max(recorded.number, 1))
        if not stored:
            return _Latest(recorded, is_written=False)
        number = max(stored)
        digest = stored[number].metadata.get(names.DIGEST_KEY, "")
        return _Latest(recorded if number == recorded.number else Version(number, digest), is_written=True)

    def _stored_versions(self, delivery: Delivery, path: str, first: int) -> Mapping[int, StoredObject]:
        if delivery.description:
            # Only Inndata makes such names. A local listing would read a folder of thousands of forms.
            found = (self._storage.stat(self._bucket, delivery.version_name(path, n)) for n in count(first))
            items = list(filter(None, takewhile(bool, found)))
        else:
            items = list(self._storage.list(self._bucket, delivery.version_prefix(path)))
        versions = ((parse_version(item.name, path), item) for item in items)
        return {version[1]: item for version, item in versions if version and version[1] >= first}
