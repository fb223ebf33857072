"""Publishes shared outputs for one attempt of a source at a time, so that no race is lost half way.

A script that adds to a shared output must not run again once that output is written. So an attempt takes the
source's lock, sees that nothing has changed, and only then decides to go. If it stops while it holds the
lock, the next attempt that wants the lock finishes its journal. docs/ledger.md has the steps.
"""

import random
import time
from contextlib import suppress

from inndata.cloud.api import CloudError
from inndata.contract import limits
from inndata.contract.errors import ConflictError, FinalError, InndataError
from inndata.contract.identity import mask
from inndata.gateway.publication import Publication
from inndata.publishing.work_area import WorkArea
from inndata.storage.store import StoredObject

_GO, _GIVE_UP = b"go", b"give up"


def publish_under_lock(publication: Publication) -> None:
    """The journal must be in the ledger already, since another processor may finish it from here on."""
    work = publication.work
    _take_lock(work)
    try:
        publication.require_unchanged()
    except ConflictError:
        _release_lock(work)
        raise
    if _decide(work, _GO) != _GO:
        raise _lock_was_busy()
    _apply_and_release(publication)


def finish_under_lock(publication: Publication) -> None:
    """Finishes what another processor has begun, or makes sure that it never begins."""
    if _decide(publication.work, _GIVE_UP) != _GO:
        _release_lock(publication.work)
        raise _lock_was_busy()
    publication.may_have_begun = True
    _apply_and_release(publication)


def apply_changes(publication: Publication) -> None:
    """Makes the changes. Fails for good where a new run of the script could add its rows a second time."""
    try:
        publication.apply()
    except (ConflictError, CloudError) as error:
        shared = ", ".join(change.name for change in publication.changes if change.is_contested)
        may_count_twice = shared and publication.has_shared_output and publication.may_have_begun
        if is_temporary(error) or not may_count_twice:
            raise
        raise FinalError(
            f"Only some of the outputs may have been written. {error.problem}",
            f"See which of these hold this file's rows: {mask(shared)}. Take the rows out, and run "
            "`generate trigger --failed`. Let only one source write these outputs.",
        ) from None


def is_temporary(error: InndataError) -> bool:
    """Whether the same request to Cloud Storage may go well later."""
    return isinstance(error, CloudError) and error.status != 400


def _apply_and_release(publication: Publication) -> None:
    work = publication.work
    receipt = f"{work.prefix}finished"
    try:
        if not (publication.may_have_begun and work.storage.stat(work.bucket, receipt)):
            apply_changes(publication)
            work.storage.write(work.bucket, receipt, b"", 0)
    except InndataError as error:
        if is_temporary(error):
            raise
        # With a receipt, another processor has made the changes, and a later attempt has built on them.
        if not work.storage.stat(work.bucket, receipt):
            _release_lock(work)
            raise
    _release_lock(work)


def _decide(work: WorkArea, proposal: bytes) -> bytes | None:
    """Returns whether the attempt's changes are to be made. The first proposal holds, from any processor."""
    name = f"{work.prefix}decision"
    is_first = work.storage.write(work.bucket, name, proposal, 0)
    return proposal if is_first else work.storage.read(work.bucket, name)


def _take_lock(work: WorkArea) -> None:
    content, metadata = work.attempt_id.encode(), {"attempt": work.attempt_id}
    give_up_at = time.time() + 2 * limits.SHARED_LOCK_SECONDS
    while time.time() < give_up_at:
        lock = _find_lock(work)
        if lock is None:
            if work.storage.write(work.bucket, _lock_name(work), content, 0, metadata):
                return
        elif time.time() - lock.created > limits.SHARED_LOCK_SECONDS:
            _finish_for(WorkArea(work.storage, work.bucket, work.folder, lock.metadata["attempt"]))
            break
        else:
            time.sleep(random.uniform(0.02, 0.2))
    raise _lock_was_busy()


def _finish_for(holder: WorkArea) -> None:
    """Finishes the publication of the attempt that holds the lock.

    This is safe even if the holder is only slow, since each change can be tried twice.
    """
    try:
        finish_under_lock(Publication.from_journal(holder))
    except InndataError as error:
        if is_temporary(error):
            raise
        _release_lock(holder)  # the holder's own file meets the same error, and reports it


def _release_lock(work: WorkArea) -> None:
    lock = _find_lock(work)
    if lock and lock.metadata["attempt"] == work.attempt_id:
        with suppress(ConflictError):
            work.storage.delete(work.bucket, lock.name, lock.generation)


def _find_lock(work: WorkArea) -> StoredObject | None:
    return work.storage.stat(work.bucket, _lock_name(work))


def _lock_name(work: WorkArea) -> str:
    return f"{work.folder}shared-outputs.lock"


def _lock_was_busy() -> ConflictError:
    return ConflictError("Another file was being added to the shared outputs.", "It runs again.")
