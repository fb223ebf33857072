"""Whether positions count bytes, as in SAS, or characters, as in an archive saved again as UTF-8."""

from typing import NamedTuple

import numpy as np

from inndata.contract.errors import Advice, DataError
from inndata.data.core.arrays import Vector
from inndata.data.readers.fixedwidth.fields import Layout

_NO_COINCIDENCE = 20  # lines


class Lines(NamedTuple):
    units: Vector  # bytes or characters
    starts: Vector
    lengths: Vector
    codec: str


def positions_of(in_bytes: Lines, in_characters: Lines, layout: Layout, path: str, line: int) -> str | None:
    """Tells what positions count, or None if it makes no difference yet. The lines start at `line`."""
    filled, differ = in_bytes.lengths > 0, in_bytes.lengths != in_characters.lengths
    ways = {"characters": in_characters.lengths, "bytes": in_bytes.lengths}
    constant = [way for way, lengths in ways.items() if np.ptp(lengths[filled]) == 0]
    if len(constant) == 1:
        return constant[0]
    for way, lengths in ways.items() if constant or differ.sum() >= _NO_COINCIDENCE else ():
        if np.isin(lengths[differ], [*layout.line_widths, layout.record_length or 0]).all():
            return way
    if in_characters.lengths.max() <= max(layout.line_widths) < in_bytes.lengths.max():
        return "characters"
    odd = np.flatnonzero(in_characters.units > 127)
    columns = odd - in_characters.starts[np.searchsorted(in_characters.starts, odd, "right") - 1]
    if columns.min() >= max(field.start for field in layout.fields):
        return None
    raise DataError.at(
        f"{path}, line {line + differ.argmax()}",
        "the file is UTF-8, and its lines' lengths do not tell "
        "whether the layout's positions count characters or bytes.",
        Advice("Say which with the option {positions}, as `characters` or `bytes`."),
    )
