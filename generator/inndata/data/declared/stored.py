"""Columns that have a type already, as in Parquet, written as the text that a declared type is read from."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.data.core.arrays import flags_of, map_distinct, scalar_of, values_of
from inndata.data.readers.sheets.values import number_text
from inndata.data.values.parsing import convert_or_null, only_where


def without_nan(cells: pa.Array) -> pa.Array:
    """pandas and the statistical programs write a missing number as NaN."""
    return only_where(cells, ~flags_of(pc.is_nan(cells))) if pa.types.is_floating(cells.type) else cells


def stored_as_text(cells: pa.Array, wanted: pa.DataType) -> pa.Array:
    """A fraction gets a decimal point. A value that has no exact text becomes null."""
    if pa.types.is_floating(cells.type):
        return _floats_as_text(cells, wanted)
    texts = convert_or_null(lambda part: part.cast(pa.string()), cells, pa.string(), pa.ArrowException)
    if pa.types.is_decimal(cells.type):  # Arrow writes a zero with many decimals as 0E-9
        return pc.replace_substring_regex(texts, r"\.0+$|^(0)E-[0-9]+$", r"\1")
    return texts


def _floats_as_text(floats: pa.Array, wanted: pa.DataType) -> pa.Array:
    if wanted == pa.float64():
        return floats.cast(pa.string())
    largest = limits.EXACT_IN_A_FLOAT if floats.type == pa.float64() else 2**24
    floats = (
        floats.cast(pa.float64())
        if floats.type == pa.float64()
        else floats.cast(pa.string()).cast(pa.float64())
    )
    # A larger one may have lost its last digits.
    floats = only_where(
        floats, flags_of(pc.less_equal(pc.abs(floats), scalar_of(str(largest)).cast(pa.float64())))
    )
    numbers = values_of(floats.drop_null(), np.float64)
    if (np.floor(numbers) == numbers).all():
        return floats.cast(pa.int64()).cast(pa.string())
    shortest = floats.cast(pa.string())
    is_long = flags_of(pc.match_substring_regex(shortest, "e|.{16}"))
    without_noise = map_distinct(only_where(shortest, is_long), lambda text: number_text(float(text)))
    return pc.coalesce(without_noise, shortest)
