"""SAS's IF statement, where all that it does is to make some values of one variable missing."""

from collections.abc import Callable, Mapping

from inndata.contract.errors import DataError
from inndata.data.readers.fixedwidth.fields import Condition, Field
from inndata.data.readers.fixedwidth.sas.tokens import Statement

_SYMBOLS = {"=": "EQ", "^=": "NE", "~=": "NE", "<": "LT", "<=": "LE", ">": "GT", ">=": "GE"}
_DEEPEST = 20


class IfStatement:
    """Reads a statement such as `IF age = 98 OR age = 99 THEN age = .;`, and refuses any other."""

    def __init__(self, statement: Statement, fields: Mapping[str, Field]) -> None:
        """`fields` holds those that INPUT has read so far, by their names in capitals."""
        self._statement, self._fields = statement, fields
        self._depth = 0
        self.variable = ""
        self.condition = self._alternatives()
        self._require(statement.accept("THEN"))
        if statement.accept("CALL"):
            self._require(statement.accept("MISSING") and statement.accept("("))
            self._take_variable()
            self._require(statement.accept(")"))
        else:
            self._take_variable()
            self._require(statement.accept("=") and statement.accept_missing_value())
        self._require(not statement)

    def _refusal(self) -> DataError:
        return self._statement.refusal(
            "this `IF` does more than make some values of one variable missing",
            "Take it out of the script, and make that change to the converted table.",
        )

    def _require(self, is_understood: bool) -> None:
        if not is_understood:
            raise self._refusal()

    def _take_variable(self) -> Field:
        name = self._statement.take().word
        self.variable = self.variable or name
        self._require(name == self.variable and name in self._fields)
        return self._fields[name]

    def _alternatives(self) -> Condition:
        return self._joined("OR", "|", lambda: self._joined("AND", "&", self._comparison))

    def _joined(self, word: str, symbol: str, read_part: Callable[[], Condition]) -> Condition:
        parts = [read_part()]
        while self._statement.accept(word, symbol):
            parts.append(read_part())
        return parts[0] if len(parts) == 1 else Condition(word, tuple(parts))

    def _comparison(self) -> Condition:
        statement = self._statement
        if statement.accept("("):
            self._depth += 1
            self._require(self._depth <= _DEEPEST)
            inside = self._alternatives()
            self._require(statement.accept(")"))
            self._depth -= 1
            return inside
        kind = self._take_variable().informat.kind
        test = statement.take().word
        if test != "=" and statement.accept("="):
            test += "="
        if test == "IN" and statement.accept("("):
            choices = [Condition("EQ", (self._value(kind),))]
            while not statement.accept(")"):
                statement.accept(",")
                choices.append(Condition("EQ", (self._value(kind),)))
            return Condition("OR", tuple(choices))
        test = _SYMBOLS.get(test, test)
        self._require(test in (("EQ", "NE") if kind == "text" else _SYMBOLS.values()))
        return Condition(test, (self._value(kind),))

    def _value(self, kind: str) -> str | float:
        if kind == "text" and self._statement.peek().kind == "string":
            return self._statement.take().text.rstrip(" ")
        if kind == "number" and (number := self._statement.signed_number()):
            return float(number)
        raise self._refusal()
