"""Steps through a JSON text of any size. Python's own parser reads the values."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.columns import shown
from inndata.data.readers.raw import WHOLE

_SPACE = re.compile(r"[ \t\r\n]*")
_COMMA = re.compile(r"[ \t\r\n]*,[ \t\r\n]*")
_FIRST_KEY = re.compile(r'\{\s*"[^"]{0,200}"')
_LONGEST_TOKEN = 16  # a value that ends or fails this near the end of what is read may just be cut off
_CUTS_TO_TRY = 200


class TooLargeError(Exception):
    """The next value is longer than the caller will hold. It has not been passed."""


class _DuplicateKeyError(ValueError):
    def __init__(self, key: str) -> None:
        super().__init__(f"the key {shown(key)} stands twice in one object")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise _DuplicateKeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


# A fraction is kept as the bytes that spell it, since a float would lose digits.
_decode = json.JSONDecoder(object_pairs_hook=_object, parse_float=str.encode).raw_decode


class Scanner:
    """A "run" is several values in a row: members of a list, or values at the top, as in JSON Lines."""

    def __init__(self, stream: IO[str], path: str) -> None:
        self._stream, self._path = stream, path
        self._text, self._position = "", 0
        self._has_ended = False
        self._characters_above = 0

    @property
    def offset(self) -> int:
        return self._characters_above + self._position

    def read_ahead(self, size: int) -> None:
        """Makes sure that this many characters lie ahead, if the file has them."""
        lacking = size - (len(self._text) - self._position)
        if lacking > 0 and not self._has_ended:
            wanted = max(lacking, min(limits.BATCH_BYTES, 64 * limits.KIB))
            more = self._stream.read(wanted)
            self._has_ended = len(more) < wanted
            self._characters_above += self._position
            self._text, self._position = self._text[self._position :] + more, 0

    def peek(self) -> str:
        """The next character that is not space, or an empty text at the end of the file."""
        while True:
            self.read_ahead(1)
            self._position = _end_of_space(self._text, self._position)
            if self._position < len(self._text) or self._has_ended:
                return self._text[self._position : self._position + 1]

    def looks_like(self, pattern: re.Pattern[str]) -> bool:
        self.peek()
        self.read_ahead(limits.KIB)
        return bool(pattern.match(self._text, self._position))

    def goes_on_without(self, pattern: re.Pattern[str], size: int) -> bool:
        """Tells whether the file has `size` more characters, and the pattern is nowhere among them."""
        self.read_ahead(size)
        return not self._has_ended and not pattern.search(self._text, self._position)

    def take(self, *expected: str) -> str:
        found = self.peek()
        if found not in expected:
            raise self._not_json(f"Expecting {' or '.join(map(repr, expected))}", self._position)
        self._position += 1
        return found

    def advance(self, characters: int) -> None:
        self._position += characters

    def value(self, longest: int) -> Any:
        self.peek()
        while True:
            try:
                value, end = _decode(self._text, self._position)
                if end - self._position > longest:
                    raise TooLargeError
                if self._has_ended or end + _LONGEST_TOKEN < len(self._text):
                    self._position = end
                    return value
            except json.JSONDecodeError as error:
                is_cut = error.msg.startswith("Unterminated") or error.pos + _LONGEST_TOKEN >= len(self._text)
                if self._has_ended or not is_cut:
                    raise self._not_json(error.msg, error.pos) from None
            except ValueError as error:
                raise self._not_json(str(error), self._position) from None
            ahead = len(self._text) - self._position
            if ahead > longest + _LONGEST_TOKEN:
                raise TooLargeError
            self.read_ahead(min(4 * ahead, longest + _LONGEST_TOKEN + 1))

    def members(self) -> Iterator[str]:
        """Enters an object. The caller must pass the value of each key."""
        self.take("{")
        seen: set[str] = set()
        while self.peek() != "}" or seen:
            if self.peek() != '"':
                self.take('"')
            key = self.value(limits.RECORD_BYTES)
            if key in seen:
                raise self._not_json(str(_DuplicateKeyError(key)), self._position)
            seen.add(key)
            if len(seen) > limits.DOCUMENT_KEYS:
                raise TooLargeError
            self.take(":")
            yield key
            if self.take(",", "}") == "}":
                return
        self.take("}")

    def runs(self, in_list: bool) -> Iterator[None]:
        """Enters a list, or starts at the top. At each yield, the caller must pass one value or more."""
        if not in_list:
            while self.peek():
                yield
            return
        self.take("[")
        if self.peek() == "]":
            self.take("]")
            return
        while True:
            self.peek()
            yield
            if self.take(",", "]") == "]":
                return

    def values_ahead(self, in_list: bool, size: int) -> tuple[list[Any], int]:
        """The whole values within the next `size` characters, and their length. They are not passed.

        It stops before a value that is wrong, and leaves it to `value` to say what is wrong.
        """
        self.read_ahead(size + _LONGEST_TOKEN)
        text = self._text[self._position : self._position + size + _LONGEST_TOKEN]
        separator = (_COMMA if in_list else _SPACE).match
        values, start, length = [], 0, 0
        try:
            while True:
                value, end = _decode(text, start)
                if end > size:
                    break
                values.append(value)
                length = end
                if not (between := separator(text, end)):
                    break
                start = between.end()
        except ValueError:
            pass
        return values, length

    def likely_run(self, in_list: bool, size: int) -> str:
        """The text ahead, up to where an object seems to end. Only parsing it can tell whether one does."""
        self.read_ahead(size)
        text, start = self._text, self._position
        if not in_list:
            return text[start : max(text.rfind("\n", start, start + size), start)]
        opening = _FIRST_KEY.match(text, start)
        if not opening:
            return ""
        cut = start + size
        depth = _depth(text, start, cut)
        for _ in range(_CUTS_TO_TRY):
            previous, cut = cut, text.rfind(opening[0], start + 1, cut)
            if cut < 0:
                break
            depth -= _depth(text, cut, previous)
            comma = text.rfind(",", start, cut)
            if depth == 0 and comma > 0 and _end_of_space(text, comma + 1) == cut:
                return text[start:comma]
        return ""

    def likely_object(self, size: int) -> str:
        """The text ahead, up to the first `}` within `size` characters. It may stand in a string."""
        self.read_ahead(size)
        return self._text[self._position : self._text.find("}", self._position, self._position + size) + 1]

    def _not_json(self, cause: str, position: int) -> DataError:
        """Lines are counted only now, since that takes a tenth of the time that a good file needs."""
        if self._has_ended and position >= len(self._text.rstrip()):
            cause = "it ends too early"
        self._stream.seek(0)
        left, line = self._characters_above + position, 1
        while left and (text := self._stream.read(min(left, limits.MIB))):
            left, line = left - len(text), line + text.count("\n")
        remedy = f"{WHOLE} If it was, ask the supplier for standard JSON, with no comments or extra commas."
        return DataError.at(f"{self._path}, line {line}", f"this is not JSON ({cause}).", remedy)


def _end_of_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _depth(text: str, start: int, end: int) -> int:
    """How many more lists are opened than closed."""
    if text.find("[", start, end) < 0 and text.find("]", start, end) < 0:
        return 0
    return text.count("[", start, end) - text.count("]", start, end)
