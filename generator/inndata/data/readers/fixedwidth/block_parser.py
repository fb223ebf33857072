"""From a block of records to an Arrow array for each field, with what is wrong in them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.contract.errors import Advice, DataError
from inndata.data.core.arrays import Vector, array_of
from inndata.data.core.columns import folded, shown
from inndata.data.core.counts import Counts
from inndata.data.readers.fixedwidth.cell_parsing import Flaw, Parsed, by_position
from inndata.data.readers.fixedwidth.dates import parse_dates
from inndata.data.readers.fixedwidth.fields import Condition, Field, Informat, Layout
from inndata.data.readers.fixedwidth.missing_values import cells_that_meet, condition_for_marks
from inndata.data.readers.fixedwidth.numbers import needs_text, numbers_as_text, parse_numbers
from inndata.data.readers.fixedwidth.options import FixedWidthOptions, Widened
from inndata.data.readers.fixedwidth.records import BLANK, Records
from inndata.data.readers.fixedwidth.texts import TextParser, UndecodableError
from inndata.data.readers.raw import Wanted
from inndata.data.values.missing import MARKS_READ_AS_NULL, USUAL_MARKS, declared_marks
from inndata.data.values.parsing import only_where

_SPECIAL_MISSING = "special missing values read as null"
_USUAL_MARK = Condition("WRITTEN", tuple(USUAL_MARKS))
_CELLS_AT_ONCE = 65_536  # more would not stay in the cache
_TEXTS_WORTH_A_CALL = 16_384  # text that is parsed alone can stay a dictionary, which is quick to write
_PADDED_BYTES_AT_ONCE = 65_536  # with more, the padding costs more than the calls that it saves


class Fault(NamedTuple):
    line: int
    column: int
    error: DataError


class Block(NamedTuple):
    """Some records, with the columns that are parsed so far."""

    records: Records
    columns: dict[str, pa.Array]
    faults: list[Fault]
    bad_cells: dict[str, Vector]  # by column, for a caller that takes them in place of a fault


class _MissingRule(NamedTuple):
    condition: Condition
    informat: Informat  # the layout's, also where the field is read as text
    counted_as: str


class BlockParser:
    """Parses a block in two steps, `parse_texts` and `parse_the_rest`, which may run in different threads.

    `fields` have the informats to read them with.
    """

    def __init__(
        self,
        path: str,
        layout: Layout,
        fields: Sequence[Field],
        options: FixedWidthOptions,
        counts: Counts,
        widened: Widened,
        wanted: Wanted,
    ) -> None:
        self._path, self._layout, self._options = path, layout, options
        self._counts, self._widened, self._wanted = counts, widened, wanted
        self._texts = [field for field in fields if field.informat.kind == "text"]
        self._others = [field for field in fields if field.informat.kind != "text"]
        self._text_parsers = {field.name: TextParser(field.informat.style) for field in self._texts}
        self._missing_rules = {field.name: list(self._rules_for(field)) for field in layout.fields}

    def _rules_for(self, field: Field) -> Iterator[_MissingRule]:
        if field.missing_if:
            yield _MissingRule(Condition("OR", field.missing_if), field.informat, _SPECIAL_MISSING)
        if self._options.missing is not None and (
            marks := declared_marks(ReadingOptions(missing=self._options.missing), field.name)
        ):
            yield _MissingRule(condition_for_marks(marks, field.informat), field.informat, MARKS_READ_AS_NULL)

    def parse_texts(self, records: Records) -> Block:
        """A column whose cells repeat may come as a dictionary array."""
        block = Block(records, {}, [], {})
        for fields in _parsing_groups(self._texts, len(records.cells)):
            self._add_texts(block, fields, [self._cells(records, field) for field in fields])
        return block

    def parse_the_rest(self, block: Block) -> Block:
        """Returns the block with all its columns, or raises the fault that comes first in the file."""
        for fields in _parsing_groups(self._others, len(block.records.cells)):
            self._add_numbers_or_dates(block, fields)
        if block.faults:
            raise min(block.faults, key=lambda fault: (fault.line, fault.column)).error
        return block

    def _cells(self, records: Records, field: Field) -> Vector:
        cells = records.cells[:, field.line, field.start : field.end]
        if self._layout.short == "null":
            lengths = records.lengths[:, field.line]
            is_cut = (field.start < lengths) & (lengths < field.end)
            cells = self._blank(
                cells, is_cut, "cells that the line's end cuts, which MISSOVER makes null", field
            )
        for rule in self._missing_rules[field.name]:
            is_missing = cells_that_meet(rule.condition, cells, rule.informat, records.codec)
            cells = self._blank(cells, is_missing, rule.counted_as, field)
        return cells

    def _blank(self, cells: Vector, which: Vector, counted_as: str, field: Field) -> Vector:
        """Makes some cells blank, so that they are read as null, and counts them."""
        self._counts.add(counted_as, int(which.sum()), field.name)
        return np.where(which[:, None], cells.dtype.type(BLANK), cells) if which.any() else cells

    def _add_texts(self, block: Block, fields: Sequence[Field], cells: Sequence[Vector]) -> None:
        size = len(block.records.cells)
        try:
            texts = self._text_parsers[fields[0].name].parse(cells, block.records.codec)
        except UndecodableError as error:
            if len(fields) == 1:
                block.faults.append(self._fault(block.records, fields[0], error.index, error.cause))
            else:  # another of the fields may have an earlier fault
                for field, its_cells in zip(fields, cells, strict=True):
                    self._add_texts(block, [field], [its_cells])
            return
        for index, field in enumerate(fields):
            block.columns[field.name] = texts.slice(index * size, size)

    def _add_numbers_or_dates(self, block: Block, fields: Sequence[Field]) -> None:
        informat, size, layout = fields[0].informat, len(block.records.cells), self._layout
        parts = {field: slice(index * size, (index + 1) * size) for index, field in enumerate(fields)}
        places = by_position([self._cells(block.records, field) for field in fields])
        if informat.kind == "date":
            cutoff = self._options.year_cutoff or layout.year_cutoff
            parsed = parse_dates(places, informat.style, layout.missing_letters, cutoff)
            for field, part in parts.items():
                block.columns[field.name] = array_of(pa.date32(), parsed.values[part], parsed.is_null[part])
        else:
            parsed, floats, has_decimals = parse_numbers(places, informat, layout.missing_letters)
            for field, part in parts.items():
                if informat.decimals or (floats is not None and has_decimals[part].any()):
                    self._widened.floats.add(folded(field.name))
                kind, values = pa.int64(), parsed.values[part]
                if folded(field.name) in self._widened.floats:
                    kind, values = pa.float64(), values.astype(np.float64) if floats is None else floats[part]
                column = array_of(kind, values, parsed.is_null[part])
                if field.name in self._wanted.numbers and needs_text(places[:, part], informat, column):
                    column = self._for_declared_type(field, places, parsed, part)
                block.columns[field.name] = column
        if parsed.faults or parsed.is_special.any():
            for field, part in parts.items():
                self._count_or_refuse(block, field, parsed, part)

    def _for_declared_type(self, field: Field, places: Vector, parsed: Parsed, part: slice) -> pa.Array:
        """Gives the numbers as text, and leaves it to the declared type to say which are too large."""
        texts = numbers_as_text(places[:, part], field.informat)
        if self._is_lenient(field):
            return only_where(texts, ~parsed.is_null[part])
        for flaw in parsed.faults.keys() & {Flaw.TOO_MANY_DIGITS, Flaw.TOO_LARGE}:
            parsed.faults[flaw][part] = False
        return texts

    def _is_lenient(self, field: Field) -> bool:
        return field.is_lenient or self._options.bad_cells == "null"

    def _count_or_refuse(self, block: Block, field: Field, parsed: Parsed, part: slice) -> None:
        records = block.records
        self._counts.add(_SPECIAL_MISSING, int(parsed.is_special[part].sum()), field.name)
        for flaw, in_group in parsed.faults.items():
            if not (is_bad := in_group[part]).any():
                continue
            if flaw is not Flaw.SHORT_YEAR and self._is_lenient(field):
                self._counts.add("bad cells read as null", int(is_bad.sum()), field.name)
            elif flaw is not Flaw.SHORT_YEAR and self._wanted.takes_bad_cells:
                # Such a caller has a declared type, among whose values marks such as NA are null.
                cells = records.cells[:, field.line, field.start : field.end]
                is_mark = is_bad & cells_that_meet(_USUAL_MARK, cells, field.informat, records.codec)
                self._counts.add(MARKS_READ_AS_NULL, int(is_mark.sum()), field.name)
                block.bad_cells[field.name] = (is_bad & ~is_mark) | block.bad_cells.get(field.name, False)
            else:
                block.faults.append(self._fault(records, field, int(is_bad.argmax()), flaw))

    def _fault(self, records: Records, field: Field, row: int, cause: str) -> Fault:
        line = int(records.numbers[row]) + field.line
        cell = (
            records.cells[row, field.line, field.start : field.end].tobytes().decode(records.codec, "replace")
        )
        if cause is Flaw.SHORT_YEAR:
            remedy = Advice("Give the first of its 100 years, such as 1926, with the option {year_cutoff}.")
        elif field.informat.kind == "text":
            remedy = Advice(
                "Check the options {encoding} and {positions}, and that the layout belongs with the file."
            )
        else:
            remedy = Advice(
                "Check that the layout belongs with the file. Else read the column as text with the "
                "option {text}, or such cells as null with {bad_cells}."
            )
        place = f"{self._path}, line {line}, column {field.start + 1}, field {field.name}"
        return Fault(line, field.start, DataError.at(place, f"{shown(cell)} {cause}.", remedy))


def _parsing_groups(fields: Iterable[Field], record_count: int) -> list[list[Field]]:
    """Chooses the fields that are parsed together as one long column, since each call to NumPy takes time.

    The fields of a group are read in the same way, but may differ in width. The widest comes last.
    """
    groups: list[list[Field]] = []
    for field in sorted(fields, key=lambda field: (_way_of_reading(field), field.informat.width)):
        if groups and _can_join(groups[-1], field, record_count):
            groups[-1].append(field)
        else:
            groups.append([field])
    return groups


def _way_of_reading(field: Field) -> tuple[str, str, int, int]:
    """Blanks around a number or after a text change nothing, but a date's width tells how it is written."""
    kind, style, width, decimals = field.informat
    return kind, style, decimals, width if kind == "date" else 0


def _can_join(group: list[Field], field: Field, record_count: int) -> bool:
    if field.informat.kind == "text" and record_count >= _TEXTS_WORTH_A_CALL:
        return False
    cells = (len(group) + 1) * record_count
    if field.informat == group[0].informat:
        return cells <= _CELLS_AT_ONCE
    is_small = cells * field.informat.width <= _PADDED_BYTES_AT_ONCE
    return is_small and _way_of_reading(field) == _way_of_reading(group[0])
