"""The ways in which text can spell a number."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.contract.errors import Advice
from inndata.data.core.arrays import Vector, flags_of, map_distinct, mask_of, parts_of, scalar_of
from inndata.data.values.parsing import (
    Doubt,
    DoubtError,
    Spelling,
    cast_or_none,
    first_row,
    matches,
    only_where,
)

_SIGN = r"[-\x{2212}]?"
_WITH_PLUS = r"\+(?:0|[1-9][0-9]{0,6})"  # with more digits, it is a telephone number
_ZERO, _MINUS = b"0-"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}'\x{2019}]"
_COMMA, _NINE = b",9"
_IN_DOUBT = r"[-+\x{2212}(]?[1-9][0-9]{0,2}[.,][0-9]{3}[-)]?"  # a fraction, or thousands
_WITH_EXPONENT = "[-+]?[0-9]*[.,]?[0-9]+[eE][-+]?[0-9]{1,3}"  # which never has thousands
_SAFE_DIGITS = 15  # every type of number holds this many
_SAY_WHICH = Advice('Say which is the decimal mark with the option {decimal}: "," or ".".')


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
        texts = _with_decimal_points(texts)
    return _floats(texts) if mark else texts.cast(pa.int64())


def _with_decimal_points(texts: pa.Array) -> pa.Array:
    """Makes each comma a point."""
    content = parts_of(texts)[1]
    pointed = pa.py_buffer(content + (content == ord(",")).view(np.uint8) * np.uint8(ord(".") - ord(",")))
    return pa.Array.from_buffers(
        pa.string(), len(texts), [*texts.buffers()[:2], pointed], offset=texts.offset
    )


def _bare_number(mark: str, texts: pa.Array) -> pa.Array:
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
    bare = _bare_number(mark, texts)
    if not mark:
        return bare.cast(pa.int64())
    floats = _floats(bare := pc.replace_substring(bare, ",", "."))
    may_be_out_of_range = pc.match_substring_regex(bare, "[eE]-?[3-9][0-9][0-9]")
    _require_every_digit(bare.filter(may_be_out_of_range), floats.filter(may_be_out_of_range))
    return floats


def _floats(texts: pa.Array) -> pa.Array:
    """Raises ArrowInvalid where a float would lose a digit. It holds any 15 of them."""
    floats = texts.cast(pa.float64())
    is_long = np.diff(parts_of(texts)[0]) > _SAFE_DIGITS
    if is_long.any():
        long_texts, long_floats = texts.filter(mask_of(is_long)), floats.filter(mask_of(is_long))
        if pc.match_substring_regex(long_texts, "^-?[0-9]{16}").true_count:
            raise pa.ArrowInvalid  # an identifier, whose neighbours in other files would lose digits
        _require_every_digit(long_texts, long_floats)
    return floats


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


INTEGER = _integer("whole", "")
# For a column with stored fractions. The text 2,500 among them could mean two things, so it is no number.
STORED = _decimal("as Python writes it", ".", " ")
STORED = STORED._replace(pattern=rf"{STORED.pattern}|-?[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+\.[0-9]+")
AS_STORED = ""  # in place of a decimal mark: the format has its own point, so numbers are spelt as STORED
NUMBERS = {  # by decimal mark
    ".": (_integer("whole, with commas", "|,"), _decimal("decimal point", ".", ",")),
    ",": (_integer("whole, with points", "|[.]"), _decimal("decimal comma", ",", ".")),
}
_DECLARED_PATTERNS = {  # by decimal mark. A declared number may also have zeros in front
    mark: rf"{NUMBERS[mark][1].pattern}|[-+]?[0-9]+(?:[{mark}][0-9]*)?" for mark in ".,"
}


@dataclass
class DecimalMarks:
    """What is known about the decimal mark in one pass over one table."""

    stated: str | None  # by the option `decimal`, or else `RawTable.own_decimal`
    implied: str | None  # by the file's format or its separator, for cells such as 1.234
    seen: set[str] = field(default_factory=set)  # in cells that can be read in only one way

    def contradiction(self) -> bool:
        return bool(self.seen - {self.implied})


class NumberReader:
    """Reads one batch of one column as a declared type."""

    def __init__(self, kind: pa.DataType, marks: DecimalMarks) -> None:
        self._kind, self._marks = kind, marks
        self._allowed = ".," if marks.stated is None else marks.stated or "."
        self.relied_on_implied_mark: Doubt | None = None  # the first such cell

    def read(self, texts: pa.Array) -> pa.Array:
        return self._from_bare(self._bare(texts))

    def read_plain(self, texts: pa.Array) -> pa.Array | None:
        """Reads what a program writes, with no regex. Returns None if any cell has more to it."""
        offsets, content = parts_of(texts)
        used, lengths = content[offsets[0] : offsets[-1]], np.diff(offsets)
        # The comma, the minus, the point and the slash stand just before the digits. Arrow refuses the slash.
        if not used.size or used.min() < _COMMA or used.max() > _NINE:
            return None
        counts = {mark: np.count_nonzero(used == ord(mark)) for mark in ".,"}
        mark = "".join(mark for mark, count in counts.items() if count)
        if mark and (self._kind == pa.int64() or len(mark) > 1 or mark not in self._allowed):
            return None
        if self._kind != pa.int64() and lengths.max() > _SAFE_DIGITS and not self._has_short_wholes(texts):
            return None
        if (
            values := cast_or_none(_with_decimal_points(texts) if mark == "," else texts, self._kind)
        ) is None:
            return None
        if mark and self._marks.stated is None:
            # Only a cell with three digits after its mark can be in doubt.
            is_likely = (content.take(offsets[1:] - 4, mode="clip") == ord(mark)) & (lengths >= 5)
            in_doubt = matches(only_where(texts, is_likely), _IN_DOUBT) if is_likely.any() else is_likely
            self._settle_doubts(texts, in_doubt)
            if counts[mark] > in_doubt.sum():
                self._marks.seen.add(mark)
        return values

    def _has_short_wholes(self, texts: pa.Array) -> bool:
        """A float may be written with many decimals, and is then still plain."""
        return self._kind == pa.float64() and not matches(texts, "-?[0-9]{16}.*").any()

    def _bare(self, texts: pa.Array) -> pa.Array:
        """Writes each number with only a minus, digits, a point and an exponent."""
        has_exponent = matches(texts, _WITH_EXPONENT)
        fits = {mark: matches(texts, _DECLARED_PATTERNS[mark]) & ~has_exponent for mark in self._allowed}
        if self._marks.stated is None:
            self._marks.seen.update(mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any())
            in_doubt = fits["."] & fits[","] & matches(texts, ".*[.,].*")
            self._settle_doubts(texts, in_doubt)
            fits["," if self._marks.implied == "." else "."] &= ~in_doubt
        elif self._marks.stated == AS_STORED:
            self._settle_doubts(texts, matches(texts, _IN_DOUBT) & ~matches(texts, STORED.pattern))
        spelt = [_bare_number(mark, only_where(texts, fits[mark])) for mark in self._allowed]
        return pc.replace_substring(pc.coalesce(self._with_exponents(texts, has_exponent), *spelt), ",", ".")

    def _with_exponents(self, texts: pa.Array, has_exponent: Vector) -> pa.Array:
        numbers = pc.ascii_ltrim(only_where(texts, has_exponent), "+")
        return numbers if self._kind == pa.float64() else map_distinct(numbers, _written_out)

    def _settle_doubts(self, texts: pa.Array, in_doubt: Vector) -> None:
        """A separator may show that 1.234 is a fraction. It never shows that it is a whole number."""
        if not in_doubt.any():
            return
        implied = None if self._kind == pa.int64() else self._marks.implied
        unsettled = in_doubt & ~flags_of(pc.match_substring(texts, implied)) if implied else in_doubt
        problem = "has three digits after a point or a comma, which can be decimals or thousands"
        if unsettled.any():
            raise DoubtError(Doubt(first_row(unsettled), problem, _SAY_WHICH))
        self.relied_on_implied_mark = Doubt(first_row(in_doubt), problem, _SAY_WHICH)

    def _from_bare(self, numbers: pa.Array) -> pa.Array:
        if self._kind == pa.float64():
            floats = numbers.cast(self._kind)
            # A float would change the last digits of so long a whole number.
            is_long = matches(numbers, "-?[0-9]{16,}(?:[.][0-9]*)?")
            limit = scalar_of(str(limits.EXACT_IN_A_FLOAT)).cast(self._kind)
            is_inexact = is_long & flags_of(pc.greater_equal(pc.abs(floats), limit))
            return only_where(floats, flags_of(pc.is_finite(floats)) & ~is_inexact)
        exact = pa.decimal128(19, 0) if self._kind == pa.int64() else self._kind
        # Zeros at either end say nothing, so they must not count against the type's digits.
        numbers = pc.replace_substring_regex(numbers, r"^(-?)0*([0-9]*)\.?([0-9]*?)0*$", r"\1+\2.\3")
        numbers = pc.replace_substring(pc.ascii_rtrim(numbers, "."), "+", "0")
        whole_digits = exact.precision - exact.scale
        numbers = only_where(
            numbers, matches(numbers, rf"-?0[0-9]{{0,{whole_digits}}}(?:\.[0-9]{{0,{exact.scale}}})?")
        )
        values = numbers.cast(exact)
        if self._kind != pa.int64():
            return values
        least, most = (scalar_of(str(end)).cast(exact) for end in (-(2**63), 2**63 - 1))
        fits = pc.and_(pc.greater_equal(values, least), pc.less_equal(values, most))
        return only_where(values, flags_of(fits)).cast(pa.int64())


def _written_out(text: str) -> str | None:
    """Writes 1e+05 as 100000. A spreadsheet's 1,58883E+10 has lost its last digits, so it is no number."""
    number = Decimal(text.replace(",", "."))
    is_rounded = re.search(r"[.,][0-9]+E\+[0-9]{2}", text) and int(number.as_tuple().exponent) > 0
    return None if is_rounded else f"{number:f}"
