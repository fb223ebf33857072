"""What the working tree is compared with, and what it becomes once it is merged."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from inndata.contract import names
from inndata.contract.errors import InndataError, UsageError
from inndata.repo.location import Location, has_automation, locate
from inndata.repo.tree import EntryType, OverlayTree, Tree, type_at

if TYPE_CHECKING:
    from inndata.repo.git import Git


class Baseline(NamedTuple):
    git: "Git"
    name: str  # of the base branch
    tip: str  # its newest commit
    merge_base: str  # the commit at which this branch left it


def find_baseline(location: Location, ref: str | None) -> Baseline | None:
    """Find the base branch. Return None if there is no git repo or no main branch: then all is new."""
    if location.git_root is None:
        if ref:
            raise UsageError(
                f"{location.root} is not in a git repo, so it has no `{ref}`.", "Leave out --base."
            )
        return None
    from inndata.repo.git import Git

    git = Git(location.root)
    branch = (ref, git.commit_of(ref)) if ref else git.main_branch()
    return Baseline(git, *branch, git.merge_base(*branch)) if branch else None


def locate_with_history(path: Path, ref: str | None) -> Location:
    """Find a repo as `locate` does, even if automation/ has gone with the removal of its last source."""

    def had_automation(folder: Path) -> bool:
        if not (folder.is_dir() and Location(folder).git_root):
            return False
        baseline = find_baseline(Location(folder), ref)
        return baseline is not None and names.AUTOMATION in baseline.git.tree(baseline.merge_base).entries("")

    try:
        return locate(path, has_automation)
    except UsageError:
        return locate(path, had_automation)


def merged_tree(location: Location, baseline: Baseline) -> Tree:
    """Return the working tree, with what the base branch has gained since this branch left it.

    Terraform compares with the cloud, so without this it would remove every source merged since.
    """
    git, ours = baseline.git, location.tree
    changed_here = git.changed_paths(baseline.merge_base)
    ancestor, theirs = git.tree(baseline.merge_base), git.tree(baseline.tip)
    files: dict[str, bytes | None] = {}
    for path in git.changed_paths(baseline.merge_base, baseline.tip):
        their_text = _content(theirs, path)
        if path not in changed_here:
            files[path] = their_text
        elif path.endswith(".yaml") and (our_text := _content(ours, path)) != their_text:
            files[path] = _merge(baseline, path, our_text, _content(ancestor, path), their_text)
    return OverlayTree(ours, files)


def _content(tree: Tree, path: str) -> bytes | None:
    return tree.read(path) if type_at(tree, path) is EntryType.FILE else None


def _merge(baseline: Baseline, path: str, *versions: bytes | None) -> bytes:
    from tempfile import TemporaryDirectory

    merged = None
    if None not in versions:
        with TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("ours", "ancestor", "theirs")]
            for file, content in zip(files, versions, strict=True):
                file.write_bytes((content or b"").replace(b"\r\n", b"\n"))
            merged = baseline.git.merged_text(*files)
    if merged is None:
        raise InndataError(
            f"{path} was changed both here and on {baseline.name}, and the changes conflict.",
            f"Run `git merge {baseline.name}`, settle the conflict, and plan again.",
        )
    return merged
