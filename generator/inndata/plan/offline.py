"""Makes the offline plan, and works out which environments Terraform must be given."""

from inndata.checks.engine import Checked, check_repo
from inndata.contract.errors import InndataError
from inndata.plan.baseline import Baseline, merged_tree
from inndata.plan.changes import with_retired
from inndata.plan.comparison import environments_at, plan_between
from inndata.plan.model import Plan
from inndata.plan.since_approval import since_approval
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
    for environment in environments_at(loaded.repo, location):
        scopes |= {environment.path or environment.imports_path, environment.imports_path}
    return check_repo(loaded, scopes, scripts, on_disk=location if scripts else None)


def _check_commit(location: Location, baseline: Baseline, commit: str) -> Checked:
    return check_repo(load_repo(baseline.git.tree(commit), location.root.name), scripts=False)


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
    return environments_at(
        with_retired(merged.repo, _check_commit(location, baseline, baseline.tip).repo), location
    )
