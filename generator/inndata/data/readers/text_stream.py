"""A file's bytes as text, for the readers of CSV and JSON."""

import io
from typing import IO

from inndata.data.files.encodings import refuse_mixed_encodings, without_mark
from inndata.data.readers.raw import RawTable


class TextStream(io.TextIOWrapper):
    """Refuses UTF-8 inside a file that was taken for Windows-1252, as when two files have been joined."""

    def __init__(self, stream: IO[bytes], encoding: str, table: RawTable) -> None:
        super().__init__(stream, without_mark(encoding), newline="")
        self._path = table.path
        self._is_checked = encoding == "cp1252" and not table.options.encoding
        self._last_character = ""

    def read(self, size: int | None = -1, /) -> str:
        text = super().read(size)
        if self._is_checked:
            refuse_mixed_encodings(self._path, self._last_character + text)
        self._last_character = text[-1:]
        return text
