"""One declared table of one file, as batches of the rows that keep its rules."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from inndata.config.patterns import PERIOD
from inndata.config.periods import parse_period
from inndata.config.tables.model import DeclaredTable
from inndata.contract.errors import DataError
from inndata.data.code_lists import code_list
from inndata.data.core.arrays import Vector, flags_of, mask_of
from inndata.data.core.batches import Batches, StartOverError
from inndata.data.core.counts import Counts
from inndata.data.declared.column_reader import ColumnReader, ColumnResult, TypedBatch
from inndata.data.declared.expected import CODE_FAULTS, expected_of
from inndata.data.declared.faults import BatchPlace, FaultKind, Faults
from inndata.data.declared.schema import arrow_schema
from inndata.data.declared.source import CellSource, DeclaredBatch, path_beside
from inndata.data.declared.unique import RepeatedKeys
from inndata.data.values.numbers import DecimalMarks
from inndata.data.values.parsing import Doubt, DoubtError

_UNREADABLE = ("type", *CODE_FAULTS, "required")  # the faults that leave a cell with no value


class GoodRows:
    def __init__(
        self,
        source: Any,
        table: DeclaredTable,
        folder: str,
        returned_for: str,
        parts: Mapping[str, str | None],
    ) -> None:
        """`parts` are those of the file's name."""
        self.table, self.schema = table, arrow_schema(table)
        self.source = CellSource(source, table, folder, returned_for, parts)
        self._period = parse_period(parts.get(PERIOD) or "")
        self._readers = []
        for column, marks in zip(table.columns, self.source.marks, strict=True):
            codes = path_beside(folder, column.codes) if isinstance(column.codes, str) else column.codes
            listed = None if codes is None else code_list(codes, self._period)
            if listed:
                listed.refuse_if_outdated()
            self._readers.append(ColumnReader(column, self.source.options, marks, listed))
        self._rules = None
        if table.rules:
            from inndata.data.declared.rules import RuleChecker  # DuckDB takes a while to load

            self._rules = RuleChecker(table, parts, self.source.raw.path)
        self._keys = RepeatedKeys()
        self._start_pass()

    def _start_pass(self) -> None:
        self.faults = Faults(self.table, self.source.raw)
        self.rows = 0  # of data, good or bad
        self.counts = Counts()
        self.local_times = {column.name for column in self.table.columns if column.time_zone}
        self.rule_counts = {rule: Counter(passes=0, failures=0, nulls=0) for rule in self.table.rules}
        self._keys.start_pass()
        self._decimal_marks = DecimalMarks(self.source.options.decimal or self.source.raw.own_decimal, None)
        self._if_marks_disagree: DataError | None = None

    def batches(self, rows: Batches) -> Batches:
        """One pass over the file's rows. It raises StartOverError if it takes another."""
        self._start_pass()
        typed: Iterator[TypedBatch] = map(
            self._typed, self.source.batches(rows, [reader.treatment for reader in self._readers])
        )
        yield from map(self._good_rows, self._rules.judged(typed, self.rule_counts) if self._rules else typed)
        self.counts.update(self.source.raw.counts)
        if self._if_marks_disagree and self._decimal_marks.contradiction():
            raise self._if_marks_disagree
        if self._keys.needs_second_pass():
            raise StartOverError

    def _typed(self, cells: DeclaredBatch) -> TypedBatch:
        self._decimal_marks.implied = self.source.implied_decimal_mark
        results = []
        for reader, column, unreadable in zip(self._readers, cells.columns, cells.unreadable, strict=True):
            try:
                is_unreadable = None if unreadable is None else flags_of(unreadable.is_valid())
                result = reader.read(column, self._decimal_marks, is_unreadable)
            except DoubtError as error:
                raise self._refusal(error.doubt, reader.column.name, cells.place) from None
            self.counts.update(result.counts)
            if result.has_own_zone:
                self.local_times.discard(reader.column.name)
            if (doubt := result.relied_on_implied_mark) and not self._if_marks_disagree:
                self._if_marks_disagree = self._refusal(doubt, reader.column.name, cells.place)
            results.append(result)
        values = pa.RecordBatch.from_arrays([result.values for result in results], schema=self.schema)
        unreadable_cells = {
            column.name: np.logical_or.reduce(marks)
            for column, result in zip(self.table.columns, results, strict=True)
            if (marks := [result.broken[cause] for cause in _UNREADABLE if cause in result.broken])
        }
        return TypedBatch(values, cells.place, unreadable_cells, list(self._note_columns(cells, results)))

    def _refusal(self, doubt: Doubt, column: str, batch: BatchPlace) -> DataError:
        place = self.source.place_of(batch, doubt.row)
        return DataError.at(f"{place}, column {column}", f"the cell {doubt.problem}.", doubt.remedy)

    def _good_rows(self, typed: TypedBatch) -> pa.RecordBatch:
        batch = typed.values
        self.rows += batch.num_rows
        # These cells are valid, and the form of a valid cell can tell its value, so none is kept.
        for kind, is_broken in typed.broken_rules.items():
            self.faults.add(kind, typed.place, is_broken)
        broken = [*typed.bad_cells, *self._note_repeated_keys(typed), *typed.broken_rules.values()]
        if not broken:
            return batch
        is_bad = np.logical_or.reduce(broken)
        self.faults.bad_rows += int(is_bad.sum())
        return batch.filter(mask_of(~is_bad))

    def _note_columns(self, cells: DeclaredBatch, results: list[ColumnResult]) -> Iterator[Vector]:
        """Adds to the faults, and yields the marks of the rows that have them."""
        for number, (column, result) in enumerate(zip(self.table.columns, results, strict=True)):
            for cause, is_broken in result.broken.items():
                expected = expected_of(column, cause, self._period)
                if column.named_part:
                    expected += f" as {column.from_[0]} in the file's name"
                rule = "codes" if cause in CODE_FAULTS else cause
                kind = FaultKind(column.name, rule, expected, cells.letters[number])
                self.faults.add(kind, cells.place, is_broken, cells=cells.as_in_file(number))
                yield is_broken

    def _note_repeated_keys(self, typed: TypedBatch) -> Iterator[Vector]:
        batch, place, unreadable, key = typed.values, typed.place, typed.unreadable, self.table.key
        if not key or not batch.num_rows:
            return
        lacks_key = [unreadable[name] for name in key if name in unreadable]
        has_key = ~np.logical_or.reduce(lacks_key) if lacks_key else None
        earlier_lines = self._keys.find([batch[name] for name in key], has_key, place.lines)
        if earlier_lines is not None and (is_repeated := earlier_lines > 0).any():
            kind = FaultKind(", ".join(key), "key", "each key once")
            self.faults.add(kind, place, is_repeated, earlier_lines=earlier_lines)
            yield is_repeated
