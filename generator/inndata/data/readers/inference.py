"""A column's type, from every cell in it. It is text unless all the cells say otherwise."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.reading import ReadingOptions
from inndata.data.readers.spellings import INTEGER, NUMBERS, TRUTH, Spelling, moments

# Its digits are a code: 47.110 is not 47.11, and one year's 4601 is the next year's 0301.
CODE_NAME = re.compile(
    r"(?i)..(nr|nummer|kode|code)$|^nace|(n(æ|ae)ring|(?<![a-z])nace|^sn|^kommune|^fylke|^zip)[0-9_]*$"
)

_MISSING = r"^(?:NA|N/A|n/a|NaN|nan|NULL|null|None|#N/A|#I/T|\\N|\.)$"  # but only among typed cells
_moments = cache(moments)


def spellings_for(name: str, options: ReadingOptions, is_date: bool) -> list[Spelling]:
    """The narrowest come first."""
    dates = _moments(options.day_first, options.year_cutoff, is_date)
    if is_date:
        return dates
    if CODE_NAME.search(name):
        return [TRUTH, INTEGER, *dates]
    wholes, decimals = zip(*(NUMBERS[mark] for mark in options.decimal or ".,"), strict=True)
    return [TRUTH, INTEGER, *wholes, *decimals, *dates]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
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
        self.misfit: Callable[[], int] | None = None  # finds the cell that made it text

    @property
    def spelling(self) -> Spelling | None:
        return self.spellings[0] if self.spellings and self._has_values else None

    def rule_out(self, unwanted: Collection[Spelling]) -> None:
        self.spellings = [own for own in self.spellings if own not in unwanted]
        if len(self._rivals()) < 2:
            self.doubt = None

    def _rivals(self) -> list[Spelling]:
        return [
            own for own in self.spellings if own is self.spellings[0] or not _widens(self.spellings[0], own)
        ]

    def read(self, texts: pa.Array) -> pa.Array:
        if self.spellings and texts.null_count < len(texts):
            if (
                self.spelling
                and len(self._rivals()) == 1
                and (values := self.spelling.read(texts)) is not None
            ):
                return values
            missing = pc.match_substring_regex(texts, _MISSING)
            cells = (
                pc.if_else(missing, pa.nulls(len(texts), pa.string()), texts) if missing.true_count else texts
            )
            if cells.null_count < len(cells):
                return texts if (values := self._narrowed(cells)) is None else values
        return pa.nulls(len(texts), self.spelling.type) if self.spelling else texts

    def _narrowed(self, cells: pa.Array) -> pa.Array | None:
        self._has_values = True
        first = cells.drop_null()[0].as_py()
        likely = [own for own in self.spellings if _compiled(own.pattern).fullmatch(first)]
        best: pa.Array | None = None
        self.spellings = []
        for own in likely:
            if best is not None and _widens(self.spellings[0], own):
                self.spellings.append(own)
            elif (values := own.read(cells)) is not None:
                self.spellings.append(own)
                if best is None:
                    best = values
                elif (differs := pc.not_equal(best, values)).true_count:
                    self.doubt = self.doubt or cells.filter(differs)[0].as_py()
        self.rule_out(())
        if best is None:
            self.misfit = partial(_misfit, cells, likely)
        return best


def _misfit(cells: pa.Array, likely: Sequence[Spelling]) -> int:
    """The first cell that no spelling gets past."""

    def is_read(count: int) -> bool:
        return cells[:count].null_count == count or any(own.read(cells[:count]) is not None for own in likely)

    return bisect_left(range(1, len(cells) + 1), True, key=lambda count: not is_read(count))
