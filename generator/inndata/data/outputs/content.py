"""One output, or one file that is packed inside an output, as the checks see it."""

import io
import os
import posixpath
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import IO, Any

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.batches import Batches
from inndata.data.privacy.guard import Allowed, allowing, refuse_identity_numbers

COLUMN_REMEDY = (
    "Pseudonymise it or leave it out. If all who read the result may see them, "
    "name it under `allow_identity_numbers` in config.yaml."
)
TEXT_REMEDY = (
    "Pseudonymise them or leave them out. If all who read the result may see them, "
    "set `allow_identity_numbers` in config.yaml."
)
_REMEDY_FOR_NAMES = (
    "Write a header if it has none. Otherwise pseudonymise the numbers before they become column names."
)
_LONGEST_SUFFIX = 9  # .sas7bdat. Anything longer is a part of the name


class UnsearchableError(Exception):
    """The guard cannot see what the content holds. The message says why, and begins with a small letter."""


class UnpackingBudget:
    """How many more bytes may be unpacked from one output, in all its layers and files together."""

    def __init__(self, packed_bytes: int) -> None:
        self._bytes_left = max(limits.ZIP_RATIO_FROM_BYTES, limits.ZIP_RATIO * packed_bytes)

    def spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise UnsearchableError(f"it unpacks to over {limits.ZIP_RATIO} times its packed size")


@dataclass(frozen=True)
class Content:
    stream: IO[bytes]
    url: str  # of the output
    name: str  # what it would be called if it were unpacked
    allowed: Allowed
    budget: UnpackingBudget
    layers: int = 0  # how many times it is packed
    is_member: bool = False  # of a zip or a tar

    @property
    def suffix(self) -> str:
        suffix = posixpath.splitext(self.name.lower())[1]
        return suffix if len(suffix) <= _LONGEST_SUFFIX else ""

    @property
    def place(self) -> str:
        """Its name in messages. A file in a zip shows only its ending, as it may be named for a person."""
        return f"{self.url} (*{self.suffix})" if self.is_member else self.url

    def inner(self, unpack: Callable[[], IO[bytes]], name: str, is_member: bool = False) -> "Content":
        """Returns what is packed inside it. `unpack` opens that from its start."""
        if self.layers == limits.PACKED_LAYERS:
            raise UnsearchableError(f"it is packed more than {limits.PACKED_LAYERS} times")
        stream = io.BufferedReader(_Unpacked(unpack, self.budget), limits.MIB)
        is_member = is_member or self.is_member
        return replace(self, stream=stream, name=name, layers=self.layers + 1, is_member=is_member)

    def guard(self, batches: Batches, show_column: Callable[[str], str] = str) -> int:
        """Refuses identity numbers in a table that was read from it. Returns the number of rows."""
        checked = refuse_identity_numbers(
            batches, allowing(self.allowed), self.place, COLUMN_REMEDY, show_column, _REMEDY_FOR_NAMES
        )
        return sum(batch.num_rows for batch in checked)

    def unfinished_error(self) -> DataError:
        return DataError(
            f"{self.place} is empty or cut short, so nothing was written.",
            "Close its writer before main returns, for example by opening it in a `with` statement.",
        )


class _Unpacked(io.RawIOBase):
    """Unpacked bytes that are never held whole. To seek backwards, it unpacks them again."""

    def __init__(self, unpack: Callable[[], IO[bytes]], budget: UnpackingBudget) -> None:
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
