"""Making a transaction's changes real.

Cloud Storage has no commit across objects. So each change carries a precondition, and can be tried twice.
Several changes are first saved as a journal, from which any processor can finish them.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

from inndata.contract import limits, names
from inndata.contract.errors import ConflictError, FinalError, NewerFormatError
from inndata.contract.identity import mask
from inndata.gateway.transaction import Transaction
from inndata.publishing.work_area import Content, WorkArea, size_of
from inndata.state.ledger import Output
from inndata.storage.store import Properties, StoredObject, changed_error

JOURNAL_FORMAT = 1


class ExpiredError(FinalError):
    """The work area has lost what would tell how far a publication came. A rerun could add rows twice."""

    def __init__(self) -> None:
        super().__init__(
            "The processor stopped while it wrote this file's outputs, and what was left to write is kept "
            f"for only {limits.WORK_AREA_DAYS} days. Only some of the outputs may have been written.",
            "If the script adds to a shared output or a partitioned dataset, take this file's rows out "
            "of it. Then run `generate trigger --failed`.",
        )


class Change(NamedTuple):
    name: str
    if_generation: int | None  # what it replaces, where 0 is nothing
    is_contested: bool  # whether another input may want the name too
    properties: Properties
    content: Content | None  # None deletes


@dataclass
class Publication:
    work: WorkArea
    bucket: str
    changes: Sequence[Change]
    outputs: tuple[Output, ...]
    has_shared_output: bool = False
    require_same_listings: Callable[[], None] = lambda: None
    may_have_begun: bool = False  # whether any of the changes may be made already

    @property
    def needs_journal(self) -> bool:
        """Whether there are several changes, or a shared output, to which a rerun would add a second time.

        A delivery's record does not count, since a rerun writes the version that the record names.
        """
        visible = [
            change for change in self.changes if not change.name.startswith(f"{names.DELIVERIES_FOLDER}/")
        ]
        return bool(self.work.bucket) and (len(visible) > 1 or self.has_shared_output)

    def save_journal(self) -> None:
        changes = [change._replace(content=_as_json(change.content)) for change in self.changes]
        journal = {"format": JOURNAL_FORMAT, "bucket": self.bucket, "changes": changes}
        content = json.dumps(journal | {"outputs": self.outputs, "shared": self.has_shared_output}).encode()
        self.work.has_objects = True
        self.work.storage.insert(self.work.bucket, _journal_name(self.work), content, {})

    @classmethod
    def from_journal(cls, work: WorkArea) -> "Publication":
        content = work.storage.read(work.bucket, _journal_name(work)) if work.bucket else None
        if content is None:
            raise ExpiredError
        journal = json.loads(content)
        if journal["format"] != JOURNAL_FORMAT:
            raise NewerFormatError(f"gs://{work.bucket}/{_journal_name(work)}", journal["format"])
        changes = [Change._make([*fields, _from_json(content)]) for *fields, content in journal["changes"]]
        outputs = tuple(map(Output._make, journal["outputs"]))
        return cls(work, journal["bucket"], changes, outputs, journal.get("shared", False))

    def require_unchanged(self) -> None:
        """Raises ConflictError unless every precondition holds, and the script's listings are still true."""

        def require_generation(change: Change) -> None:
            live = self.work.storage.stat(self.bucket, change.name)
            is_changed = change.if_generation not in (None, live.generation if live else 0)
            if is_changed and not self._is_made(change, live):
                raise changed_error(self.bucket, change.name)

        with ThreadPoolExecutor(limits.PARALLEL_REQUESTS) as pool:
            list(pool.map(require_generation, self.changes))
        self.require_same_listings()

    def apply(self) -> None:
        """Makes the changes. Raises ConflictError if somebody else has changed one of the objects.

        Shared outputs go first and by name. Of two attempts that want the same ones, the loser has then
        changed nothing. So does the first of the other writes, since two inputs may have it by mistake.
        Deletes go last, so that a moved object is never missing from both places.
        """
        writes = [change for change in self.changes if change.content is not None]
        writes.sort(key=lambda change: (not change.is_contested, not size_of(change.content or b"")))
        in_turn = max(sum(change.is_contested for change in writes), 1)
        for change in writes[:in_turn]:
            self._apply(change)
        with ThreadPoolExecutor(limits.PARALLEL_REQUESTS) as pool:
            list((pool.map if len(writes) > in_turn + 1 else map)(self._apply, writes[in_turn:]))
            list(pool.map(self._apply, [change for change in self.changes if change.content is None]))

    def _apply(self, change: Change) -> None:
        name, if_generation, _, properties, content = change
        try:
            if content is None:
                self.work.storage.delete(self.bucket, name, if_generation)
            else:
                self.work.store(content, self.bucket, name, properties, if_generation)
        except ConflictError:
            if not self._is_made(change, self.work.storage.stat(self.bucket, name)):
                raise changed_error(self.bucket, name) from None
        self.may_have_begun = True

    def _is_made(self, change: Change, live: StoredObject | None) -> bool:
        if change.content is None or live is None:
            return change.content is None and live is None
        is_ours = live.metadata.get(names.LINEAGE["attempt"]) == self.work.attempt_id
        digest = change.properties.get("metadata", {}).get(names.DIGEST_KEY)
        is_same_version = digest is not None and digest == live.metadata.get(names.DIGEST_KEY)
        return is_ours or is_same_version or live.size == size_of(change.content) == 0


def lineage_of(transaction: Transaction, commit: str) -> dict[str, str]:
    """The metadata that says where each of the attempt's outputs came from."""
    settings = transaction.settings
    input_url = transaction.input_url
    return {
        names.LINEAGE["source"]: settings.source,
        names.LINEAGE["input"]: mask(input_url),
        # Two names may look alike when they are masked.
        names.LINEAGE["owner"]: hashlib.sha256(f"{settings.source} {input_url}".encode()).hexdigest()[:32],
        names.LINEAGE["generation"]: str(transaction.input.generation),
        names.LINEAGE["arrived"]: repr(transaction.input.created),
        names.LINEAGE["commit"]: commit,
        names.LINEAGE["attempt"]: transaction.work.attempt_id,
    }


def plan_publication(transaction: Transaction, commit: str) -> Publication:
    """Checks that the attempt may make each of its changes, and gives each a precondition."""
    settings, storage, lineage = transaction.settings, transaction.storage, lineage_of(transaction, commit)
    outdated: set[str] = set()

    def plan_change(name: str) -> Change | None:
        held, seen = transaction.held[name], transaction.seen_generation(name)
        if seen is not None and len(transaction.held) == 1:
            live = transaction.first_seen(name)  # the precondition is enough to show a change since then
        else:
            live = storage.stat(settings.product_bucket, name)
        generation = live.generation if live else 0
        if live is None and held is None:
            return None
        if live and held and live.size == held.object.size == 0 and name.endswith("/"):
            return None
        is_shared = transaction.behaviour.is_shared_output(name)
        if seen not in (None, generation) and (live is None or live.size):
            raise changed_error(settings.product_bucket, name)
        if live and not is_shared:
            _require_same_owner(transaction.url_of(name), live, lineage)
        # A summary of the other inputs' results is newest when it is written last, whichever input wrote it.
        is_update = name in transaction.read_outputs or transaction.has_seen_other_results
        if live and not is_update and _is_from_later_arrival(live, lineage):
            outdated.add(name)
            return None
        if held is None:
            return Change(name, generation, is_shared, {}, None)
        metadata = {key: value for key, value in held.object.metadata.items() if key != names.GUARDED_KEY}
        properties = {**held.object.properties, "metadata": metadata | lineage}
        return Change(name, generation, is_shared, properties, held.content)

    changed_names = sorted(transaction.held)
    with ThreadPoolExecutor(limits.PARALLEL_REQUESTS) as pool:
        planned = (pool.map if len(changed_names) > 1 else map)(plan_change, changed_names)
        changes = [change for change in planned if change]
    outputs = tuple(
        Output(mask(transaction.url_of(output.name)), transaction.rows.get(output.name))
        for output in transaction.outputs()
        if output.name not in outdated
    )
    # An output that was left out is outdated only if the script's listings are still true.
    has_shared_output = bool(outdated) or any(change.is_contested for change in changes)
    return Publication(
        transaction.work,
        settings.product_bucket,
        changes,
        outputs,
        has_shared_output,
        transaction.require_same_listings,
    )


def _is_from_later_arrival(live: StoredObject, lineage: dict[str, str]) -> bool:
    """Whether a newer input of this source wrote it. Files run in any order, and a correction must win."""
    source, owner, arrived = (names.LINEAGE[key] for key in ("source", "owner", "arrived"))
    is_other_input = (
        live.metadata.get(source) == lineage[source] and live.metadata.get(owner) != lineage[owner]
    )
    return is_other_input and live.size > 0 and float(live.metadata.get(arrived, 0)) > float(lineage[arrived])


def _require_same_owner(url: str, live: StoredObject, lineage: dict[str, str]) -> None:
    """Refuses another input's output. An empty object, or one with no lineage, belongs to nobody."""
    owner_key = names.LINEAGE["owner"]
    if live.size and live.metadata.get(owner_key, lineage[owner_key]) != lineage[owner_key]:
        first, second = (
            f"{each.get(names.LINEAGE['input'])} (source {each.get(names.LINEAGE['source'])})"
            for each in (live.metadata, lineage)
        )
        raise FinalError(
            f"Both {first} and {second} write {url}, so one result would be lost.",
            "Give each input an output of its own: see product_path. Or list it under `shared_outputs` in "
            "config.yaml, or delete it if the first result is no longer wanted.",
        )


def _journal_name(work: WorkArea) -> str:
    return f"{work.prefix}journal.json"


def _as_json(content: Content | None) -> Any:
    if isinstance(content, StoredObject):
        return [content.name, content.generation, content.size, content.created]
    return None if content is None else b64encode(content).decode()


def _from_json(value: Any) -> Content | None:
    if isinstance(value, list):
        return StoredObject(*value)
    return None if value is None else b64decode(value)
