"""Turns what a script has written and deleted into an intent, if it may make each of those changes."""

from collections.abc import Collection, Mapping
from typing import Protocol

from inndata.config.behaviour import Behaviour
from inndata.contract import names
from inndata.contract.errors import FinalError
from inndata.contract.escape import counted
from inndata.contract.identity import mask
from inndata.contract.settings import ProcessorSettings
from inndata.publishing.earlier_outputs import (
    EarlierOutputs,
    NewRun,
    Replacement,
    is_generated,
    replaced_outputs,
)
from inndata.publishing.intent import Change, Intent
from inndata.publishing.lineage import Lineage, recorded
from inndata.publishing.results import Output, Result
from inndata.publishing.work_area import Held, size_of
from inndata.storage.parallel import in_parallel
from inndata.storage.store import Storage, StoredObject, changed_error

_MOST_NAMED = 5


class FinishedScript(Protocol):
    """What the gateway has held back of a script's work, and what it has shown the script."""

    storage: Storage
    settings: ProcessorSettings
    behaviour: Behaviour
    lineage: Lineage
    held: dict[str, Held | None]
    rows: dict[str, int | None]
    read_outputs: set[str]
    read_before_writing: set[str]
    has_seen_other_results: bool

    def seen_generation(self, name: str) -> int | None: ...

    def seen_among(self, earlier_outputs: Collection[str]) -> set[str]: ...

    def outputs(self) -> list[StoredObject]: ...

    def require_same_listings(self) -> None: ...


def plan_outputs(script: FinishedScript, earlier: EarlierOutputs) -> Intent:
    bucket = script.settings.product_bucket
    stored = _look_up(script, script.held)
    outdated = {name for name, live in stored.items() if live and _is_outdated(script, live)}
    planned = (_change_of(script, name, live) for name, live in stored.items())
    changes = [change for change in planned if change and change.name not in outdated]
    deletes, result = _plan_replacement(script, earlier)
    outputs = tuple(
        Output(mask(f"gs://{bucket}/{output.name}"), script.rows.get(output.name))
        for output in script.outputs()
        if output.name not in outdated
    )
    # An output that was left out is outdated only if the script's listings are still true.
    needs_lock = bool(outdated) or any(change.is_shared for change in changes)
    turns = _in_turns([*changes, *deletes])
    result = result._replace(outputs=outputs)
    return Intent(bucket, turns, result, needs_lock, script.require_same_listings)


def plan_withdrawal(
    script: FinishedScript, earlier: EarlierOutputs, other_uploads: Collection[int], what_stays_lost: str
) -> Intent:
    """Deletes an upload's outputs, apart from those that are shared or have been written anew by others."""
    of_others = {name for upload in earlier.of_other_uploads for name in upload}
    stored = _look_up(script, {*earlier.of_this_upload, *of_others})
    deletes, left, has_other_results = [], [], False
    for name, live in stored.items():
        is_shared = script.behaviour.is_shared_output(name)
        if live and not is_shared and script.lineage.is_from_another_input(live):
            continue  # no two inputs may write it, so this one was refused
        is_own = not is_shared and _is_replaceable(script.lineage, stored, name)
        if live and is_own and name in earlier.of_this_upload and _upload_of(live) not in other_uploads:
            deletes.append(Change(name, live.generation, False, {}, None))
        elif live and is_own:
            has_other_results = True
        elif live and live.size and name in earlier.of_this_upload:
            left.append(name)
    remarks = [f"It deletes {counted(len(deletes), 'output')}, such as {deletes[0].name}."] if deletes else []
    if deletes and what_stays_lost:
        remarks.append(what_stays_lost)
    if left:
        remarks.append(
            f"Its rows may still be in {', '.join(left[:_MOST_NAMED])}, which others have written too. "
            "Take them out yourself."
        )
    result = Result(
        remark=" ".join(remarks), replaces_all=not has_other_results or None, is_warning=bool(left)
    )
    return Intent(script.settings.product_bucket, [deletes], result)


def _upload_of(output: StoredObject) -> int:
    return int(recorded(output, "generation") or 0)


def _look_up(script: FinishedScript, object_names: Collection[str]) -> dict[str, StoredObject | None]:
    in_order = sorted(object_names)
    found = in_parallel(lambda name: script.storage.stat(script.settings.product_bucket, name), in_order)
    return dict(zip(in_order, found, strict=True))


def _change_of(script: FinishedScript, name: str, live: StoredObject | None) -> Change | None:
    held, generation = script.held[name], live.generation if live else 0
    if live is None and held is None:
        return None
    if live and held and live.size == held.object.size == 0 and name.endswith("/"):
        return None
    if script.seen_generation(name) not in (None, generation) and (live is None or live.size):
        raise changed_error(script.settings.product_bucket, name)
    is_shared = script.behaviour.is_shared_output(name)
    if live and not is_shared and script.lineage.is_from_another_input(live):
        raise _taken_error(script, live)
    if held is None:
        return Change(name, generation, is_shared, {}, None)
    metadata = {key: value for key, value in held.object.metadata.items() if key != names.GUARDED_KEY}
    properties = {**held.object.properties, "metadata": metadata | script.lineage.metadata()}
    return Change(name, generation, is_shared, properties, held.content)


def _is_outdated(script: FinishedScript, live: StoredObject) -> bool:
    """Whether a later input of this source has written it. Files run in any order, and a correction must win.

    A summary of the other inputs' results is newest when it is written last, whichever input wrote it.
    """
    if live.name in script.read_outputs or script.has_seen_other_results:
        return False
    lineage = script.lineage
    is_sibling = lineage.is_from_source(live) and lineage.is_from_another_input(live)
    return is_sibling and float(recorded(live, "arrived") or 0) > lineage.arrived


def _taken_error(script: FinishedScript, live: StoredObject) -> FinalError:
    first = f"{recorded(live, 'input')} (source {recorded(live, 'source')})"
    second = f"{mask(script.lineage.url)} (source {script.lineage.source})"
    return FinalError(
        f"Both {first} and {second} write gs://{script.settings.product_bucket}/{live.name}, so one result "
        "would be lost.",
        "Give each input an output of its own: see product_path. Or list it under `shared_outputs` in "
        "config.yaml, or delete it if the first result is no longer wanted.",
    )


def _plan_replacement(script: FinishedScript, earlier: EarlierOutputs) -> tuple[list[Change], Result]:
    """Returns the deletes of the earlier outputs that this run replaces, and what the ledger says of that."""
    stored: dict[str, StoredObject | None] = {}

    def is_left_alone(name: str) -> bool:
        return name not in script.held and not script.behaviour.is_shared_output(name)

    def existing(object_names: list[str]) -> list[str]:
        stored.update(
            _look_up(script, {name for name in object_names if is_left_alone(name)} - stored.keys())
        )
        return [name for name in object_names if _is_replaceable(script.lineage, stored, name)]

    all_earlier = [name for upload in (earlier.of_this_upload, *earlier.of_other_uploads) for name in upload]
    written, choice = {output.name for output in script.outputs()}, script.behaviour.earlier_parts
    run = NewRun(written, script.seen_among(all_earlier), script.read_before_writing)
    found = replaced_outputs(earlier, run, choice, existing)
    replaced = {
        name: live for name in found.of_this_upload + found.of_other_uploads if (live := stored[name])
    }
    remark, is_warning = _remark_on(found, choice)
    gone = {name for name in stored if not _is_replaceable(script.lineage, stored, name)} | replaced.keys()
    replaces_all = all(name in gone or not is_left_alone(name) for name in all_earlier)
    deletes = [Change(name, live.generation, False, {}, None) for name, live in replaced.items()]
    return deletes, Result(remark=remark, replaces_all=replaces_all or None, is_warning=is_warning)


def _remark_on(found: Replacement, choice: str) -> tuple[str, bool]:
    """Also returns whether it is a warning."""
    if found.of_other_uploads and choice == "auto":
        return (
            f"It replaces {counted(len(found.of_other_uploads), 'part')} from an earlier file of the same "
            f"name, such as {found.of_other_uploads[0]}. Cloud Storage keeps them as old generations. If "
            "each such file holds new rows only, set `earlier_parts: keep` in config.yaml. If each corrects "
            "the one before, set `replace_matching`."
        ), True
    remarks = []
    if deleted := found.of_this_upload + found.of_other_uploads:
        remarks.append(f"It deletes {counted(len(deleted), 'earlier output')}, such as {deleted[0]}.")
    if found.spared:
        remarks.append(
            f"It keeps {counted(len(found.spared), 'earlier output')}, such as {found.spared[0]}, since the "
            "script looked in the product bucket and may have skipped that work."
        )
    return " ".join(remarks), False


def _is_replaceable(lineage: Lineage, stored: Mapping[str, StoredObject | None], name: str) -> bool:
    """What a person or another input has since written under the name is theirs.

    A copy of a bucket may have lost the lineage, and then a name that no person would choose must do.
    """
    if (live := stored.get(name)) is None:
        return False
    return lineage.is_from_input(live) or (is_generated(name) and not lineage.is_from_another_input(live))


def _in_turns(changes: list[Change]) -> list[list[Change]]:
    """Puts content before the shared outputs, which may point to it.

    One output goes alone at first, and shared outputs go one by one. Of two attempts that want the same
    names, the loser has then changed none of them. Deletes go last, so that a moved object is never missing.
    """
    writes = [change for change in changes if change.content is not None]
    own = [change for change in writes if not change.is_shared]
    own.sort(key=lambda change: not size_of(change.content or b""))
    shared = [[change] for change in writes if change.is_shared]
    return [own[:1], own[1:], *shared, [change for change in changes if change.content is None]]
