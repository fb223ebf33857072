"""Finds the companions that a file waits for, and the files that a companion belongs to."""

from collections.abc import Iterator

from inndata.config import patterns
from inndata.config.behaviour import Behaviour
from inndata.storage.store import Store, StoredObject


class Companions:
    """Looks in the source bucket itself, so the order in which events come does not matter."""

    def __init__(self, store: Store, bucket: str, folder_prefix: str, behaviour: Behaviour) -> None:
        self._store = store
        self._bucket = bucket
        self._prefix = folder_prefix
        self._behaviour = behaviour

    def missing(self, name: str) -> tuple[str, ...]:
        """The patterns under `wait_for` that no object fits yet, with the file's parts filled in."""
        parts = self._behaviour.parts_of(name, self._prefix)
        return tuple(
            patterns.filled(pattern, parts)
            for pattern in self._behaviour.wait_for
            if not self._exists(pattern, parts, near=name)
        )

    def _exists(self, pattern: str, parts: patterns.Parts, near: str) -> bool:
        # A listing of the whole prefix can be long, so the likely name and the file's own folder come first.
        if self._store.stat(self._bucket, self._prefix + patterns.filled(pattern, parts)):
            return True
        folders = dict.fromkeys((near[: near.rfind("/") + 1], self._prefix))
        return any(
            patterns.match(pattern, item.name.removeprefix(self._prefix), parts) is not None
            for folder in folders
            for item in self._store.list(self._bucket, folder)
            if not item.name.endswith("/")
        )

    def files_of(self, companion: str) -> Iterator[StoredObject]:
        """The files that need this companion, whatever their state. Any other object has none."""
        path = companion.removeprefix(self._prefix)
        fitting = [each for each in self._behaviour.wait_for if patterns.match(each, path) is not None]
        if not fitting:
            return
        for item in self._store.list(self._bucket, self._prefix):
            if self._behaviour.reason_to_skip(item.name, self._prefix) is None:
                parts = self._behaviour.parts_of(item.name, self._prefix)
                if any(patterns.match(pattern, path, parts) is not None for pattern in fitting):
                    yield item
