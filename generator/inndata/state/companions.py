"""Finds out which companions a file still waits for."""

from collections.abc import Iterator
from typing import NamedTuple

from inndata.config import patterns
from inndata.config.behaviour import Behaviour
from inndata.storage.store import Store


class Missing(NamedTuple):
    pattern: str  # with the file's parts filled in
    is_single_name: bool  # whether only one path fits it, apart from letter case


class Companions:
    """Looks in the source bucket itself, so the order in which events come does not matter."""

    def __init__(self, store: Store, bucket: str, folder_prefix: str, behaviour: Behaviour) -> None:
        self._store = store
        self._bucket = bucket
        self._prefix = folder_prefix
        self._behaviour = behaviour

    def missing(self, name: str) -> list[Missing]:
        """The patterns under `wait_for` that no object fits yet."""
        parts = self._behaviour.parts_of(name, self._prefix)
        return [
            Missing(patterns.filled(pattern, parts), patterns.fixed_start(pattern, parts).is_whole)
            for pattern in self._behaviour.wait_for
            if not self._exists(pattern, parts, near=name)
        ]

    def is_needed_by(self, companion: str, name: str) -> bool:
        path, parts = companion.removeprefix(self._prefix), self._behaviour.parts_of(name, self._prefix)
        return any(patterns.match(pattern, path, parts) is not None for pattern in self._behaviour.wait_for)

    def _exists(self, pattern: str, parts: patterns.Parts, near: str) -> bool:
        if self._store.stat(self._bucket, self._prefix + patterns.filled(pattern, parts)):
            return True
        start = patterns.fixed_start(pattern, parts).text
        # A listing can be long, and a companion most often lies beside its file.
        folder = near[: near.rfind("/") + 1]
        is_narrower = len(folder) > len(self._prefix + start)
        beside = (
            (name for name, _, _ in self._store.list_briefly(self._bucket, folder)) if is_narrower else ()
        )
        return any(
            patterns.match(pattern, name.removeprefix(self._prefix), parts) is not None
            for listing in (beside, self._names_that_start_with(start))
            for name in listing
            if not name.endswith("/")
        )

    def _names_that_start_with(self, start: str) -> Iterator[str]:
        """Lists the names in any letter case, and jumps over the others. `start` is in lower case."""
        start = start[: next((place for place, letter in enumerate(start) if not letter.isascii()), None)]
        spelling: str | None = start.upper()
        while spelling is not None:
            listing = self._store.list_briefly(self._bucket, self._prefix, self._prefix + spelling)
            spelling = None
            for name, _, _ in listing:
                path = name.removeprefix(self._prefix)
                if path[: len(start)].lower() != start:
                    spelling = _next_spelling(start, path)
                    break
                yield name


def _next_spelling(start: str, after: str) -> str | None:
    """The first spelling of `start`, in any letter case, that sorts after a path which begins otherwise."""
    common = next(
        (place for place, letter in enumerate(start) if after[place : place + 1].lower() != letter),
        len(start),
    )
    for place in range(common, -1, -1):
        for letter in (start[place].upper(), start[place]):
            if letter > after[place : place + 1]:
                return after[:place] + letter + start[place + 1 :].upper()
    return None
