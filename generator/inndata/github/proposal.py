"""A pull request as it would be once merged, worked out with no credentials."""

import posixpath
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from inndata.checks.engine import check_repo
from inndata.checks.findings import quoted
from inndata.checks.github_files import check_github_files
from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.github.client import Pull
from inndata.github.comment_grammar import Command
from inndata.github.job import Job
from inndata.plan.changes import Change
from inndata.plan.model import Plan
from inndata.plan.offline import plan_between
from inndata.plan.warnings import pause_warnings
from inndata.repo.github_files import GitHubFiles
from inndata.repo.loading import load_repo
from inndata.repo.model import Environment, Repo
from inndata.repo.tree import Tree, is_within, type_at


class Proposal(NamedTuple):
    pull: Pull
    tip: str  # the base branch's newest commit
    base: Repo  # the only source of policy, and of where to log in
    plan: Plan
    needs_approval: bool
    sources_to_test: tuple[str, ...] = ()  # the folders of the changed sources that have samples

    @classmethod
    def of(cls, job: Job, pull: Pull) -> "Proposal":
        tip, newest_commit = job.fetch(f"refs/heads/{pull.base}", f"refs/pull/{pull.number}/head")
        if newest_commit != pull.head:
            raise InndataError("A new commit was pushed just now.", "Wait for its plan.")
        merged = job.git.merged(tip, pull.head)
        if merged is None:
            raise InndataError(
                f"This branch conflicts with `{pull.base}`.", "Merge that in, settle the conflict, and push."
            )
        name = job.location.root.name
        base = check_repo(load_repo(job.git.tree(tip), name), scripts=False)
        if not job.git.needs_review(tip, merged):  # it is not held up by a faulty script elsewhere
            environments = () if base.has_errors else base.repo.environments
            return cls(pull, tip, base.repo, Plan(pull.base, (), environments), False)
        tree = job.git.tree(merged)
        head = check_repo(load_repo(tree, name))
        files = GitHubFiles(partial(job.git.read_from_top, merged), job.folder)
        head = head._replace(findings=(*head.findings, *check_github_files(head.repo, files)))
        changed = job.git.changed_paths(tip, merged)
        plan = plan_between(base, head, changed, pull.base, job.location)
        warnings = (*plan.warnings, *pause_warnings(base.repo, plan.environments))
        to_test = tuple(_sources_to_test(plan, tree, changed))
        return cls(pull, tip, base.repo, plan._replace(warnings=warnings), True, to_test)

    def needs_terraform(self, environment: Environment) -> bool:
        return any(
            change.needs_terraform and change.environment == environment.name for change in self.plan.changes
        )

    def trusted_environment(self, environment: Environment) -> Environment | None:
        """The base branch's version of the environment, or None if its project or state bucket differs.

        A pull request that could choose the state could make Terraform load any provider, with credentials.
        """
        for old in self.base.environments:
            if old.name == environment.name and old.project_id and old.github.repository_id:
                places = [(e.project_id, e.project_number, e.buckets["state"]) for e in (old, environment)]
                return old if places[0] == places[1] else None
        return None

    def targets(self, command: Command, top: str) -> set[str]:
        """The environments that `-d` or `-p` stands for. `top` is the team's repo within the git repo."""
        known = {e.name: e for e in (*self.base.environments, *self.plan.environments) if e.path}
        every = {environment.name for environment in self.plan.environments}
        if not (command.folder or command.project):
            return every & set(command.only or every)
        wanted = posixpath.normpath(command.folder or ".").removeprefix(f"{top}/")
        found = {
            change.environment
            for change in self.plan.changes
            if command.project == change.environment
            or (command.folder and wanted in (top or ".", *_folders(known.get(change.environment), change)))
        }
        if not found:
            changed = ", ".join(sorted({f"`{change.environment}`" for change in self.plan.changes}))
            raise InndataError(
                f"This pull request does not change {quoted(command.folder or command.project)}.",
                f"With `-p`, choose among {changed}." if changed else "It changes no environment.",
            )
        return found


def _folders(environment: Environment | None, change: Change) -> tuple[str | None, ...]:
    return (
        (environment.path, environment.imports_path, change.source.path if change.source else None)
        if environment
        else ()
    )


def _sources_to_test(plan: Plan, tree: Tree, changed_paths: set[str]) -> Iterator[str]:
    changed_sources = {change.source.path for change in plan.changes if change.source}
    for environment in plan.environments:
        for source in environment.sources:
            samples = f"{names.SAMPLES_FOLDER}/{source.folder_name}"
            if type_at(tree, samples) is None:
                continue
            if source.path in changed_sources or any(is_within(path, samples) for path in changed_paths):
                yield source.path
