from pathlib import Path
from typing import TYPE_CHECKING

import click

from inndata.cli.chosen_sources import choose_sources
from inndata.cli.options import jobs_option, path_argument
from inndata.cli.signals import sigterm_as_interrupt
from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.contract.escape import counted, printable
from inndata.repo.location import locate
from inndata.state.status import FileStatus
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
@click.option("--pdb", is_flag=True, help="Stop in Python's debugger at a failure or a breakpoint().")
@jobs_option
@click.pass_context
def run(
    ctx: click.Context,
    path: Path,
    files: tuple[Path, ...],
    local: str,
    samples: bool,
    watch: bool,
    pdb: bool,
    jobs: int,
) -> None:
    """Run the scripts on this machine, with folders for buckets.

    It copies each FILE under the source's prefix, then processes every file that is not yet done.
    Scripts get the access that they would have in the cloud, and none of your credentials.

    \b
    Examples:
      generate run automation/source-data/dapla-example-test/altinn form.xml
      generate run --samples --watch
    """
    from inndata.cli.backends.local import LocalBackend
    from inndata.cli.watch import watch_sources
    from inndata.local.sources import copy_in

    if path.is_file() and path.name not in (names.SCRIPT_FILE, names.CONFIG_FILE):
        path, files = Path(), (path, *files)  # PATH was left out, so this is the first FILE
    location = locate(path)
    chosen = choose_sources(location, to_run=True)
    if files and len(chosen) > 1:
        raise UsageError(
            f"There are {len(chosen)} sources here, and the files can go to only one.",
            f"Give its folder first, as in `generate run {location.root / chosen[0].source.path} FILE`.",
        )
    sample_folders = [location.root / names.SAMPLES_FOLDER / each.source.folder_name for each in chosen]
    if samples and not any(folder.is_dir() for folder in sample_folders):
        raise UsageError(
            f"{sample_folders[0]} does not exist.", "Put made-up files there, or leave out --samples."
        )

    with sigterm_as_interrupt(), LocalBackend(location, local, jobs, must_exist=False) as backend:
        if pdb:
            backend.start_debugger()
        sources = backend.deploy(chosen)
        for source, sample_folder in zip(sources, sample_folders, strict=True):
            copy_in(
                backend.store,
                source,
                [*files, sample_folder] if samples and sample_folder.is_dir() else files,
            )
        if watch:
            watch_sources(backend, sources)
        work = []
        for each, source in zip(chosen, sources, strict=True):
            in_bucket = [file for file in backend.file_statuses(each) if file.arrived is not None]
            due = [file for file in in_bucket if _is_due(file)]
            _print_notes(backend.store, source, in_bucket, due)
            work.append((source, events_for(source.settings.source_bucket, due)))
        succeeded = backend.process(work)
    ctx.exit(0 if succeeded else 1)


def _is_due(file: FileStatus) -> bool:
    # If another run is processing a file, wait for it, so that every file is done when this run ends.
    return file.state == "running" or Selection(failed=True, missing=True).takes(file, None)


def _print_notes(
    store: "FolderStore", source: "LocalSource", files: list[FileStatus], due: list[FileStatus]
) -> None:
    """Say which files will not be processed, and why."""
    stale = sum(Selection(stale=True).takes(file, source.bundle.digest) for file in files)
    skipped = [file for file in files if file.state == "skipped"]
    notes = [f"skipped {file.object}. {file.error}" for file in skipped[:3]]
    if len(skipped) > 3:
        notes.append(f"skipped {len(skipped) - 3:,} more. `generate status --local` lists them.")
    if not files:
        notes.append(f"no files. Put some in {source.input_folder(store)}")
    elif not due:
        notes.append("nothing new to process.")
    if stale:
        notes.append(
            f"an older script did {counted(stale, 'file')}. To redo them: `generate trigger --stale --local`."
        )
    for note in notes:
        click.echo(f"{source.label}: {printable(note)}")
