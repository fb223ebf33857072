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


def parts_of(texts: pa.Array) -> tuple[Vector, Vector]:
    """The offsets and the bytes of a string array."""
    _, offsets, content = texts.buffers()
    return np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset), np.frombuffer(
        content, np.uint8
    )


def values_of(array: pa.Array, dtype: type) -> Vector:
    """Returns the values of an array that has no nulls, without copying them."""
    return np.frombuffer(array.buffers()[1] or b"", dtype)[array.offset :][: len(array)]


def largest_magnitude(numbers: pa.Array) -> int:
    """Returns how far from zero the whole numbers reach, or 0 if all are null."""
    return max(abs(int(end or 0)) for end in pc.min_max(numbers).as_py().values())


def flags_of(mask: pa.Array) -> Vector:
    """Returns a boolean array's values, with False for null."""
    if mask.null_count:
        mask = pc.and_kleene(mask, mask.is_valid())
    bits = np.unpackbits(np.frombuffer(mask.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[mask.offset :][: len(mask)].view(bool)


def mask_of(flags: Vector) -> pa.Array:
    return pa.Array.from_buffers(
        pa.bool_(), len(flags), [None, pa.py_buffer(np.packbits(flags, bitorder="little"))]
    )


def string_array(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode() for text in texts]
    is_null = np.array([text is None for text in texts], bool)
    return texts_of(np.cumsum([0, *map(len, encoded)]), b"".join(encoded), is_null)


def scalar_of(text: str) -> pa.Scalar:
    return string_array([text])[0]


def map_distinct(texts: pa.Array, change: Callable[[str], str | None]) -> pa.Array:
    """Calls `change` once for each distinct text."""
    encoded = texts.dictionary_encode()
    return string_array([change(text) for text in encoded.dictionary.to_pylist()]).take(encoded.indices)


def text_array(texts: Sequence[str]) -> pa.Array:
    """Makes an array with null for each empty text. `pa.array` is slower, and imports pandas."""
    array = pc.split_pattern(scalar_of("\0".join(texts)), "\0").values
    if len(array) != len(texts):  # a text holds the separator
        return string_array([text or None for text in texts])
    offsets, content = parts_of(array)
    return texts_of(offsets, content, offsets[1:] == offsets[:-1])
