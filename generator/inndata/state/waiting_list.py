"""The files that wait, so that the clock and a companion can find them without reading the whole ledger.

    <source>/waiting/<what it waits for>/<a hash of its name>

The list lies in the work bucket, where a processor may delete, and where no person can read the names. It is
only an index: the ledger says where each file stands.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from inndata.config.patterns import folded
from inndata.contract import names
from inndata.contract.errors import ConflictError
from inndata.contract.settings import ProcessorSettings
from inndata.state.events import Event
from inndata.storage.store import Storage, StoredObject

_NO_SINGLE_NAME = "other"


class WaitingFile(NamedTuple):
    event: Event
    entry: StoredObject


class WaitingList:
    def __init__(self, store: Storage, settings: ProcessorSettings) -> None:
        self._store, self._settings = store, settings
        self._folder = f"{names.source_names(settings.source).folder}waiting/"

    def add(self, event: Event, companion: str | None = None) -> None:
        """`companion` is the path that the file waits for, where only one path will do."""
        group = _hash_of(folded(companion)) if companion else _NO_SINGLE_NAME
        metadata = {"object": event.name, "generation": str(event.generation)}
        name = f"{self._folder}{group}/{_hash_of(f'{event.generation} {event.name}')}"
        self._store.write(self._settings.work_bucket, name, b"", metadata=metadata)

    def renew(self, file: WaitingFile) -> None:
        """Keeps an entry from expiring with the rest of the work bucket."""
        self._store.write(self._settings.work_bucket, file.entry.name, b"", metadata=file.entry.metadata)

    def remove(self, file: WaitingFile) -> None:
        with suppress(ConflictError):  # it has begun to wait anew
            self._store.delete(self._settings.work_bucket, file.entry.name, file.entry.generation)

    def files(self) -> Iterator[WaitingFile]:
        return self._files_in(self._folder)

    def files_that_may_need(self, companion: str) -> Iterator[WaitingFile]:
        groups = (_hash_of(folded(companion)), _NO_SINGLE_NAME)
        return chain.from_iterable(self._files_in(f"{self._folder}{group}/") for group in groups)

    def _files_in(self, folder: str) -> Iterator[WaitingFile]:
        for item in self._store.list(self._settings.work_bucket, folder):
            event = Event(
                self._settings.source_bucket, item.metadata["object"], int(item.metadata["generation"])
            )
            yield WaitingFile(event, item)


def _hash_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
