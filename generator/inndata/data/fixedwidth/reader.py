"""One fixed-width file as Arrow batches."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.data.arrays import Vector, array_of
from inndata.data.columns import Names, folded, listed, matching, require_choice, shown
from inndata.data.files import reading
from inndata.data.fixedwidth.cells import Parsed
from inndata.data.fixedwidth.dates import NEEDS_CENTURY, parse_dates
from inndata.data.fixedwidth.layout import Field, Informat, Layout
from inndata.data.fixedwidth.numbers import parse_numbers
from inndata.data.fixedwidth.records import BLANK, RecordReader, Records
from inndata.data.fixedwidth.texts import TextParser, UndecodableError, with_point
from inndata.data.parquet import Batches
from inndata.data.privacy.identity_numbers import with_eleven_digits
from inndata.data.text import encoding_of

_MOST_CATEGORIES = 1000
_CELLS_AT_ONCE = 65_536  # enough to spread NumPy's cost per call, and few enough to stay in the cache


@dataclass(frozen=True)
class Options:
    """Described under 'Options' in docs/fixed-width.md."""

    keep: Names | None = None
    text: Names = ()
    categorical: bool | Names = False
    pseudonymise: Names = ()
    key: Any = field(default=None, repr=False)
    encoding: str | None = None
    positions: Literal["characters", "bytes"] | None = None
    bad_cells: Literal["fail", "null"] = "fail"
    pad: bool = False
    year_cutoff: int | None = None

    def __post_init__(self) -> None:
        require_choice("positions", self.positions, "characters", "bytes")
        require_choice("bad_cells", self.bad_cells, "fail", "null")

    @property
    def named_columns(self) -> list[str]:
        categorical = () if isinstance(self.categorical, bool) else self.categorical
        return [
            name for names in (self.keep, self.text, categorical, self.pseudonymise) for name in listed(names)
        ]


@dataclass
class Widened:
    """What the data has shown that the layout does not say, by folded column name."""

    floats: set[str] = field(default_factory=set)
    varied: set[str] = field(default_factory=set)  # text that is not worth making categorical


class Reader:
    def __init__(self, path: str, layout: Layout, options: Options, widened: Widened | None = None) -> None:
        self._path, self._options = path, options
        self._layout = layout._replace(short="pad") if options.pad else layout
        self.widened = widened or Widened()
        self.counts: Counter[tuple[str, str]] = Counter()  # by what was met, and in which column

        def named(names: Names | None) -> list[str]:
            return list(matching(names, (own.name for own in layout.fields), layout.origin).values())

        self._secret = named(options.pseudonymise)
        self._texts = {*named(options.text), *self._secret}
        by_name = {own.name: own for own in layout.fields}
        kept = list(by_name) if options.keep is None else listed([*named(options.keep), *self._secret])
        if not kept:
            raise DataError(f"`keep` names no column of {layout.origin}.", "List those that you need.")
        self._categories = set() if isinstance(options.categorical, bool) else set(named(options.categorical))
        self._texts |= self._categories
        self._implied: dict[str, int] = {}  # the decimals of numbers that are read as text
        self._fields = [self._as_read(by_name[name]) for name in kept]
        self._metadata = [self._described(own) for own in self._fields]
        self._keys = {own.name: folded(own.name) for own in self._fields}
        self.widened.floats |= {self._keys[own.name] for own in self._fields if own.informat.decimals}
        self._alike: dict[Informat, list[Field]] = {}
        for own in self._fields:
            self._alike.setdefault(own.informat, []).append(own)
        self._text_parsers = {informat: TextParser(informat.style) for informat in self._alike}
        if self._secret:
            from inndata.data.keys import load_key

            self._key = load_key(options.key)

    def _as_read(self, own: Field) -> Field:
        if own.name in self._texts and own.informat.kind == "number":
            self._implied[own.name] = own.informat.decimals
            return own._replace(informat=Informat("text", "trim", own.informat.width))
        return own

    def _described(self, own: Field) -> dict[str, str] | None:
        labels = self._layout.value_labels.get(own.format.rstrip("0123456789."))
        values = json.dumps(labels, ensure_ascii=False) if labels else ""
        facts = {"label": own.label, "format": own.format, "value_labels": values}
        return {key: value for key, value in facts.items() if value} or None

    def facts(self) -> dict[str, Any]:
        return {
            "labels": {own.name: own.label for own in self._fields if own.label},
            "pseudonymised": self._secret,
            "counts": [{"what": what, "column": own, "count": n} for (what, own), n in self.counts.items()],
        }

    def batches(self) -> Batches:
        self.counts.clear()
        layout, options, is_first = self._layout, self._options, True
        with reading(self._path) as stream:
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
        for alike in self._alike.values():
            for at in range(0, len(alike), step):
                fields = alike[at : at + step]
                arrays = self._parse(records, fields, faults)
                columns.update(zip((own.name for own in fields), arrays, strict=False))
        if faults:
            raise min(faults, key=lambda fault: fault[:2])[2]
        arrays = [self._finished(own.name, columns[own.name], is_first) for own in self._fields]
        described = zip(self._fields, arrays, self._metadata, strict=True)
        schema = pa.schema(pa.field(own.name, array.type, metadata=facts) for own, array, facts in described)
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _cells(self, records: Records, own: Field) -> Vector:
        cells = records.cells[:, own.line, own.start : own.end]
        if self._layout.short == "null":
            lengths = records.lengths[:, own.line]
            if (is_cut := (own.start < lengths) & (lengths < own.end)).any():
                self.counts["cells that the line's end cuts, which MISSOVER makes null", own.name] += int(
                    is_cut.sum()
                )
                return np.where(is_cut[:, None], cells.dtype.type(BLANK), cells)
        return cells

    def _parse(
        self, records: Records, fields: Sequence[Field], faults: list[tuple[int, int, DataError]]
    ) -> list[pa.Array]:
        """Fields with one informat are parsed as one long column, which is what makes wide files quick."""
        informat, size, layout = fields[0].informat, len(records.cells), self._layout
        parts = [slice(index * size, (index + 1) * size) for index in range(len(fields))]
        blocks = [self._cells(records, own) for own in fields]
        if informat.kind == "text":
            try:
                texts = self._text_parsers[informat].parse(blocks, records.codec)
            except UndecodableError as error:
                faults.append(
                    self._fault(records, fields[error.index // size], error.index % size, str(error))
                )
                return []
            return [texts[part] for part in parts]

        places = np.empty((informat.width, size * len(fields)), np.uint8)
        for part, block in zip(parts, blocks, strict=True):
            places[:, part] = (block if block.itemsize == 1 else np.minimum(block, 255)).T
        if informat.kind == "date":
            cutoff = self._options.year_cutoff or layout.year_cutoff
            parsed = parse_dates(places, informat.style, layout.missing_letters, cutoff)
            arrays = [array_of(pa.date32(), parsed.values[part], parsed.is_null[part]) for part in parts]
        else:
            parsed, floats, has_decimals = parse_numbers(places, informat, layout.missing_letters)
            arrays = []
            for own, part in zip(fields, parts, strict=True):
                if floats is not None and has_decimals[part].any():
                    self.widened.floats.add(self._keys[own.name])
                kind, values = pa.int64(), parsed.values[part]
                if self._keys[own.name] in self.widened.floats:
                    kind, values = pa.float64(), values.astype(np.float64) if floats is None else floats[part]
                arrays.append(array_of(kind, values, parsed.is_null[part]))
        if parsed.faults or parsed.is_special.any():
            for own, part in zip(fields, parts, strict=True):
                faults += self._take_note(records, own, parsed, part)
        return arrays

    def _take_note(
        self, records: Records, own: Field, parsed: Parsed, part: slice
    ) -> Iterator[tuple[int, int, DataError]]:
        if special := int(parsed.is_special[part].sum()):
            self.counts["special missing values read as null", own.name] += special
        for cause, is_bad in parsed.faults.items():
            if not is_bad[part].any():
                continue
            if cause != NEEDS_CENTURY and (own.is_lenient or self._options.bad_cells == "null"):
                self.counts["bad cells read as null", own.name] += int(is_bad[part].sum())
            else:
                yield self._fault(records, own, int(is_bad[part].argmax()), cause)

    def _fault(self, records: Records, own: Field, row: int, cause: str) -> tuple[int, int, DataError]:
        line = int(records.numbers[row]) + own.line
        cell = records.cells[row, own.line, own.start : own.end].tobytes().decode(records.codec, "replace")
        if cause == NEEDS_CENTURY:
            remedy = "Give the first of its 100 years, such as 1926, with the option `year_cutoff`."
        elif own.informat.kind == "text":
            remedy = (
                "Check the options `encoding` and `positions`, and that the layout belongs with the file."
            )
        else:
            remedy = (
                "Check that the layout belongs with the file. Else read the column as text with the option "
                "`text`, or such cells as null with `bad_cells`."
            )
        place = f"{self._path}, line {line}, column {own.start + 1}, field {own.name}"
        return line, own.start, DataError(f"{place}: {shown(cell)} {cause}.", remedy)

    def _finished(self, name: str, array: pa.Array, is_first: bool) -> pa.Array:
        if name in self._texts and array.type != pa.string():
            array = array.cast(pa.string())
        if decimals := self._implied.get(name):
            array = with_point(array, decimals)
        if name in self._secret:
            from inndata.data.privacy.pseudonyms import pseudonyms_of

            array = pseudonyms_of(with_eleven_digits(array), self._key, name)
        if self._options.categorical is True and array.type == pa.string():
            if is_first and len(array.drop_null().unique()) > min(len(array) / 2, _MOST_CATEGORIES):
                self.widened.varied.add(self._keys[name])
            return array if self._keys[name] in self.widened.varied else array.dictionary_encode()
        return array.dictionary_encode() if name in self._categories else array


def notes(facts: dict[str, Any]) -> list[str]:
    """The counts among a file's facts, in words."""
    return [
        f"{each['what']}: {each['count']:,}" + (f" in {each['column']}" if each["column"] else "")
        for each in facts.get("counts", ())
    ]
