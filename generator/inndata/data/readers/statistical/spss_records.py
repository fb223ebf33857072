"""The rows of a usual .sav file. Each cell takes one or more words of 8 bytes.

pyreadstat cannot stream SPSS's default compression, and would limit a file to 40 parts that fit in memory.
The values here are the same as its own. Where that is not certain, it reads the rest of the file.
"""

import codecs
import os
import struct
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.data.core.arrays import Vector, parts_of, string_array, texts_of
from inndata.data.readers.statistical.variables import Numbers, StoredColumn

_WESTERN_CODECS = ("cp1252", "iso8859-1", "iso8859-15")
_HEADER = (
    "<4s60xi4xi8xd84x"  # the signature, a number that shows the byte order, the compression and the bias
)
_VARIABLE, _VALUE_LABELS, _LABELLED_VARIABLES, _DOCUMENT, _EXTENSION, _END = 2, 3, 4, 6, 7, 999
_ABOUT_FLOATS = 4  # the extension that says which number means missing

_MISSING = -np.finfo(np.float64).max
_LOWEST = np.nextafter(_MISSING, 0)  # it and the highest float are no values either

# In a compressed file, each word has a code. Any other code is a whole number plus the header's bias.
_NOTHING, _END_OF_DATA, _FOLLOWS, _SPACES, _IS_MISSING = 0, 252, 253, 254, 255


class UnusualFileError(Exception):
    """The file may be sound, but only pyreadstat can tell."""


def spss_columns(
    stream: IO[bytes], positions: list[int], column_count: int, row_count: int | None, encoding: str | None
) -> Iterator[list[StoredColumn]]:
    """Yields the columns at these positions, for some rows at a time."""
    stream.seek(0)
    signature, byte_order, compression, bias = _unpack(stream, _HEADER)
    if signature != b"$FL2" or byte_order not in (2, 3) or compression not in (0, 1):
        raise UnusualFileError
    types = _read_dictionary(stream)
    if len(types) != column_count:
        raise UnusualFileError  # a text of over 255 bytes is stored as several variables
    blocks = iter(lambda: stream.read(limits.BATCH_BYTES // 8 + 1), b"")  # it may unpack to 8 times as much
    for records in _records_in(_unpacked(blocks, bias) if compression else blocks, types, row_count):
        yield [_column(records[f"f{position}"], encoding) for position in positions]


def _records_in(blocks: Iterable[Any], types: list[str], row_count: int | None) -> Iterator[Vector]:
    """Cuts blocks of bytes into records, in which the field `f0` has the first of these NumPy types.

    Raises EOFError if the file ends too early.
    """
    record = np.dtype([("", kind) for kind in types])
    size = max(4 * limits.BATCH_BYTES // record.itemsize, 1)
    held, rows_left = bytearray(), row_count
    for block in blocks:
        held += memoryview(block)
        while len(held) >= (count := size if rows_left is None else min(size, rows_left)) * record.itemsize:
            yield np.frombuffer(held[: count * record.itemsize], record)
            del held[: count * record.itemsize]
            rows_left = None if rows_left is None else rows_left - count
            if rows_left == 0:
                return
    if rows_left or len(held) % record.itemsize:
        raise EOFError
    yield np.frombuffer(held, record)


def _unpack(stream: IO[bytes], layout: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))
    except struct.error:
        raise UnusualFileError from None


def _read_dictionary(stream: IO[bytes]) -> list[str]:
    """Passes the records between the header and the rows. Returns NumPy's type for each variable."""
    types = []
    while (kind := _unpack(stream, "<i")[0]) != _END:
        if kind == _VARIABLE:
            width, has_label, missing_values = _unpack(stream, "<3i16x")
            if width >= 0:  # a text has a further record, with the width -1, for each word after its first
                types.append(f"V{_rounded_up(width, 8)}" if width else "<f8")
            label_bytes = _unpack(stream, "<I")[0] if has_label else 0
            stream.seek(_rounded_up(label_bytes, 4) + 8 * abs(missing_values), os.SEEK_CUR)
        elif kind == _VALUE_LABELS:
            for _ in range(_unpack(stream, "<I")[0]):
                stream.read(_rounded_up(_unpack(stream, "<8xB")[0] + 1, 8) - 1)
        elif kind in (_LABELLED_VARIABLES, _DOCUMENT):
            stream.seek(_unpack(stream, "<I")[0] * (80 if kind == _DOCUMENT else 4), os.SEEK_CUR)
        elif kind == _EXTENSION:
            subject, size, count = _unpack(stream, "<3I")
            if subject != _ABOUT_FLOATS:
                stream.seek(size * count, os.SEEK_CUR)
            elif any(abs(number) < -_LOWEST for number in _unpack(stream, "<3d")):
                raise UnusualFileError
        else:
            raise UnusualFileError
    _unpack(stream, "<4x")
    return types


def _rounded_up(size: int, step: int) -> int:
    return (size + step - 1) // step * step


def _unpacked(blocks: Iterator[bytes], bias: float) -> Iterator[Vector]:
    """Undoes the compression, in which a word of 8 codes is followed by the words that have no short form."""
    numbers = (np.arange(256) - bias).astype("<f8")
    numbers[_IS_MISSING] = _MISSING
    word_of_code = numbers.view("<u8")
    word_of_code[_SPACES] = int.from_bytes(b" " * 8)
    rest = b""
    for block in blocks:
        content = rest + block
        words = np.frombuffer(content, "<u8", len(content) // 8)
        is_codes = _find_words_of_codes(words)
        rest, words = content[8 * len(is_codes) :], words[: len(is_codes)]
        codes = words.compress(is_codes).view(np.uint8)
        unpacked = word_of_code.take(codes)
        unpacked[np.flatnonzero(codes == _FOLLOWS)] = words.compress(~is_codes)
        ends = np.flatnonzero(codes == _END_OF_DATA)
        end = ends[0] if len(ends) else len(codes)
        yield unpacked[:end].compress(codes[:end] != _NOTHING).view(np.uint8)
        if len(ends):
            return
    if rest:
        raise EOFError


def _find_words_of_codes(words: Vector) -> Vector:
    """Tells for each word whether it holds codes. It stops before codes whose words have not all come."""
    steps = (np.bitwise_count((words.view(np.uint8) == _FOLLOWS).view(np.uint64)) + 1).tobytes()
    is_codes, place, end = bytearray(len(words)), 0, len(words)
    while place < end:
        is_codes[place] = 1
        place += steps[place]
    return np.frombuffer(is_codes, bool)[: end if place == end else is_codes.rindex(1)]


def _column(cells: Vector, encoding: str | None) -> StoredColumn:
    if cells.dtype.kind == "V":
        return _texts(cells, encoding)
    numbers = cells.astype(np.float64)
    if np.isinf(numbers).any():
        raise UnusualFileError
    numbers[(numbers <= _LOWEST) | (numbers == -_MISSING)] = np.nan
    return Numbers(numbers)


def _texts(cells: Vector, encoding: str | None) -> pa.Array:
    padded = texts_of(np.arange(len(cells) + 1) * cells.itemsize, cells.tobytes())
    texts = pc.ascii_rtrim(padded, " \0")
    offsets, content = parts_of(texts)
    content = content[: offsets[-1]]
    if not content.all():
        raise UnusualFileError  # a NUL inside a text
    texts = texts_of(offsets, content, is_null=offsets[1:] == offsets[:-1])
    return texts if content.max(initial=0) < 128 else _decoded(texts, encoding)


def _decoded(texts: pa.Array, encoding: str | None) -> pa.Array:
    try:
        codec = codecs.lookup(encoding or "").name
        if codec == "utf-8":
            texts.validate(full=True)
            return texts
        if codec in _WESTERN_CODECS:
            encoded = texts.view(pa.binary()).dictionary_encode()
            distinct = [text.decode(codec) for text in encoded.dictionary.to_pylist()]
            return string_array(distinct).take(encoded.indices)
    except (LookupError, UnicodeError, pa.ArrowInvalid):
        pass  # such as a letter that SPSS has cut in two at the end of its field
    raise UnusualFileError
