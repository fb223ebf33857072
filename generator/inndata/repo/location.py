"""Turns the PATH that a user typed into a repo, and the part of that repo which they mean."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.repo.layout import environment_folders, source_folders
from inndata.repo.sparse_checkout import working_tree
from inndata.repo.spelling import closest
from inndata.repo.tree import FolderTree, Tree


class Location(NamedTuple):
    root: Path
    environment: str = ""  # its folder, relative to the root; empty for all of them
    source: str = ""  # its folder, in the same way

    @property
    def scope(self) -> str:
        """The narrowest folder that was named, or empty for the whole repo."""
        return self.source or self.environment

    @property
    def tree(self) -> Tree:
        return working_tree(self.root, self.git_root)

    @property
    def git_root(self) -> Path | None:
        folders = (self.root, *self.root.parents)
        return next((folder for folder in folders if (folder / ".git").exists()), None)

    def work_folder(self) -> Path:
        """Create the folder that commands keep between runs. Git ignores it, and it is private."""
        folder = self.root / names.WORK_FOLDER
        if folder.is_symlink():
            raise UsageError(f"{folder} is a link, which could lead anywhere.", "Remove it.")
        folder.mkdir(mode=0o700, exist_ok=True)
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
        return folder


def has_automation(folder: Path) -> bool:
    return (folder / names.AUTOMATION).is_dir()


def locate(path: Path, is_repo: Callable[[Path], bool] = has_automation) -> Location:
    """Find the nearest repo at or above `path`. Inside a repo, `path` may also be a source's name."""
    location = _location_of(path, is_repo) if path.exists() else None
    if location and (location.scope or location.root == path.resolve()):
        return location
    # The name comes before another folder of that name, such as samples/loenn, which means the whole repo.
    named = _sources_called(path)
    if len(named) == 1:
        return named[0]
    if named:
        choices = " or ".join(typed_path(each.root, each.source) for each in named)
        raise UsageError(f"{len(named)} sources are called {path}.", f"Write {choices}.")
    if location:
        return location
    if path.exists():
        raise UsageError(
            f"There is no {names.AUTOMATION}/ folder in {path.resolve()} or above it.",
            "Give the path of a team's repo, or set one up with `generate init`.",
        )
    meant = closest(str(path), [Path(each.source).name for each in _sources_here()])
    raise UsageError(
        f"{path} does not exist.",
        f"Did you mean `{meant}`?" if meant else "Give the repo, a folder in it, or a source's name.",
    )


def typed_path(root: Path, source: str) -> str:
    """Return the shortest PATH that names a source from the working directory, for use in a message."""
    *_, environment, name = source.split("/")
    for candidate in (name, f"{environment}/{name}"):
        if [(each.root, each.source) for each in _sources_called(Path(candidate))] == [(root, source)]:
            return candidate
    return os.path.relpath(root / source)


def _location_of(path: Path, is_repo: Callable[[Path], bool]) -> Location | None:
    path = path.resolve()
    root = next(filter(is_repo, (path, *path.parents)), None)
    if root is None:
        return None
    parts = (path if path.is_dir() else path.parent).relative_to(root).parts
    if len(parts) < 3 or "/".join(parts[:2]) not in names.ENVIRONMENTS_FOLDERS:
        return Location(root)
    return Location(root, "/".join(parts[:3]), "/".join(parts[:4]) if len(parts) > 3 else "")


def _sources_called(name: Path) -> list[Location]:
    """Find the sources that `loenn` or `obr-test/loenn` can mean."""
    return [each for each in _sources_here() if each.source.endswith(f"/{name.as_posix()}")]


def _sources_here() -> list[Location]:
    """List the sources of the repo that the working directory is in."""
    here = _location_of(Path(), has_automation)
    if here is None:
        return []
    tree = FolderTree(here.root)
    return [
        Location(here.root, environment.path, source.path)
        for environment in environment_folders(tree, default_team=None)
        for source in source_folders(tree, environment)
    ]
