"""A folder as Cloud Storage: each folder in it is a bucket, and each file in that an object.

An object whose name cannot be a path there, such as `../x`, or `a` beside `a/b`, is kept aside under a hash
of its name. Links are never followed. So any name works, and none leads out of the folder.
What is replaced or deleted is gone: a folder keeps no old generations.
"""

import errno
import hashlib
import heapq
import json
import os
import re
import stat
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from inndata.contract import limits, names
from inndata.contract.errors import ConflictError
from inndata.contract.pages import in_pages
from inndata.storage.folder_index import Index, Row
from inndata.storage.store import (
    CHECKSUMS,
    SETTABLE_PROPERTIES,
    ListedObject,
    Properties,
    StoredObject,
    changed_error,
)

_NO_PATH_ANYWHERE = r"(^|/)\.{0,2}(/|$)|\x00"
_NO_PATH_ON_WINDOWS = r'[<>:"\\|?*\x01-\x1f]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)\b'
_NO_PATH = re.compile(
    f"{_NO_PATH_ANYWHERE}|{_NO_PATH_ON_WINDOWS}" if os.name == "nt" else _NO_PATH_ANYWHERE, re.IGNORECASE
)
_ILLEGAL_IN_NAME = re.compile(r"[\r\n\ud800-\udfff]")
_LITTER = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints"})
_LOCK_FILES = ("~$", ".~lock.")  # how the names of Excel's and LibreOffice's lock files begin
_BATCH = 500  # how many listed objects are looked up in the index at once
_PROPERTIES = (*SETTABLE_PROPERTIES, *CHECKSUMS, "metageneration")
_IN_THE_WAY = (errno.EEXIST, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG)

WORK_BUCKET = f"{names.WORK_FOLDER}/work"  # out of sight, since no real bucket can have this name


class LocalObject(NamedTuple):
    name: str
    path: str
    generation: int
    size: int
    created: float
    properties: Properties

    def stored(self) -> StoredObject:
        checksum, metadata = self.properties.get("crc32c", ""), self.properties.get("metadata") or {}
        properties = dict(self.properties)
        metageneration = properties.pop("metageneration", 1)
        return StoredObject(
            self.name,
            self.generation,
            self.size,
            self.created,
            checksum,
            metadata,
            properties,
            metageneration,
        )


def generation_of(status: os.stat_result) -> int:
    """A number that changes whenever the file does.

    It includes the change time, since a copy may keep both size and date and must still count as new.
    """
    return (status.st_mtime_ns * 1_000_003 + status.st_ctime_ns * 10_007 + status.st_size) % (2**53 - 111) + 1


def _created(status: os.stat_result) -> float:
    return max(status.st_mtime, status.st_ctime)


def _file_status(path: str) -> os.stat_result | None:
    """Returns None unless there is a plain file at the path."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def _object_at(name: str, path: str, row: Row | None) -> LocalObject | None:
    if (status := _file_status(path)) is None:
        return None
    generation = generation_of(status)
    recorded = row.properties if row and row.generation == generation else {}
    properties = {key: value for key, value in recorded.items() if key in _PROPERTIES and value}
    return LocalObject(name, path, generation, status.st_size, _created(status), properties)


class FolderStore:
    def __init__(self, root: Path) -> None:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.root = root
        self.work_folder = root.resolve() / names.WORK_FOLDER  # no bucket can have this name
        for folder in (self.work_folder, self.work_folder / "aside", self.work_folder / "uploads"):
            folder.mkdir(mode=0o700, exist_ok=True)
        self._index = Index(self.work_folder / "index.sqlite")
        self._buckets: dict[str, str] = {}
        self.passed_over: set[str] = set()  # the links and misnamed files that listings have met
        self._placing = self.work_folder / "placing.json"
        self._indexed_note = b""  # the last of our own notes that the index is known to agree with
        if self._placing.exists():
            with self._exclusively():
                pass

    def close(self) -> None:
        self._index.close()

    def _folder(self, bucket: str) -> str:
        if bucket not in self._buckets:
            self._buckets[bucket] = os.path.realpath(self.work_folder.parent / bucket)
        return self._buckets[bucket]

    def _path(self, bucket: str, name: str) -> str | None:
        """Where the object lies in its bucket's folder, or None if its name cannot be a path there."""
        if _NO_PATH.search(name):
            return None
        path = self._folder(bucket)
        for part in name.split("/"):
            if os.path.islink(path := path + os.sep + part):
                return None
        return path

    def _path_aside(self, bucket: str, name: str) -> str:
        return str(self.work_folder / "aside" / hashlib.sha256(f"{bucket}/{name}".encode()).hexdigest())

    def find(self, bucket: str, name: str) -> LocalObject | None:
        with self._index.unchanged():
            row = self._index.between(bucket, name, name).get(name)
            path = self._path(bucket, name)
            if found := _object_at(name, path, row) if path else None:
                return found
            return _object_at(name, self._path_aside(bucket, name), row) if row and row.aside else None

    def objects(
        self, bucket: str, prefix: str, shallow: bool = False, start: str = ""
    ) -> Iterator[LocalObject]:
        """Lists objects by name. `shallow` gives only the first of each subfolder, to show that it exists."""
        files = self._files(bucket, prefix, shallow, start)
        for batch in in_pages(files, 1 if shallow else _BATCH):
            with self._index.unchanged():
                rows = self._index.between(bucket, batch[0][0], batch[-1][0])
                found = [_object_at(name, path, rows.get(name)) for name, path in batch]
            yield from filter(None, found)

    def list_briefly(
        self, bucket: str, prefix: str, start: str = "", end: str = ""
    ) -> Iterator[ListedObject]:
        for name, path in self._files(bucket, prefix, False, start):
            if end and name >= end:
                return
            if status := _file_status(path):
                yield name, generation_of(status), _created(status)

    def list_metadata(self, bucket: str, prefix: str, key: str) -> Iterator[tuple[str, str | None]]:
        files = self._files(bucket, prefix, False, "")
        for batch in in_pages(files, _BATCH):
            with self._index.unchanged():
                values = self._index.metadata_between(bucket, batch[0][0], batch[-1][0], key)
                found = [
                    (name, values.get((name, generation_of(status))))
                    for name, path in batch
                    if (status := _file_status(path))
                ]
            yield from found

    def _files(self, bucket: str, prefix: str, shallow: bool, start: str) -> Iterator[tuple[str, str]]:
        """The name and the path of each object from `start` on, by name."""
        folder = prefix[: prefix.rfind("/") + 1]
        top = self._path(bucket, folder[:-1]) if folder else self._folder(bucket)
        files = self._walk(top, folder, prefix[len(folder) :], shallow, start) if top else iter(())
        hidden = [
            (name, self._path_aside(bucket, name))
            for name in self._index.names_aside(bucket, prefix)
            if name >= start and not self._is_file(bucket, name)
        ]
        return iter(heapq.merge(files, hidden)) if hidden else files

    def _is_file(self, bucket: str, name: str) -> bool:
        return os.path.isfile(self._path(bucket, name) or "")

    def _walk(
        self, top: str, folder: str, prefix: str, shallow: bool, start: str
    ) -> Iterator[tuple[str, str]]:
        paths = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(top) as entries:
            for entry in entries:
                name = entry.name
                if (
                    (prefix and not name.startswith(prefix))
                    or name in _LITTER
                    or name.startswith(_LOCK_FILES)
                ):
                    continue
                if entry.is_symlink() or (not name.isprintable() and _ILLEGAL_IN_NAME.search(name)):
                    self.passed_over.add(entry.path)
                else:
                    paths[f"{folder}{name}/" if entry.is_dir() else folder + name] = entry.path
        for name in sorted(paths):
            if name[-1] != "/":
                if name >= start:
                    yield name, paths[name]
            elif name >= start or start.startswith(name):
                yield from islice(self._walk(paths[name], name, "", False, start), 1 if shallow else None)

    def new_upload(self) -> Path:
        return self.work_folder / "uploads" / uuid.uuid4().hex

    def commit(
        self,
        bucket: str,
        name: str,
        upload: Path,
        properties: dict[str, Any],
        if_generation: int | None = None,
    ) -> LocalObject:
        """The upload becomes the object in one step, unless the live one has another generation."""
        try:
            os.utime(upload, ns=(time.time_ns(),) * 2)  # the file system's own clock may tick too seldom
            note = json.dumps([bucket, name, upload.stat().st_mtime_ns, properties]).encode()
            with self._exclusively():
                self._require_generation(bucket, name, if_generation)
                # In place, since a new file is slow to make, and emptying one makes ext4 wait for the disk.
                with open(os.open(self._placing, os.O_WRONLY | os.O_CREAT, 0o666), "wb", 0) as stream:
                    stream.truncate(stream.write(note))
                path = self._move_into_place(upload, self._path(bucket, name))
                is_aside = path is None
                if is_aside:
                    os.replace(upload, self._path_aside(bucket, name))
                placed = _object_at(name, path or self._path_aside(bucket, name), None)
                assert placed
                self._index.put(bucket, name, placed.generation, is_aside, properties)
            self._indexed_note = note
            return placed._replace(properties=properties)
        finally:
            upload.unlink(missing_ok=True)

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        """Keeps out every other writer, and first mends what one that was killed has left.

        A file is placed before the index can say so. Until the next write, a note tells what it is to say.
        """
        with self._index.exclusively():
            with suppress(FileNotFoundError, ValueError):
                if (note := self._placing.read_bytes()) != self._indexed_note:
                    self._mend_index(*json.loads(note))
            yield

    def _mend_index(self, bucket: str, name: str, modified: int, properties: dict[str, Any]) -> None:
        row = self._index.between(bucket, name, name).get(name)
        for path, is_aside in ((self._path(bucket, name), False), (self._path_aside(bucket, name), True)):
            status = _file_status(path or "")
            is_noted = status and status.st_mtime_ns == modified
            if status and is_noted and (not row or row.generation != generation_of(status)):
                self._index.put(bucket, name, generation_of(status), is_aside, properties)

    def _move_into_place(self, upload: Path, path: str | None) -> str | None:
        """Moves the upload to the path and returns that, or returns None if something is in the way."""
        if path is None or os.path.isdir(path):
            return None
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.replace(upload, path)
        except OSError as error:
            if error.errno not in _IN_THE_WAY:
                raise
            return None
        return path

    def _require_generation(self, bucket: str, name: str, generation: int | None) -> None:
        if generation is not None:
            live = self.find(bucket, name)
            if generation != (live.generation if live else 0):
                raise changed_error(bucket, name)

    def _same_generation(self, bucket: str, found: StoredObject) -> LocalObject:
        live = self.find(bucket, found.name)
        if live is None or live.generation != found.generation:
            raise changed_error(bucket, found.name)
        return live

    def update(self, bucket: str, found: StoredObject, properties: Properties) -> StoredObject:
        live = self._same_generation(bucket, found)
        updated = {key: live.properties[key] for key in CHECKSUMS if key in live.properties} | {**properties}
        updated["metageneration"] = live.stored().metageneration + 1
        is_aside = live.path == self._path_aside(bucket, live.name)
        self._index.put(bucket, live.name, live.generation, is_aside, updated)
        return live._replace(properties=updated).stored()

    def delete(self, bucket: str, name: str, if_generation: int | None = None) -> None:
        with self._exclusively():
            if live := self.find(bucket, name):
                self._require_generation(bucket, name, if_generation)
                os.unlink(live.path)
            self._index.remove(bucket, name)

    def generations(self, bucket: str, prefix: str) -> Iterator[StoredObject]:
        return self.list(bucket, prefix)

    def delete_generation(self, bucket: str, name: str, generation: int) -> None:
        with suppress(ConflictError):
            self.delete(bucket, name, generation)

    def browse(
        self, bucket: str, prefix: str, shallow: bool, page_size: int, start: str = ""
    ) -> Iterator[StoredObject]:
        return map(LocalObject.stored, self.objects(bucket, prefix, shallow, start))

    def chunks(self, bucket: str, found: StoredObject, start: int, stop: int) -> Iterator[bytes]:
        with suppress(FileNotFoundError), open(self._same_generation(bucket, found).path, "rb") as stream:
            stream.seek(start)
            while start < stop:
                chunk = stream.read(min(stop - start, limits.MIB))
                # Any program can write to the file while we read it.
                if not chunk or generation_of(os.fstat(stream.fileno())) != found.generation:
                    break
                start += len(chunk)
                yield chunk
        if start < stop:
            raise changed_error(bucket, found.name)

    def _write_chunks(
        self,
        bucket: str,
        name: str,
        chunks: Iterable[bytes],
        properties: Properties,
        if_generation: int | None,
    ) -> StoredObject:
        upload = self.new_upload()
        try:
            with upload.open("wb") as stream:
                stream.writelines(chunks)
            return self.commit(bucket, name, upload, dict(properties), if_generation).stored()
        finally:
            upload.unlink(missing_ok=True)

    def insert(
        self, bucket: str, name: str, content: bytes, properties: Properties, if_generation: int | None = None
    ) -> StoredObject:
        return self._write_chunks(bucket, name, [content], properties, if_generation)

    def copy(
        self,
        from_bucket: str,
        original: StoredObject,
        bucket: str,
        name: str,
        properties: Properties,
        if_generation: int | None = None,
    ) -> StoredObject:
        chunks = self.chunks(from_bucket, original, 0, original.size)
        return self._write_chunks(bucket, name, chunks, properties, if_generation)

    def compose(self, bucket: str, name: str, parts: Sequence[StoredObject]) -> StoredObject:
        chunks = (chunk for part in parts for chunk in self.chunks(bucket, part, 0, part.size))
        return self._write_chunks(bucket, name, chunks, {}, None)

    def list(self, bucket: str, prefix: str) -> Iterator[StoredObject]:
        return map(LocalObject.stored, self.objects(bucket, prefix))

    def stat(self, bucket: str, name: str) -> StoredObject | None:
        found = self.find(bucket, name)
        return found.stored() if found else None

    def read(self, bucket: str, name: str) -> bytes | None:
        found = self.find(bucket, name)
        return Path(found.path).read_bytes() if found else None

    def write(
        self,
        bucket: str,
        name: str,
        content: bytes,
        if_generation: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> bool:
        try:
            self.insert(bucket, name, content, {"metadata": metadata}, if_generation)
        except ConflictError:
            return False
        return True
