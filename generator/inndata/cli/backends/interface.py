"""What a command may ask of a backend."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from inndata.cli.chosen_sources import ChosenSource
from inndata.contract.settings import ProcessorSettings
from inndata.state.events import Event
from inndata.state.logs import Entry
from inndata.state.period_states import Series, Sighting
from inndata.state.renaming import name_until_deployed
from inndata.state.status import FileStatus
from inndata.storage.store import Storage

if TYPE_CHECKING:
    import pyarrow as pa

Answer = TypeVar("Answer")
Work = Sequence[tuple[ChosenSource, Sequence[Event]]]


class LogFilter(NamedTuple):
    since: float
    least_severity: str
    file_name_part: str | None


class Backend(AbstractContextManager["Backend"]):
    """It opens nothing until it is asked for something, so a command can check its arguments first."""

    runs_working_tree: bool  # True if it runs the scripts as they are on disk, and not deployed ones
    option: str  # what a suggested command must add to use this backend

    @property
    @abstractmethod
    def store(self) -> Storage:
        """The buckets."""

    def for_each(
        self, ask: Callable[[ChosenSource], Answer], sources: Sequence[ChosenSource]
    ) -> list[Answer]:
        """Return each source's answer. A backend that must wait for storage asks about several at once."""
        return list(map(ask, sources))

    def stored_settings(self, chosen: ChosenSource) -> ProcessorSettings:
        """Return the settings that lead to the source's ledger, also if a rename is not yet deployed."""
        former = name_until_deployed(self.store, chosen.settings, chosen.slugs_in_repo)
        return replace(chosen.settings, source=former) if former else chosen.settings

    @abstractmethod
    def file_statuses(self, chosen: ChosenSource, must_list: bool = True) -> list[FileStatus]:
        """Say where each file stands. Unless `must_list` is set, the ledger alone is good enough."""

    @abstractmethod
    def deliveries_in_tables(self, chosen: ChosenSource, series: Series) -> set[Sighting] | None:
        """Say what a declared source's tables hold. Return None if that cannot be told."""

    @abstractmethod
    def current_script(self, chosen: ChosenSource) -> str | None:
        """Return the hash of the bundle that would run now, or None if none is deployed."""

    def rolled_back_to(self, chosen: ChosenSource) -> str | None:
        """Return the commit whose script runs, if a rollback holds."""
        return None

    @abstractmethod
    def log_streams(self, sources: Sequence[ChosenSource], wanted: LogFilter) -> list[Iterator[Entry]]:
        """Return the wanted entries as one or more streams, each with its newest entry first."""

    @abstractmethod
    def query(self, chosen: ChosenSource, sql: str) -> "pa.Table":
        """Run a query on the tables of an import."""

    @abstractmethod
    def product_bucket(self, chosen: ChosenSource) -> str:
        """Return the URL or the folder of the source's product bucket."""

    @abstractmethod
    def user(self) -> str:
        """Return the name of whoever runs the command, for the ledger."""

    @abstractmethod
    def check_trigger(self, sources: Sequence[ChosenSource], runs_every_file: bool) -> None:
        """Raise an error if these sources cannot be triggered, before any file is listed."""

    @abstractmethod
    def trigger(self, work: Work) -> bool:
        """Have the files processed. Return False if one is known to have failed."""
