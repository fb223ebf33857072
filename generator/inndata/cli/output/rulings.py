"""What people have decided about a file, and the commands with which they can."""

import shlex
from collections.abc import Iterator
from datetime import datetime

from inndata.contract.escape import printable
from inndata.contract.names import UPDATE_REQUEST
from inndata.state.rulings import Ruling
from inndata.state.status import FileStatus


def ruling_line(ruling: Ruling) -> str:
    action = (
        "Withdrawn" if ruling.withdraws else "Good rows accepted" if ruling.takes_bad_rows else "Accepted"
    )
    when = datetime.fromtimestamp(ruling.time).strftime("%Y-%m-%d %H:%M")
    return printable(f"{action} by {ruling.by}, {when}: {ruling.reason}")


def ruling_commands(
    file: FileStatus, doubled: str, source_path: str, option: str
) -> Iterator[tuple[str, str]]:
    """Yields what a person can do about the file, each with its command.

    `doubled` is a file that counts although this one seems to correct it. `option` names the backend.
    """

    def command(verb: str, name: str) -> str:
        return printable(f'generate {verb} {shlex.join([source_path, name])} --reason "..."{option}')

    if file.state == "held":
        if not file.gone or (file.last_step and file.last_step.request.startswith(UPDATE_REQUEST)):
            yield "To publish it", command("accept", file.object)
        yield "To leave it out", command("withdraw", file.object)
    if doubled:
        yield "If it is a correction", command("withdraw", doubled)
        yield "If both should count", command("accept", file.object)
    earlier = file.last_done
    if file.state == "withdrawn" and earlier and (file.arrived or file.gone):
        yield "To withdraw the earlier file too", command("withdraw", f"{file.object}#{earlier.generation}")
