"""Cloud Storage as DuckDB reads it. Loaded only for a gs:// path."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from io import BytesIO
from typing import Any

from fsspec.spec import AbstractBufferedFile
from gcsfs.core import GCSFileSystem

_WRITTEN_ONCE = re.compile(r".*/ducklake-[0-9a-f-]{36}(-delete)?\.parquet")
_SMALL_FILE_BYTES = 256 * 1024
_SMALL_FILES_KEPT = 256
_METADATA_KEPT = 10_000
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


class Bucket(GCSFileSystem):  # type: ignore[misc]
    """DuckDB asks for the same sizes, times and small files again and again: 60 requests for one edit.

    DuckLake never changes a file that it has written, so each answer about one is good for ever.
    """

    cachable = False

    def __init__(self, **options: Any) -> None:
        # DuckDB knows which bytes it wants, so reading far ahead only wastes time.
        super().__init__(**options, use_listings_cache=False, cache_type="none")
        self._metadata: dict[str, Any] = {}
        self._folders: set[str] = set()
        self._content = lru_cache(_SMALL_FILES_KEPT)(self.cat_file)

    def info(self, path: str, **options: Any) -> Any:
        name = path.removeprefix("gs://")
        if not _WRITTEN_ONCE.fullmatch(name):
            return super().info(path, **options)
        if not (found := self._metadata.get(name)):
            if len(self._metadata) >= _METADATA_KEPT:
                self._metadata.clear()
            found = self._metadata[name] = super().info(path)
        return found

    def size(self, path: str) -> int:
        return int(self.info(path)["size"])

    def modified(self, path: str) -> datetime:
        """DuckDB reads a file anew for each query while it is only seconds old, in case it still changes."""
        moment: datetime = _LONG_AGO if _WRITTEN_ONCE.fullmatch(path) else super().modified(path)
        return moment

    def glob(self, path: str, **options: Any) -> Any:
        """DuckDB takes every path for a pattern."""
        name = path.removeprefix("gs://")
        return [name] if name in self._metadata else super().glob(path, **options)

    def isdir(self, path: str) -> bool:
        if path not in self._folders and super().isdir(path):
            self._folders.add(path)
        return path in self._folders

    def mkdir(self, path: str, **options: Any) -> None:
        """A bucket's folders need no making."""
        self._folders.add(path)

    def open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode != "rb" or not _WRITTEN_ONCE.fullmatch(path):
            return super().open(path, mode, **options)
        size = self.size(path)
        if size <= _SMALL_FILE_BYTES:
            return BytesIO(self._content(path))
        # DuckDB opens the file for each query, and mostly has its bytes already. This opens quicker.
        return AbstractBufferedFile(self, path, size=size, cache_type="none")
