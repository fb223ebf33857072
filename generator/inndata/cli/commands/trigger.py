import re
from collections.abc import Sequence
from pathlib import Path

import click

from inndata.cli.backends.choice import CommandWithBackend, choose_backend
from inndata.cli.backends.interface import Backend
from inndata.cli.chosen_sources import ChosenSource, choose_sources
from inndata.cli.options import jobs_option, local_option, path_argument
from inndata.cli.time_option import Moment
from inndata.contract.errors import InndataError, UsageError
from inndata.contract.escape import counted, printable
from inndata.repo.location import locate
from inndata.state.status import FileStatus
from inndata.state.trigger import Selection, events_for, is_under

FilesBySource = list[tuple[ChosenSource, list[FileStatus]]]


@click.command(cls=CommandWithBackend)
@path_argument
@local_option
@click.option("--prefix", metavar="P", help="A folder, or one file, in the source bucket.")
@click.option("--failed", is_flag=True, help="Files that failed.")
@click.option("--missing", is_flag=True, help="Files that were never processed, or still wait.")
@click.option("--stale", is_flag=True, help="Files that an older script or config did.")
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
    path_in_bucket = re.sub(r"^gs://[^/]+/?|^/", "", prefix or "")
    selection = Selection(
        failed, missing, stale, path_in_bucket, since or 0, float("inf") if until is None else until
    )
    if selection.since >= selection.until:
        raise UsageError("--since is later than --until.", "Swap them.")
    is_narrowed = failed or missing or stale or prefix is not None or since
    succeeded = True
    with choose_backend(location, local, jobs) as backend:
        sources = choose_sources(location, to_run=backend.runs_working_tree and not dry_run)
        backend.check_trigger(sources, runs_every_file=not (is_narrowed or dry_run))
        selected = _select_files(backend, sources, selection)
        if dry_run:
            _list_files(selected)
        elif any(files for _, files in selected):
            work = [(chosen, events_for(chosen.settings.source_bucket, files)) for chosen, files in selected]
            succeeded = backend.trigger(work)
        else:
            click.echo("No file fits, so nothing was run.")
    ctx.exit(0 if succeeded else 1)


def _select_files(backend: Backend, sources: Sequence[ChosenSource], selection: Selection) -> FilesBySource:
    def select(chosen: ChosenSource) -> tuple[list[FileStatus], bool]:
        script, files = backend.current_script(chosen), backend.file_statuses(chosen)
        has_prefix = not selection.prefix or any(is_under(file.object, selection.prefix) for file in files)
        return [file for file in files if selection.takes(file, script)], has_prefix

    selected, have_prefix = zip(*backend.for_each(select, sources), strict=True)
    if not any(have_prefix):
        raise InndataError(
            f"No source here has a file or folder {printable(selection.prefix)}.",
            "Give its whole path in the source bucket, such as "
            f"{sources[0].source.infrastructure.folder_prefix}...",
        )
    return list(zip(sources, selected, strict=True))


def _list_files(selected: FilesBySource) -> None:
    lines = [
        f"{file.state:<8} {chosen.label}: {printable(file.object)}"
        for chosen, files in selected
        for file in files
    ]
    click.echo("\n".join([*lines, f"{counted(len(lines), 'file')} would run."]))
