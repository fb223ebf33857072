"""Where a declared table's versions and the records of its deliveries lie: in a bucket, or in a folder."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol, TypeVar

from inndata.contract import names
from inndata.data.files.access import is_url
from inndata.state.deliveries import DeliveryRecord, read_records, records_folder

_T = TypeVar("_T")


class TablePlace(Protocol):
    path: str  # the table's folder and name, within its bucket

    def names(self) -> Iterator[str]:
        """The names in the bucket that may be versions of the table."""

    def names_below(self) -> Iterator[str]:
        """The names at any depth below `path`, taken as a folder."""

    def url_of(self, name: str) -> str: ...

    def read_each(self, names: Sequence[str], decode: Callable[[str, bytes], _T]) -> list[_T]:
        """Gives each file's name and content to `decode`, and returns the results in the order of `names`."""

    def records(self, source: str) -> dict[str, DeliveryRecord]:
        """The records of a source's deliveries, by key."""


def table_place(path: str) -> TablePlace:
    return _InBucket(path) if is_url(path) else _InFolder(path)


class _InBucket:
    def __init__(self, url: str) -> None:
        from inndata.storage.cloud_storage import CloudStorage

        self._bucket, _, self.path = url.removeprefix("gs://").rstrip("/").partition("/")
        self._storage = CloudStorage()

    def names(self) -> Iterator[str]:
        for prefix in (f"{self.path}_p", f"{self.path}/"):
            yield from (name for name, _, _ in self._storage.list_briefly(self._bucket, prefix))

    def names_below(self) -> Iterator[str]:
        return (name for name, _, _ in self._storage.list_briefly(self._bucket, names.as_folder(self.path)))

    def url_of(self, name: str) -> str:
        return f"gs://{self._bucket}/{name}"

    def read_each(self, names: Sequence[str], decode: Callable[[str, bytes], _T]) -> list[_T]:
        def read_one(name: str) -> _T:
            return decode(name, self._storage.read(self._bucket, name) or b"")

        with ThreadPoolExecutor(32) as pool:  # most of the time is spent waiting
            return list(pool.map(read_one, names))

    def records(self, source: str) -> dict[str, DeliveryRecord]:
        return read_records(self._storage, self._bucket, source)


class _InFolder:
    """The nearest folder above it that has the records is the bucket. A copy of the files has none."""

    def __init__(self, path: str) -> None:
        table = Path(os.path.abspath(path))
        with_records = (folder for folder in table.parents if (folder / names.DELIVERIES_FOLDER).is_dir())
        self._root = next(with_records, table.parent)
        self.path = table.relative_to(self._root).as_posix()

    def names(self) -> Iterator[str]:
        for folder in (self.path[: self.path.rfind("/") + 1], f"{self.path}/"):
            yield from (folder + name for name in self._names_in(folder))

    def names_below(self) -> Iterator[str]:
        return (path.relative_to(self._root).as_posix() for path in (self._root / self.path).rglob("*"))

    def _names_in(self, folder: str) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return os.listdir(self._root / folder)
        return []

    def url_of(self, name: str) -> str:
        return os.path.join(self._root, name)

    def read_each(self, names: Sequence[str], decode: Callable[[str, bytes], _T]) -> list[_T]:
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda name: decode(name, self._read(name)), names))

    def _read(self, name: str) -> bytes:
        with open(self.url_of(name), "rb", buffering=0) as file:
            return file.read()

    def records(self, source: str) -> dict[str, DeliveryRecord]:
        folder = records_folder(source)
        return {
            name.removesuffix(".json"): DeliveryRecord.from_json(
                self._read(folder + name), self.url_of(folder + name)
            )
            for name in self._names_in(folder)
            if name.endswith(".json")
        }
