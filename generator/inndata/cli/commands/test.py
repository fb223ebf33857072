from collections.abc import Mapping
from pathlib import Path

import click

from inndata.cli.chosen_sources import ChosenSource, choose_sources
from inndata.cli.options import path_argument
from inndata.cli.signals import sigterm_as_interrupt
from inndata.contract import limits, names
from inndata.contract.errors import InndataError, NewerFormatError, UsageError
from inndata.contract.escape import counted, printable
from inndata.plan.results import result_differences
from inndata.plan.text import plain
from inndata.repo.layout import files_below
from inndata.repo.location import Location, locate
from inndata.repo.results import NO_RESULTS, Results, read_results, results_text
from inndata.repo.samples import results_path, sample_files
from inndata.repo.tree import EntryType, type_at


@click.command()
@path_argument
@click.option("--update", is_flag=True, help=f"Record the results in {names.RESULTS_FOLDER}/.")
@click.pass_context
def test(ctx: click.Context, path: Path, update: bool) -> None:
    """Run the samples, and compare the results with those recorded.

    Each source gets its files from samples/<source>/, empty buckets and a fixed key for pseudonyms.
    Commit the recorded results, so that the plan can show the approver what a change does to the data.

    \b
    Examples:
      generate test
      generate test automation/source-data/dapla-example-test/inntekt --update
    """
    from inndata.local.samples import run_samples

    location = locate(path)
    tree, chosen = location.tree, choose_sources(location, to_run=True)
    by_results_file = {results_path(each.environment, each.source): each for each in chosen}
    to_test = {
        file: each
        for file, each in by_results_file.items()
        if sample_files(tree, each.source) or type_at(tree, file)
    }
    if not to_test:
        folder = location.root / names.SAMPLES_FOLDER / chosen[0].source.folder_name
        raise UsageError("There are no samples to run.", f"Put made-up files in {folder}.")
    differing = 0
    with sigterm_as_interrupt():
        for file, each in to_test.items():
            recorded = _recorded(location, file, update)
            results, errors = run_samples(tree, each.source, each.settings)
            if _report(each, recorded, results, errors):
                differing += 1
                if update:
                    _write(location, file, results)
    if not location.scope:
        for file in files_below(tree, names.RESULTS_FOLDER):
            if file.endswith(".json") and file not in by_results_file:
                click.echo(f"{printable(file)} belongs to no source, so you can remove it.")
    if update:
        click.echo(f"Recorded new results for {counted(differing, 'source')}, in {names.RESULTS_FOLDER}/.")
    elif differing:
        click.echo(
            f"The results of {counted(differing, 'source')} are not as recorded. If the new ones are right, "
            "run `generate test --update` and commit them."
        )
        ctx.exit(1)
    else:
        click.echo(f"The results of {counted(len(to_test), 'source')} are as recorded.")


def _recorded(location: Location, file: str, update: bool) -> Results | None:
    try:
        return read_results(location.tree, file)
    except InndataError as error:
        if isinstance(error, NewerFormatError) or not update:
            raise
        return None  # such as after a conflict in a merge


def _report(
    chosen: ChosenSource, recorded: Results | None, results: Results, errors: Mapping[str, str]
) -> bool:
    """Print how the results compare, and return whether they differ."""
    points = list(result_differences(recorded or NO_RESULTS, results))
    differs = bool(points) or not results.samples
    verdict = "not recorded" if recorded is None else "differs" if differs else "same"
    click.echo(f"{click.style(verdict, 'red' if differs else 'green')}  {chosen.label}")
    for point in points:
        click.echo(f"      {plain(point.sentence)}")
    for name, error in errors.items():
        click.echo(f"      {printable(name)} failed: {printable(error)}")
    return differs


def _write(location: Location, file: str, results: Results) -> None:
    target, content = location.root / file, results_text(results).encode()
    if type_at(location.tree, file) is EntryType.SPECIAL:
        raise InndataError(f"{target} is, or lies behind, a link, which could lead anywhere.", "Remove it.")
    if len(content) > limits.RESULTS_BYTES:
        raise InndataError(
            f"{file} would take more than {limits.RESULTS_BYTES // limits.MIB} MiB.",
            "Use fewer or smaller samples.",
        )
    if results.samples:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    else:
        target.unlink(missing_ok=True)
