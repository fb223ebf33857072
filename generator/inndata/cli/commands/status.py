from pathlib import Path

import click

from inndata.cli.buckets import cloud_statuses, local_buckets, local_statuses
from inndata.cli.check_gate import chosen_sources
from inndata.cli.options import format_option, local_option, path_argument
from inndata.cli.output import status as report
from inndata.repo.bundles import source_bundle
from inndata.repo.location import locate
from inndata.state.releases import ReleaseStore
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
    chosen = chosen_sources(location)
    scripts: list[str | None]
    if local is None:
        from inndata.cloud.storage import CloudStorage

        cloud = CloudStorage()
        files = [cloud_statuses(cloud, each, must_list=False) for each in chosen]
        releases = (
            ReleaseStore(cloud, each.settings.scripts_bucket, each.source.stored_name).current()
            for each in chosen
        )
        scripts = [release.script if release else None for release in releases]
    else:
        with local_buckets(location, local) as store:
            files = [local_statuses(store, each.settings, each.source.behaviour) for each in chosen]
        scripts = [source_bundle(location.tree, each.source).digest for each in chosen]
    sources = [
        report.SourceStatus(
            each.label,
            each.environment.name,
            each.source.folder_name,
            script,
            [f for f in own if f.state in (states or STATES)],
        )
        for each, script, own in zip(chosen, scripts, files, strict=True)
    ]
    option = "" if local is None else f" --local {local}".rstrip()
    click.echo(report.as_json(sources) if form == "json" else report.as_text(sources, everything, option))
