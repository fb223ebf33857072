"""A column's type, guessed from every cell in it. It is text unless all the cells say otherwise."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from inndata.config.reading import ReadingOptions
from inndata.contract.errors import Advice, DataError
from inndata.data.core.arrays import largest_magnitude
from inndata.data.core.batches import Batches, StartOverError
from inndata.data.core.columns import NamedColumns, shown
from inndata.data.readers.raw import RawTable, RenamedColumnsError
from inndata.data.values.booleans import BOOLEAN
from inndata.data.values.missing import MARKS_READ_AS_NULL, USUAL_MARKS, declared_marks, without_marks
from inndata.data.values.numbers import INTEGER, NUMBERS, STORED
from inndata.data.values.parsing import Spelling
from inndata.data.values.text import is_named_as_code, trimmed
from inndata.data.values.timestamps import date_spellings
from inndata.data.values.to_text import identifier_text

_NUMBERS = [INTEGER, STORED, *NUMBERS["."], *NUMBERS[","]]
# A comma that cannot stand between thousands. The texts 1,200 and 47.110 in a sheet can mean several things.
_SURE_DECIMAL_COMMA = r",([0-9]{1,2}|[0-9]{4,})([^0-9]|$)|[0-9][^,]{3,},|^[^0-9]?0?,"
_SPELLING = b"spelling"  # in a field's metadata, so that a change from one to another starts the pass over


def _spellings_for(name: str, options: ReadingOptions, decimal_marks: str) -> list[Spelling]:
    """The spellings that a column might have, narrowest first. `decimal_marks` may be AS_STORED."""
    pairs = [NUMBERS[mark] for mark in decimal_marks]
    numbers = [whole for whole, _ in pairs] + [decimal for _, decimal in pairs] or [STORED]
    dates = date_spellings(options.day_first, options.year_cutoff, joined=False)
    return [BOOLEAN, INTEGER, *([] if is_named_as_code(name) else numbers), *dates]


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Python spells a character's number otherwise than Arrow does."""
    return re.compile(re.sub(r"\\x\{(\w+)\}", lambda found: chr(int(found[1], 16)), pattern))


def _widens(narrow: Spelling, wide: Spelling) -> bool:
    """Whether `wide` reads every cell that `narrow` does, and as the same value."""
    if narrow.type == pa.date32():
        return wide.name == narrow.name
    if wide == STORED:
        return narrow == INTEGER
    return any(wide in pair and narrow in (INTEGER, pair[0]) for pair in NUMBERS.values())


class _Column:
    """Keeps the spellings that every cell so far has had."""

    def __init__(self, spellings: Sequence[Spelling]) -> None:
        self.spellings = list(spellings)
        self._has_values = False
        self.doubt: str | None = None  # a cell that two of the spellings read differently
        self.find_misfit: Callable[[], int] | None = None  # gives the row of the cell that made it text

    @property
    def spelling(self) -> Spelling | None:
        return self.spellings[0] if self.spellings and self._has_values else None

    def rule_out(self, unwanted: Collection[Spelling]) -> None:
        self.spellings = [spelling for spelling in self.spellings if spelling not in unwanted]
        if not self._has_rivals():
            self.doubt = None

    def _has_rivals(self) -> bool:
        """Whether another spelling is left that may read a cell differently."""
        return any(not _widens(self.spellings[0], other) for other in self.spellings[1:])

    def read(self, texts: pa.Array) -> pa.Array:
        """Returns the cells in the narrowest type that is left, with null for the usual missing marks."""
        values = self._read(texts)
        if values.type == pa.int64() and largest_magnitude(values) >= 10**15:  # a float would lose digits
            self.rule_out([spelling for spelling in self.spellings if spelling.type == pa.float64()])
        return values

    def _read(self, texts: pa.Array) -> pa.Array:
        if self.spellings and texts.null_count < len(texts):
            values = self.spelling.read(texts) if self.spelling and not self._has_rivals() else None
            if values is not None:
                return values
            cells = without_marks(texts, USUAL_MARKS)
            if cells.null_count < len(cells):
                return texts if (values := self._narrow(cells)) is None else values
        return pa.nulls(len(texts), self.spelling.type) if self.spelling else texts

    def _narrow(self, cells: pa.Array) -> pa.Array | None:
        self._has_values = True
        first = cells.drop_null()[0].as_py()
        likely = [spelling for spelling in self.spellings if _compiled(spelling.pattern).fullmatch(first)]
        best: pa.Array | None = None
        self.spellings = []
        for spelling in likely:
            if best is not None and _widens(self.spellings[0], spelling):
                self.spellings.append(spelling)
            elif (values := spelling.read(cells)) is not None:
                self.spellings.append(spelling)
                if best is None:
                    best = values
                elif (differs := pc.not_equal(best, values)).true_count:
                    self.doubt = self.doubt or cells.filter(differs)[0].as_py()
        self.rule_out(())
        if best is None:
            self.find_misfit = partial(_first_misfit, cells, likely)
        return best


def _first_misfit(cells: pa.Array, likely: Sequence[Spelling]) -> int:
    """Returns the row of the first cell that no spelling gets past."""

    def is_read(count: int) -> bool:
        top = cells[:count]
        return top.null_count == count or any(spelling.read(top) is not None for spelling in likely)

    return bisect_left(range(1, len(cells) + 1), True, key=lambda count: not is_read(count))


class TypeGuesser:
    """Gives each column of a file a type.

    A batch has the types that all the cells so far allow, so a later batch may have wider ones.
    The pipeline then reads the file again.
    """

    def __init__(
        self,
        raw: RawTable,
        is_text: Callable[[str], bool] = lambda name: False,
        dates: Collection[str] = (),
        trusts_separator: bool = True,
    ) -> None:
        """If it `trusts_separator`, that tells the decimal mark where no cell does."""
        self._trusts_separator = trusts_separator
        self._raw, self._is_text, self._dates = raw, is_text, NamedColumns(dates)
        self._forget_columns()

    def _forget_columns(self) -> None:
        self.names = dict.fromkeys(self._raw.unread)  # of all the file's columns, kept or not
        self._columns: dict[str, _Column] = {}
        self._read_as_stored: set[str] = set()  # the columns whose spelling has been set to STORED
        self._sure_numbers: set[tuple[str, str]] = set()  # each column, with the sign that it has shown

    def typed(self, rows: Batches) -> Batches:
        try:
            yield from self._one_pass(rows)
        except RenamedColumnsError:
            self._forget_columns()
            raise

    def _one_pass(self, rows: Batches) -> Batches:
        raw, done = self._raw, 0
        for batch in rows:
            new_names = [name for name in batch.column_names if name not in self._columns]
            for name in new_names:
                self._add_column(name)
            if raw.is_grid and any(map(raw.wanted.keeps, new_names)):
                self._put_in_order_of_headings()
            raw.check_width(self.names)
            yield self._typed(batch, done)
            done += batch.num_rows
        self.names.update(dict.fromkeys(raw.unread))
        if self._settle_unsure_numbers() | self._settle_doubts():
            raise StartOverError

    def _add_column(self, name: str) -> None:
        raw = self._raw
        self.names[name] = None
        if not raw.wanted.keeps(name):
            return
        if name in self._dates:
            self._columns[name] = _Column(
                date_spellings(raw.options.day_first, raw.options.year_cutoff, joined=True)
            )
        elif raw.is_typed or self._is_text(name):
            self._columns[name] = _Column([])
        else:
            self._columns[name] = _Column(_spellings_for(name, raw.options, self._decimal_marks()))

    def _put_in_order_of_headings(self) -> None:
        """A column with no heading appears in the batch that has its first value. That must not move it."""
        in_order = {name: self._columns[name] for name in self._raw.headings if name in self._columns}
        self._columns = in_order | self._columns

    def _decimal_marks(self) -> str:
        """The marks that may make a fraction of a cell that is stored as text."""
        if (stated := self._raw.options.decimal or self._raw.own_decimal) is not None:
            return stated
        # In a spreadsheet, 47.110 is text because somebody wanted it so.
        return "," if self._raw.stores_numbers else ".,"

    def _typed(self, batch: pa.RecordBatch, done: int) -> pa.RecordBatch:
        given = dict(zip(batch.column_names, zip(batch.schema, batch.columns, strict=True), strict=True))
        fields, arrays = [], []
        for name in self._columns:
            field, cells = given.get(name) or (None, pa.nulls(batch.num_rows, pa.string()))
            array = self._read(name, cells, done)
            spelling = self._columns[name].spelling
            metadata = {_SPELLING: spelling.name} if spelling else field and field.metadata
            fields.append(pa.field(name, array.type, metadata=metadata))
            arrays.append(array)
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))

    def _read(self, name: str, cells: pa.Array, done: int) -> pa.Array:
        raw = self._raw
        needs_date = name in self._dates and not pa.types.is_temporal(cells.type)
        if needs_date or not raw.is_typed:
            cells = trimmed(identifier_text(cells, name, allows_fractions=True) if raw.is_typed else cells)
        array = without_marks(cells, declared_marks(raw.options, name))
        if needs_date:
            array = self._read_dates(name, array, done)
        elif not raw.is_typed:
            array = self._infer(name, array)
        raw.counts.add(MARKS_READ_AS_NULL, array.null_count - cells.null_count, name)
        return array

    def _infer(self, name: str, texts: pa.Array) -> pa.Array:
        raw = self._raw
        if name in raw.fraction_columns and name not in self._read_as_stored:
            self._read_as_stored.add(name)
            if not (self._is_text(name) or is_named_as_code(name)):
                self._columns[name] = _Column([STORED])
        column = self._columns[name]
        if name in raw.string_columns:
            column.rule_out([BOOLEAN] if raw.options.decimal else [BOOLEAN, *_NUMBERS])
        values = column.read(texts)
        if column.spelling in _NUMBERS:
            self._look_for_signs_of_numbers(
                name, texts.filter(values.is_valid()) if values.null_count else texts
            )
        return values

    def _signs_of_numbers(self, name: str) -> list[str]:
        """Patterns that some cell must match before the column counts as numbers."""
        signs = ["^[^+]|[.,]"]  # if all are like +47, they are dialling codes
        if name in self._raw.string_columns and self._raw.options.decimal:
            signs.append(re.escape(self._raw.options.decimal))
        is_stored_as_text = self._raw.stores_numbers and self._columns[name].spelling in NUMBERS[","]
        if is_stored_as_text and not self._raw.options.decimal:
            signs.append(_SURE_DECIMAL_COMMA)
        return signs

    def _look_for_signs_of_numbers(self, name: str, texts: pa.Array) -> None:
        for sign in self._signs_of_numbers(name):
            if (name, sign) in self._sure_numbers or not len(texts):
                continue
            if re.search(sign, texts[0].as_py()) or pc.match_substring_regex(texts, sign).true_count:
                self._sure_numbers.add((name, sign))

    def _settle_unsure_numbers(self) -> bool:
        """Makes text of each column that never showed a sign of numbers. Returns whether there was one."""
        unsure = [
            column
            for name, column in self._columns.items()
            if column.spelling in _NUMBERS
            and any((name, sign) not in self._sure_numbers for sign in self._signs_of_numbers(name))
        ]
        for column in unsure:
            column.rule_out(_NUMBERS)
        return bool(unsure)

    def _read_dates(self, name: str, texts: pa.Array, done: int) -> pa.Array:
        column = self._columns[name]
        dates = column.read(texts)
        if column.find_misfit:
            row = column.find_misfit()
            raise DataError.at(
                f"{self._raw.place(done + row)}, column {self._raw.show_column(name)}",
                f"{shown(texts[row])} is not a date, or is not written as those above it.",
                Advice(
                    "If it stands for no date, list it in the option {missing}. A year of two digits needs "
                    "{year_cutoff}. Otherwise take the column out of `dates`, or ask the supplier to correct "
                    "it."
                ),
            )
        return dates if column.spelling else pa.nulls(len(dates), pa.date32())

    def _settle_doubts(self) -> bool:
        """Reads an ambiguous column as the other columns are written. Returns whether a reading changed."""
        columns = self._columns.values()
        sure = {column.spelling.name for column in columns if column.spelling and not column.doubt}
        has_changed = False
        for name, column in self._columns.items():
            if (cell := column.doubt) is None:
                continue
            before = column.spelling
            if before in _NUMBERS:
                self._choose_decimal_mark(column, cell, sure)
                question, remedy = "which is the decimal mark", Advice("Say which with the option {decimal}.")
            else:
                if len(orders := sure & {"day first", "month first"}) == 1:
                    column.rule_out([other for other in column.spellings if other.name not in orders])
                question = "whether the day or the month is first"
                remedy = Advice("Say which with the option {day_first}.")
            if column.doubt or not column.spellings:
                raise DataError.at(
                    f"{self._raw.path}, column {self._raw.show_column(name)}",
                    f"{shown(cell)} is ambiguous, and no other cell tells {question}.",
                    remedy,
                )
            has_changed |= column.spelling != before
        return has_changed

    def _choose_decimal_mark(self, column: _Column, cell: str, sure: set[str]) -> None:
        marks = [mark for mark, pair in NUMBERS.items() if sure & {spelling.name for spelling in pair}]
        # With nothing else to go by, 1.234 in a comma-separated file is what it seems.
        if not marks and self._trusts_separator and self._raw.usual_decimal in cell:
            marks = [self._raw.usual_decimal]
        if len(marks) == 1:
            column.rule_out(NUMBERS["." if marks == [","] else ","])
