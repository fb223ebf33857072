"""The record of each delivery of a declared source: which arrival is current, and which versions it has.

    .inndata_deliveries/<source>/<the delivery's key>.json

It lies in the product bucket, where those who read the tables find it. A processor replaces it on condition
that nobody else has, before it writes any version. So two processors never take the same version number, and
an arrival that made no new version still keeps older ones out.
"""

import json
from collections.abc import Mapping
from typing import NamedTuple

from inndata.contract import limits, names
from inndata.contract.errors import InndataError, NewerFormatError
from inndata.storage.store import Properties, Store, StoredObject

FORMAT = 1
_METADATA_KEY = "record"


class Version(NamedTuple):
    number: int
    digest: str  # of its content. Empty for a file that Inndata did not write


class DeliveryRecord(NamedTuple):
    source_file: str = ""  # the current arrival's URL, with identity numbers masked
    owner: str = ""  # the hash of that URL, as in the outputs' lineage
    arrived: float = 0
    versions: Mapping[str, Version] = {}  # by each table's path
    is_withdrawn: bool = False  # `include` has changed, and made the file part of another delivery

    def came_after(self, other: "DeliveryRecord") -> bool:
        """The name settles a tie. Of one file, only the live generation is ever published."""
        return self.owner != other.owner and self._order() > other._order()

    def _order(self) -> tuple[float, str, str]:
        return self.arrived, self.source_file, self.owner

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT, **self._asdict()}).encode()

    def properties(self, lineage: Mapping[str, str]) -> Properties:
        """The record is also its object's metadata, so that one listing gives all of a source's records."""
        content = self.to_json()
        copy = {_METADATA_KEY: content.decode()} if len(content) <= limits.STEP_METADATA_BYTES else {}
        attempt = names.LINEAGE["attempt"]
        return {"contentType": "application/json", "metadata": {attempt: lineage[attempt], **copy}}

    @classmethod
    def from_json(cls, content: str | bytes, place: str) -> "DeliveryRecord":
        try:
            values = json.loads(content)
            if (version := values["format"]) != FORMAT:
                raise NewerFormatError(place, version)
            values["versions"] = {path: Version(*fields) for path, fields in values["versions"].items()}
        except (ValueError, LookupError, TypeError) as error:
            raise InndataError(
                f"{place} is damaged. It says which file of a delivery is the current one.",
                "Delete it, and run the delivery's files again with `generate trigger`.",
            ) from error
        return cls(**{key: value for key, value in values.items() if key in cls._fields})


def records_folder(source: str) -> str:
    return f"{names.DELIVERIES_FOLDER}/{names.source_names(source).folder}"


def record_name(source: str, delivery_key: str) -> str:
    return f"{records_folder(source)}{delivery_key}.json"


def read_records(store: Store, bucket: str, source: str) -> dict[str, DeliveryRecord]:
    """The records of all of a source's deliveries, by key."""
    folder = records_folder(source)
    return {
        name.removeprefix(folder).removesuffix(".json"): _record_at(store, bucket, name, copy)
        for name, copy in store.list_metadata(bucket, folder, _METADATA_KEY)
        if name.endswith(".json")
    }


def read_record(store: Store, bucket: str, found: StoredObject) -> DeliveryRecord:
    return _record_at(store, bucket, found.name, found.metadata.get(_METADATA_KEY))


def _record_at(store: Store, bucket: str, name: str, copy: str | None) -> DeliveryRecord:
    return DeliveryRecord.from_json(copy or store.read(bucket, name) or b"", f"gs://{bucket}/{name}")
