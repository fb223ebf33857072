"""Turns the PATH that a user typed into a repo, and the part of that repo which they mean."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.repo.tree import Tree
from inndata.repo.working_copy import working_tree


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
    """Find the nearest repo at or above `path`."""
    if not path.exists():
        raise UsageError(f"{path} does not exist.", "Give the repo, or a folder in it.")
    path = path.resolve()
    root = next(filter(is_repo, (path, *path.parents)), None)
    if root is None:
        raise UsageError(
            f"There is no {names.AUTOMATION}/ folder in {path} or above it.",
            "Give the path of a team's repo, or set one up with `generate init`.",
        )
    parts = (path if path.is_dir() else path.parent).relative_to(root).parts
    if len(parts) < 3 or "/".join(parts[:2]) not in names.ENVIRONMENTS_FOLDERS:
        return Location(root)
    return Location(root, "/".join(parts[:3]), "/".join(parts[:4]) if len(parts) > 3 else "")
