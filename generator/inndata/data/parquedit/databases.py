"""Queries, small writes and locks in the catalogue's database, beside those that DuckLake makes itself."""

import getpass
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from enum import Enum
from typing import Any
from zlib import crc32

import duckdb
import filelock
import psycopg

from inndata.data.parquedit import limits, sql
from inndata.data.parquedit.errors import ConflictError

Rows = list[tuple[Any, ...]]


class Lock(Enum):
    """A lock ends with its process. Whoever needs both takes LAKE first.

    No edit depends on them: the database refuses a commit that did not see the one before it.
    """

    LAKE = 0  # for writing to DuckLake
    JOURNAL = 1  # keeps other editors from adding to the journal


def _lock_timeout_error() -> ConflictError:
    return ConflictError(
        f"Another writer has kept the catalogue for {limits.LOCK_SECONDS} seconds.",
        "Nothing was changed. Try again when it has finished.",
    )


class Database(ABC):
    """All SQL is in the database's own dialect. Errors are DuckDB's, as those of DuckLake's queries are."""

    login: str

    @abstractmethod
    def query(self, query: str) -> Rows:
        """SQLite gives numbers as text."""

    @abstractmethod
    def insert(self, table: str, values: str, unless_locked: Lock | None) -> None:
        """Adds one row durably. It waits while someone holds the lock `unless_locked`."""

    @abstractmethod
    def run_script(self, statements: Iterable[str]) -> None:
        """Runs them as one transaction in the catalogue's schema."""

    @abstractmethod
    def lock(self, lock: Lock, seconds: float) -> AbstractContextManager[None]:
        """Raises ConflictError if another holds the lock for longer than `seconds`."""

    @abstractmethod
    def erase_free_space(self) -> None:
        """Leaves no cell value behind in the space that deleted rows had."""

    @abstractmethod
    def close(self) -> None: ...


class Sqlite(Database):
    """Goes through DuckDB, since two copies of SQLite in one process would release each other's locks."""

    def __init__(self, path: str, duck: duckdb.DuckDBPyConnection, attached_as: str) -> None:
        self._path, self._duck, self._attached_as = path, duck, attached_as
        self.login = getpass.getuser()

    def query(self, query: str) -> Rows:
        return self._duck.execute(
            f"FROM sqlite_query({sql.literal(self._attached_as)}, {sql.literal(query)})"
        ).fetchall()

    def insert(self, table: str, values: str, unless_locked: Lock | None) -> None:
        with self.lock(unless_locked, limits.LOCK_SECONDS) if unless_locked else nullcontext():
            self._duck.execute(f"INSERT INTO {sql.name(self._attached_as)}.{table} VALUES ({values})")

    def run_script(self, statements: Iterable[str]) -> None:
        self._run_in_child(";".join(["BEGIN IMMEDIATE", *statements, "COMMIT"]))

    def _run_in_child(self, script: str) -> None:
        """For what DuckDB cannot pass on."""
        program = (
            "import sqlite3, sys; "
            "sqlite3.connect(sys.argv[1], 60).executescript(sys.stdin.buffer.read().decode())"
        )
        command = [sys.executable, "-I", "-S", "-c", program, self._path]
        done = subprocess.run(command, input=script.encode(), capture_output=True)
        if done.returncode:
            raise duckdb.IOException(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])

    @contextmanager
    def lock(self, lock: Lock, seconds: float) -> Iterator[None]:
        suffix = {Lock.LAKE: "lock", Lock.JOURNAL: "journal.lock"}[lock]
        file = filelock.FileLock(f"{self._path}.{suffix}", mode=0o600)
        try:
            held = file.acquire(seconds, poll_interval=0.005)
        except filelock.Timeout:
            raise _lock_timeout_error() from None
        with held:
            yield

    def erase_free_space(self) -> None:
        self._run_in_child("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """DuckDB keeps the file open only during a transaction."""


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.LockNotAvailable:
        raise _lock_timeout_error() from None
    except psycopg.Error as error:
        raise duckdb.IOException(error.diag.message_primary or str(error)) from None


class Postgres(Database):
    """Every call starts with a query. It is one round trip with psycopg, and three through DuckDB."""

    def __init__(self, address: str, schema: str) -> None:
        self._address, self._schema = address, schema
        self._lock_holder: psycopg.Connection | None = None
        with _translating_errors():
            self._client = self._connect()
        self.login = self.query("SELECT session_user::text")[0][0]

    def _connect(self) -> psycopg.Connection:
        return psycopg.connect(self._address, autocommit=True, client_encoding="utf8")

    def query(self, query: str) -> Rows:
        with _translating_errors():
            try:
                return self._client.execute(query.encode()).fetchall()
            except psycopg.Error:
                if not self._client.closed:
                    raise
            self._client = self._connect()  # a notebook stays open for longer than a connection lasts
            return self._client.execute(query.encode()).fetchall()

    def _commit(self, statements: Iterable[str]) -> None:
        """Sends one message, which the server commits by itself. An editor who stalls holds up nobody."""
        with _translating_errors():
            self._client.execute(";".join(statements).encode())

    def insert(self, table: str, values: str, unless_locked: Lock | None) -> None:
        statements = []
        if unless_locked:
            statements = self._locking("pg_advisory_xact_lock_shared", unless_locked, limits.LOCK_SECONDS)
        self._commit([*statements, f"INSERT INTO {sql.name(self._schema)}.{table} VALUES ({values})"])

    def run_script(self, statements: Iterable[str]) -> None:
        self._commit([f"SET LOCAL search_path = {sql.name(self._schema)}", *statements])

    def _locking(self, function: str, lock: Lock, seconds: float) -> list[str]:
        key = crc32(self._schema.encode()) + (lock.value << 32)
        milliseconds = max(1, round(seconds * 1000))  # 0 would mean for ever
        return [f"SET LOCAL lock_timeout = {milliseconds}", f"SELECT {function}({key})"]

    @contextmanager
    def lock(self, lock: Lock, seconds: float) -> Iterator[None]:
        """The first lock lasts as long as a connection of its own, and the second as long as a savepoint."""
        is_first = self._lock_holder is None
        # This timeout frees the others from a laptop that fell asleep with a lock.
        idle = f"SET LOCAL idle_in_transaction_session_timeout = {round(limits.LOCK_SECONDS * 1000)}"
        statements = ["BEGIN", idle] if is_first else ["SAVEPOINT second_lock"]
        statements += self._locking("pg_advisory_xact_lock", lock, seconds)
        with _translating_errors():
            holder = self._lock_holder = self._lock_holder or self._connect()
        try:
            with _translating_errors():
                holder.execute(";".join(statements).encode())
            yield
        finally:
            with suppress(psycopg.Error):  # a connection that has broken holds no lock
                holder.execute(b"ROLLBACK" if is_first else b"ROLLBACK TO second_lock")
            if is_first:
                self._lock_holder = None
                holder.close()

    def erase_free_space(self) -> None:
        """PostgreSQL holds no readable value, and its backups are not ours to change."""

    def close(self) -> None:
        self._client.close()
