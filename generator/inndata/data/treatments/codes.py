"""Mapping a column through a code list."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.contract.errors import DataError
from inndata.data.core.arrays import map_distinct
from inndata.data.core.columns import folded, shown
from inndata.data.files.access import Place
from inndata.data.files.parquet import retry_until_types_stable
from inndata.data.readers.formats import raw_table
from inndata.data.readers.type_guessing import TypeGuesser

AnyCodes = Place | Mapping[Any, Any]

# Klass's exports: a correspondence table, a list of changes, and a classification.
_PAIRS = (("sourcecode", "targetcode"), ("oldcode", "newcode"), ("name", "code"), ("navn", "kode"))


class CodeList:
    def __init__(self, given: AnyCodes, column: str) -> None:
        self._column = column
        self._origin = "its code list" if isinstance(given, Mapping) else os.fspath(given)
        self._only_changes = False
        pairs = list(given.items() if isinstance(given, Mapping) else self._read(os.fspath(given)))
        self._exact: dict[str, set[str | None]] = {}
        self._loose: dict[str, set[str | None]] = {}
        for old, new in pairs:
            self._exact.setdefault(str(old), set()).add(None if new is None else str(new))
            self._loose.setdefault(folded(str(old)), set()).add(None if new is None else str(new))

    def _read(self, path: str) -> Iterable[tuple[Any, Any]]:
        table = retry_until_types_stable(
            TypeGuesser(raw_table(path, ReadingOptions()), is_text=lambda name: True).batches,
            pa.Table.from_batches,
        )
        columns = {folded(name): values for name, values in table.to_pydict().items()}
        pair = next((pair for pair in _PAIRS if set(pair) <= set(columns)), None)
        if pair is None and len(columns) != 2:
            raise DataError(
                f"{path} is not a code list.",
                "Give an export from Klass, or two columns: the old code and the new.",
            )
        olds, news = (columns[name] for name in pair or columns)
        self._only_changes = pair == _PAIRS[1]
        # In a classification, a cell may hold the code already.
        kept = zip(news, news, strict=True) if pair in _PAIRS[2:] else ()
        return ((old, new) for old, new in (*zip(olds, news, strict=True), *kept) if old is not None)

    def codes_for(self, cell: str) -> set[str | None]:
        """Returns what the list gives for a cell. Only exactly one code is an answer."""
        return self._exact.get(cell) or self._loose.get(folded(cell), {cell} if self._only_changes else set())

    def _code(self, cell: str, path: str) -> str | None:
        found = self.codes_for(cell)
        if len(found) != 1:
            cause = "has several codes in" if found else "is not in"
            raise DataError(
                f"{path}, column {self._column}: {shown(cell)} {cause} {self._origin}.",
                "Give it one line in the list, or list it in the option `missing` if it means null.",
            )
        return next(iter(found))

    def apply(self, texts: pa.Array, path: str) -> pa.Array:
        return map_distinct(texts, lambda cell: self._code(cell, path))
