"""A pseudonym is a text encrypted with AES-SIV, as Tink does it with no associated data, in base64."""

import binascii
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tink import TinkError

from inndata.contract.errors import DataError
from inndata.data.core.arrays import texts_of
from inndata.data.keys import Key

_AT_ONCE = 65_536


def encrypt(texts: pa.Array, key: Key) -> pa.Array:
    return _change_each_value(texts, partial(_encrypt_all, key))


def decrypt(pseudonyms: pa.Array, key: Key, name: str) -> pa.Array:
    return _change_each_value(pseudonyms, partial(_decrypt_all, key, name))


def _change_each_value(texts: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Changes a value that repeats only once. Empty text is left as it is, or it would join like a value."""
    sample = texts[:_AT_ONCE].drop_null()
    if len(sample.unique()) < 0.9 * len(sample):
        encoded = texts.dictionary_encode()
        return _change_each_value(encoded.dictionary, change).take(encoded.indices)
    is_filled = pc.and_kleene(texts.is_valid(), pc.binary_length(texts).cast(pa.bool_()))
    filled = texts.filter(is_filled) if is_filled.false_count else texts
    parts = [change(filled[at : at + _AT_ONCE]) for at in range(0, len(filled), _AT_ONCE)]
    changed = pa.concat_arrays(parts) if parts else filled
    return changed if len(changed) == len(texts) else pc.replace_with_mask(texts, is_filled, changed)


def _encrypt_all(key: Key, texts: pa.Array) -> pa.Array:
    sealed = (key.cipher.encrypt_deterministically(text, b"") for text in texts.view(pa.binary()).to_pylist())
    pseudonyms = [binascii.b2a_base64(each, newline=False) for each in sealed]
    return texts_of(np.cumsum([0, *map(len, pseudonyms)]), b"".join(pseudonyms))


def _decrypt_all(key: Key, name: str, pseudonyms: pa.Array) -> pa.Array:
    def decrypt_one(pseudonym: str) -> Any:
        return key.cipher.decrypt_deterministically(binascii.a2b_base64(pseudonym, strict_mode=True), b"")

    try:
        return pa.array(map(decrypt_one, pseudonyms.to_pylist()), pa.string())
    except (TinkError, ValueError):
        raise DataError.about(
            f"The column {name}",
            "holds a value that is not a pseudonym made with this key.",
            "Use the key of the team and environment that made the file.",
        ) from None
