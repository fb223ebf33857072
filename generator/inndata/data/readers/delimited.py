"""CSV and TSV, with whatever separator, title and encoding they were saved."""

import codecs
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from inndata.config.encodings import TextStream, decoding, encoding_of
from inndata.contract import limits
from inndata.contract.errors import Advice, DataError
from inndata.contract.signatures import format_of
from inndata.data.core.arrays import Vector, string_array, texts_of
from inndata.data.core.batches import Batches, one_ahead
from inndata.data.core.columns import distinct
from inndata.data.readers.csv_sniffing import MAY_LACK_CELLS, Top, misplaced_quote, read_top
from inndata.data.readers.csv_syntax import count_lines
from inndata.data.readers.grid import NOTE_START
from inndata.data.readers.grid_rows import (
    EMPTY_ROWS,
    MOST_NOTES,
    MOST_TITLES,
    NOTES,
    SecondTableError,
    are_page_titles,
)
from inndata.data.readers.header_guess import count_filled, heads_figures, is_figure, is_word, years_like
from inndata.data.readers.raw import RawTable
from inndata.data.readers.wrong_format import START_BYTES, wrong_content
from inndata.data.values.text import trimmed

_TOP_BYTES = 2 * limits.RECORD_BYTES  # in which the header is looked for
_BYTES_FOR_EACH_COLUMN = 800  # a batch costs time for each column, so a wide file gets larger batches
_BYTES_ABOVE_NOTES = 64 * limits.KIB  # in which an empty line above them is looked for


class _Block(NamedTuple):
    rows: bytes  # as Arrow needs them
    start: int  # where they begin in the file, in bytes of UTF-8


class _Parsed(NamedTuple):
    block: _Block
    table: pa.Table  # the rows that are as wide as the header
    empty_rows: int  # how many of the others were empty, above the misfit
    misfit: int | None  # the index of the first of the others that was not empty
    other_rows: list[int]  # the index of each of the others


class Delimited(RawTable):
    is_grid = True
    has_lines = True
    row_word = "line"
    quotes_blank_answers = True

    def batches(self) -> Batches:
        with self.file.open() as stream:
            start = stream.read(START_BYTES)
            if format_of(start) and b"\0" in start:  # a header may happen to begin like another format
                raise wrong_content(self.path, start, "CSV")
            stream.seek(0)
            self.encoding = encoding_of(stream, self.path, self.options.encoding)
            self._chunk_bytes = limits.BATCH_BYTES
            self._lacks_last_line_end = False
            with decoding(self.path, self.encoding):
                yield from self._read(stream)

    def _read(self, stream: IO[bytes]) -> Batches:
        chunks, first_chunks, size = self._chunks(stream), [], 0
        while size < _TOP_BYTES and (chunk := next(chunks, None)):
            first_chunks.append(chunk)
            size += len(chunk)
        top = read_top(b"".join(first_chunks), self)
        self.delimiter = top.dialect.delimiter
        self.usual_decimal = "," if self.delimiter == ";" else "."
        self.check_width(top.headings)
        self._chunk_bytes = max(self._chunk_bytes, len(top.headings) * _BYTES_FOR_EACH_COLUMN)
        schema = pa.schema([(name, pa.string()) for name in distinct(top.headings)])
        is_empty = True
        blocks = self._blocks(chain(first_chunks, chunks), top)
        for batch, lines in self._parse_blocks(blocks, top, schema):
            is_empty = False
            yield self.with_lines(_without_unused_columns(batch, top.headings), lines)
        if is_empty:
            nothing = pa.RecordBatch.from_arrays([pa.nulls(0, pa.string())] * len(schema), schema=schema)
            yield _without_unused_columns(nothing, top.headings)

    def _chunks(self, stream: IO[bytes]) -> Iterator[bytes]:
        """The file as UTF-8, in pieces that end with a line end."""
        rest, done = b"", 0
        for piece in self._as_utf8(stream):
            # A return at the very end may be the first half of a Windows line end.
            end = piece.rfind(b"\n") + 1
            end = piece.rfind(b"\r", end, -1) + 1 or end
            if end or (rest.endswith(b"\r") and piece):
                yield b"".join([rest, memoryview(piece)[:end]])  # which copies the piece only once
                rest, done = b"", done + len(rest) + end
            rest += piece[end:]
            if len(rest) > limits.RECORD_BYTES:
                raise DataError.at(
                    f"{self.path}, line {self._line_at(done)}",
                    "the row is over 1 MiB.",
                    Advice("Check the option {format}, or ask the supplier for shorter rows."),
                )
        if rest := rest.removesuffix(b"\x1a"):  # which ends a DOS file
            self._lacks_last_line_end = not rest.endswith(b"\r")
            yield rest + b"\n"

    def _as_utf8(self, stream: IO[bytes]) -> Iterator[bytes]:
        if self.encoding != "utf-8":
            text = TextStream(stream, self.path, self.encoding, bool(self.options.encoding))
            while piece := text.read(self._chunk_bytes):
                yield piece.encode()
            return
        yield stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        yield from iter(lambda: stream.read(self._chunk_bytes), b"")

    def _line_at(self, position: int) -> int:
        """Finds the line of a position, by reading the file again. Only a message needs it."""
        line, last_byte = 1, b""
        with self.file.open() as stream:
            for piece in self._as_utf8(stream):
                before = piece[:position]
                line += count_lines(last_byte + before) - count_lines(last_byte)
                position, last_byte = position - len(before), before[-1:]
                if not position:
                    break
        return line

    def _blocks(self, chunks: Iterator[bytes], top: Top) -> Iterator[_Block]:
        rest, start, above_data = b"", top.data_start, top.data_start
        for chunk in chunks:
            text, above_data = rest + chunk[above_data:], max(above_data - len(chunk), 0)
            rows, used = top.dialect.whole_rows(text)
            if rows:
                yield _Block(top.dialect.padded(rows, len(top.headings)) if self.options.pad else rows, start)
            rest, start = text[used:], start + used
            if len(rest) > limits.RECORD_BYTES:
                break
        if rest:
            raise misplaced_quote(self.path, self._line_at(start))

    def _parse_blocks(
        self, blocks: Iterator[_Block], top: Top, schema: pa.Schema
    ) -> Iterator[tuple[pa.RecordBatch, Vector | None]]:
        """Yields each batch with the lines of its rows, if those are wanted."""
        parsed: Iterator[_Parsed] = (_parse(block, top, schema) for block in blocks)
        if len(schema) <= limits.WIDE_TABLE_COLUMNS:
            parsed = one_ahead(parsed)
        first_line = top.first_line
        above = b""  # the end of the earlier blocks
        for block, table, empty_rows, misfit, other_rows in parsed:
            lines = None
            if self.wanted.takes_lines:
                starts = first_line + top.dialect.lines_above(block.rows, table.num_rows + len(other_rows))
                lines, first_line = np.delete(starts[:-1], other_rows), int(starts[-1])
            self.counts.add(EMPTY_ROWS, empty_rows)
            if misfit is not None:
                self._skip_notes(above, block, misfit, (later.block for later in parsed), top)
                table = table.slice(0, misfit - empty_rows)
            else:
                above = (above + block.rows[-_BYTES_ABOVE_NOTES:])[-_BYTES_ABOVE_NOTES:]
            for batch in table.combine_chunks().to_batches():
                yield batch, None if lines is None else lines[: batch.num_rows]

    def _skip_notes(
        self, above: bytes, block: _Block, misfit: int, later: Iterator[_Block], top: Top
    ) -> None:
        """Refuses a row of another width, unless it begins notes that the user has asked to drop."""
        rows = top.dialect.split_rows(block.rows)
        in_block_above = b"".join(islice(rows, misfit))
        first = top.dialect.cells(next(rows))
        rest = chain(rows, chain.from_iterable(top.dialect.split_rows(each.rows) for each in later))
        below: Iterator[list[str]] = map(top.dialect.cells, rest)
        near = list(islice(below, MOST_TITLES))
        follows_gap = _ends_with_gap((above + in_block_above)[-_BYTES_ABOVE_NOTES:], top.dialect.delimiter)
        is_next_page = are_page_titles(string_array(first[:1]), self)[0]
        is_table = (
            follows_gap and not is_next_page and _begins_table([first, *near], years_like(top.headings))
        )
        if is_table and self.options.notes == "drop":
            filled = Counter(bool(count_filled(cells)) for cells in chain([first], near, below))
            self.counts.add(EMPTY_ROWS, filled[False])
            self.counts.add(NOTES, filled[True])
            return
        notes, empty_rows, has_table_below = _count_notes(chain(near, below), len(top.headings))
        may_be_cut_off = self._lacks_last_line_end and not notes and not empty_rows
        may_be_title = follows_gap and len(first) == 1 and is_word(first[0]) and not is_next_page
        remedy: list[str | Advice] = []
        if is_table:
            remedy.append(
                Advice('If another table begins there, set the option {notes} to "drop" to leave it out.')
            )
        elif not has_table_below and (follows_gap or _looks_like_note(first, may_be_cut_off)):
            if self.options.notes == "drop":
                self.counts.add(EMPTY_ROWS, empty_rows)
                self.counts.add(NOTES, notes + 1)
                return
            remedy.append(Advice('If notes begin there and end the file, set the option {notes} to "drop".'))
        elif self.options.notes == "drop" and not is_next_page:
            remedy.append("It may be a row of data that is cut off, so it is not dropped as a note.")
        elif len(first) < len(top.headings) and not (may_be_cut_off or may_be_title):
            remedy.append(MAY_LACK_CELLS)
        line = self._line_at(block.start) + count_lines(in_block_above)
        raise (SecondTableError if is_table else DataError).at(
            f"{self.path}, line {line}",
            f"the row has {len(first)} {'cell' if len(first) == 1 else 'cells'}, not {len(top.headings)}.",
            [
                *remedy,
                Advice(
                    "If the header or the separator was mistaken, set {header_row}, {delimiter} or {quotes}. "
                    "Otherwise ask the supplier for a whole file, with quotes around each cell that holds "
                    "the separator or a line break."
                ),
            ],
        )


def _begins_table(rows: list[list[str]], years: set[str]) -> bool:
    """Whether the first row of several cells has only headings, and titles above it or figures below it."""
    filled = [row for row in rows if count_filled(row)]
    at = next((at for at, row in enumerate(filled[:-1]) if count_filled(row) > 1), None)
    if at is None or not all(is_word(cell) or cell.strip() in years for cell in filled[at] if cell.strip()):
        return False
    return at > 0 or heads_figures(filled[at], filled[at + 1 :])


def _count_notes(rows: Iterator[list[str]], width: int) -> tuple[int, int, bool]:
    """Counts the notes and the empty rows among the last rows. Also tells whether the table goes on there."""
    notes = empty_rows = 0
    for cells in rows:
        filled = count_filled(cells)
        notes, empty_rows = notes + bool(filled), empty_rows + (not filled)
        if notes >= MOST_NOTES or (len(cells) == width and filled > 1):
            return notes, empty_rows, True
    return notes, empty_rows, False


def _ends_with_gap(rows: bytes, delimiter: str) -> bool:
    """Tells whether an empty line ends the rows. It does not count if the last row follows one too."""
    is_filled = [bool(line.strip(f" \t{delimiter}".encode())) for line in rows.splitlines()]
    if all(is_filled[-1:]):
        return False
    while is_filled and not is_filled[-1]:
        is_filled.pop()
    return all(is_filled[-2:])


def _looks_like_note(cells: list[str], may_be_cut_off: bool) -> bool:
    """A note begins like `Kilde:`, or is a whole line of several words with no separator among them."""
    first = cells[0].strip()
    is_sentence = len(cells) == 1 and " " in first and not is_figure(first)
    return bool(NOTE_START.match(first)) or (is_sentence and not may_be_cut_off)


def _parse(block: _Block, top: Top, schema: pa.Schema) -> _Parsed:
    rows, dialect, empty_rows, misfit = block.rows, top.dialect, 0, None
    other_rows: list[int] = []

    def on_other_width(row: Any) -> str:
        nonlocal empty_rows, misfit
        other_rows.append(row.number - 1)
        if misfit is None and count_filled(dialect.cells(row.text.strip("\x1a").encode() + b"\n")):
            misfit = row.number - 1
        empty_rows += misfit is None
        return "skip"

    try:
        texts_of(np.array([0, len(rows)]), rows).validate(full=True)
    except pa.ArrowInvalid:
        rows.decode()  # which is slower, but whose error tells a wrong encoding from other faults
    is_plain = dialect.is_plain(rows)
    read = arrow_csv.ReadOptions(use_threads=False, block_size=len(rows) + 1, column_names=schema.names)
    parse = arrow_csv.ParseOptions(
        delimiter=dialect.delimiter,
        quote_char=False if is_plain else '"',
        escape_char="\\" if dialect.quotes == "backslash" else False,
        newlines_in_values=not is_plain,
        ignore_empty_lines=False,
        invalid_row_handler=on_other_width,
    )
    columns = []
    # Arrow takes 13 kB for each column that it converts, so a wide file's are taken a part at a time.
    for start in range(0, len(schema), limits.WIDE_TABLE_COLUMNS):
        names, empty_rows, misfit = schema.names[start : start + limits.WIDE_TABLE_COLUMNS], 0, None
        other_rows.clear()
        convert = arrow_csv.ConvertOptions(
            check_utf8=False,
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=names,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,  # a row of "" is a row of blank answers, and not an empty row
        )
        columns += arrow_csv.read_csv(pa.BufferReader(rows), read, parse, convert).columns
    return _Parsed(block, pa.Table.from_arrays(columns, schema=schema), empty_rows, misfit, other_rows)


def _without_unused_columns(batch: pa.RecordBatch, headings: list[str]) -> pa.RecordBatch:
    """Drops the columns with no heading and no values, which a separator at the end of a line makes."""
    if all(map(str.strip, headings)):
        return batch
    columns = enumerate(zip(headings, batch.columns, strict=True))
    return batch.select(
        [
            index
            for index, (heading, cells) in columns
            if heading.strip() or trimmed(cells).null_count < len(cells)
        ]
    )
