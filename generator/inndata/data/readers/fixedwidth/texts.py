"""Text cells, as UTF-8 without their padding."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import Vector, array_of, map_distinct, parts_of, texts_of
from inndata.data.readers.fixedwidth.records import BLANK

# NUL pads records from some systems, and a line feed is what keeps cells apart while they are decoded.
_PADDING = " \0\n"
_FEW = 4096
_INTEGERS = {1: pa.uint8(), 2: pa.uint16(), 4: pa.uint32(), 8: pa.uint64()}


class UndecodableError(ValueError):
    def __init__(self, index: int, cause: str) -> None:
        self.index, self.cause = index, cause


class TextParser:
    """Parses text fields. While their cells repeat, it decodes only the distinct ones."""

    def __init__(self, style: str) -> None:
        self._style = style
        self._repeats = True

    def parse(self, blocks: Sequence[Vector], codec: str) -> pa.Array:
        """Gives the cells of all the blocks as one array. Each block has a row for each cell.

        Only a single block can give a dictionary array, so that no column carries the values of another.
        """
        width, unit = blocks[0].shape[1], blocks[0].dtype
        if any(block.shape[1] != width for block in blocks):
            return _texts(_padded_to_one_width(blocks), self._style, codec)
        whole = np.concatenate([block.view(f"V{width * unit.itemsize}") for block in blocks])
        if self._repeats and len(whole) >= _FEW:
            size = whole.itemsize
            # Arrow is quickest to tell integers apart.
            kind = _INTEGERS.get(size, pa.binary(size))
            encoded = array_of(kind, whole).dictionary_encode()
            count = len(encoded.dictionary)
            self._repeats = count < len(whole) / 2
            distinct = np.frombuffer(encoded.dictionary.buffers()[1], unit, count * width).reshape(-1, width)
            with suppress(UndecodableError):  # found again below, at its own index
                texts = _texts(distinct, self._style, codec)
                is_kept_encoded = self._repeats and len(blocks) == 1
                return (texts.dictionary_encode() if is_kept_encoded else texts).take(encoded.indices)
        return _texts(whole.view(unit), self._style, codec)


def _padded_to_one_width(blocks: Sequence[Vector]) -> Vector:
    width = max(block.shape[1] for block in blocks)
    padded = np.full((len(blocks), len(blocks[0]), width), BLANK, blocks[0].dtype)
    for index, block in enumerate(blocks):
        padded[index, :, : block.shape[1]] = block
    return padded.reshape(-1, width)


def _texts(cells: Vector, style: str, codec: str) -> pa.Array:
    size, width = cells.shape
    if cells.itemsize == 1 and cells.max(initial=0) < 128:
        padded = texts_of(np.arange(0, size * width + 1, width, dtype=np.int32), cells)
    else:
        padded = _decoded(cells, codec)
    texts = (pc.ascii_rtrim if style == "keep" else pc.ascii_trim)(padded, _PADDING)
    if style == "upper":
        texts = pc.utf8_upper(texts)
    offsets, content = parts_of(texts)
    lengths = np.diff(offsets)
    is_null = lengths == 0
    if style != "keep" and content.size and (is_single := lengths == 1).any():
        is_null |= is_single & (content.take(offsets[:-1], mode="clip") == ord("."))
    return texts_of(offsets, content, is_null)


def _decoded(cells: Vector, codec: str) -> pa.Array:
    size, width = cells.shape
    ended = np.full((size, width + 1), 10, cells.dtype)
    ended[:, :-1] = cells
    try:
        content = np.frombuffer(str(ended.data, codec).encode(), np.uint8)
    except UnicodeDecodeError as error:
        cause = "holds a part of a character" if codec == "utf-8" else f"is not {codec}"
        raise UndecodableError(error.start // ended[0].nbytes, cause) from None
    return texts_of(np.concatenate([[0], np.flatnonzero(content == 10) + 1]), content)


def with_point(numbers: pa.Array, decimals: int) -> pa.Array:
    """Writes out the implied decimal point: `01110` with three decimals is `01.110`."""

    def pointed(found: re.Match[str]) -> str:
        digits = found[0].zfill(decimals + 1)
        return f"{digits[:-decimals]}.{digits[-decimals:]}"

    return map_distinct(numbers, lambda text: re.sub(r"(?<![^-+])[0-9]+$", pointed, text))
