"""The rules that rows have broken. Only places are kept, and never a value."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from inndata.config.tables.model import DeclaredColumn, DeclaredTable
from inndata.contract.errors import DataError, FinalError
from inndata.data.core.arrays import Vector

_RULES = ("type", "codes", "pattern", "minimum", "maximum", "required", "key")
_RANGES_IN_A_MESSAGE = 10
_LINES_IN_A_MESSAGE = 20


class Fault(NamedTuple):
    row: int  # among the rows of data, counted from 1
    column: str  # for the rule `key`, all its columns with commas between them
    rule: str


class Faults:
    """The full record for one table. It takes one bit a row, for each column and rule that is broken."""

    def __init__(self, table: DeclaredTable) -> None:
        self.table = table
        self.bad_rows = 0
        self._found: dict[tuple[str, str], list[tuple[int, Vector]]] = {}

    def add(self, column: str, rule: str, rows_before: int, is_broken: Vector) -> None:
        self._found.setdefault((column, rule), []).append((rows_before, np.packbits(is_broken)))

    def _kinds(self) -> list[tuple[str, str]]:
        """Each column with each rule that it breaks, in the order of the declaration."""
        places = {column.name: place for place, column in enumerate(self.table.columns)}
        return sorted(
            self._found, key=lambda kind: (kind[1] == "key", places.get(kind[0], 0), _RULES.index(kind[1]))
        )

    def _rows(self, column: str, rule: str) -> Vector:
        parts = self._found[column, rule]
        return np.concatenate([before + 1 + np.flatnonzero(np.unpackbits(bits)) for before, bits in parts])

    def __iter__(self) -> Iterator[Fault]:
        """Yields every fault, column by column."""
        for column, rule in self._kinds():
            yield from (Fault(int(row), column, rule) for row in self._rows(column, rule))

    def __bool__(self) -> bool:
        return bool(self._found)

    def as_record(self) -> list[dict[str, Any]]:
        """Gives every fault as JSON values, with the rows written as in "3, 7-9"."""
        record = []
        for column, rule in self._kinds():
            rows = self._rows(column, rule)
            record.append({"column": column, "rule": rule, "count": len(rows), "rows": _ranges(rows)[0]})
        return record

    def in_words(self, most_ranges: int | None = _RANGES_IN_A_MESSAGE) -> list[str]:
        """Gives one line for each column and rule."""
        columns = {column.name: column for column in self.table.columns}
        lines = []
        for column, rule in self._kinds():
            rows = self._rows(column, rule)
            ranges, rows_left = _ranges(rows, most_ranges)
            place = f"{'row' if len(rows) == 1 else 'rows'} {ranges}" + (
                f" and {rows_left:,} more" if rows_left else ""
            )
            meaning = "the same as in an earlier row" if rule == "key" else _meaning(columns[column], rule)
            lines.append(f"{place}, column {column}, rule `{rule}`: {meaning}")
        return lines


def _ranges(rows: Vector, most: int | None = None) -> tuple[str, int]:
    """Writes rising numbers as in "3, 7-9". Also returns how many of them there was no room for."""
    breaks = np.flatnonzero(np.diff(rows) > 1)
    firsts, lasts = rows[np.append(0, breaks + 1)][:most], rows[np.append(breaks, -1)][:most]
    pairs = zip(firsts.tolist(), lasts.tolist(), strict=True)
    text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
    return text, len(rows) - int((lasts - firsts + 1).sum())


def _meaning(column: DeclaredColumn, rule: str) -> str:
    types = {
        "integer": "not a whole number",
        "number": "not a number",
        "decimal": f"not a number with at most {column.decimals} decimals",
        "boolean": "not true or false",
        "date": "not a date",
        "datetime": "not a date with a time",
        "identity_number": "not a valid identity number",
    }
    return {
        "type": types.get(column.type, "a number that has lost digits, or not text"),
        "codes": "not among the codes",
        "pattern": f"does not match {column.pattern}",
        "minimum": f"below {column.minimum}",
        "maximum": f"above {column.maximum}",
        "required": "no value",
    }[rule]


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
            remedy = (
                "Rows are counted in the script's table, and not in the file. If the script has made these "
                "values, correct the script, and otherwise tell the supplier."
                if is_from_script
                else "Rows are counted from the first row of data. Send this list to the supplier."
            )
            remedy += (
                " If the values are right, change the column's rule, or list marks for no value in its "
                "`missing`. To set such rows aside and keep the rest, set `max_bad_rows`."
            )
        super().__init__(f"{place} is not as declared, so nothing was written. {tables}", remedy)
        self.place, self.cause = place, tables

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}"
