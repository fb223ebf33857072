"""A column's `pattern`. It is checked here with Python's engine, and run with Arrow's, which is RE2."""

import re
import warnings

_PART = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)  # an escape, or a class in brackets
_NOT_IN_RE2 = re.compile(r"\(\?(?!:|P<|[ims]+[:)])|[*+?}]\+|\{,|\{[0-9,]*[0-9]{4}")
_ESCAPE_NOT_IN_RE2 = re.compile(r"\\[1-9ZNuU\x80-\U0010ffff]")
_LETTERS_AND_DIGITS = r"\pL\pN_"


def pattern_fault(pattern: str) -> str | None:
    """Tells why the pattern cannot be used, or returns None."""
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except (re.error, FutureWarning, OverflowError, RecursionError) as error:
        return f"is not a regular expression: {error}"
    escapes = re.findall(r"\\.", pattern)
    if _NOT_IN_RE2.search(_PART.sub("x", pattern)) or any(map(_ESCAPE_NOT_IN_RE2.match, escapes)):
        return "looks ahead or back, repeats 1,000 times or more, or uses something else that RE2 lacks"
    return None


def for_whole_cell(pattern: str) -> str:
    r"""Writes the pattern for RE2, in which `\w` alone would not match æ, ø or å."""

    def with_all_letters(part: re.Match[str]) -> str:
        if part[0].startswith("["):
            return re.sub(
                r"\\.", lambda found: _LETTERS_AND_DIGITS if found[0] == r"\w" else found[0], part[0]
            )
        return {r"\w": f"[{_LETTERS_AND_DIGITS}]", r"\W": f"[^{_LETTERS_AND_DIGITS}]"}.get(part[0], part[0])

    return f"^(?:{_PART.sub(with_all_letters, pattern)})$"
