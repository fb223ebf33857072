import json
import sys
from collections.abc import Callable
from typing import Any

import click

from inndata.cli.options import format_option
from inndata.cli.signals import sigterm_as_interrupt
from inndata.contract.errors import FrontEnd, UsageError
from inndata.contract.escape import printable


def _list_option(name: str, help_: str, metavar: str = "COLUMNS") -> Callable[[Any], Any]:
    def split(_ctx: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[str]:
        return [name.strip() for each in given for name in each.split(",") if name.strip()]

    return click.option(name, multiple=True, metavar=metavar, callback=split, help=help_)


def _kinds(given: list[str]) -> dict[str, str | None]:
    """Turns `fnr,id=text` into the mapping that `pseudonymise` takes."""
    return {name.strip(): kind.strip() or None for name, _, kind in (each.partition("=") for each in given)}


def _marks(given: list[str]) -> list[str] | dict[str, list[str]] | None:
    """Turns `-,ukjent` or `alder=98,alder=99` into the list or the mapping that `missing` takes."""
    if not any("=" in each for each in given):
        return given or None
    marks: dict[str, list[str]] = {}
    for name, equals, mark in (each.partition("=") for each in given):
        if not equals:
            raise UsageError(
                f"In --missing, the mark {name} has no column, but others have.",
                "Give each mark its column, as in alder=98,alder=99.",
            )
        marks.setdefault(name.strip(), []).append(mark)
    return marks


@click.command()
@click.argument("data", type=click.Path())
@click.option("--layout", type=click.Path(), metavar="SAS", help="A SAS input script, or a folder of them.")
@_list_option("--widths", "In place of a script: names and widths, as in id=6,navn=13,alder=3.")
@click.option("--out", type=click.Path(), required=True, metavar="OUT", help="A .parquet file, or a folder.")
@_list_option("--keep", "Only these columns, with commas between.")
@_list_option("--text", "Read these numeric columns as text, with their leading zeros.")
@_list_option(
    "--pseudonymise",
    "Replace these columns' values with pseudonyms. Add a kind as in id=identity_number or id=text.",
)
@_list_option("--allow-identity-numbers", "Columns that may hold them in the clear, or `true` for all.")
@_list_option("--missing", "Marks that mean null, as in -,ukjent or for one column alder=99.", "MARKS")
@click.option(
    "--key", metavar="KEY", help="The path of the keyset for pseudonyms, or its name in Secret Manager."
)
@click.option("--categorical", is_flag=True, help="Make text with few distinct values categorical.")
@click.option(
    "--encoding", metavar="NAME", help="[default: UTF-8, UTF-16 or Windows-1252, as the file shows]"
)
@click.option(
    "--positions", type=click.Choice(["characters", "bytes"]), help="What positions count in UTF-8."
)
@click.option("--bad-cells", type=click.Choice(["fail", "null"]), default="fail", show_default=True)
@click.option("--pad", is_flag=True, help="Fill short lines with blanks.")
@click.option(
    "--year-cutoff",
    type=click.IntRange(1582, 9900),
    metavar="YEAR",
    help="The first year that two digits can mean.",
)
@click.option(
    "--jobs", type=click.IntRange(1, 64), metavar="N", help="Files at once.  [default: one for each core]"
)
@format_option("text", "json")
@click.pass_context
def convert(
    ctx: click.Context,
    /,
    data: str,
    layout: str | None,
    widths: list[str],
    out: str,
    form: str,
    **options: Any,
) -> None:
    """Convert fixed-width files to Parquet.

    DATA, SAS and OUT are files or folders, here or in gs://. Run it again to go on where it stopped.

    \b
    Examples:
      generate convert kurs_g2019.dat --layout kurs.sas --out kurs_g2019.parquet
      generate convert arkiv --layout skript --out parquet --text kommunenr
    """
    from inndata.cli.output.conversions import report, schema_changes
    from inndata.data.archives.archive import convert_fixed_width

    if bool(layout) == bool(widths):
        raise UsageError("The layout is missing, or is given twice.", "Give either --layout or --widths.")
    given = layout or [(name, width) for name, _, width in (each.partition("=") for each in widths)]
    options["keep"] = options["keep"] or None
    options["pseudonymise"] = _kinds(options["pseudonymise"])
    options["missing"] = _marks(options["missing"])
    if options["allow_identity_numbers"] == ["true"]:
        options["allow_identity_numbers"] = True
    flags = FrontEnd(renamed={name: f"--{name.replace('_', '-')}" for name in options})
    with (
        sigterm_as_interrupt(),
        click.progressbar(length=1, show_pos=True, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar,
    ):

        def progress(done: int, total: int) -> None:
            bar.length, bar.finished = total, False
            bar.update(done - bar.pos)

        results = convert_fixed_width(
            data, given, out, processes=True, progress=progress, front_end=flags, **options
        )
    if form == "json":
        summary = {
            "files": [vars(result) for result in results],
            "schema_changes": list(schema_changes(results)),
        }
        click.echo(json.dumps(summary, indent=2))
    else:
        click.echo("\n".join(map(printable, report(results))))
    ctx.exit(1 if any(result.error for result in results) else 0)
