"""Recognising XPath and JSONPath in the option `rows`, which takes only a plain path."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from inndata.data.readers.nested.paths import Path

_QUERY_SIGNS = re.compile(r"//|^\s*(\.|\$\s*([./]|$))|/\s*\.+\s*(/|$)|[*\\|\[{]|::|\(\)")


def looks_like_query(text: str) -> bool:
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
