"""The quick way to read SPSS and Stata files, whose rows are records of one size.

pyreadstat makes a Python object of each cell, so NumPy reads the usual files in its place. The values are the
same. Where that is not certain, `UnusualFileError` is raised, and pyreadstat reads the rest of the file.
"""

import codecs
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.data.core.arrays import Vector, parts_of, string_array, texts_of

_WESTERN_CODECS = ("cp1252", "iso8859-1", "iso8859-15")


class UnusualFileError(Exception):
    """The file may be sound, but only pyreadstat can tell."""


class Numbers(NamedTuple):
    values: Vector  # as floats, with NaN for each missing value
    special_missing: int = 0  # how many of the missing values had a letter, as `.A` has


StoredColumn: TypeAlias = Numbers | pa.Array  # an array holds texts, with null for the empty ones


def count_rows(column: StoredColumn) -> int:
    return len(column.values if isinstance(column, Numbers) else column)


def records_in(blocks: Iterable[Any], types: list[str], row_count: int | None) -> Iterator[Vector]:
    """Cuts blocks of bytes into records, in which the field `f0` has the first of these NumPy types.

    Raises EOFError if the file ends too early.
    """
    record = np.dtype([("", kind) for kind in types])
    size = max(
        4 * limits.BATCH_BYTES // max(record.itemsize, 8 * len(types)), 1
    )  # each number becomes a float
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


def bytes_of(cells: Vector) -> Vector:
    """Copies a field of text into a matrix, with a row of bytes for each cell."""
    return cells.copy().view(np.uint8).reshape(len(cells), cells.itemsize)


def without_padding(cells: Vector, padding: str, encoding: str | None) -> pa.Array:
    """Makes a text of each row of bytes, without these characters at its end."""
    count, width = cells.shape
    texts = pc.ascii_rtrim(texts_of(np.arange(0, count * width + 1, width), cells), padding)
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
