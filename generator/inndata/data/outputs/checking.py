"""Checks each output by what its first bytes show it to be, and checks the outputs' names."""

import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import IO

import pyarrow as pa

from inndata.config.behaviour import running_behaviour
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.contract.identity import mask
from inndata.data.files.memory import memory_allowance
from inndata.data.outputs import packed, tables, text
from inndata.data.outputs.content import (
    COLUMN_REMEDY,
    TEXT_REMEDY,
    Content,
    UnpackingBudget,
    UnsearchableError,
)
from inndata.data.privacy.guard import Allowed, allowing, holds_identity_numbers

_ELEVEN_DIGITS = re.compile(r"(?<![0-9a-f])[0-9]{11}(?![0-9a-f])")  # and not a part of a hash
_NEVER_EMPTY_SUFFIXES = (".parquet", ".xlsx", ".zip")
_START_BYTES = 64 * limits.KIB
_DAMAGE = (OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, pa.ArrowInvalid)

# How each format begins. Whatever matches none of them is text, or cannot be searched.
_SIGNATURES = {
    "parquet": rb"PAR1(?![\w,;|\t])",  # and not a header that begins with the column PAR1
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK(?:\x03\x04|\x05\x06)",
    "tar": rb".{257}ustar(?:\0|  \0)",
    "arrow_file": rb"ARROW1\0",
    "arrow_stream": rb"\xff{4}",
    "orc": rb"ORC[\x00-\x08\x0a-\x1f].*\0",
    "avro": rb"Obj\x01",
    "xls": rb"\xd0\xcf\x11\xe0",
    "sas": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
    "spss": rb"\$FL[23]",
    "stata": rb"<stata_dta>|[\x69-\x73][\x01\x02]\x01\0",
    "closed": rb"%PDF|\x80[\x02-\x05]",  # a PDF or a pickle may begin like text
}
_SIGNATURE = re.compile(b"|".join(b"(%s)" % pattern for pattern in _SIGNATURES.values()), re.DOTALL)
_LAYERS = ("gzip", "bzip2", "xz", "zstd", "lz4")


def check_output(stream: IO[bytes], url: str, allowed: Allowed) -> int | None:
    """Refuses identity numbers that are not allowed, and what cannot be searched for them.

    Returns the number of rows, if the output is Parquet, CSV, TSV or JSON Lines.
    """
    budget = UnpackingBudget(stream.seek(0, io.SEEK_END))
    stream.seek(0)
    return _check(Content(stream, url, _object_name(url), allowed, budget))


def _object_name(url: str) -> str:
    return url.removeprefix("gs://").partition("/")[2]


def _check(content: Content) -> int | None:
    try:
        return _check_by_format(content)
    except EOFError:
        raise content.unfinished_error() from None
    except _DAMAGE as error:
        if isinstance(error, ConnectionError) or getattr(error, "errno", None):
            raise  # it is not the content's fault
        cause = "it is cut short or damaged"
    except NotImplementedError:
        cause = "it is packed by an unknown method"
    except UnsearchableError as error:
        cause = str(error)
    names = (_object_name(content.url), content.name)
    if content.allowed is True or any(map(running_behaviour().is_unsearched_output, names)):
        return None
    raise DataError(
        f"{content.place} cannot be searched for national identity numbers, so nothing was written: {cause}.",
        "Write it as Parquet or CSV. If it can hold no such numbers, list it in config.yaml, as in "
        f'`unsearched_outputs: ["*{mask(content.suffix)}"]`.',
    )


def _check_by_format(content: Content) -> int | None:
    start = content.stream.read(_START_BYTES)
    content.stream.seek(0)
    if not start and content.suffix in _NEVER_EMPTY_SUFFIXES:
        raise content.unfinished_error()
    found = _SIGNATURE.match(start)
    format_name = list(_SIGNATURES)[found.lastindex - 1] if found and found.lastindex else None
    if format_name is None and text.is_text(content, start):
        return text.check_text(content, start)
    if format_name == "parquet":
        return tables.check_parquet(content, _for_random_access(content))
    if format_name in _LAYERS:
        return _check(packed.unpacked(content, format_name))
    if content.allowed is not True:
        _search_other_format(content, format_name)
    return None


def _search_other_format(content: Content, format_name: str | None) -> None:
    from inndata.data.outputs import through_readers  # most scripts never need the readers

    match format_name:
        case "zip":
            stream = _for_random_access(content)
            with zipfile.ZipFile(stream) as archive:
                _check_members(packed.zip_members(archive, content), content)
                if packed.is_workbook(archive):
                    through_readers.check_workbook(content, stream)
                    text.check_lines(packed.formulas(archive, content), content)
        case "tar":
            _check_members(packed.tar_members(content), content)
        case "xls":
            through_readers.check_workbook(content, _for_random_access(content))
        case "arrow_file":
            tables.check_arrow(content, _for_random_access(content), is_file=True)
        case "arrow_stream":
            tables.check_arrow(content, content.stream, is_file=False)
        case "orc":
            tables.check_orc(content, _for_random_access(content))
        case "avro":
            through_readers.check_avro(content)
        case "sas" | "spss" | "stata":
            through_readers.check_statistical(content, _for_random_access(content), format_name)
        case _:
            raise UnsearchableError("Inndata cannot read its format")


def _check_members(members: Iterable[Content], archive: Content) -> None:
    names = []
    for member in members:
        names.append(member.name)
        _check(member)
    check_names(names, archive.url, archive.allowed)


def _for_random_access(content: Content) -> IO[bytes]:
    """Returns a stream in which seeking is cheap. For that, packed content is unpacked into memory."""
    if not content.layers:
        return content.stream
    most_bytes, whole = memory_allowance().size, io.BytesIO()
    while block := content.stream.read(limits.MIB):
        if whole.tell() + whole.write(block) > most_bytes:
            raise UnsearchableError("it must be unpacked whole, and `memory_size` leaves no room for that")
    whole.seek(0)
    return whole


def check_names(names: Sequence[str], input_url: str, allowed: Allowed) -> None:
    """Refuses outputs that are named after persons, unless the input is, or the source may show numbers."""
    _check_partitions(names, input_url, allowed)
    numbers = [number for name in names for number in _ELEVEN_DIGITS.findall(name) if number not in input_url]
    if not allowed and holds_identity_numbers(numbers):
        raise DataError(
            "The outputs' names hold national identity numbers, so nothing was written.", TEXT_REMEDY
        )


def _check_partitions(names: Sequence[str], input_url: str, allowed: Allowed) -> None:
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
                COLUMN_REMEDY,
            )
