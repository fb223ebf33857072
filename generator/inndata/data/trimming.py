"""Taking the spaces off both ends of each cell."""

import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import Vector, parts_of

SPACES = "\0 \t\r\n\u00a0\u202f\u200b\ufeff"


def trimmed(texts: pa.Array) -> pa.Array:
    """Returns the texts with no space at either end, and null where nothing else is left."""
    if texts.null_count == len(texts) or _is_trimmed(texts):
        return texts
    texts = pc.utf8_trim(texts, SPACES)
    return pc.if_else(pc.binary_length(texts).cast(pa.bool_()), texts, pa.nulls(len(texts), pa.string()))


def _is_trimmed(texts: pa.Array) -> bool:
    """Most columns are. Looking at each cell's first and last byte is much quicker than trimming."""
    offsets, content = parts_of(texts)
    starts, ends = offsets[:-1], offsets[1:]
    is_filled = ends > starts
    if is_filled.sum() != len(texts) - texts.null_count:
        return False
    if texts.null_count:
        starts, ends = starts[is_filled], ends[is_filled]
    used = content[offsets[0] : offsets[-1]]
    if used.min() > 32 and used.max() < 128:
        return True
    # These are the bytes with which one of the spaces begins or ends.
    return not (
        _may_be_space(content[starts], b"\xc2\xe2\xef")
        or _may_be_space(content[ends - 1], b"\xa0\xaf\x8b\xbf")
    )


def _may_be_space(edges: Vector, space_bytes: bytes) -> bool:
    if edges.min() <= 32:
        return True
    return bool(edges.max() > 127) and any((edges == byte).any() for byte in space_bytes)
