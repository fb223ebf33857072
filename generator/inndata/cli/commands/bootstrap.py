from pathlib import Path

import click

from inndata.cli.options import path_argument, program_option
from inndata.contract.errors import InndataError
from inndata.plan.text import terraform_text
from inndata.repo.location import locate
from inndata.terraform.plan_summary import TerraformPlan


@click.command()
@path_argument
@program_option
@click.option("--yes", is_flag=True, help="Do not ask before a plan that only creates.")
@click.option("--without-github", is_flag=True, help="For a repo that is not on GitHub.")
def bootstrap(path: Path, program: str | None, yes: bool, without_github: bool) -> None:
    """Take an empty Google project to running processors.

    Run it as the project's owner, on the default branch. It is safe to run again.

    \b
    Example:
      generate bootstrap automation/source-data/dapla-example-test
    """
    from inndata.cli.deploy_target import find_deploy_target, require_github
    from inndata.deploy import bootstrap as steps
    from inndata.github.protection import require_protection, require_sound_files
    from inndata.repo.github_files import GitHubFiles
    from inndata.terraform.program import find_program
    from inndata.terraform.saved_plan import SavedPlan

    def confirm(plan: TerraformPlan) -> None:
        click.echo(terraform_text(plan))
        only_creates = all(resource.action == "create" for resource in plan.resources)
        if not (yes and only_creates) and not click.confirm("Apply this?"):
            raise InndataError("That was not applied.", "Run `generate bootstrap` again to go on from here.")

    location = locate(path)
    version, environments = find_deploy_target(location)
    if not without_github or version.repo.github.repository:
        require_github(version, "--without-github")
        require_protection(version.repo.github, version.commit)
        require_sound_files(
            version.repo, GitHubFiles.on_disk(location.git_root or location.root, location.root)
        )
    for environment in environments:
        click.secho(f"Setting up {environment.name} in {environment.project_id}", bold=True)
        steps.bootstrap(
            version, environment, SavedPlan(location, environment, find_program(program)), confirm, click.echo
        )
        click.echo(f"Ready. Put a file in gs://{environment.buckets['source']}/, and see `generate status`.")
