"""Opens a file far enough for its digits to be seen: zips, workbooks, packed files and UTF-16."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from inndata.contract import limits
from inndata.contract.signatures import format_of
from inndata.contract.unpacking import ARCHIVES, ARROWS_COMPRESSIONS, COMPRESSIONS, Budget, Unpackable

# These store numbers as bits. Only the data library can read them.
_BINARY_TABLES = ("parquet", "arrow", "orc", "avro", "sas7bdat", "xpt", "sav", "dta", "xls")
_UNREADABLE = ("7z", "rar", *ARROWS_COMPRESSIONS)


class Part(NamedTuple):
    member: str  # its name within a zip or a tar, or empty
    format: str  # "text", "unreadable", or the usual ending of a binary table
    content: bytes


def parts_of(name: str, content: bytes) -> Iterator[Part]:
    budget = Budget(limits.SEARCHED_FILE_BYTES, "it is too large")
    return _parts(Unpackable(stream=io.BytesIO(content), name=name, budget=budget), content, "")


def _parts(file: Unpackable, content: bytes, member: str) -> Iterator[Part]:
    format_name, ending = format_of(content), file.name.lower().rpartition(".")[2]
    if ending in ("xlsb", "dta"):  # the first is a zip, and the oldest of the second have no signature
        yield Part(member, ending, content)
    elif format_name in _BINARY_TABLES and b"\0" in content:
        yield Part(member, format_name, content)
    elif format_name in _UNREADABLE:
        yield Part(member, "unreadable", b"")
    elif format_name in (*COMPRESSIONS, *ARCHIVES):
        try:
            for inner in replace(file, stream=io.BytesIO(content)).files(format_name):
                path = f"{member}/{inner.name}".removeprefix("/") if format_name in ARCHIVES else member
                yield from _parts(inner, inner.stream.read(), path)
        except Exception:  # whatever the cause, the user is told that it was not searched
            yield Part(member, "unreadable", b"")
    else:
        yield Part(member, "text", content)


def as_text(content: bytes) -> str:
    """UTF-16 has a zero byte beside each digit. Without those, digits are the same in all encodings."""
    return content[: limits.SEARCHED_TEXT_BYTES].replace(b"\0", b"").decode(errors="replace")
