from pathlib import Path
from typing import TYPE_CHECKING

import click

from inndata.cli.buckets import local_buckets, local_statuses
from inndata.cli.check_gate import chosen_sources
from inndata.cli.options import jobs_option, path_argument
from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.contract.escape import counted, printable
from inndata.repo.location import locate
from inndata.state.events import Event
from inndata.state.trigger import Selection, events_for

if TYPE_CHECKING:
    from inndata.gateway.folder_store import FolderStore
    from inndata.local.sources import LocalSource


@click.command()
@path_argument
@click.argument("files", nargs=-1, metavar="[FILE]...", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--local",
    metavar="DIR",
    default="",
    help="The folder of buckets.  [default: .inndata/buckets in the repo]",
)
@click.option(
    "--samples", is_flag=True, help="Copy in each source's files from samples/<source>/ in the repo."
)
@click.option(
    "--watch", is_flag=True, help="Go on, and process new files and edits of the script as they come."
)
@jobs_option
@click.pass_context
def run(
    ctx: click.Context, path: Path, files: tuple[Path, ...], local: str, samples: bool, watch: bool, jobs: int
) -> None:
    """Run the scripts on this machine, with folders for buckets.

    It copies each FILE under the source's prefix, then processes every file that is not yet done.
    Scripts get the access that they would have in the cloud, and none of your credentials.

    \b
    Examples:
      generate run automation/source-data/dapla-example-test/altinn form.xml
      generate run --samples --watch
    """
    from inndata.cli.local_run import deployed, terminal
    from inndata.local.sources import copy_in

    if path.is_file() and path.name not in (names.SCRIPT_FILE, names.CONFIG_FILE):
        path, files = Path(), (path, *files)
    location = locate(path)
    chosen = chosen_sources(location, to_run=True)
    if files and len(chosen) > 1:
        raise UsageError(
            f"There are {len(chosen)} sources here, and the files can go to only one.",
            f"Give its folder first, as in `generate run {location.root / chosen[0].source.path} FILE`.",
        )
    own_samples = [location.root / names.SAMPLES_FOLDER / each.source.folder_name for each in chosen]
    if samples and not any(folder.is_dir() for folder in own_samples):
        raise UsageError(
            f"{own_samples[0]} does not exist.", "Put made-up files there, or leave out --samples."
        )

    with local_buckets(location, local, must_exist=False) as store, terminal(store, jobs) as shown:
        sources = deployed(store, location, chosen)
        for source, folder in zip(sources, own_samples, strict=True):
            copy_in(store, source, [*files, *([folder] if samples and folder.is_dir() else [])])
        if watch:
            from inndata.cli.watch import watch as keep_watch

            keep_watch(location, store, sources, shown)
        work = [(source, _due(store, source)) for source in sources]
        succeeded = shown.process(work) if any(events for _, events in work) else True
    ctx.exit(0 if succeeded else 1)


def _due(store: "FolderStore", source: "LocalSource") -> list[Event]:
    settings = source.settings
    files = [file for file in local_statuses(store, settings) if file.arrived is not None]
    # One that another run has is waited for, so that this one ends with all done.
    due = [f for f in files if f.state == "running" or Selection(failed=True, missing=True).takes(f, None)]
    stale = sum(Selection(stale=True).takes(file, source.bundle.digest) for file in files)
    skipped = [file for file in files if file.state == "skipped"]
    notes = [f"skipped {file.object}. {file.error}" for file in skipped[:3]]
    if len(skipped) > 3:
        notes.append(f"skipped {len(skipped) - 3:,} more. `generate status --local` lists them.")
    if not files:
        notes.append(
            f"no files. Put some in {store.root / settings.source_bucket / settings.config.folder_prefix}"
        )
    elif not due:
        notes.append("nothing new to process.")
    if stale:
        notes.append(
            f"an older script did {counted(stale, 'file')}. To redo them: `generate trigger --stale --local`."
        )
    for note in notes:
        click.echo(f"{source.label}: {printable(note)}")
    return events_for(settings.source_bucket, due)
