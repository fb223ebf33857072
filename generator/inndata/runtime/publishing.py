"""Publishes what a script has written, under the protection of the file's claim in the ledger."""

import time
from collections.abc import Callable

from inndata.contract import limits, names
from inndata.contract.errors import InndataError
from inndata.contract.settings import ProcessorSettings
from inndata.gateway.publication import ExpiredError, Publication
from inndata.publishing.work_area import WorkArea
from inndata.runtime.attempt import Failure
from inndata.runtime.shared_outputs import apply_changes, finish_under_lock, is_temporary, publish_under_lock
from inndata.state.ledger import Output, Step
from inndata.storage.store import Storage

_SECONDS_PER_CHANGE = 0.1
_SECONDS_PER_DAY = 24 * 3600


def work_area(storage: Storage, settings: ProcessorSettings, attempt_id: str = "") -> WorkArea:
    return WorkArea(storage, settings.work_bucket, names.source_names(settings.source).folder, attempt_id)


def publish(publication: Publication, claim: Step, record: Callable[[Step], Step]) -> Failure | None:
    """Makes the changes, or returns what stopped them. `record` adds a step to the file's history."""
    try:
        if not publication.needs_journal:
            apply_changes(publication)
            return None
        publication.save_journal()
    except InndataError as error:
        return Failure.from_error(error)
    seconds = limits.LEASE_MARGIN_SECONDS + _SECONDS_PER_CHANGE * len(publication.changes)
    lease_until = max(claim.lease_until, time.time() + seconds)
    record(claim._replace(journal=publication.work.attempt_id, lease_until=lease_until))
    return _failure_of(publish_under_lock if publication.has_shared_output else apply_changes, publication)


def finish_publication(work: WorkArea, claim: Step) -> Failure | tuple[Output, ...]:
    """Finishes the changes of a processor that has stopped. Returns the outputs, or what stopped them."""
    try:
        # Old objects in the work area are deleted in any order, so a journal may have lost its decision.
        if time.time() - claim.started >= limits.WORK_AREA_DAYS * _SECONDS_PER_DAY:
            raise ExpiredError
        publication = Publication.from_journal(work)
    except ExpiredError as error:
        return Failure.from_error(error)
    finish = finish_under_lock if publication.has_shared_output else apply_changes
    return _failure_of(finish, publication) or publication.outputs


def _failure_of(apply: Callable[[Publication], None], publication: Publication) -> Failure | None:
    """Raises a temporary error. The claim then lapses, and the next processor finishes the changes."""
    try:
        apply(publication)
    except InndataError as error:
        if is_temporary(error):
            raise
        return Failure.from_error(error)
    return None
