"""Makes the offline plan, and works out which environments Terraform must be given."""

from collections.abc import Iterator

from inndata.checks.engine import Checked, check_repo
from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.plan.baseline import Baseline, merged_tree
from inndata.plan.briefing import briefing_between, touched_sources
from inndata.plan.changes import changes_between, with_retired
from inndata.plan.model import Plan
from inndata.plan.policy import PolicyFiles, changes_release, file_warnings, settings_warnings
from inndata.plan.warnings import pause_warnings
from inndata.repo.loading import load_repo
from inndata.repo.location import Location
from inndata.repo.model import Environment, Repo
from inndata.repo.tree import Tree


def offline_plan(location: Location, baseline: Baseline | None, approved: str | None = None) -> Plan:
    """`approved` is the commit that was approved last, if the plan is to say what has changed since."""
    # The whole environment is checked even for one source, since they share one Terraform state.
    head = checked_environment(location.tree, location)
    name = baseline.name if baseline else None
    changed = baseline.git.changed_paths(baseline.merge_base) if baseline else set()
    base = _check_commit(location, baseline, baseline.merge_base) if baseline else Checked(Repo(), ())
    policy_files = baseline.git.changed_policy_files(baseline.merge_base) if baseline else {}
    plan = plan_between(base, head, changed, policy_files, name, location)
    if baseline and approved and not plan.has_errors:
        from inndata.plan.since_approval import since_approval

        commit = baseline.git.commit_of(approved)
        points = since_approval(baseline.git, location, baseline.merge_base, commit, head, None)
        return plan._replace(since_approval=points)
    return plan


def checked_environment(tree: Tree, location: Location, scripts: bool = True) -> Checked:
    """Check the environment at `location`, or the whole repo if that names none.

    Its sources and its imports lie in two folders. An error in either would look like a removal.
    """
    loaded = load_repo(tree, location.root.name)
    scopes = {location.environment}
    for environment in _environments_at(loaded.repo, location):
        scopes |= {environment.path or environment.imports_path, environment.imports_path}
    return check_repo(loaded, scopes, scripts, on_disk=location if scripts else None)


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
    environments = _environments_at(repo, location)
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


def _check_commit(location: Location, baseline: Baseline, commit: str) -> Checked:
    return check_repo(load_repo(baseline.git.tree(commit), location.root.name), scripts=False)


def _environments_at(repo: Repo, location: Location) -> tuple[Environment, ...]:
    return tuple(environment for environment in repo.environments if environment.is_at(location.environment))


def _notes(base: Checked, environments: tuple[Environment, ...]) -> Iterator[str]:
    if base.has_errors:
        yield "The base has errors of its own, so some old values may be missing."
    if without_admins := [each.name for each in environments if "data_admins" not in each.groups]:
        yield (
            f"No data-admins' group gets access or alerts in {', '.join(without_admins)}. "
            f"Name one under `groups` in {names.SETTINGS_FILE}."
        )


def merged_environments(location: Location, baseline: Baseline | None, plan: Plan) -> tuple[Environment, ...]:
    """Return the plan's environments as they will be after the merge."""
    if baseline is None or baseline.tip == baseline.merge_base:
        return plan.environments
    merged = checked_environment(merged_tree(location, baseline), location, scripts=False)
    for finding in merged.findings:
        if finding.is_error:
            raise InndataError(
                f"Once merged with {baseline.name}, {finding.path} has an error: {finding.message}",
                f"Run `git merge {baseline.name}`, then `generate check`.",
            )
    return _environments_at(
        with_retired(merged.repo, _check_commit(location, baseline, baseline.tip).repo), location
    )
