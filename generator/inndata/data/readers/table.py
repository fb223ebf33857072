"""Any supported file as typed batches."""

import re
from collections.abc import Callable, Collection
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import DataError
from inndata.data.arrays import parts_of
from inndata.data.columns import folded, shown
from inndata.data.parquet import Batches, WidenedError
from inndata.data.readers.inference import CODE_NAME, Column, spellings_for
from inndata.data.readers.raw import RawTable
from inndata.data.readers.spellings import INTEGER, NUMBERS, STORED, TRUTH

_SPACES = "\0 \t\r\n\u00a0\u202f\u200b\ufeff"
_TOTAL = re.compile(r"(?i)(grand )?total[ts]?:?|(total)?sum( totalt)?:?|i alt:?")
_NOT_QUOTED = [TRUTH, INTEGER, STORED, *NUMBERS["."], *NUMBERS[","]]


def trimmed(texts: pa.Array) -> pa.Array:
    """With no space at either end, and null where nothing else is left."""
    if texts.null_count == len(texts):
        return texts
    offsets, content = parts_of(texts)
    is_filled = offsets[1:] > offsets[:-1]
    if is_filled.sum() == len(texts) - texts.null_count:
        first, last = content[offsets[:-1][is_filled]], content[offsets[1:][is_filled] - 1]
        # These are the bytes with which one of the spaces begins or ends.
        if min(first.min(), last.min()) > 32 and not (
            _may(first, b"\xc2\xe2\xef") or _may(last, b"\xa0\xaf\x8b\xbf")
        ):
            return texts
    texts = pc.utf8_trim(texts, _SPACES)
    return pc.if_else(pc.binary_length(texts).cast(pa.bool_()), texts, pa.nulls(len(texts), pa.string()))


def _may(edges: np.ndarray, marks: bytes) -> bool:
    return bool(edges.max() > 127) and any((edges == mark).any() for mark in marks)


class Table:
    """Each pass gives the types that all the cells seen so far allow. See `settled`."""

    def __init__(
        self,
        raw: RawTable,
        is_wanted: Callable[[str], bool] = lambda name: True,
        is_text: Callable[[str], bool] = lambda name: False,
        dates: Collection[str] = (),
    ) -> None:
        self._raw, self._is_wanted, self._is_text = raw, is_wanted, is_text
        self._dates = {folded(name) for name in dates}
        self.names = dict.fromkeys(raw.unread)  # of all the file's columns, wanted or not
        self._columns: dict[str, Column] = {}
        self._pointed: set[str] = set()

    def batches(self) -> Batches:
        done = 0
        self._raw.counts.clear()
        if self._raw.has_renamed:  # so what was learned of the columns no longer holds
            self._columns, self.names, self._pointed, self._raw.has_renamed = {}, {}, set(), False
        for batch in self._raw.batches() if not self._raw.is_grid else self._rows():
            for name in batch.column_names:
                if name not in self._columns and self._is_wanted(name):
                    is_date = folded(name) in self._dates
                    is_text = not is_date and (self._raw.is_typed or self._is_text(name))
                    self._columns[name] = Column(
                        [] if is_text else spellings_for(name, self._raw.options, is_date)
                    )
                self.names[name] = None
            self._raw.check_width(self.names)
            yield self._typed(batch, done)
            done += batch.num_rows
        if self._settle_doubts():
            raise WidenedError

    def _rows(self) -> Batches:
        batches = map(_without_empty_rows, self._raw.batches())
        last = next(batches)
        for batch in batches:
            if batch.num_rows:
                yield last
                last = batch
        totals = self._raw.options.totals
        if totals != "keep" and (total := _total_row(last)):
            if totals != "drop":
                raise DataError(
                    f"{self._raw.path} ends in a total, which would be counted with the rest.",
                    "Remove it, or say `keep` or `drop` with the option `totals`.",
                )
            last = last[:total]
        yield last

    def _typed(self, batch: pa.RecordBatch, done: int) -> pa.RecordBatch:
        given = dict(zip(batch.column_names, batch.columns, strict=True))
        fields, arrays = [], []
        for name, column in self._columns.items():
            array = given[name] if name in given else pa.nulls(batch.num_rows, pa.string())
            if folded(name) in self._dates:
                array = array if pa.types.is_temporal(array.type) else self._dates_of(name, array, done)
            elif not self._raw.is_typed:
                if name in self._raw.pointed and name not in self._pointed and self._may_be_float(name):
                    self._pointed.add(name)
                    column = self._columns[name] = Column([STORED])
                if name in self._raw.quoted:
                    column.rule_out(_NOT_QUOTED)
                array = column.read(trimmed(array))
            # Two spellings of one type differ here, so that a change from one to the other starts over too.
            spelt = {"spelling": column.spelling.name} if column.spelling else None
            fields.append(pa.field(name, array.type, metadata=spelt))
            arrays.append(array)
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))

    def _may_be_float(self, name: str) -> bool:
        return not (self._is_text(name) or CODE_NAME.search(name))

    def _dates_of(self, name: str, array: pa.Array, done: int) -> pa.Array:
        column, texts = self._columns[name], trimmed(array.cast(pa.string()))
        dates = column.read(texts)
        if column.misfit:
            row = column.misfit()
            raise DataError(
                f"{self._raw.place(done + row)}, column {name}: {shown(texts[row])} is not a date, or is "
                "not written as those above it.",
                "Correct it, or take the column out of `dates`. A year of two digits needs `year_cutoff`.",
            )
        return dates if column.spelling else pa.nulls(len(dates), pa.date32())

    def _settle_doubts(self) -> bool:
        """A file has one way of writing, so other columns may tell. Returns whether a reading changed."""
        columns = self._columns.values()
        sure = {column.spelling.name for column in columns if column.spelling and not column.doubt}
        changed = False
        for name, column in self._columns.items():
            if (cell := column.doubt) is None:
                continue
            before, is_number = column.spelling, column.spelling in _NOT_QUOTED
            if is_number:
                marks = [mark for mark, pair in NUMBERS.items() if sure & {own.name for own in pair}]
                # With nothing else to go by, 1.234 in a comma-separated file is what it seems.
                usual = self._raw.usual_decimal
                if len(marks) == 1 or (not marks and usual in cell):
                    column.rule_out(NUMBERS["." if (marks or [usual]) == [","] else ","])
            elif len(orders := sure & {"day first", "month first"}) == 1:
                column.rule_out([own for own in column.spellings if own.name not in orders])
            if column.doubt or not column.spellings:
                raise DataError(
                    f"{self._raw.path}, column {name}: {shown(cell)} is ambiguous, and no other cell tells "
                    + (
                        "which is the decimal mark."
                        if is_number
                        else "whether the day or the month is first."
                    ),
                    f"Say which with the option `{'decimal' if is_number else 'day_first'}`.",
                )
            changed |= column.spelling != before
        return changed


def _total_row(batch: pa.RecordBatch) -> int | None:
    """Only notes may follow it. Where rows above have the same label, it is a category."""
    for row in range(batch.num_rows - 1, max(batch.num_rows - 10, 0), -1):
        cells = [(column, text) for column in batch.columns if (text := (column[row].as_py() or "").strip())]
        column, label = cells[0] if cells else (batch[0], "")
        if _TOTAL.fullmatch(label):
            return None if pc.equal(column[:row], column[row]).true_count else row
        if len(cells) > 1 or batch.num_columns == 1:
            break
    return None


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not batch.num_rows or trimmed(batch.column(0)).null_count == 0:
        return batch
    is_filled = reduce(pc.or_, (trimmed(column).is_valid() for column in batch.columns))
    return batch.filter(is_filled) if is_filled.false_count else batch
