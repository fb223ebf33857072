"""A plan as data, the sentences that its text and Markdown forms share, and its JSON form."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from inndata.checks.findings import Finding
from inndata.checks.output import as_objects, tally
from inndata.contract.escape import counted
from inndata.plan.changes import Change, Detail
from inndata.repo.model import Environment
from inndata.terraform.plan_summary import TerraformPlan

_UNITS = {"memory_size": " GiB", "timeout_seconds": " s"}
_KEPT = "No bucket, file or ledger is deleted."


class Plan(NamedTuple):
    base: str | None  # what the working tree is compared with; None where all is new
    findings: tuple[Finding, ...]
    environments: tuple[Environment, ...] = ()
    changes: tuple[Change, ...] = ()
    notes: tuple[str, ...] = ()
    terraform: tuple[TerraformPlan, ...] = ()

    @property
    def has_errors(self) -> bool:
        return any(finding.is_error for finding in self.findings)

    def by_environment(self) -> Iterator[tuple[Environment, list[Change]]]:
        named = {environment.name: environment for environment in self.environments}
        for name, changes in groupby(self.changes, key=lambda change: change.environment):
            yield named[name], list(changes)


def heading(plan: Plan) -> str:
    if plan.has_errors:
        return f"No plan: the checks found {tally(plan.findings)}."
    if plan.base is None:
        return "With nothing to compare with, everything is new."
    return f"{'Changes' if plan.changes else 'No changes'} since `{plan.base}`."


def headline(change: Change) -> str:
    name = f"`{change.name}`"
    if change.kind == "environment":
        return {
            "add": f"Add the environment {name}, with its buckets, topics, alerts and access.",
            "change": f"Change the environment {name}.",
            "remove": f"Remove the environment {name}: it is left with no sources. {_KEPT}",
            "script": f"Build a new runtime image for {name}. This needs no Terraform.",
        }[change.action]
    if change.kind == "import":
        return {
            "add": f"Add the import {name}, with its bucket, datasets and uploader.",
            "change": f"Change the import {name}.",
            "remove": f"Remove the import {name}, with its service and accounts. Its files and tables stay.",
            "script": f"Update the import {name}. This is script-only, and needs no Terraform.",
        }[change.action]
    return {
        "add": f"Add the source {name}.",
        "change": f"Change the source {name}.",
        "remove": f"Remove the source {name}, with its service and account. {_KEPT}",
        "script": f"Update the script of {name}. This is script-only, and needs no Terraform.",
    }[change.action]


def shown(detail: Detail, value: Any) -> str:
    if value is None:
        return "not set"
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, tuple):
        return ", ".join(shown(detail, item) for item in value)
    return "the whole bucket" if value == "" else f"{value}{_UNITS.get(detail.setting, '')}"


def totals(plan: Plan) -> str:
    phrases = {"add": "to add", "change": "to change", "remove": "to remove", "script": "script-only"}
    actions = [change.action for change in plan.changes]
    counts = ", ".join(
        f"{actions.count(action):,} {phrase}" for action, phrase in phrases.items() if action in actions
    )
    return f"Plan: {counts or 'nothing to change'}."


def conclusion(plan: Plan) -> str:
    if any(real.resources for real in plan.terraform):
        step = "`generate apply` carries out the saved Terraform plan."
    elif plan.terraform:
        step = "Terraform has nothing to do."
    elif needing := {change.environment for change in plan.changes if change.needs_terraform}:
        where = counted(len(needing), "environment")
        step = f"Terraform must be applied in {where}: see `generate plan --terraform`."
    else:
        step = "No Terraform is needed."
    return f"{totals(plan)} {step}"


def _change_as_object(change: Change) -> dict[str, Any]:
    values = change._asdict() | {"details": [detail._asdict() for detail in change.details]}
    del values["source"]
    return values


def as_json(plan: Plan) -> str:
    changes = [_change_as_object(change) for change in plan.changes]
    terraform = [
        {"environment": real.environment, "resources": [resource._asdict() for resource in real.resources]}
        for real in plan.terraform
    ]
    result = {
        "findings": as_objects(plan.findings),
        "changes": changes,
        "base": plan.base,
        "notes": plan.notes,
    }
    return json.dumps(result | ({"terraform": terraform} if terraform else {}), indent=2)
