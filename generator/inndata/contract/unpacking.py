"""The content of an object that was uploaded with `Content-Encoding: gzip`."""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from inndata.contract.errors import FinalError

_GZIP_START = b"\x1f\x8b"


class _ChunkStream(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def unpacked_blocks(chunks: Iterator[bytes], name: str, block_bytes: int) -> Iterator[bytes]:
    """Unpacks the stored bytes, a block at a time.

    A reader unpacks a name that ends in .gz by itself, so such an object is left with one layer of gzip.
    """
    first = next(chunks, b"")
    stored = io.BufferedReader(_ChunkStream(chain([first], chunks)))
    try:
        start = zlib.decompressobj(wbits=31).decompress(first, len(_GZIP_START))
        stays_packed = name.lower().endswith(".gz") and start != _GZIP_START
        stream = stored if stays_packed else gzip.GzipFile(fileobj=stored)
        while block := stream.read(block_bytes):
            yield block
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise FinalError(
            f"{name} was uploaded with Content-Encoding: gzip, but it is cut short or not packed with gzip.",
            "Ask the supplier to send it again.",
        ) from error
