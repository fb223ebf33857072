"""Which elements are the rows of an XML file, when the option `rows` does not say.

XML does not mark a list. So the choice follows from where an element stands, and is the same whether the
file has one such element or many.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from inndata.contract import limits
from inndata.data.readers.nested.paths import Path, key_of, lists_in_use

Element = Any  # lxml has no annotations

SCHEMA_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"  # its attributes, such as `nil`, are not data

_MEMBERS_TO_LOOK_AT = 1000


@lru_cache(maxsize=limits.COLUMNS)
def local_name(tag: str) -> str:
    """The name without its namespace."""
    return tag.rpartition("}")[2]


def find_rows(root: Element, keep: Collection[str] | None) -> Path:
    """The members of the one list that `keep` takes something from. Otherwise the root is the one row."""
    kinds = _by_kind(root)
    if not kinds and not _attributes(root) and not (root.text or "").strip():
        return ("row",)  # a list with no members, whatever they would have been called
    groups = [name for name, members in kinds.items() if any(map(_is_group, members))]
    if len(kinds) == 1 and not groups:
        return tuple(kinds)  # a list of single values, such as <codes><code>1</code></codes>
    if len(groups) == 1:
        lists = dict([_innermost(kinds[groups[0]], (groups[0],))])
    else:
        lists = dict(_wrapped_lists(root, ()))
    fields = {path: _field_names(members[:_MEMBERS_TO_LOOK_AT]) for path, members in lists.items()}
    used = lists_in_use(fields, _field_names([root]), keep)
    return used[0] if len(used) == 1 else ()


def would_be_a_list(group: Path, paths: Collection[Path]) -> bool:
    """Whether `find_rows` might choose a group that is absent from a file with these paths, were it there."""
    parents = {key_of(path[:-1]) for path in paths if len(path) > 1}
    if not group or key_of(group) in parents:
        return False
    # It would be the root's only kind of group, or stand alone in its parent.
    return not parents if len(group) == 1 else key_of(group[:-1]) not in parents


def _by_kind(parent: Element) -> dict[str, list[Element]]:
    kinds: dict[str, list[Element]] = {}
    for child in parent:
        kinds.setdefault(local_name(child.tag), []).append(child)
    return kinds


def _attributes(element: Element) -> list[str]:
    return [local_name(key) for key in element.attrib if not key.startswith(SCHEMA_INSTANCE)]


def _is_group(element: Element) -> bool:
    return len(element) > 0 or (bool(_attributes(element)) and not (element.text or "").strip())


def _field_names(elements: Iterable[Element]) -> set[str]:
    return set(chain.from_iterable([*_attributes(element), *_by_kind(element)] for element in elements))


def _innermost(members: list[Element], path: Path) -> tuple[Path, list[Element]]:
    """Goes down through wrappers. A wrapper stands alone, and holds one kind of element that has fields."""
    while len(members) == 1 and len(kinds := _by_kind(members[0])) == 1:
        ((name, children),) = kinds.items()
        if not _field_names(islice(children, _MEMBERS_TO_LOOK_AT)):
            break
        members, path = children, (*path, name)
    return path, members


def _wrapped_lists(parent: Element, path: Path) -> Iterator[tuple[Path, list[Element]]]:
    for name, members in _by_kind(parent).items():
        if len(members) > 1:
            continue
        kinds = _by_kind(members[0])
        if len(kinds) == 1 and any(map(_is_group, members[0])):
            yield _innermost(members, (*path, name))
        else:
            yield from _wrapped_lists(members[0], (*path, name))
