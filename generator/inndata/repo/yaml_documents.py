"""YAML with line numbers, in which every scalar stays the text that was typed.

YAML's own typing turns `0301` into 193 and `no` into false. Here the schema decides what is a number.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from inndata.contract import limits
from inndata.contract.errors import InndataError

KeyPath = tuple[str | int, ...]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTE_IT = 'Put the value in quotes, as in "*.csv".'
_UNQUOTED_PART = re.compile(rb"""^[^"'#]*\{[\w,]+\}""")  # as in [lonn_{period}.csv] and [0-9]{9}


class Document(NamedTuple):
    path: str
    data: Any
    lines: dict[KeyPath, int]
    repeated: list[tuple[str, int, int]]  # a key, its line, and the line where it first stood

    def line(self, *keys: str | int) -> int:
        """Return the line of a value. If the value is absent, return that of its nearest parent."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return self.lines.get(keys, 1)


class DocumentError(InndataError):
    def __init__(self, line: int, problem: str, remedy: str) -> None:
        super().__init__(problem, remedy)
        self.place = f"line {line}"
        self.line = line


def parse_document(path: str, content: bytes) -> Document:
    try:
        return _DocumentBuilder(path, yaml.parse(content, _LOADER)).build()
    except yaml.reader.ReaderError as error:
        raise DocumentError(
            content.count(b"\n", 0, error.position) + 1,
            f"The file is not UTF-8 text ({error.reason}).",
            "Save it as plain text with the encoding UTF-8.",
        ) from error
    except yaml.MarkedYAMLError as error:
        raise _explain_syntax_error(error, content) from error


def _explain_syntax_error(error: yaml.MarkedYAMLError, content: bytes) -> DocumentError:
    context = error.context or ""
    # An unclosed quote or a missing colon is noticed further down than where it is.
    noticed_later = ("scanning" in context or "flow" in context) and "tab" not in (error.problem or "")
    mark = error.context_mark if noticed_later else error.problem_mark
    lines = content.splitlines() or [b""]
    index = min(mark.line if mark else 0, len(lines) - 1)
    if "alias" in context:
        remedy = _QUOTE_IT
    elif any(b"\t" in line for line in lines[index : index + 2]):
        remedy = "Indent with spaces: YAML does not allow tabs there."
    elif no_break_lines := _lines_with_no_break_space(lines):
        remedy = f"Line {no_break_lines[0]} holds a no-break space, as pasted text often does. Type it again."
    elif _UNQUOTED_PART.search(lines[index]):
        remedy = 'Put quotes around a value that has braces in it, as in ["lonn_{period}.csv"].'
    elif lines[index].startswith(b"```"):
        remedy = "Remove the lines of backticks: they are Markdown, copied along with the text."
    else:
        remedy = (
            "Write one `key: value` per line, with a space after the colon and matching indents. "
            "Close each quote and bracket, and quote a value that holds `: ` or starts with a symbol."
        )
    return DocumentError(index + 1, f"This is not valid YAML: {error.problem}.", remedy)


def _lines_with_no_break_space(lines: list[bytes]) -> list[int]:
    without_comments = (line.partition(b"#")[0] for line in lines)
    return [number for number, line in enumerate(without_comments, 1) if "\u00a0".encode() in line]


class _DocumentBuilder:
    """Works from the parser's events, so that it can stop at a limit without reading the rest."""

    def __init__(self, path: str, events: Iterator[Any]) -> None:
        self._events = events
        self._document = Document(path, None, {}, [])
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._value_count = 0

    def build(self) -> Document:
        data = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if data is not None and value is not None:
                    raise _error(event, "A second YAML document starts here.", "Remove the `---` above it.")
                data = data if value is None else value
        return self._document._replace(data={} if data is None else data)

    def _value(self, event: Any, keys: KeyPath) -> Any:
        self._document.lines.setdefault(keys, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _error(event, f"YAML reads `*{event.anchor}` as a reference.", _QUOTE_IT)
            value, size = self._anchors[event.anchor]
            self._count_values(event, size)
            return value
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _error(event, "YAML reads a value that starts with `!` as a tag.", _QUOTE_IT)
        if len(keys) > limits.YAML_DEPTH:
            raise _error(event, f"This is nested over {limits.YAML_DEPTH} levels deep.", "Flatten it.")
        before = self._value_count
        self._count_values(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*keys, index)) for index, item in enumerate(self._members())]
        else:
            value = self._mapping(keys)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._value_count - before)
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, keys: KeyPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._members():
            if not isinstance(event, yaml.ScalarEvent):
                raise _error(event, "A key must be a plain word.", f"Is this a value? {_QUOTE_IT}")
            key, line = event.value, event.start_mark.line + 1  # type: ignore[union-attr]
            first = self._document.lines.setdefault((*keys, key), line)
            if key in mapping:
                self._document.repeated.append((key, line, first))
            mapping.setdefault(key, self._value(next(self._events), (*keys, key)))
        if isinstance(mapping.get("<<"), dict):
            merged: dict[str, Any] = mapping.pop("<<")
            return merged | mapping
        return mapping

    def _count_values(self, event: Any, values: int) -> None:
        self._value_count += values
        if self._value_count > limits.YAML_VALUES:
            raise _error(event, f"The file holds over {limits.YAML_VALUES:,} values.", "Remove some.")


def _error(event: Any, problem: str, remedy: str) -> DocumentError:
    return DocumentError(event.start_mark.line + 1, problem, remedy)
