"""A plan for a terminal."""

from collections.abc import Iterator

from click import style

from inndata.checks.output import finding_text
from inndata.contract.escape import printable
from inndata.plan.changes import Change
from inndata.plan.model import Plan
from inndata.plan.sentences import conclusion, heading, headline, value_text
from inndata.repo.model import Environment
from inndata.terraform.plan_summary import TerraformPlan, counts, notable

_MARKS = {"add": ("+", "green"), "change": ("~", "yellow"), "remove": ("-", "red"), "script": ("*", "cyan")}


def as_text(plan: Plan) -> str:
    blocks = [*map(finding_text, plan.findings), _plain(heading(plan))]
    if plan.has_errors:
        return "\n\n".join(blocks)
    for environment, changes in plan.by_environment():
        lines = (line for change in changes for line in _change_lines(change))
        blocks.append("\n".join([style(environment.name, bold=True), *lines]))
    if not plan.changes:
        blocks += map(_overview, plan.environments)
    blocks += map(terraform_text, plan.terraform)
    blocks += (f"Note: {_plain(note)}" for note in plan.notes)
    return "\n\n".join([*blocks, conclusion(plan)])


def _plain(sentence: str) -> str:
    return printable(sentence.replace("`", ""))


def _change_lines(change: Change) -> Iterator[str]:
    mark, colour = _MARKS[change.action]
    yield f"  {style(f'{mark} {_plain(headline(change))}', colour)}"
    width = max((len(detail.setting) for detail in change.details), default=0)
    for detail in change.details:
        old, new = value_text(detail, detail.old), value_text(detail, detail.new)
        value = {"add": new, "remove": old}.get(change.action, f"{old} -> {new}")
        yield f"      {detail.setting:<{width}}  {printable(value)}"
    if change.files:
        yield f"      changed files: {printable(', '.join(change.files))}"
    for warning in change.warnings:
        yield f"      {style('Warning:', 'yellow', bold=True)} {printable(warning)}"


def _overview(environment: Environment) -> str:
    lines = [f"{style(environment.name, bold=True)} writes to gs://{environment.buckets['product']}/"]
    width = max((len(source.folder_name) for source in environment.sources), default=0)
    for source in environment.sources:
        folder = f"gs://{environment.buckets_of(source)[0]}/{source.config.folder_prefix}"
        lines.append(
            f"  {source.folder_name:<{width}}  {'imports' if source.is_import else 'takes'} {folder}"
        )
    return "\n".join(lines)


def terraform_text(plan: TerraformPlan) -> str:
    lines = [style(f"Terraform's plan for {plan.environment}", bold=True)]
    for group, resources in plan.by_source():
        lines.append(f"  {_plain(group)}: {counts(resources)}")
        lines += (f"      {_plain(sentence)}" for sentence in notable(resources))
    if not plan.resources:
        lines.append("  no changes")
    return "\n".join([*lines, *(f"  {_plain(note)}" for note in plan.notes)])
