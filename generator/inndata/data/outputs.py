"""What a script has written: its rows are counted, and Parquet and text pass the guard before publishing."""

import csv
import gzip
import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import IO, cast

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.contract.identity import mask
from inndata.data.arrays import string_array
from inndata.data.parquet import Batches
from inndata.data.privacy.guard import Allowed, allowing, holds_identity_numbers, refuse_identity_numbers
from inndata.data.read_ahead import one_ahead
from inndata.data.text import encoding_of, without_mark

_REMEDY = (
    "Pseudonymise it or leave it out. If all who read the result may see them, "
    "name it under `allow_identity_numbers` in config.yaml."
)
_TEXT_REMEDY = (
    "Pseudonymise them or leave them out. If all who read the result may see them, "
    "set `allow_identity_numbers` in config.yaml."
)
_REMEDY_FOR_NAMES = (
    "Write a header if it has none. Otherwise pseudonymise the numbers before they become column names."
)
# These say nothing that is not in the columns' names or in `PANDAS_ATTRS`, or has passed the guard before.
_METADATA_NOT_SEARCHED = (b"ARROW:schema", b"pandas", b"inndata")
_ELEVEN_DIGITS = re.compile(r"(?<![0-9a-f])[0-9]{11}(?![0-9a-f])")  # and not a part of a hash
_TABLE_SUFFIXES = (".csv", ".tsv")
_LINE_SUFFIXES = (".jsonl", ".ndjson")
_TEXT_SUFFIXES = (*_TABLE_SUFFIXES, *_LINE_SUFFIXES, ".json", ".txt", ".xml")
_NEVER_EMPTY_SUFFIXES = (".parquet", ".xlsx", ".zip")
_END_OF_FILLED_LINE = re.compile(r"\n(?<=[^\n]\n)")
_START_BYTES = 64 * limits.KIB
_CELLS_AT_ONCE = 500_000
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def check_output(stream: IO[bytes], url: str, allowed: Allowed) -> int | None:
    """Refuses identity numbers that are not allowed. Returns the number of rows, if the output is a table."""
    start = _start_of(stream)
    name = url.lower()
    if start.startswith(b"\x1f\x8b"):
        stream, name = cast(IO[bytes], gzip.GzipFile(fileobj=stream)), name.removesuffix(".gz")
        start = _start_of(stream)
    suffix = posixpath.splitext(name)[1]
    if not start and suffix in _NEVER_EMPTY_SUFFIXES:
        raise _unfinished(url)
    if start.startswith(b"PAR1"):
        return _check_parquet(stream, url, allowed)
    if b"\0" in start and not (suffix in _TEXT_SUFFIXES or start.startswith(_UTF_16_MARKS)):
        return None
    encoding = without_mark(_encoding(start, url))
    if suffix in _TABLE_SUFFIXES or (suffix == ".txt" and allowed):
        try:
            rows = _check_table(stream, start.decode(encoding, "ignore"), encoding, url, allowed)
            return rows if suffix in _TABLE_SUFFIXES else None
        except (pa.ArrowInvalid, UnicodeError, csv.Error):  # its lines differ in shape, so it is plain text
            stream.seek(0)
    lines = _check_text(io.TextIOWrapper(stream, encoding, "replace"), url, allowed)
    return lines if suffix in _LINE_SUFFIXES else None


def check_partitions(names: Sequence[str], input_url: str, allowed: Allowed) -> None:
    """Refuses identity numbers in folders such as `fnr=...`, which hold a column that the files then lack."""
    values, is_allowed = defaultdict(list), allowing(allowed)
    for name in names:
        for folder in name.split("/")[:-1]:
            column, _, value = folder.partition("=")
            if value and folder not in input_url:
                values[column].append(value)
    for column, texts in values.items():
        if not is_allowed(column) and holds_identity_numbers(texts, column):
            raise DataError(
                f"The outputs are partitioned by the column {mask(column)}, which holds national identity "
                "numbers, so nothing was written.",
                _REMEDY,
            )


def check_names(names: Sequence[str], input_url: str, allowed: Allowed) -> None:
    """Refuses outputs that are named after persons, unless the input is, or the source may show numbers."""
    numbers = [number for name in names for number in _ELEVEN_DIGITS.findall(name) if number not in input_url]
    if not allowed and holds_identity_numbers(numbers):
        raise DataError(
            "The outputs' names hold national identity numbers, so nothing was written.", _TEXT_REMEDY
        )


def _start_of(stream: IO[bytes]) -> bytes:
    start = stream.read(_START_BYTES)
    stream.seek(0)
    return start


def _encoding(start: bytes, url: str) -> str:
    if start[1:2] == b"\0":
        return "utf-16-le"  # Python writes no byte order mark to a stream that cannot seek
    try:
        whole_lines = start if start.startswith(_UTF_16_MARKS) else start[: start.rfind(b"\n") + 1]
        return encoding_of(io.BytesIO(whole_lines), url)
    except DataError:
        return "latin-1"  # digits are the same in any encoding that is left


def _unfinished(url: str) -> DataError:
    return DataError(
        f"{url} is empty or cut short, so nothing was written.",
        "Close its writer before main returns, for example by opening it in a `with` statement.",
    )


def _guard(batches: Batches, is_allowed: Callable[[str], bool], url: str, remedy: str = _REMEDY) -> int:
    checked = refuse_identity_numbers(batches, is_allowed, url, remedy, remedy_for_names=_REMEDY_FOR_NAMES)
    return sum(batch.num_rows for batch in checked)


def _check_parquet(stream: IO[bytes], url: str, allowed: Allowed) -> int:
    try:
        file = pq.ParquetFile(stream, buffer_size=256 * limits.KIB, pre_buffer=False)
    except pa.ArrowInvalid as error:
        raise _unfinished(url) from error
    if allowed is not True:
        _check_metadata(file.metadata.metadata or {}, url)
        rows = min(max(_CELLS_AT_ONCE // max(file.metadata.num_columns, 1), 1), 65_536)
        batches = file.iter_batches(rows, use_threads=False)
        _guard(one_ahead(batches) if file.metadata.num_rows > rows else batches, allowing(allowed), url)
    return int(file.metadata.num_rows)


def _check_metadata(metadata: dict[bytes, bytes], url: str) -> None:
    texts = [text for key, text in metadata.items() if not key.startswith(_METADATA_NOT_SEARCHED)]
    if holds_identity_numbers([text.decode(errors="replace") for text in texts]):
        raise DataError(
            f"The metadata of {url} holds national identity numbers, so nothing was written.",
            "Leave them out of the table's metadata, which in pandas is `attrs`.",
        )


def _check_table(stream: IO[bytes], start: str, encoding: str, url: str, allowed: Allowed) -> int:
    """The first line is taken for the header, as pandas, polars and DuckDB write it."""
    first_line = start.partition("\n")[0]
    separator = max(",;\t|", key=first_line.count)
    header = next(csv.reader([first_line], delimiter=separator), [])
    reader = pyarrow.csv.open_csv(
        stream,
        pyarrow.csv.ReadOptions(
            use_threads=False, encoding="utf8" if encoding in ("ascii", "utf-8-sig") else encoding
        ),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header, pa.binary())),
    )

    def batches() -> Batches:
        # An empty batch first, so that a header with no rows is checked too.
        yield pa.record_batch([pa.nulls(0, field.type) for field in reader.schema], schema=reader.schema)
        yield from reader

    with reader:
        return _guard(batches(), allowing(allowed), url)


def _check_text(text: io.TextIOWrapper, url: str, allowed: Allowed) -> int:
    """Returns the number of lines. In JSON and XML, a key or an element counts as a column."""
    names = "|".join(map(re.escape, () if isinstance(allowed, bool) else allowed))
    allowed_values = re.compile(
        rf'"(?:{names})"\s*:\s*(?:"[^"]*"|[\d.]+)|<(?:{names})>[^<]*|\s(?:{names})="[^"]*"', re.IGNORECASE
    )
    line_count, is_line_open = 0, False

    def batches() -> Batches:
        nonlocal line_count, is_line_open
        for block in _blocks(text):
            line_count += len(_END_OF_FILLED_LINE.findall(block))
            is_line_open = not block.endswith("\n") if block else is_line_open
            lines = (allowed_values.sub(" ", block) if names else block).split("\n")
            yield pa.record_batch({"text": string_array(lines)})

    try:
        _guard(batches(), lambda name: allowed is True, url)
    except DataError as error:
        raise DataError(
            f"{url} holds national identity numbers, so nothing was written.", _TEXT_REMEDY
        ) from error
    return line_count + is_line_open


def _blocks(text: io.TextIOWrapper) -> Iterator[str]:
    """Blocks that end with a line. A very long line is cut at a separator, and so not inside a number."""
    rest = ""
    while more := text.read(limits.MIB):
        block = rest + more
        end = more.rfind("\n") + 1 or max(more.rfind(","), more.rfind(">")) + 1 or len(more)
        yield block[: len(rest) + end]
        rest = more[end:]
    yield rest
