"""Whether values fit a column. They do if they are of its kind and nothing is lost on the way in."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from inndata.data.core.frames import series_as_arrow

MISFITS = (pa.ArrowException, OverflowError, TypeError, ValueError)

_KINDS = {
    "numbers": (types.is_integer, types.is_floating, types.is_decimal),
    "text": (types.is_string, types.is_large_string, types.is_string_view),
    "bytes": (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary),
    "dates or times": (types.is_date, types.is_timestamp),
    "times of day": (types.is_time,),
    "lists": (types.is_list, types.is_large_list, types.is_fixed_size_list),
    "records": (types.is_struct,),
    "mappings": (types.is_map,),
    "True or False": (types.is_boolean,),
}


def _kind(of: pa.DataType) -> str:
    return next((kind for kind, tests in _KINDS.items() if any(test(of) for test in tests)), str(of))


def is_number(of: pa.DataType) -> bool:
    return _kind(of) == "numbers"


def fit_value(value: Any, target: pa.DataType) -> pa.Array:
    """Returns an array that holds the one value. pandas's NaN, NaT and NA all mean a missing value."""
    if isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    if isinstance(value, pd.Timestamp | pd.Period | pd.Interval):  # which Arrow would round, or refuse
        return fit(series_as_arrow("value", pd.Series([value])), target)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if types.is_map(target) and isinstance(value, dict | list | tuple):
        return _fit_map(value.items() if isinstance(value, dict) else value, target)
    unsigned = pa.uint64() if type(value) is int and value >= 2**63 else None
    return fit(pa.array([value], unsigned, from_pandas=True), target)


def _fit_map(pairs: Collection[Any], target: pa.DataType) -> pa.Array:
    """Arrow gives a map as a list of pairs, and polars as a list of {"key": ..., "value": ...}."""
    keys, items = [], []
    for pair in pairs:
        if isinstance(pair, dict) and pair.keys() == {"key", "value"}:
            key, item = pair["key"], pair["value"]
        elif isinstance(pair, list | tuple):
            key, item = pair
        else:
            raise TypeError(pair)
        keys.append(fit_value(key, target.key_type))
        items.append(fit_value(item, target.item_type))
    all_keys = pa.concat_arrays([pa.nulls(0, target.key_type), *keys])
    if all_keys.null_count or len({repr(key) for key in all_keys.to_pylist()}) < len(keys):
        raise ValueError("A key is missing, or is there twice")
    all_items = pa.concat_arrays([pa.nulls(0, target.item_type), *items])
    return pa.MapArray.from_arrays([0, len(keys)], all_keys, all_items)


def fit(values: pa.Array, target: pa.DataType) -> pa.Array:
    """Converts the values to `target`, or raises one of MISFITS, whose text never needs to be shown."""
    if isinstance(values, pa.ExtensionArray):
        values = values.cast(pa.string()) if values.type == pa.json_() else _uuids(values)
    if types.is_dictionary(values.type):
        values = values.dictionary.take(values.indices)
    if values.type == target:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), target)
    have, want = _kind(values.type), _kind(target)
    if (have, want) == ("text", "dates or times"):
        return values.cast(pa.string()).cast(target)  # ISO 8601 only, which has one reading
    if have != want:
        raise TypeError(have)
    if want == "numbers":
        return _numbers(values, target)
    if want == "dates or times":
        return _timestamps(values, target)
    if want == "lists":
        lists = pa.concat_arrays([values.cast(pa.list_(values.type.value_type))])
        items = fit(lists.values, target.value_type)
        return pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())
    if want == "records":
        if set(values.type.names) != set(target.names):
            raise TypeError(values.type)
        fields = [fit(pc.struct_field(values, [field.name]), field.type) for field in target]
        return pa.StructArray.from_arrays(fields, target.names, mask=values.is_null())
    if want == "mappings":
        fit(values.keys, target.key_type)  # these only check, since Arrow's cast would round
        fit(values.items, target.item_type)
    return values.cast(target)


def _uuids(values: pa.ExtensionArray) -> pa.Array:
    """DuckDB hands out a UUID column as text."""
    if values.type != pa.uuid():
        raise TypeError(values.type)
    return pa.array([value and str(value) for value in values.to_pylist()], pa.string())


def _numbers(values: pa.Array, target: pa.DataType) -> pa.Array:
    if types.is_decimal(target):  # as written: 0.1 is 0.1, whatever its bits say
        return values.cast(pa.string()).cast(target)
    if types.is_integer(target) or types.is_integer(values.type):
        return values.cast(target)  # Arrow checks these itself
    decimal = types.is_decimal(values.type)
    fitted = (values.cast(pa.string()) if decimal else values).cast(target)
    if not decimal and target.bit_width > values.type.bit_width:
        return fitted
    kept = pc.equal(fitted.cast(pa.string()).cast(values.type), values)
    if not decimal:
        kept = pc.or_(kept, pc.or_(pc.equal(fitted.cast(values.type), values), pc.is_nan(values)))
    return _if_all(kept, fitted)


def _timestamps(values: pa.Array, target: pa.DataType) -> pa.Array:
    if bool(getattr(values.type, "tz", None)) != bool(getattr(target, "tz", None)):
        raise TypeError("Only one of them has a time zone")
    fitted = values.cast(target)
    return _if_all(pc.equal(fitted.cast(values.type), values), fitted)


def _if_all(kept: pa.Array, fitted: pa.Array) -> pa.Array:
    if not pc.all(kept).as_py():
        raise ValueError("A value would change")
    return fitted


def first_misfit(values: pa.Array, target: pa.DataType) -> int:
    """The position of the first value that does not fit. Arrow does not say, so it is found by halving."""
    start, end = 0, len(values)
    while end - start > 1:
        middle = (start + end) // 2
        try:
            fit(values[start:middle], target)
            start = middle
        except MISFITS:
            end = middle
    return start
