from pathlib import Path

import click

from inndata.cli.backends.choice import choose_backend
from inndata.cli.chosen_sources import choose_sources
from inndata.cli.options import format_option, local_option, path_argument
from inndata.cli.output import status as report
from inndata.repo.location import locate
from inndata.state.status import STATES


@click.command()
@path_argument
@local_option
@click.option(
    "--state", "states", multiple=True, type=click.Choice(STATES), help="Only these files. Repeatable."
)
@click.option("--all", "everything", is_flag=True, help="List every file, not just 20 for each source.")
@format_option("text", "json")
def status(path: Path, local: str | None, states: tuple[str, ...], everything: bool, form: str) -> None:
    """Show which files are done, failed, waiting or missing.

    \b
    Examples:
      generate status automation/source-data/dapla-example-prod --state failed
      generate status --local
    """
    location = locate(path)
    statuses = []
    with choose_backend(location, local) as backend:
        for chosen in choose_sources(location):
            files = backend.file_statuses(chosen, must_list=False)
            statuses.append(
                report.SourceStatus(
                    label=chosen.label,
                    environment=chosen.environment.name,
                    source=chosen.source.folder_name,
                    script=backend.current_script(chosen),
                    files=[file for file in files if file.state in (states or STATES)],
                )
            )
    if form == "json":
        click.echo(report.as_json(statuses))
    else:
        click.echo(report.as_text(statuses, everything, backend.option))
