"""docs/runbook.md has an entry for each alert, each error in the log and each state."""

import ast
import re
from typing import get_args

import pytest

from inndata.cli.output.page.grid import MARKS
from inndata.state.ledger import State, WaitReason
from inndata.state.period_states import Standing
from inndata.state.status import STATES
from tests.support.repos import PROJECT

PAGE = (PROJECT / "docs/runbook.md").read_text("utf-8")
RUNTIME = "".join(file.read_text("utf-8") for file in PROJECT.glob("generator/inndata/runtime/*.py"))

# Each function that logs an error, and so raises an alert, with its rows in the runbook.
ROWS_BY_FUNCTION = {
    "main": ["`This job was started with no file`"],
    "tick": ["`No processor has seen`"],
    "_alert_on_late_periods": ["`is late: it was due by`"],
    "_record_failure": ["`The file is refused`", "`failed, and it was the last`", "`It has failed`"],
    "_log_failed_import": ["Google's refusal of a call"],
    "_record_superseded": ["`Superseded.`"],
    "_record_ending": ["`But please check this`"],
    "_log_skipped": ["`The file is skipped, but may be a delivery`"],
    "_alert_if_counted_twice": ["`The file may count twice`"],
    "_record_hold": ["`The file is held`"],
    "verdict_on": ["`This is a fault in Inndata`", "Google's refusal of a call"],
    "serve": ["`A message that names no file was dropped`"],
    "_alert_if_overdue": ["`It has waited for`"],
    "log_lost_error": ["`An error could not be raised to main`"],
}


def first_cells(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"(?m)^\| (.*?) \|", section)[1:]


def logs_an_error(node):
    is_severity = isinstance(node, ast.Constant) and node.value in ("ERROR", "CRITICAL")
    return is_severity or (isinstance(node, ast.Call) and ast.unparse(node.func) == "logging.error")


def functions_that_log_errors(parent):
    for node in parent.body:
        if isinstance(node, ast.ClassDef):
            yield from functions_that_log_errors(node)
        elif any(map(logs_an_error, ast.walk(node))):
            yield node.name


def test_every_alert_policy_has_a_row():
    terraform = "".join(file.read_text("utf-8") for file in PROJECT.glob("templates/terraform/**/alerts.tf"))
    titles = re.findall(r'(?:title += "|"Inndata \$\{var\.name\}: )([a-z ]+)"', terraform)
    assert sorted(first_cells("Alerts")) == sorted(titles)


def test_every_error_that_a_processor_logs_has_a_row():
    assert sorted(functions_that_log_errors(ast.parse(RUNTIME))) == sorted(ROWS_BY_FUNCTION)
    rows = {row for rows in ROWS_BY_FUNCTION.values() for row in rows}
    assert set(first_cells("Errors in the log")) == {*rows, "Your script's own words"}


def test_the_quoted_messages_are_the_processors_own():
    quoted = [row.strip("`") for row in first_cells("Errors in the log") if row.startswith("`")]
    assert quoted
    assert [words for words in quoted if words not in RUNTIME] == []


@pytest.mark.parametrize(
    ("heading", "states"),
    [
        ("A file's state", {*STATES, *get_args(State)}),
        ("Why a file waits", set(WaitReason)),
        ("Periods and suppliers", {*MARKS, *get_args(Standing)}),
    ],
)
def test_every_state_has_a_row(heading, states):
    assert set(re.findall(r"`(.*?)`", " ".join(first_cells(heading)))) == states
