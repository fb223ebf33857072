"""Tells the sources what a deploy or an apply means for the files that they already have."""

from collections.abc import Callable, Iterable

from inndata.cloud.api import CloudError
from inndata.contract.errors import InndataError
from inndata.contract.escape import counted
from inndata.deploy.external_tables import update_external_tables
from inndata.repo.model import Environment, Source
from inndata.state.events import Update
from inndata.state.releases import ReleaseStore
from inndata.state.status import file_statuses
from inndata.state.trigger import events_for, send
from inndata.storage.cloud_storage import CloudStorage
from inndata.terraform.plan_summary import TerraformPlan

Say = Callable[[str], None]  # shows one line of progress

# The ends of the addresses of the notification, its topic and its grant.
_SHARED_WAY = (".new_files", ".storage_publishes")


def replay_after_apply(environment: Environment, applied: TerraformPlan, started: float, say: Say) -> None:
    changed = {resource.source for resource in applied.resources}
    try:
        sources = [source for source in environment.sources if source.slug in changed]
        replay_waiting(environment, sources, say)
        for source in _reconnected_sources(environment, applied):
            _send_unannounced(environment, source, started, say)
        # A deploy that came first could not update a source whose service lacked the new prefix.
        for source in (source for source in sources if source.behaviour.tables):
            ask_for_update(environment, source)
    except CloudError as error:
        say(f"Files that wait were not sent again. {error.problem} Run `generate trigger --missing`.")
    try:
        update_external_tables(environment, say)  # their dataset may be new
    except InndataError as error:
        say(f"BigQuery's tables are not up to date. {error.problem} The next deploy tries again.")


def _reconnected_sources(environment: Environment, applied: TerraformPlan) -> list[Source]:
    """Lists the sources to which the apply may have rebuilt the way from the bucket."""
    created = [resource for resource in applied.resources if resource.action in ("create", "replace")]
    if any(each.source is None and each.address.endswith(_SHARED_WAY) for each in created):
        return [source for source in environment.sources if not source.is_import]
    return [source for source in environment.sources if any(each.source == source.slug for each in created)]


def _send_unannounced(environment: Environment, source: Source, apply_started: float, say: Say) -> None:
    """Sends the files that came while a deployed source was cut off. Older ones run only if somebody asks."""
    store, settings = CloudStorage(), environment.processor_settings(source)
    releases = ReleaseStore(store, settings.scripts_bucket, source.stored_name)
    if (release := releases.current()) is None:
        return
    files = [(file.arrived, file) for file in file_statuses(settings, store, threads=8) if file.arrived]
    seen = (arrived for arrived, file in files if file.last_step and arrived < apply_started)
    cut_off = max([releases.first_deployed(), *seen])
    missed = [
        file
        for arrived, file in files
        if file.state == "missing" and arrived >= cut_off and file.object.startswith(release.folder_prefix)
    ]
    if missed:
        send(environment.project_id or "", source.stored_name, events_for(settings.source_bucket, missed))
        say(f"{source.stored_name} gets {counted(len(missed), 'file')} that came while it was cut off.")


def replay_waiting(environment: Environment, sources: Iterable[Source], say: Say) -> None:
    """Sends each source's waiting files to it again, if its deployed script can now run."""
    store = CloudStorage()
    for source in sources:
        settings = environment.processor_settings(source)
        release = ReleaseStore(store, settings.scripts_bucket, source.stored_name).current()
        if release is None or not release.can_run_on(source.infrastructure):
            continue
        files = file_statuses(settings, store, threads=8)
        if waiting := [file for file in files if file.state == "waiting" and file.arrived]:
            send(
                environment.project_id or "", source.stored_name, events_for(settings.source_bucket, waiting)
            )
            say(f"{source.stored_name} gets {counted(len(waiting), 'file')} that waited.")


def update_tables(environment: Environment, sources: Iterable[Source], say: Say) -> None:
    for source in sources:
        if source.behaviour.tables:
            ask_for_update(environment, source)
            say(f"{source.stored_name} brings its tables up to date. See `generate status`.")


def ask_for_update(environment: Environment, source: Source) -> None:
    """The processor does the work, since it has the key for pseudonyms."""
    send(environment.project_id or "", source.stored_name, [Update()])
