"""Cloud Storage as DuckDB reads it. Loaded only for a gs:// path."""

import re
from functools import lru_cache
from io import BytesIO
from typing import Any

from gcsfs.core import GCSFileSystem

_WRITTEN_ONCE = re.compile(r".*/ducklake-[0-9a-f-]{36}(-delete)?\.parquet")
_SMALL_FILE_BYTES = 256 * 1024
_SMALL_FILES_KEPT = 256
_METADATA_KEPT = 10_000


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
        name = self._strip_protocol(path)
        if not _WRITTEN_ONCE.fullmatch(name):
            return super().info(path, **options)
        if not (found := self._metadata.get(name)):
            if len(self._metadata) >= _METADATA_KEPT:
                self._metadata.clear()
            found = self._metadata[name] = super().info(path)
        return found

    def size(self, path: str) -> int:
        return int(self.info(path)["size"])

    def isdir(self, path: str) -> bool:
        if path not in self._folders and super().isdir(path):
            self._folders.add(path)
        return path in self._folders

    def mkdir(self, path: str, **options: Any) -> None:
        """A bucket's folders need no making."""
        self._folders.add(path)

    def open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode == "rb" and _WRITTEN_ONCE.fullmatch(path) and self.size(path) <= _SMALL_FILE_BYTES:
            return BytesIO(self._content(path))
        return super().open(path, mode, **options)
