import re
from collections.abc import Sequence
from pathlib import Path

import click

from inndata.cli.buckets import cloud_statuses, local_buckets, local_statuses, project_of
from inndata.cli.check_gate import Chosen, chosen_sources
from inndata.cli.options import jobs_option, local_option, path_argument
from inndata.cli.time_option import Moment
from inndata.contract.errors import InndataError, UsageError
from inndata.contract.escape import counted, printable
from inndata.repo.bundles import source_bundle
from inndata.repo.location import Location, locate
from inndata.state.events import Event
from inndata.state.releases import ReleaseStore
from inndata.state.status import FileStatus
from inndata.state.trigger import Selection, events_for, is_under, send

Found = list[tuple[list[FileStatus], str | None]]  # for each source: its files, and its script's hash


@click.command()
@path_argument
@local_option
@click.option("--prefix", metavar="P", help="A folder, or one file, in the source bucket.")
@click.option("--failed", is_flag=True, help="Files that failed.")
@click.option("--missing", is_flag=True, help="Files that were never processed, or still wait.")
@click.option("--stale", is_flag=True, help="Files that an older script did.")
@click.option(
    "--since",
    type=Moment(),
    help="Files that arrived from then on: 2026-11-30, '2026-11-30 14:00', 3h or 2d.",
)
@click.option("--until", type=Moment(is_end=True), help="Files that arrived up to then.")
@click.option("--dry-run", is_flag=True, help="Only list the files.")
@jobs_option
@click.pass_context
def trigger(
    ctx: click.Context,
    path: Path,
    local: str | None,
    prefix: str | None,
    failed: bool,
    missing: bool,
    stale: bool,
    since: float | None,
    until: float | None,
    dry_run: bool,
    jobs: int,
) -> None:
    """Run files again.

    --failed, --missing and --stale add up; without them, done files run again too. The other options
    narrow the choice.

    \b
    Examples:
      generate trigger automation/source-data/dapla-example-prod --missing --since 2d
      generate trigger --failed --local
    """
    location = locate(path)
    inside = re.sub(r"^gs://[^/]+/?|^/", "", prefix or "")
    selection = Selection(
        failed, missing, stale, inside, since or 0, float("inf") if until is None else until
    )
    if selection.since >= selection.until:
        raise UsageError("--since is later than --until.", "Swap them.")
    chosen = chosen_sources(location, to_run=local is not None and not dry_run)
    if local is not None:
        ctx.exit(0 if _locally(location, local, chosen, selection, dry_run, jobs) else 1)
    if len(chosen) > 1 and not (dry_run or failed or missing or stale or prefix is not None or since):
        raise UsageError(
            f"This would run every file of {len(chosen)} sources again.",
            'Give one source\'s folder, or choose files with an option. For all of them, add --prefix "".',
        )
    _in_the_cloud(chosen, selection, dry_run)


def _in_the_cloud(chosen: Sequence[Chosen], selection: Selection, dry_run: bool) -> None:
    from inndata.cloud.storage import CloudStorage

    projects, store = [project_of(each) for each in chosen], CloudStorage()
    releases = [
        ReleaseStore(store, each.settings.scripts_bucket, each.source.stored_name).current()
        for each in chosen
    ]
    found = [
        (cloud_statuses(store, each, must_list=True), release.script if release else None)
        for each, release in zip(chosen, releases, strict=True)
    ]
    for each, project, events in zip(
        chosen, projects, _select(chosen, found, selection, dry_run), strict=True
    ):
        if events:
            send(project, each.source.stored_name, events)
            click.echo(f"{each.label}: asked for {counted(len(events), 'file')}. See `generate status`.")


def _locally(
    location: Location, folder: str, chosen: Sequence[Chosen], selection: Selection, dry_run: bool, jobs: int
) -> bool:
    with local_buckets(location, folder) as store:
        found: Found = [
            (
                local_statuses(store, c.settings, c.source.behaviour),
                source_bundle(location.tree, c.source).digest,
            )
            for c in chosen
        ]
        events = _select(chosen, found, selection, dry_run)
        if not any(events):
            return True
        from inndata.cli.local_run import deployed, terminal

        with terminal(store, jobs) as shown:
            return shown.process(list(zip(deployed(store, location, chosen), events, strict=True)))


def _select(chosen: Sequence[Chosen], found: Found, selection: Selection, dry_run: bool) -> list[list[Event]]:
    """The events for each source. A dry run lists their files, and has none."""
    if selection.prefix and not any(
        is_under(file.object, selection.prefix) for files, _ in found for file in files
    ):
        raise InndataError(
            f"No source here has a file or folder {printable(selection.prefix)}.",
            f"Give its whole path in the source bucket, such as {chosen[0].source.config.folder_prefix}...",
        )
    taken = [[file for file in files if selection.takes(file, script)] for files, script in found]
    if dry_run:
        for each, files in zip(chosen, taken, strict=True):
            click.echo(
                "".join(f"{file.state:<8} {each.label}: {printable(file.object)}\n" for file in files),
                nl=False,
            )
        click.echo(f"{counted(sum(map(len, taken)), 'file')} would run.")
        return [[] for _ in chosen]
    if not any(taken):
        click.echo("No file fits, so nothing was run.")
    return [events_for(each.settings.source_bucket, files) for each, files in zip(chosen, taken, strict=True)]
