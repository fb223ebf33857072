"""The ways in which text can spell a date or a time stamp."""

import re
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.config.periods import MONTH_NAMES
from inndata.config.reading import ReadingOptions
from inndata.contract.errors import Advice, Remedy
from inndata.data.core.arrays import (
    Vector,
    array_of,
    flags_of,
    map_distinct,
    mask_of,
    parts_of,
    scalar_of,
    values_of,
)
from inndata.data.values.parsing import (
    Doubt,
    DoubtError,
    Spelling,
    cast_or_none,
    convert_or_null,
    first_row,
    matches,
    only_where,
)
from inndata.data.values.time_zones import in_zone

_TIME = r"(?:[T ]|,? (?:kl\.? )?)[0-9]{1,2}[:.][0-9]{2}(?:[:.][0-9]{2}(?:[.,][0-9]{1,9})?)?(?: ?[AP]M)?"
_NAME = f"(?i:{'|'.join(MONTH_NAMES)})"
_ISO_DATE, _MIDNIGHT = "[0-9]{4}-[0-9]{2}-[0-9]{2}", r"[T ]00:00(?::00(?:\.0+)?)?"
_ZONE_OF_DATE = "(?:Z|[-+][0-9]{2}:[0-9]{2})"  # as XML writes it
_ZONE = "(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)"
_DAY, _MONTH, _YEAR = "(?P<d>[0-9]{1,2})", "(?P<m>[0-9]{1,2})", "(?P<y>[0-9]{4})"
_DATES = {
    "year first": f"{_YEAR}[-./]{_MONTH}[-./]{_DAY}",
    "day first, with points": rf"{_DAY}\.{_MONTH}\.{_YEAR}",
    "day first": f"{_DAY}[-/]{_MONTH}[-/]{_YEAR}",
    "month first": f"{_MONTH}[-/]{_DAY}[-/]{_YEAR}",
    "day and name": rf"{_DAY}\.?[ -]?(?P<m>{_NAME})\.?,?[ -]?{_YEAR}",
    "name and day": rf"(?P<m>{_NAME})\.? {_DAY},? {_YEAR}",
}
_JOINED = {
    "year first, joined": f"{_YEAR}(?P<m>[0-9]{{2}})(?P<d>[0-9]{{2}})",
    "day first, joined": f"(?P<d>[0-9]{{2}})(?P<m>[0-9]{{2}}){_YEAR}",
}
_LOCAL = pa.timestamp("us")
# No year from here on begins with a month's number, so eight digits can be read in only one way.
_FIRST_JOINED_DAY = "1800-01-01"


def full_years(years: Vector | int, year_cutoff: int) -> Vector:
    """Places each year among the hundred that begin with `year_cutoff`."""
    return np.asarray(year_cutoff + (years - year_cutoff) % 100)


@cache
def date_spellings(day_first: bool | None, year_cutoff: int | None, joined: bool) -> list[Spelling]:
    """Lists the date spellings. `20260131` is one only if `joined`, and `31.01.26` only with a cutoff."""
    patterns = _DATES | (_JOINED if joined else {})
    if day_first is not None:
        del patterns["month first" if day_first else "day first"]
        patterns.pop("year first, joined" if day_first else "day first, joined", None)
    spellings = []
    for name, pattern in patterns.items():
        if year_cutoff and name != "year first":
            pattern = pattern.replace(_YEAR, "(?P<y>[0-9]{4}|[0-9]{2})")
        for kind, ending in ((pa.date32(), ""), (_LOCAL, f"(?:{_TIME})?")):
            convert = partial(_from_parts, pattern, kind, year_cutoff)
            spelling = Spelling(name, kind, pattern + ending, convert, is_joined=name in _JOINED)
            spellings.append(
                spelling._replace(quick=partial(_iso, kind)) if name == "year first" else spelling
            )
    zoned = f"{_ISO_DATE}[T ][0-9:.]{{5,18}}{_ZONE}"
    if joined:  # the column is said to have dates
        spellings.append(Spelling("date with a zone", pa.date32(), _ISO_DATE + _ZONE_OF_DATE, _zoned_dates))
    return [*spellings, Spelling("with a time zone", pa.timestamp("us", "UTC"), zoned, _instants)]


def _from_parts(pattern: str, kind: pa.DataType, year_cutoff: int | None, texts: pa.Array) -> pa.Array:
    """Rewrites each date as ISO 8601, which Arrow then checks against the calendar."""
    encoded = texts.dictionary_encode()
    parts = pc.extract_regex(encoded.dictionary, f"^{pattern}(?P<time>.*)$")
    year, month, day, clock = (pc.struct_field(parts, name) for name in ("y", "m", "d", "time"))
    for number, name in enumerate(MONTH_NAMES if _NAME in pattern else (), 1):
        month = pc.replace_substring_regex(month, f"(?i)^{name}.*", str(number))
    if year_cutoff:
        years = values_of(year.cast(pa.int64()), np.int64)
        in_full = array_of(pa.int64(), full_years(years, year_cutoff)).cast(pa.string())
        year = pc.if_else(mask_of(matches(year, "..")), in_full, year)
    iso = pc.binary_join_element_wise(
        year, pc.ascii_lpad(month, 2, "0"), pc.ascii_lpad(day, 2, "0"), scalar_of("-")
    )
    if kind != pa.date32():
        iso = pc.binary_join_element_wise(iso, map_distinct(clock, _clock), scalar_of(""))
    return iso.cast(kind).take(encoded.indices)


def _clock(text: str) -> str:
    hour, minute, second, fraction = [*re.findall("[0-9]+", text), *"0000"][:4]
    hours = int(hour) % 12 + 12 * ("P" in text) if "M" in text and int(hour) <= 12 else int(hour)
    return f" {hours:02}:{minute:0>2}:{second:0>2}.{fraction[:6]}"


def _without_zones(texts: pa.Array) -> pa.Array:
    """A zone after a date, or after its midnight, does not make it another day: `2026-01-31+01:00`."""
    if np.diff(parts_of(texts)[0]).max(initial=0) <= len("2026-01-31"):
        return texts
    return pc.replace_substring_regex(texts, rf"^({_ISO_DATE})(?:{_MIDNIGHT}{_ZONE}|{_ZONE_OF_DATE})$", r"\1")


def _zoned_dates(texts: pa.Array) -> pa.Array:
    return _without_zones(texts).cast(pa.date32())


def _instants(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"(\.[0-9]{6})[0-9]+", r"\1").cast(pa.timestamp("us", "UTC"))


def _iso(kind: pa.DataType, texts: pa.Array) -> pa.Array | None:
    """Reads ISO 8601 with no regex. Returns None if any cell is written otherwise."""
    if kind == _LOCAL and (np.diff(parts_of(texts)[0]) == len("2026-01-31T09")).any():
        return None  # Arrow reads an hour with no minutes, and we do not
    return cast_or_none(texts, kind)


@cache
def _spellings(day_first: bool | None, year_cutoff: int | None) -> list[Spelling]:
    """The spellings of time stamps, which take dates as well. The last has a time zone."""
    year_first = [each for each in date_spellings(False, None, joined=True) if each.is_joined]
    every = year_first + date_spellings(day_first, year_cutoff, joined=True)
    return list({each.pattern: each for each in every if each.type != pa.date32()}.values())


class TimestampReader:
    """Reads one batch of one column as a declared date or time stamp."""

    def __init__(self, kind: pa.DataType, options: ReadingOptions) -> None:
        self._kind = kind
        self._zone: str | None = getattr(kind, "tz", None)
        self._year_cutoff = options.year_cutoff
        self._day_first = options.day_first
        self.has_met_zone = False  # in a cell

    def read_plain(self, texts: pa.Array) -> pa.Array | None:
        return None if self._zone else _iso(self._kind, texts)

    def read(self, texts: pa.Array) -> pa.Array:
        encoded = texts.dictionary_encode()

        def refuse_any(flags: Vector, problem: str, remedy: Remedy) -> None:
            if flags.any():
                raise DoubtError(
                    Doubt(first_row(flags_of(mask_of(flags).take(encoded.indices))), problem, remedy)
                )

        *unzoned, zoned = _spellings(self._day_first, self._year_cutoff)
        cells = _without_zones(encoded.dictionary) if self._kind == pa.date32() else encoded.dictionary
        local, differs = pa.nulls(len(cells), _LOCAL), np.zeros(len(cells), bool)
        for spelling in unzoned:
            if (values := _read_as(spelling, cells)) is not None:
                differs |= flags_of(pc.not_equal(local, values))
                local = pc.coalesce(local, values)
        remedy = Advice("Say whether the day comes first with the option {day_first}: true or false.")
        refuse_any(differs, "can be read as two different dates", remedy)
        if local.null_count and not self._year_cutoff:
            remedy = Advice("Give the first of its 100 years, such as 1940, with the option {year_cutoff}.")
            refuse_any(self._has_short_year(cells, local), "has a year of two digits", remedy)
        instants = _read_as(zoned, cells) if local.null_count else None
        if self._kind == pa.date32():
            days = local.cast(pa.date32(), safe=False)
            return only_where(days, flags_of(pc.equal(days.cast(_LOCAL), local))).take(encoded.indices)
        if self._zone is None:
            if instants is not None:
                problem = "has a time zone, and the column has none"
                refuse_any(
                    flags_of(instants.is_valid()),
                    problem,
                    "Give the column a `time_zone`, such as Europe/Oslo.",
                )
            return local.take(encoded.indices)
        self.has_met_zone |= instants is not None and instants.null_count < len(instants)
        placed = in_zone(local, self._zone)
        return (placed if instants is None else pc.coalesce(placed, instants.cast(self._kind))).take(
            encoded.indices
        )

    def _has_short_year(self, cells: pa.Array, read: pa.Array) -> Vector:
        unread = only_where(cells, flags_of(read.is_null()))
        is_date = np.zeros(len(cells), bool)
        for spelling in _spellings(self._day_first, 1950)[:-1]:
            if not spelling.is_joined and (values := _read_as(spelling, unread)) is not None:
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
    if spelling.is_joined:
        first_day = scalar_of(_FIRST_JOINED_DAY).cast(_LOCAL)
        values = only_where(values, flags_of(pc.greater_equal(values, first_day)))
    return values
