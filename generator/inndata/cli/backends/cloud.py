"""The backend for an environment's Google project."""

import getpass
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import click

from inndata.cli.backends.interface import Answer, Backend, LogFilter, Work
from inndata.cli.chosen_sources import ChosenSource
from inndata.cloud.api import CloudError, logged_in_account
from inndata.cloud.logging import newest_entries
from inndata.contract import names
from inndata.contract.errors import InndataError, UsageError
from inndata.contract.escape import counted
from inndata.state.events import Event
from inndata.state.logs import Entry
from inndata.state.period_states import Series, Sighting
from inndata.state.releases import Release, ReleaseStore
from inndata.state.status import FileStatus, Survey
from inndata.state.trigger import send
from inndata.storage.cloud_storage import CloudStorage
from inndata.storage.parallel import in_parallel

if TYPE_CHECKING:
    import pyarrow as pa

_LISTINGS_AT_ONCE = 16


class CloudBackend(Backend):
    runs_working_tree = False
    option = ""

    def __init__(self) -> None:
        self._releases: dict[tuple[str, str], Release | None] = {}

    def __exit__(self, *_: object) -> None:
        """There is nothing to close."""

    @cached_property
    def store(self) -> CloudStorage:
        return CloudStorage()

    def for_each(
        self, ask: Callable[[ChosenSource], Answer], sources: Sequence[ChosenSource]
    ) -> list[Answer]:
        _ = self.store  # logs in once, before the threads need it
        return in_parallel(ask, sources)

    def file_statuses(self, chosen: ChosenSource, must_list: bool = True) -> list[FileStatus]:
        settings = chosen.settings
        survey = Survey(settings, self.store, threads=_LISTINGS_AT_ONCE)
        try:
            files = survey.list_files()
        except CloudError as error:
            if must_list or error.status != 403:
                raise
            # In prod only data-admins may list the source bucket. Others still see what the ledger knows.
            files = None
            note = f"Note: you may not list gs://{settings.source_bucket}, so missing files are not shown."
            click.echo(note, err=True)
        return survey.statuses(files)

    def deliveries_in_tables(self, chosen: ChosenSource, series: Series) -> set[Sighting] | None:
        try:
            return series.in_tables(self.store, chosen.settings.product_bucket)
        except CloudError as error:
            if error.status != 403:
                raise
            bucket = self.product_bucket(chosen)
            click.echo(f"Note: you may not read {bucket}, so withdrawn periods are not shown.", err=True)
            return None

    def current_script(self, chosen: ChosenSource) -> str | None:
        release = self._release(chosen)
        return release.script if release else None

    def rolled_back_to(self, chosen: ChosenSource) -> str | None:
        release = self._release(chosen)
        return release.commit if release and release.rolled_back_from else None

    def _release(self, chosen: ChosenSource) -> Release | None:
        place = (chosen.settings.scripts_bucket, chosen.settings.source)
        if place not in self._releases:
            self._releases[place] = ReleaseStore(self.store, *place).current()
        return self._releases[place]

    def log_streams(self, sources: Sequence[ChosenSource], wanted: LogFilter) -> list[Iterator[Entry]]:
        return [
            newest_entries(project, [chosen.source.stored_name for chosen in in_project], *wanted)
            for project, in_project in groupby(sources, _project_of)
        ]

    def query(self, chosen: ChosenSource, sql: str) -> "pa.Table":
        from inndata.data.fileimport.bigquery import BigQuery

        return BigQuery(_project_of(chosen), chosen.source.stored_name).query(sql)

    def product_bucket(self, chosen: ChosenSource) -> str:
        return f"gs://{chosen.settings.product_bucket}"

    def user(self) -> str:
        return logged_in_account() or getpass.getuser()

    def check_trigger(self, sources: Sequence[ChosenSource], runs_every_file: bool) -> None:
        if runs_every_file and len(sources) > 1:
            raise UsageError(
                f"This would run every file of {len(sources)} sources again.",
                "Give one source's folder, or choose files with an option. "
                'For all of them, add --prefix "".',
            )
        for chosen in sources:
            _project_of(chosen)

    def trigger(self, work: Work) -> bool:
        for chosen, events in work:
            if events:
                _send(chosen, events)
                click.echo(
                    f"{chosen.label}: asked for {counted(len(events), 'file')}. See `generate status`."
                )
        return True


def _send(chosen: ChosenSource, events: Sequence[Event]) -> None:
    try:
        send(_project_of(chosen), chosen.source.stored_name, events)
    except CloudError as error:
        if error.status != 403 or error.is_about_api or chosen.settings.stage != "prod":
            raise
        remedy = "In prod, only data-admins may run, accept or withdraw a file. Ask one of them."
        raise InndataError(error.problem, remedy) from error


def _project_of(chosen: ChosenSource) -> str:
    if chosen.environment.project_id is None:
        raise InndataError(
            f"{names.SETTINGS_FILE} names no Google project for {chosen.environment.name}.",
            "Add its `project_id` under `environments`. For buckets on this machine, add --local.",
        )
    return chosen.environment.project_id
