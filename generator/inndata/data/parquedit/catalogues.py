"""Where a catalogue and its data files are, and what differs between SQLite and PostgreSQL."""

import getpass
import os
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from zlib import crc32

import duckdb
import filelock

from inndata.data.parquedit import ducklake, limits, sql
from inndata.data.parquedit.errors import ConflictError, ParqueditError

Duck = duckdb.DuckDBPyConnection
LOG_SCHEMA = "edit_logs"
VARIABLE = "INNDATA_PARQUEDIT_{}"


def _lock_timeout_error() -> ConflictError:
    return ConflictError(
        f"Another writer has kept the catalogue for {limits.LOCK_SECONDS} seconds.",
        "Nothing was changed. Try again when it has finished.",
    )


class Catalogue(ABC):
    kind: str  # as DuckDB names the database
    inlined_rows: int  # a write of up to this many rows waits in the catalogue until it is flushed
    address: str
    address_in_messages: str  # without a password
    settings: tuple[str, ...] = ()  # for DuckDB
    options = ""  # more of them, for ATTACH
    columns_query: str  # for the name of each column in the catalogue, with its table's
    data_path: str
    alias = "parquedit"
    schema = "main"
    remedy: str  # for when it cannot be reached

    @abstractmethod
    def log_in(self, duck: Duck) -> str:
        """Gets ready for locking, and returns who is logged in."""

    @abstractmethod
    def lock(self, duck: Duck) -> AbstractContextManager[None]:
        """Makes writers take turns. The lock ends with its process. See also Connection.commit."""

    @abstractmethod
    def hide_values(self, duck: Duck) -> None:
        """Keeps cell values from those who may not read the files. It runs once, under the lock."""

    @abstractmethod
    def erase_free_space(self) -> None:
        """Leaves no cell value behind in the space that deleted rows had."""


class LocalCatalogue(Catalogue):
    """Laid out as by ssb-parquedit. It lies beside the data and is as private, so it may hold rows."""

    kind = "sqlite"
    inlined_rows = limits.INLINED_ROWS
    columns_query = (
        "SELECT t.name, c.name AS c FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    )
    settings = ("sqlite_disable_multithreaded_scans = true",)  # its tables are small
    options = ", OVERRIDE_DATA_PATH true, META_JOURNAL_MODE 'WAL'"  # the folder may have been moved

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in str(path):
            raise ParqueditError(f"{path} is no folder on this machine.", "For a bucket, use ParquEdit().")
        self.folder = Path(path).expanduser().resolve()
        self.address = self.address_in_messages = str(self.folder / "catalog.db")
        self.data_path = f"{self.folder / 'data'}{os.sep}"
        self.remedy = f"Check that you may write in {self.folder}, and that its catalog.db is Parquedit's."

    def log_in(self, duck: Duck) -> str:
        # The folder may be the user's whole workspace, so only what is made here is made private.
        data = Path(self.data_path)
        for folder in (self.folder, data, data / "main", data / LOG_SCHEMA):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            Path(self.address).touch(mode=0o600, exist_ok=False)
        return getpass.getuser()

    @contextmanager
    def lock(self, duck: Duck) -> Iterator[None]:
        lock = filelock.FileLock(f"{self.address}.lock", mode=0o600)
        try:
            held = lock.acquire(limits.LOCK_SECONDS, poll_interval=0.005)
        except filelock.Timeout:
            raise _lock_timeout_error() from None
        with held:
            yield

    def hide_values(self, duck: Duck) -> None:
        """The permissions of catalog.db do that."""

    def erase_free_space(self) -> None:
        # In another process, since two copies of SQLite in one would release each other's locks.
        script = "import sqlite3, sys; sqlite3.connect(sys.argv[1], 60).executescript(sys.argv[2])"
        statements = "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"
        subprocess.run([sys.executable, "-I", "-c", script, self.address, statements], check=True)


class SharedCatalogue(Catalogue):
    """PostgreSQL lies outside the bucket and its rules, so it gets no cell values unless the user says so."""

    kind = "postgres"
    address_in_messages = "its address"
    _DIRECT = "__parquedit_postgres"

    def __init__(self, address: str, data_path: str, schema: str, alias: str = Catalogue.alias) -> None:
        self.address, self.schema, self.alias = address, schema, alias
        self.data_path = f"{data_path.rstrip('/')}/"
        self.columns_query = (
            "SELECT table_name::text, column_name::text FROM information_schema.columns "
            f"WHERE table_schema = {sql.literal(schema)}"
        )
        inline = os.environ.get(VARIABLE.format("INLINE")) or "off"
        if inline not in ("on", "off"):
            raise ParqueditError(f"{VARIABLE.format('INLINE')} is {inline!r:.80}.", "Set it to on or off.")
        self.inlined_rows = limits.INLINED_ROWS if inline == "on" else 0
        instance = os.environ.get(VARIABLE.format("INSTANCE"))
        self.remedy = (
            f"Keep `cloud-sql-proxy --auto-iam-authn {instance}` running, with your address in PGUSER."
            if instance
            else f"Check that PostgreSQL is running where {VARIABLE.format('CATALOG')} says, and lets you in."
        )

    def _execute(self, duck: Duck, statements: str) -> None:
        duck.execute(f"CALL postgres_execute('{self._DIRECT}', {sql.literal(statements)})")

    def log_in(self, duck: Duck) -> str:
        options = f"TYPE postgres, SCHEMA {sql.literal(self.schema)}"
        duck.execute(f"ATTACH {sql.literal(self.address)} AS {self._DIRECT} ({options})")
        query = f"FROM postgres_query('{self._DIRECT}', 'SELECT session_user::text')"
        return str(duck.execute(query).fetchall()[0][0])

    @contextmanager
    def lock(self, duck: Duck) -> Iterator[None]:
        wait = limits.LOCK_SECONDS * 1000
        with duck.cursor() as holder:  # closing it ends the transaction, and with it the lock
            holder.begin()
            try:
                self._execute(
                    holder,
                    # The second timeout frees the others from a laptop that fell asleep in mid-edit.
                    f"SET LOCAL lock_timeout = {wait};"
                    f"SET LOCAL idle_in_transaction_session_timeout = {wait};"
                    f"SELECT pg_advisory_xact_lock({crc32(self.schema.encode())})",
                )
            except duckdb.Error as error:
                if "lock timeout" in str(error):
                    raise _lock_timeout_error() from None
                raise
            yield

    def hide_values(self, duck: Duck) -> None:
        self._execute(duck, ";".join(ducklake.statements_to_hide_values(sql.name(self.schema))))

    def erase_free_space(self) -> None:
        """Rows that waited here went with their table, and its backups are not ours to change."""


def shared_catalogue(config: Mapping[str, str] | None) -> SharedCatalogue:
    """Finds the catalogue from ssb-parquedit's `config`, or else from the environment."""
    if config is None:
        address, data_path = (os.environ.get(VARIABLE.format(part)) for part in ("CATALOG", "DATA"))
        if not (address and data_path):
            raise ParqueditError(
                f"The variable {VARIABLE.format('DATA' if address else 'CATALOG')} is not set.",
                "See 'A shared catalogue' in docs/parquedit.md, or use ParquEdit.local(path).",
            )
        return SharedCatalogue(address, data_path, os.environ.get(VARIABLE.format("SCHEMA"), "parquedit"))
    if missing := [
        key for key in ("dbname", "dbuser", "data_path", "metadata_schema") if not config.get(key)
    ]:
        raise ParqueditError(f"`config` lacks {', '.join(missing)}.", "Add that, or leave `config` out.")
    parts = {"host": "localhost", "port": config.get("port_number") or 5432}
    parts |= {"dbname": config["dbname"], "user": config["dbuser"]}
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'"})
    address = " ".join(f"{key}='{str(value).translate(escapes)}'" for key, value in parts.items())
    alias = config.get("catalog_name") or Catalogue.alias
    return SharedCatalogue(address, config["data_path"], config["metadata_schema"], alias)
