"""An object on its way in. It goes to the work area in pieces, and nobody sees it until it is whole."""

import asyncio
import hashlib
import threading
import uuid
from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from google_crc32c import Checksum

from inndata.contract import limits
from inndata.contract.errors import InndataError
from inndata.gateway.conditions import Conditions, checksums_in
from inndata.publishing.work_area import Content, WorkArea
from inndata.storage.store import SETTABLE_PROPERTIES, Properties


def settable(properties: Properties) -> dict[str, Any]:
    return {key: properties[key] for key in SETTABLE_PROPERTIES if properties.get(key)}


class Pieces:
    """Bytes that arrive in order, with their size and checksums."""

    def __init__(self, work: WorkArea, buffers: asyncio.Semaphore) -> None:
        """`buffers` limits how many pieces are gathered in memory at once."""
        self.size = 0
        self._contents: list[Content] = []
        self._gathered: list[bytes] = []  # the latest bytes, which are too few for a piece
        self._unstored = b""  # the latest piece, until it is in the work area
        self._background: threading.Thread | None = None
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
                if size and not self._gather(chunks, size):
                    await asyncio.to_thread(self._keep, chunks)

    def _gather(self, chunks: list[bytes], size: int) -> bool:
        """Holds bytes that are too few for a piece, if there is room.

        pyarrow sends about 256 KiB at a time, and each piece costs requests to the work bucket.
        """
        is_small = sum(map(len, self._gathered)) + size < limits.PIECE_BYTES
        if not (is_small and self._work.gathering_room.reserve(size)):
            return False
        self._gathered += chunks
        self.size += size
        return True

    def _keep(self, chunks: list[bytes]) -> None:
        """Makes a piece. The client of one upload at a time may go on while its piece is stored."""
        self._finish_storing()
        self.size += sum(map(len, chunks))
        self._make_piece(chunks)
        if self._work.background_turn.acquire(blocking=False):
            self._background = threading.Thread(target=self._store_in_background, daemon=True)
            self._background.start()
        else:
            self._store()

    def _make_piece(self, chunks: list[bytes]) -> None:
        self._unstored = b"".join([*self._gathered, *chunks])
        self._work.gathering_room.release(sum(map(len, self._gathered)))
        self._gathered = []
        chunks.clear()

    def _store_in_background(self) -> None:
        try:
            with suppress(InndataError, OSError):  # the next request tries again, and gets the error
                self._store()
        finally:
            self._work.background_turn.release()

    def _store(self) -> None:
        if self._unstored:
            self._contents.append(self._work.keep(self._unstored))
            for each in self._hashes.values():
                each.update(self._unstored)
            self._unstored = b""

    def _finish_storing(self) -> None:
        if self._background:
            self._background.join()
        self._store()

    def contents(self) -> list[Content]:
        """Returns all the pieces. It may wait for storage."""
        self._finish_storing()
        self._make_piece([])
        self._store()
        return self._contents

    def checksums(self) -> dict[str, str]:
        self.contents()  # a piece is hashed when it is stored
        return {key: b64encode(each.digest()).decode() for key, each in self._hashes.items()}


class Upload:
    def __init__(
        self, bucket: str, name: str, properties: Properties, conditions: Conditions, pieces: Pieces
    ) -> None:
        self.id = uuid.uuid4().hex
        self.bucket = bucket
        self.name = name
        self.properties = settable(properties)
        self.declared = list(checksums_in(properties).items())  # checksums and size, to be verified
        self.conditions = dict(conditions)
        self.pieces = pieces
        self.parts: dict[int, Pieces] = {}  # of an upload whose parts come in any order
