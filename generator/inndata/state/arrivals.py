"""Which file is the current one of each delivery of a declared source, as the ledger tells it."""

from collections.abc import Iterable

from inndata.state.ledger import Step
from inndata.state.status import FileStatus


def _order(step: Step) -> tuple[float, str]:
    return step.arrived or 0, step.object


class CurrentArrivals:
    def __init__(self, files: Iterable[FileStatus]) -> None:
        done = (file.last_done for file in files if file.last_done and file.last_done.delivery)
        self._by_delivery = {step.delivery: step for step in sorted(done, key=_order)}

    def of(self, file: FileStatus) -> Step | None:
        """The `done` step of the latest good arrival of this file's delivery."""
        return self._by_delivery.get(file.last_step.delivery) if file.last_step else None

    def is_replaced(self, file: FileStatus) -> bool:
        current = self.of(file)
        return bool(current and file.last_step and _order(current) > _order(file.last_step))
