"""A rule, and the finding that it gives when a repo breaks it."""

from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Rule(NamedTuple):
    id: str
    severity: Severity
    reason: str

    def at(self, path: str, line: int | None, message: str, remedy: str, related: str = "") -> "Finding":
        """Make a finding of this rule at a file and a line."""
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
    """Put a user's text in backticks, cut short enough to stand in a sentence."""
    text = str(text)
    return f"`{text}`" if len(text) <= 100 else f"`{text[:100]}...`"
