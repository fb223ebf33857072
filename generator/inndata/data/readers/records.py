"""Files of records with named, perhaps nested, fields."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any

import pyarrow as pa

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.parquet import Batches
from inndata.data.readers.cells import as_texts
from inndata.data.readers.raw import WHOLE, RawTable, tidy_name

Record = dict[str, Any]
Path = tuple[str, ...]

_BATCH_ROWS = 10_000
_BATCH_CELLS = 500_000


class Records(RawTable):
    quotes_text = True

    def records(self) -> Iterator[Any]:
        raise NotImplementedError

    def batches(self) -> Batches:
        try:
            done = 0
            for part in self._parts():
                columns = dict(self.columns(part, "", 0))
                if not columns:
                    raise DataError(f"{self.place(done)} has no named fields.", "Make each row an object.")
                self.check_width(columns)
                done += len(part)
                yield pa.RecordBatch.from_arrays(
                    [self._texts(*own) for own in columns.items()], list(columns)
                )
        except RecursionError:
            raise self._too_deep() from None
        except UnicodeError:
            raise DataError(f"{self.path} holds half of a character.", WHOLE) from None
        if not done:
            raise self.empty()

    def _texts(self, name: str, values: list[Any]) -> pa.Array:
        kinds = set(map(type, values))
        if self.quotes_text and str in kinds and any(type(value) is str and value for value in values):
            self.quoted.add(name)
        if kinds & {float, Decimal}:
            self.pointed.add(name)
        return as_texts(values, kinds)

    def _parts(self) -> Iterator[list[Any]]:
        part: list[Any] = []
        keys: set[str] = set()
        for record in self.records():
            part.append(record)
            keys.update(record if type(record) is dict else ())
            if len(part) >= _BATCH_ROWS or len(part) * len(keys) >= _BATCH_CELLS:
                yield part
                part, keys = [], set()
        if part:
            yield part

    def _too_deep(self) -> DataError:
        return DataError(f"{self.path} is nested over {limits.DOCUMENT_DEPTH} deep.", "Make it flatter.")

    def columns(self, records: list[Any], stem: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
        """A nested object's fields become columns named `outer.inner`."""
        if depth > limits.DOCUMENT_DEPTH:
            raise self._too_deep()
        if not depth and (odd := [own for own in records if not isinstance(own, dict)]):
            raise DataError(
                f"{self.path} has a {type(odd[0]).__name__} for a row.", "Make each row an object."
            )
        keys = dict.fromkeys(chain.from_iterable(records))
        self.check_width(keys)
        seen: set[str] = set()
        for key in keys:
            name, values = stem + (tidy_name(key) or "column"), [record.get(key) for record in records]
            found = [(name, values)]
            if dict in set(map(type, values)):
                plain = [None if type(value) is dict else value for value in values]
                nested = [value if type(value) is dict else {} for value in values]
                found = [(name, plain)] if any(value is not None for value in plain) else []
                found += self.columns(nested, f"{name}.", depth + 1)
            for own, _ in found:
                if own in seen:
                    raise DataError(f"{self.path} has two fields that both become {own}.", "Rename one.")
                seen.add(own)
            yield from found

    def rows_of(self, document: Any) -> Iterable[Any]:
        """The document's one list of objects. What stands outside it is repeated on every row."""
        if not isinstance(document, dict):
            return document if isinstance(document, list) else [document]
        wanted = self.options.rows
        lists = list(_lists(document, (), wanted))
        if len(lists) > 1 or (wanted and not lists):
            others = ", ".join(path[-1] for path in _lists(document, (), None))
            cause = "has several lists that could be its rows" if lists else f"has no {wanted!r}"
            raise DataError(f"{self.path} {cause}.", f"Name the one to use with the option `rows`: {others}.")
        if not lists and [] in document.values():
            raise DataError(
                f"{self.path} has an empty list, and no rows.", "If it is one row, put it in [ ]."
            )
        if not lists:
            return _by_column(document) or [document]
        parent = document
        for key in lists[0][:-1]:
            parent = parent[key]
        rows = parent.pop(key := lists[0][-1])
        rows = [
            row if isinstance(row, dict) else {key: row}
            for row in (rows if isinstance(rows, list) else [rows])
            if row is not None
        ]
        if {name for row in rows for name in row} & set(document):
            document = {"document": document}
        return ({**document, **row} for row in rows)


def _by_column(document: Record) -> list[Record]:
    """pandas writes {"a": {"0": 1, "1": 2}} unless it is told otherwise."""
    first = next(iter(document.values()), None)
    if not (isinstance(first, dict) and all(map(str.isdecimal, first))):
        return []
    if any(not isinstance(cells, dict) or cells.keys() != first.keys() for cells in document.values()):
        return []
    return [{name: cells[row] for name, cells in document.items()} for row in first]


def _lists(document: Record, above: Path, wanted: str | None) -> Iterator[Path]:
    for key, value in document.items():
        if key == wanted or (not wanted and type(value) is list and dict in map(type, value)):
            yield (*above, key)
        elif isinstance(value, dict):
            yield from _lists(value, (*above, key), wanted)
