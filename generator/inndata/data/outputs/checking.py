"""Checks each output by what its first bytes show it to be, and checks the outputs' names."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO

import pyarrow as pa

from inndata.config.behaviour import running_behaviour
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.contract.identity import mask
from inndata.contract.names import bucket_and_name
from inndata.contract.signatures import format_of
from inndata.contract.unpacking import (
    COMPRESSIONS,
    Budget,
    CannotUnpackError,
    in_memory,
    is_damage,
    most_unpacked_bytes,
)
from inndata.data.files.memory import memory_allowance
from inndata.data.outputs import tables, text
from inndata.data.outputs.content import (
    COLUMN_REMEDY,
    TEXT_REMEDY,
    Content,
    UnsearchableError,
)
from inndata.data.privacy.guard import Allowed, allowing, holds_identity_numbers

_ELEVEN_DIGITS = re.compile(r"(?<![0-9a-f])[0-9]{11}(?![0-9a-f])")  # and not a part of a hash
_NEVER_EMPTY_SUFFIXES = (".parquet", ".xlsx", ".zip")
_START_BYTES = 64 * limits.KIB


def check_output(stream: IO[bytes], url: str, allowed: Allowed) -> int | None:
    """Refuses identity numbers that are not allowed, and what cannot be searched for them.

    Returns the number of rows, if the output is Parquet, CSV, TSV or JSON Lines.
    """
    most_bytes = most_unpacked_bytes(stream.seek(0, io.SEEK_END))
    budget = Budget(most_bytes, f"it unpacks to over {limits.ZIP_RATIO} times its packed size")
    stream.seek(0)
    return _check(Content(stream=stream, name=_object_name(url), budget=budget, url=url, allowed=allowed))


def _object_name(url: str) -> str:
    return bucket_and_name(url)[1]


def _check(content: Content) -> int | None:
    try:
        return _check_by_format(content)
    except EOFError:
        raise content.unfinished_error() from None
    except NotImplementedError:
        cause = "it is packed by an unknown method."
    except CannotUnpackError as error:
        cause = f"{error}."
    except UnsearchableError as error:
        cause = str(error)
    except Exception as error:
        if not (is_damage(error) or _is_damage_to_arrow(error)):
            raise  # it is not the content's fault
        cause = "it is cut short or damaged."
    names = (_object_name(content.url), content.name)
    if content.allowed is True or any(map(running_behaviour().is_unsearched_output, names)):
        return None
    raise DataError.about(
        content.place,
        f"cannot be searched for national identity numbers, so nothing was written: {cause}",
        "Write it as Parquet or CSV. If it can hold no such numbers, list it in config.yaml, as in "
        f'`unsearched_outputs: ["*{mask(content.suffix)}"]`.',
    )


def _is_damage_to_arrow(error: Exception) -> bool:
    is_arrows_own = isinstance(error, OSError) and not isinstance(error, ConnectionError) and not error.errno
    return is_arrows_own or isinstance(error, pa.ArrowInvalid)


def _check_by_format(content: Content) -> int | None:
    start = content.stream.read(_START_BYTES)
    content.stream.seek(0)
    if not start and content.suffix in _NEVER_EMPTY_SUFFIXES:
        raise content.unfinished_error()
    format_name = format_of(start)
    if format_name is None and text.is_text(content, start):
        return text.check_text(content, start)
    if format_name == "parquet":
        return tables.check_parquet(content, _for_random_access(content))
    if format_name in COMPRESSIONS:
        return _check(next(content.files(format_name)))
    if content.allowed is not True:
        _search_other_format(content, format_name)
    return None


def _search_other_format(content: Content, format_name: str | None) -> None:
    from inndata.data.outputs import through_readers, workbooks  # most scripts never need the readers

    match format_name:
        case "zip":
            content = replace(content, stream=_for_random_access(content))
            if workbooks.is_workbook(content):
                _check_members(workbooks.parts_beside_cells(content), content)
                workbooks.check_cells(content, content.stream)
                text.check_lines(workbooks.formulas(content), content)
            else:
                _check_members(content.files("zip"), content)
        case "tar":
            _check_members(content.files("tar"), content)
        case "xls":
            workbooks.check_cells(content, _for_random_access(content))
        case "arrow":
            tables.check_arrow(content, _for_random_access(content), is_file=True)
        case "arrows":
            tables.check_arrow(content, content.stream, is_file=False)
        case "orc":
            tables.check_orc(content, _for_random_access(content))
        case "avro":
            through_readers.check_avro(content)
        case "sas7bdat" | "xpt" | "sav" | "dta":
            through_readers.check_statistical(content, _for_random_access(content), format_name)
        case _:
            raise UnsearchableError("Inndata cannot read its format.")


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
    if not (whole := in_memory(content.stream, memory_allowance().size)):
        raise UnsearchableError("it must be unpacked whole, and `memory_size` leaves no room for that.")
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
