"""CRC32C, in base64 as Cloud Storage writes it. It is the one checksum that a joined object has too."""

from base64 import b64decode, b64encode
from collections.abc import Iterable
from functools import reduce

from google_crc32c import extend, value

from inndata.contract import limits
from inndata.storage.store import StoredObject


def _as_text(checksum: int) -> str:
    return b64encode(checksum.to_bytes(4, "big")).decode()


def checksum_of(content: bytes) -> str:
    return _as_text(value(content))


def checksum_of_chunks(chunks: Iterable[bytes]) -> str:
    return _as_text(reduce(extend, chunks, 0))


def joined_checksum(parts: Iterable[StoredObject]) -> str:
    """The checksum of the parts in a row, from their own checksums. It is empty if a part has none.

    A CRC is linear. So what the earlier parts add to the next one's checksum depends only on its size, and
    zeros can stand in for its bytes.
    """
    joined, zeros = 0, bytes(limits.MIB)
    for part in parts:
        if not part.checksum:
            return ""
        of_zeros_alone = 0
        for start in range(0, part.size, len(zeros)):
            block = zeros[: part.size - start]
            joined, of_zeros_alone = extend(joined, block), extend(of_zeros_alone, block)
        joined ^= of_zeros_alone ^ int.from_bytes(b64decode(part.checksum), "big")
    return _as_text(joined)
