"""What `deploy` and `bootstrap` start from: a commit, and the environments at a path."""

from inndata.contract import names
from inndata.contract.errors import InndataError, UsageError
from inndata.deploy.shipping import Version
from inndata.repo.git import Git
from inndata.repo.location import Location
from inndata.repo.model import Environment


def committed(location: Location) -> tuple[Version, list[Environment]]:
    git = Git(location.root) if location.git_root else None
    if git is None or not (head := git.head()):
        raise UsageError(
            f"{location.root} has no commit, and only commits are deployed.", "Commit it with git first."
        )
    if changed := git.changed_paths(head):
        raise InndataError(
            f"{min(changed)} is not committed, and only commits are deployed.", "Commit it, or stash it."
        )
    version = Version.at(git, head, location.root.name)
    environments = [e for e in version.repo.environments if e.project_id and e.is_at(location.environment)]
    if not environments:
        raise InndataError(
            "No environment here has a Google project.",
            f"Add `project_id` and `project_number` in {names.SETTINGS_FILE}.",
        )
    return version, environments


def require_github(version: Version, flag: str) -> str:
    if version.repo.github.repository is None:
        raise InndataError(
            f"{names.SETTINGS_FILE} does not say where the repo is on GitHub.",
            f"Add `repository` and `repository_id` under `github`. If it is not there at all, add {flag}.",
        )
    return version.repo.github.repository
