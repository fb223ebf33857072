"""Pseudonyms: a value's text, encrypted with AES-SIV as Tink does it with no associated data, in base64."""

import binascii
from collections.abc import Callable, Mapping
from functools import partial
from itertools import repeat
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tink import TinkError

from inndata.contract.errors import DataError
from inndata.data.arrays import array_of, parts_of, texts_of
from inndata.data.columns import Names, listed, matching
from inndata.data.counts import Counts
from inndata.data.exact import exact_text
from inndata.data.keys import AnyKey, Key, load_key
from inndata.data.privacy.identity_numbers import with_eleven_digits

Table = TypeVar("Table")

_AT_ONCE = 65_536


class Pseudonymiser:
    """Makes the pseudonyms for one pass over one file."""

    def __init__(self, columns: Names | Mapping[str, str], key: AnyKey, place: str, counts: Counts) -> None:
        self._key = load_key(key) if listed(columns) else None
        self._place = place

    def apply(self, name: str, array: pa.Array) -> pa.Array:
        """Returns the pseudonyms of one batch of a column."""
        assert self._key
        texts = exact_text(array, name)
        if pc.match_substring_regex(texts, r"^[0-9][.,][0-9]+[eE]\+[0-9]+$").true_count:
            raise DataError(
                f"In {self._place}, a spreadsheet has rounded the column {name} to numbers such as 1,01E+10.",
                "Ask for the file again, with that column as text.",
            )
        return pseudonyms_of(with_eleven_digits(texts), self._key, name)

    def finish(self) -> None:
        """Call this after the last batch, and before the output is stored."""


def pseudonymise(table: Table, columns: Names, key: AnyKey = None) -> Table:
    """A copy of a pandas, polars or Arrow table, with pseudonyms in the named columns.

    Equal values get equal pseudonyms in every file and year, and nulls stay null. A processor knows its key.
    Elsewhere, `key` is a Tink keyset, its path, or its name in Secret Manager.
    """
    loaded = load_key(key)
    return _changed(table, columns, lambda array, name: pseudonyms_of(array, loaded, name))


def depseudonymise(table: Table, columns: Names, key: AnyKey = None) -> Table:
    """The reverse of `pseudonymise`, for those who hold the key. The values come back as text."""
    loaded = load_key(key)
    return _changed(
        table, columns, lambda array, name: _by_value(exact_text(array, name), partial(_opened, loaded, name))
    )


def _changed(original: Table, columns: Names, change: Callable[[pa.Array, str], pa.Array]) -> Table:
    table: Any = original
    library = type(table).__module__.partition(".")[0]
    if isinstance(table, pa.Table | pa.RecordBatch):
        library, names = "pyarrow", table.column_names
    elif hasattr(table, "columns") and hasattr(table, "shape"):
        names = list(table.columns)
    else:
        raise DataError(f"A {type(table).__name__} is not a table.", "Give a pandas, polars or Arrow one.")
    chosen = set(matching(columns, map(str, names), "The table").values())
    if in_index := chosen & set(getattr(getattr(table, "index", None), "names", ())):
        raise DataError(f"{in_index.pop()} is the table's index too.", "Call .reset_index(drop=True) first.")
    table = table.copy(deep=False) if library not in ("pyarrow", "polars") else table
    for index, name in enumerate(names):
        if str(name) not in chosen:
            continue
        if library == "pyarrow":
            result = change(_whole(table.column(index)), name)
            table = table.set_column(index, table.field(index).with_type(pa.string()), result)
        elif library == "polars":
            import polars as pl

            table = table.with_columns(pl.Series(name, change(_whole(table[name].to_arrow()), name)))
        else:
            table.isetitem(index, change(_from_pandas(table.iloc[:, index]), name).to_pandas().array)
    if library == "pyarrow" and b"pandas" in (facts := table.schema.metadata or {}):
        # It would have pandas turn the pseudonyms back into the columns' old types.
        table = table.replace_schema_metadata({key: facts[key] for key in facts if key != b"pandas"})
    return cast(Table, table)


def _whole(column: Any) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _from_pandas(series: Any) -> pa.Array:
    try:
        return _whole(pa.array(series, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        raise DataError(
            f"The column {series.name} holds values of several types.", 'Make it text with .astype("str").'
        ) from None


def pseudonyms_of(array: pa.Array, key: Key, name: str) -> pa.Array:
    return _by_value(exact_text(array, name), partial(_sealed, key))


def _by_value(texts: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Values that repeat are changed once. Empty text is left as it is, or it would join like a value."""
    sample = texts[:_AT_ONCE].drop_null()
    if len(sample.unique()) < 0.9 * len(sample):
        encoded = texts.dictionary_encode()
        return _by_value(encoded.dictionary, change).take(encoded.indices)
    is_filled = pc.and_kleene(texts.is_valid(), pc.binary_length(texts).cast(pa.bool_()))
    filled = texts.filter(is_filled)
    parts = [change(filled[at : at + _AT_ONCE]) for at in range(0, len(filled), _AT_ONCE)]
    changed = pa.concat_arrays(parts) if parts else filled
    return changed if len(changed) == len(texts) else pc.replace_with_mask(texts, is_filled, changed)


def _sealed(key: Key, texts: pa.Array) -> pa.Array:
    """Values of one length are put in base64 all at once, as the rows of a matrix."""
    lengths = np.diff(parts_of(texts)[0])
    if np.ptp(lengths):
        order = np.argsort(lengths)
        groups = np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
        parts = [_sealed(key, texts.take(array_of(pa.int64(), group))) for group in groups]
        return pa.concat_arrays(parts).take(array_of(pa.int64(), np.argsort(order)))
    sealed = b"".join(map(key.encrypt, texts.view(pa.binary()).to_pylist(), repeat(b"")))
    start, end = len(key.prefix), len(key.prefix) + len(sealed) // len(texts)
    rows = np.zeros((len(texts), end + -end % 3), np.uint8)
    rows[:, :start] = np.frombuffer(key.prefix, np.uint8)
    rows[:, start:end] = np.frombuffer(sealed, np.uint8).reshape(len(texts), -1)
    letters = np.frombuffer(bytearray(binascii.b2a_base64(rows.data, newline=False)), np.uint8)
    width = len(letters) // len(texts)
    letters.reshape(-1, width)[:, width - -end % 3 :] = ord("=")
    return texts_of(np.arange(0, len(letters) + 1, width), letters)


def _opened(key: Key, name: str, pseudonyms: pa.Array) -> pa.Array:
    def opened(pseudonym: str) -> Any:
        return key.decrypt(binascii.a2b_base64(pseudonym, strict_mode=True), b"")

    try:
        return pa.array(map(opened, pseudonyms.to_pylist()), pa.string())
    except (TinkError, ValueError):
        raise DataError(
            f"The column {name} holds a value that is not a pseudonym made with this key.",
            "Use the key of the team and environment that made the file.",
        ) from None
