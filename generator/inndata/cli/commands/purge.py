import re
import time
from pathlib import Path

import click

from inndata.cli.backends.choice import CommandWithBackend, choose_backend
from inndata.cli.chosen_sources import choose_sources
from inndata.cli.options import local_option
from inndata.cli.output import purge as report
from inndata.contract.errors import InndataError, UsageError
from inndata.contract.escape import counted, printable
from inndata.contract.identity import mask
from inndata.purge.deleting import carry_out
from inndata.purge.notes import PurgeNote, write_note
from inndata.purge.scope import Scope
from inndata.purge.survey import survey_source
from inndata.repo.location import locate

_DELETES_PER_LINE = 500  # of progress


@click.command(cls=CommandWithBackend)
@click.argument("path", type=click.Path(path_type=Path))
@local_option
@click.option(
    "--file", metavar="FILE", help="Only what came from this file, or folder, in the source bucket."
)
@click.option("--dry-run", is_flag=True, help="Only list what would be deleted.")
@click.option("--yes", is_flag=True, help="Do not ask.")
def purge(path: Path, local: str | None, file: str | None, dry_run: bool, yes: bool) -> None:
    """Delete for good all that is not current.

    That is earlier versions, withdrawn results and the bucket's old generations. It lists them and asks
    first. If it is stopped, run it again.

    \b
    Examples:
      generate purge automation/source-data/dapla-example-prod/ameld --dry-run
      generate purge loenn --file loenn/lonn_2026-01.csv --local
    """
    if file is not None and not (file := re.sub(r"^gs://[^/]+/?|^/", "", file)):
        raise UsageError(
            "--file names no file.", "Give the name that `generate status` shows, or leave it out."
        )
    location = locate(path)
    with choose_backend(location, local) as backend:
        sources = choose_sources(location)
        click.echo("Looking through the buckets ...", err=True)
        found = backend.for_each(
            lambda chosen: survey_source(Scope(backend.store, backend.stored_settings(chosen), file)), sources
        )
        surveys = {
            chosen.label: survey
            for chosen, survey in zip(sources, found, strict=True)
            if survey.scope.knows_file
        }
        if not surveys:
            raise InndataError(
                f"No source here has had a file or folder {printable(mask(file or ''))}.",
                "Give its whole name in the source bucket, as `generate status --all` shows it.",
            )
        for label, survey in surveys.items():
            click.echo("\n".join(report.listing_lines(label, survey, everything=dry_run)))
        total = sum(len(survey.doomed) for survey in surveys.values())
        if total and not (dry_run or yes):
            _ask(total)
        outcomes = {}
        for label, environment, source in sources:
            if dry_run or label not in surveys:
                continue
            survey = surveys[label]
            if survey.doomed:  # the note comes first, so that a purge that is killed has one too
                note = PurgeNote(backend.user(), time.time(), len(survey.doomed), mask(file or ""))
                write_note(backend.store, environment.buckets["product"], source.stored_name, note)
            outcomes[label] = carry_out(survey, _show_progress)
        for label, survey in surveys.items():
            lines = report.closing_lines(label, survey, outcomes.get(label), is_local=local is not None)
            click.echo("\n".join(["", *lines]))
    if refusals := [refusal for outcome in outcomes.values() for refusal in outcome.refusals]:
        raise InndataError(
            f"Storage refused {counted(len(refusals), 'delete')}. {printable(mask(refusals[0].problem))}",
            "See whether the bucket has a retention policy, or the object a hold. Then purge again.",
        )
    if waiting := [
        label for label, outcome in outcomes.items() if outcome.busy and surveys[label].scope.regrouping
    ]:
        update = "Deploy the source" if local is None else "Run `generate run`"
        raise InndataError(
            f"The purge left the versions of {', '.join(waiting)}, since the tables have not been updated "
            "after a change to the config or an upgrade of Inndata.",
            f"{update}, and purge again when `generate status` shows that no file is running or waiting.",
        )
    if busy := sum(len(outcome.busy) for outcome in outcomes.values()):
        raise InndataError(
            f"The purge left {counted(busy, 'earlier version')}, since files were being published.",
            "Run it again when `generate status` shows that no file is running or waiting.",
        )


def _ask(total: int) -> None:
    try:
        if click.confirm(f"Delete {counted(total, 'object')} for good? This cannot be undone", err=True):
            return
    except click.Abort:
        click.echo(err=True)
    raise InndataError("Nothing was deleted.", "To go ahead, answer y, or add --yes.")


def _show_progress(done: int, total: int) -> None:
    if total >= _DELETES_PER_LINE and (done % _DELETES_PER_LINE == 0 or done == total):
        click.echo(f"Deleting: {done:,} of {total:,}", err=True)
