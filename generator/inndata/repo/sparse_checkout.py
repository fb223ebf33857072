"""The working tree as git sees it, with the files that a sparse checkout has left off the disk."""

import os
from functools import lru_cache
from pathlib import Path

from inndata.repo.tree import FolderTree, OverlayTree, Tree
from inndata.repo.working_copy import list_files


def working_tree(root: Path, git_root: Path | None) -> Tree:
    """Return the files on disk, together with those that a sparse checkout has left out."""
    git_folder = _git_folder(git_root) if git_root else None
    if not (
        git_folder and (git_folder / "info/sparse-checkout").exists() and (git_folder / "index").exists()
    ):
        return FolderTree(root)
    left_out = _left_out_files(root, (git_folder / "index").stat().st_mtime_ns)
    return OverlayTree(FolderTree(root), left_out) if left_out else FolderTree(root)


def _git_folder(git_root: Path) -> Path:
    """Find git's own folder. In a linked worktree or a submodule, .git is a file that names it."""
    entry = git_root / ".git"
    return (
        git_root / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()
        if entry.is_file()
        else entry
    )


@lru_cache(maxsize=1)
def _left_out_files(root: Path, index_time: int) -> dict[str, bytes]:
    """Read the files that a sparse checkout has left out. `index_time` only makes the cache expire."""
    from inndata.repo.git import READ_PATHS, Git  # GitPython is slow to import

    git, files = Git(root), {}
    for row in list_files(root, "--stage", "-t", "--", *READ_PATHS):
        metadata, _, path = row.partition("\t")
        status, mode, blob, _ = metadata.split()
        if status == "S" and mode.startswith("100") and not (root / path).exists():
            files[path] = git.read_blob(blob)
    return files
