"""`run --watch`: processes each file once it has stopped changing, and takes up edits of the script."""

import time
from contextlib import suppress

import click

from inndata.cli.buckets import local_statuses
from inndata.cli.check_gate import chosen_sources
from inndata.cli.local_run import Terminal, deployed
from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.gateway.folder_store import FolderStore
from inndata.local.sources import LocalSource
from inndata.repo.layout import is_ignored
from inndata.repo.location import Location
from inndata.state.events import Event
from inndata.state.trigger import Selection, events_for

_POLL_SECONDS = 0.3
_QUIET_SECONDS = 1  # a file that is being copied in must not be read half way


class _Watched:
    """It starts with all that is not done, failed files too, so an edit gives those another try."""

    def __init__(self, store: FolderStore, source: LocalSource) -> None:
        self.source = source
        self._store = store
        files = local_statuses(store, source.settings)
        due = [file for file in files if Selection(failed=True, missing=True).takes(file, None)]
        self._due = {(e.name, e.generation): e for e in events_for(source.settings.source_bucket, due)}
        self._handled = {(file.object, file.generation) for file in set(files) - set(due)}
        self._first_seen: dict[tuple[str, int], float] = {}

    def ripe_events(self) -> list[Event]:
        bucket, now = self.source.settings.source_bucket, time.monotonic()
        listing = self._store.list(bucket, self.source.settings.config.folder_prefix)
        new = {(item.name, item.generation) for item in listing} - self._handled
        self._first_seen = {key: self._first_seen.get(key, now) for key in new}
        ripe = sorted(key for key in new if now - self._first_seen[key] >= _QUIET_SECONDS)
        self._handled.update(ripe)
        return [self._due.pop(key, Event(bucket, *key)) for key in ripe]


def _stamps(location: Location) -> dict[str, int]:
    watched = location.root / (location.scope or names.AUTOMATION)
    stamps = {}
    for file in (location.root / names.SETTINGS_FILE, *watched.rglob("*")):
        with suppress(OSError):
            if file.is_file() and not any(map(is_ignored, file.relative_to(location.root).parts)):
                stamps[str(file)] = file.stat().st_mtime_ns
    return stamps


def watch(location: Location, store: FolderStore, sources: list[LocalSource], shown: Terminal) -> None:
    stamps, watched = _stamps(location), [_Watched(store, source) for source in sources]
    for settings in (source.settings for source in sources):
        click.echo(
            f"Watching {store.root / settings.source_bucket / settings.config.folder_prefix}", err=True
        )
    click.echo("Stop with Ctrl-C.", err=True)
    while True:
        started = time.monotonic()
        work = [(each.source, each.ripe_events()) for each in watched]
        pause = max(_POLL_SECONDS, 2 * (time.monotonic() - started))
        if any(events for _, events in work):
            shown.process(work)
        time.sleep(pause)
        if stamps != (stamps := _stamps(location)):
            try:
                sources = deployed(store, location, chosen_sources(location, to_run=True))
                click.echo("The change is deployed.", err=True)
            except InndataError as error:
                sources = []  # files wait, rather than meet the old script
                click.echo(str(error), err=True)
            watched = [_Watched(store, source) for source in sources]
