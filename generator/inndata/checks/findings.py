"""The one kind of result that every rule gives and every format shows."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Rule(NamedTuple):
    id: str
    severity: Severity
    reason: str

    def at(self, path: str, line: int | None, message: str, remedy: str, related: str = "") -> "Finding":
        return Finding(self, path, line, message, remedy, related)


class Finding(NamedTuple):
    rule: Rule
    path: str
    line: int | None  # None where the file or folder as a whole is meant
    message: str
    remedy: str
    related: str = ""  # another file or folder that it concerns
    excerpt: str = ""

    @property
    def is_error(self) -> bool:
        return self.rule.severity == "error"


def quoted(text: object) -> str:
    """A user's text, short enough to stand in a sentence."""
    text = str(text)
    return f"`{text}`" if len(text) <= 100 else f"`{text[:100]}...`"
