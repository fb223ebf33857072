"""Patterns for file names, such as `lonn_{period}*.csv`.

`*`, `?` and `[...]` are those of fnmatch, so `*` matches `/` too. A word in braces is a named part.
`{period}` matches a period, and any other part matches the shortest text that fits, within one folder's or
file's name. Letter case is ignored.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase, translate
from functools import cache, lru_cache
from typing import NamedTuple

from inndata.config.periods import (
    begins_before,
    end_of_spelling,
    goes_on_after,
    names_piece_of_year,
    parse_period,
)

PERIOD = "period"

Parts = dict[str, str]

_PART = r"\{[^\W\d]\w*\}"
_CHARACTER_SET = r"\[!?+\]?+[^\]]*\]"
_TOKEN = re.compile(rf"{_PART}|\*+|(?:(?!{_PART})(?:{_CHARACTER_SET}|[^*]))+")


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


class _Token(NamedTuple):
    """A named part, a star, or a piece of fixed length between those."""

    part: str = ""
    piece: re.Pattern[str] | None = None
    is_gap: bool = False  # the piece only parts two words

    @property
    def is_star(self) -> bool:
        return not (self.part or self.piece)


def _token(text: str) -> _Token:
    if re.fullmatch(_PART, text):
        return _Token(part=text[1:-1])
    if text.startswith("*"):
        return _Token()
    without_end_anchor = translate(text)[:-2]
    return _Token(piece=re.compile(without_end_anchor), is_gap=not text.strip("-_. "))


@cache
def _tokens(pattern: str) -> tuple[_Token, ...]:
    return tuple(map(_token, _TOKEN.findall(folded(pattern))))


@cache
def part_names(pattern: str) -> tuple[str, ...]:
    """The names of the pattern's parts, in lower case. A name that stands twice is given twice."""
    return tuple(token.part for token in _tokens(pattern) if token.part)


def part_named_by(text: str) -> str:
    """The name of the part if the text is nothing else, as `{kommune}` is, and otherwise the empty text."""
    return folded(text[1:-1]) if text.startswith("{") and re.fullmatch(_PART, text) else ""


def match(pattern: str, path: str, known: Mapping[str, str] | None = None) -> Parts | None:
    """The named parts of a path that fits the pattern, or None if it does not fit.

    The period is given in its standard spelling, and other parts in lower case. A part that is in `known`
    must have that value.
    """
    path, names = folded(path), part_names(pattern)
    if not names:
        return {} if fnmatchcase(path, folded(pattern)) else None
    tokens = _tokens(pattern)
    dead_ends: set[tuple[object, ...]] = set()  # without these, many stars would take exponential time

    def match_from(index: int, start: int, parts: Parts) -> Parts | None:
        while index < len(tokens) and (piece := tokens[index].piece):
            if (fitting := piece.match(path, start)) is None:
                return None
            index, start = index + 1, fitting.end()
        if index == len(tokens):
            return parts if start == len(path) else None
        state = (index, start, *map(parts.get, _repeated_names(pattern)))
        if state not in dead_ends:
            name = tokens[index].part
            following = tokens[index + 1] if index + 1 < len(tokens) else None
            for end, value in _ways_to_match(name, following, path, start):
                if name and parts.get(name, value) != value:
                    continue
                if name == PERIOD and _leaves_some_to_a_star(pattern, index, path, start, end):
                    continue
                if found := match_from(index + 1, end, {**parts, name: value} if name else parts):
                    return found
            dead_ends.add(state)
        return None

    return match_from(0, 0, {name: known[name] for name in names if name in known} if known else {})


@cache
def _repeated_names(pattern: str) -> tuple[str, ...]:
    names = part_names(pattern)
    return tuple(name for name in names if names.count(name) > 1)


# Each file's name is read many times, by the ledger's steps and by the tables' records.
_remembered_match = lru_cache(maxsize=10_000)(match)


def first_match(candidates: Iterable[str], path: str) -> Parts | None:
    """The named parts by the first of several patterns that fits, or None if none does."""
    for pattern in candidates:
        if (parts := _remembered_match(pattern, path)) is not None:
            return dict(parts)
    return None


def _ways_to_match(part: str, following: _Token | None, path: str, start: int) -> Iterator[tuple[int, str]]:
    """Each place where a named part or a star that begins at `start` can end, with the part's value."""
    if part == PERIOD:
        longest = end_of_spelling(path, start)
        if longest is None or path[start - 1 : start].isdigit():
            return
        for end in range(longest, start, -1):
            if not path[end : end + 1].isdigit() and (period := _standard_period(path[start:end])):
                yield end, period
        return
    slash = path.find("/", start) if part else -1
    end, last = start + 1 if part else start, len(path) if slash < 0 else slash
    while end <= last:
        if following and following.piece:  # go straight to the next place where it stands
            found = following.piece.search(path, end)
            if found is None or (end := found.start()) > last:
                return
        yield end, path[start:end]
        end += 1


def _leaves_some_to_a_star(pattern: str, index: int, path: str, start: int, end: int) -> bool:
    """Whether a star would take a piece of the period's spelling. Two periods would then be read as one."""

    def meets_star(neighbours: Iterable[_Token]) -> bool:
        return next((token.is_star for token in neighbours if not token.is_gap), False)

    def drops_piece(side: Sequence[_Token], text: str) -> bool:
        """As in `2026_lonn_mnd01`. A named part on that side may take it, and the pattern may spell it."""
        has_only_stars = any(token.is_star for token in side) and not any(token.part for token in side)
        return has_only_stars and names_piece_of_year(text) and not names_piece_of_year(folded(pattern))

    before, after = _tokens(pattern)[:index], _tokens(pattern)[index + 1 :]
    is_year = re.fullmatch("[0-9]{4}", path[start:end])
    if is_year and (drops_piece(before, path[:start]) or drops_piece(after, path[end:])):
        return True
    return (meets_star(after) and goes_on_after(path, start, end)) or (
        meets_star(reversed(before)) and begins_before(path, start, end)
    )


@lru_cache(maxsize=10_000)
def _standard_period(text: str) -> str | None:
    period = parse_period(text)
    return str(period) if period else None


def filled(pattern: str, parts: Mapping[str, str]) -> str:
    """The pattern with these values in place of its named parts."""
    return re.sub(_PART, lambda found: parts.get(folded(found[0][1:-1]), found[0]), pattern)


class FixedStart(NamedTuple):
    text: str  # in lower case
    is_whole: bool


def fixed_start(pattern: str, parts: Mapping[str, str]) -> FixedStart:
    """What every path begins with that fits the pattern with these parts. A period has many spellings."""
    fixed = re.split(r"[*?[]", folded(pattern))[0]
    for found in re.finditer(_PART, fixed):
        if found[0][1:-1] not in parts.keys() - {PERIOD}:
            return FixedStart(filled(fixed[: found.start()], parts), False)
    return FixedStart(filled(fixed, parts), fixed == folded(pattern))
