"""A plan as data."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from inndata.checks.findings import Finding
from inndata.plan.changes import Change
from inndata.repo.model import Environment
from inndata.terraform.plan_summary import TerraformPlan


class Plan(NamedTuple):
    base: str | None  # what the working tree is compared with; None where all is new
    findings: tuple[Finding, ...]
    environments: tuple[Environment, ...] = ()
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    terraform: tuple[TerraformPlan, ...] = ()
    warnings: tuple[str, ...] = ()  # about the plan as a whole, and shown before all else
    last_approved_commit: str | None = None  # on GitHub: what a data-admin approved last. It is fetched

    @property
    def has_errors(self) -> bool:
        return any(finding.is_error for finding in self.findings)

    def by_environment(self) -> Iterator[tuple[Environment, list[Change]]]:
        by_name = {environment.name: environment for environment in self.environments}
        for name, changes in groupby(self.changes, key=lambda change: change.environment):
            yield by_name[name], list(changes)
