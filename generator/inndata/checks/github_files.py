"""Rules for the workflows and CODEOWNERS."""

import posixpath
import re
from collections.abc import Iterator

from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.contract import names
from inndata.repo.github_files import (
    ACTION_STEP,
    CODEOWNERS_PLACES,
    PLACEHOLDER,
    GitHubFiles,
    calls_reusable_workflow,
    owner_rules,
)
from inndata.repo.model import Repo

_WORKFLOWS = [f".github/workflows/{name}" for name in names.WORKFLOWS.values()]
_RUN_INIT = f"Run `generate init --action {PLACEHOLDER}`, with Inndata's repo and a whole commit id."


def check_github_files(repo: Repo, files: GitHubFiles) -> list[Finding]:
    """Find nothing in a repo that has neither `github` settings nor any of the workflows."""
    workflows = {path: text for path in _WORKFLOWS if (text := files.read(path)) is not None}
    if not (repo.github.repository or workflows):
        return []
    findings = [*_check_code_owners(repo, files), *_check_workflows(workflows)]
    # Every finding's path starts in the team's repo.
    return [each._replace(path=posixpath.relpath(f"/{each.path}", f"/{files.folder}")) for each in findings]


def _check_workflows(workflows: dict[str, str]) -> Iterator[Finding]:
    """Give one finding at most, since one command puts all of them right."""
    if _WORKFLOWS[-1] not in workflows:  # with an Atlantis server, it is the only one that is needed
        yield rules.WORKFLOW_ACTION.at(_WORKFLOWS[-1], None, "It is missing, so nothing deploys.", _RUN_INIT)
        return
    first_action = None
    for path, text in workflows.items():
        if calls_reusable_workflow(text):
            message = "It calls a reusable workflow, which Inndata no longer has."
            yield rules.WORKFLOW_ACTION.at(path, None, message, _RUN_INIT)
            return
        for step in ACTION_STEP.finditer(text):
            first_action = first_action or step["action"]
            if message := _fault_in_action(step["action"], first_action):
                yield rules.WORKFLOW_ACTION.at(path, text.count("\n", 0, step.end()) + 1, message, _RUN_INIT)
                return


def _fault_in_action(action: str, first_action: str) -> str:
    if action == PLACEHOLDER:
        return "It does not yet say where Inndata is on GitHub, so the workflows cannot run."
    if not re.search("@[0-9a-f]{40}$", action):
        return f"{quoted(action)} names a tag or a branch. Whoever moves that gets the credentials."
    if action != first_action:
        return f"It runs {quoted(action)}, while another step runs {quoted(first_action)}."
    return ""


def _guarded_paths(repo: Repo, folder: str) -> Iterator[str]:
    """Yield the files that only a data-admin may approve, and one that stands for a new source's."""
    paths = [names.SETTINGS_FILE, names.PLATFORM_FILE]
    for environment in repo.environments:
        for source in environment.source_folders:
            paths += [source.config_path, *source.files.values()]
        paths.append(f"{names.SOURCES_FOLDER}/{environment.name}/new-source/{names.SCRIPT_FILE}")
    return (posixpath.join(folder, path) for path in dict.fromkeys(paths))


def _check_code_owners(repo: Repo, files: GitHubFiles) -> Iterator[Finding]:
    """Give one finding for each faulty rule, and one for all the files that no rule covers."""
    place = next((path for path in CODEOWNERS_PLACES if files.read(path) is not None), CODEOWNERS_PLACES[0])
    rules_in_file = owner_rules(files.read(place) or "")
    admins = {f"@{admin}".lower() for admin in repo.data_admins}
    wanted = f"`{' '.join(sorted(admins))}`" if admins else f"the `data_admins` of {names.SETTINGS_FILE}"
    seen_lines: set[int | None] = set()
    for path in (*_guarded_paths(repo, files.folder), *_WORKFLOWS, CODEOWNERS_PLACES[0], place):
        rule = next((rule for rule in rules_in_file if rule.pattern.fullmatch(path)), None)
        line, owners = (rule.line, rule.owners) if rule else (None, ())
        if line in seen_lines:
            continue
        seen_lines.add(line)
        if not owners:
            message = f"Nobody owns {quoted(path)}, so anybody with write access can approve a change to it."
        elif others := [owner for owner in owners if owner.lower() not in admins]:
            message = f"{quoted(others[0])} is not in `data_admins`, but owns {quoted(path)}."
        else:
            continue
        remedy = f"Let only {wanted} own automation/, {names.SETTINGS_FILE}, infra/ and .github/."
        yield rules.CODE_OWNERS.at(place, line, message, remedy)
