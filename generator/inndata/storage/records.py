"""A small JSON object in a bucket that several writers may race to change."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from inndata.contract.errors import NewerFormatError
from inndata.storage.store import Store


class Record:
    def __init__(self, store: Store, bucket: str, name: str, version: int) -> None:
        self._store = store
        self._place = (bucket, name)
        self._version = version
        self._generation = 0

    def read(self) -> dict[str, Any]:
        """Return the values, or an empty dict if there is no such object. An older format is not changed."""
        content = self._store.read(*self._place)
        if content is None:
            return {}
        values: dict[str, Any] = json.loads(content)
        if (version := values.pop("format")) > self._version:
            raise NewerFormatError("gs://{}/{}".format(*self._place), version)
        return values

    def read_to_change(self) -> dict[str, Any]:
        """Read the values, and remember their generation for `replace`."""
        # In this order, a write between the two makes `replace` fail, as it should.
        found = self._store.stat(*self._place)
        self._generation = found.generation if found else 0
        return self.read()

    def replace(self, values: Mapping[str, Any]) -> bool:
        """Write the values. Return False, and write nothing, if somebody wrote after `read_to_change`."""
        content = json.dumps({"format": self._version, **values}, indent=1).encode()
        return self._store.write(*self._place, content, self._generation)

    def update(self, change: Callable[[dict[str, Any]], Mapping[str, Any]]) -> None:
        """Replace the values with `change(values)`, and try again if somebody else writes first."""
        while True:
            stored = self.read_to_change()
            changed = change(stored)
            if changed == stored or self.replace(changed):
                return
