"""Which folders in a repo are environments and sources, and which files each source runs."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from inndata.contract import limits, names
from inndata.repo import kinds
from inndata.repo.kinds import SourceKind
from inndata.repo.model import SourceFolder
from inndata.repo.tree import EntryType, Tree, type_at


class EnvironmentFolder(NamedTuple):
    """A folder that holds the sources, or the imports, of one environment."""

    path: str
    source_kind: SourceKind
    is_older_layout: bool
    team: str | None  # None if neither the folder's name nor the settings give it
    stage: str | None  # None if the folder is misnamed
    entries: Mapping[str, EntryType]

    @property
    def holds_imports(self) -> bool:
        return self.source_kind == kinds.IMPORT


def is_ignored(name: str) -> bool:
    """Whether an editor, Excel, git or Python left this file behind. It is neither checked nor deployed."""
    return name.startswith((".", "~$")) or name in ("__pycache__", "Thumbs.db", "desktop.ini")


def visible_entries(tree: Tree, folder: str) -> dict[str, EntryType]:
    return _without_ignored(tree.entries(folder))


def files_below(tree: Tree, folder: str) -> list[str]:
    """List the paths of the files in a folder and its subfolders, sorted. No link is followed."""
    files, folders = [], [folder] if type_at(tree, folder) is EntryType.FOLDER else []
    while folders:
        parent = folders.pop()
        for name, entry_type in visible_entries(tree, parent).items():
            if entry_type is EntryType.FOLDER:
                folders.append(f"{parent}/{name}")
            elif entry_type is EntryType.FILE:
                files.append(f"{parent}/{name}")
    return sorted(files)


def _without_ignored(entries: Mapping[str, EntryType]) -> dict[str, EntryType]:
    return {name: entry_type for name, entry_type in entries.items() if not is_ignored(name)}


def team_of_repo(folder_name: str) -> str | None:
    """Return `obr` for a repo in a folder named `obr-iac`."""
    match = re.fullmatch(f"({names.TEAM_PATTERN})-iac", folder_name)
    return match[1] if match else None


def split_environment(name: str, stages: tuple[str, ...]) -> tuple[str, str] | None:
    """Split a name such as `dapla-example-prod` into its team and its stage."""
    team, _, stage = name.rpartition("-")
    return (team, stage) if stage in stages and re.fullmatch(names.TEAM_PATTERN, team) else None


def environment_folders(tree: Tree, default_team: str | None) -> Iterator[EnvironmentFolder]:
    for parent in names.ENVIRONMENTS_FOLDERS:
        if type_at(tree, parent) is not EntryType.FOLDER:
            continue
        is_older_layout = parent == names.OLDER_SOURCES_FOLDER
        kind, stages = kinds.SCRIPT, tuple(names.STAGES)
        if parent == names.IMPORTS_FOLDER:  # which serves the environments of both layouts
            kind, stages = kinds.IMPORT, names.STAGES + names.OLDER_STAGES
        for name, path, entries in _subfolders(tree, parent, visible_entries(tree, parent)):
            if is_older_layout:
                team, stage = default_team, name if name in names.OLDER_STAGES else None
            else:
                team, stage = split_environment(name, stages) or (None, None)
            yield EnvironmentFolder(path, kind, is_older_layout, team, stage, entries)


def source_folders(tree: Tree, environment: EnvironmentFolder) -> Iterator[SourceFolder]:
    kind, shared = environment.source_kind, shared_modules(tree)
    for name, path, entries in _subfolders(tree, environment.path, environment.entries):
        yield SourceFolder(
            kind, name, path, entries, with_imported(tree, _files_to_run(kind, path, entries), shared)
        )


def _files_to_run(kind: SourceKind, folder: str, entries: Mapping[str, EntryType]) -> dict[str, str]:
    """Decide which files in a source's folder go into its bundle, beside the shared modules they import."""
    if kind.built_in_script:
        return {}
    return {
        name: f"{folder}/{name}"
        for name, entry_type in entries.items()
        if entry_type is EntryType.FILE and name != names.CONFIG_FILE
    }


def _subfolders(
    tree: Tree, parent: str, parent_entries: Mapping[str, EntryType]
) -> Iterator[tuple[str, str, dict[str, EntryType]]]:
    """Yield the name, the path and the visible entries of each folder in `parent`."""
    for name, entry_type in parent_entries.items():
        if entry_type is EntryType.FOLDER:
            path = f"{parent}/{name}"
            entries = tree.entries(path)
            if not _is_left_over(tree, path, entries):
                yield name, path, _without_ignored(entries)


def _is_left_over(tree: Tree, folder: str, entries: Mapping[str, EntryType], depth: int = 2) -> bool:
    """Whether the folder holds only caches such as __pycache__, which stop git from removing it."""
    if not entries or not depth or any(entry is not EntryType.FOLDER for entry in entries.values()):
        return False
    subfolders = (f"{folder}/{name}" for name in entries if not is_ignored(name))
    return all(_is_left_over(tree, path, tree.entries(path), depth - 1) for path in subfolders)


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
