"""Text as dates or time stamps. Each cell is read by itself, and one that is neither is null."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.config.reading import ReadingOptions
from inndata.data.core.arrays import Vector, flags_of, mask_of, parts_of, scalar_of
from inndata.data.readers.spellings import Spelling, moments
from inndata.data.values.parsing import (
    Doubt,
    DoubtError,
    cast_or_none,
    convert_or_null,
    first_row,
    matches,
    only_where,
)

_LOCAL = pa.timestamp("us")
# No year from here on begins with a month's number, so eight digits can be read in only one way.
_FIRST_JOINED_DAY = "1800-01-01"


@cache
def _spellings(day_first: bool | None, year_cutoff: int | None) -> list[Spelling]:
    """The spellings of time stamps, which take dates as well. The last has a time zone."""
    year_first = [each for each in moments(False, None, joined=True) if each.name == "year first, joined"]
    every = year_first + moments(day_first, year_cutoff, joined=True)
    return list({each.pattern: each for each in every if each.type != pa.date32()}.values())


class MomentReader:
    def __init__(self, kind: pa.DataType, options: ReadingOptions) -> None:
        self._kind = kind
        self._zone: str | None = getattr(kind, "tz", None)
        self._year_cutoff = options.year_cutoff
        self._day_first = options.day_first

    def read_plain(self, texts: pa.Array) -> pa.Array | None:
        """Reads ISO 8601 with no regex. Returns None if any cell is written otherwise."""
        if self._zone:
            return None
        if self._kind == _LOCAL:
            lengths = np.diff(parts_of(texts)[0])
            if (lengths == len("2026-01-31T09")).any():  # Arrow reads an hour with no minutes, and we do not
                return None
        return cast_or_none(texts, self._kind)

    def read(self, texts: pa.Array) -> pa.Array:
        encoded = texts.dictionary_encode()

        def refuse_any(flags: Vector, problem: str, remedy: str) -> None:
            if flags.any():
                raise DoubtError(
                    Doubt(first_row(flags_of(mask_of(flags).take(encoded.indices))), problem, remedy)
                )

        *unzoned, zoned = _spellings(self._day_first, self._year_cutoff)
        cells = encoded.dictionary
        local, differs = pa.nulls(len(cells), _LOCAL), np.zeros(len(cells), bool)
        for spelling in unzoned:
            if (values := _read_as(spelling, cells)) is not None:
                differs |= flags_of(pc.not_equal(local, values))
                local = pc.coalesce(local, values)
        remedy = "Say whether the day comes first with the option `day_first`: true or false."
        refuse_any(differs, "can be read as two different dates", remedy)
        if local.null_count and not self._year_cutoff:
            remedy = "Give the first of its 100 years, such as 1940, with the option `year_cutoff`."
            refuse_any(self._has_short_year(cells, local), "has a year of two digits", remedy)
        instants = _read_as(zoned, cells) if local.null_count else None
        if self._kind == pa.date32():
            days = local.cast(pa.date32(), safe=False)
            return only_where(days, flags_of(pc.equal(days.cast(_LOCAL), local))).take(encoded.indices)
        if self._zone is None:
            if instants is not None:
                remedy = "Give the column a `time_zone`, such as Europe/Oslo."
                refuse_any(flags_of(instants.is_valid()), "has a time zone, and the column has none", remedy)
            return local.take(encoded.indices)
        # When the clocks change, an hour comes twice or not at all. A time in it does not tell the instant.
        placed = convert_or_null(
            lambda part: pc.assume_timezone(part, self._zone), local, self._kind, pa.ArrowInvalid
        )
        return (placed if instants is None else pc.coalesce(placed, instants.cast(self._kind))).take(
            encoded.indices
        )

    def _has_short_year(self, cells: pa.Array, read: pa.Array) -> Vector:
        unread = only_where(cells, flags_of(read.is_null()))
        is_date = np.zeros(len(cells), bool)
        for spelling in _spellings(self._day_first, 1950)[:-1]:
            if "joined" not in spelling.name and (values := _read_as(spelling, unread)) is not None:
                is_date |= flags_of(values.is_valid())
        return is_date


def _read_as(spelling: Spelling, cells: pa.Array) -> pa.Array | None:
    """Returns None if no cell has this spelling."""
    has_spelling = matches(cells, spelling.pattern)
    if not has_spelling.any():
        return None
    values = convert_or_null(
        spelling.convert, only_where(cells, has_spelling), spelling.type, pa.ArrowInvalid
    )
    if "joined" in spelling.name:
        first_day = scalar_of(_FIRST_JOINED_DAY).cast(_LOCAL)
        values = only_where(values, flags_of(pc.greater_equal(values, first_day)))
    return values
