"""A digest of a table's names, types and values, in their order. Where the batches end makes no difference.

Stored digests are compared with new ones, so any change to what is hashed needs a new `FORMAT`.
"""

import hashlib

import numpy as np
import pyarrow as pa

from inndata.data.core.arrays import Vector, flags_of, parts_of

FORMAT = 1


class ContentDigest:
    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self._rows = 0
        # For each column: the numbers of its null rows, the lengths of its texts, and its values.
        self._parts = [[hashlib.sha256() for _ in range(3)] for _ in schema]

    def add(self, batch: pa.RecordBatch) -> None:
        for column, (nulls, lengths, values) in zip(batch.columns, self._parts, strict=True):
            if column.null_count:
                nulls.update((self._rows + np.flatnonzero(flags_of(column.is_null()))).astype("<i8").data)
                column = column.drop_null()
            if not len(column):
                continue
            if column.type == pa.string():
                offsets, content = parts_of(column)
                lengths.update(np.diff(offsets).data)
                values.update(content[offsets[0] : offsets[-1]].data)
            else:
                values.update(fixed_words(column).data)
        self._rows += batch.num_rows

    def text(self) -> str:
        whole = hashlib.sha256(str(self._rows).encode())
        for field, parts in zip(self._schema, self._parts, strict=True):
            whole.update(f"\0{field.name}\0{field.type}\0".encode())
            for part in parts:
                whole.update(part.digest())
        return f"{FORMAT}:{whole.hexdigest()}"


def fixed_words(values: pa.Array) -> Vector:
    """Gives the bits of any column but text, with a row of words for each value, and zeros for null."""
    if values.type == pa.bool_():
        return flags_of(values).view(np.uint8).reshape(-1, 1)
    word_bytes = min(values.type.byte_width, 8)
    width = values.type.byte_width // word_bytes
    buffer = values.buffers()[1]
    words = np.frombuffer(
        buffer, f"<u{word_bytes}", len(values) * width, values.offset * values.type.byte_width
    )
    if values.type == pa.float64():
        words = (words.view(np.float64) + 0.0).view(np.uint64)  # which makes -0.0 the same as 0.0
    words = words.reshape(-1, width)
    return words * flags_of(values.is_valid())[:, None] if values.null_count else words
