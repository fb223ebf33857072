"""What in a source needs a person, and the commands to run."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inndata.cli.output.status import SourceStatus, can_run, dropped_sentence, faults_line, rollback_sentence
from inndata.config.corrections import why_both_count
from inndata.contract.escape import counted
from inndata.contract.identity import mask
from inndata.state.period_states import PeriodStatus
from inndata.state.status import FileStatus

_MOST_NAMED = 20


class Item(NamedTuple):
    name: str  # of a file or a period
    lines: Sequence[str]
    commands: Sequence[str] = ()


class Task(NamedTuple):
    mark: str  # a key of `grid.MARKS`
    title: str
    advice: str
    commands: Sequence[str] = ()
    items: Sequence[Item] = ()


def tasks_of(status: SourceStatus) -> Iterator[Task]:
    """The most urgent come first."""

    def command(verb: str, *arguments: str) -> str:
        return shlex.join(["generate", verb, status.path, *arguments]) + status.backend_option

    if status.script is None:
        advice = "Its files wait. Merge the pull request that adds the source, or deploy it yourself."
        yield Task("waiting", "No script is deployed", advice, [command("deploy")])
    if status.rolled_back_to:
        yield Task("waiting", "Rolled back", rollback_sentence(status))
    stopped = sorted(filter(status.needs_person, status.files), key=lambda file: -(file.time or 0))
    if held := [_item(status, file) for file in stopped if file.state == "held"]:
        advice = "Nothing from a held file is published. Accept it if it is right, and withdraw it if not."
        yield Task("held", f"{counted(len(held), 'file')} held", advice, items=held)
    if failed := [_item(status, file) for file in stopped if file.state == "failed"]:
        advice = "Ask the supplier for a new file. If the fault is in the source, correct that and then run:"
        yield Task(
            "failed",
            f"{counted(len(failed), 'file')} failed",
            advice,
            [command("trigger", "--failed")],
            failed,
        )
    if doubles := [_item(status, file) for file in stopped if file.state == "done"]:
        advice = "A correction replaces a file only if it has the same name, or the same named parts."
        yield Task("held", f"{counted(len(doubles), 'file')} may count twice", advice, items=doubles)
    if strays := [Item(mask(file.object), ()) for file in status.strays()]:
        advice = (
            "No pattern under `include` fits. If it is a delivery, ask for it under the right name. If it is "
            "not, name it under `exclude`."
        )
        yield Task("skipped", f"{counted(len(strays), 'file')} skipped", advice, items=strays)
    if late := [_late_item(status, period) for period in reversed(status.periods) if period.state == "late"]:
        advice = (
            "Ask for the files. If they are not to come, correct `expect`. This names all that is missing:"
        )
        yield Task("late", f"{counted(len(late), 'period')} late", advice, [command("status", "--all")], late)
    if unseen := [
        _item(status, file) for file in status.files if file.state in ("missing", "waiting") and can_run(file)
    ]:
        advice = "If nothing happens within some minutes, run:"
        title = f"{counted(len(unseen), 'file')} not processed"
        yield Task("waiting", title, advice, [command("trigger", "--missing")], unseen)
    if status.facts.dropped_columns:
        advice = f"{dropped_sentence(status)} To erase them, with all that is not current, run:"
        yield Task("waiting", "Dropped columns are not erased", advice, [command("purge")])


def _item(status: SourceStatus, file: FileStatus) -> Item:
    file = file._replace(object=mask(file.object))
    commands = [command for _, command in status.commands_for(file)]
    faults = [faults_line(file.last_step)] if file.last_step and file.last_step.faults else []
    cause = why_both_count(other) if (other := status.doubled_by(file)) else file.error
    return Item(file.object, [*cause.splitlines(), *faults], commands)


def _late_item(status: SourceStatus, period: PeriodStatus) -> Item:
    lines = [f"It was due by {period.deadline}."]
    if period.has_suppliers:
        lines = [f"{period.share} have delivered. It was due by {period.deadline}."]
        lines += period.missing_lines(status.series.suppliers.label, _MOST_NAMED)
    return Item(str(period.period), lines)
