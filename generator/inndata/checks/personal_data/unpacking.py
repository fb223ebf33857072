"""Opens a file far enough for its digits to be seen: zips, workbooks, packed files and UTF-16."""

import io
from collections.abc import Iterator
from importlib import import_module
from typing import NamedTuple

from inndata.contract import limits

# Formats that store numbers as bits, by how a file begins. Only the data library can read them.
_BINARY_TABLES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"ORC": "orc",
    b"Obj\x01": "avro",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
    b"HEADER RECORD*******LIB": "xpt",
    b"$FL": "sav",
    b"<stata_dta>": "dta",
    b"\xd0\xcf\x11\xe0": "xls",
}
_PACKED = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ\0": "lzma"}
_UNREADABLE = (b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd")  # 7-Zip, RAR and Zstandard
_DEEPEST = 4


class Part(NamedTuple):
    member: str  # its name within a zip, or empty
    format: str  # "text", "unreadable", or the usual ending of a binary table
    content: bytes


def parts_of(name: str, content: bytes) -> Iterator[Part]:
    room = limits.SEARCHED_FILE_BYTES
    waiting = [(name, "", content, 0)]
    while waiting:
        name, member, content, depth = waiting.pop()
        if binary := _binary_format(name, content):
            yield Part(member, binary, content)
        elif not content.startswith((b"PK\x03\x04", *_PACKED, *_UNREADABLE)):
            yield Part(member, "text", content)
        else:
            try:
                for inner_name, inner in _unpack(content, room if depth < _DEEPEST else 0):
                    room -= len(inner)
                    path = "/".join(filter(None, (member, inner_name)))
                    waiting.append((inner_name or name.rpartition(".")[0], path, inner, depth + 1))
            except Exception:  # each library has its own errors for a file that is damaged or has a password
                yield Part(member, "unreadable", b"")


def _binary_format(name: str, content: bytes) -> str | None:
    ending = name.lower().rpartition(".")[2]
    if ending in ("xlsb", "dta"):  # the first is a zip, and older versions of the second have no signature
        return ending
    found = next((ending for start, ending in _BINARY_TABLES.items() if content.startswith(start)), None)
    return found if found and b"\0" in content else None


def _unpack(content: bytes, room: int) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each file inside. Raise if they take more than `room` bytes."""
    if module := next((module for start, module in _PACKED.items() if content.startswith(start)), None):
        with import_module(module).open(io.BytesIO(content)) as stream:
            yield "", stream.read(room)
            if stream.read(1):
                raise OverflowError
        return
    import zipfile

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for entry in archive.infolist():
            with archive.open(entry) as member:
                inner = member.read(room)
            yield entry.filename, inner
            room -= len(inner)
            if len(inner) < entry.file_size:
                raise OverflowError


def as_text(content: bytes) -> str:
    """UTF-16 has a zero byte beside each digit. Without those, digits are the same in all encodings."""
    return content[: limits.SEARCHED_TEXT_BYTES].replace(b"\0", b"").decode(errors="replace")
