"""A source's files as one archive named by its hash, and the pointer that says which archive runs.

<source>/bundles/<sha256>.zip
<source>/current.json
"""

import hashlib
import io
import zipfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from inndata.contract import limits, names
from inndata.contract.errors import InndataError
from inndata.contract.records import Record
from inndata.contract.settings import SourceConfig
from inndata.contract.store import Store

FORMAT = 1

Releases = list[dict[str, Any]]  # the one that runs, then those before it


class Bundle(NamedTuple):
    digest: str
    archive: bytes

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> "Bundle":
        """The same files give the same bytes on any machine, so nothing is compressed or dated."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(files):
                entry = zipfile.ZipInfo(name)
                entry.create_system = 3
                archive.writestr(entry, files[name])
        return cls(hashlib.sha256(buffer.getvalue()).hexdigest(), buffer.getvalue())

    def open(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.archive))

    def code(self) -> bytes:
        with self.open() as archive:
            return b"\n".join(archive.read(name) for name in archive.namelist() if name.endswith(".py"))


class Release(NamedTuple):
    script: str  # the bundle's hash
    commit: str
    config: SourceConfig  # what it was written for; a service with another config does not run it


def _release(values: Mapping[str, Any] | None) -> Release | None:
    return (
        Release(values["script"], values["commit"], SourceConfig.from_json(values["config"]))
        if values
        else None
    )


class Shelf:
    """One source's folder in the script bucket."""

    def __init__(self, store: Store, bucket: str, source: str) -> None:
        self._store = store
        self._bucket = bucket
        self._source = source
        self._folder = names.source_names(source).folder
        self._pointer = Record(store, bucket, f"{self._folder}current.json", FORMAT)
        self._fetched: Bundle | None = None

    def current(self) -> Release | None:
        return _release(next(iter(self._pointer.read().get("releases", ())), None))

    def fetch(self, digest: str) -> Bundle:
        bundle = self._fetched
        if bundle is None or bundle.digest != digest:
            name = self._archive(digest)
            content = self._store.read(self._bucket, name) or b""
            if hashlib.sha256(content).hexdigest() != digest:
                raise InndataError(
                    f"gs://{self._bucket}/{name} is missing, or is not what was deployed.",
                    "Deploy the source again.",
                )
            bundle = self._fetched = Bundle(digest, content)
        return bundle

    def release(self, bundle: Bundle, commit: str, config: SourceConfig, turn: int = 0) -> bool:
        """`turn` numbers the environment's deploys. False where a later one has been here."""
        self._store.write(self._bucket, self._archive(bundle.digest), bundle.archive, if_generation=0)
        new = {"script": bundle.digest, "commit": commit, "config": vars(config)}

        def on_top(releases: Releases) -> Releases:
            top = _release(releases[0]) if releases else None
            repeats = top is not None and (top.script, top.config) == (bundle.digest, config)
            return [new, *releases[repeats : limits.ROLLBACKS]]

        return self._flip(turn, on_top)

    def retire(self, turn: int) -> bool:
        """So that a source that is added again waits for its own script."""
        return self._flip(turn, lambda releases: [])

    def roll_back(self, turn: int) -> bool:
        def popped(releases: Releases) -> Releases:
            if len(releases) < 2:
                raise InndataError(f"{self._source} has no earlier script.", "Deploy a corrected one.")
            if SourceConfig.from_json(releases[0]["config"]) != SourceConfig.from_json(releases[1]["config"]):
                raise InndataError(
                    f"The earlier script of {self._source} belongs with another config.",
                    "Revert the pull request that changed them, so that both go back together.",
                )
            return releases[1:]

        return self._flip(turn, popped)

    def _flip(self, turn: int, change: Callable[[Releases], Releases]) -> bool:
        while (pointer := self._pointer.read_to_change()).get("turn", 0) <= turn:
            if self._pointer.replace({"turn": turn, "releases": change(pointer.get("releases", []))}):
                return True
        return False

    def _archive(self, digest: str) -> str:
        return f"{self._folder}bundles/{digest}.zip"
