"""The plan between two checked versions of a repo."""

from collections.abc import Iterator

from inndata.checks.engine import Checked
from inndata.contract import names
from inndata.plan.briefing import briefing_between, touched_sources
from inndata.plan.changes import changes_between, with_retired
from inndata.plan.model import Plan
from inndata.plan.policy import PolicyFiles, changes_release, file_warnings, settings_warnings
from inndata.plan.warnings import pause_warnings
from inndata.repo.location import Location
from inndata.repo.model import Environment, Repo


def plan_between(
    base: Checked,
    head: Checked,
    changed: set[str],
    policy_files: PolicyFiles,
    name: str | None,
    location: Location,
    warn_of_pauses: bool = True,
) -> Plan:
    """Compare two versions of a repo, within the scope of `location`. `name` names the base branch."""
    if head.has_errors:
        return Plan(name, head.findings, warnings=tuple(file_warnings(policy_files)))
    repo = with_retired(head.repo, base.repo)
    environments = environments_at(repo, location)
    chosen = {environment.name for environment in environments}
    changes = tuple(
        change
        for change in changes_between(base.repo, repo, changed)
        if change.environment in chosen
        and (change.source is None or location.source in ("", change.source.path))
    )
    touched = [
        each
        for each in touched_sources(base, environments, changes, changed)
        if location.source in ("", each.new.path)
    ]
    briefing = briefing_between(base, head, environments, touched, changed)
    about_policy = (*file_warnings(policy_files), *settings_warnings(base.repo, repo, environments))
    return Plan(
        name,
        head.findings,
        environments,
        changes,
        notes=tuple(_notes(base, environments)),
        warnings=(*about_policy, *(pause_warnings(base.repo, environments) if warn_of_pauses else ())),
        briefing=briefing,
        base_repo=base.repo,
        changes_files=bool(about_policy) or any(briefing),
        changes_release=changes_release(policy_files),
    )


def environments_at(repo: Repo, location: Location) -> tuple[Environment, ...]:
    return tuple(environment for environment in repo.environments if environment.is_at(location.environment))


def _notes(base: Checked, environments: tuple[Environment, ...]) -> Iterator[str]:
    if base.has_errors:
        yield "The base has errors of its own, so some old values may be missing."
    if without_admins := [each.name for each in environments if "data_admins" not in each.groups]:
        yield (
            f"No data-admins' group gets access or alerts in {', '.join(without_admins)}. "
            f"Name one under `groups` in {names.SETTINGS_FILE}."
        )
