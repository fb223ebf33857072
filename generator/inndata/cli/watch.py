"""`run --watch`: processes each file once it has stopped changing, and deploys each edit of a source."""

import time
from typing import NoReturn

import click

from inndata.cli.backends.local import LocalBackend
from inndata.cli.chosen_sources import choose_sources
from inndata.contract.errors import InndataError
from inndata.local.sources import LocalSource, local_file_statuses, with_updates
from inndata.repo.disk_snapshot import Snapshot
from inndata.state.companions import Companions
from inndata.state.events import Event
from inndata.state.trigger import Selection, events_for
from inndata.storage.folder_store import FolderStore

_POLL_SECONDS = 0.3
_QUIET_SECONDS = 1  # so that a file is not read while it is still being copied in

_FileVersion = tuple[str, int]  # an object's name and generation


class _WatchedSource:
    """Starts with every file that is not done, so an edit of the script gives failed files another try."""

    def __init__(self, store: FolderStore, source: LocalSource) -> None:
        self.source = source
        self._store = store
        files = local_file_statuses(store, source.settings, source.model.behaviour)
        due = [file for file in files if Selection(failed=True, missing=True).takes(file, None)]
        events = events_for(source.settings.source_bucket, due)
        self._updates = list(set(with_updates(store, source, files, events)) - set(events))
        self._due_at_start = {(event.name, event.generation): event for event in events}
        self._handled = {(file.object, file.generation) for file in files} - self._due_at_start.keys()
        self._first_seen: dict[_FileVersion, float] = {}

    def take_new_events(self) -> list[Event]:
        """Return an event for each unhandled file that has been unchanged for a while, oldest first."""
        bucket, now = self.source.settings.source_bucket, time.monotonic()
        listing = self._store.list_briefly(bucket, self.source.settings.infrastructure.folder_prefix)
        arrived = {(name, generation): created for name, generation, created in listing}
        unhandled = arrived.keys() - self._handled
        self._first_seen = {version: self._first_seen.get(version, now) for version in unhandled}
        quiet = (version for version in unhandled if now - self._first_seen[version] >= _QUIET_SECONDS)
        ready = sorted(quiet, key=lambda version: (arrived[version], version))
        self._handled.update(ready)
        events = [self._due_at_start.pop(version, Event(bucket, *version)) for version in ready]
        updates, self._updates = self._updates, []
        return updates + events + self._files_waiting_for([name for name, _ in ready])

    def _files_waiting_for(self, new_names: list[str]) -> list[Event]:
        """Return an event for each waiting file that one of the new objects is a companion of."""
        settings, behaviour = self.source.settings, self.source.model.behaviour
        companions = Companions(
            self._store, settings.source_bucket, settings.infrastructure.folder_prefix, behaviour
        )
        if not (behaviour.wait_for and new_names):
            return []
        waiting = [
            file
            for file in local_file_statuses(self._store, settings, behaviour)
            if file.state == "waiting" and file.object not in new_names
            if any(companions.is_needed_by(name, file.object) for name in new_names)
        ]
        return events_for(settings.source_bucket, waiting)


def watch_sources(backend: LocalBackend, sources: list[LocalSource]) -> NoReturn:
    store = backend.store
    snapshot = Snapshot(backend.location)
    watched = [_WatchedSource(store, source) for source in sources]
    for source in sources:
        click.echo(f"Watching {source.input_folder(store)}", err=True)
    click.echo("Stop with Ctrl-C.", err=True)
    while True:
        started = time.monotonic()
        work = [(watcher.source, watcher.take_new_events()) for watcher in watched]
        # With large buckets, wait longer, so that listing them takes at most a third of the time.
        pause = max(_POLL_SECONDS, 2 * (time.monotonic() - started))
        backend.process(work)
        time.sleep(pause)
        if snapshot.is_outdated():
            snapshot = Snapshot(backend.location)
            watched = [_WatchedSource(store, source) for source in _deploy_edit(backend)]


def _deploy_edit(backend: LocalBackend) -> list[LocalSource]:
    try:
        sources = backend.deploy(choose_sources(backend.location, to_run=True))
    except InndataError as error:
        click.echo(str(error), err=True)
        return []  # files wait until the error is fixed, so that the old script does not get them
    click.echo("The change is deployed.", err=True)
    return sources
