"""An object on its way in. It goes to the work area in pieces, and nobody sees it until it is whole."""

import asyncio
import hashlib
import uuid
from base64 import b64encode
from collections.abc import AsyncIterator, Mapping
from typing import Any

from google_crc32c import Checksum

from inndata.contract import limits
from inndata.contract.store import SETTABLE_PROPERTIES, Properties
from inndata.gateway.work_area import Content, WorkArea


def settable(properties: Properties) -> dict[str, Any]:
    return {key: properties[key] for key in SETTABLE_PROPERTIES if properties.get(key)}


class Pieces:
    """Bytes that arrive in order, with their size and checksums."""

    def __init__(self, work: WorkArea, buffers: asyncio.Semaphore) -> None:
        """`buffers` limits how many pieces are gathered in memory at once."""
        self.size = 0
        self._contents: list[Content] = []
        self._gathered: list[bytes] = []  # the latest bytes, which are too few for a piece
        self._work = work
        self._buffers = buffers
        self._hashes: dict[str, Any] = {"crc32c": Checksum(), "md5Hash": hashlib.md5(usedforsecurity=False)}

    async def append(self, body: AsyncIterator[bytes], skip: int = 0) -> None:
        """Appends a request's body. If the request is repeated, `skip` is the bytes that we already have."""
        has_more = True
        while has_more:
            async with self._buffers:
                chunks, size, has_more = [], 0, False
                async for chunk in body:
                    chunks.append(chunk[skip:])
                    size, skip = size + len(chunks[-1]), max(skip - len(chunk), 0)
                    if has_more := size >= limits.PIECE_BYTES:
                        break
                if size:
                    await asyncio.to_thread(self._keep, chunks)

    def _keep(self, chunks: list[bytes]) -> None:
        piece = b"".join(chunks)
        chunks.clear()
        # pyarrow sends about 256 KiB at a time, and each piece costs requests to the work bucket.
        is_small = sum(map(len, self._gathered)) + len(piece) < limits.PIECE_BYTES
        if is_small and self._work.gathering_room.reserve(len(piece)):
            self._gathered.append(piece)
        else:
            self._keep_gathered(piece)
        self.size += len(piece)
        for each in self._hashes.values():
            each.update(piece)

    def _keep_gathered(self, *more: bytes) -> None:
        self._contents.append(self._work.keep(b"".join([*self._gathered, *more])))
        self._work.gathering_room.release(sum(map(len, self._gathered)))
        self._gathered = []

    def contents(self) -> list[Content]:
        """Returns all the pieces. It may wait for storage."""
        if self._gathered:
            self._keep_gathered()
        return self._contents

    def checksums(self) -> dict[str, str]:
        return {key: b64encode(each.digest()).decode() for key, each in self._hashes.items()}


class Upload:
    def __init__(
        self, bucket: str, name: str, properties: Properties, conditions: Mapping[str, str], pieces: Pieces
    ) -> None:
        self.id = uuid.uuid4().hex
        self.bucket = bucket
        self.name = name
        self.properties = settable(properties)
        self.conditions = dict(conditions)
        self.pieces = pieces
        self.parts: dict[int, Pieces] = {}  # of an upload whose parts come in any order
