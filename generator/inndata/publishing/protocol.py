"""The one way to publish: commit the intent, and then make its changes. docs/ledger.md has the steps.

A script that adds to a shared output must not run again once that output is written. So such an attempt
takes the source's lock, sees that nothing has changed, and only then commits. If it stops while it holds the
lock, the next attempt that wants the lock finishes its changes.
"""

import random
import time
from contextlib import suppress

from inndata.cloud.api import CloudError
from inndata.contract import limits
from inndata.contract.errors import ConflictError, FinalError, InndataError
from inndata.contract.identity import mask
from inndata.publishing.intent import Intent, committed_intent
from inndata.publishing.work_area import WorkArea

_RECEIPT = (
    "finished"  # once the lock is free, others may build on the changes, and so hide that they are made
)


def is_temporary(error: InndataError) -> bool:
    """Whether the same request to Cloud Storage may go well in a moment."""
    return isinstance(error, CloudError) and error.status not in (400, 403, 404)


def publish(intent: Intent, work: WorkArea, lease_until: float) -> None:
    """Makes the changes. The ledger must name the attempt first, so that another processor can finish them.

    After a temporary error, they must be finished with `finish`. After any other, they never will be.
    """
    if not any(intent.turns) and not intent.needs_lock:
        return
    try:
        if intent.needs_lock:
            _take_lock(work)
            intent.require_unchanged(work)
        if time.time() >= lease_until or not intent.commit(work):
            raise stopped_before_publishing()
    except InndataError as error:
        if intent.needs_lock and not is_temporary(error):
            _release_lock(work)
        raise
    _make_changes(intent, work, may_have_begun=False)


def finish(work: WorkArea) -> Intent | None:
    """Finishes what another processor has committed. Returns None if it has committed nothing."""
    intent = committed_intent(work)
    if intent is None:
        _release_lock(work)
    else:
        _make_changes(intent, work, may_have_begun=True)
    return intent


def stopped_before_publishing() -> ConflictError:
    return ConflictError("The attempt was stopped before it could publish.", "The file runs again.")


def _make_changes(intent: Intent, work: WorkArea, may_have_begun: bool) -> None:
    if not intent.needs_lock:
        return _make_in_turn(intent, work, may_have_begun)
    receipt = work.own_name(_RECEIPT)
    try:
        if not (may_have_begun and work.storage.stat(work.bucket, receipt)):
            _make_in_turn(intent, work, may_have_begun)
            work.storage.write(work.bucket, receipt, b"", 0)
    except InndataError as error:
        if is_temporary(error):
            raise
        if not work.storage.stat(work.bucket, receipt):
            _release_lock(work)
            raise
    return _release_lock(work)


def _make_in_turn(intent: Intent, work: WorkArea, may_have_begun: bool) -> None:
    """Fails for good if storage refuses, or if a new run of the script could add its rows a second time."""
    shared = [change.name for change in intent.changes() if change.is_shared]
    may_count_twice = may_have_begun and bool(shared)
    try:
        for turn in intent.turns:
            intent.make(work, turn)
            may_count_twice |= any(change.is_shared for change in turn)
    except (ConflictError, CloudError) as error:
        if is_temporary(error) or (isinstance(error, ConflictError) and not may_count_twice):
            raise
        remedy = "See whether the bucket has a retention policy, or the object a hold. Then run"
        if may_count_twice:
            remedy = (
                f"See which of these hold this file's rows: {mask(', '.join(shared))}. Let only one source "
                "write these outputs. Take the rows out, and run"
            )
        raise FinalError(
            f"Only some of the outputs may have been written. {error.problem}",
            f"{remedy} `generate trigger --failed`.",
        ) from None


def _take_lock(work: WorkArea) -> None:
    name, content = _lock_name(work), work.attempt_id.encode()
    give_up_at = time.time() + 2 * limits.SHARED_LOCK_SECONDS
    while time.time() < give_up_at:
        try:
            lock = work.storage.stat(work.bucket, name)
            if lock is None:
                if work.storage.write(work.bucket, name, content, 0, {"attempt": work.attempt_id}):
                    return
            elif lock.metadata["attempt"] == work.attempt_id:  # the answer to our own write was lost
                return
            elif time.time() - lock.created > limits.SHARED_LOCK_SECONDS:
                _finish_for(WorkArea(work.storage, work.bucket, work.folder, lock.metadata["attempt"]))
                break
        except CloudError as error:  # storage takes about one write a second to the lock
            if not is_temporary(error):
                raise
        time.sleep(random.uniform(0.02, 0.2))
    raise ConflictError("Another file was being added to the shared outputs.", "The file runs again.")


def _finish_for(holder: WorkArea) -> None:
    """This is safe even if the holder is only slow, since each change can be tried twice."""
    with suppress(ConflictError, FinalError):  # the holder's own file meets the same error, and reports it
        finish(holder)


def _release_lock(work: WorkArea) -> None:
    """A lock that cannot be freed now is taken over when it is old."""
    with suppress(ConflictError, CloudError):
        lock = work.storage.stat(work.bucket, _lock_name(work))
        if lock and lock.metadata["attempt"] == work.attempt_id:
            work.storage.delete(work.bucket, lock.name, lock.generation)


def _lock_name(work: WorkArea) -> str:
    return f"{work.folder}shared-outputs.lock"
