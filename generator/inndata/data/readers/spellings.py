"""The ways in which text can spell a number, a date or a truth. Each reads a whole column, or none of it."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.centuries import full_years
from inndata.data.core.arrays import Vector, array_of, map_distinct, mask_of, parts_of, scalar_of, values_of

_SIGN = r"[-\x{2212}]?"
_WITH_PLUS = r"\+(?:0|[1-9][0-9]{0,6})"  # with more digits, it is a telephone number
_ZERO, _MINUS = b"0-"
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
    """Reads what a program writes: digits, a minus and the decimal mark, with no zero in front."""
    offsets, content = parts_of(texts)
    used, lengths = content[offsets[0] : offsets[-1]], np.diff(offsets)
    is_expected = (used - np.uint8(_ZERO) < 10) | (used == ord(mark or "0")) | (used == _MINUS)
    if not is_expected.all():
        return None
    starts, ends = offsets[:-1], offsets[1:] - 1
    if texts.null_count:
        starts, ends = starts[lengths > 0], ends[lengths > 0]
    starts = np.minimum(starts + (content[starts] == _MINUS), ends)
    first, second = content[starts], content[np.minimum(starts + 1, ends)]
    has_leading_zero = (first == _ZERO) & (starts < ends) & (second >= _ZERO)
    if (has_leading_zero | (first < _ZERO) | (content[ends] < _ZERO)).any():
        return None
    if mark == ",":
        texts = with_decimal_points(texts)
    return _floats(texts) if mark else texts.cast(pa.int64())


def with_decimal_points(texts: pa.Array) -> pa.Array:
    """Makes each comma a point."""
    content = parts_of(texts)[1]
    pointed = pa.py_buffer(content + (content == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(",")))
    return pa.Array.from_buffers(
        pa.string(), len(texts), [*texts.buffers()[:2], pointed], offset=texts.offset
    )


def bare_number(mark: str, texts: pa.Array) -> pa.Array:
    """Leaves only the digits, the decimal mark, an exponent, and a minus in front."""
    signed = pc.replace_substring_regex(texts, r"^\x{2212}(.*)$|^\((.*)\)$|^(.*)-$", r"-\1\2\3")
    return pc.replace_substring_regex(signed, f"[^-0-9eE{mark}]", "")


def as_certain_fractions(texts: pa.Array, which: pa.Array) -> pa.Array:
    """Writes the stored number 1.234 as 1.234e0, which no decimal mark can make into a thousand and more."""
    return pc.if_else(which, pc.replace_substring_regex(texts, r"^(-?[0-9]+\.[0-9]+)$", r"\1e0"), texts)


def as_written(texts: pa.Array) -> pa.Array:
    """Undoes `as_certain_fractions`."""
    return pc.replace_substring_regex(texts, r"^(-?[0-9]+\.[0-9]+)e0$", r"\1")


def _number(mark: str, texts: pa.Array) -> pa.Array:
    bare = bare_number(mark, texts)
    if not mark:
        return bare.cast(pa.int64())
    floats = _floats(bare := pc.replace_substring(bare, ",", "."))
    may_be_out_of_range = pc.match_substring_regex(bare, "[eE]-?[3-9][0-9][0-9]")
    _require_every_digit(bare.filter(may_be_out_of_range), floats.filter(may_be_out_of_range))
    return floats


def _floats(texts: pa.Array) -> pa.Array:
    """Raises ArrowInvalid where a float would lose a digit. It holds any 15 of them."""
    floats = texts.cast(pa.float64())
    is_long = np.diff(parts_of(texts)[0]) > 15
    if is_long.any():
        long_texts, long_floats = texts.filter(mask_of(is_long)), floats.filter(mask_of(is_long))
        if pc.match_substring_regex(long_texts, "^-?[0-9]{16}").true_count:
            raise pa.ArrowInvalid  # an identifier, whose neighbours in other files would lose digits
        is_unsure = mask_of(~_rounds_to_its_text(long_texts, long_floats))
        _require_every_digit(long_texts.filter(is_unsure), long_floats.filter(is_unsure))
    return floats


def _rounds_to_its_text(texts: pa.Array, floats: pa.Array) -> Vector:
    """Finds the floats that surely give back their texts, where these have a few decimals and no exponent."""
    parts = pc.split_pattern(texts, ".").values
    if len(parts) != 2 * len(texts):
        return np.zeros(len(texts), bool)
    decimals = parts.take(pa.arange(1, len(parts), 2))
    counts = np.diff(parts_of(decimals)[0])
    if counts.max() > 13 or pc.ascii_is_decimal(decimals).false_count:
        return np.zeros(len(texts), bool)
    # The fraction is exact, and with 13 decimals the product is off by under 0.002.
    fractions = np.modf(np.abs(values_of(floats, np.float64)))[0] * 10.0**counts
    is_near: Vector = np.abs(fractions - values_of(decimals.cast(pa.int64()), np.int64)) < 0.49
    return is_near


def _require_every_digit(texts: pa.Array, floats: pa.Array) -> None:
    """Each float must give back its text's digits, when written briefly or with as many digits."""
    if not len(texts):
        return
    digits = _significant_digits(texts)
    differs = pc.not_equal(digits, _significant_digits(floats.cast(pa.string())))
    for written, value in zip(
        digits.filter(differs).to_pylist(), floats.filter(differs).to_pylist(), strict=True
    ):
        if not f"{abs(value):.{len(written) - 1}e}".startswith(f"{written[0]}.{written[1:]}e"):
            raise pa.ArrowInvalid


def _significant_digits(numbers: pa.Array) -> pa.Array:
    before_exponent = pc.list_slice(pc.split_pattern(pc.ascii_lower(numbers), "e"), 0, 1).flatten()
    return pc.ascii_trim(pc.replace_substring(before_exponent, ".", ""), "-0")


def _decimal(name: str, mark: str, grouping: str) -> Spelling:
    whole = f"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:(?:{_SPACE}|[{grouping}])[0-9]{{3}})+)"
    fraction = f"{whole}?[{mark}][0-9]+(?:[eE][-+]?[0-9]{{1,3}})?|{whole}[eE][-+][0-9]{{1,3}}"
    pattern = rf"{_SIGN}{whole}|{_WITH_PLUS}|(?:{_SIGN}|\+)(?:{fraction})"
    # As accountants write a negative amount. Without decimals, 67- is more likely an age group.
    pattern += rf"|\({whole}[{mark}][0-9]+\)|{whole}[{mark}][0-9]+-"
    return Spelling(name, pa.float64(), pattern, partial(_number, mark), partial(_plain_numbers, mark))


def _integer(name: str, grouping: str) -> Spelling:
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{_SPACE}{grouping})[0-9]{{3}})+"
    pattern = f"{_SIGN}(?:0|[1-9][0-9]*|{grouped})|{_WITH_PLUS}"
    return Spelling(name, pa.int64(), pattern, partial(_number, ""), partial(_plain_numbers, ""))


def _iso(kind: pa.DataType, texts: pa.Array) -> pa.Array | None:
    """Arrow also reads an hour with no minutes, which the pattern does not."""
    has_bare_hour = (np.diff(parts_of(texts)[0]) == len("2026-01-31T09")).any()
    return None if has_bare_hour else texts.cast(kind)


def _moments(pattern: str, kind: pa.DataType, year_cutoff: int | None, texts: pa.Array) -> pa.Array:
    """Rewrites each date as ISO 8601, which Arrow then checks against the calendar."""
    encoded = texts.dictionary_encode()
    parts = pc.extract_regex(encoded.dictionary, f"^{pattern}(?P<time>.*)$")
    year, month, day, clock = (pc.struct_field(parts, name) for name in ("y", "m", "d", "time"))
    for number, name in enumerate(_MONTHS if _NAME in pattern else (), 1):
        month = pc.replace_substring_regex(month, f"(?i)^{name}.*", str(number))
    if year_cutoff:
        years = values_of(year.cast(pa.int64()), np.int64)
        years = np.where(years < 100, full_years(years, year_cutoff), years)
        year = array_of(pa.int64(), years).cast(pa.string())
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


def _instants(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(texts, r"(\.[0-9]{6})[0-9]+", r"\1").cast(pa.timestamp("us", "UTC"))


TRUTH = Spelling("true or false", pa.bool_(), "(?i:true|false)", lambda texts: texts.cast(pa.bool_()))
INTEGER = _integer("whole", "")
# For a column with stored fractions. The text 2,500 among them could mean two things, so it is no number.
STORED = _decimal("as Python writes it", ".", " ")
STORED = STORED._replace(pattern=rf"{STORED.pattern}|-?[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+\.[0-9]+")
NUMBERS = {  # by decimal mark
    ".": (_integer("whole, with commas", "|,"), _decimal("decimal point", ".", ",")),
    ",": (_integer("whole, with points", "|[.]"), _decimal("decimal comma", ",", ".")),
}


def moments(day_first: bool | None, year_cutoff: int | None, joined: bool) -> list[Spelling]:
    """Lists the date spellings. `20260131` is one only if `joined`, and `31.01.26` only with a cutoff."""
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
