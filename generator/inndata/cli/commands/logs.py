import heapq
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby, islice, takewhile
from pathlib import Path

import click

from inndata.cli.buckets import local_buckets, project_of
from inndata.cli.check_gate import chosen_sources
from inndata.cli.options import format_option, local_option, path_argument
from inndata.cli.output.status import entry_text
from inndata.cli.time_option import Moment
from inndata.contract.identity import mask
from inndata.repo.location import locate
from inndata.state.logs import SEVERITIES, Entry


@click.command()
@path_argument
@local_option
@click.option("--file", "name", metavar="TEXT", help="Only entries about files whose name holds this.")
@click.option(
    "--level",
    type=click.Choice(["info", "warning", "error"], case_sensitive=False),
    default="info",
    show_default=True,
    help="The least severity.",
)
@click.option(
    "--since",
    type=Moment(),
    default="7d",
    show_default=True,
    help="2026-11-30, '2026-11-30 14:00', 3h or 2d.",
)
@click.option(
    "--limit", type=click.IntRange(1, 50_000), default=200, show_default=True, help="How many of the newest."
)
@format_option("text", "json")
def logs(
    path: Path, local: str | None, name: str | None, level: str, since: float, limit: int, form: str
) -> None:
    """Show what the processors and their scripts have logged.

    \b
    Example:
      generate logs automation/source-data/dapla-example-prod/altinn --level error --since 2h
    """
    location = locate(path)
    chosen = chosen_sources(location)
    name = name and mask(name)
    if local is None:
        from inndata.cloud.logging import newest_entries

        streams = [
            newest_entries(project, [each.source.stored_name for each in own], since, level.upper(), name)
            for project, own in groupby(chosen, project_of)
        ]
    else:
        from inndata.local.log_files import LogFile

        with local_buckets(location, local) as store:
            files = [LogFile(store.own, each.settings) for each in chosen]
        streams = [_matching(file.newest_entries(), since, level.upper(), name) for file in files]
    entries = list(islice(heapq.merge(*streams, key=_time, reverse=True), limit))[::-1]
    if form == "json":
        click.echo(json.dumps({"entries": entries}, indent=2))
    else:
        click.echo("\n".join(map(entry_text, entries)) or "No entry fits. To look further back, use --since.")


def _time(entry: Entry) -> float:
    return datetime.fromisoformat(entry["time"]).timestamp()


def _matching(entries: Iterable[Entry], since: float, least: str, name: str | None) -> Iterator[Entry]:
    severities = SEVERITIES[SEVERITIES.index(least) :]
    for entry in takewhile(lambda entry: _time(entry) >= since, entries):
        if entry["severity"] in severities and (name or "").lower() in entry.get("object", "").lower():
            yield entry
