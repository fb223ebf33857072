from pathlib import Path

import click

from inndata.cli.options import base_option, format_option, path_argument, program_option, strict_option
from inndata.contract.errors import UsageError
from inndata.plan.baseline import Baseline, find_baseline, locate_with_history
from inndata.plan.json_form import as_json
from inndata.plan.markdown import as_markdown
from inndata.plan.model import Plan
from inndata.plan.offline import merged_environments, offline_plan
from inndata.plan.text import as_text
from inndata.repo.location import Location


@click.command()
@path_argument
@base_option
@click.option("--all", "everything", is_flag=True, help="Compare with nothing: show everything as new.")
@click.option("--approved", metavar="REF", help="Also say what has changed since this commit was approved.")
@click.option(
    "--terraform", is_flag=True, help="Add Terraform's real plan, and save it. Needs Google credentials."
)
@program_option
@format_option("text", "json", "markdown")
@strict_option
@click.pass_context
def plan(
    ctx: click.Context,
    path: Path,
    base: str | None,
    everything: bool,
    approved: str | None,
    terraform: bool,
    program: str | None,
    form: str,
    strict: bool,
) -> None:
    """Say what this branch adds, changes and removes.

    It checks the repo, then compares the working tree with the commit where it left the base branch.
    Without --terraform it needs no network and writes nothing.

    \b
    Examples:
      generate plan
      generate plan automation/source-data/dapla-example-test --terraform
    """
    if everything and (base or approved or terraform):
        raise UsageError(
            "--all compares with nothing, while --base, --approved and --terraform need the history.",
            "Leave one out.",
        )
    location = locate_with_history(path, base)
    baseline = None if everything else find_baseline(location, base)
    result = offline_plan(location, baseline, approved)
    failed = result.has_errors or (strict and bool(result.findings))
    if terraform and not failed:
        result = _with_terraform(result, location, baseline, program)
    click.echo({"text": as_text, "json": as_json, "markdown": as_markdown}[form](result))
    ctx.exit(int(failed))


def _with_terraform(
    result: Plan, location: Location, baseline: Baseline | None, program_name: str | None
) -> Plan:
    from inndata.terraform.program import find_program
    from inndata.terraform.saved_plan import SavedPlan

    environments = merged_environments(location, baseline, result)
    program = find_program(program_name)
    summaries = []
    for saved in [SavedPlan(location, environment, program) for environment in environments]:
        click.echo(f"Planning {saved.environment} with {Path(program).name} ...", err=True)
        summaries.append(saved.make())
    return result._replace(terraform=tuple(summaries))
