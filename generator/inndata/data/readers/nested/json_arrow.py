"""The quick way to read a run of JSON rows: Arrow parses them, once earlier rows have shown their types.

The cells are the same as those that `objects` makes from Python's values. Where that is not certain, this
gives up, and Python's parser reads the run. Arrow refuses a key that stands twice, as we do.
"""

import json
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from inndata.contract import limits
from inndata.data.core.arrays import Vector, array_of, parts_of, scalar_of, texts_of, values_of
from inndata.data.readers.nested.field_values import Fields, FieldValues, by_name
from inndata.data.readers.nested.paths import Path, Selection

_PLAIN_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), bytes: pa.float64()}
_MOST_FIELDS = 2_000  # Arrow gives every row a place for each field, and keys that are data have no end
_MOST_CELLS = 8_000_000
_LEAST_BLOCK = 256 * limits.KIB


class UnsuitedError(Exception):
    """Arrow cannot read these rows as Python's parser would."""


def widened(known: pa.DataType, values: list[Any]) -> pa.DataType:
    """The type that holds these values from Python's parser, as well as all that the known type holds."""
    kinds = set(map(type, values)) - {NoneType}
    if not kinds:
        return known
    is_new = pa.types.is_null(known)
    if kinds == {dict} and (is_new or pa.types.is_struct(known)):
        types = {} if is_new else {field.name: field.type for field in known}
        objects = [value for value in values if value is not None]
        keys, children = list(chain(*objects)), list(chain(*map(dict.values, objects)))
        for key, group, _ in by_name(keys, children, list(map(len, objects))):
            types[key] = widened(types.get(key, pa.null()), group)
            if len(types) > _MOST_FIELDS:
                raise UnsuitedError
        return pa.struct(types)
    if kinds == {list} and (is_new or pa.types.is_list(known)):
        return pa.list_(
            widened(pa.null() if is_new else known.value_type, list(chain(*filter(None, values))))
        )
    found = {_PLAIN_TYPES.get(kind) for kind in kinds} | (set() if is_new else {known})
    if found == {pa.int64(), pa.float64()}:
        return pa.float64()
    if len(found) > 1 or None in found:
        raise UnsuitedError
    return found.pop()


def _width(kind: pa.DataType) -> int:
    return 1 + sum(_width(kind.field(number).type) for number in range(kind.num_fields))


class ArrowRun:
    def __init__(self, text: str, in_list: bool, selection: Selection, floats: Container[str] = ()) -> None:
        """`floats` has the full paths of the fields whose fractions need not keep their spelling."""
        self._floats = floats
        self._content = f'{{"rows":[{text}]}}'.encode() if in_list else text.encode()
        self._in_list, self._selection = in_list, selection
        self._numbers: dict[str, pa.Array] = {}

    def read(self, kind: pa.DataType, path: Path) -> tuple[int, Fields]:
        """Returns how many rows there are, and their fields. Raises `UnsuitedError` if it cannot."""
        width = _width(kind)
        if width * len(self._content) > 3 * _MOST_CELLS and width * self._content.count(b"{") > _MOST_CELLS:
            raise UnsuitedError
        try:
            with ThreadPoolExecutor(1) as pool:
                # Arrow lets go of Python's lock while it parses, so the fractions are looked for meanwhile.
                numbers = pool.submit(self._find_numbers) if self._needs_fractions(kind, path) else None
                rows = self._parsed(kind)
            self._numbers = numbers.result() if numbers else {}
            fields = self._fields(rows, path)
        except pa.ArrowException:
            raise UnsuitedError from None
        del fields[path]
        return len(rows), fields

    def _needs_fractions(self, kind: pa.DataType, path: Path) -> bool:
        if not pa.types.is_struct(kind):
            return kind == pa.float64() and not self._takes_floats(path)
        below = (((*path, field.name), field.type) for field in kind)
        return any(self._needs_fractions(inner, at) and self._selection.needs(at) for at, inner in below)

    def _takes_floats(self, path: Path) -> bool:
        return "/".join(("", *path)) in self._floats

    def _parsed(self, kind: pa.DataType) -> pa.Array:
        schema = pa.schema({"rows": pa.list_(kind)} if self._in_list else list(kind))
        # Arrow can share lines between two cores, but not the members of one list.
        block_size = (
            len(self._content) + 1 if self._in_list else max(len(self._content) // 2 + 1, _LEAST_BLOCK)
        )
        table = pyarrow.json.read_json(
            pa.BufferReader(self._content),
            pyarrow.json.ReadOptions(use_threads=block_size < len(self._content), block_size=block_size),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        batches = table.combine_chunks().to_batches()
        if len(batches) != 1 or (self._in_list and len(table) != 1):
            raise UnsuitedError
        return batches[0][0].flatten() if self._in_list else batches[0].to_struct_array()

    def _fields(self, values: pa.Array, path: Path) -> Fields:
        if len(path) > limits.DOCUMENT_DEPTH:
            raise UnsuitedError
        if not pa.types.is_struct(values.type):
            return {path: self._cells(values, path)}
        fields = {path: FieldValues()}
        for field, inner in zip(values.type, values.flatten(), strict=True):
            if self._selection.needs((*path, field.name)):
                fields |= self._fields(inner, (*path, field.name))
        return fields

    def _cells(self, values: pa.Array, path: Path) -> FieldValues:
        if values.null_count == len(values):
            return FieldValues()
        if values.type == pa.string():
            return FieldValues(values, quoted=values)
        if values.type == pa.float64():
            if self._takes_floats(path) and _are_small(values):
                return FieldValues(values.cast(pa.string()), has_fractions=True)
            return self._fractions(values, path[-1])
        if pa.types.is_list(values.type):
            if self._selection.goes_below(path):
                raise UnsuitedError
            return FieldValues(_json_texts(values))
        return FieldValues(values.cast(pa.string()))

    def _fractions(self, floats: pa.Array, key: str) -> FieldValues:
        """A float has lost digits, so this takes the text of each number from the file."""
        texts = self._numbers.get(key)
        has_nulls = floats.null_count > 0
        if texts is None or not texts.cast(pa.float64()).equals(floats.drop_null() if has_nulls else floats):
            raise UnsuitedError  # as when two groups have a fraction under the same key
        offsets, content = parts_of(texts)
        spelt = content[offsets[0] : offsets[-1]].tobytes()
        owners = values_of(pc.indices_nonzero(floats.is_valid()), np.int64) if has_nulls else None
        return FieldValues(texts, owners, has_fractions=any(mark in spelt for mark in (b".", b"e", b"E")))

    def _find_numbers(self) -> dict[str, pa.Array]:
        """For each key, the text of all that looks like a number after it. A string can mislead this."""
        content = np.frombuffer(self._content, np.uint8)
        cuts = np.flatnonzero((content == ord(":")) | (content == ord(",")) | (content == ord("}")))
        places = np.flatnonzero(content.take(cuts) == ord(":"))
        after = _bytes_beside(content, cuts.take(places), 1)
        places = places.compress((after - ord("0") < 10) | (after == ord("-")))
        places = places.compress(_bytes_beside(content, cuts.take(places), -1) == ord('"'))
        offsets = np.concatenate([[0], cuts], dtype=np.int32, casting="unsafe")
        offsets[places + 1] += 1
        parts = texts_of(offsets, content)  # such as `,"key":` and then `1.50`
        keys = pc.ascii_trim(parts.take(array_of(pa.int64(), places)), ",:[{} \t\r\n").dictionary_encode()
        codes = values_of(keys.indices, np.int32).astype(np.min_scalar_type(len(keys.dictionary)))
        order = array_of(pa.int64(), places[np.argsort(codes, kind="stable")] + 1)
        texts = pc.ascii_trim_whitespace(parts.take(order))
        numbers, start = {}, 0
        for key, count in zip(keys.dictionary.to_pylist(), np.bincount(codes).tolist(), strict=True):
            with suppress(ValueError):
                numbers[str(json.loads(key))] = texts.slice(start, count)
            start += count
        return numbers


def _bytes_beside(content: Vector, positions: Vector, step: int) -> Vector:
    """Gives the byte that is one step from each position, or two steps if that one is a space."""
    found: Vector = content.take(positions + step, mode="clip")
    if (is_space := found == ord(" ")).any():
        found = np.where(is_space, content.take(positions + 2 * step, mode="clip"), found)
    return found


def _are_small(floats: pa.Array) -> bool:
    """Whether no whole number among them can have lost a digit. NaN makes it false too."""
    return bool(np.abs(values_of(floats.drop_null(), np.float64)).max() < limits.EXACT_IN_A_FLOAT)


def _json_texts(values: pa.Array) -> pa.Array:
    """Writes lists of whole numbers, booleans and plain strings as JSON."""
    members = values.values
    if members.null_count or members.type not in (pa.null(), pa.int64(), pa.bool_(), pa.string()):
        raise UnsuitedError
    if members.type == pa.string() and len(members):
        content = parts_of(members)[1][: parts_of(members)[0][-1]]
        if ((content < ord(" ")) | (content == ord('"')) | (content == ord("\\"))).any():
            raise UnsuitedError
        members = _enclosed('"', members, '"')
    lists = pa.ListArray.from_arrays(values.offsets, members.cast(pa.string()), mask=values.is_null())
    return _enclosed("[", pc.binary_join(lists, scalar_of(", ")), "]")


def _enclosed(before: str, texts: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(scalar_of(before), texts, scalar_of(after), scalar_of(""))
