"""Paths in a nested file, and the column names that follow from them. Nothing here reads a file."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import accumulate

from inndata.contract import limits
from inndata.contract.errors import Setting
from inndata.data.core.columns import folded, tidy_name

Path = tuple[str, ...]  # the steps from the root, without the root's own name

ATTRIBUTE = "@"  # begins the step of an XML attribute
ONE_ROW = Setting("rows", "/")  # for the whole file
AS_LIST = "[]"  # ends the name of a column that holds all the values of a repeating XML element
_QUERY_SIGNS = re.compile(r"//|^\s*(\.|\$\s*([./]|$))|/\s*\.+\s*(/|$)|[*\\|\[{]|::|\(\)")
_LONG_WORD = re.compile("[A-ZÆØÅa-zæøå][a-zæøå]{4,}")


class ListPath(Path):
    """A path at which the file has a list, or an XML element that repeats."""


class TextPath(Path):
    """A path at which an XML element has text of its own, beside its attributes or elements."""


def steps_of(text: str) -> Path:
    return tuple(step.strip() for step in text.split("/") if step.strip())


@lru_cache(maxsize=4 * limits.COLUMNS)
def key_of(path: Path) -> str:
    """The form in which paths are compared. It ignores letter case, and `/` and `.` are the same in it."""
    return folded(".".join(map(tidy_name, path))).replace("/", ".")


@lru_cache(maxsize=4 * limits.COLUMNS)
def _without_a_letter(step: str) -> set[str]:
    """Only the inner letters of long words count: a form may have `delA` and `delB`, or `juni` and `juli`."""
    inner = (at for word in _LONG_WORD.finditer(step[:80]) for at in range(word.start() + 1, word.end() - 1))
    shorter = (step[:at] + step[at + 1 :] for at in inner)
    return {key_of((text,)) for text in (step, *shorter)}


def is_below(path: Path, group: Path) -> bool:
    """Whether the path is the group's own, or leads through it."""
    return path[: len(group)] == group


@dataclass(frozen=True)
class WrittenPath:
    """A column as a user names it: `navn`, `adresse.gate`, `data/ansatt/navn` or `/info/orgnr`."""

    text: str

    @cached_property
    def key(self) -> str:
        return key_of((self.text.strip().removeprefix("/"),))

    @property
    def starts_at_root(self) -> bool:
        """Otherwise it may start at the root or at the row."""
        return self.text.strip().startswith("/")

    @property
    def is_path(self) -> bool:
        """Otherwise it is a plain name."""
        return self.starts_at_root or "." in self.key

    @property
    def first_step(self) -> str:
        return self.key.partition(".")[0].removesuffix(AS_LIST).removeprefix(ATTRIBUTE)

    def is_misspelling_of(self, path: Path) -> bool:
        """Whether its first steps are the path, but for a letter that is lost, added, changed or moved."""
        steps = steps_of(self.text.replace(".", "/"))[: len(path)]
        return (
            len(steps) == len(path)
            and all(
                _without_a_letter(own) & _without_a_letter(other)
                for own, other in zip(steps, path, strict=True)
            )
            and key_of(steps) != key_of(path)
        )

    def leads_into(self, group: Path, fields_of_group: Collection[str]) -> bool:
        """Whether it names something inside the group, if the members of the group were the rows."""
        if self.key.startswith(f"{key_of(group)}."):
            return True
        return not self.starts_at_root and self.first_step in _first_steps(fields_of_group)


def _first_steps(names: Iterable[str]) -> set[str]:
    return {WrittenPath(name).first_step for name in names}


def lists_in_use(
    lists: Mapping[Path, Collection[str]], fields_of_root: Collection[str], keep: Collection[str] | None
) -> list[Path]:
    """Finds the lists that `keep` takes something from. Each list comes with the fields of its members."""
    if keep is None:
        return [path for path, fields in lists.items() if fields] or list(lists)
    kept = [WrittenPath(name) for name in keep]
    used = [path for path, fields in lists.items() if any(name.leads_into(path, fields) for name in kept)]
    plain_names = {name.first_step for name in kept if not name.is_path}
    # A plain name that the root lacks may belong to any list, in a member that has not been seen yet.
    return list(lists) if not used and plain_names - _first_steps(fields_of_root) else used


@dataclass(frozen=True)
class PathNames:
    """Says what each field is called, once it is known which group holds the rows."""

    rows: Path
    has_attributes: bool = False

    def is_attribute(self, path: Path) -> bool:
        return self.has_attributes and bool(path) and path[-1].startswith(ATTRIBUTE)

    def from_row(self, path: Path) -> Path:
        """The steps from the row for a field inside it, and from the root for any other."""
        return (path[len(self.rows) :] or path[-1:]) if is_below(path, self.rows) else path

    def _without_mark(self, path: Path) -> Path:
        return (*path[:-1], path[-1].removeprefix(ATTRIBUTE)) if self.is_attribute(path) else path

    def usual_name(self, path: Path) -> str:
        return ".".join(tidy_name(step) or "column" for step in self._without_mark(self.from_row(path)))

    def full_name(self, path: Path) -> str:
        return "/" + "/".join(map(tidy_name, path))

    def keys(self, path: Path) -> set[tuple[bool, str]]:
        """Each way to write the path, as `WrittenPath.starts_at_root` and `WrittenPath.key`."""
        starts = [(True, path), (False, path), (False, self.from_row(path))]
        return {
            (at_root, key_of(spelling))
            for at_root, steps in starts
            for spelling in (steps, self._without_mark(steps))
        }

    def meanings(self, names: Iterable[WrittenPath], paths: Iterable[Path]) -> dict[WrittenPath, list[Path]]:
        """Gives each name the fields that it can mean. An element goes before an attribute beside it."""
        index: dict[tuple[bool, str], list[Path]] = {}
        for path in paths:
            for key in self.keys(path):
                index.setdefault(key, []).append(path)
        meanings = {}
        for name in names:
            found = index.get((name.starts_at_root, name.key), [])
            meanings[name] = [
                path for path in found if not (self.is_attribute(path) and self._without_mark(path) in found)
            ]
        return meanings


class Selection:
    """Tells which parts of a file must be read to find some columns. With no names, all must."""

    def __init__(self, names: Iterable[WrittenPath] | None, path_names: PathNames) -> None:
        self._takes_all, self._path_names = names is None, path_names
        self.needs = lru_cache(limits.COLUMNS)(self._needs)  # it is asked for each element that is dropped
        self.left_out: dict[Path, None] = {}  # the fields and groups that were met and not needed
        self._fields = {(name.starts_at_root, name.key) for name in names or ()}
        self._groups = {
            (at_root, group)
            for at_root, key in self._fields
            for group in accumulate(key.split(".")[:-1], lambda above, step: f"{above}.{step}")
        }

    def _names(self, path: Path) -> bool:
        return not self._fields.isdisjoint(self._path_names.keys(path))

    def goes_below(self, path: Path) -> bool:
        return bool(self._groups) and not self._groups.isdisjoint(self._path_names.keys(path))

    def lists(self, path: Path) -> bool:
        return not self._takes_all and self._names(list_path(path))

    def _needs(self, path: Path) -> bool:
        is_needed = self.needs_one(path) or self.lists(path)
        if not is_needed and len(self.left_out) < limits.COLUMNS:
            self.left_out[path] = None
        return is_needed

    def needs_one(self, path: Path) -> bool:
        """Whether it is needed as a single field or group, which is then not allowed to repeat."""
        if self._takes_all or self._names(path) or self.goes_below(path):
            return True
        # What is inside a named element may be part of its text, or show that the name is that of a group.
        return any(self._names(path[:depth]) for depth in range(1, len(path)))


def list_path(path: Path) -> Path:
    return (*path[:-1], path[-1] + AS_LIST)


def looks_like_query(text: str) -> bool:
    """Recognises XPath and JSONPath in the option `rows`, which takes only a plain path."""
    return bool(_QUERY_SIGNS.search(text))


def plain_paths_for(query: str, paths: Collection[Path], root: str) -> list[Path]:
    """Gives the file's paths that the query may mean. If there is none, it gives the query's own steps."""
    names = re.sub(r"\[\s*['\"](.*?)['\"]\s*\]", r"/\1", query)
    names = re.sub(r"\[.*?\]|\{.*?\}|\w+\(\)|[\w-]+::?", "", names)
    steps = tuple(step for step in re.split(r"[/\\.\s]+", names) if step not in ("", "$"))
    if steps[:1] == (root,):
        steps = steps[1:]
    groups = {path[:-1] for path in paths}
    found = [path for path in paths if _ends_with(path, steps) and (path in groups or steps[-1] != "*")]
    return found or [tuple(step for step in steps if step != "*")]


def _ends_with(path: Path, steps: Path) -> bool:
    return 0 < len(steps) <= len(path) and all(map(fnmatchcase, path[-len(steps) :], steps))
