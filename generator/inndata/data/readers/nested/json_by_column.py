"""The columns of a JSON file that is written column by column, as in `{"a": {"0301": 1, "4601": 2}}`."""

import json
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import scalar_of
from inndata.data.core.columns import distinct
from inndata.data.readers.nested.field_values import FieldValues
from inndata.data.readers.nested.json_arrow import ArrowRun, UnsuitedError, widened
from inndata.data.readers.nested.paths import PathNames, Selection, WrittenPath

_KEY_COLUMN = "index"  # as for the index of a pandas frame, when it has no name
_SAMPLE_VALUES = 500  # Python's parser reads these first, to learn the type for Arrow


def names_one_cell(names: Collection[str]) -> bool:
    """Tells whether an option has a path such as `folketall/0301`, which treats the file as one row."""
    return any(step.isdecimal() for name in names for step in WrittenPath(name).key.split(".")[1:2])


def keys_and_cells(text: str) -> tuple[pa.Array, FieldValues] | None:
    """Reads `{"0":5,"1":7}` quickly, as the rows `{"v":5}` and `{"v":7}`. Returns None if it cannot.

    A string can make it cut in the wrong place. But then a key is not digits, or the rows are not JSON.
    """
    between = ', "' if '": ' in text[:30] else ',"'
    pairs = pc.split_pattern(scalar_of(text[2:-1]), between).values
    if not text.startswith('{"') or len(pairs) <= _SAMPLE_VALUES:
        return None
    parts = pc.split_pattern(pairs, '":', max_splits=1).values
    if len(parts) != 2 * len(pairs):
        return None
    keys, values = (parts.take(pa.arange(first, len(parts), 2)) for first in (0, 1))
    if pc.ascii_is_decimal(keys).false_count:
        return None
    try:
        sample = json.loads(f"[{_joined(values[:_SAMPLE_VALUES], ',')}]", parse_float=str.encode)
        if pa.types.is_nested(kind := widened(pa.null(), sample)):
            return None
        rows = '{"v":' + _joined(values, '}\n{"v":') + "}"
        count, fields = ArrowRun(rows, False, Selection(None, PathNames(()))).read(pa.struct({"v": kind}), ())
    except (ValueError, UnsuitedError):
        return None
    return (keys, fields["v",]) if count == len(keys) else None


def _joined(texts: pa.Array, separator: str) -> str:
    as_one_list = pa.ListArray.from_arrays(pa.arange(0, len(texts) + 1, len(texts)).cast(pa.int32()), texts)
    return str(pc.binary_join(as_one_list, scalar_of(separator))[0].as_py())


def in_order_of(keys: list[str], column: dict[str, Any]) -> list[Any] | None:
    """Returns the column's values in the order of these keys, or None if it has other keys."""
    if list(column) == keys:
        return list(column.values())
    return list(map(column.__getitem__, keys)) if column.keys() == set(keys) else None


def are_row_numbers(keys: pa.Array) -> bool:
    """Tells whether the keys, which are all different, are the numbers from 0 in any order."""
    row_numbers = pa.arange(0, len(keys)).cast(pa.string())
    return bool(keys.equals(row_numbers) or not pc.is_in(keys, row_numbers).false_count)


def name_for_keys(column_names: Collection[str]) -> str:
    """Returns `index`, with a number after it if the file has a column with that name."""
    return list(distinct([*column_names, _KEY_COLUMN]))[-1]
