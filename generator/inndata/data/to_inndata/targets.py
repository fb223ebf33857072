"""Where `to_inndata` writes, and its refusals of places where a result would be lost."""

import os
from collections.abc import Mapping
from typing import Any

from inndata.config.behaviour import FILE_VARIABLE
from inndata.contract.errors import DataError
from inndata.contract.paths import product_path
from inndata.data.files.access import Place, is_url

_GIVE_OUT = 'Give the path with the option `out`, such as out=product_path(source_file, ".parquet").'
_CHOOSING_OPTIONS = ("sheet", "member", "rows")  # each picks one of several tables in a file

# The table that this process has written to each target, by attempt and target.
_written: dict[tuple[str | None, str], list[Any]] = {}


def _attempt() -> str | None:
    """A text that differs for each attempt in a processor, and None anywhere else."""
    return os.environ.get(FILE_VARIABLE)


def choose_target(path: str | None, out: Place | None, reading: Mapping[str, Any]) -> str:
    """`path` is the input's, or None for a table in memory."""
    if out:
        target = os.fspath(out)
    elif path is None:
        raise DataError("A table in memory has no name that its result could take.", _GIVE_OUT)
    elif is_url(path):
        target = f"{product_path(path)}.parquet"
    elif _attempt():
        raise DataError(
            "The input is a local file, and a result beside it would be deleted with it.", _GIVE_OUT
        )
    else:
        target = f"{path}.parquet"
    if os.path.isdir(target) or (path and os.path.abspath(target) == os.path.abspath(path)):
        raise DataError(
            f"The result cannot take the place of {target}.", "Give `out` a new file's name.", place=target
        )
    if _would_replace_another_table(target, bool(out), reading):
        raise DataError(
            f"An earlier call of to_inndata wrote {target}, and this one would replace that table.",
            "Give each call a path of its own with `out`, such as "
            'out=product_path(source_file, f"_{sheet}.parquet").',
            place=target,
        )
    return target


def _would_replace_another_table(target: str, is_named_by_user: bool, reading: Mapping[str, Any]) -> bool:
    earlier_choice = _written.get((_attempt(), target))
    if earlier_choice is None:
        return False
    if _attempt():
        return is_url(target)
    # In a notebook it is usual to run a call again with other options, or to add the one that picks a table.
    is_still_there = is_url(target) or os.path.exists(target)
    pairs = zip(earlier_choice, _choice(reading), strict=True)
    picks_another = any(None not in (earlier, now) and earlier != now for earlier, now in pairs)
    return is_still_there and not is_named_by_user and picks_another


def note_written(target: str, reading: Mapping[str, Any]) -> None:
    _written[_attempt(), target] = _choice(reading)


def _choice(reading: Mapping[str, Any]) -> list[Any]:
    return [reading.get(option) for option in _CHOOSING_OPTIONS]
