"""Plans what a ruling, or a hold that comes late, changes in a declared source's tables.

A record has one upload for each name, so the versions of the others are found in the ledger. Each `steps`
here is the file's whole history, newest first.
"""

from collections.abc import Sequence
from dataclasses import replace

from inndata.contract import names
from inndata.contract.errors import FinalError
from inndata.publishing.current import REGROUPED, Arrival
from inndata.publishing.delivered_file import DeliveredFile
from inndata.publishing.file_plans import plan_other_uploads
from inndata.publishing.going_back import stored_version_of
from inndata.publishing.intent import Intent
from inndata.publishing.results import Result
from inndata.publishing.work_area import WorkArea
from inndata.state.ledger import Step, latest_steps, standing_successes
from inndata.storage.store import StoredObject


def plan_taking_out(
    file: DeliveredFile, claim: Step, steps: Sequence[Step], work: WorkArea, other_outputs: Intent
) -> Intent:
    """Puts the name's previous good upload in this one's place. `other_outputs` deletes a script's."""
    seen, own = file.look(), file.own()
    earlier = file.known()
    if own:
        successes = standing_successes([claim._replace(state="withdrawn"), *steps])
        last_first = sorted(successes, key=lambda step: step.arrived or step.started, reverse=True)
        earlier = next(filter(None, (_as_stored(file, step, steps) for step in last_first)), {})
    assert other_outputs.result
    is_nothing_left = not earlier and other_outputs.result.replaces_all
    result = other_outputs.result._replace(arrived=claim.arrived, replaces_all=is_nothing_left or None)
    if any(each.arrived < file.upload.arrived for each in earlier.values()):
        result = result._replace(
            remark=f"An earlier file of this name counts instead. {result.remark}".strip()
        )
    tables = plan_other_uploads(file, seen, {name: earlier.get(name) for name in own}, work, result)
    return replace(tables, turns=[*other_outputs.turns, *tables.turns])


def plan_holding(file: DeliveredFile, reason: str, work: WorkArea, other_outputs: Intent) -> Intent:
    """Takes out an upload that was published before it could be compared with an earlier one."""
    seen = file.look()
    held = {name: file.as_known(own).without_rows()._replace(held=reason) for name, own in file.own().items()}
    tables = plan_other_uploads(file, seen, held, work, None)
    return replace(tables, turns=[*other_outputs.turns, *tables.turns])


def plan_bringing_back(
    file: DeliveredFile, claim: Step, steps: Sequence[Step], work: WorkArea
) -> Intent | None:
    """Puts an accepted upload that is gone in the records again. Returns None if they need no change."""
    seen, own, known = file.look(), file.own().values(), file.known().values()
    if any(not each.held for each in own):
        return None
    if not own and any(each.arrived > file.upload.arrived for each in known):
        result = Result(remark="A later file of this name counts in its place.", arrived=claim.arrived)
        return plan_other_uploads(file, seen, {}, work, result)
    successes = (step for step in steps if step.generation == claim.generation and step.state == "done")
    stored = next(filter(None, (_as_stored(file, step, steps) for step in successes)), None)
    if stored is None:
        raise FinalError(
            "The file is gone, and no stored version has its rows.", "Ask the supplier to send it again."
        )
    result = Result(remark="The file is gone, so its stored version is used.", arrived=claim.arrived)
    return plan_other_uploads(file, seen, stored, work, result)


def _as_stored(file: DeliveredFile, done: Step, steps: Sequence[Step]) -> dict[str, Arrival]:
    """The upload of a step that is done, in each table that still has a version with its rows.

    The step names those that it first got. A later conversion is found by its lineage.
    """
    ruling = latest_steps(steps)[done.generation].ruling
    upload = file.upload._replace(
        arrived=done.arrived or done.started,
        generation=done.generation,
        checksum=done.checksum,
        is_accepted=bool(ruling and ruling.waives_holds),
    )
    own = (step for step in steps if step.generation == done.generation and step.state == "done")
    from_file = next((step for step in own if step.outputs and not step.is_conversion), done)

    def version_of(step: Step, table: str) -> StoredObject | None:
        likely = [names.bucket_and_name(output.url)[1] for output in step.outputs]
        source = file.source
        return stored_version_of(source.storage, source.tables[table], file.records[table], upload, likely)

    arrivals = {}
    for name in file.source.tables:
        if found := version_of(done, name):
            # A conversion may have dropped a column that the file's own version still has.
            original = (version_of(from_file, name) if done.is_conversion else None) or found
            digest = found.metadata.get(names.DIGEST_KEY, "")
            stored = upload._replace(version=found.name, original=original.name, digest=digest)
            arrivals[name] = stored._replace(declaration=REGROUPED)
    return arrivals
