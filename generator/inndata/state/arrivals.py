"""Which file is the current one of each delivery of a declared source, as the ledger tells it."""

from collections import defaultdict
from collections.abc import Iterable

from inndata.config.corrections import is_named_as_correction, original_stem
from inndata.publishing.current import Arrival, current_arrival
from inndata.state.ledger import Step
from inndata.state.status import FileStatus


def _as_arrival(step: Step) -> Arrival:
    return Arrival(step.object, step.arrived or 0, version=step.delivery, generation=step.generation)


class CurrentArrivals:
    def __init__(self, files: Iterable[FileStatus]) -> None:
        done_steps = defaultdict(list)
        for file in files:
            if (step := file.last_done) and step.delivery and file.state != "skipped":
                done_steps[step.delivery].append(step)
        self._by_delivery = {
            # A step with no outputs is of a file that was replaced, or whose rows are no longer stored.
            delivery: _current_of([step for step in steps if step.outputs] or steps)
            for delivery, steps in done_steps.items()
        }

    def steps(self) -> list[Step]:
        """The `done` step of each delivery's current file."""
        return list(self._by_delivery.values())

    def counted_twice(self) -> dict[str, str]:
        """The current files that are named as corrections of other current files, each with that other."""
        steps = [step for step in self.steps() if step.outputs]
        corrections = {step.object for step in steps if is_named_as_correction(step.object)}
        if not corrections:
            return {}
        found: dict[str, str] = {}
        earlier: dict[str, str] = {}
        for step in sorted(steps, key=lambda step: (step.object in corrections, step.arrived or 0)):
            stem = original_stem(step.object).lower()
            if stem in earlier and step.object in corrections and not step.ruling:
                found[step.object] = earlier[stem]
            earlier[stem] = step.object
        return found

    def of(self, file: FileStatus) -> Step | None:
        """The `done` step of the current file of this file's delivery."""
        return self._by_delivery.get(file.last_step.delivery) if file.last_step else None

    def is_replaced(self, file: FileStatus) -> bool:
        current, step = self.of(file), file.last_step
        if not (current and step) or current.generation == step.generation:
            return False
        if (current.arrived, current.checksum) == (step.arrived, step.checksum):
            return False  # a copy of a file does not replace it
        return _current_of([current, step]) is current


def _current_of(steps: list[Step]) -> Step:
    if len(steps) == 1:
        return steps[0]
    # A copy has its original's time, and the ledger has both. The one that ran last stands for the two.
    distinct = {(step.arrived, step.checksum): step for step in sorted(steps, key=lambda step: step.time)}
    by_arrival = {_as_arrival(step): step for step in distinct.values()}
    current = current_arrival(by_arrival)
    assert current
    return by_arrival[current]
