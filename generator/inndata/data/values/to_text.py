"""The way back to text, for a column that a file or a library has given a type already.

Stored digests and pseudonyms are made from these texts, so they must never change.
"""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.arrays import flags_of, map_distinct, scalar_of, values_of
from inndata.data.values.missing import without_nan
from inndata.data.values.parsing import cast_or_none, convert_or_null, only_where
from inndata.data.values.scalar_text import number_text

_EXACT_IN_A_SHORT_FLOAT = 2**24
_DIGITS_IN_AN_INTEGER = 18

# From Arrow's way of writing a time to Python's.
_TIME_RESPELLINGS = (
    (r"\.0+(Z?)$", r"\1"),
    (r"(\.[0-9]{3})(Z?)$", r"\1000\2"),
    (r"(\.[0-9]{6})000(Z?)$", r"\1\2"),
    (" 00:00:00$", ""),
    (" ", "T"),
    ("Z$", "+00:00"),
)


def column_text(values: pa.Array) -> pa.Array:
    """Writes the number 7 as `7` whatever its type, so that it joins with the same in a text file.

    A fraction gets a decimal point. A value that has no exact text becomes null.
    """
    if pa.types.is_floating(values.type):
        return _float_text(values)
    texts = convert_or_null(lambda part: part.cast(pa.string()), values, pa.string(), pa.ArrowException)
    if pa.types.is_decimal(values.type):  # Arrow writes a zero with many decimals as 0E-9
        return pc.replace_substring_regex(texts, r"\.0+$|^(0)E-[0-9]+$", r"\1")
    return texts


def _float_text(floats: pa.Array) -> pa.Array:
    largest = limits.EXACT_IN_A_FLOAT
    if floats.type != pa.float64():
        floats, largest = floats.cast(pa.string()).cast(pa.float64()), _EXACT_IN_A_SHORT_FLOAT
    # A larger one may have lost its last digits.
    limit = scalar_of(str(largest)).cast(pa.float64())
    floats = only_where(floats, flags_of(pc.less_equal(pc.abs(floats), limit)))
    numbers = values_of(floats.drop_null(), np.float64)
    if (np.floor(numbers) == numbers).all():
        return floats.cast(pa.int64()).cast(pa.string())
    shortest = floats.cast(pa.string())
    is_long = flags_of(pc.match_substring_regex(shortest, "e|.{16}"))
    without_noise = map_distinct(only_where(shortest, is_long), lambda text: number_text(float(text)))
    return pc.coalesce(without_noise, shortest)


def identifier_text(values: pa.Array, name: str, allows_fractions: bool = False) -> pa.Array:
    """Refuses a value with no exact text. That includes a fraction, since the code 47.110 is not 47.11."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    with suppress(pa.ArrowException):  # as for a list
        values = without_nan(values)
        texts = column_text(values)
        if texts.null_count == values.null_count and (allows_fractions or not _has_fraction(values)):
            return texts
    raise DataError.about(
        f"The column {name}",
        f"must be text, but its {values.type} values have no exact text.",
        "Read it as text, or ask the supplier to send it as text.",
    )


def _has_fraction(values: pa.Array) -> bool:
    """A decimal that is too wide for an integer does not count, and keeps any fraction that it has."""
    kind = values.type
    is_narrow_decimal = pa.types.is_decimal(kind) and kind.precision - kind.scale <= _DIGITS_IN_AN_INTEGER
    return (pa.types.is_floating(kind) or is_narrow_decimal) and cast_or_none(values, pa.int64()) is None


def pseudonym_text(values: pa.Array, name: str) -> pa.Array:
    """Writes a time as it is read from a sheet: in ISO 8601, whatever its unit, and midnight as its date."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if not (pa.types.is_timestamp(values.type) or pa.types.is_time(values.type)):
        return identifier_text(values, name)
    if getattr(values.type, "tz", None):
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    texts = values.cast(pa.string())
    for pattern, replacement in _TIME_RESPELLINGS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts
