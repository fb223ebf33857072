"""The ways in which text can spell true and false."""

import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import flags_of, string_array
from inndata.data.values.parsing import Spelling, cast_or_none, only_where

# Only these two words make a guess take a column for booleans, since 1 and J may be codes.
BOOLEAN = Spelling("true or false", pa.bool_(), "(?i:true|false)", lambda texts: texts.cast(pa.bool_()))
BOOLEAN_WORDS = {
    True: ("true", "t", "yes", "y", "ja", "j", "sann", "1"),
    False: ("false", "f", "no", "n", "nei", "usann", "0"),
}


class BooleanReader:
    """Reads one batch of one column that is declared as boolean."""

    def read_plain(self, texts: pa.Array) -> pa.Array | None:
        """Reads true, false, 1 and 0. Returns None if any cell is written otherwise."""
        return cast_or_none(texts, pa.bool_())

    def read(self, texts: pa.Array) -> pa.Array:
        encoded = texts.dictionary_encode()
        words = pc.ascii_lower(encoded.dictionary)
        is_true, is_false = (pc.is_in(words, string_array(BOOLEAN_WORDS[value])) for value in (True, False))
        return only_where(is_true, flags_of(pc.or_(is_true, is_false))).take(encoded.indices)
