"""Patterns for file names, such as `lonn_{period}*.csv`.

`*`, `?` and `[...]` are those of fnmatch, so `*` matches `/` too. A word in braces is a named part.
`{period}` matches a period, and any other part matches the shortest text that fits, within one folder's or
file's name. Letter case is ignored.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase, translate
from functools import cache

from inndata.contract.periods import end_of_spelling, parse_period

PERIOD = "period"

Parts = dict[str, str]

_PART = r"\{[^\W\d]\w*\}"
_CHARACTER_SET = r"\[!?+\]?+[^\]]*\]"
_TOKEN = re.compile(rf"{_PART}|\*+|(?:(?!{_PART})(?:{_CHARACTER_SET}|[^*]))+")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


@cache
def _tokens(pattern: str) -> tuple[str, ...]:
    """Splits a pattern into named parts, stars, and the pieces of fixed length between them."""
    return tuple(_TOKEN.findall(_folded(pattern)))


@cache
def _part_name(token: str) -> str | None:
    return token[1:-1] if re.fullmatch(_PART, token) else None


@cache
def _fixed_piece(token: str) -> tuple[re.Pattern[str], int]:
    """A piece's regular expression, and how many characters it takes."""
    return re.compile(translate(token)), len(re.sub(_CHARACTER_SET, "?", token))


@cache
def part_names(pattern: str) -> tuple[str, ...]:
    """The names of the pattern's parts, in lower case. A name that stands twice is given twice."""
    return tuple(filter(None, map(_part_name, _tokens(pattern))))


def match(pattern: str, path: str, known: Mapping[str, str] | None = None) -> Parts | None:
    """The named parts of a path that fits the pattern, or None if it does not fit.

    The period is given in its standard spelling, and other parts in lower case. A part that is in `known`
    must have that value.
    """
    path, names = _folded(path), part_names(pattern)
    if not names:
        return {} if fnmatchcase(path, _folded(pattern)) else None
    tokens = _tokens(pattern)
    repeated = [name for name in names if names.count(name) > 1]
    dead_ends: set[tuple[object, ...]] = set()  # without these, many stars would take exponential time

    def match_from(index: int, start: int, parts: Parts) -> Parts | None:
        if index == len(tokens):
            return parts if start == len(path) else None
        state = (index, start, *map(parts.get, repeated))
        if state not in dead_ends:
            name = _part_name(tokens[index])
            for end, value in _ways_to_match(tokens, index, path, start):
                if name and parts.get(name, value) != value:
                    continue
                if found := match_from(index + 1, end, {**parts, name: value} if name else parts):
                    return found
            dead_ends.add(state)
        return None

    return match_from(0, 0, {name: value for name, value in (known or {}).items() if name in names})


def first_match(candidates: Iterable[str], path: str) -> Parts | None:
    """The named parts by the first of several patterns that fits, or None if none does."""
    return next((parts for pattern in candidates if (parts := match(pattern, path)) is not None), None)


def _ways_to_match(tokens: tuple[str, ...], index: int, path: str, start: int) -> Iterator[tuple[int, str]]:
    """Each place where a token that begins at `start` can end, with its value if it is a named part."""
    token = tokens[index]
    name = _part_name(token)
    if name == PERIOD:
        is_before_star = "".join(tokens[index + 1 :]).startswith("*")
        yield from _periods_at(path, start, only_longest=is_before_star)
    elif name:
        longest = path[start:].partition("/")[0]
        yield from ((start + length, longest[:length]) for length in range(1, len(longest) + 1))
    elif token.startswith("*"):
        yield from ((end, "") for end in range(start, len(path) + 1))
    else:
        expression, length = _fixed_piece(token)
        if expression.match(path[start : start + length]):
            yield start + length, ""


def _periods_at(path: str, start: int, only_longest: bool) -> Iterator[tuple[int, str]]:
    """Before a star only the longest counts, or `2026-13` would pass as the year 2026."""
    longest = end_of_spelling(path, start)
    if longest is None or path[start - 1 : start].isdigit():
        return
    for end in [longest] if only_longest else range(longest, start, -1):
        if not path[end : end + 1].isdigit() and (period := parse_period(path[start:end])):
            yield end, str(period)


def filled(pattern: str, parts: Mapping[str, str]) -> str:
    """The pattern with these values in place of its named parts."""
    return re.sub(_PART, lambda found: parts.get(_folded(found[0][1:-1]), found[0]), pattern)
