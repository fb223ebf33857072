"""The keys of a JSON file that is written column by column, as in `{"a": {"0301": 1, "4601": 2}}`."""

from collections.abc import Collection
from typing import Any

from inndata.data.readers.nested.paths import WrittenPath
from inndata.data.readers.raw import distinct

_KEY_COLUMN = "index"  # as for the index of a pandas frame, when it has no name


def names_one_cell(names: Collection[str]) -> bool:
    """Tells whether an option has a path such as `folketall/0301`, which treats the file as one row."""
    return any(step.isdecimal() for name in names for step in WrittenPath(name).key.split(".")[1:2])


def in_order_of(keys: list[str], column: dict[str, Any]) -> list[Any] | None:
    """Returns the column's values in the order of these keys, or None if it has other keys."""
    if list(column) == keys:
        return list(column.values())
    return list(map(column.__getitem__, keys)) if column.keys() == set(keys) else None


def are_row_numbers(keys: list[str]) -> bool:
    row_numbers = list(map(str, range(len(keys))))
    return keys == row_numbers or set(keys) == set(row_numbers)


def name_for_keys(column_names: Collection[str]) -> str:
    """Returns `index`, with a number after it if the file has a column with that name."""
    return list(distinct([*column_names, _KEY_COLUMN]))[-1]
