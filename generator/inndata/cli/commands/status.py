import shlex
import sys
from pathlib import Path

import click

from inndata.cli.backends.choice import CommandWithBackend, choose_backend
from inndata.cli.chosen_sources import choose_sources
from inndata.cli.options import format_option, local_option, path_argument
from inndata.cli.output import status as report
from inndata.cli.stored_facts import stored_facts
from inndata.contract.errors import UsageError
from inndata.repo.bundles import source_bundle
from inndata.repo.location import locate, typed_path
from inndata.state.arrivals import CurrentArrivals
from inndata.state.period_states import Series, today
from inndata.state.status import STATES


@click.command(cls=CommandWithBackend)
@path_argument
@local_option
@click.option(
    "--state", "states", multiple=True, type=click.Choice(STATES), help="Only these files. Repeatable."
)
@click.option("--all", "everything", is_flag=True, help="List every file, not just 20 for each source.")
@click.option("--strict", is_flag=True, help="Exit with 1 if a file needs a person, or a period is late.")
@format_option("text", "json", "html")
@click.pass_context
def status(
    ctx: click.Context,
    path: Path,
    local: str | None,
    states: tuple[str, ...],
    everything: bool,
    strict: bool,
    form: str,
) -> None:
    """Show which files are done, failed, waiting or missing, and which periods are late.

    \b
    Examples:
      generate status automation/source-data/dapla-example-prod --state failed
      generate status --local --strict
      generate status --format html > status.html
    """
    if states and form == "html":
        raise UsageError("The page would hide what --state leaves out.", "Give only one of the two options.")
    location = locate(path)
    statuses, needs_attention = [], False
    with choose_backend(location, local) as backend:
        for chosen in choose_sources(location):
            files = backend.file_statuses(chosen, must_list=False)
            source, prefix = chosen.source, chosen.source.infrastructure.folder_prefix
            series = Series(source.behaviour, prefix, source_bundle(location.tree, source).suppliers)
            in_tables = backend.deliveries_in_tables(chosen, series)
            periods = series.statuses(series.in_files(files), in_tables, today())
            facts = stored_facts(backend.store, chosen.environment, source, needs_sums=form == "html")
            arrivals = CurrentArrivals(files)
            counted_twice = {} if source.behaviour.delivery else arrivals.counted_twice()
            has_rulings = counted_twice or any(file.state in ("held", "withdrawn") for file in files)
            needs_path = form == "html" or facts.dropped_columns or has_rulings
            whole = report.SourceStatus(
                label=chosen.label,
                environment=chosen.environment.name,
                source=source.folder_name,
                script=backend.current_script(chosen),
                files=list(map(facts.without_purged, files)),
                series=series,
                periods=periods,
                arrivals=arrivals,
                counted_twice=counted_twice,
                path=typed_path(location.root, source.path) if needs_path else "",
                backend_option=backend.option,
                facts=facts,
                rolled_back_to=backend.rolled_back_to(chosen),
            )
            needs_attention |= any(map(whole.needs_person, files))
            needs_attention |= any(period.state == "late" for period in periods)
            statuses.append(
                whole._replace(files=[f for f in whole.files if f.state in states]) if states else whole
            )
    if form == "json":
        sys.stdout.writelines(report.as_json(statuses))
    elif form == "html":
        from inndata.cli.output.page.rendering import as_html

        click.echo(as_html(statuses, location.root.name, everything))
    else:
        # Without the path, the suggested command would run the files of every source and environment.
        target = "" if path == Path() else f" {shlex.quote(str(path))}"
        click.echo(report.as_text(statuses, everything, target + backend.option))
    if strict and needs_attention:
        ctx.exit(1)
