"""One output, or one file that is packed inside an output, as the checks see it."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, cast

import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.contract.unpacking import ARROWS_COMPRESSIONS, Unpackable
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
    """The guard cannot see what the content holds. The message is a sentence with a small first letter."""


@dataclass(frozen=True, kw_only=True)
class Content(Unpackable):
    url: str  # of the output
    allowed: Allowed

    @property
    def suffix(self) -> str:
        suffix = posixpath.splitext(self.name.lower())[1]
        return suffix if len(suffix) <= _LONGEST_SUFFIX else ""

    @property
    def place(self) -> str:
        """Its name in messages. A file in a zip shows only its ending, as it may be named for a person."""
        return f"{self.url} (*{self.suffix})" if self.is_member else self.url

    def _decompressing(self, stream: IO[bytes], compression: str) -> IO[bytes]:
        if compression in ARROWS_COMPRESSIONS:
            return cast(IO[bytes], pa.CompressedInputStream(stream, compression))
        return super()._decompressing(stream, compression)

    def guard(self, batches: Batches, show_column: Callable[[str], str] = str) -> int:
        """Refuses identity numbers in a table that was read from it. Returns the number of rows."""
        checked = refuse_identity_numbers(
            batches, allowing(self.allowed), self.place, COLUMN_REMEDY, show_column, _REMEDY_FOR_NAMES
        )
        return sum(batch.num_rows for batch in checked)

    def unfinished_error(self) -> DataError:
        return DataError.about(
            self.place,
            "is empty or cut short, so nothing was written.",
            "Close its writer before main returns, for example by opening it in a `with` statement.",
        )
