import shlex
import sys
from functools import partial
from pathlib import Path

import click

from inndata.cli.backends.choice import CommandWithBackend, choose_backend
from inndata.cli.backends.interface import Backend
from inndata.cli.chosen_sources import ChosenSource, choose_sources
from inndata.cli.options import format_option, local_option, path_argument
from inndata.cli.output import status as report
from inndata.cli.stored_facts import stored_facts
from inndata.contract.errors import UsageError
from inndata.repo.bundles import source_bundle
from inndata.repo.location import Location, locate, typed_path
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
    with choose_backend(location, local) as backend:
        ask = partial(_source_status, backend, location, is_page=form == "html")
        statuses = backend.for_each(ask, choose_sources(location))
    must_fail = strict and any(map(_needs_attention, statuses))
    if states:
        statuses = [each._replace(files=[f for f in each.files if f.state in states]) for each in statuses]
    if form == "json":
        sys.stdout.writelines(report.as_json(statuses))
    elif form == "html":
        from inndata.cli.output.page.rendering import as_html

        click.echo(as_html(statuses, location.root.name, everything))
    else:
        # Without the path, the suggested command would run the files of every source and environment.
        target = "" if path == Path() else f" {shlex.quote(str(path))}"
        click.echo(report.as_text(statuses, everything, target + backend.option))
    if must_fail:
        ctx.exit(1)


def _source_status(
    backend: Backend, location: Location, chosen: ChosenSource, is_page: bool
) -> report.SourceStatus:
    files = backend.file_statuses(chosen, must_list=False)
    source, prefix = chosen.source, chosen.source.infrastructure.folder_prefix
    series = Series(source.behaviour, prefix, source_bundle(location.tree, source).suppliers)
    in_tables = backend.deliveries_in_tables(chosen, series)
    facts = stored_facts(backend.store, chosen.environment, source, needs_sums=is_page)
    arrivals = CurrentArrivals(files)
    counted_twice = {} if source.behaviour.delivery else arrivals.counted_twice()
    has_rulings = counted_twice or any(file.state in ("held", "withdrawn") for file in files)
    needs_path = is_page or facts.dropped_columns or has_rulings
    return report.SourceStatus(
        label=chosen.label,
        environment=chosen.environment.name,
        source=source.folder_name,
        script=backend.current_script(chosen),
        files=list(map(facts.without_purged, files)),
        series=series,
        periods=series.statuses(series.in_files(files), in_tables, today()),
        arrivals=arrivals,
        counted_twice=counted_twice,
        path=typed_path(location.root, source.path) if needs_path else "",
        backend_option=backend.option,
        facts=facts,
        rolled_back_to=backend.rolled_back_to(chosen),
    )


def _needs_attention(source: report.SourceStatus) -> bool:
    return any(map(source.needs_person, source.files)) or any(each.state == "late" for each in source.periods)
