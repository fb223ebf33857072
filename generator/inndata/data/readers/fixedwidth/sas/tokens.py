"""A SAS program as statements of tokens, without its comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inndata.contract.errors import DataError

_TOKEN = re.compile(
    r"""
      (?P<skip>     [\s\x1a]+ | /\*.*?\*/ )
    | (?P<literal>  (?:'(?:[^']|'')*+' | "(?:[^"]|"")*+") [nN]\b )
    | (?P<string>   '(?:[^']|'')*+' | "(?:[^"]|"")*+" )
    | (?P<informat> \$\w*+\.\d* | \w++\.\d* )
    | (?P<decimals> \.\d+ )
    | (?P<number>   [0-9]+(?!\w) )
    | (?P<name>     \w+ )
    | (?P<unclosed> ['"] | /\* )
    | (?P<mark>     @@ | \?\? | -- | . )
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(r"(?:%?\*|(?i:comment)\b(?!\s*=))[^;]*;?")
_DATA_LINES = ("CARDS", "DATALINES", "LINES")


class Token(NamedTuple):
    kind: str
    text: str
    line: int

    @property
    def word(self) -> str:
        """The text to compare with. SAS ignores letter case, and a string is never a keyword."""
        return "" if self.kind == "string" else self.text.upper()


class Statement:
    """Tokens that are taken from the front."""

    def __init__(self, tokens: list[Token], origin: str) -> None:
        self._tokens = tokens
        self._at = 0
        self._origin = origin
        self._end = Token("end", ";", tokens[-1].line)

    def __bool__(self) -> bool:
        return self._at < len(self._tokens)

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[self._at + ahead] if self._at + ahead < len(self._tokens) else self._end

    def take(self) -> Token:
        self._at += 1
        return self.peek(-1)

    def accept(self, *words: str) -> bool:
        found = self.peek().word in words
        self._at += found
        return found

    def expect(self, what: str, *kinds: str) -> Token:
        """Takes the next token, which must be of one of the kinds, or be `what` itself."""
        token = self.take()
        if token.kind not in kinds and token.word != what:
            wanted = what if kinds else f"`{what}`"
            raise self.refusal(f"{wanted} was expected, not `{token.text[:40]}`", "Correct the script.")
        return token

    def number(self) -> int:
        text = self.expect("a number", "number").text
        if len(text) > 12:
            raise self.refusal("the number is too large", "Correct the script.")
        return int(text)

    def signed_number(self) -> str | None:
        """Takes a number such as `-9` or `99.5`, if one comes next."""
        sign = "-" if self.accept("-") else ""
        if self.peek().kind == "string" or not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", self.peek().text):
            return None
        return sign + self.take().text

    def accept_missing_value(self) -> bool:
        """Takes `.`, a special missing value such as `.A`, or blank text, if one comes next."""
        if self.peek().kind == "string" and not self.peek().text.strip():
            self.take()
            return True
        if not self.accept("."):
            return False
        if self.peek().kind == "name" and len(self.peek().text) == 1:
            self.take()
        return True

    def refusal(self, cause: str, remedy: str) -> DataError:
        """Makes an error that names the line of the token that was taken last."""
        return DataError.at(
            f"{self._origin}, line {self.peek(-1 if self._at else 0).line}", f"{cause}.", remedy
        )


def statements(script: str, origin: str) -> Iterator[Statement]:
    tokens: list[Token] = []
    at, line = 0, 1
    while at < len(script):
        # An apostrophe in a comment opens no string.
        found = (not tokens and _COMMENT.match(script, at)) or _TOKEN.match(script, at)
        assert found
        kind, text, end = found.lastgroup or "skip", found[0], found.end()
        if kind == "unclosed":
            raise DataError.at(f"{origin}, line {line}", f"the {text} here is never closed.", "Close it.")
        if kind in ("string", "literal"):
            quote = text[0]
            inside = text[1 : text.rindex(quote)].replace(2 * quote, quote)
            tokens.append(Token("name" if kind == "literal" else kind, inside, line))
        elif text == ";":
            if len(tokens) == 1 and tokens[0].word in _DATA_LINES:
                end = f"{script};".index(";", end)
            elif tokens:
                yield Statement(tokens, origin)
            tokens = []
        elif kind != "skip":
            tokens.append(Token(kind, text, line))
        line += script.count("\n", at, end)
        at = end
    if tokens:
        yield Statement(tokens, origin)
