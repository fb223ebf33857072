"""The buckets that a command looks in: a local folder's, or the cloud's."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inndata.cli.check_gate import Chosen
from inndata.contract import names
from inndata.contract.behaviour import Behaviour
from inndata.contract.errors import InndataError, UsageError
from inndata.contract.escape import printable
from inndata.contract.settings import ProcessorSettings
from inndata.repo.location import Location
from inndata.state.status import FileStatus, file_statuses

if TYPE_CHECKING:
    from inndata.cloud.storage import CloudStorage
    from inndata.gateway.folder_store import FolderStore

_LISTINGS_AT_ONCE = 16


@contextmanager
def local_buckets(location: Location, folder: str, must_exist: bool = True) -> Iterator["FolderStore"]:
    from inndata.gateway.folder_store import FolderStore

    root = Path(folder) if folder else location.work_folder() / "buckets"
    if must_exist and not root.is_dir():
        raise UsageError(f"There are no local buckets in {root}.", "`generate run` creates them.")
    if root.resolve().is_relative_to(location.root / names.AUTOMATION):
        raise UsageError(
            f"{root} lies among the sources, where data would be deployed.", "Choose another folder."
        )
    with closing(FolderStore(root)) as store:
        yield store
        for path in sorted(store.passed_over):
            message = (
                f"{printable(path)} was passed over: it is a link, or has a name that no object can have."
            )
            click.echo(f"Warning: {message} Put a plain copy there.", err=True)


def local_statuses(
    store: "FolderStore", settings: ProcessorSettings, behaviour: Behaviour | None = None
) -> list[FileStatus]:
    from inndata.local.lease_holders import has_died

    return file_statuses(
        settings,
        store,
        store.list(settings.source_bucket, settings.config.folder_prefix),
        has_died,
        behaviour=behaviour,
    )


def cloud_statuses(store: "CloudStorage", chosen: Chosen, must_list: bool) -> list[FileStatus]:
    """In prod only data-admins may list the source bucket. Others still see what the ledger knows."""
    from inndata.cloud.api import CloudError

    settings = chosen.settings
    try:
        objects = list(store.list(settings.source_bucket, settings.config.folder_prefix))
    except CloudError as error:
        if must_list or error.status != 403:
            raise
        objects = []
        click.echo(
            f"Note: you may not list gs://{settings.source_bucket}, so missing files are not shown.", err=True
        )
    return file_statuses(settings, store, objects, threads=_LISTINGS_AT_ONCE)


def project_of(chosen: Chosen) -> str:
    if chosen.environment.project_id is None:
        raise InndataError(
            f"{names.SETTINGS_FILE} names no Google project for {chosen.environment.name}.",
            "Add its `project_id` under `environments`. For buckets on this machine, add --local.",
        )
    return chosen.environment.project_id
