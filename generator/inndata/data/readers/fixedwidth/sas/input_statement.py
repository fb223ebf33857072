"""SAS's INPUT statement: pointers, column ranges and informats, as fields."""

import re
from collections.abc import Collection, Iterator
from itertools import cycle
from typing import NamedTuple

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.readers.fixedwidth.fields import Condition, Field, Informat
from inndata.data.readers.fixedwidth.sas.proc_format import Formats
from inndata.data.readers.fixedwidth.sas.tokens import Statement

_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})")
_FIXED_ONLY = "Give each variable its columns, as in `kjonn $ 7-12`, or an informat, as in `kjonn $CHAR6.`"
_MOST_LINES = 1000

_Move = tuple[str, int]


class _Reading(NamedTuple):
    informat: Informat
    missing_codes: tuple[str, ...]


def numbered_names(statement: Statement) -> list[str]:
    """Takes one name, or those of `a1-a3`."""
    first = statement.expect("a variable's name", "name").text
    if statement.peek(1).kind != "name" or not statement.accept("-"):
        return [first]
    last = statement.take().text
    low, high = _NUMBERED.fullmatch(first), _NUMBERED.fullmatch(last)
    if not (low and high and low[1].upper() == high[1].upper()) or not (
        0 <= int(high[2]) - int(low[2]) < limits.COLUMNS
    ):
        raise statement.refusal(f"`{first}-{last}` is not a list of numbered names", "Write it as `a1-a3`.")
    return [f"{low[1]}{number:0{len(low[2])}}" for number in range(int(low[2]), int(high[2]) + 1)]


class InputStatement:
    """One INPUT, or several where each but the last ends in `@` and so holds the record for the next."""

    def __init__(self, formats: Formats) -> None:
        self._formats = formats
        self._line = self._column = 0
        self.lines = 1
        self.holds_record = True
        self.fields: dict[str, Field] = {}  # by their names in capitals

    def read(self, statement: Statement, texts: Collection[str]) -> None:
        """Adds a statement's fields. `texts` holds, in capitals, the variables that are already text."""
        self._statement, self._texts = statement, texts
        self.holds_record = False
        while statement:
            if statement.peek(1).kind == "end" and statement.accept("@"):
                self.holds_record = True
            elif move := self._pointer():
                self._move(move)
            elif statement.accept("("):
                self._group()
            else:
                self._variable()
        if not self.fields and not self.holds_record:
            raise statement.refusal("INPUT reads no variable", _FIXED_ONLY)

    def _pointer(self) -> _Move | None:
        statement = self._statement
        if statement.accept("/"):
            return "/", 1
        mark = statement.peek().word
        if not statement.accept("@", "@@", "+", "#"):
            return None
        is_bracketed = statement.accept("(")
        sign = -1 if statement.accept("-") else 1
        if mark == "@@" or statement.peek().kind != "number":
            raise statement.refusal(
                f"`{mark}` without a number makes the layout depend on the data",
                "Split the file by kind of record, and give each part a script with fixed positions.",
            )
        number = sign * statement.number()
        if is_bracketed:
            statement.expect(")")
        return mark, number

    def _move(self, move: _Move) -> None:
        mark, number = move
        if mark in "#/":
            self._line, self._column = (number - 1 if mark == "#" else self._line + 1), 0
            self.lines = max(self.lines, self._line + 1)
            if not 0 <= self._line < _MOST_LINES:
                raise self._statement.refusal(f"a record has 1 to {_MOST_LINES} lines", "Correct the script.")
        else:
            self._column = max(number - 1 if mark == "@" else self._column + number, 0)

    def _variable(self) -> None:
        statement = self._statement
        name = statement.expect("a variable's name", "name").text
        is_lenient = statement.accept("?", "??")
        is_text = statement.accept("$")
        is_lenient |= statement.accept("?", "??")
        if statement.peek().kind == "informat":
            self._add(name, self._informat(is_text), is_lenient)
            return
        if statement.peek().kind != "number":
            raise statement.refusal(f"{name} is read as list input, which is not fixed width", _FIXED_ONLY)
        first = last = statement.number()
        decimals = ""
        if statement.accept("-"):
            digits, _, decimals = statement.expect("a column", "number", "informat").text.partition(".")
            last = int(digits) if digits.isdecimal() and len(digits) < 10 else 0
        if statement.peek().kind == "decimals":
            decimals = statement.take().text[1:]
        if not 1 <= first <= last:
            raise statement.refusal(f"{name} has the columns {first} to {last}", "Count from 1, upwards.")
        self._column = first - 1
        dollar = "$" * (is_text or name.upper() in self._texts)
        self._add(name, self._parsed(f"{dollar}{last - first + 1}.{decimals}"), is_lenient)

    def _informat(self, is_text: bool) -> _Reading:
        return self._parsed("$" * is_text + self._statement.expect("an informat", "informat").text)

    def _parsed(self, text: str) -> _Reading:
        try:
            return _Reading(*self._formats.informat(text))
        except DataError:
            raise
        except ValueError as error:
            remedy = "Read the field as text, with `$CHAR` and its width, and convert it afterwards."
            raise self._statement.refusal(f"`{text[:40]}` {error}", remedy) from None

    def _group(self) -> None:
        """`(a1-a3) (2. +1)`: the informats are used in turn, until the names run out."""
        statement = self._statement
        names: list[str] = []
        while not statement.accept(")"):
            names += numbered_names(statement)
        statement.expect("(")
        items = list(self._items())
        if not any(isinstance(item, _Reading) for item in items):
            raise statement.refusal("the list of variables has no informat", _FIXED_ONLY)
        upcoming = cycle(items)
        for name in names:
            while not isinstance(item := next(upcoming), _Reading):
                self._move(item)
            self._add(name, item, False)

    def _items(self) -> Iterator[_Reading | _Move]:
        statement = self._statement
        while not statement.accept(")"):
            times = 1
            if statement.peek(1).word == "*":
                times = min(statement.number(), limits.COLUMNS)
                statement.take()
            yield from [self._pointer() or self._informat(statement.accept("$"))] * times
            statement.accept(",")

    def _add(self, name: str, reading: _Reading, is_lenient: bool) -> None:
        informat, codes = reading
        if name.upper() in self.fields:
            raise self._statement.refusal(f"{name} is read twice, and one value would be lost", "Rename one.")
        if informat.kind == "number" and name.upper() in self._texts:
            informat = Informat("text", "trim", informat.width)
        missing_if = (Condition("WRITTEN", codes),) if codes else ()
        field = Field(name, self._line, self._column, informat, is_lenient, missing_if=missing_if)
        self.fields[name.upper()] = field
        self._column = field.end
        if len(self.fields) > limits.COLUMNS or field.end * self.lines > limits.RECORD_BYTES:
            most = f"{limits.COLUMNS:,} variables and {limits.RECORD_BYTES:,} columns"
            raise self._statement.refusal(f"a record can have {most}", "Check the positions.")
