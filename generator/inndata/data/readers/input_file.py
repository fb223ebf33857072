"""The file that a reader gets, once it is unpacked."""

import posixpath
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import IO

from inndata.data.files import reading


@dataclass(frozen=True)
class InputFile:
    path: str  # as messages name it

    @property
    def ending(self) -> str:
        """In lower case and with its point, as in `.csv`."""
        return posixpath.splitext(self.path.lower().removesuffix(".gz"))[1]

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """A stream that can seek."""
        return reading(self.path)
