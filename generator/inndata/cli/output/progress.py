"""The progress of a local run. Results go to standard output, and what scripts say to standard error."""

import threading
import time
from collections import Counter
from pathlib import Path

import click

from inndata.cli.background_import import import_in_background
from inndata.cli.output.status import STATE_COLOURS, faults_line, tally
from inndata.contract.escape import counted, printable
from inndata.contract.names import REWRITING
from inndata.local.driver import FileResult
from inndata.local.outputs import describe_output
from inndata.local.sources import LocalSource
from inndata.state.logs import Entry

_MOST_OUTPUTS = 10
_MOST_TRACEBACKS = 5
_FILES_ON_A_SCREEN = 10


class Progress:
    """The driver calls `on_log_entry` and `on_file_finished` from several threads."""

    def __init__(self, buckets_folder: Path) -> None:
        self._buckets_folder = buckets_folder
        self._lock = threading.Lock()
        self._states: Counter[str] = Counter()
        self._tracebacks: dict[tuple[str, str], str] = {}  # by the source's label and the file's name
        self._unsettled: list[str] = []  # a line for each file that has failed or is held
        self._total = 0
        self._alerts = 0
        self._started = 0.0

    def start(self, total: int) -> None:
        self._states.clear()
        self._unsettled.clear()
        self._total, self._alerts, self._started = total, 0, time.monotonic()
        click.echo(f"Processing {counted(total, 'file')} ...", err=True)
        import_in_background("pyarrow.parquet")  # which describes the outputs

    def finish(self) -> bool:
        """Print the summary. Return False if a file failed."""
        seconds = time.monotonic() - self._started
        if self._unsettled and self._total > _FILES_ON_A_SCREEN:
            click.echo("\n  ".join(["These need a person:", *self._unsettled[:_FILES_ON_A_SCREEN]]))
            if left_out := len(self._unsettled[_FILES_ON_A_SCREEN:]):
                click.echo(f"  and {left_out:,} more, which `generate status` shows")
        click.echo(f"{tally(self._states)}, in {seconds:.1f} s. The buckets are in {self._buckets_folder}")
        if self._alerts:
            click.echo(f"In the cloud, {counted(self._alerts, 'logged error')} would have raised an alert.")
        return not self._states["failed"]

    def on_log_entry(self, source: LocalSource, entry: Entry) -> None:
        is_error = entry["severity"] in ("ERROR", "CRITICAL")
        with self._lock:
            if is_error:
                self._alerts += 1
            if entry.get("origin") != "script":
                if is_error:
                    self._tracebacks[source.label, entry["object"]] = entry["message"]
            elif entry["attempt"] == 1:  # a retry would only repeat it
                lines = (f"  {source.label} | {printable(line)}" for line in entry["message"].splitlines())
                click.secho("\n".join(lines), err=True, fg="red" if is_error else None, dim=not is_error)

    def on_file_finished(self, result: FileResult) -> None:
        step, label = result.step, result.source.label
        state = step.state if step else "skipped"
        lines = _output_lines(result)
        with self._lock:
            self._states[state] += 1
            self._total += not result.was_asked_for
            if step and state == "withdrawn":
                lines += step.remark.splitlines()
            elif step and state != "done":
                traceback = self._tracebacks.pop((label, step.object), "")
                shows_traceback = traceback and self._states[state] <= _MOST_TRACEBACKS
                lines += (traceback if shows_traceback else step.error).splitlines()
            elif step and step.remark:
                lines += step.remark.splitlines()
            elif not (lines or result.name.endswith(REWRITING)):
                lines.append("It wrote nothing.")
            if step and state == "done" and not step.is_warning:
                lines += self._tracebacks.pop((label, step.object), "").splitlines()
            if step and step.faults:
                lines.append(faults_line(step))
            count = f"[{self._states.total()}/{self._total}]"
            coloured_state = click.style(state, STATE_COLOURS.get(state))
            heading = f"{coloured_state}  {label}: {printable(result.name)}"
            if state in ("failed", "held"):
                self._unsettled.append(heading)
            click.echo("\n      ".join([f"{count} {heading}", *map(printable, lines)]))


def _output_lines(result: FileResult) -> list[str]:
    def is_for_the_user(name: str) -> bool:
        is_bookkeeping = name.startswith(result.source.model.kind.bookkeeping_prefixes)
        return not (name.endswith("/") or is_bookkeeping)

    outputs = [(bucket, output) for (bucket, name), output in result.outputs.items() if is_for_the_user(name)]
    lines = [
        f"-> gs://{bucket}/{output.name}  {describe_output(output)}"
        for bucket, output in outputs[:_MOST_OUTPUTS]
    ]
    if len(outputs) > _MOST_OUTPUTS:
        lines.append(f"-> and {len(outputs) - _MOST_OUTPUTS:,} more")
    return lines
