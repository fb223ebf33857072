"""What a folder cannot hold about its objects: their metadata and checksums."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from inndata.contract.errors import NewerFormatError

FORMAT = 1

# The column `facts` holds an object's properties, as JSON.
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS objects (
    bucket TEXT, name TEXT, generation INTEGER, aside INTEGER, facts TEXT, PRIMARY KEY (bucket, name)
);
CREATE INDEX IF NOT EXISTS objects_aside ON objects (bucket, name) WHERE aside;
PRAGMA user_version = {FORMAT};
"""
_LAST_CHARACTER = "\U0010ffff"


class Row(NamedTuple):
    generation: int  # the properties hold only while the file is still this one
    aside: bool  # its name cannot be a path, so it is kept elsewhere
    properties_json: str

    @property
    def properties(self) -> dict[str, Any]:
        return dict(json.loads(self.properties_json))


class Index:
    def __init__(self, file: Path) -> None:
        self._lock = threading.RLock()
        self._database = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
        # The objects themselves are plain files, so a power cut may lose only what is said about them.
        self._database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST;")
        version = self._query("PRAGMA user_version")[0][0]
        if version > FORMAT:
            raise NewerFormatError(str(file), version)
        if not version:
            self._database.executescript(_SCHEMA)

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()

    def unchanged(self) -> AbstractContextManager[bool]:
        """Keeps out this process's writers, so that a row and its file are read in the same generation."""
        return self._lock

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keeps out every other writer, in this process and in others."""
        with self._lock, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def between(self, bucket: str, first: str, last: str) -> dict[str, Row]:
        """The rows of the names from `first` to `last`, both included."""
        statement = (
            "SELECT name, generation, aside, facts FROM objects WHERE bucket = ? AND name BETWEEN ? AND ?"
        )
        return {name: Row(*rest) for name, *rest in self._query(statement, bucket, first, last)}

    def metadata_between(self, bucket: str, first: str, last: str, key: str) -> dict[tuple[str, int], str]:
        """One value of the metadata of the same objects, by name and generation."""
        statement = (
            "SELECT name, generation, json_extract(facts, ?) FROM objects "
            "WHERE bucket = ? AND name BETWEEN ? AND ?"
        )
        rows = self._query(statement, f"$.metadata.{key}", bucket, first, last)
        return {(name, generation): value for name, generation, value in rows}

    def names_aside(self, bucket: str, prefix: str) -> list[str]:
        statement = (
            "SELECT name FROM objects INDEXED BY objects_aside "
            "WHERE aside AND bucket = ? AND name BETWEEN ? AND ? ORDER BY name"
        )
        return [name for (name,) in self._query(statement, bucket, prefix, prefix + _LAST_CHARACTER)]

    def put(self, bucket: str, name: str, generation: int, aside: bool, properties: dict[str, Any]) -> None:
        self._query(
            "REPLACE INTO objects VALUES (?, ?, ?, ?, ?)",
            bucket,
            name,
            generation,
            aside,
            json.dumps(properties),
        )

    def remove(self, bucket: str, name: str) -> None:
        self._query("DELETE FROM objects WHERE bucket = ? AND name = ?", bucket, name)

    def close(self) -> None:
        self._database.close()
