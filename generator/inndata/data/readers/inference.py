"""A column's type, from every cell in it. It is text unless all the cells say otherwise."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from inndata.config.reading import ReadingOptions
from inndata.data.core.arrays import largest_magnitude
from inndata.data.readers.spellings import INTEGER, NUMBERS, TRUTH, Spelling, moments
from inndata.data.values.missing import USUAL_MARKS, without_marks

# A column with such a name holds codes: 47.110 is not 47.11, and one year's 4601 is the next year's 0301.
CODE_NAME = re.compile(
    r"(?i)(..nr|..nummer|kode|code)$"
    r"|(^|[./])(nace[^./]*|(sn|kommune|fylke|zip)[0-9_]*)$"
    r"|(n(æ|ae)ring|(?<![a-z])nace)[0-9_]*$"
)

_moments = cache(moments)


def date_spellings(options: ReadingOptions, is_known_date: bool) -> list[Spelling]:
    return _moments(options.day_first, options.year_cutoff, is_known_date)


def spellings_for(name: str, options: ReadingOptions, decimal_marks: str) -> list[Spelling]:
    """The spellings that a column might have, with the narrowest first."""
    pairs = [] if CODE_NAME.search(name) else [NUMBERS[mark] for mark in decimal_marks]
    wholes, decimals = [whole for whole, _ in pairs], [decimal for _, decimal in pairs]
    return [TRUTH, INTEGER, *wholes, *decimals, *date_spellings(options, is_known_date=False)]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Python spells a character's number otherwise than Arrow does."""
    return re.compile(re.sub(r"\\x\{(\w+)\}", lambda found: chr(int(found[1], 16)), pattern))


def _widens(narrow: Spelling, wide: Spelling) -> bool:
    """Whether `wide` reads every cell that `narrow` does, and as the same value."""
    if narrow.type == pa.date32():
        return wide.name == narrow.name
    return any(wide in pair and narrow in (INTEGER, pair[0]) for pair in NUMBERS.values())


class Column:
    """Keeps the spellings that every cell so far has had."""

    def __init__(self, spellings: Sequence[Spelling]) -> None:
        self.spellings = list(spellings)
        self._has_values = False
        self.doubt: str | None = None  # a cell that two of the spellings read differently
        self.find_misfit: Callable[[], int] | None = None  # gives the row of the cell that made it text

    @property
    def spelling(self) -> Spelling | None:
        return self.spellings[0] if self.spellings and self._has_values else None

    def rule_out(self, unwanted: Collection[Spelling]) -> None:
        self.spellings = [spelling for spelling in self.spellings if spelling not in unwanted]
        if not self._has_rivals():
            self.doubt = None

    def _has_rivals(self) -> bool:
        """Whether another spelling is left that may read a cell differently."""
        return any(not _widens(self.spellings[0], other) for other in self.spellings[1:])

    def read(self, texts: pa.Array) -> pa.Array:
        """Returns the cells in the narrowest type that is left, with null for the usual missing marks."""
        values = self._read(texts)
        if values.type == pa.int64() and largest_magnitude(values) >= 10**15:  # a float would lose digits
            self.rule_out([spelling for spelling in self.spellings if spelling.type == pa.float64()])
        return values

    def _read(self, texts: pa.Array) -> pa.Array:
        if self.spellings and texts.null_count < len(texts):
            values = self.spelling.read(texts) if self.spelling and not self._has_rivals() else None
            if values is not None:
                return values
            cells = without_marks(texts, USUAL_MARKS)
            if cells.null_count < len(cells):
                return texts if (values := self._narrow(cells)) is None else values
        return pa.nulls(len(texts), self.spelling.type) if self.spelling else texts

    def _narrow(self, cells: pa.Array) -> pa.Array | None:
        self._has_values = True
        first = cells.drop_null()[0].as_py()
        likely = [spelling for spelling in self.spellings if _compiled(spelling.pattern).fullmatch(first)]
        best: pa.Array | None = None
        self.spellings = []
        for spelling in likely:
            if best is not None and _widens(self.spellings[0], spelling):
                self.spellings.append(spelling)
            elif (values := spelling.read(cells)) is not None:
                self.spellings.append(spelling)
                if best is None:
                    best = values
                elif (differs := pc.not_equal(best, values)).true_count:
                    self.doubt = self.doubt or cells.filter(differs)[0].as_py()
        self.rule_out(())
        if best is None:
            self.find_misfit = partial(_first_misfit, cells, likely)
        return best


def _first_misfit(cells: pa.Array, likely: Sequence[Spelling]) -> int:
    """Returns the row of the first cell that no spelling gets past."""

    def is_read(count: int) -> bool:
        top = cells[:count]
        return top.null_count == count or any(spelling.read(top) is not None for spelling in likely)

    return bisect_left(range(1, len(cells) + 1), True, key=lambda count: not is_read(count))
