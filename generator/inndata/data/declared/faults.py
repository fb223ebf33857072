"""The rules that rows have broken, and where in the file. Only the form of a cell is kept."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from inndata.config.tables.model import BUILT_IN_RULES, DeclaredTable
from inndata.contract.errors import DataError, FinalError
from inndata.data.core.arrays import Vector
from inndata.data.core.columns import form_of
from inndata.data.readers.raw import RawTable

_RANGES_IN_A_MESSAGE = 10
_DETAILS_IN_A_MESSAGE = 3
_LINES_IN_A_MESSAGE = 20
# A table's kinds of fault share these, so that a report has a size that a processor can hold.
_MOST_RANGES = 100_000
_MOST_DETAILS = 2_000


class Fault(NamedTuple):
    row: int  # among the rows of data, counted from 1
    column: str  # for `key` and the table's own rules, all their columns with commas between them
    rule: str


class FaultKind(NamedTuple):
    column: str
    rule: str
    expected: str  # ends the sentence "Expected ..."
    letters: str = ""  # of the column in a sheet


class BatchPlace(NamedTuple):
    """Where a batch's rows are."""

    rows_before: int
    first_line: int
    offsets: Vector | None  # of each row's line from the first, unless they simply follow each other

    @classmethod
    def of(cls, rows_before: int, lines: Vector | None) -> "BatchPlace":
        """In a file that has no `lines`, the rows' own numbers stand in."""
        if lines is None or not len(lines):
            return cls(rows_before, rows_before + 1, None)
        has_gaps = lines[-1] - lines[0] >= len(lines)
        return cls(rows_before, int(lines[0]), (lines - lines[0]).astype(np.uint32) if has_gaps else None)

    def lines(self, rows: Vector) -> Vector:
        return self.first_line + (rows if self.offsets is None else self.offsets[rows].astype(np.int64))


@dataclass
class _Found:
    """The faults of one kind."""

    count: int = 0
    batches: list[tuple[BatchPlace, Vector]] = field(default_factory=list)  # each with a bit for each row
    details: list[str | int] = field(default_factory=list)  # of the first: a form, or a key's earlier line

    def rows(self) -> Iterator[Vector]:
        return (place.rows_before + 1 + np.flatnonzero(np.unpackbits(bits)) for place, bits in self.batches)

    def lines(self) -> Iterator[Vector]:
        return (place.lines(np.flatnonzero(np.unpackbits(bits))) for place, bits in self.batches)


class Faults:
    """The full record for one table. It takes one bit a row, for each column and rule that is broken."""

    def __init__(self, table: DeclaredTable, raw: RawTable) -> None:
        self.table, self._row_word = table, raw.row_word
        self.has_own_lines = raw.has_lines
        self.bad_rows = 0
        self._found: dict[FaultKind, _Found] = {}

    def add(
        self,
        kind: FaultKind,
        place: BatchPlace,
        is_broken: Vector,
        cells: pa.Array | None = None,
        earlier_lines: Vector | None = None,
    ) -> None:
        """`cells` and `earlier_lines` have an entry for each row of the batch."""
        found, rows = self._found.setdefault(kind, _Found()), np.flatnonzero(is_broken)
        found.count += len(rows)
        found.batches.append((place, np.packbits(is_broken)))
        first = rows[: max(self._share_of(_MOST_DETAILS) - len(found.details), 0)].tolist()
        if cells is not None:
            found.details += [_form_of_cell(cells, row) for row in first]
        elif earlier_lines is not None:
            found.details += earlier_lines[first].tolist()

    def _share_of(self, most: int) -> int:
        return max(most // len(self._found), _RANGES_IN_A_MESSAGE)

    def _in_order(self) -> list[tuple[FaultKind, _Found]]:
        """As in the declaration: each column with its rules, then the key, and then the table's rules."""
        columns = {column.name: place for place, column in enumerate(self.table.columns)}
        rules = [*BUILT_IN_RULES, *self.table.rules]

        def order(kind: FaultKind) -> tuple[int, int, str]:
            is_of_table = kind.rule == "key" or kind.rule in self.table.rules
            return (
                len(columns) if is_of_table else columns[kind.column],
                rules.index(kind.rule),
                kind.expected,
            )

        return [(kind, self._found[kind]) for kind in sorted(self._found, key=order)]

    def __iter__(self) -> Iterator[Fault]:
        """Yields every fault, column by column."""
        for kind, found in self._in_order():
            yield from (Fault(row, kind.column, kind.rule) for rows in found.rows() for row in rows.tolist())

    def __bool__(self) -> bool:
        return bool(self._found)

    @property
    def has_forms(self) -> bool:
        details = (detail for found in self._found.values() for detail in found.details)
        return any(isinstance(detail, str) and detail for detail in details)

    def as_record(self) -> list[dict[str, Any]]:
        """Gives each kind of fault as JSON values, with the rows of data written as in "3, 7-9"."""
        return [
            {"column": kind.column, "rule": kind.rule, "count": found.count}
            | {"rows": _ranges(found.rows(), self._share_of(_MOST_RANGES))[0]}
            for kind, found in self._in_order()
        ]

    def as_report(self) -> list[dict[str, Any]]:
        """Adds what the supplier needs to the record."""
        return [
            record
            | {
                "expected": kind.expected,
                "places": self._places(kind, found, self._share_of(_MOST_RANGES)),
                "examples": list(islice(self._examples(kind, found), self._share_of(_MOST_DETAILS))),
            }
            for record, (kind, found) in zip(self.as_record(), self._in_order(), strict=True)
        ]

    def _places(self, kind: FaultKind, found: _Found, most_ranges: int) -> str:
        ranges, listed = _ranges(found.lines(), most_ranges, kind.letters)
        word = ("cell" if kind.letters else self._row_word) + ("s" if found.count > 1 else "")
        return f"{word} {ranges}" + (f" and {found.count - listed:,} more" if found.count > listed else "")

    def _examples(self, kind: FaultKind, found: _Found) -> Iterator[dict[str, str]]:
        lines = (line for lines in found.lines() for line in lines.tolist())
        for detail, line in zip(found.details, lines, strict=False):
            place = f"cell {kind.letters}{line}" if kind.letters else f"{self._row_word} {line}"
            if isinstance(detail, str):
                yield {"place": place, "form": detail}
            else:
                yield {"place": place, "repeats": f"{self._row_word} {detail}"}

    def in_words(self, most_ranges: int = _RANGES_IN_A_MESSAGE) -> list[str]:
        """Gives one line for each kind of fault."""
        return [
            f"{self._places(kind, found, most_ranges)}{kind.column and f', column {kind.column}'}, "
            f"rule `{kind.rule}`: expected {kind.expected}{_what_came(list(self._examples(kind, found)))}"
            for kind, found in self._in_order()
        ]


def _form_of_cell(cells: pa.Array, row: int) -> str:
    try:
        cell = cells[row].as_py()
    except (ValueError, OverflowError):  # such as a stored time that Python cannot hold
        return ""
    return "" if cell is None else form_of(str(cell).strip())


def _what_came(examples: Sequence[Mapping[str, str]]) -> str:
    forms = dict.fromkeys(repr(each["form"]) for each in examples if each.get("form"))
    repeats = (f"{each['place']} repeats {each['repeats']}" for each in examples if "repeats" in each)
    told = list(forms or repeats)
    if not told:
        return ""
    first = told[:_DETAILS_IN_A_MESSAGE]
    lead = f"got the form{'s' if len(first) > 1 else ''} " if forms else ""
    return f", but {lead}{', '.join(first)}{' and so on' if len(told) > len(first) else ''}"


def _ranges(batches: Iterable[Vector], most: int, letters: str = "") -> tuple[str, int]:
    """Writes rising numbers as in "3, 7-9". Also returns how many of them there was room for."""
    ranges: list[list[int]] = []
    for numbers in batches:
        breaks = np.flatnonzero(np.diff(numbers) > 1)[: most + 1]
        firsts, lasts = numbers[np.append(0, breaks + 1)], numbers[np.append(breaks, -1)]
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
            if ranges and ranges[-1][1] + 1 == first:
                ranges[-1][1] = last
            else:
                ranges.append([first, last])
        if len(ranges) > most:
            break
    del ranges[most:]
    text = ", ".join("-".join(f"{letters}{end}" for end in dict.fromkeys(ends)) for ends in ranges)
    return text, sum(last - first + 1 for first, last in ranges)


class RefusedFileError(FinalError, DataError):
    """A file is not as declared. A processor does not try it again."""


class Breach(NamedTuple):
    """One table of a file, with too many bad rows or too few good ones."""

    faults: Faults
    rows: int  # of data, good or bad

    @property
    def has_too_many_bad_rows(self) -> bool:
        return self.faults.bad_rows > self.faults.table.bad_rows_allowed(self.rows)

    @property
    def has_too_few_rows(self) -> bool:
        return self.rows - self.faults.bad_rows < (self.faults.table.min_rows or 0)

    def in_words(self) -> str:
        table, bad_rows = self.faults.table, self.faults.bad_rows
        causes = []
        if self.has_too_many_bad_rows:
            allowed = f", and `max_bad_rows` is {table.max_bad_rows}" if table.max_bad_rows else ""
            causes.append(f"faults in {bad_rows:,} of its {self.rows:,} rows{allowed}")
        if self.has_too_few_rows:
            causes.append(f"{self.rows - bad_rows:,} good rows, and `min_rows` is {table.min_rows:,}")
        lines = self.faults.in_words()
        if (hidden := len(lines) - _LINES_IN_A_MESSAGE) > 0:
            lines[_LINES_IN_A_MESSAGE:] = [f"and {hidden:,} more, which are in the log"]
        return "\n  ".join(
            [f"The table {table.name} has {'; and '.join(causes)}{':' if lines else '.'}", *lines]
        )


def remedy_for_lost_rows(is_from_script: bool) -> str:
    if is_from_script:
        return "Check that the script keeps the rows that it should."
    return "Ask the supplier for the whole file."


class BrokenRulesError(RefusedFileError):
    """`faults` is the full record, by table."""

    def __init__(self, place: str, breaches: Sequence[Breach], is_from_script: bool) -> None:
        self.faults = {breach.faults.table.name: breach.faults for breach in breaches}
        tables = "\n".join(breach.in_words() for breach in breaches)
        if not any(breach.has_too_many_bad_rows for breach in breaches):
            remedy = f"{remedy_for_lost_rows(is_from_script)} If it may have so few rows, lower `min_rows`."
        else:
            remedy = "Send this list to the supplier."
            if is_from_script:
                remedy = (
                    "Rows are counted in the script's table, and not in the file. If the script has made "
                    "these values, correct the script, and otherwise tell the supplier."
                )
            elif not all(faults.has_own_lines for faults in self.faults.values()):
                remedy = f"Rows are counted from the first row of data. {remedy}"
            if any(faults.has_forms for faults in self.faults.values()):
                remedy += (
                    " A form has 9 for a digit and x for a letter. If the values are right, change the rule, "
                    "or list marks for no value in the column's `missing`."
                )
            else:
                remedy += " If the values are right, change the rule."
            remedy += " To set such rows aside and keep the rest, set `max_bad_rows`."
        super().__init__(f"{place} is not as declared, so nothing was written. {tables}", remedy)
        self.place, self.cause = place, tables

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}"
