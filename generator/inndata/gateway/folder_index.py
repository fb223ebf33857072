"""What a folder cannot hold about its objects: metadata, checksums, and which input wrote them."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from inndata.contract.errors import NewerFormatError

FORMAT = 1

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS objects (
    bucket TEXT, name TEXT, generation INTEGER, aside INTEGER, facts TEXT, PRIMARY KEY (bucket, name)
);
CREATE INDEX IF NOT EXISTS objects_aside ON objects (bucket, name) WHERE aside;
PRAGMA user_version = {FORMAT};
"""
_LAST = "\U0010ffff"


class Row(NamedTuple):
    generation: int  # the facts hold only while the file is still this one
    aside: bool  # its name cannot be a path, so it is kept elsewhere
    text: str

    @property
    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = json.loads(self.text)
        return facts


class Index:
    def __init__(self, file: Path) -> None:
        self._lock = threading.RLock()
        self._database = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
        # The files are what counts, so this need not wait for the disk.
        self._database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = TRUNCATE;")
        version = self._query("PRAGMA user_version")[0][0]
        if version > FORMAT:
            raise NewerFormatError(str(file), version)
        if not version:
            self._database.executescript(_SCHEMA)

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """Keeps out every other writer, in this process and in others."""
        with self._lock, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def between(self, bucket: str, first: str, last: str) -> dict[str, Row]:
        statement = (
            "SELECT name, generation, aside, facts FROM objects WHERE bucket = ? AND name BETWEEN ? AND ?"
        )
        return {name: Row(*rest) for name, *rest in self._query(statement, bucket, first, last)}

    def names_aside(self, bucket: str, prefix: str) -> list[str]:
        statement = (
            "SELECT name FROM objects INDEXED BY objects_aside "
            "WHERE aside AND bucket = ? AND name BETWEEN ? AND ? ORDER BY name"
        )
        return [name for (name,) in self._query(statement, bucket, prefix, prefix + _LAST)]

    def put(self, bucket: str, name: str, generation: int, aside: bool, facts: dict[str, Any]) -> None:
        self._query(
            "REPLACE INTO objects VALUES (?, ?, ?, ?, ?)", bucket, name, generation, aside, json.dumps(facts)
        )

    def remove(self, bucket: str, name: str) -> None:
        self._query("DELETE FROM objects WHERE bucket = ? AND name = ?", bucket, name)

    def close(self) -> None:
        self._database.close()
