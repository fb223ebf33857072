"""The patterns for `include` that the samples' names suggest. No digit of a name gets into them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from inndata.config.corrections import CORRECTED, REMARK_OR_COUNTER
from inndata.config.patterns import PERIOD, first_match
from inndata.config.periods import Period, split_at_period

_ENDING = re.compile(r"\.[a-z][a-z0-9]+(\.gz)?$", re.IGNORECASE)
_RANDOM_ID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|(?<![^\W_])(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{8,}(?![^\W_])"
)
# What only tells a later file of a delivery from an earlier one: a remark, a counter or a time of sending.
_SENT_AGAIN = re.compile(
    rf"(?:(?:^|[-_. (]+)(?:{REMARK_OR_COUNTER}"
    r"|20[0-9]{2}-?[01][0-9]-?[0-3][0-9](?:[-_T ]?[0-9]{4,6})?)\)?)+$",
    re.IGNORECASE,
)
_WORDS = re.compile(r"(?:[^\W\d]|[ .()-])*")  # with no digit, and no sign that means something in a pattern
_NUMBER = re.compile(r"[0-9](?:[^_ ]*[0-9])?")
_ID, _PERIOD = "\0", "\1"  # stand for the parts until they get their names
_EXAMPLE = "{id}_{period}*"  # with a `*` in place of `{id}`, all the suppliers would replace each other


class NamePatterns(NamedTuple):
    patterns: list[str]
    period: Period | None = None  # the earliest. Without one, the patterns are only an example


def guess_patterns(sample_names: Sequence[str]) -> NamePatterns:
    """Gives `sosial_{id}_{period}*.csv` for `sosial_1101_2026K1.csv`."""
    names = [unicodedata.normalize("NFC", name) for name in sample_names]
    endings = list(dict.fromkeys(_ending(name) for name in names))
    shapes, periods = zip(*(_shape(name.removesuffix(_ending(name))) for name in names), strict=True)
    shape = _common_shape(shapes)
    if shape is not None and _WORDS.fullmatch(shape.replace(_ID, "").replace(_PERIOD, "")):
        ends_in_number = all(each.endswith(_ID) for each in shapes)
        patterns = [pattern + ending for ending in endings for pattern in _patterns(shape, ends_in_number)]
        read = [(first_match(patterns, name) or {}).get(PERIOD) for name in names]
        differ_in_folder = len(set(names)) < len(names)  # which the patterns would not tell apart
        if all(periods) and read == list(map(str, periods)) and not differ_in_folder:
            return NamePatterns(patterns, min(periods))
    return NamePatterns([_EXAMPLE + ending for ending in endings])


def _ending(name: str) -> str:
    return found[0] if (found := _ENDING.search(name)) else ""


def _shape(stem: str) -> tuple[str, Period | None]:
    before, period, after = split_at_period(_RANDOM_ID.sub(_ID, stem))
    between, later, rest = split_at_period(after)
    if period and later and period.unit == "year" and later.unit != "day":  # 2020 is a municipality too
        before, period, after = before + _ID + between, later, rest
    before, after = _NUMBER.sub(_ID, before), _NUMBER.sub(_ID, _SENT_AGAIN.sub("", after))
    return re.sub(f"{_ID}+", _ID, before + (_PERIOD if period else "") + after), period


def _common_shape(shapes: Sequence[str]) -> str | None:
    """A word in which the names differ, such as `oslo` and `bergen`, names the supplier."""
    split = [re.split(f"([-_ .]+|{_PERIOD})", shape) for shape in shapes]
    if len(set(map(len, split))) > 1:
        return None
    return "".join(
        words[0] if len({word.lower() for word in words}) == 1 else _ID for words in zip(*split, strict=True)
    )


def _patterns(shape: str, ends_in_number: bool) -> list[str]:
    """A part takes the shortest text that fits, so a `*` right after it would leave it one character."""
    numbers = count(1)
    named = re.sub(_ID, lambda _: f"{{id{n}}}" if (n := next(numbers)) > 1 else "{id}", shape)
    named = named.replace(_PERIOD, f"{{{PERIOD}}}")
    if not shape.endswith(_ID):
        return [f"{named}*"]
    # After a word, more words may be part of the supplier's name, as in `Indre Fosen` and `Indre Østfold`.
    remarks = ("",) if ends_in_number else CORRECTED
    return [*(f"{named}[_ ]{remark}*" for remark in remarks), named]
