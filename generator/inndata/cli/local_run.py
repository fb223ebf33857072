"""Running files on this machine, for `run` and `trigger`, with progress in the terminal."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from inndata.cli.check_gate import Chosen
from inndata.cli.output.status import STATE_COLOURS, tally
from inndata.cli.signals import sigterm_as_interrupt
from inndata.contract.escape import counted, printable
from inndata.gateway.folder_store import FolderStore
from inndata.local.driver import Driver, Finished
from inndata.local.outputs import described
from inndata.local.sources import LocalSource, deploy, local_key
from inndata.repo.bundles import source_bundle, working_commits
from inndata.repo.location import Location
from inndata.state.events import Event
from inndata.state.logs import Entry

_MOST_OUTPUTS = 10
_MOST_TRACEBACKS = 5


def deployed(store: FolderStore, location: Location, chosen: Sequence[Chosen]) -> list[LocalSource]:
    sources = [
        LocalSource(
            c.label,
            c.source,
            c.settings,
            source_bundle(location.tree, c.source),
            local_key(store, c.environment.name),
        )
        for c in chosen
    ]
    for source, commit in zip(sources, working_commits(location, [c.source for c in chosen]), strict=True):
        deploy(store, source, commit)
    return sources


class Terminal:
    """Results go to standard output, and what scripts say to standard error."""

    def __init__(self, store: FolderStore, jobs: int) -> None:
        self._store = store
        self.driver = Driver(store, jobs, self)
        self._lock = threading.Lock()
        self._states: Counter[str] = Counter()
        self._tracebacks: dict[tuple[str, str], str] = {}
        self._total = self._alerts = 0

    def process(self, work: Sequence[tuple[LocalSource, Sequence[Event]]]) -> bool:
        """Whether no file failed."""
        self._states.clear()
        self._total, self._alerts = sum(len(events) for _, events in work), 0
        started = time.monotonic()
        click.echo(f"Processing {counted(self._total, 'file')} ...", err=True)
        self.driver.process(work)
        seconds = time.monotonic() - started
        click.echo(f"{tally(self._states)}, in {seconds:.1f} s. The buckets are in {self._store.root}")
        if self._alerts:
            click.echo(f"In the cloud, {counted(self._alerts, 'logged error')} would have raised an alert.")
        return not self._states["failed"]

    def logged(self, source: LocalSource, entry: Entry) -> None:
        is_error = entry["severity"] in ("ERROR", "CRITICAL")
        with self._lock:
            self._alerts += is_error
            if entry.get("origin") != "script":
                if is_error:
                    self._tracebacks[source.label, entry["object"]] = entry["message"]
            elif entry["attempt"] == 1:  # a retry says the same again
                lines = (f"  {source.label} | {printable(line)}" for line in entry["message"].splitlines())
                click.secho("\n".join(lines), err=True, fg="red" if is_error else None, dim=not is_error)

    def finished(self, result: Finished) -> None:
        step, label = result.step, result.source.label
        state = step.state if step else "skipped"
        outputs = [
            (bucket, output)
            for (bucket, name), output in result.outputs.items()
            if not name.endswith("/") and not (name[0] == "_" and result.source.source.is_import)
        ]
        lines = [
            f"-> gs://{bucket}/{output.name}  {described(output)}"
            for bucket, output in outputs[:_MOST_OUTPUTS]
        ]
        if len(outputs) > _MOST_OUTPUTS:
            lines.append(f"-> and {len(outputs) - _MOST_OUTPUTS:,} more")
        with self._lock:
            self._states[state] += 1
            if step and state != "done":
                details = self._tracebacks.pop((label, step.object), "")
                lines += (
                    details if details and self._states[state] <= _MOST_TRACEBACKS else step.error
                ).splitlines()
            elif not outputs:
                lines.append("It wrote nothing.")
            count = f"[{self._states.total()}/{self._total}]"
            head = (
                f"{count} {click.style(state, STATE_COLOURS.get(state))}  {label}: {printable(result.name)}"
            )
            click.echo("\n      ".join([head, *map(printable, lines)]))


@contextmanager
def terminal(store: FolderStore, jobs: int) -> Iterator[Terminal]:
    shown = Terminal(store, jobs)
    with sigterm_as_interrupt(), shown.driver:
        yield shown
