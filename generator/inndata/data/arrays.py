"""Between NumPy and Arrow, by their buffers. Arrow's own conversions import pandas, which takes 0.3 s."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Vector = NDArray[Any]


def validity(is_null: Vector | None) -> pa.Buffer | None:
    if is_null is None or not is_null.any():
        return None
    return pa.py_buffer(np.packbits(~is_null, bitorder="little"))


def array_of(kind: pa.DataType, values: Vector, is_null: Vector | None = None) -> pa.Array:
    return pa.Array.from_buffers(kind, len(values), [validity(is_null), pa.py_buffer(values)])


def texts_of(offsets: Vector, content: Any, is_null: Vector | None = None) -> pa.Array:
    buffers = [validity(is_null), pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def string_array(texts: Sequence[str]) -> pa.Array:
    """Makes an Arrow array of texts, none of which is None."""
    encoded = [text.encode() for text in texts]
    return texts_of(np.cumsum([0, *map(len, encoded)]), b"".join(encoded))


def parts_of(texts: pa.Array) -> tuple[Vector, Vector]:
    """The offsets and the bytes of a string array."""
    _, offsets, content = texts.buffers()
    return np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset), np.frombuffer(
        content, np.uint8
    )


def values_of(array: pa.Array, dtype: type) -> Vector:
    """Of one with no nulls."""
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset :][: len(array)]


def flags_of(truths: pa.Array) -> Vector:
    """Turns an array of booleans into NumPy's, with false for null."""
    flags = np.zeros(len(truths), bool)
    flags[values_of(pc.indices_nonzero(truths), np.int64)] = True
    return flags


def scalar_of(text: str) -> pa.Scalar:
    content = text.encode()
    return texts_of(np.array([0, len(content)]), content)[0]


def map_distinct(texts: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    """Calls `change` once for each distinct text. Unlike the others here, it does import pandas."""
    encoded = texts.dictionary_encode()
    changed = [change(text) for text in encoded.dictionary.to_pylist()]
    return pa.array(changed, pa.string()).take(encoded.indices)
