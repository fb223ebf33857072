"""A source's files as one archive named by its hash, and the pointer that says which archive runs.

<source>/bundles/<sha256>.zip
<source>/current.json
"""

import hashlib
import io
import json
import math
import posixpath
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from inndata.config.behaviour import Behaviour
from inndata.config.suppliers import Suppliers
from inndata.config.tables.model import DeclaredTable
from inndata.config.tables.secret_columns import exposed_columns, secret_columns
from inndata.contract import limits, names
from inndata.contract.errors import InndataError
from inndata.contract.settings import Infrastructure, ProcessorSettings
from inndata.storage.records import Record
from inndata.storage.store import Store

FORMAT = 2
BEHAVIOUR_FILE = ".inndata/behaviour.json"  # in a bundle whose behaviour differs from the defaults

Pointer = dict[str, Any]  # its `releases` are the one that runs, and then those before it


class DamagedBundleError(InndataError):
    """The archive is missing, or its hash is not its name."""


@dataclass(frozen=True)
class Bundle:
    digest: str
    archive: bytes

    @classmethod
    def of(cls, files: Mapping[str, bytes], behaviour: Behaviour | None = None) -> "Bundle":
        """The same files give the same bytes on any machine, so nothing is compressed or dated."""
        if behaviour and behaviour != Behaviour():
            files = {**files, BEHAVIOUR_FILE: behaviour.to_json()}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name in sorted(files):
                entry = zipfile.ZipInfo(name)
                entry.create_system = 3  # Unix, on Windows too
                archive.writestr(entry, files[name])
        return cls(hashlib.sha256(buffer.getvalue()).hexdigest(), buffer.getvalue())

    def open(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self.archive))

    def code(self) -> bytes:
        """All its Python files, joined."""
        with self.open() as archive:
            return b"\n".join(archive.read(name) for name in archive.namelist() if name.endswith(".py"))

    @cached_property
    def has_script(self) -> bool:
        with self.open() as archive:
            return names.SCRIPT_FILE in archive.namelist()

    @cached_property
    def behaviour(self) -> Behaviour:
        with self.open() as archive:
            if BEHAVIOUR_FILE not in archive.namelist():
                return Behaviour()
            return Behaviour.from_json(archive.read(BEHAVIOUR_FILE), f"The bundle {self.digest[:12]}")

    @cached_property
    def suppliers(self) -> Suppliers:
        with self.open() as archive:
            return Suppliers(self.behaviour, archive.read)

    @cached_property
    def declared(self) -> bytes:
        """All in the bundle that a declared source's tables follow from, apart from a script."""
        behaviour = self.behaviour
        keys = ("include", "exclude", "wait_for", "allow_identity_numbers", "tables", "delivery")
        declared = Behaviour(**{key: getattr(behaviour, key) for key in keys})
        named = [table.read.get("layout") for table in behaviour.tables]
        named += [column.codes for table in behaviour.tables for column in table.columns]
        listings = behaviour.expect.listings if behaviour.expect else {}  # they decide whose files pass
        named += listings.values()
        settings = declared.to_json() + (json.dumps(listings).encode() if listings else b"")
        with self.open() as archive:
            files = {posixpath.normpath(name) for name in named if isinstance(name, str)} & {
                *archive.namelist()
            }
            return hashlib.sha256(b"\0".join([settings, *map(archive.read, sorted(files))])).digest()


class Release(NamedTuple):
    script: str  # the bundle's hash
    commit: str
    folder_prefix: str  # the prefixes that the script was written for
    read_prefixes: tuple[str, ...]
    older_behaviour: Behaviour | None = None  # format 1 kept it in the pointer, and not in the bundle
    places: tuple[str, ...] = ()  # the URL of each folder that the source has taken files from, newest first
    former_sources: tuple[str, ...] = ()  # the slugs that it had before it was renamed
    new_pseudonyms: tuple[str, ...] = ()  # the marks of the columns that a change has given pseudonyms
    rolled_back_from: str = ""  # the hash of the bundle that a rollback has taken out, while that holds

    @classmethod
    def from_entry(cls, entry: Mapping[str, Any]) -> "Release":
        """An entry of format 1 has the whole `config`. It stays so in a newer pointer, for a rollback."""
        config = entry.get("config")
        prefixes = config or entry
        return cls(
            entry["script"],
            entry["commit"],
            prefixes["folder_prefix"],
            tuple(prefixes["read_prefixes"]),
            Behaviour.from_config(config) if config else None,
            rolled_back_from=entry.get("rolled_back_from", ""),
        )

    def can_run_on(self, infrastructure: Infrastructure) -> bool:
        """Whether the service may read every folder that the script was written to read."""
        own, foreign = infrastructure.readable_folders, infrastructure.foreign_folders
        folders = (self.folder_prefix, *self.read_prefixes)
        return all(folder.startswith(foreign if folder.startswith("gs://") else own) for folder in folders)


class Deployed(NamedTuple):
    """The release that runs, with its bundle."""

    release: Release
    bundle: Bundle

    @property
    def behaviour(self) -> Behaviour:
        return self.release.older_behaviour or self.bundle.behaviour

    @property
    def declaration(self) -> str:
        """A digest that changes whenever a declared source's tables may have to."""
        return hashlib.sha256(self.bundle.declared + self.release.folder_prefix.encode()).hexdigest()[:16]

    def may_see(self, name: str, infrastructure: Infrastructure) -> bool:
        """Whether this script was written for the file's folder, and can run on the service as it is."""
        return name.startswith(self.release.folder_prefix) and self.release.can_run_on(infrastructure)


def reason_to_skip(name: str, deployed: Deployed | None) -> str | None:
    """Why a file is not one to process. A script's patterns say nothing about files outside its prefix."""
    if deployed and name.startswith(deployed.release.folder_prefix):
        return deployed.behaviour.reason_to_skip(name, deployed.release.folder_prefix)
    return Behaviour().reason_to_skip(name, "")


class ReleaseStore:
    """One source's folder in the script bucket.

    Each change takes a `deploy_number`, which is a fencing token: an environment's deploys are numbered,
    and a change returns False, and does nothing, if a deploy with a higher number has set the pointer.
    """

    def __init__(self, store: Store, bucket: str, source: str) -> None:
        self._store = store
        self._bucket = bucket
        self._source = source
        self._folder = names.source_names(source).folder
        self._pointer = Record(store, bucket, f"{self._folder}current.json", FORMAT)
        self._last_fetched: Bundle | None = None

    def current(self) -> Release | None:
        pointer = self._pointer.read()
        return _release_in(pointer, pointer["releases"][0]) if pointer.get("releases") else None

    def last_release(self) -> Release | None:
        """The release that runs, or that ran until the source was removed, unless another has taken over."""
        pointer = self._pointer.read()
        entries = pointer.get("releases") or pointer.get("retired")
        return _release_in(pointer, entries[0]) if entries else None

    def deployed(self) -> Deployed | None:
        release = self.current()
        return Deployed(release, self.fetch(release.script)) if release else None

    def first_deployed(self) -> float:
        """When its oldest bundle was uploaded."""
        bundles = self._store.list(self._bucket, f"{self._folder}bundles/")
        return min((bundle.created for bundle in bundles), default=math.inf)

    def fetch(self, digest: str) -> Bundle:
        bundle = self._last_fetched
        if bundle is None or bundle.digest != digest:
            name = self._archive_name(digest)
            content = self._store.read(self._bucket, name) or b""
            if hashlib.sha256(content).hexdigest() != digest:
                raise DamagedBundleError(
                    f"gs://{self._bucket}/{name} is missing, or is not what was deployed.",
                    "Deploy the source again.",
                )
            bundle = self._last_fetched = Bundle(digest, content)
        return bundle

    def is_whole(self, digest: str) -> bool:
        try:
            self.fetch(digest)
        except DamagedBundleError:
            return False
        return True

    def release(
        self, bundle: Bundle, commit: str, settings: ProcessorSettings, deploy_number: int = 0
    ) -> bool:
        """Uploads the bundle, and makes it the one that runs."""
        infrastructure, name = settings.infrastructure, self._archive_name(bundle.digest)
        is_new = self._store.write(self._bucket, name, bundle.archive, if_generation=0)
        if not (is_new or self.is_whole(bundle.digest)):
            self._store.write(self._bucket, name, bundle.archive)
        entry = {
            "script": bundle.digest,
            "commit": commit,
            "folder_prefix": infrastructure.folder_prefix,
            "read_prefixes": infrastructure.read_prefixes,
        }

        def push(pointer: Pointer) -> Pointer:
            earlier = pointer.get("releases", [])[: limits.ROLLBACKS]
            places = _places(pointer, settings, [entry, *earlier])
            marks = self._with_new_pseudonyms(pointer, bundle)
            if earlier and _is_same_release(Release.from_entry(earlier[0]), Release.from_entry(entry)):
                earlier = earlier[1:]  # or a rollback would change nothing
            return {"releases": [entry, *earlier], "places": places, "retired": [], **marks}

        return self._change_pointer(deploy_number, push)

    def _with_new_pseudonyms(self, pointer: Pointer, bundle: Bundle) -> Pointer:
        """Only for these columns has a plan said that old generations are deleted for good."""
        new, before = set(secret_columns(bundle.behaviour.tables)), pointer.get("inherited_pseudonyms")
        if new and pointer.get("releases"):
            before = self._pseudonyms_in(Release.from_entry(pointer["releases"][0]))
        if before is None or not (new := new.difference(before)):
            return {}
        return {"new_pseudonyms": sorted(new.union(pointer.get("new_pseudonyms", ())))}

    def _pseudonyms_in(self, release: Release) -> list[str] | None:
        tables = self._tables_in(release)
        return None if tables is None else sorted(secret_columns(tables))

    def _tables_in(self, release: Release) -> tuple[DeclaredTable, ...] | None:
        if not self.is_whole(release.script):  # a deploy or a rollback is the remedy, so it must not fail
            return None
        return Deployed(release, self.fetch(release.script)).behaviour.tables

    def note_place(self, settings: ProcessorSettings, deploy_number: int) -> None:
        """Remembers the source's bucket, so that its files are recognised when they are copied to another."""
        self._change_pointer(
            deploy_number, lambda pointer: {"places": _places(pointer, settings, pointer.get("releases", []))}
        )

    def retire(self, deploy_number: int) -> bool:
        """Empties the pointer, so that a source that is added again waits for its new script."""

        def empty(pointer: Pointer) -> Pointer:
            return {"releases": [], "retired": pointer.get("releases", [])[:1] or pointer.get("retired", [])}

        return self._change_pointer(deploy_number, empty)

    def succeed(self, former: "ReleaseStore", settings: ProcessorSettings, deploy_number: int) -> None:
        """Notes that this source is `former` under a new name, so that no other can succeed it."""
        if release := former.last_release():
            pointer = former._pointer.read()
            places = _places(pointer, settings, pointer.get("releases") or pointer["retired"])
            slugs = sorted({names.slug(former._source), *release.former_sources})
            inherited = {
                "former_sources": slugs,
                "places": places,
                "new_pseudonyms": release.new_pseudonyms,
                "inherited_pseudonyms": former._pseudonyms_in(release),
            }
            self._change_pointer(deploy_number, lambda _: inherited)
            former._change_pointer(deploy_number, lambda _: {"releases": [], "retired": []})

    def roll_back(self, deploy_number: int) -> bool:
        def pop(pointer: Pointer) -> Pointer:
            entries = pointer.get("releases", [])
            if len(entries) < 2:
                raise InndataError(f"{self._source} has no earlier script.", "Deploy a corrected one.")
            now, earlier = map(Release.from_entry, entries[:2])
            if (now.folder_prefix, now.read_prefixes) != (earlier.folder_prefix, earlier.read_prefixes):
                raise InndataError(
                    f"The earlier script of {self._source} belongs with another config: its prefixes differ.",
                    "Revert the pull request that changed them, so that both go back together.",
                )
            if not self.is_whole(earlier.script):
                raise InndataError(
                    f"The earlier script of {self._source} was deleted or changed in gs://{self._bucket}.",
                    "Revert the pull request instead.",
                )
            if exposed := exposed_columns(self._tables_in(now) or (), self._tables_in(earlier) or ()):
                raise InndataError(
                    f"The earlier config of {self._source} would publish {', '.join(exposed)} in the clear.",
                    "Correct the source in a pull request, and keep `pseudonymise: true`.",
                )
            return {"releases": [{**entries[1], "rolled_back_from": now.script}, *entries[2:]]}

        return self._change_pointer(deploy_number, pop)

    def note_rollback(self, rolled_back_from: str, deploy_number: int) -> None:
        """Marks the release that runs. Inndata 0.2 rolled back without a mark."""

        def mark(pointer: Pointer) -> Pointer:
            now, *earlier = pointer["releases"]
            return {"releases": [{**now, "rolled_back_from": rolled_back_from}, *earlier]}

        self._change_pointer(deploy_number, mark)

    def _change_pointer(self, deploy_number: int, change: Callable[[Pointer], Pointer]) -> bool:
        while True:
            pointer = self._pointer.read_to_change()
            if pointer.get("turn", 0) > deploy_number:  # `turn` is the stored name of the deploy's number
                return False
            if self._pointer.replace({**pointer, "turn": deploy_number, **change(pointer)}):
                return True

    def _archive_name(self, digest: str) -> str:
        return f"{self._folder}bundles/{digest}.zip"


def _release_in(pointer: Pointer, entry: Mapping[str, Any]) -> Release:
    keys = ("places", "former_sources", "new_pseudonyms")
    places, former, marks = (tuple(pointer.get(key, ())) for key in keys)
    return Release.from_entry(entry)._replace(places=places, former_sources=former, new_pseudonyms=marks)


def _places(pointer: Pointer, settings: ProcessorSettings, entries: list[Mapping[str, Any]]) -> list[str]:
    """A pointer from Inndata 0.2 has no places, but its earlier releases have their prefixes."""
    urls = [f"gs://{settings.source_bucket}/{Release.from_entry(entry).folder_prefix}" for entry in entries]
    return list(dict.fromkeys([*urls[:1], *pointer.get("places", urls)]))


def _is_same_release(old: Release, new: Release) -> bool:
    """Whether they differ in nothing but the commit."""
    if old.older_behaviour == Behaviour():
        old = old._replace(older_behaviour=None)
    return old._replace(commit=new.commit, rolled_back_from="") == new
