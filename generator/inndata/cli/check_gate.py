"""Stops a command that would render, apply or run something if the checks found an error."""

from collections.abc import Sequence

import click

from inndata.checks.findings import Finding
from inndata.checks.output import finding_text, tally
from inndata.contract.errors import InndataError


def stop_on_errors(findings: Sequence[Finding], consequence: str) -> None:
    """Print the findings, and raise if one is an error. `consequence` is, say, "nothing was run"."""
    for finding in findings:
        click.echo(f"{finding_text(finding)}\n", err=True)
    if any(finding.is_error for finding in findings):
        raise InndataError(f"The checks found {tally(findings)}, so {consequence}.", "Fix the errors above.")
