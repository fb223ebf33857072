"""One fixed-width file as Arrow batches."""

import json
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.arrays import Vector
from inndata.data.core.batches import Batches, one_ahead
from inndata.data.core.columns import Names, folded, listed, matching
from inndata.data.core.counts import Counts
from inndata.data.privacy.guard import holds_identity_numbers
from inndata.data.readers.fixedwidth.fields import Field, Informat, Layout
from inndata.data.readers.fixedwidth.options import Options, Widened
from inndata.data.readers.fixedwidth.parser import Block, Parser
from inndata.data.readers.fixedwidth.records import RecordReader, Records
from inndata.data.readers.fixedwidth.texts import with_point
from inndata.data.readers.input_file import input_file

_MOST_CATEGORIES = 1000
_BYTES_WORTH_A_THREAD = limits.MIB


class Reader:
    """Chooses the fields, and gives each column its metadata, its pseudonyms and its final type."""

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
        # A caller that sets this to a set gets text that repeats as dictionaries, and finds their names here.
        self.encoded_texts: set[str] | None = None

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
        self._metadata = [self._field_metadata(field) for field in self._fields]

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
        parser = Parser(self._path, layout, self._fields, options, self.counts, self.widened, self.bad_cells)
        with self.file.open() as stream:
            encoding = options.encoding or layout.encoding
            records = RecordReader(self._path, layout, encoding, options.positions, self.counts).read(stream)
            with closing(_ahead_if_large(map(parser.parse_texts, records))) as blocks:
                for block in blocks:
                    yield self._batch(parser.parse_the_rest(block), is_first)
                    is_first = False
        if is_first:
            self.counts["records", ""] = 0
            shape = (0, len(layout.line_widths))
            cells = np.zeros((*shape, max(layout.line_widths)), np.uint8)
            no_records = Records(cells, np.zeros(shape, int), np.zeros(0, int), "ascii")
            yield self._batch(parser.parse_the_rest(parser.parse_texts(no_records)), True)

    def _batch(self, columns: dict[str, pa.Array], is_first: bool) -> pa.RecordBatch:
        arrays = [self._finish_column(field.name, columns[field.name], is_first) for field in self._fields]
        described = zip(self._fields, arrays, self._metadata, strict=True)
        schema = pa.schema(
            pa.field(field.name, array.type, metadata=metadata) for field, array, metadata in described
        )
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _finish_column(self, name: str, array: pa.Array, is_first: bool) -> pa.Array:
        is_encoded = isinstance(array, pa.DictionaryArray)
        if self.encoded_texts is not None:
            if is_first and is_encoded and name not in self._texts and self._options.categorical is not True:
                self.encoded_texts.add(name)
            if name in self.encoded_texts:
                return array if is_encoded else array.dictionary_encode()
        if is_encoded:
            array = array.dictionary_decode()
        if name in self._texts and array.type != pa.string():
            array = array.cast(pa.string())
        if decimals := self._implied.get(name):
            array = with_point(array, decimals)
        if name in self._pseudonymised:
            array = self._pseudonymiser.apply(name, array)
        if self._options.categorical is True and array.type == pa.string():
            if is_first and len(array.drop_null().unique()) > min(len(array) / 2, _MOST_CATEGORIES):
                self.widened.varied.add(folded(name))
            return array if folded(name) in self.widened.varied else array.dictionary_encode()
        return array.dictionary_encode() if name in self._categories else array


def _ahead_if_large(blocks: Iterator[Block]) -> Generator[Block]:
    """Close the result before the file, since another thread may be reading it."""
    for block in blocks:
        if block.records.cells.nbytes < _BYTES_WORTH_A_THREAD:
            yield block
        else:
            yield from one_ahead(chain([block], blocks))
