"""The file that a reader gets, once it is unpacked."""

import io
import posixpath
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING

from inndata.contract.identity import mask
from inndata.contract.unpacking import has_gzip_name, in_memory
from inndata.data.files.access import reading
from inndata.data.files.memory import memory_allowance

if TYPE_CHECKING:
    from inndata.data.readers.zips import Member


@dataclass(frozen=True)
class InputFile:
    location: str  # a path or a gs:// URL
    entry: "Member | None" = None  # the file inside, if the location is a zip
    stated_ending: str | None = None  # where the option `format` overrules the name

    @property
    def member(self) -> str | None:
        """The name of the file inside the zip, with any identity number hidden."""
        return mask(self.entry.name) if self.entry else None

    @property
    def metadata(self) -> dict[str, str]:
        """What an output says about its input, beside the location."""
        return {"member": self.member} if self.member else {}

    @property
    def path(self) -> str:
        """The file as messages name it."""
        return f"{self.location} ({self.member})" if self.entry else self.location

    @property
    def ending(self) -> str:
        """The ending that tells the format, in lower case and with its point, as in `.csv`."""
        name = self.entry.name if self.entry else self.location
        return self.stated_ending or posixpath.splitext(name.lower().removesuffix(".gz"))[1]

    @property
    def is_packed(self) -> bool:
        return self.entry is not None or has_gzip_name(self.location)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """Opens a stream that can seek. In a packed file, each seek backwards unpacks from the start."""
        return self.entry.open(self.location) if self.entry else reading(self.location)

    @contextmanager
    def open_for_random_access(self) -> Iterator[IO[bytes]]:
        """Opens a stream in which seeking is cheap. For that, a packed file is unpacked into memory."""
        with self.open() as stream:
            yield self._unpacked(stream) if self.is_packed else stream

    def _unpacked(self, stream: IO[bytes]) -> io.BytesIO:
        allowance = memory_allowance()
        stated_size = self.entry.info.file_size if self.entry else 0
        if stated_size > allowance.size or not (whole := in_memory(stream, allowance.size)):
            raise allowance.refusal(
                self.path,
                "must be unpacked whole before it can be read.",
                "ask the supplier to send it unpacked",
            )
        return whole


def input_file(path: str, member: str | None = None) -> InputFile:
    """Looks inside the file if its name ends in .zip, or if the option `member` says that it is a zip."""
    if member or path.lower().endswith(".zip"):
        from inndata.data.readers.zips import choose_member  # few files need the code for zips

        return InputFile(path, choose_member(path, member))
    return InputFile(path)
