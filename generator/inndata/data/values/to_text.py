"""Identifiers and codes as text, whatever type a file or a library gave them."""

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.privacy.column_names import Meaning, meaning_of
from inndata.data.privacy.identity_numbers import candidates_in, with_eleven_digits

_EXACT_IN_A_SHORT_FLOAT = 2**24


def exact_text(array: pa.Array, name: str) -> pa.Array:
    """Makes a column text. Under a name such as `fnr`, identity numbers get their leading zero back."""
    texts = as_text(array, name)
    is_number = pa.types.is_primitive(array.type) or pa.types.is_decimal(array.type)
    if is_number and meaning_of(name) is Meaning.IDENTITY_NUMBER:
        return with_eleven_digits(texts, candidates_in(texts))
    return texts


def as_text(array: pa.Array, name: str) -> pa.Array:
    """Writes the number 7 as `7` whatever its type, so that it joins with the same in a text file."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    kind = array.type
    try:
        if pa.types.is_floating(kind):
            array = _float_as_integer(array)
        elif pa.types.is_decimal(kind) and kind.precision - kind.scale <= 18:
            array = array.cast(pa.int64())
        elif pa.types.is_decimal(kind):  # too wide for an integer. Arrow writes its zero as 0E-9
            return pc.replace_substring_regex(array.cast(pa.string()), r"\.0+$|^(0)E-[0-9]+$", r"\1")
        return array.cast(pa.string())
    except pa.ArrowException:
        raise DataError(
            f"The column {name} must be text, but its {kind} values have no exact text.",
            "Read it as text, or ask the supplier to send it as text.",
        ) from None


def _float_as_integer(floats: pa.Array) -> pa.Array:
    """Fails for a fraction, and for a number so large that the float may have lost its last digits."""
    floats = pc.if_else(pc.is_nan(floats), None, floats)
    largest = limits.EXACT_IN_A_FLOAT if floats.type == pa.float64() else _EXACT_IN_A_SHORT_FLOAT
    if (pc.max(pc.abs(floats)).as_py() or 0) > largest:
        raise pa.ArrowInvalid
    return floats.cast(pa.int64())
