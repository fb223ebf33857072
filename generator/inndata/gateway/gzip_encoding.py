"""Objects with `Content-Encoding: gzip`, which Cloud Storage lists at one size and serves at another."""

from collections.abc import Iterator

from inndata.contract import limits
from inndata.contract.unpacking import unpacked_blocks
from inndata.publishing.work_area import Content, WorkArea
from inndata.storage.store import CHECKSUMS, StoredObject


def is_encoded(found: StoredObject) -> bool:
    return found.properties.get("contentEncoding") == "gzip"


def as_unpacked(found: StoredObject, size: int) -> StoredObject:
    """Describes the object as if it were stored unpacked. Its checksums are those of the packed bytes."""
    left_out = ("contentEncoding", *CHECKSUMS)
    properties = {key: value for key, value in found.properties.items() if key not in left_out}
    return found._replace(size=size, properties=properties)


def unpack(chunks: Iterator[bytes], name: str, work: WorkArea) -> Content:
    return work.join([work.keep(block) for block in unpacked_blocks(chunks, name, limits.PIECE_BYTES)])
