"""The data files of SAS, SPSS and Stata, read through pyreadstat."""

import codecs
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, ClassVar

import pyarrow as pa
import pyreadstat

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.memory import memory_allowance
from inndata.data.parquet import Batches
from inndata.data.readers import variables
from inndata.data.readers.raw import RawTable, distinct
from inndata.data.readers.signatures import SEND_AGAIN, START_BYTES, wrong_content
from inndata.data.readers.typed_columns import rows_per_batch
from inndata.data.readers.variables import Variable

Read = Callable[..., Any]

_NUMBER_BYTES = 40  # as a Python object in a list
_TEXT_BYTES = 80  # and the characters come in addition
_MOST_PART_BYTES = 1024 * limits.MIB
_TRANSPORT_RECORD_BYTES = 80
_FAILURES = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError)


@dataclass
class _Statistical(RawTable):
    """pyreadstat cannot stream. It reads a range of rows, and most formats it reads from the top for each."""

    is_typed = True
    numbers_its_texts = True
    program: ClassVar[str]
    signatures: ClassVar[tuple[bytes, ...]]  # how its files begin

    _variables: dict[str, Variable] = field(default_factory=dict)  # the wanted ones, by column name

    def _reader(self, start: bytes) -> Read:
        """Chooses pyreadstat's function from the file's first bytes."""
        raise NotImplementedError

    def _meaning(self, display_format: str) -> variables.Meaning:
        raise NotImplementedError

    def metadata(self) -> dict[str, Any]:
        return {"labels": {name: each.label for name, each in self._variables.items() if each.label}}

    def batches(self) -> Batches:
        with self.file.open_for_random_access() as stream:
            start = stream.read(START_BYTES)
            try:
                yield from self._batches(stream, self._reader(start))
            except _FAILURES as error:
                raise self._explained(error, start) from None  # a UnicodeError quotes the data

    def _batches(self, stream: IO[bytes], read: Read) -> Batches:
        file_bytes = stream.seek(0, os.SEEK_END)
        if read is pyreadstat.read_xport and file_bytes % _TRANSPORT_RECORD_BYTES:
            raise DataError(f"{self.path} is cut short.", SEND_AGAIN)
        _, metadata = self._call(read, stream, metadataonly=True)
        self._variables = self._variables or self._wanted_variables(metadata)
        done = 0
        for part in self._parts(read, stream, metadata, file_bytes):
            done += part.num_rows
            size = rows_per_batch(part.nbytes / max(part.num_rows, 1))
            for first in range(0, max(part.num_rows, 1), size):
                yield part.slice(first, size)
        if done < (metadata.number_rows or 0):
            raise DataError(
                f"{self.path} says that it has {metadata.number_rows:,} rows, but holds {done:,}.", SEND_AGAIN
            )

    def _parts(
        self, read: Read, stream: IO[bytes], metadata: Any, file_bytes: int
    ) -> Iterator[pa.RecordBatch]:
        size, done = self._rows_per_part(read, metadata, file_bytes), 0
        stored_names = [variable.stored_name for variable in self._variables.values()]
        while True:
            columns, _ = self._call(read, stream, usecols=stored_names, row_offset=done, row_limit=size)
            arrays = [
                variable.read(columns.pop(variable.stored_name), self)
                for variable in self._variables.values()
            ]
            fields = [
                pa.field(variable.name, array.type, metadata=variable.description)
                for variable, array in zip(self._variables.values(), arrays, strict=True)
            ]
            yield pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))
            done += len(arrays[0])
            if len(arrays[0]) < size or done == metadata.number_rows:
                return

    def _rows_per_part(self, read: Read, metadata: Any, file_bytes: int) -> int:
        allowance, widths = memory_allowance(), metadata.variable_storage_width
        stored_rows = metadata.number_rows or file_bytes // max(sum(widths.values()), 1)
        row_bytes = sum(
            _TEXT_BYTES + (widths[variable.stored_name] or limits.KIB) if variable.is_text else _NUMBER_BYTES
            for variable in self._variables.values()
        )
        if read is pyreadstat.read_dta:  # the one format in which it can jump to a row
            return max(16 * limits.BATCH_BYTES // row_bytes, 1)
        # A text is seldom as long as its column is wide, and never longer than the file allows.
        if stored_rows:
            row_bytes = min(row_bytes, _TEXT_BYTES * len(self._variables) + 8 * file_bytes // stored_rows)
        most_rows = max(allowance.size // 2 // row_bytes, 1)
        if stored_rows > most_rows * limits.STATISTICAL_PARTS:
            raise allowance.refusal(
                f"{self.path} has about {stored_rows:,} rows of {len(self._variables):,} columns.",
                "choose fewer columns with the option `keep`",
            )
        return int(min(most_rows, max(_MOST_PART_BYTES // row_bytes, 1)))

    def _call(self, read: Read, stream: IO[bytes], **options: Any) -> Any:
        if read not in (pyreadstat.read_xport, pyreadstat.read_por):
            options["user_missing"] = True
        if read is not pyreadstat.read_por:
            options["encoding"] = self._encoding()
        stream.seek(0)
        return read(stream, output_format="dict", disable_datetime_conversion=True, **options)

    def _encoding(self) -> str | None:
        """iconv's name for the option `encoding`. All but SAS transport files state their own."""
        if not self.options.encoding:
            return None
        try:
            name = codecs.lookup(self.options.encoding).name
        except LookupError:
            raise DataError(
                f"{self.options.encoding!r} is not an encoding.", "Try utf-8 or cp1252."
            ) from None
        return name.upper().replace("ISO8859", "ISO-8859")

    def _wanted_variables(self, metadata: Any) -> dict[str, Variable]:
        self.check_width(metadata.column_names)
        if not metadata.column_names:
            raise self.empty()
        self.unread = list(distinct(metadata.column_names))
        stored_names = dict(zip(self.unread, metadata.column_names, strict=True))
        found = {}
        for name in list(filter(self.wanted.keeps, self.unread)) or self.unread[:1]:
            stored = stored_names[name]
            display_format = metadata.original_variable_types.get(stored) or ""
            found[name] = Variable(
                name=name,
                stored_name=stored,
                storage=metadata.readstat_variable_types[stored],
                meaning=self._meaning(display_format),
                missing_ranges=[(each["lo"], each["hi"]) for each in metadata.missing_ranges.get(stored, ())],
                label=metadata.column_names_to_labels.get(stored) or "",
                display_format=display_format,
                value_labels=_as_json(metadata.variable_value_labels.get(stored)),
            )
        return found

    def _explained(self, error: Exception, start: bytes) -> DataError:
        if isinstance(error, UnicodeError) or "encoding" in str(error) or "character set" in str(error):
            return DataError(
                f"{self.path} has text in another encoding than it states, or it states none.",
                'Name the encoding with the option `encoding`, such as "cp1252".',
            )
        if start.startswith(self.signatures):
            return DataError(
                f"{self.path} cannot be read as {self.program}: it is cut short or damaged ({error}).",
                SEND_AGAIN,
            )
        return wrong_content(self.path, start, self.program)


class Sas(_Statistical):
    program = "SAS"
    signatures = (bytes(12) + b"\xc2\xea\x81\x60", b"HEADER RECORD")

    def _reader(self, start: bytes) -> Read:
        if start.startswith(b"HEADER RECORD"):
            return pyreadstat.read_xport
        return pyreadstat.read_sas7bdat

    def _meaning(self, display_format: str) -> variables.Meaning:
        return variables.sas_meaning(display_format)


class Spss(_Statistical):
    program = "SPSS"
    signatures = (b"$FL2", b"$FL3")

    def _reader(self, start: bytes) -> Read:
        if b"ENCRYPTEDSAV" in start[:32]:
            raise DataError(
                f"{self.path} is locked with a password.", "Ask the supplier to send it with no password."
            )
        if start.startswith(b"$FL"):
            return pyreadstat.read_sav
        return pyreadstat.read_por

    def _meaning(self, display_format: str) -> variables.Meaning:
        return variables.spss_meaning(display_format)


class Stata(_Statistical):
    program = "Stata"
    signatures = (b"<stata_dta>",)

    def _reader(self, start: bytes) -> Read:
        return pyreadstat.read_dta

    def _meaning(self, display_format: str) -> variables.Meaning:
        return variables.stata_meaning(display_format)


def _as_json(value_labels: dict[Any, str] | None) -> str:
    """The code 1 is stored as 1.0, and is written as `1`."""
    if not value_labels:
        return ""
    labels = {
        str(int(code) if isinstance(code, float) and code.is_integer() else code): label
        for code, label in value_labels.items()
    }
    return json.dumps(labels, ensure_ascii=False)
