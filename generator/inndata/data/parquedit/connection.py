"""DuckDB with one catalogue attached, and the one way in which anything is written to it."""

import os
import random
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from inndata.contract.errors import NewerFormatError
from inndata.data.files import is_url
from inndata.data.parquedit import ducklake, limits, sql
from inndata.data.parquedit.catalogues import Catalogue
from inndata.data.parquedit.errors import ConflictError, ParqueditError

Result = TypeVar("Result")

_CONFLICT = re.compile(
    r"database is locked|Transaction conflict|could not serialize access|deadlock detected|"
    + ducklake.SNAPSHOT_TAKEN
)
_NEWER = re.compile(r"catalog version is ([2-9]\S*|1\.[1-9]\S*),")
_USER_ERRORS = duckdb.DataError | duckdb.ProgrammingError  # such a message may quote any words at all
_INLINING = "ducklake_default_data_inlining_row_limit"
_SETTINGS = ("ducklake_max_retry_count = 0", "parquet_metadata_cache = true", f"{_INLINING} = 0")
_REMEDIES = (
    (FileNotFoundError, "Check the path."),
    (duckdb.ConstraintException, "Give that column a value."),
    (_USER_ERRORS, "Check the arguments. In SQL, text goes in 'single quotes'."),
    (duckdb.TransactionException, "If the connection broke, see whether it was saved before you try again."),
)


class Connection:
    raw: duckdb.DuckDBPyConnection
    converter: duckdb.DuckDBPyConnection  # for converting values: in UTC, and outside any transaction

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.is_closed = catalogue, False
        self.thread_lock = threading.RLock()  # a web application's threads may share one connection
        self.lake = sql.name(catalogue.alias)
        self.metadata_database = ducklake.metadata_database(catalogue.alias)
        self.metadata = f"{sql.name(self.metadata_database)}.{sql.name(catalogue.schema)}"
        self.tables: dict[str, tuple[Any, Any]] = {}  # descriptions, each with the state that it is of
        # What does not fit in memory would otherwise spill into the working folder, for all to read.
        self.scratch = tempfile.TemporaryDirectory(prefix="parquedit-")
        self.raw = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": self.scratch.name}
        )
        try:
            self._attach()
        except (duckdb.Error, OSError) as error:
            self.close()
            cause = self.cause(error)
            if newer := _NEWER.search(cause):
                raise NewerFormatError("The DuckLake catalogue", newer[1]) from None
            raise ParqueditError(f"The catalogue cannot be opened: {cause}.", catalogue.remedy) from None

    def _attach(self) -> None:
        catalogue = self.catalogue
        self._load("ducklake")
        self._load(f"{catalogue.kind}_scanner")
        for setting in (*_SETTINGS, *catalogue.settings):
            self.raw.execute(f"SET GLOBAL {setting}")
        self.converter = self.raw.cursor().execute("SET SESSION TimeZone = 'UTC'")
        self.enable_bucket_for(catalogue.data_path)
        self.login = catalogue.log_in(self.raw)
        options = (
            f"DATA_PATH {sql.literal(catalogue.data_path)}, METADATA_SCHEMA {sql.literal(catalogue.schema)}"
        )
        address = sql.literal(f"ducklake:{catalogue.kind}:{catalogue.address}")
        with self.locked():  # the first to come creates the catalogue
            self.raw.execute(
                f"ATTACH {address} AS {self.lake} ({options}{catalogue.options}); USE {self.lake}"
            )

    def _load(self, extension: str) -> None:
        """Loads it from its wheel, which needs no network. DuckDB checks its signature."""
        folder = resources.files(f"duckdb_extension_{extension}") / "extensions" / f"v{duckdb.__version__}"
        self.raw.execute(f"LOAD {sql.literal(str(folder / f'{extension}.duckdb_extension'))}")

    def enable_bucket_for(self, path: str) -> None:
        if is_url(path) and not self.raw.filesystem_is_registered("gs"):
            from inndata.data.parquedit.bucket import Bucket

            # DuckLake insists on httpfs, which cannot use a Google login. gcsfs does the work in its place.
            self._load("httpfs")
            self.raw.execute("SET disabled_filesystems = 'S3FileSystem'")
            self.raw.register_filesystem(Bucket())

    @contextmanager
    def scratch_file(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch.name) as folder:
            yield Path(folder) / "file"

    def close(self) -> None:
        with self.thread_lock:
            self.is_closed = True
            self.raw.close()
            self.scratch.cleanup()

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
        return os.environ.get("DAPLA_USER") or self.login

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.raw.execute(query).fetchall()

    def query_catalogue(self, query: str) -> list[tuple[Any, ...]]:
        """Puts a query to the catalogue's own database, where `{}` is its schema."""
        native = sql.literal(query.replace("{}", sql.name(self.catalogue.schema)))
        function = f"{self.catalogue.kind}_query({sql.literal(self.metadata_database)}, {native})"
        return self.converter.execute(f"FROM {function}").fetchall()

    def locked(self) -> AbstractContextManager[None]:
        return self.catalogue.lock(self.raw)

    @contextmanager
    def inlining(self, wanted: bool) -> Iterator[None]:
        """Lets small writes wait in the catalogue, if it is one that may hold rows."""
        self.converter.execute(f"SET GLOBAL {_INLINING} = {self.catalogue.inlined_rows if wanted else 0}")
        try:
            yield
        finally:
            self.converter.execute(f"SET GLOBAL {_INLINING} = 0")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self.raw.begin()
        try:
            yield
            self.raw.commit()
        except BaseException:
            with suppress(duckdb.Error):  # a failed commit has rolled back already
                self.raw.rollback()
            raise

    def write(self, work: Callable[[], Result]) -> Result:
        with self.locked():
            return self.commit(work)

    def commit_statements(self, statements: Iterable[str]) -> None:
        script = ";".join(statements)
        self.commit(lambda: self.raw.execute(script))

    def commit(self, work: Callable[[], Result]) -> Result:
        """Runs `work` in a transaction, and again if anyone has committed since it began.

        What `work` checked therefore still holds, even against a writer who ignores the lock.
        """
        for attempt in range(limits.COMMIT_ATTEMPTS):
            try:
                with self._transaction():
                    return work()
            except duckdb.Error as error:
                if isinstance(error, _USER_ERRORS) or not _CONFLICT.search(str(error)):
                    raise
            time.sleep(random.uniform(0, 0.005 * 2**attempt))
        raise ConflictError(
            f"Another writer got in the way {limits.COMMIT_ATTEMPTS} times running.",
            "Nothing was changed. Try again, and see if someone has a transaction open on a raw connection.",
        )
