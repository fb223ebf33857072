from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from inndata.cli.backends.choice import CommandWithBackend
from inndata.cli.ruling import Choice, ruling_arguments, send_rulings
from inndata.config.corrections import is_named_as_correction
from inndata.contract.errors import InndataError
from inndata.contract.escape import printable
from inndata.state.rulings import Ruling
from inndata.state.status import FileStatus


@click.command(cls=CommandWithBackend)
@ruling_arguments
@click.option(
    "--bad-rows", is_flag=True, help="Publish the good rows of a file that failed for its bad ones."
)
@click.pass_context
def accept(
    ctx: click.Context, path: Path, file: str, reason: str, local: str | None, jobs: int, bad_rows: bool
) -> None:
    """Publish a held file, or undo a withdrawal.

    FILE is the file's name as `status` shows it, or a folder. In prod, only data-admins may accept.

    \b
    Examples:
      generate accept loenn skatt/inntekt/lonn_2026-11.csv --reason "Half the firms have closed"
    """
    ctx.exit(0 if send_rulings(path, file, reason, local, jobs, partial(_rulings, bad_rows)) else 1)


def _rulings(bad_rows: bool, choice: Choice, ruling: Ruling) -> Iterator[tuple[FileStatus, Ruling]]:
    uploads = [*(choice.earlier_uploads if choice.is_folder else ()), *choice.uploads]
    refusals = [_why_not(upload, choice, bad_rows) for upload in uploads]
    if all(refusals):
        kind = "has failed for its bad rows" if bad_rows else "is held, or was withdrawn with its folder"
        whole_folder = InndataError(
            f"No file in that folder {kind}.", "`generate status` shows each file's state."
        )
        raise whole_folder if choice.is_folder or not refusals[0] else refusals[0]
    for upload in (upload for upload, refusal in zip(uploads, refusals, strict=True) if not refusal):
        earlier = (upload.last_step and upload.last_step.ruling) or ruling
        waives_holds = earlier.waives_holds or upload.state == "held"  # only a hold that was shown
        yield (
            upload,
            ruling._replace(waives_holds=waives_holds, takes_bad_rows=earlier.takes_bad_rows or bad_rows),
        )


def _why_not(upload: FileStatus, choice: Choice, bad_rows: bool) -> InndataError | None:
    step, name, source = upload.last_step, printable(upload.object), choice.source.source
    has_bad_rows = upload.state == "failed" and bool(step and step.faults)
    if bad_rows and not has_bad_rows:
        return InndataError(
            f"{name} has not failed for its bad rows. Its state is {upload.state}.",
            "Leave out --bad-rows to accept a held or withdrawn file. `generate status` says what it needs.",
        )
    may_count_twice = upload.state == "done" and is_named_as_correction(upload.object)
    if may_count_twice and source.behaviour.tables and not choice.is_folder:
        return None
    if not bad_rows and upload.state not in ("held", "withdrawn"):
        return InndataError(
            f"{name} is neither held nor withdrawn. Its state is {upload.state}.",
            "To publish its good rows, add --bad-rows." if has_bad_rows else "`generate status` says more.",
        )
    if (
        choice.is_folder
        and upload.state == "withdrawn"
        and not (step and step.ruling and step.ruling.is_for_folder)
    ):
        return InndataError(f"{name} was withdrawn on its own.", "Accept it by its name.")
    is_stored = source.behaviour.tables and upload.generation in choice.once_done
    if upload.gone and (bad_rows or not is_stored):
        return InndataError(f"{name} is gone, or has been overwritten.", "Ask the supplier to send it again.")
    if not upload.gone and (
        why := source.behaviour.reason_to_skip(upload.object, source.infrastructure.folder_prefix)
    ):
        return InndataError(f"{name} is not a file that the source takes. {why}", "Change config.yaml first.")
    return None
