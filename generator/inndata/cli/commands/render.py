import os
from pathlib import Path

import click

from inndata.cli.check_gate import stop_on_errors
from inndata.cli.options import base_option, path_argument
from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.contract.escape import counted
from inndata.plan.baseline import find_baseline, locate_with_history
from inndata.plan.offline import offline_plan
from inndata.terraform.atlantis import atlantis_projects
from inndata.terraform.render import render_root
from inndata.terraform.root_folder import refuse_foreign_files, write_root


@click.command()
@path_argument
@click.option(
    "--out",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to write.",
)
@base_option
@click.option(
    "--atlantis",
    is_flag=True,
    help="Also list the roots in the repo's atlantis.yaml, for an Atlantis server.",
)
def render(path: Path, out: Path, base: str | None, atlantis: bool) -> None:
    """Write a Terraform root for each environment, to DIR/<team>-<env>/.

    An environment that only the base branch has is written with no sources, which keeps its data.

    \b
    Example:
      generate render --out terraform
    """
    location = locate_with_history(path, base)
    if out.resolve().is_relative_to(location.root / names.AUTOMATION):
        raise UsageError(
            f"{out} lies in {names.AUTOMATION}/, among the sources.", "Render into another folder."
        )
    projects = location.root / "atlantis.yaml"
    if atlantis and (os.path.lexists(projects) or not out.resolve().is_relative_to(location.root)):
        raise UsageError(
            "--atlantis needs --out to lie in the repo, and no atlantis.yaml there.", "Move or remove it."
        )
    plan = offline_plan(location, find_baseline(location, base))
    stop_on_errors(plan.findings, "nothing was written")
    roots = [(environment, render_root(environment)) for environment in plan.environments]
    for environment, files in roots:
        refuse_foreign_files(out / environment.name, files)
    for environment, files in roots:
        write_root(out / environment.name, files)
        click.echo(f"Wrote {out / environment.name} ({counted(len(environment.sources), 'source')})")
    if atlantis:
        projects.write_text(
            atlantis_projects(plan.environments, out.resolve().relative_to(location.root).as_posix())
        )
    if not roots:
        click.echo("The repo has no environments, so nothing was written.")
