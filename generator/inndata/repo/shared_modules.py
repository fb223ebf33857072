"""The modules in automation/shared/, and which of them a source's files import."""

import ast
import warnings
from collections.abc import Mapping
from functools import lru_cache

from inndata.contract import limits, names
from inndata.repo.tree import EntryType, Tree, type_at


def shared_modules(tree: Tree) -> dict[str, str]:
    """Return the path of each shared module, by its file's name."""
    if type_at(tree, names.SHARED_FOLDER) is not EntryType.FOLDER:
        return {}
    return {
        name: f"{names.SHARED_FOLDER}/{name}"
        for name, entry_type in tree.entries(names.SHARED_FOLDER).items()
        if entry_type is EntryType.FILE and name.endswith(".py") and not name.startswith(".")
    }


def with_imported(tree: Tree, files: Mapping[str, str], shared: Mapping[str, str]) -> dict[str, str]:
    """Add the shared modules that the files import, directly or not. A file of the same name comes first."""
    found = dict(files)
    unread = [path for name, path in files.items() if name.endswith(".py")] if shared else []
    while unread:
        for name in sorted(imported_files(tree, unread.pop()) & (shared.keys() - found.keys())):
            found[name] = shared[name]
            unread.append(shared[name])
    return found


def imported_files(tree: Tree, path: str) -> frozenset[str]:
    """Return the file names that a module's imports would look for. The checks report an unreadable one."""
    return _imported_files(tree.read(path)) if tree.size(path) <= limits.SCRIPT_BYTES else frozenset()


@lru_cache(maxsize=256)
def _imported_files(content: bytes) -> frozenset[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(content)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return frozenset()
    imported = []
    for node in ast.walk(module):
        match node:
            case ast.Import(names=aliases):
                imported += [alias.name for alias in aliases]
            case ast.ImportFrom(module=str(name), level=0):
                imported.append(name)
            case ast.Call(
                func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                imported.append(name)
    return frozenset(f"{name.partition('.')[0]}.py" for name in imported)
