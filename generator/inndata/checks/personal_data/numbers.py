"""Finds real identity numbers in a text, with the standard library alone.

Other numbers pass the checks by chance, as 3 in 100 bank accounts do. So the numbers are grouped by their
column and their spelling, and each group is judged by the share of it that is valid.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from inndata.contract import identity
from inndata.data.privacy.column_names import Meaning, meaning_of

_NUMBER = identity.finder(f"[0-9]{{12,}}|{identity.SPELLING}")
_FRACTION = re.compile(r"[0-9]+\.[0-9]+")
_EXPONENT = re.compile(r"[eE][+-][0-9]")
_HASH = r"(?i)\b(?:[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64})\b"
_LABEL = r"""<c r="([A-Z]+)[0-9]+"[^<]*<v>$|([^\W\d]+)(?:["']? ?[:=>] ?["']?| )$"""
_LABEL_LENGTH = 80
_SEPARATORS = ";\t|,"
_LONGEST_LINE = 20_000  # that is taken for a row of a table
_MOST_NUMBERS = 20_000  # in one text. A file of real data shows it long before that


class _Group(NamedTuple):
    column: str
    spelling: str  # "plain", "other", "fraction", or at the "edge" or "inside" of a longer run of digits
    offset: int = 0


def first_line_with_real_number(text: str) -> int | None:
    """Return the number of a line that holds a real identity number. A synthetic one does not count."""
    if not _NUMBER.search(text):
        return None
    text = re.sub(_HASH, lambda found: found[0] if found[0].isdigit() else "", text)
    groups: dict[_Group, dict[str, int]] = defaultdict(dict)
    for count, (group, digits, line) in enumerate(_numbers_in(text)):
        if count == _MOST_NUMBERS:
            break
        if not identity.is_synthetic(digits):
            groups[group].setdefault(digits, line)
    lines = []
    for group, numbers in groups.items():
        valid = [line for digits, line in numbers.items() if identity.is_identity_number(digits)]
        if valid and _is_beyond_chance(group, len(valid), len(numbers)):
            lines.append(valid[0])
    return min(lines, default=None)


def _is_beyond_chance(group: _Group, valid: int, total: int) -> bool:
    meaning = meaning_of(group.column)
    if meaning is Meaning.IDENTITY_NUMBER and group.spelling not in ("edge", "inside"):
        return True
    if meaning in (Meaning.ACCOUNT_NUMBER, Meaning.OTHER_NUMBER, Meaning.PHONE_NUMBER):
        return valid >= max(5, total / 2)
    if group.spelling == "plain":
        return valid >= total / 10
    return valid >= max(2 if group.spelling in ("inside", "fraction") else 1, total / 2)


def _numbers_in(text: str) -> Iterator[tuple[_Group, str, int]]:
    """Yield each run of eleven digits that may be an identity number, with its group and its line."""
    lines = text.splitlines()
    separator = max(_SEPARATORS, key=lines[0].count) if lines else ""
    header = lines[0].split(separator) if lines else []
    for line_number, line in enumerate(lines, 1):
        is_row = len(line) < _LONGEST_LINE and 0 < line.count(separator) == len(header) - 1
        for found in _NUMBER.finditer(line):
            spelt, start = found[1], found.start()
            before = line[max(0, start - _LABEL_LENGTH) : start]
            if label := re.search(_LABEL, before):
                column = label[1] or label[2]
            else:
                column = header[line.count(separator, 0, start)] if is_row else ""
            if re.search(r"[0-9]\.$", before) or _EXPONENT.match(line, found.end(1)):
                continue  # the decimals of a number
            if len(digits := identity.digits_of(spelt)) == 11:
                yield _Group(column, _kind_of_spelling(spelt, digits)), digits, line_number
            else:
                for offset, spelling in _places_in_run(digits):
                    place = offset if is_row else start + offset
                    yield _Group(column, spelling, place), digits[offset : offset + 11], line_number


def _kind_of_spelling(spelt: str, digits: str) -> str:
    if _FRACTION.fullmatch(spelt):
        return "fraction"
    return "plain" if len(spelt) <= 12 and re.sub("[^0-9]", "", spelt) == digits else "other"


def _places_in_run(digits: str) -> Iterator[tuple[int, str]]:
    """In fixed width, a number stands among other digits. Yield each place where one may start."""
    offsets = range(min(len(digits), _LONGEST_LINE) - 10)
    synthetic = [offset for offset in offsets if identity.is_synthetic(digits[offset : offset + 11])]
    overlapping = {offset + step for offset in synthetic for step in range(-10, 11)}
    for offset in offsets:
        # Digits that are partly those of a synthetic number need as much evidence as those in the middle.
        is_edge = offset in (0, len(digits) - 11) and offset not in overlapping
        yield offset, "edge" if is_edge else "inside"
