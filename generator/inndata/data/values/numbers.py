"""Text as numbers of a declared type. Each cell is read by itself, and one that is no such number is null."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.data.core.arrays import Vector, flags_of, map_distinct, parts_of, scalar_of
from inndata.data.readers.spellings import NUMBERS, bare_number, with_decimal_points
from inndata.data.values.parsing import Doubt, DoubtError, cast_or_none, first_row, matches, only_where

_COMMA, _NINE = b",9"
_IN_DOUBT = r"[-+\x{2212}(]?[1-9][0-9]{0,2}[.,][0-9]{3}[-)]?"  # a fraction, or thousands
_WITH_EXPONENT = "[-+]?[0-9]*[.,]?[0-9]+[eE][-+]?[0-9]{1,3}"  # which never has thousands
_SPELLINGS = {  # by decimal mark. A declared number may also have zeros in front
    mark: rf"{NUMBERS[mark][1].pattern}|[-+]?[0-9]+(?:[{mark}][0-9]*)?" for mark in ".,"
}
_SAFE_DIGITS = 15  # every type of number holds this many
_SAY_WHICH = 'Say which is the decimal mark with the option `decimal`: "," or ".".'


@dataclass
class DecimalMarks:
    """What is known about the decimal mark in one pass over one table."""

    stated: str | None  # by the option `decimal`
    implied: str | None  # by the file's format or its separator, for cells such as 1.234
    seen: set[str] = field(default_factory=set)  # in cells that can be read in only one way

    def contradiction(self) -> bool:
        return bool(self.seen - {self.implied})


class NumberReader:
    """Reads one batch of one column."""

    def __init__(self, kind: pa.DataType, marks: DecimalMarks) -> None:
        self._kind, self._marks = kind, marks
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
        if mark and (self._kind == pa.int64() or len(mark) > 1 or mark not in (self._marks.stated or ".,")):
            return None
        if self._kind != pa.int64() and lengths.max() > _SAFE_DIGITS and not self._has_short_wholes(texts):
            return None
        if (values := cast_or_none(with_decimal_points(texts) if mark == "," else texts, self._kind)) is None:
            return None
        if mark and not self._marks.stated:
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
        allowed = self._marks.stated or ".,"
        fits = {mark: matches(texts, _SPELLINGS[mark]) & ~has_exponent for mark in allowed}
        if not self._marks.stated:
            self._marks.seen.update(mark for mark, other in (".,", ",.") if (fits[mark] & ~fits[other]).any())
            in_doubt = fits["."] & fits[","] & matches(texts, ".*[.,].*")
            self._settle_doubts(texts, in_doubt)
            fits["," if self._marks.implied == "." else "."] &= ~in_doubt
        spelt = [bare_number(mark, only_where(texts, fits[mark])) for mark in allowed]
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
    is_rounded = re.search(r"[.,][0-9]+E\+", text) and int(number.as_tuple().exponent) > 0
    return None if is_rounded else f"{number:f}"
