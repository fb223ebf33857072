"""What XML, JSON and Avro share: finding the rows, and giving each row the fields around it."""

import re
from collections.abc import Collection, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.contract.errors import Advice, DataError
from inndata.contract.identity import mask
from inndata.data.core.arrays import Vector, flags_of
from inndata.data.core.batches import Batches, one_ahead
from inndata.data.core.columns import is_in_processor
from inndata.data.readers.nested.column_finder import ColumnFinder, Columns, meant_paths
from inndata.data.readers.nested.field_values import Fields, FieldValues, Owners, have_same_texts, owners_of
from inndata.data.readers.nested.paths import (
    ONE_ROW,
    Path,
    PathNames,
    Selection,
    WrittenPath,
    is_below,
    key_of,
    looks_like_query,
    plain_paths_for,
    steps_of,
)
from inndata.data.readers.raw import WHOLE, RawTable, RenamedColumnsError
from inndata.data.values.missing import USUAL_MARKS, declared_marks
from inndata.data.values.numbers import AS_STORED

ABSENT_FIELDS = "fields that the file lacks, which are null"

_PATHS_FOR_HINTS = 20_000


@dataclass
class Ancestor:
    """A group above the rows that is too large to hold, so its rows are given while it is being read."""

    number: int  # the same in each pass over the file
    path: Path
    node: Any  # what it holds beside the way down to the rows, so far
    has_members: bool = False
    fields: Fields = field(default_factory=dict)
    first_given: Fields | None = None  # the fields that its first rows got


Ancestors = tuple[Ancestor, ...]  # from the root and down

# The fields of some rows and of the groups above them, each with the node that every row takes them from.
Levels = list[tuple[Fields, Owners]]


class Piece(NamedTuple):
    """Rows that follow each other in the file."""

    row_count: int
    levels: Levels
    ancestors: Ancestors = ()

    def size(self) -> int:
        """About how many bytes it holds."""
        return 8 * self.row_count + sum(
            cells.size() for fields, _ in self.levels for cells in fields.values()
        )


class Document(RawTable):
    """A subclass reads one format, in the five methods that come first."""

    own_decimal = AS_STORED
    has_attributes: ClassVar[bool] = False
    names_may_be_data: ClassVar[bool] = True  # as when an object has a key for each person

    root_name = ""

    def find_rows(self) -> Path:
        """The path of the rows, when the option `rows` is not given."""
        return ()

    def paths(self, stop_at: str | None = None) -> Iterator[Path]:
        """All the paths in the file, perhaps many times. It does not look inside a step named `stop_at`."""
        raise NotImplementedError

    def pieces(self) -> Iterator[Piece]:
        raise NotImplementedError

    def fields(self, nodes: list[Any], path: Path) -> Fields:
        """What the nodes at this path hold, beside the way down to the rows."""
        raise NotImplementedError

    def members(self, nodes: list[Any], step: str) -> tuple[list[Any], Vector]:
        """The nodes that are one step below these, and the number of the parent of each."""
        raise NotImplementedError

    @cached_property
    def rows(self) -> Path:
        given = self.options.rows
        if given is None:
            return self.find_rows()
        if looks_like_query(given):
            self._refuse_query(given)
        if "/" in given:
            return steps_of(given)
        places = [path for path in dict.fromkeys(self.paths(given)) if given in (path[-1], ".".join(path))]
        if len(places) > 1:
            choices = " or ".join(f"/{self.show(path)}" for path in places[:5])
            raise DataError.about(
                self.path,
                f"has {given!r} in several places.",
                Advice("Give its full path in {rows}: {paths}.", paths=choices),
            )
        return places[0] if places else (given,)

    def _refuse_query(self, given: str) -> None:
        """XPath or JSONPath would give no rows. But a key of JSON may really have such signs in it."""
        paths = dict.fromkeys(islice(self.paths(), _PATHS_FOR_HINTS))
        if "//" not in given and any(steps_of(given) in (path, path[-1:]) for path in paths):
            return
        meant = plain_paths_for(given, paths, self.root_name)
        raise DataError(
            f"{given!r} can match nothing in {self.path}, since `rows` takes no XPath, JSONPath or wildcard.",
            Advice(
                "In {rows}, write each step below the root, with `/` between them: {paths}.",
                paths=" or ".join(repr(self.show(path) or "/") for path in meant[:5]),
            ),
            place=self.path,
        )

    @contextmanager
    def assuming_rows(self, rows: Path) -> Iterator[None]:
        """Lets a reader try a path for the rows, before `rows` has been asked for."""
        self.rows = rows
        yield
        del self.rows
        vars(self).pop("_finder", None)

    @cached_property
    def _finder(self) -> ColumnFinder:
        return ColumnFinder(self, PathNames(self.rows, self.has_attributes), self.show)

    def is_written_by_column(self) -> bool:
        """Whether the file has a list of cells for each column, in place of an object for each row."""
        return False

    @property
    def selection(self) -> Selection:
        return self._finder.selection

    @cached_property
    def _late_fields(self) -> dict[int, Fields]:
        """For each ancestor that had fields after its first rows, all its fields, from an earlier pass."""
        return {}

    def batches(self) -> Batches:
        """Reads the next batch in another thread, while the caller works on this one."""
        with closing(self._batches()) as batches:
            yield from one_ahead(batches)

    def _batches(self) -> Generator[pa.RecordBatch, None, None]:
        self._given: Columns | None = None
        self._must_start_over = False
        self._groups_without_text: dict[Path, Path] = {}  # each with a field in it that no column takes
        held: list[Piece] = []
        held_bytes = count = 0
        for piece in self.pieces():
            if held_bytes >= limits.BATCH_BYTES:
                yield from self._batches_of(held)
                held, held_bytes = [], 0
            held.append(piece)
            held_bytes += piece.size()
            count += piece.row_count
        last = self._batches_of(held)
        self._check_names(has_rows=count > 0)
        self._refuse_groups_among_values()
        if self._must_start_over:
            self.string_columns.clear()
            self.fraction_columns.clear()
            raise RenamedColumnsError
        yield from last
        if not any(piece.row_count for piece in held):  # its columns must be told all the same
            yield _batch({name: pa.nulls(0, pa.string()) for name in self._finder.columns()}, 0)

    def piece_of(self, nodes: list[Any], level: int, ancestors: Ancestors = ()) -> Piece:
        """The rows among or below whole nodes, which stand `level` steps down the path of the rows."""
        levels: Levels = []
        while nodes:
            levels.append((self.fields(nodes, self.rows[:level]), None))
            if level == len(self.rows):
                break
            members, parents = self.members(nodes, self.rows[level])
            self._count_childless(len(nodes) - int(np.count_nonzero(np.diff(parents, prepend=-1))), level)
            levels = [(fields, owners_of(parents, owners)) for fields, owners in levels]
            nodes, level = members, level + 1
        return self.piece_below(ancestors, len(nodes), levels)

    def piece_below(self, ancestors: Ancestors, row_count: int, levels: Levels) -> Piece:
        if levels and ancestors:
            ancestors[-1].has_members = True
        return Piece(row_count, levels, self.refreshed(ancestors))

    def refreshed(self, ancestors: Ancestors) -> Ancestors:
        for ancestor in ancestors:
            known = self._late_fields.get(ancestor.number)
            ancestor.fields = known or self.fields([ancestor.node], ancestor.path)
        return ancestors

    def close(self, ancestor: Ancestor) -> Piece:
        """Ends an ancestor. If rows were given without some of its fields, the file must be read again."""
        self.refreshed((ancestor,))
        if ancestor.path == self.rows:
            return Piece(1, [(ancestor.fields, None)])
        self._count_childless(not ancestor.has_members, len(ancestor.path))
        if ancestor.first_given is not None and not have_same_texts(ancestor.first_given, ancestor.fields):
            self._late_fields[ancestor.number] = ancestor.fields
            self._must_start_over = True
        return Piece(0, [], (ancestor,))

    def _count_childless(self, count: int, level: int) -> None:
        self.counts.add(f"groups with no {self.show(self.rows[: level + 1])}, which gave no rows", int(count))

    def _batches_of(self, pieces: list[Piece]) -> Batches:
        levels = [self._levels_of(piece) for piece in pieces]
        every = [fields for of_piece in levels for fields, _ in of_piece]
        for fields in every:
            self._finder.learn(fields)
        columns = self._finder.columns()
        self.check_width(columns)
        self._note_changes(columns)
        names = {path: name for name, path in columns.items()}
        for fields in every:
            self._note_groups(fields, [path for path in fields if path not in names])
            for path in fields.keys() & names.keys():
                self._note_storage(names[path], fields[path])
                if names[path] in self.wanted.numbers:
                    fields[path] = fields[path].with_certain_fractions(self.options.decimal)
        pairs = zip(pieces, levels, strict=True)
        return _merged(
            batch for piece, of_piece in pairs for batch in _joined(piece.row_count, of_piece, columns)
        )

    def _levels_of(self, piece: Piece) -> Levels:
        for ancestor in piece.ancestors:
            if piece.row_count and ancestor.first_given is None:
                ancestor.first_given = ancestor.fields
        only_node = np.zeros(piece.row_count, np.int64)
        return [*((ancestor.fields, only_node) for ancestor in piece.ancestors), *piece.levels]

    def _note_changes(self, columns: Columns) -> None:
        """A later row may show that a column is really a group, has another name, or stands elsewhere."""
        given = self._given or {}
        if any(path and columns.get(name) != path for name, path in given.items()):
            self._must_start_over = True
        if self.wanted.keep is None and list(columns)[: len(given)] != list(given):
            self._must_start_over = True
        self._given = columns

    def _note_groups(self, fields: Fields, unused: list[Path]) -> None:
        """Notes each group that holds a value which is in no column, and not in the group's own text."""
        for path in unused:
            texts, owners = fields[path].texts, fields[path].owners
            if texts is None or PathNames(self.rows, self.has_attributes).is_attribute(path):
                continue
            filled = np.flatnonzero(flags_of(texts.is_valid()))
            nodes = filled if owners is None else owners[filled]
            for group in (path[:depth] for depth in range(1, len(path))):
                if group in fields and fields[group].of_nodes(nodes).null_count:
                    self._groups_without_text.setdefault(group, path)

    def _refuse_groups_among_values(self) -> None:
        """Among rows like {"kr": 1}, the column would be null for {"kr": {"verdi": 2}}."""
        paths = [path for path in self._finder.columns().values() if path]
        for group in filter(self._groups_without_text.__contains__, paths):
            if not any(path != group and is_below(path, group) for path in paths):
                raise DataError.within(
                    self.path,
                    f"{self.show(group)} is a value in some rows, and a group in others.",
                    "Ask the supplier to write it in one way, or name the group's field as well: "
                    f"'/{self.show(self._groups_without_text[group])}'.",
                )

    def _note_storage(self, name: str, cells: FieldValues) -> None:
        if cells.has_fractions:
            self.fraction_columns.add(name)
        if cells.quoted is not None and name not in self.string_columns:
            marks = {"", *USUAL_MARKS, *declared_marks(self.options, name)}
            # The first few strings usually settle it.
            if not (_are_all_marks(cells.quoted[:100], marks) and _are_all_marks(cells.quoted, marks)):
                self.string_columns.add(name)

    def _check_names(self, has_rows: bool) -> None:
        absent = self._finder.absent()
        if has_rows and not self._finder.columns():
            raise DataError.about(self.path, "has rows, but no fields in them.", WHOLE)
        if has_rows and not absent:
            return
        paths = dict.fromkeys(islice(self.paths(), _PATHS_FOR_HINTS))
        if not has_rows and self.options.rows:
            self._check_absent_rows(WrittenPath(self.options.rows), list(paths))
        if not self._finder.columns():
            raise DataError.about(
                self.path, "is empty.", [WHOLE, Advice("If it may have no rows, name the columns in {keep}.")]
            )
        for name in absent:
            self._finder.refuse_if_mistaken(name, paths, self.root_name, has_rows)
            if self.options.rows is None:
                self.check_absent_group(name, paths)
            if has_rows:
                self.counts.add(ABSENT_FIELDS, 1, name.text)

    def check_absent_group(self, name: WrittenPath, paths: Collection[Path]) -> None:
        """Lets a format refuse a file that is one row only because the group of a kept field is absent."""

    def _check_absent_rows(self, name: WrittenPath, paths: list[Path]) -> None:
        if self.rows in paths:
            return
        if self.rows == (self.root_name,):
            raise DataError(
                f"{name.text!r} is the root of {self.path}, and `rows` is a path below the root.",
                Advice("To read the whole file as one row, say {one_row}.", one_row=ONE_ROW),
                place=self.path,
            )
        meant = meant_paths(name, paths, self.root_name)
        if not meant and self.wanted.named:  # a declared table has its own check of new names
            is_plain = not name.is_path
            meant = [path for path in paths if name.is_misspelling_of(path[-1:] if is_plain else path)]
        if meant:
            raise DataError.about(
                self.path,
                f"has no {name.text!r}.",
                Advice(
                    "In {rows}, write the path below the root as the file spells it: {path!r}.",
                    path=self.show(meant[0]),
                ),
            )

    def show(self, path: Path) -> str:
        """Writes a path for a message. A processor shows only those keys that the options name too."""
        if self.names_may_be_data and is_in_processor():
            path = tuple(step if self._is_named(step) else "*" for step in path)
        return mask("/".join(step[:80] for step in path))

    def show_column(self, name: str) -> str:
        if not (self.names_may_be_data and is_in_processor()) or self._is_named(name):
            return name
        steps = ".".join(step if self._is_named(step) else "*" for step in re.split("[./]", name) if step)
        return f"{steps} (a processor shows * for a key that no option names)"

    def _is_named(self, key: str) -> bool:
        """Tells whether the options have this key, as a name or as a step of a path."""
        return f".{key_of((key.removeprefix('/'),))}." in self._named_keys

    @cached_property
    def _named_keys(self) -> str:
        rows = re.sub(r"[\[\]\\]", "/", self.options.rows or "")
        return f".{key_of((rows, *(self.wanted.keep or ()), *self.wanted.named))}."

    def too_deep(self) -> DataError:
        return DataError.about(
            self.path,
            f"is nested over {limits.DOCUMENT_DEPTH} deep.",
            "Ask the supplier for a flatter file.",
        )

    def too_large(self) -> DataError:
        return DataError.about(
            self.path,
            f"has a row, or a part outside the rows, of over {limits.DOCUMENT_PART_BYTES // limits.MIB} MiB.",
            Advice(
                "Name the group that repeats with the option {rows}. If it is a list outside the rows, leave "
                "it out of {keep}. If it is one long text, such as an attachment, ask the supplier to "
                "leave it out.",
                otherwise="Name the group that repeats with the option {rows}, or ask the supplier to leave "
                "that part out.",
            ),
        )


def _are_all_marks(texts: pa.Array, marks: set[str]) -> bool:
    distinct = pc.utf8_trim_whitespace(texts).unique().drop_null()
    return len(distinct) <= len(marks) and marks.issuperset(distinct.to_pylist())


def _joined(count: int, levels: Levels, columns: Columns) -> Batches:
    """Gives every row every column. A long outer field, or very many columns, makes the batches shorter."""
    sources = {path: (cells, owners) for fields, owners in levels for path, cells in fields.items()}
    row_bytes = 4 * len(columns) + sum(
        cells.longest() for cells, owners in sources.values() if owners is not None
    )
    size = max(2 * limits.BATCH_BYTES // max(row_bytes, 1), 1)
    for start in range(0, count, size):
        rows = np.arange(start, min(start + size, count))
        arrays = {}
        for name, path in columns.items():
            cells, owners = (
                (FieldValues(), None) if path is None else sources.get(path, (FieldValues(), None))
            )
            if cells.texts is not None and owners is None and cells.owners is None:
                arrays[name] = cells.texts.slice(start, size)
            else:
                arrays[name] = cells.of_nodes(rows if owners is None else owners[rows])
        yield _batch(arrays, len(rows))


def _merged(batches: Batches) -> Batches:
    """Joins small batches, since each batch costs the caller some time whatever its size."""
    group: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        group.append(batch)
        size += batch.nbytes
        if size >= 2 * limits.BATCH_BYTES:
            yield pa.concat_batches(group)
            group, size = [], 0
    if group:
        yield pa.concat_batches(group)


def _batch(arrays: dict[str, pa.Array], count: int) -> pa.RecordBatch:
    if not arrays:  # the rows count, even if only later rows have fields
        return pa.RecordBatch.from_arrays([pa.nulls(count)], [""]).select([])
    return pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays))
