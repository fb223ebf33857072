"""What pyreadstat does not tell about a .dta file: whether it is whole, and the size of its long texts."""

import os
import re
import struct
from typing import IO

from inndata.contract import limits

# From Stata 13 on, a file has tags, and a map of where each section begins.
_MAP = re.compile(rb"<stata_dta>.*?<byteorder>([LM])SF.*?</header><map>(.{112})</map>", re.DOTALL)
_LONG_TEXTS_IN_MAP = 10
# Before that, the first byte is the format's number, and the sections just follow each other.
_UNTAGGED_FORMATS = range(111, 116)
_HEADER_BYTES = 109
_NAME_BYTES, _LABEL_BYTES = 33, 81
_BYTES_OF_TYPE = {251: 1, 252: 2, 253: 4, 254: 4, 255: 8}  # any other type is a text of that many bytes


def long_text_bytes(start: bytes) -> int:
    """The size of the section that holds the texts of all strL columns."""
    if not (found := _MAP.match(start)):
        return 0
    starts = struct.unpack("<14q" if found[1] == b"L" else ">14q", found[2])
    return int(max(starts[_LONG_TEXTS_IN_MAP + 1] - starts[_LONG_TEXTS_IN_MAP], 0))


def is_cut_short(stream: IO[bytes], start: bytes) -> bool:
    """The value labels come last, and pyreadstat drops in silence those that are not whole."""
    size = stream.seek(0, os.SEEK_END)
    if start.startswith(b"<"):
        stream.seek(max(size - limits.KIB, 0))
        return b"</stata_dta>" not in stream.read()
    try:
        return start[0] in _UNTAGGED_FORMATS and _end_of_untagged(stream, start, size) > size
    except struct.error:
        return True


def _end_of_untagged(stream: IO[bytes], start: bytes, size: int) -> int:
    order = ">" if start[1] == 1 else "<"
    columns, rows = struct.unpack_from(f"{order}HI", start, 4)
    stream.seek(_HEADER_BYTES)
    row_bytes = sum(_BYTES_OF_TYPE.get(code, code) for code in stream.read(columns))
    # Each column has a name, a place in the sort order, a format, a set of value labels and a label.
    column_bytes = _NAME_BYTES + 2 + (49 if start[0] >= 114 else 12) + _NAME_BYTES + _LABEL_BYTES
    stream.seek(columns * column_bytes + 2, os.SEEK_CUR)
    while note_bytes := struct.unpack(f"{order}xI", stream.read(5))[0]:
        stream.seek(note_bytes, os.SEEK_CUR)
    end: int = stream.tell() + rows * row_bytes
    while end < size:
        stream.seek(end)
        label_bytes = struct.unpack(f"{order}I", stream.read(4))[0]
        end += 4 + _NAME_BYTES + 3 + label_bytes
        if not label_bytes:  # zeros that fill up the file
            return size
    return end
