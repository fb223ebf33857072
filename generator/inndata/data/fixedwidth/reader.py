"""One fixed-width file as Arrow batches."""

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.contract.reading import ReadingOptions
from inndata.data.arrays import Vector, array_of
from inndata.data.columns import Names, folded, listed, matching, require_choice, shown
from inndata.data.counts import Counts
from inndata.data.fixedwidth.cells import Parsed, by_position
from inndata.data.fixedwidth.dates import NEEDS_CENTURY, parse_dates
from inndata.data.fixedwidth.fields import Condition, Field, Informat, Layout
from inndata.data.fixedwidth.missing_values import cells_that_meet, condition_for_marks
from inndata.data.fixedwidth.numbers import parse_numbers
from inndata.data.fixedwidth.records import BLANK, RecordReader, Records
from inndata.data.fixedwidth.texts import TextParser, UndecodableError, with_point
from inndata.data.parquet import Batches
from inndata.data.privacy.guard import holds_identity_numbers
from inndata.data.readers.input_file import input_file
from inndata.data.readers.missing import MARKS_READ_AS_NULL, declared_marks
from inndata.data.text import encoding_of

_SPECIAL_MISSING = "special missing values read as null"
_MOST_CATEGORIES = 1000
_CELLS_AT_ONCE = 65_536  # enough to spread NumPy's cost per call, and few enough to stay in the cache


@dataclass(frozen=True)
class Options:
    """Described under 'Options' in docs/fixed-width.md."""

    keep: Names | None = None
    text: Names = ()
    categorical: bool | Names = False
    pseudonymise: Names | Mapping[str, str | None] = ()
    key: Any = dataclasses.field(default=None, repr=False)
    encoding: str | None = None
    positions: Literal["characters", "bytes"] | None = None
    bad_cells: Literal["fail", "null"] = "fail"
    missing: Any = None
    pad: bool = False
    year_cutoff: int | None = None

    def __post_init__(self) -> None:
        require_choice("positions", self.positions, "characters", "bytes")
        require_choice("bad_cells", self.bad_cells, "fail", "null")
        ReadingOptions(missing=self.missing)  # which checks its form

    @property
    def named_columns(self) -> list[str]:
        categorical = () if isinstance(self.categorical, bool) else self.categorical
        with_marks = self.missing if isinstance(self.missing, Mapping) else ()
        options = (self.keep, self.text, categorical, self.pseudonymise, with_marks)
        return [name for names in options for name in listed(names)]


@dataclass
class Widened:
    """What the data has shown that the layout does not say, by folded column name."""

    floats: set[str] = dataclasses.field(default_factory=set)
    varied: set[str] = dataclasses.field(default_factory=set)  # text that is not worth making categorical


class _MissingRule(NamedTuple):
    condition: Condition
    informat: Informat  # the layout's, also where the field is read as text
    counted_as: str


class Reader:
    def __init__(
        self,
        path: str,
        layout: Layout,
        options: Options,
        widened: Widened | None = None,
        member: str | None = None,
    ) -> None:
        self.file = input_file(path, member)
        self._path, self._options = self.file.path, options
        self._layout = layout._replace(short="pad") if options.pad else layout
        self.widened = widened or Widened()
        self.counts = Counts()
        # A caller that sets this to a dict finds the last batch's bad cells there, in place of a refusal.
        self.bad_cells: dict[str, Vector] | None = None

        def named(names: Names | None) -> list[str]:
            return list(matching(names, (field.name for field in layout.fields), layout.origin).values())

        self._pseudonymised = named(options.pseudonymise)
        self._texts = {*named(options.text), *self._pseudonymised}
        by_name = {field.name: field for field in layout.fields}
        kept = list(by_name) if options.keep is None else listed([*named(options.keep), *self._pseudonymised])
        if not kept:
            raise DataError(f"`keep` names no column of {layout.origin}.", "List those that you need.")
        self._categories = set() if isinstance(options.categorical, bool) else set(named(options.categorical))
        self._texts |= self._categories
        self._implied: dict[str, int] = {}  # the decimals of numbers that are read as text
        self._fields = [self._as_read(by_name[name]) for name in kept]
        named(options.missing if isinstance(options.missing, Mapping) else ())
        self._missing_rules = {name: list(self._rules_for(by_name[name])) for name in kept}
        self._metadata = [self._field_metadata(field) for field in self._fields]
        self._folded_names = {field.name: folded(field.name) for field in self._fields}
        self.widened.floats |= {
            self._folded_names[field.name] for field in self._fields if field.informat.decimals
        }
        self._by_informat: dict[Informat, list[Field]] = {}
        for field in self._fields:
            self._by_informat.setdefault(field.informat, []).append(field)
        self._text_parsers = {informat: TextParser(informat.style) for informat in self._by_informat}

    def _rules_for(self, field: Field) -> Iterator[_MissingRule]:
        if field.missing_if:
            yield _MissingRule(Condition("OR", field.missing_if), field.informat, _SPECIAL_MISSING)
        if self._options.missing is not None and (
            marks := declared_marks(ReadingOptions(missing=self._options.missing), field.name)
        ):
            yield _MissingRule(condition_for_marks(marks, field.informat), field.informat, MARKS_READ_AS_NULL)

    def _as_read(self, field: Field) -> Field:
        if field.name in self._texts and field.informat.kind == "number":
            self._implied[field.name] = field.informat.decimals
            return field._replace(informat=Informat("text", "trim", field.informat.width))
        return field

    def _field_metadata(self, field: Field) -> dict[str, str] | None:
        labels = self._layout.value_labels.get(field.format.rstrip("0123456789."))
        if labels and field.name in self._pseudonymised:
            if holds_identity_numbers(list(labels.values()), field.name):
                raise DataError(
                    f"In {self._layout.origin}, the format of {field.name} has identity numbers for labels, "
                    "so the field holds only their codes.",
                    "Convert the file with `to_inndata`, which makes the pseudonyms from the labels.",
                )
            labels = None  # they would show what the pseudonyms hide
        values = json.dumps(labels, ensure_ascii=False) if labels else ""
        metadata = {"label": field.label, "format": field.format, "value_labels": values}
        return {key: value for key, value in metadata.items() if value} or None

    def metadata(self) -> dict[str, Any]:
        return {
            "labels": {field.name: field.label for field in self._fields if field.label},
            "pseudonymised": self._pseudonymised,
            "counts": self.counts.as_metadata(),
        }

    def batches(self) -> Batches:
        self.counts.clear()
        if not self._pseudonymised:
            yield from self._read_batches()
            return
        from inndata.data.privacy.pseudonyms import Pseudonymiser  # Tink takes time to load

        self._pseudonymiser = Pseudonymiser(
            self._options.pseudonymise, self._options.key, self._path, self.counts
        )
        yield from self._read_batches()
        self._pseudonymiser.finish()

    def _read_batches(self) -> Batches:
        layout, options, is_first = self._layout, self._options, True
        with self.file.open() as stream:
            encoding = encoding_of(stream, self._path, options.encoding or layout.encoding)
            for records in RecordReader(self._path, layout, encoding, options.positions, self.counts).read(
                stream
            ):
                yield self._batch(records, is_first)
                is_first = False
        if is_first:
            self.counts["records", ""] = 0
            shape = (0, len(layout.line_widths))
            cells = np.zeros((*shape, max(layout.line_widths)), np.uint8)
            yield self._batch(Records(cells, np.zeros(shape, int), np.zeros(0, int), "ascii"), True)

    def _batch(self, records: Records, is_first: bool) -> pa.RecordBatch:
        columns: dict[str, pa.Array] = {}
        faults: list[tuple[int, int, DataError]] = []
        step = max(_CELLS_AT_ONCE // max(len(records.cells), 1), 1)
        for similar in self._by_informat.values():
            for at in range(0, len(similar), step):
                fields = similar[at : at + step]
                arrays = self._parse(records, fields, faults)
                columns.update(zip((field.name for field in fields), arrays, strict=False))
        if faults:
            raise min(faults, key=lambda fault: fault[:2])[2]
        arrays = [self._finish_column(field.name, columns[field.name], is_first) for field in self._fields]
        described = zip(self._fields, arrays, self._metadata, strict=True)
        schema = pa.schema(
            pa.field(field.name, array.type, metadata=metadata) for field, array, metadata in described
        )
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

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
        self.counts.add(counted_as, int(which.sum()), field.name)
        return np.where(which[:, None], cells.dtype.type(BLANK), cells) if which.any() else cells

    def _parse(
        self, records: Records, fields: Sequence[Field], faults: list[tuple[int, int, DataError]]
    ) -> list[pa.Array]:
        """Parses fields that have one informat as one long column, which is what makes wide files quick."""
        informat, size, layout = fields[0].informat, len(records.cells), self._layout
        parts = [slice(index * size, (index + 1) * size) for index in range(len(fields))]
        blocks = [self._cells(records, field) for field in fields]
        if informat.kind == "text":
            try:
                texts = self._text_parsers[informat].parse(blocks, records.codec)
            except UndecodableError as error:
                faults.append(
                    self._fault(records, fields[error.index // size], error.index % size, str(error))
                )
                return []
            return [texts[part] for part in parts]

        places = by_position(blocks)
        if informat.kind == "date":
            cutoff = self._options.year_cutoff or layout.year_cutoff
            parsed = parse_dates(places, informat.style, layout.missing_letters, cutoff)
            arrays = [array_of(pa.date32(), parsed.values[part], parsed.is_null[part]) for part in parts]
        else:
            parsed, floats, has_decimals = parse_numbers(places, informat, layout.missing_letters)
            arrays = []
            for field, part in zip(fields, parts, strict=True):
                if floats is not None and has_decimals[part].any():
                    self.widened.floats.add(self._folded_names[field.name])
                kind, values = pa.int64(), parsed.values[part]
                if self._folded_names[field.name] in self.widened.floats:
                    kind, values = pa.float64(), values.astype(np.float64) if floats is None else floats[part]
                arrays.append(array_of(kind, values, parsed.is_null[part]))
        if parsed.faults or parsed.is_special.any():
            for field, part in zip(fields, parts, strict=True):
                faults += self._count_or_refuse(records, field, parsed, part)
        return arrays

    def _count_or_refuse(
        self, records: Records, field: Field, parsed: Parsed, part: slice
    ) -> Iterator[tuple[int, int, DataError]]:
        self.counts.add(_SPECIAL_MISSING, int(parsed.is_special[part].sum()), field.name)
        for cause, is_bad in parsed.faults.items():
            if not is_bad[part].any():
                continue
            if cause != NEEDS_CENTURY and (field.is_lenient or self._options.bad_cells == "null"):
                self.counts.add("bad cells read as null", int(is_bad[part].sum()), field.name)
            elif cause != NEEDS_CENTURY and self.bad_cells is not None:
                self.bad_cells[field.name] = is_bad[part] | self.bad_cells.get(field.name, False)
            else:
                yield self._fault(records, field, int(is_bad[part].argmax()), cause)

    def _fault(self, records: Records, field: Field, row: int, cause: str) -> tuple[int, int, DataError]:
        line = int(records.numbers[row]) + field.line
        cell = (
            records.cells[row, field.line, field.start : field.end].tobytes().decode(records.codec, "replace")
        )
        if cause == NEEDS_CENTURY:
            remedy = "Give the first of its 100 years, such as 1926, with the option `year_cutoff`."
        elif field.informat.kind == "text":
            remedy = (
                "Check the options `encoding` and `positions`, and that the layout belongs with the file."
            )
        else:
            remedy = (
                "Check that the layout belongs with the file. Else read the column as text with the option "
                "`text`, or such cells as null with `bad_cells`."
            )
        place = f"{self._path}, line {line}, column {field.start + 1}, field {field.name}"
        return line, field.start, DataError(f"{place}: {shown(cell)} {cause}.", remedy)

    def _finish_column(self, name: str, array: pa.Array, is_first: bool) -> pa.Array:
        if name in self._texts and array.type != pa.string():
            array = array.cast(pa.string())
        if decimals := self._implied.get(name):
            array = with_point(array, decimals)
        if name in self._pseudonymised:
            array = self._pseudonymiser.apply(name, array)
        if self._options.categorical is True and array.type == pa.string():
            if is_first and len(array.drop_null().unique()) > min(len(array) / 2, _MOST_CATEGORIES):
                self.widened.varied.add(self._folded_names[name])
            return array if self._folded_names[name] in self.widened.varied else array.dictionary_encode()
        return array.dictionary_encode() if name in self._categories else array
