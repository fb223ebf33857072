"""Where a catalogue and its data files are, and how SQL differs between SQLite and PostgreSQL."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from inndata.contract.gitignore import keep_out_of_git
from inndata.data.parquedit import lake_names, sql
from inndata.data.parquedit.databases import Database, Postgres, Sqlite
from inndata.data.parquedit.errors import ParqueditError

VARIABLE = "INNDATA_PARQUEDIT_{}"
CLIENT_NAME = "inndata-parquedit"  # tells the database that this session knows of the journal


def _view_for_other_clients(name: str, columns: Sequence[str], last: str, table: str, setting: str) -> str:
    selection = [f"snapshot_id AS {column}" for column in columns[:-1]] + [f"{last} AS {columns[-1]}"]
    return (
        f"CREATE VIEW {name} AS SELECT {', '.join(selection)} FROM {table} "
        f"WHERE current_setting('{setting}') <> '{CLIENT_NAME}'"
    )


class Catalogue(ABC):
    kind: str  # as DuckDB names the database
    address: str
    address_in_messages: str  # without a password
    data_path: str
    alias = "parquedit"
    schema = "main"
    remedy: str  # for when it cannot be reached
    settings: tuple[str, ...] = ()  # for DuckDB
    attach_options = ""
    has_one_writer: bool  # a transaction cannot write if another has written since it began

    # SQL in the database's own dialect.
    columns_query: str  # for the name of each column in the catalogue, with its table's
    views_query: str  # for the name of each view
    clock: str  # microseconds since 1970, or NULL where this machine's clock is the one to use
    time_type: str
    unused_column_type: str  # for a column that an INSERT without column names may leave out

    @abstractmethod
    def connect(self, duck: duckdb.DuckDBPyConnection) -> Database: ...

    @abstractmethod
    def trigger(
        self, name: str, table: str, condition: str, statements: Sequence[str], event: str = "INSERT"
    ) -> str:
        """SQL that has `statements` run after `event` for each row, called NEW, that meets `condition`."""

    @abstractmethod
    def fail_if(self, condition: str, message: str) -> str:
        """A statement for a trigger."""

    @abstractmethod
    def blanking_triggers(self, table: str, columns: Sequence[str]) -> str:
        """SQL that keeps these columns empty, whatever is written to them."""

    @abstractmethod
    def refusing_view(self, name: str, columns: Sequence[str], table: str, message: str) -> str:
        """SQL for an empty view. While `table` has rows, its last column fails for all but CLIENT_NAME."""


class LocalCatalogue(Catalogue):
    """SQLite in a folder, laid out as by ssb-parquedit."""

    kind = "sqlite"
    settings = ("sqlite_disable_multithreaded_scans = true",)  # its tables are small
    attach_options = ", OVERRIDE_DATA_PATH true, META_JOURNAL_MODE 'WAL'"  # the folder may have been moved
    has_one_writer = True
    columns_query = (
        "SELECT t.name, c.name AS c FROM (SELECT name FROM sqlite_master WHERE type = 'table') t, "
        "pragma_table_info(t.name) c"
    )
    views_query = "SELECT name FROM sqlite_master WHERE type = 'view'"
    clock = "NULL"
    time_type = "VARCHAR"
    unused_column_type = "BIGINT GENERATED ALWAYS AS (NULL) VIRTUAL"

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if "://" in str(path):
            raise ParqueditError(f"{path} is no folder on this machine.", "For a bucket, use ParquEdit().")
        self.folder = Path(path).expanduser().resolve()
        self.address = self.address_in_messages = str(self.folder / "catalog.db")
        self.data_path = f"{self.folder / 'data'}{os.sep}"
        self.remedy = f"Check that you may write in {self.folder}, and that its catalog.db is Parquedit's."

    def connect(self, duck: duckdb.DuckDBPyConnection) -> Database:
        # The folder may be the user's whole workspace, so only what is made here is made private.
        data = Path(self.data_path)
        for folder in (self.folder, data, data / "main", data / "edit_logs"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        keep_out_of_git(self.folder, ["data", "catalog.db*"])
        with suppress(FileExistsError):
            Path(self.address).touch(mode=0o600, exist_ok=False)
        return Sqlite(self.address, duck, lake_names.metadata_database(self.alias))

    def trigger(
        self, name: str, table: str, condition: str, statements: Sequence[str], event: str = "INSERT"
    ) -> str:
        body = "; ".join(statements)
        return f"CREATE TRIGGER {name} AFTER {event} ON {table} WHEN {condition} BEGIN {body}; END"

    def fail_if(self, condition: str, message: str) -> str:
        return f"SELECT RAISE(ABORT, {sql.literal(message)}) WHERE {condition}"

    def blanking_triggers(self, table: str, columns: Sequence[str]) -> str:
        blanks = ", ".join(f"{column} = NULL" for column in columns)
        return ";".join(
            f"CREATE TRIGGER IF NOT EXISTS inndata_no_values_{event}_{table} AFTER {event} ON {table} "
            f"BEGIN UPDATE {table} SET {blanks} WHERE rowid = NEW.rowid; END"
            for event in ("insert", "update")
        )

    def refusing_view(self, name: str, columns: Sequence[str], table: str, message: str) -> str:
        # DuckDB runs a SQLite view itself, so these are DuckDB's functions.
        failure = f"CASE WHEN snapshot_id < 0 THEN snapshot_id ELSE error({sql.literal(message)}) END"
        return _view_for_other_clients(name, columns, failure, table, "custom_user_agent")


class SharedCatalogue(Catalogue):
    """PostgreSQL. It lies outside the bucket and its rules, so it gets no readable cell values."""

    kind = "postgres"
    address_in_messages = "its address"
    has_one_writer = False
    clock = "CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS bigint)"
    time_type = "TIMESTAMPTZ"
    unused_column_type = "BIGINT"

    def __init__(self, address: str, data_path: str, schema: str, alias: str = Catalogue.alias) -> None:
        separator = " "
        if address.startswith(("postgres://", "postgresql://")):
            separator = "&" if "?" in address else "?"
        self.address = f"{address}{separator}application_name={CLIENT_NAME}"
        self.schema, self.alias = schema, alias
        self.data_path = f"{data_path.rstrip('/')}/"
        self.columns_query = (
            "SELECT table_name::text, column_name::text FROM information_schema.columns "
            "JOIN information_schema.tables USING (table_schema, table_name) "
            f"WHERE table_schema = {sql.literal(schema)} AND table_type = 'BASE TABLE'"
        )
        self.views_query = f"SELECT viewname::text FROM pg_views WHERE schemaname = {sql.literal(schema)}"
        instance = os.environ.get(VARIABLE.format("INSTANCE"))
        self.remedy = (
            f"Keep `cloud-sql-proxy --auto-iam-authn {instance}` running, with your address in PGUSER."
            if instance
            else f"Check that PostgreSQL is running where {VARIABLE.format('CATALOG')} says, and lets you in."
        )

    def connect(self, duck: duckdb.DuckDBPyConnection) -> Database:
        return Postgres(self.address, self.schema)

    def _function(self, signature: str, result: str, statements: Sequence[str], options: str = "") -> str:
        body = sql.literal(f"BEGIN {'; '.join(statements)}; END")
        return (
            f"CREATE OR REPLACE FUNCTION {signature} RETURNS {result} LANGUAGE plpgsql {options} "
            f"SET search_path FROM CURRENT AS {body}"
        )

    def trigger(
        self, name: str, table: str, condition: str, statements: Sequence[str], event: str = "INSERT"
    ) -> str:
        body = [f"IF {condition} THEN {'; '.join(statements)}; END IF", "RETURN NULL"]
        return (
            f"{self._function(f'{name}()', 'trigger', body)};"
            f"CREATE TRIGGER {name} AFTER {event} ON {table} FOR EACH ROW EXECUTE FUNCTION {name}()"
        )

    def fail_if(self, condition: str, message: str) -> str:
        return f"IF {condition} THEN RAISE {sql.literal(message)}; END IF"

    def blanking_triggers(self, table: str, columns: Sequence[str]) -> str:
        body = [*(f"NEW.{column} = NULL" for column in columns), "RETURN NEW"]
        return (
            f"{self._function('inndata_no_values()', 'trigger', body)};"
            f"CREATE OR REPLACE TRIGGER inndata_no_values BEFORE INSERT OR UPDATE ON {table} "
            "FOR EACH ROW EXECUTE FUNCTION inndata_no_values()"
        )

    def refusing_view(self, name: str, columns: Sequence[str], table: str, message: str) -> str:
        function = self._function(
            "inndata_refuse(bigint)", "bigint", [f"RAISE {sql.literal(message)}"], "STABLE"
        )
        view = _view_for_other_clients(
            name, columns, "inndata_refuse(snapshot_id)", table, "application_name"
        )
        return f"{function};{view}"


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
