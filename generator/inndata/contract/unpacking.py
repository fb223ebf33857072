"""Opening packed files, for the readers, the guard of outputs, `check` and the gateway.

The library for each format is loaded only when a file needs it, since most runs meet no packed file.
"""

import errno
import io
import os
import re
import threading
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import chain
from typing import IO, TYPE_CHECKING, Any, Self, cast

from inndata.contract import limits
from inndata.contract.errors import FinalError
from inndata.contract.signatures import format_of

if TYPE_CHECKING:
    from zipfile import ZipInfo

_STANDARD_MODULES = {"gzip": "gzip", "bzip2": "bz2", "xz": "lzma"}
ARROWS_COMPRESSIONS = ("zstd", "lz4")  # only the guard of outputs has Arrow at hand for these
COMPRESSIONS = (*_STANDARD_MODULES, *ARROWS_COMPRESSIONS)  # each holds one file
ARCHIVES = ("zip", "tar")

_COMPRESSED_ENDING = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|lz4)$", re.IGNORECASE)
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800  # of a file in a zip


class CannotUnpackError(Exception):
    """The message says why, and begins with a small letter."""


def has_gzip_name(name: str) -> bool:
    return name.lower().endswith(".gz")


def decompressing(stream: IO[bytes], compression: str) -> IO[bytes]:
    return cast(IO[bytes], import_module(_STANDARD_MODULES[compression]).open(stream))


def is_damage(error: Exception) -> bool:
    """Tells an error that comes from the packed bytes from one in fetching them."""
    import gzip
    import lzma
    import tarfile
    import zipfile

    if isinstance(error, OSError) and not isinstance(error, gzip.BadGzipFile):
        # A damaged zip makes zipfile seek before the start of the file, and bz2 has no error of its own.
        return error.errno == errno.EINVAL or str(error) == "Invalid data stream"
    of_formats = (gzip.BadGzipFile, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
    return isinstance(error, (*of_formats, EOFError, NotImplementedError))


def most_unpacked_bytes(packed_bytes: int) -> int:
    """Real data does not pack better than this."""
    return max(limits.ZIP_RATIO_FROM_BYTES, limits.ZIP_RATIO * packed_bytes)


def in_memory(stream: IO[bytes], most_bytes: int) -> io.BytesIO | None:
    """Reads a stream to its end, so that seeking in it is cheap. Gives None if it is too long."""
    whole = io.BytesIO()
    while block := stream.read(limits.MIB):
        if whole.tell() + whole.write(block) > most_bytes:
            return None
    whole.seek(0)
    return whole


def is_locked(entry: "ZipInfo") -> bool:
    return bool(entry.flag_bits & _ENCRYPTED_FLAG)


def member_name(entry: "ZipInfo") -> str:
    """The name as its sender saw it. A Mac writes UTF-8 without saying so, and Windows may write `\\`."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_FLAG and not name.isascii():
        stored = name.encode("cp437", "replace")
        try:
            name = stored.decode()
        except UnicodeDecodeError:
            name = stored.decode("cp850")  # what Windows uses in Western Europe; cp437 has no ø
    return unicodedata.normalize("NFC", name).replace("\\", "/")


@dataclass
class Budget:
    """How many more bytes may be unpacked from one file, in all its layers and members together."""

    bytes_left: int
    cause: str  # of the refusal when they are spent

    def spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise CannotUnpackError(self.cause)


@dataclass(frozen=True, kw_only=True)
class Unpackable:
    """A file that may be packed, or one that was found inside such a file."""

    stream: IO[bytes]
    name: str  # what it would be called if it were unpacked
    budget: Budget
    layers: int = 0  # how many times it is packed
    is_member: bool = False  # of a zip or a tar

    def files(self, format_name: str) -> Iterator[Self]:
        """Takes off one layer, whose format is among `COMPRESSIONS` or `ARCHIVES`."""
        if self.layers == limits.PACKED_LAYERS:
            raise CannotUnpackError(f"it is packed more than {limits.PACKED_LAYERS} times")
        is_member = self.is_member or format_name in ARCHIVES
        for name, unpack in self._entries(format_name):
            stream = io.BufferedReader(_Unpacked(unpack, self.budget), limits.MIB)
            yield replace(self, stream=stream, name=name, layers=self.layers + 1, is_member=is_member)

    def _entries(self, format_name: str) -> Iterator[tuple[str, Callable[[], Any]]]:
        """Yields each file's name, and a function that opens it from its start."""
        if format_name == "zip":
            import zipfile

            with zipfile.ZipFile(self.stream) as archive:
                for entry in archive.infolist():
                    if is_locked(entry):
                        raise CannotUnpackError("it is locked with a password")
                    if not entry.is_dir():
                        yield member_name(entry), partial(archive.open, entry)
        elif format_name == "tar":
            import tarfile

            with tarfile.open(fileobj=self.stream, mode="r:") as tar:
                for member in filter(tarfile.TarInfo.isfile, tar):
                    # pandas names the one file in `a.csv.tar.gz` as the archive itself.
                    yield re.sub(r"\.tar(\.\w+)?$", "", member.name), partial(tar.extractfile, member)
        else:
            name = _COMPRESSED_ENDING.sub("", self.name)
            yield name, lambda: self._decompressing(cast(IO[bytes], LentStream(self.stream)), format_name)

    def _decompressing(self, stream: IO[bytes], compression: str) -> IO[bytes]:
        return decompressing(stream, compression)


class _Unpacked(io.RawIOBase):
    """Unpacked bytes that are never held whole. To seek backwards, it unpacks them again."""

    def __init__(self, unpack: Callable[[], IO[bytes]], budget: Budget) -> None:
        self._unpack, self._budget = unpack, budget
        self._stream = unpack()
        self._position = self._furthest = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._stream.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        if self._position > self._furthest:
            self._budget.spend(self._position - self._furthest)
            self._furthest = self._position
        return len(block)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        while whence == os.SEEK_END and self.read(limits.MIB):
            pass
        target = offset if whence == os.SEEK_SET else self._position + offset
        if target < self._position:
            self._stream, self._position = self._unpack(), 0
        while self._position < target and self.read(min(target - self._position, limits.MIB)):
            pass
        return self._position


class LentStream(io.RawIOBase):
    """A stream from its start, for Arrow, which closes what it is given and reads ahead in a thread.

    Closing this leaves the real stream open, and no later read can move it.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._lock = threading.Lock()
        stream.seek(0)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        with self._lock:
            return b"" if self.closed else self._stream.read(size)

    def close(self) -> None:
        with self._lock:
            super().close()


def unpacked_blocks(chunks: Iterator[bytes], name: str, block_bytes: int) -> Iterator[bytes]:
    """Unpacks an object that was uploaded with `Content-Encoding: gzip`, a block at a time.

    A reader unpacks a name that ends in .gz by itself, so such an object is left with one layer of gzip.
    """
    first = next(chunks, b"")
    stored = io.BufferedReader(_ChunkStream(chain([first], chunks)))
    try:
        start = zlib.decompressobj(wbits=31).decompress(first, 2)
        stays_packed = has_gzip_name(name) and format_of(start) != "gzip"
        stream = stored if stays_packed else decompressing(stored, "gzip")
        while block := stream.read(block_bytes):
            yield block
    except Exception as error:
        if not is_damage(error):
            raise
        raise FinalError(
            f"{name} was uploaded with Content-Encoding: gzip, but it is cut short or not packed with gzip.",
            "Ask the supplier to send it again.",
        ) from error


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
