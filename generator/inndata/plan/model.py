"""A plan as data."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from inndata.checks.findings import Finding
from inndata.plan.changes import Change
from inndata.plan.points import Point
from inndata.repo.model import Environment, Repo
from inndata.terraform.plan_summary import TerraformPlan


class Briefing(NamedTuple):
    """What the approver must know. What approving does is not here, since Terraform's plan adds to that."""

    access: tuple[Point, ...] = ()
    data: tuple[Point, ...] = ()
    scripts: tuple[Point, ...] = ()
    results: tuple[Point, ...] = ()


class Plan(NamedTuple):
    base: str | None  # what the working tree is compared with; None where all is new
    findings: tuple[Finding, ...]
    environments: tuple[Environment, ...] = ()
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    terraform: tuple[TerraformPlan, ...] = ()
    warnings: tuple[str, ...] = ()  # about the plan as a whole, and shown before all else
    briefing: Briefing = Briefing()
    since_approval: tuple[Point, ...] = ()
    base_repo: Repo = Repo()
    changes_files: bool = False  # whether a workflow, a sample or another file that is no source changes
    changes_release: bool = False  # whether the workflows come to run another commit of Inndata

    @property
    def has_changes(self) -> bool:
        return bool(self.changes) or self.changes_files

    @property
    def has_errors(self) -> bool:
        return any(finding.is_error for finding in self.findings)

    def by_environment(self) -> Iterator[tuple[Environment, list[Change]]]:
        by_name = {environment.name: environment for environment in self.environments}
        for name, changes in groupby(self.changes, key=lambda change: change.environment):
            yield by_name[name], list(changes)
