"""Which columns a nested file gives: their names, their order, and what to say when one is not found."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches

from inndata.contract.errors import Advice, DataError, Remedy
from inndata.data.core.columns import NamedColumns, folded
from inndata.data.readers.nested.field_values import Fields
from inndata.data.readers.nested.paths import (
    AS_LIST,
    Path,
    PathNames,
    Selection,
    WrittenPath,
    is_below,
    key_of,
)
from inndata.data.readers.raw import RawTable

Columns = dict[str, Path | None]  # None for a column that the caller names, and the file has not shown


class ColumnFinder:
    """Learns the paths of a file as it is read. `show` writes one of them for a message."""

    def __init__(self, table: RawTable, names: PathNames, show: Callable[[Path], str]) -> None:
        self._file, self._names, self._show = table.path, names, show
        self._keep = table.wanted.keep
        self._optional = NamedColumns(name for name in self._keep or () if name not in table.wanted.required)
        self._named_by_options = table.wanted.named
        self._required = [
            WrittenPath(name) for name in dict.fromkeys([*(self._keep or ()), *table.wanted.named])
        ]
        marks = table.options.missing if isinstance(table.options.missing, Mapping) else ()
        self._written = list(dict.fromkeys([*self._required, *map(WrittenPath, marks)]))
        self._full_paths = {name.key for name in self._written if name.starts_at_root}
        self.selection = Selection(None if self._keep is None else self._written, names)
        self._ranks: dict[Path, int] = {}  # in the order that they were met
        self._filled: set[Path] = set()
        self._columns: Columns | None = None

    def learn(self, fields: Fields) -> None:
        for path, cells in fields.items():
            if path not in self._ranks:
                self._ranks[path] = len(self._ranks)
                self._columns = None
            if cells.texts is not None and path not in self._filled:
                self._filled.add(path)
                self._columns = None

    def columns(self) -> Columns:
        if self._columns is None:
            groups = {path[:-1] for path in self._ranks if not self._qualifies_a_value(path)} - self._filled
            paths = sorted((path for path in self._ranks if path not in groups), key=self._order)
            self._columns = self._named(paths)
        return self._columns

    def _qualifies_a_value(self, path: Path) -> bool:
        """With both its paths named, `<sum valuta="NOK"/>` is an empty answer and not a group."""
        return self._names.is_attribute(path) and key_of(path[:-1]) in self._full_paths

    def _order(self, path: Path) -> tuple[int, list[tuple[bool, int]]]:
        """Outer fields come first. A group's fields stand together, with its attributes first."""
        rows = self._names.rows
        level = sum(is_below(path, rows[:depth]) for depth in range(1, len(rows) + 1))
        steps = [path[:depth] for depth in range(level + 1, len(path) + 1)]
        return level, [(not self._names.is_attribute(step), self._ranks.get(step, 0)) for step in steps]

    def _named(self, paths: list[Path]) -> Columns:
        chosen: dict[Path, str] = {}
        absent: list[str] = []
        for name, meanings in self._names.meanings(self._written, paths).items():
            if meanings:
                path = self._one_meaning(name, meanings)
                if folded(chosen.setdefault(path, name.text)) != folded(name.text):
                    raise DataError.within(
                        self._file,
                        f"{chosen[path]!r} and {name.text!r} are the same field.",
                        "Write it in the same way in all the options.",
                    )
            elif name in self._required:
                absent.append(name.text)
        if self._keep is None:
            chosen = self._with_the_rest(paths, chosen)
        columns: Columns = {name: path for path, name in chosen.items()}
        return columns | dict.fromkeys({folded(name): name for name in reversed(absent)}.values())

    def _one_meaning(self, name: WrittenPath, meanings: list[Path]) -> Path:
        if len(meanings) == 1:
            return meanings[0]
        texts = {other.text for other in self._written}
        spelt = {text: path for path in meanings for text in self._exact_spellings(path) & texts}
        if name.text in spelt and set(spelt.values()) == set(meanings):
            return spelt[name.text]
        remedy = "Write the full path of the one that you mean, with `/` first."
        if len(set(map(key_of, meanings))) == 1:
            remedy = "Name each of them as the file spells it, or ask the supplier for one spelling."
        fields = " or ".join(f"/{self._show(path)}" for path in meanings[:5])
        raise DataError.within(self._file, f"{name.text!r} can mean {fields}.", remedy)

    def _exact_spellings(self, path: Path) -> set[str]:
        full_name = self._names.full_name(path)
        return {self._names.usual_name(path), full_name, full_name[1:]}

    def _with_the_rest(self, paths: list[Path], chosen: dict[Path, str]) -> dict[Path, str]:
        """Where two fields would share a name, the row's element has it, and the other has its full path."""
        names: dict[Path, str] = {}
        taken: set[str] = set()

        def precedence(path: Path) -> tuple[bool, bool, bool]:
            return path not in chosen, not is_below(path, self._names.rows), self._names.is_attribute(path)

        for path in sorted(paths, key=precedence):
            name = self._names.usual_name(path)
            if path in chosen and folded(chosen[path]) != folded(name):
                name = chosen[path]
            if name in taken:
                name = self._names.full_name(path)
            if name in taken:
                raise DataError.about(
                    self._file,
                    f"has several fields that all become {self._show(path)}.",
                    Advice(
                        "Leave them out of {keep}, or ask the supplier to rename them.",
                        otherwise="Ask the supplier to rename them.",
                    ),
                )
            names[path] = name
            taken.add(name)
        return {path: names[path] for path in paths}

    def absent(self) -> list[WrittenPath]:
        return [WrittenPath(name) for name, path in self.columns().items() if path is None]

    def refuse_if_mistaken(
        self, name: WrittenPath, paths: Collection[Path], root: str, has_rows: bool
    ) -> None:
        """An absent field is null if `keep` gives its path. Anything else is taken for a mistake."""
        cause = f"has no column {name.text!r}."
        inside = [path for path in paths if (name.starts_at_root, name.key) in self._names.keys(path[:-1])]
        if inside:
            raise DataError.about(
                self._file, f"{cause} It is a group.", f"Name its fields, such as {self._listed(inside)}."
            )
        if not has_rows and (not name.is_path or name.key in map(key_of, paths)):
            return  # it may well be a field of the rows, or it is there in a member that is nil
        if meant := meant_paths(name, paths, root, self._names.rows):
            raise DataError.about(self._file, cause, f"Write its full path: {self._listed(meant)}.")
        if has_rows and not (name.is_path and name.text in self._optional):
            raise DataError.about(self._file, cause, self._remedy_for_unknown(name, paths))
        if name.text in self._named_by_options:  # a declared table has its own check of new names
            self._refuse_if_misspelt(name, cause)

    def _refuse_if_misspelt(self, name: WrittenPath, cause: str) -> None:
        for path in self.selection.left_out:
            from_row = path if name.starts_at_root else self._names.from_row(path)
            if name.is_misspelling_of(path) or name.is_misspelling_of(from_row):
                remedy = Advice(
                    "Did you mean {path!r}? If both exist, put both in {keep}.", path=self._show(path)
                )
                raise DataError.about(self._file, cause, remedy)

    def _remedy_for_unknown(self, name: WrittenPath, paths: Iterable[Path]) -> Remedy:
        known = {key_of(self._names.from_row(path)): self._names.from_row(path) for path in paths}
        close = get_close_matches(name.key, known, n=1)
        question = f"Did you mean {self._show(known[close[0]])!r}?" if close else "Check the spelling."
        full_path = name.text.lstrip("/")
        if self._names.rows and not name.is_path:
            full_path = f"{self._show(self._names.rows)}/{full_path}"
        remedy: list[str | Advice] = [
            question,
            Advice(
                "A field that some files lack needs its full path in {keep}, such as '/{path}'.",
                path=full_path,
            ),
        ]
        if not self._names.rows:
            remedy.append(
                Advice("If it belongs to a group that may have no members, name that group in {rows}.")
            )
        return remedy

    def _listed(self, paths: list[Path]) -> str:
        return " or ".join(repr(self._show(path)) for path in paths[:3])


def meant_paths(name: WrittenPath, paths: Iterable[Path], root: str, rows: Path = ()) -> list[Path]:
    """Finds the paths that a name may have meant, if it lacks steps or begins with the root's name.

    A name that starts at the root, or leads through `rows`, is taken to have all its steps.
    """
    key = re.sub(r"[^.]*:", "", name.key.removesuffix(AS_LIST))  # a path has no prefixes for namespaces
    without_root = key.removeprefix(f"{key_of((root,))}.")
    is_whole = name.starts_at_root or (bool(rows) and key.startswith(f"{key_of(rows)}."))
    return [
        path
        for path in paths
        if (known := key_of(path).replace(".@", ".")) in (key, without_root)
        or (not is_whole and known.endswith(f".{key}"))
    ]
