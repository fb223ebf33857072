"""Whether the default branch is protected. Whoever can change a workflow there gets its credentials."""

from typing import Any
from urllib.parse import quote

from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.github.client import GitHub, GitHubError
from inndata.github.job import APPLY_STATUS
from inndata.repo.model import GitHubSettings


def require_same_repo(settings: GitHubSettings) -> None:
    github, branch = GitHub(settings.repository or ""), settings.default_branch
    repo = github.get("")
    if (str(repo["id"]), repo["default_branch"]) != (settings.repository_id, branch):
        raise InndataError(
            f"{names.SETTINGS_FILE} does not describe {github.repository} as GitHub does.",
            f"Under `github`, write `repository_id: {repo['id']}` "
            f"and `default_branch: {repo['default_branch']}`.",
        )


def require_newest_commit(settings: GitHubSettings, commit: str) -> None:
    github, branch = GitHub(settings.repository or ""), settings.default_branch
    if github.get(f"branches/{quote(branch)}")["commit"]["sha"] != commit:
        raise InndataError(
            f"This is not the newest commit of {branch} on GitHub.", f"Switch to {branch}, and pull or push."
        )


def require_protection(settings: GitHubSettings) -> None:
    github, branch = GitHub(settings.repository or ""), settings.default_branch
    # GitHub has two ways to protect a branch, and they add up.
    classic = github.find(f"branches/{quote(branch)}/protection") or {}
    rules = _rule_parameters(github, branch)
    reviews = [classic.get("required_pull_request_reviews") or {}, *rules]
    statuses = {
        *(classic.get("required_status_checks") or {}).get("contexts", ()),
        *(check["context"] for rule in rules for check in rule.get("required_status_checks", ())),
    }
    owners = github.find("codeowners/errors")
    wanted = {
        "require a review from code owners": any(
            r.get("require_code_owner_reviews") or r.get("require_code_owner_review") for r in reviews
        ),
        "require approval of the most recent push": any(r.get("require_last_push_approval") for r in reviews),
        f"require the status {APPLY_STATUS}": APPLY_STATUS in statuses,
        "have a CODEOWNERS file without errors": owners is not None and not owners["errors"],
    }
    if lacking := [what for what, is_there in wanted.items() if not is_there]:
        raise InndataError(
            f"{branch} is not protected, as far as your token can see. It must: {'; '.join(lacking)}.",
            "Add a ruleset under Settings, Rules in the repo: see 'Setting up' in docs/github.md.",
        )


def _rule_parameters(github: GitHub, branch: str) -> list[dict[str, Any]]:
    try:
        rules = list(github.every(f"rules/branches/{quote(branch)}"))
    except GitHubError as error:
        if error.status != 403 or "Upgrade to GitHub" not in error.cause:
            raise
        raise InndataError(
            f"{github.repository} is private and on GitHub's free plan, which cannot protect a branch.",
            "Ask the organisation's owner for the plan Team or Enterprise.",
        ) from error
    if any(rule["type"] == "merge_queue" for rule in rules):
        raise InndataError(
            f"{branch} requires a merge queue, in which atlantis/apply is never set.",
            "Take that rule out of the ruleset. Inndata's locks put pull requests in order.",
        )
    return [rule.get("parameters", {}) for rule in rules]
