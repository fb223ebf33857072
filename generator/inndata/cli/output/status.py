"""Where files stand, and what was logged, for people and as JSON."""

import heapq
import json
import shlex
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

from click import style

from inndata.cli.output.periods import period_lines
from inndata.cli.output.rulings import ruling_commands, ruling_line
from inndata.cli.stored_facts import StoredFacts
from inndata.config.corrections import why_both_count
from inndata.contract import limits
from inndata.contract.escape import counted, printable
from inndata.contract.names import UPDATE_REQUEST
from inndata.contract.pages import in_pages
from inndata.state.arrivals import CurrentArrivals
from inndata.state.ledger import Output, Step, WaitReason
from inndata.state.logs import Entry
from inndata.state.period_states import PeriodStatus, Series
from inndata.state.rulings import Ruling
from inndata.state.status import STATES, FileStatus

STATE_COLOURS = {
    "done": "green",
    "failed": "red",
    "held": "magenta",
    "missing": "yellow",
    "waiting": "yellow",
    "running": "cyan",
}
_SEVERITY_COLOURS = {"WARNING": "yellow", "ERROR": "red", "CRITICAL": "red"}
_URGENCY = {"failed": 0, "held": 0, "missing": 1, "waiting": 1, "running": 2}
_TRIGGER_FLAGS = {"failed": {"failed"}, "missing": {"missing", "waiting"}, "stale": {"stale"}}
_MOST_LISTED = 20
_MOST_STRAYS = 5  # of those, so that many skipped files cannot hide a failed one
_MOST_OUTPUTS = 3
_FILES_PER_PIECE = 200


class SourceStatus(NamedTuple):
    label: str
    environment: str
    source: str
    script: str | None  # the hash of the bundle that would run now
    files: Sequence[FileStatus]
    series: Series
    periods: Sequence[PeriodStatus]
    arrivals: CurrentArrivals
    counted_twice: Mapping[str, str]  # as `CurrentArrivals` gives them
    path: str = ""  # names the source in a command
    backend_option: str = ""
    facts: StoredFacts = StoredFacts()
    rolled_back_to: str | None = None  # the commit whose script runs in place of the repo's

    def is_stale(self, file: FileStatus) -> bool:
        return file.state == "done" and not file.gone and self.script not in (None, file.script)

    def doubled_by(self, file: FileStatus) -> str:
        """The file that this one seems to correct, if both count."""
        return self.counted_twice.get(file.object, "") if file.state == "done" else ""

    def commands_for(self, file: FileStatus) -> Iterator[tuple[str, str]]:
        return ruling_commands(file, self.doubled_by(file), self.path, self.backend_option)

    def needs_person(self, file: FileStatus) -> bool:
        if file.state == "done":
            return file.object in self.counted_twice
        if file.state == "missing":
            return time.time() - (file.arrived or 0) > limits.MISSING_AFTER_SECONDS
        if file.state == "skipped":
            behaviour, prefix, _ = self.series
            return not (file.gone or file.last_done) and behaviour.may_be_misnamed(file.object, prefix)
        if file.state not in ("failed", "held") or (
            file.state == "failed" and self.arrivals.is_replaced(file)
        ):
            return False
        # A file that is gone can be forgotten, unless it is its stored version that could not be converted.
        return not file.gone or bool(file.last_step and file.last_step.request.startswith(UPDATE_REQUEST))

    def strays(self) -> list[FileStatus]:
        """The skipped files that may be deliveries with a wrong name. The likeliest and newest come first."""
        behaviour, prefix, _ = self.series
        skipped = (file for file in self.files if file.state == "skipped" and not file.gone)
        strays = (file for file in skipped if behaviour.is_stray(file.object, prefix))
        return sorted(strays, key=lambda file: (not self.needs_person(file), -(file.arrived or 0)))


def tally(states: Mapping[str, int]) -> str:
    return ", ".join(f"{states[state]:,} {state}" for state in STATES if states.get(state)) or "no files"


def _iso_time(seconds: float | None) -> str | None:
    return datetime.fromtimestamp(seconds, UTC).isoformat() if seconds else None


def _file_values(status: SourceStatus, file: FileStatus) -> dict[str, Any]:
    step, current = file.last_step, status.arrivals.of(file)
    return {
        "source": status.source,
        "environment": status.environment,
        "object": file.object,
        "generation": str(file.generation),
        "state": file.state,
        "attempts": file.attempts,
        "error": file.error or None,
        "arrived": _iso_time(file.arrived),
        "time": _iso_time(file.time),
        "seconds": file.seconds,
        "script": file.script,
        "commit": file.commit,
        "reason": file.reason,
        "outputs": [{"url": url, "rows": rows} for url, rows in file.outputs],
        "gone": file.gone,
        "stale": status.is_stale(file),
        "delivery": (step and step.delivery) or None,
        "remark": (step and step.remark) or None,
        "faults": (step and step.faults) or None,
        "ruling": step and step.ruling and _ruling_values(step.ruling),
        "current_file": current and current.object,
        "counted_with": status.doubled_by(file) or None,
    }


def _ruling_values(ruling: Ruling) -> dict[str, Any]:
    values = {"action": ruling.action, "by": ruling.by, "time": _iso_time(ruling.time)}
    return {**values, "reason": ruling.reason, "bad_rows": ruling.takes_bad_rows}


def as_json(sources: Sequence[SourceStatus]) -> Iterator[str]:
    """Gives the text in pieces, since it can be large. Each file has a line."""
    files = (_file_values(status, file) for status in sources for file in status.files)
    yield '{"files": ['
    separator = "\n"
    for part in in_pages(files, _FILES_PER_PIECE):
        # One call for many files is twice as fast. Inside a text, a quote always has a backslash before it.
        lines = json.dumps(part, check_circular=False)[1:-1].replace(' {"source": ', '\n{"source": ')
        yield separator + lines
        separator = ",\n"
    late = [
        {
            "source": status.source,
            "environment": status.environment,
            "period": str(each.period),
            "deadline": str(each.deadline),
            "parts": status.series.suppliers.as_parts(supplier),
            "state": each.word_for(standing),
        }
        for status in sources
        for each in status.periods
        if each.state == "late"
        for supplier, standing in each.suppliers.items()
        if standing != "delivered"
    ]
    dropped = [
        {"source": status.source, "environment": status.environment, "table": table, "columns": columns}
        for status in sources
        for table, columns in status.facts.dropped_columns.items()
    ]
    purged = [
        {"source": status.source, "environment": status.environment, **note._asdict()}
        | {"time": _iso_time(note.time), "file": note.file or None}
        for status in sources
        if (note := status.facts.last_purge)
    ]
    rolled_back = [
        {"source": status.source, "environment": status.environment, "commit": status.rolled_back_to}
        for status in sources
        if status.rolled_back_to
    ]
    yield f'\n], "late": {json.dumps(late)}, "dropped": {json.dumps(dropped)}, '
    yield f'"purged": {json.dumps(purged)}, "rolled_back": {json.dumps(rolled_back)}}}\n'


def as_text(sources: Sequence[SourceStatus], everything: bool, where: str) -> str:
    """List the files, and suggest a command that ends in `where` for those that need a run."""
    blocks = ["\n".join(_source_lines(status, everything)) for status in sources]
    states = {
        "stale" if status.is_stale(file) else file.state
        for status in sources
        for file in status.files
        if can_run(file)
    }
    if kinds := [kind for kind, fitting_states in _TRIGGER_FLAGS.items() if fitting_states & states]:
        flags = " ".join(f"--{kind}" for kind in kinds)
        blocks.append(f"To run the {' and '.join(kinds)} files: generate trigger {flags}{where}")
    return "\n\n".join(blocks)


def can_run(file: FileStatus) -> bool:
    return not file.gone and file.reason != WaitReason.COMPANION


def _urgent_and_new_first(status: SourceStatus, file: FileStatus) -> tuple[int, float]:
    usual = 2 if file.last_step and file.last_step.is_warning else 3
    return 0 if status.doubled_by(file) else _URGENCY.get(file.state, usual), -(file.time or 0)


def _source_lines(status: SourceStatus, everything: bool) -> Iterator[str]:
    yield f"{style(status.label, bold=True)}: {tally(Counter(file.state for file in status.files))}"
    if status.script is None:
        yield "  No script is deployed, so files wait."
    if status.rolled_back_to:
        yield f"  {rollback_sentence(status)}"
    yield from period_lines(status.periods, status.series.suppliers, everything)
    if status.facts.dropped_columns:
        yield f"  {printable(dropped_sentence(status))}"
        yield f"  To erase them: generate purge {shlex.quote(status.path)}{status.backend_option}"
    if purge := status.facts.last_purge:
        what = counted(purge.objects, "object") + (purge.file and f" from {purge.file}")
        when = f"{datetime.fromtimestamp(purge.time):%Y-%m-%d %H:%M}"
        yield printable(f"  Last purged by {purge.by}, {when}: {what}")
    strays = status.strays()[: None if everything else _MOST_STRAYS]
    names = {file.object for file in strays}
    listed = [file for file in status.files if file.state != "skipped" or file.object not in names]
    if not everything and len(status.files) > _MOST_LISTED:
        listed = heapq.nsmallest(
            _MOST_LISTED - len(strays), listed, key=partial(_urgent_and_new_first, status)
        )
    listed = strays + listed
    for file in listed:
        when = datetime.fromtimestamp(file.time or file.arrived or 0).strftime("%Y-%m-%d %H:%M")
        notes = []
        if file.attempts > 1:
            notes.append(counted(file.attempts, "attempt"))
        if status.is_stale(file):
            notes.append("stale: older script or config")
        note = f"  ({', '.join(notes)})" if notes else ""
        state = style(f"{file.state:<10}", STATE_COLOURS.get(file.state))
        yield f"  {state} {when}  {printable(file.object)}{note}"
        yield from (f"{'':<13}{printable(line)}" for line in file.error.splitlines())
        if file.gone and file.state not in ("superseded", "withdrawn"):
            outputs_stay = " Its outputs stay until you withdraw it:" if file.outputs else ""
            yield f"{'':<13}It is gone from the source's folder, so it cannot run again.{outputs_stay}"
        lines = [
            *_output_lines(file.outputs),
            *_delivery_lines(file, status.arrivals),
            *_ruling_lines(file, status),
        ]
        yield from (f"{'':<13}{line}" for line in lines)
    if left_out := len(status.files) - len(listed):
        yield f"  and {left_out:,} more, which --all shows"


def rollback_sentence(status: SourceStatus) -> str:
    commit = (status.rolled_back_to or "")[:7]
    return f"It is rolled back to its script from {commit}, until a pull request changes its own folder."


def dropped_sentence(status: SourceStatus) -> str:
    dropped = status.facts.dropped_columns
    columns = [f"{table}.{name}" for table, names in dropped.items() for name in names]
    return f"Earlier versions still hold columns that were dropped or renamed: {', '.join(columns)}."


def _ruling_lines(file: FileStatus, status: SourceStatus) -> Iterator[str]:
    if file.last_step and file.last_step.ruling:
        yield ruling_line(file.last_step.ruling)
    if other := status.doubled_by(file):
        yield printable(why_both_count(other))
    yield from (f"{aim}: {command}" for aim, command in status.commands_for(file))


def faults_line(step: Step) -> str:
    whose = "All its" if step.state == "failed" else "Some rows are set aside. Their"
    return f"{whose} faults are in {step.faults}"


def _delivery_lines(file: FileStatus, arrivals: CurrentArrivals) -> Iterator[str]:
    """Say what a declared source's file has meant for its delivery."""
    step, current = file.last_step, arrivals.of(file)
    if step is None or file.state not in ("done", "failed", "held", "withdrawn"):
        return
    if step.faults:
        yield faults_line(step)
    if file.state == "withdrawn":
        yield from map(printable, step.remark.splitlines())
        if current and current.object != step.object:
            yield f"Its delivery has the rows of {printable(current.object)}."
    elif current and arrivals.is_replaced(file):
        yield f"It is replaced by {printable(current.object)}, which arrived later."
        if step.is_warning:
            yield from map(printable, step.remark.splitlines())
    elif current and file.state in ("failed", "held") and not step.request.startswith(UPDATE_REQUEST):
        yield f"The earlier version stays current. It is from {printable(current.object)}:"
        yield from _output_lines(current.outputs)
    elif step.remark:
        yield from map(printable, step.remark.splitlines())


def _output_lines(outputs: Sequence[Output]) -> Iterator[str]:
    for url, rows in outputs[:_MOST_OUTPUTS]:
        yield f"-> {printable(url)}" + ("" if rows is None else f"  {counted(rows, 'row')}")
    if len(outputs) > _MOST_OUTPUTS:
        yield f"-> and {len(outputs) - _MOST_OUTPUTS:,} more, which --format json shows"


def entry_text(entry: Entry) -> str:
    when = datetime.fromisoformat(entry["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    severity = style(f"{entry['severity']:<7}", _SEVERITY_COLOURS.get(entry["severity"]))
    about = " ".join(str(entry[key]) for key in ("source", "object") if entry.get(key))
    lines = "\n    ".join(map(printable, str(entry["message"]).splitlines()))
    return f"{when} {severity} {printable(about)}: {lines}"
