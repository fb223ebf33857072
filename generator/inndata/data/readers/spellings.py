"""The ways in which text can spell a number, a date or a truth. Each reads a whole column, or none of it."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.arrays import array_of, map_distinct, parts_of, scalar_of
from inndata.data.centuries import full_years

_SIGN = r"[-\x{2212}]?"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}'\x{2019}]"
_TIME = r"(?:[T ]|,? (?:kl\.? )?)[0-9]{1,2}[:.][0-9]{2}(?:[:.][0-9]{2}(?:[.,][0-9]{1,9})?)?(?: ?[AP]M)?"
_MONTHS = ("jan", "feb", "mar", "apr", "ma[iy]", "jun", "jul", "aug", "sep", "o[ck]t", "nov", "de[cs]")
_NAME = rf"(?i:(?:{'|'.join(_MONTHS)})[a-z]{{0,6}})"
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


class Spelling(NamedTuple):
    name: str
    type: pa.DataType
    pattern: str  # which every cell must match
    convert: Callable[[pa.Array], pa.Array]  # raises ArrowInvalid where a cell matches and still is none
    quick: Callable[[pa.Array], pa.Array | None] = lambda texts: None  # for the usual cells, with no regex

    def read(self, texts: pa.Array) -> pa.Array | None:
        try:
            if (values := self.quick(texts)) is not None:
                return values
        except pa.ArrowInvalid:
            pass
        try:
            return None if self.misfits(texts).true_count else self.convert(texts)
        except pa.ArrowInvalid:
            return None

    def misfits(self, texts: pa.Array) -> pa.Array:
        return pc.invert(pc.match_substring_regex(texts, f"^(?:{self.pattern})$"))


def _plain_numbers(mark: str, texts: pa.Array) -> pa.Array | None:
    """Digits, a minus and the decimal mark, with no zero in front: what a program writes."""
    offsets, content = parts_of(texts)
    used, lengths = content[offsets[0] : offsets[-1]], np.diff(offsets)
    is_mark = used == ord(mark or "0")
    if lengths.max() > 15 or not ((used - np.uint8(48) < 10) | is_mark | (used == 45)).all():
        return None
    starts, ends = offsets[:-1][lengths > 0], offsets[1:][lengths > 0] - 1
    starts = np.minimum(starts + (content[starts] == 45), ends)
    first, second = content[starts], content[np.minimum(starts + 1, ends)]
    has_zero = (first == 48) & (starts < ends) & (second >= 48)
    if (has_zero | (first < 48) | (content[ends] < 48)).any():
        return None
    if mark == ",":
        pointed = pa.py_buffer(np.where(content == 44, np.uint8(46), content))
        texts = pa.Array.from_buffers(
            pa.string(), len(texts), [*texts.buffers()[:2], pointed], offset=texts.offset
        )
    return texts.cast(pa.float64() if mark else pa.int64())


def _number(kind: pa.DataType, mark: str, texts: pa.Array) -> pa.Array:
    signed = pc.replace_substring_regex(texts, r"^\x{2212}(.*)$|^\((.*)\)$|^(.*)-$", r"-\1\2\3")
    texts = pc.replace_substring_regex(signed, f"[^-0-9eE{mark}]", "")
    if mark and pc.match_substring_regex(texts, r"^-?[0-9]{16}|[1-9](?:[.,]?[0-9]){18}").true_count:
        raise pa.ArrowInvalid  # a float would lose digits
    numbers = pc.replace_substring(texts, ",", ".").cast(kind)
    if mark and pc.is_inf(numbers).true_count:
        raise pa.ArrowInvalid
    return numbers


def _decimal(name: str, mark: str, grouping: str) -> Spelling:
    whole = f"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:(?:{_SPACE}|[{grouping}])[0-9]{{3}})+)"
    pattern = f"{_SIGN}{whole}(?:[{mark}][0-9]+(?:[eE][-+]?[0-9]{{1,3}})?|[eE][-+][0-9]{{1,3}})?"
    # As accountants write a negative amount. Without decimals, 67- is more likely an age group.
    pattern += rf"|\({whole}[{mark}][0-9]+\)|{whole}[{mark}][0-9]+-"
    return Spelling(
        name, pa.float64(), pattern, partial(_number, pa.float64(), mark), partial(_plain_numbers, mark)
    )


def _integer(name: str, grouping: str) -> Spelling:
    pattern = f"0|{_SIGN}(?:[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:(?:{_SPACE}{grouping})[0-9]{{3}})+)"
    return Spelling(name, pa.int64(), pattern, partial(_number, pa.int64(), ""), partial(_plain_numbers, ""))


def _iso(kind: pa.DataType, texts: pa.Array) -> pa.Array:
    return texts.cast(kind)


def _moments(pattern: str, kind: pa.DataType, year_cutoff: int | None, texts: pa.Array) -> pa.Array:
    """By way of ISO 8601, which Arrow checks against the calendar."""
    encoded = texts.dictionary_encode()
    parts = pc.extract_regex(encoded.dictionary, f"^{pattern}(?P<time>.*)$")
    year, month, day, clock = (pc.struct_field(parts, name) for name in ("y", "m", "d", "time"))
    for number, name in enumerate(_MONTHS if _NAME in pattern else (), 1):
        month = pc.replace_substring_regex(month, f"(?i)^{name}.*", str(number))
    if year_cutoff:
        years = year.cast(pa.int64()).to_numpy()
        years = np.where(years < 100, full_years(years, year_cutoff), years)
        year = array_of(pa.int64(), years).cast(pa.string())
    iso = pc.binary_join_element_wise(
        year, pc.ascii_lpad(month, 2, "0"), pc.ascii_lpad(day, 2, "0"), scalar_of("-")
    )
    if kind != pa.date32():
        iso = pc.binary_join_element_wise(iso, map_distinct(clock, _clock), "")
    return iso.cast(kind).take(encoded.indices)


def _clock(text: str) -> str:
    hour, minute, second, fraction = [*re.findall("[0-9]+", text), *"0000"][:4]
    hours = int(hour) % 12 + 12 * ("P" in text) if "M" in text and int(hour) <= 12 else int(hour)
    return f" {hours:02}:{minute:0>2}:{second:0>2}.{fraction[:6]}"


def _instants(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"(\.[0-9]{6})[0-9]+", r"\1").cast(pa.timestamp("us", "UTC"))


TRUTH = Spelling("true or false", pa.bool_(), "(?i:true|false)", lambda texts: texts.cast(pa.bool_()))
INTEGER = _integer("whole", "")
# For a column that has real numbers, where the text 2,500 among them could mean either.
STORED = _decimal("as Python writes it", ".", " ")
STORED = STORED._replace(pattern=rf"{STORED.pattern}|-?[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+\.[0-9]+")
NUMBERS = {  # by decimal mark
    ".": (_integer("whole, with commas", "|,"), _decimal("decimal point", ".", ",")),
    ",": (_integer("whole, with points", "|[.]"), _decimal("decimal comma", ",", ".")),
}


def moments(day_first: bool | None, year_cutoff: int | None, joined: bool) -> list[Spelling]:
    """Digits alone count only if `joined`, and two-digit years only with a cutoff."""
    patterns = _DATES | (_JOINED if joined else {})
    if day_first is not None:
        del patterns["month first" if day_first else "day first"]
        patterns.pop("year first, joined" if day_first else "day first, joined", None)
    spellings = []
    for name, pattern in patterns.items():
        if year_cutoff and name != "year first":
            pattern = pattern.replace(_YEAR, "(?P<y>[0-9]{4}|[0-9]{2})")
        for kind, ending in ((pa.date32(), ""), (pa.timestamp("us"), f"(?:{_TIME})?")):
            spelling = Spelling(name, kind, pattern + ending, partial(_moments, pattern, kind, year_cutoff))
            spellings.append(
                spelling._replace(quick=partial(_iso, kind)) if name == "year first" else spelling
            )
    zoned = r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9:.]{5,18}(?:Z|[-+][0-9]{2}(?::?[0-9]{2})?)"
    return [*spellings, Spelling("with a time zone", pa.timestamp("us", "UTC"), zoned, _instants)]
