"""Identifiers and codes as text, whatever type a file or a library gave them."""

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import DataError
from inndata.data.privacy.identity_numbers import with_eleven_digits


def exact_text(array: pa.Array, name: str) -> pa.Array:
    """The number 7 is `7` whatever its type, so that it joins with the same in a text file."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    try:
        if pa.types.is_floating(array.type):
            array = pc.if_else(pc.is_nan(array), None, array)
            if (pc.max(pc.abs(array)).as_py() or 0) > (2**53 if array.type == pa.float64() else 2**24):
                raise pa.ArrowInvalid
            array = array.cast(pa.int64())
        elif pa.types.is_decimal(array.type) and array.type.precision - array.type.scale <= 18:
            array = array.cast(pa.int64())
        texts = array.cast(pa.string())
    except pa.ArrowException:
        raise DataError(
            f"The column {name} must be text, but its {array.type} values have no exact text.",
            "Read it as text, or make it text first.",
        ) from None
    return with_eleven_digits(texts) if pa.types.is_integer(array.type) else texts
