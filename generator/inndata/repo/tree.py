"""A read-only view of a repo's files, whether they are on disk or in a commit."""

import os
from collections.abc import Mapping
from enum import Enum
from pathlib import Path
from typing import Protocol


class EntryType(Enum):
    FILE = "file"
    FOLDER = "folder"
    SPECIAL = "special"  # a symbolic link, a submodule, a pipe: never opened or followed


class Tree(Protocol):
    """Paths are relative to the repo and use `/`; the repo itself is the empty path."""

    def entries(self, folder: str) -> Mapping[str, EntryType]:
        """Return what a folder holds, sorted by name."""

    def size(self, file: str) -> int: ...

    def read(self, file: str) -> bytes: ...


def type_at(tree: Tree, path: str) -> EntryType | None:
    """Return the type of what is at a path, or None. All that lies behind a link is special."""
    folder, _, name = path.rpartition("/")
    parent_type = type_at(tree, folder) if folder else EntryType.FOLDER
    if parent_type is EntryType.FOLDER:
        return tree.entries(folder).get(name)
    return EntryType.SPECIAL if parent_type is EntryType.SPECIAL else None


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")


class FolderTree:
    def __init__(self, root: Path) -> None:
        self._root = str(root)

    def entries(self, folder: str) -> Mapping[str, EntryType]:
        with os.scandir(f"{self._root}/{folder}") as entries:
            return dict(sorted((entry.name, _entry_type(entry)) for entry in entries))

    def size(self, file: str) -> int:
        return os.stat(f"{self._root}/{file}").st_size

    def read(self, file: str) -> bytes:
        with open(f"{self._root}/{file}", "rb", buffering=0) as stream:
            return stream.readall()


def _entry_type(entry: os.DirEntry[str]) -> EntryType:
    if entry.is_file(follow_symlinks=False):
        return EntryType.FILE
    return EntryType.FOLDER if entry.is_dir(follow_symlinks=False) else EntryType.SPECIAL


class EmptyTree:
    """A repo that does not exist yet."""

    def entries(self, folder: str) -> Mapping[str, EntryType]:
        return {}

    def size(self, file: str) -> int:
        raise FileNotFoundError(file)

    def read(self, file: str) -> bytes:
        raise FileNotFoundError(file)


class OverlayTree:
    """A tree with some files added, replaced or, where the content is None, removed."""

    def __init__(self, base: Tree, files: Mapping[str, bytes | None]) -> None:
        self._base = base
        self._files = files
        self._changed_names: dict[str, set[str]] = {}  # the names that change in each folder
        for path in files:
            while path:
                path, _, name = path.rpartition("/")
                self._changed_names.setdefault(path, set()).add(name)

    def entries(self, folder: str) -> Mapping[str, EntryType]:
        if folder not in self._changed_names:
            return self._base.entries(folder)
        exists = not folder or type_at(self._base, folder) is EntryType.FOLDER
        entries = dict(self._base.entries(folder)) if exists else {}
        for name in self._changed_names[folder]:
            path = f"{folder}/{name}".lstrip("/")
            entries.pop(name, None)
            if self._files.get(path) is not None:
                entries[name] = EntryType.FILE
            elif path in self._changed_names and self.entries(path):
                entries[name] = EntryType.FOLDER
        return dict(sorted(entries.items()))

    def size(self, file: str) -> int:
        content = self._files.get(file)
        return self._base.size(file) if content is None else len(content)

    def read(self, file: str) -> bytes:
        content = self._files.get(file)
        return self._base.read(file) if content is None else content
