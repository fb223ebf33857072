"""One declared table of one file, as batches of the rows that keep its rules."""

from typing import Any

import numpy as np
import pyarrow as pa

from inndata.config.tables.model import DeclaredTable
from inndata.contract.errors import DataError
from inndata.data.code_lists import code_list
from inndata.data.core.arrays import Vector, mask_of
from inndata.data.core.batches import Batches, StartOverError
from inndata.data.core.counts import Counts
from inndata.data.declared.column_reader import ColumnReader, ColumnResult
from inndata.data.declared.faults import Faults
from inndata.data.declared.schema import arrow_schema
from inndata.data.declared.source import CellSource, DeclaredBatch, path_beside
from inndata.data.declared.unique import RepeatedKeys
from inndata.data.values.numbers import DecimalMarks
from inndata.data.values.parsing import Doubt, DoubtError

_UNREADABLE = ("type", "codes", "required")  # the rules whose faults leave a cell with no value


class GoodRows:
    def __init__(self, source: Any, table: DeclaredTable, folder: str, returned_for: str) -> None:
        self.table, self.schema = table, arrow_schema(table)
        self.source = CellSource(source, table, folder, returned_for)
        self._readers = []
        for column, marks in zip(table.columns, self.source.marks, strict=True):
            codes = path_beside(folder, column.codes) if isinstance(column.codes, str) else column.codes
            listed = None if codes is None else code_list(codes)
            self._readers.append(ColumnReader(column, self.source.options, marks, listed))
        self._key_places = [self.schema.get_field_index(name) for name in table.key]
        self._keys = RepeatedKeys()
        self._start_pass()

    def _start_pass(self) -> None:
        self.faults = Faults(self.table)
        self.rows = 0  # of data, good or bad
        self.counts = Counts()
        self._keys.start_pass()
        stated = self.source.options.decimal or (None if self.source.raw.has_local_numbers else ".")
        self._decimal_marks = DecimalMarks(stated, None)
        self._if_marks_disagree: DataError | None = None

    def batches(self, rows: Batches) -> Batches:
        """One pass over the file's rows. It raises StartOverError if it takes another."""
        self._start_pass()
        for cells in self.source.batches(rows, [reader.treatment for reader in self._readers]):
            self._decimal_marks.implied = self.source.implied_decimal_mark
            yield self._good_rows(self._results(cells))
        self.counts.update(self.source.raw.counts)
        if self._if_marks_disagree and self._decimal_marks.contradiction():
            raise self._if_marks_disagree
        if self._keys.needs_second_pass():
            raise StartOverError

    def _results(self, cells: DeclaredBatch) -> list[ColumnResult]:
        results = []
        for reader, column, unreadable in zip(self._readers, cells.columns, cells.unreadable, strict=True):
            try:
                results.append(reader.read(column, self._decimal_marks, unreadable))
            except DoubtError as error:
                raise self._refusal(error.doubt, reader.column.name) from None
        return results

    def _refusal(self, doubt: Doubt, column: str) -> DataError:
        place = self.source.raw.place(self.rows + doubt.row)
        return DataError.at(f"{place}, column {column}", f"the cell {doubt.problem}.", doubt.remedy)

    def _good_rows(self, results: list[ColumnResult]) -> pa.RecordBatch:
        batch = pa.RecordBatch.from_arrays([result.values for result in results], schema=self.schema)
        broken: list[tuple[str, str, Vector]] = []
        for column, result in zip(self.table.columns, results, strict=True):
            self.counts.update(result.counts)
            broken += [(column.name, rule, cells) for rule, cells in result.broken.items()]
            if result.relied_on_implied_mark and not self._if_marks_disagree:
                self._if_marks_disagree = self._refusal(result.relied_on_implied_mark, column.name)
        if (is_repeated := self._repeated_keys(results)) is not None and is_repeated.any():
            broken.append((", ".join(self.table.key), "key", is_repeated))
        for name, rule, cells in broken:
            self.faults.add(name, rule, self.rows, cells)
        self.rows += batch.num_rows
        if not broken:
            return batch
        is_bad = np.logical_or.reduce([cells for _, _, cells in broken])
        self.faults.bad_rows += int(is_bad.sum())
        return batch.filter(mask_of(~is_bad))

    def _repeated_keys(self, results: list[ColumnResult]) -> Vector | None:
        parts = [results[place] for place in self._key_places]
        if not parts or not len(parts[0].values):
            return None
        unreadable = [part.broken[rule] for part in parts for rule in _UNREADABLE if rule in part.broken]
        has_key = ~np.logical_or.reduce(unreadable) if unreadable else None
        return self._keys.find([part.values for part in parts], has_key)
