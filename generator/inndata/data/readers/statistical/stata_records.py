"""The rows of a .dta file from Stata 13 or later."""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np

from inndata.contract import limits
from inndata.data.core.arrays import Vector
from inndata.data.readers.statistical.records import (
    Numbers,
    StoredColumn,
    UnusualFileError,
    bytes_of,
    records_in,
    without_padding,
)

_HEADER = re.compile(
    rb"<stata_dta><header><release>(11[789])</release><byteorder>LSF.*?</header><map>(.{112})</map>",
    re.DOTALL,
)
_TYPES_IN_MAP, _DATA_IN_MAP = 2, 9  # the map says where each part of the file begins
_WIDEST_TEXT = 2045  # a type up to this number is a text of that many bytes
_LONG_TEXT = 32768  # its cells only refer to another part of the file
_TYPES = {_LONG_TEXT: "V8", 65526: "<f8", 65527: "<f4", 65528: "<i4", 65529: "<i2", 65530: "i1"}
# How each type stores the missing value `.`. Those from `.a` to `.z` are larger.
_FIRST_MISSING = {"f8": 2.0**1023, "f4": 2.0**127, "i4": 2_147_483_621, "i2": 32_741, "i1": 101}


def stata_columns(
    stream: IO[bytes], positions: list[int], column_count: int, row_count: int | None, encoding: str | None
) -> Iterator[list[StoredColumn]]:
    """Yields the columns at these positions, for some rows at a time."""
    stream.seek(0)
    header = _HEADER.match(stream.read(limits.KIB))
    if not header:
        raise UnusualFileError
    starts = np.frombuffer(header[2], "<i8").tolist()
    _enter(stream, starts[_TYPES_IN_MAP], b"<variable_types>")
    codes = np.frombuffer(stream.read(2 * column_count), "<u2").tolist()
    is_known = all(code in _TYPES or 0 < code <= _WIDEST_TEXT for code in codes)
    if not is_known or any(codes[position] == _LONG_TEXT for position in positions):
        raise UnusualFileError
    encoding = encoding or ("cp1252" if header[1] == b"117" else "utf-8")
    _enter(stream, starts[_DATA_IN_MAP], b"<data>")
    blocks = iter(lambda: stream.read(limits.BATCH_BYTES), b"")
    for records in records_in(blocks, [_TYPES.get(code, f"V{code}") for code in codes], row_count):
        yield [_column(records[f"f{position}"], encoding) for position in positions]


def _enter(stream: IO[bytes], start: int, tag: bytes) -> None:
    stream.seek(max(start, 0))
    if stream.read(len(tag)) != tag:
        raise UnusualFileError


def _column(cells: Vector, encoding: str) -> StoredColumn:
    if cells.dtype.kind == "V":
        matrix = bytes_of(cells)
        is_nul = matrix == 0
        if (is_nul[:, :-1] > is_nul[:, 1:]).any():  # Stata leaves old bytes after the NUL that ends a text
            matrix[np.logical_or.accumulate(is_nul, axis=1)] = 0
        return without_padding(matrix, "\0", encoding)
    first_missing, numbers = _FIRST_MISSING[cells.dtype.str[1:]], cells.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise UnusualFileError
    special_missing = int(np.count_nonzero(numbers > first_missing))
    numbers[numbers >= first_missing] = np.nan
    return Numbers(numbers, special_missing)
