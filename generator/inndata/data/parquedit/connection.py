"""DuckDB with one catalogue attached, and its locks, transactions and errors."""

import os
import random
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from inndata.contract.errors import NewerFormatError
from inndata.data.files.access import is_url
from inndata.data.parquedit import lake_names, limits, sql
from inndata.data.parquedit.catalogues import CLIENT_NAME, Catalogue
from inndata.data.parquedit.databases import Database, Lock
from inndata.data.parquedit.errors import ConflictError, ParqueditError
from inndata.data.parquedit.journal import ChangedRows, Journal

Result = TypeVar("Result")

_CONFLICT = re.compile(
    r"database is locked|Transaction conflict|could not serialize access|deadlock detected|"
    + lake_names.SNAPSHOT_TAKEN
)
_NEWER = re.compile(r"catalog version is ([2-9]\S*|1\.[1-9]\S*),")
_USER_ERRORS = duckdb.DataError | duckdb.ProgrammingError  # such a message may quote any words at all
_SETTINGS = ("ducklake_max_retry_count = 0", "parquet_metadata_cache = true")
_REMEDIES = (
    (FileNotFoundError, "Check the path."),
    (duckdb.ConstraintException, "Give that column a value."),
    (_USER_ERRORS, "Check the arguments. In SQL, text goes in 'single quotes'."),
    (duckdb.TransactionException, "If the connection broke, see whether it was saved before you try again."),
)


class FilesChangedError(duckdb.TransactionException):
    """A merge and an expiry have taken away a file that a query was about to read."""


def is_conflict(error: duckdb.Error) -> bool:
    """Whether another writer came first, so that trying again may help."""
    if isinstance(error, FilesChangedError):
        return True
    if str(error).startswith("Invalid Input Error: No snapshot found"):  # an import or an expiry removed it
        return True
    return not isinstance(error, _USER_ERRORS) and bool(_CONFLICT.search(str(error)))


class Connection:
    duck: duckdb.DuckDBPyConnection  # for Parquedit's own statements and transactions
    converter: duckdb.DuckDBPyConnection  # for values and the catalogue: in UTC, and outside any transaction
    session: duckdb.DuckDBPyConnection  # for users' SQL, which may name tables and what they have registered
    raw: duckdb.DuckDBPyConnection  # the session, as users get it
    database: Database
    journal: Journal

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.is_closed = catalogue, False
        self.thread_lock = threading.RLock()  # a web application's threads may share one connection
        self._raw_was_used = False
        self._raw_may_be_in_transaction = False
        self._lake_is_default = False  # in the session
        self.locks: set[Lock] = set()  # those that this connection holds
        self.lake = sql.name(catalogue.alias)
        self.metadata_database = lake_names.metadata_database(catalogue.alias)
        self.metadata = f"{sql.name(self.metadata_database)}.{sql.name(catalogue.schema)}"
        self.descriptions: Any = None  # what tables.py remembers
        self.overlays: dict[str, ChangedRows] = {}  # what overlay.py has loaded for each table
        # What does not fit in memory would otherwise spill into the working folder, for all to read.
        self.scratch = tempfile.TemporaryDirectory(prefix="parquedit-")
        self._resources = ExitStack()
        self._resources.callback(self.scratch.cleanup)
        self.duck = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "custom_user_agent": CLIENT_NAME,
                "temp_directory": self.scratch.name,
            }
        )
        try:
            self._open()
        except (duckdb.Error, OSError) as error:
            self.close()
            cause = self.cause(error)
            if newer := _NEWER.search(cause):
                raise NewerFormatError("The DuckLake catalogue", newer[1]) from None
            raise ParqueditError(f"The catalogue cannot be opened: {cause}.", catalogue.remedy) from None

    def _open(self) -> None:
        catalogue = self.catalogue
        self._load("ducklake")
        self._load(f"{catalogue.kind}_scanner")
        for setting in (*_SETTINGS, *catalogue.settings):
            self.duck.execute(f"SET GLOBAL {setting}")
        self.converter = self.duck.cursor().execute("SET SESSION TimeZone = 'UTC'")
        self.session = self.duck.cursor()
        self.enable_bucket_for(catalogue.data_path)
        self.database = catalogue.connect(self.converter)
        self._resources.callback(self.database.close)
        self.journal = Journal(catalogue, self.database, self.locks)
        try:
            self._attach(may_create=False)
        except duckdb.Error:
            with self.locked(Lock.LAKE):  # the first to come creates the catalogue
                self._attach(may_create=True)

    def _attach(self, may_create: bool) -> None:
        catalogue = self.catalogue
        address = sql.literal(f"ducklake:{catalogue.kind}:{catalogue.address}")
        self.duck.execute(
            f"ATTACH {address} AS {self.lake} (DATA_PATH {sql.literal(catalogue.data_path)}, "
            f"METADATA_SCHEMA {sql.literal(catalogue.schema)}, "
            f"CREATE_IF_NOT_EXISTS {may_create}, DATA_INLINING_ROW_LIMIT 0{catalogue.attach_options})"
        )

    def start_session(self) -> None:
        """Lets users' SQL name tables. DuckLake then reads and remembers them, so a migration comes first."""
        self._set_search_path(lake_is_default=self._raw_was_used)

    def _set_search_path(self, lake_is_default: bool) -> None:
        """While the lake comes first, DuckDB asks the catalogue about each function that a query calls."""
        path = f"{self.lake}.main" if lake_is_default else f"memory.main,system.main,{self.lake}.main"
        self.session.execute(f"SET search_path = {sql.literal(path)}")
        self._lake_is_default = lake_is_default

    def note_raw_use(self) -> None:
        """From the first use of `raw`, the session's search path is the user's."""
        if not self._raw_was_used:
            self._set_search_path(lake_is_default=True)
            self.duck.execute("SET GLOBAL python_scan_all_frames = true")  # see raw.py
        self._raw_was_used = self._raw_may_be_in_transaction = True

    def prepare_session(self, reads_tables: bool) -> None:
        """Call it before a query with a user's clause. `reads_tables` is whether the clause names a table."""
        if not self._raw_was_used and reads_tables != self._lake_is_default:
            self._set_search_path(lake_is_default=reads_tables)
        if self._raw_may_be_in_transaction:  # in which the session would not see later edits
            query = "SELECT current_transaction_id()"  # outside a transaction, each query gets a new one
            first, second = (self.session.execute(query).fetchall() for _ in range(2))
            if first == second:
                raise ParqueditError(
                    "A transaction is open on the raw connection, so the latest edits cannot be read.",
                    "End it with raw.commit() or raw.rollback().",
                )
            self._raw_may_be_in_transaction = False

    def attach_again(self) -> None:
        """Makes DuckLake forget what it remembers of the catalogue."""
        self.session.execute("USE memory")
        self.duck.execute(f"DETACH {self.lake}")
        self._attach(may_create=False)
        self.start_session()

    def _load(self, extension: str) -> None:
        """Loads it from its wheel, which needs no network. DuckDB checks its signature."""
        folder = resources.files(f"duckdb_extension_{extension}") / "extensions" / f"v{duckdb.__version__}"
        self.duck.execute(f"LOAD {sql.literal(str(folder / f'{extension}.duckdb_extension'))}")

    def enable_bucket_for(self, path: str) -> None:
        if is_url(path) and not self.duck.filesystem_is_registered("gs"):
            from inndata.data.parquedit.bucket import Bucket

            # DuckLake insists on httpfs, which cannot use a Google login. gcsfs does the work in its place.
            self._load("httpfs")
            self.duck.execute("SET disabled_filesystems = 'S3FileSystem'")
            self.duck.register_filesystem(Bucket())

    @contextmanager
    def scratch_file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch.name) as folder:
            yield Path(folder) / "file"

    def close(self) -> None:
        with self.thread_lock:
            self.is_closed = True
            self.duck.close()
            self._resources.close()

    def explain_error(self, what: str, error: Exception) -> ParqueditError:
        if isinstance(error, duckdb.FatalException | duckdb.InternalException):
            self.close()  # DuckDB refuses all further work, so the next call must connect anew
        otherwise = f"Check that you can reach the files. {self.catalogue.remedy}"
        remedy = next((text for kind, text in _REMEDIES if isinstance(error, kind)), otherwise)
        if "timestamp field" in str(error):
            remedy = "Write a time like '2026-09-01 12:00:00'."
        return ParqueditError(f"Could not {what}: {self.cause(error)}.", remedy)

    def cause(self, error: Exception) -> str:
        """The error's message without the catalogue's address, which may hold a password."""
        return sql.cause(str(error).replace(self.catalogue.address, self.catalogue.address_in_messages))

    @property
    def user(self) -> str:
        """On Dapla a whole group shares one login, and the variable names the person."""
        return os.environ.get("DAPLA_USER") or self.database.login

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.duck.execute(query).fetchall()

    def query_catalogue(self, query: str) -> list[tuple[Any, ...]]:
        """Puts a query to the catalogue's own database, where `{}` is its schema."""
        return self.database.query(query.replace("{}", sql.name(self.catalogue.schema)))

    @contextmanager
    def locked(self, lock: Lock, wait: bool = True) -> Iterator[None]:
        """Takes the lock, unless this connection holds it already."""
        if lock in self.locks:
            yield
            return
        with self.database.lock(lock, limits.LOCK_SECONDS if wait else 0):
            self.locks.add(lock)
            try:
                yield
            finally:
                self.locks.remove(lock)

    def locked_for_metadata(self) -> AbstractContextManager[None]:
        """Keeps editors out of the database, if it cannot take two writers."""
        return self.locked(Lock.JOURNAL) if self.catalogue.has_one_writer else nullcontext()

    def next_snapshot(self) -> int:
        """The id that the open transaction gets if it commits."""
        return int(self.rows(f"SELECT id + 1 FROM {self.lake}.current_snapshot()")[0][0])

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.duck.begin()
        try:
            yield
            self.duck.commit()
        except BaseException:
            with suppress(duckdb.Error):  # a failed commit has rolled back already
                self.duck.rollback()
            raise

    def commit_statements(self, statements: Iterable[str]) -> None:
        script = ";".join(statements)
        self.commit(lambda: self.duck.execute(script))

    def commit(self, work: Callable[[], Result]) -> Result:
        """Runs `work` in a transaction, and again if anyone has committed since it began.

        What `work` checked therefore still holds, even against a writer who ignores the locks.
        """

        def attempt() -> Result:
            with self.transaction():
                return work()

        return self.retry_on_conflict(attempt)

    def retry_on_conflict(self, attempt: Callable[[], Result]) -> Result:
        for number in range(limits.COMMIT_ATTEMPTS):
            try:
                return attempt()
            except duckdb.Error as error:
                if not is_conflict(error):
                    raise
            time.sleep(random.uniform(0, 0.005 * 2**number))
        raise ConflictError(
            f"Another writer got in the way {limits.COMMIT_ATTEMPTS} times running.",
            "Nothing was changed. Try again, and see if someone has a transaction open on a raw connection.",
        )
