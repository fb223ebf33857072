"""PROC FORMAT: labels for values, and informats that read some codes as missing."""

import re
from typing import NamedTuple

from inndata.contract.errors import DataError
from inndata.data.readers.fixedwidth.fields import Informat, informat_of
from inndata.data.readers.fixedwidth.sas.tokens import Statement


class DefinedInformat(NamedTuple):
    """What INVALUE defines: the codes that are missing, and how all other cells are read."""

    missing_codes: tuple[str, ...]
    other: Informat | None
    width: int  # 0 if the script does not settle it


class Formats:
    def __init__(self) -> None:
        self.value_labels: dict[str, dict[str, str]] = {}
        # An informat that cannot be applied does no harm until INPUT uses it.
        self._informats: dict[str, DefinedInformat | DataError] = {}

    def read_value(self, statement: Statement) -> None:
        name = "$" * statement.accept("$") + statement.take().word
        labels = self.value_labels[name] = {}
        _read_options(statement)
        # A long label may be divided into several strings. One of these marks shows the next code instead.
        after_a_code = ("=", ",", "-", "<") if name.startswith("$") else ("=", ",")
        codes = ""
        while statement:
            token = statement.take()
            if token.word != "=":
                codes += token.text
                continue
            label = statement.take().text
            while statement.peek().kind == "string" and statement.peek(1).word not in after_a_code:
                label += statement.take().text
            labels[codes], codes = label, ""

    def read_invalue(self, statement: Statement) -> None:
        name = "$" * statement.accept("$") + statement.take().word
        try:
            self._informats[name] = _defined_informat(statement, name)
        except DataError as refusal:
            self._informats[name] = refusal

    def informat(self, text: str) -> tuple[Informat, tuple[str, ...]]:
        """Gives an informat of SAS's or of the script's, and its missing codes. It fails as `informat_of`."""
        found = re.fullmatch(r"(.*?)([0-9]{0,7})\.([0-9]*)", text.upper())
        if found is None or (defined := self._informats.get(found[1])) is None:
            return informat_of(text), ()
        if isinstance(defined, DataError):
            raise defined
        width = int(found[2] or defined.width)
        if found[3] or (defined.other and width != defined.other.width):
            raise ValueError("has no width, or has another width or other decimals than its INVALUE")
        return defined.other or informat_of(f"{'$' * text.startswith('$')}{width}."), defined.missing_codes


def _read_options(statement: Statement) -> list[str]:
    words = []
    if statement.accept("("):
        while statement and not statement.accept(")"):
            words.append(statement.take().word)
    return words


def _defined_informat(statement: Statement, name: str) -> DefinedInformat:
    def refusal() -> DataError:
        return statement.refusal(
            f"the informat {name} does more than read some codes as missing",
            "Read the field as text, with `$CHAR` and its width, and convert it afterwards.",
        )

    options = " ".join(_read_options(statement))
    if re.search("UPCASE|FUZZ|REGEXP", options):
        raise refusal()
    codes: list[str] = []
    other = None
    while statement:
        if statement.accept("OTHER"):
            statement.expect("=")
            if not statement.accept("_SAME_") and not (other := _nested_informat(statement)):
                raise refusal()
            continue
        code = statement.take().text if statement.peek().kind == "string" else statement.signed_number()
        if code is None:
            raise refusal()
        codes.append(code.strip())
        if not statement.accept(",") and not (statement.accept("=") and statement.accept_missing_value()):
            raise refusal()
    if default := re.search("DEFAULT = ([0-9]{1,7})", options):
        return DefinedInformat(tuple(codes), other, int(default[1]))
    fits = other is not None and all(len(code) <= other.width for code in codes)
    return DefinedInformat(tuple(codes), other, other.width if other and fits else 0)


def _nested_informat(statement: Statement) -> Informat | None:
    """Reads `[5.2]`, which is also written `(|5.2|)`."""
    if not (statement.accept("[") or (statement.accept("(") and statement.accept("|"))):
        return None
    text = statement.take().text
    if not (statement.accept("]") or (statement.accept("|") and statement.accept(")"))):
        return None
    try:
        return informat_of(text)
    except ValueError:
        return None
