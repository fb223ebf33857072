"""CSV and TSV, with whatever separator, title and encoding they were saved."""

import csv
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain, islice, pairwise
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.parquet import Batches
from inndata.data.readers.header import filled, header_index, looks_like_data, require_header, usual_width
from inndata.data.readers.raw import RawTable, distinct
from inndata.data.text import bounded_lines, decoding, encoding_of, without_mark

_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 200
_BLOCK_BYTES = 2 * limits.RECORD_BYTES
_QUOTE_IT = "Put a cell that holds the separator or a line break in double quotes, and close every quote."


class _Reading(NamedTuple):
    delimiter: str
    header: list[str]
    below: list[list[str]]
    lines_above: int  # the header's own included
    width: int
    agreeing: int  # how many rows have that width


class Delimited(RawTable):
    is_grid = True

    def batches(self) -> Batches:
        with self.file.open() as stream:
            encoding = encoding_of(stream, self.path, self.options.encoding)
            with decoding(self.path, encoding):
                yield from self._read(stream, without_mark(encoding))

    @contextmanager
    def _text(self, stream: IO[bytes], encoding: str) -> Iterator[IO[str]]:
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, newline="")
        try:
            yield text
        finally:
            text.detach()

    def _read(self, stream: IO[bytes], encoding: str) -> Batches:
        with self._text(stream, encoding) as text:
            lines = list(islice(bounded_lines(text), _SAMPLE_ROWS))
        found = self._understood(lines)
        self.usual_decimal = "," if found.delimiter == ";" else "."
        self.check_width(found.header)
        # A separator may end the header, or every row, or both.
        names = list(distinct([*found.header, ""][: found.width]))
        is_named = [bool(name.strip()) for name in [*found.header, ""]]
        batches = self._parsed(stream, encoding, found, names)
        try:
            for batch in batches:
                columns = zip(names, is_named, batch.columns, strict=False)
                kept = [name for name, named, column in columns if named or column.null_count < len(column)]
                yield _without_repeats(batch, found.header).select(kept)
        except pa.ArrowInvalid as error:
            raise self._fault(stream, encoding, found) from error

    def _parsed(self, stream: IO[bytes], encoding: str, found: _Reading, names: list[str]) -> Batches:
        def on_odd_row(row: Any) -> str:
            return "error" if row.text.strip(f'{found.delimiter} \t"\x1a') else "skip"

        schema = pa.schema([(name, pa.string()) for name in names])
        parse = arrow_csv.ParseOptions(
            delimiter=found.delimiter, newlines_in_values=True, invalid_row_handler=on_odd_row
        )
        convert = arrow_csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True)
        read = arrow_csv.ReadOptions(use_threads=False, block_size=4 * _BLOCK_BYTES, column_names=names)
        is_empty = True
        # One block ahead. Arrow's own streaming reader goes much further, which a processor has no room for.
        with ThreadPoolExecutor(1) as pool:
            blocks = map(pa.BufferReader, self._blocks(stream, encoding, found))
            parsing = (pool.submit(arrow_csv.read_csv, block, read, parse, convert) for block in blocks)
            for table, _next in pairwise(chain(parsing, [None])):
                for batch in table.result().to_batches() if table else ():
                    is_empty = False
                    yield batch
        if is_empty:
            yield pa.RecordBatch.from_arrays([pa.nulls(0, pa.string())] * len(names), schema=schema)

    def _blocks(self, stream: IO[bytes], encoding: str, found: _Reading) -> Iterator[bytes]:
        """UTF-8 that ends where a row does."""
        mark = re.escape(found.delimiter)
        # Whole lines, in which a quote opens a cell only at its start.
        rows = re.compile(rf'(?:[^"]*+(?:(?<![^{mark}\r\n])"(?:[^"]++|"")*+"|(?<=[^{mark}\r\n])"))*+[^"]*+')
        # ="0301" is how a code is kept from a spreadsheet.
        formulas = re.compile(rf'(?<![^{mark}\n])="([0-9]+)"(?![^{mark}\r\n])')
        with self._text(stream, encoding) as text:
            for _ in range(found.lines_above):
                text.readline()
            while block := text.read(_BLOCK_BYTES) + text.readline(_BLOCK_BYTES):
                while '"' in block and not rows.fullmatch(block):
                    more = text.read(_BLOCK_BYTES // 512) + text.readline(_BLOCK_BYTES)
                    if not more or len(block) > 2 * _BLOCK_BYTES:
                        raise pa.ArrowInvalid
                    block += more
                if len(block) >= 2 * _BLOCK_BYTES and block[-1] not in "\r\n":
                    raise pa.ArrowInvalid
                if block.strip("\r\n\x1a"):
                    yield (
                        (formulas.sub(r"\1", block) if '="' in block else block).removesuffix("\x1a").encode()
                    )

    def _understood(self, lines: list[str]) -> _Reading:
        if not "".join(lines).strip():
            raise self.empty()
        if "\0" in lines[0]:
            raise DataError(
                f"{self.path} is not a text file.", "Give it the ending of its format, such as .xlsx."
            )
        delimiter = self.options.delimiter
        if excel := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):
            delimiter, lines = delimiter or excel[1], ["\n", *lines[1:]]
        if delimiter is not None and not (
            len(delimiter) == 1 and delimiter.isascii() and delimiter not in '"\r\n'
        ):
            raise DataError(f"{delimiter!r} cannot separate cells.", 'Give one character, such as ";".')
        sample, given = "".join(lines), max(self.options.header_rows, default=None)
        found = [
            own
            for each in delimiter or _DELIMITERS
            if each in sample and (own := _reading(lines, each, given))
        ]
        if delimiter and not any(own.width > 1 for own in found) and any(e in lines[0] for e in _DELIMITERS):
            raise DataError(
                f"{self.path} does not have the separator {delimiter!r} that is set, but it has another.",
                "Save it with that separator, or change the setting.",
            )
        named = [
            own for own in found if len(own.header) > 1 and (delimiter or not _is_one_column(own, lines))
        ]
        best = max(
            named, key=lambda own: (own.agreeing, not looks_like_data(own.header), own.width), default=None
        )
        best = best or _reading(lines, "\x1f", given)
        if best is None:
            raise DataError(
                f"{self.path} has a cell that is too long, or a quote that is not closed.", _QUOTE_IT
            )
        if not given:
            require_header(best.header, best.below, self.path)
        if rivals := [own for own in named if own is not best and own[3:] == best[3:]]:
            raise DataError(
                f"In {self.path}, the separator could be {best.delimiter!r} or {rivals[0].delimiter!r}.",
                "Say which with the option `delimiter`.",
            )
        return best

    def _fault(self, stream: IO[bytes], encoding: str, found: _Reading) -> DataError:
        """Arrow does not know which line it was, so the file is read again, slowly."""
        with self._text(stream, encoding) as text:
            lines = islice(bounded_lines(text), found.lines_above, None)
            reader, line = csv.reader(lines, delimiter=found.delimiter, strict=True), found.lines_above + 1
            with suppress(csv.Error):
                for row in reader:
                    if filled(row) and len(row) != found.width:
                        return DataError(
                            f"{self.path}, line {line}: the row has {len(row)} cells, not {found.width}.",
                            f"Remove notes below the table, and check that the file is whole. {_QUOTE_IT}",
                        )
                    line = found.lines_above + reader.line_num + 1
        return DataError(
            f"{self.path}, line {line}: a quote is not closed, or the row is over 1 MiB.", _QUOTE_IT
        )


def _reading(lines: list[str], delimiter: str, header_row: int | None) -> _Reading | None:
    reader = csv.reader(lines, delimiter=delimiter)
    rows: list[list[str]] = []
    ends = []
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    if not any(map(filled, rows)):
        return None
    index = header_index(rows, header_row)
    header, width = rows[index], usual_width(rows[index + 1 :])
    ends_rows = width == len(header) + 1 and not any(filled(row[len(header) :]) for row in rows[index + 1 :])
    if not (ends_rows or (0 < width < len(header) and not filled(header[width:]))):
        width = len(header)
    agreeing = 1 + sum(len(row) == width for row in rows[index + 1 :] if filled(row))
    return _Reading(delimiter, header, rows[index + 1 :], ends[index], width, agreeing)


def _is_one_column(found: _Reading, lines: list[str]) -> bool:
    """Cells such as `1,5` or `Lia 2, Bergen` would pass for a table, with their heading as its title."""
    if found.delimiter != "," or found.lines_above != 2 or "," in lines[0] or not lines[0].strip():
        return False
    return (found.width == 2 and looks_like_data(found.header)) or found.header[1].startswith(" ")


def _without_repeats(batch: pa.RecordBatch, header: list[str]) -> pa.RecordBatch:
    """Files that are joined end to end repeat their header."""
    same = None
    for name, column in zip(header, batch.columns, strict=False):
        if name:
            equal = pc.and_kleene(
                column.is_valid(), pc.match_like(column, re.sub(r"([%_\\])", r"\\\1", name))
            )
            same = equal if same is None else pc.and_(same, equal)
            if not same.true_count:
                return batch
    return batch if same is None or batch.num_columns == 1 else batch.filter(pc.invert(same))
