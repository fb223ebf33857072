"""The checks that come before anything is rendered, applied or run."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import click

from inndata.checks.engine import check_repo
from inndata.checks.findings import Finding
from inndata.checks.output import finding_text, tally
from inndata.contract.errors import InndataError, UsageError
from inndata.contract.settings import ProcessorSettings
from inndata.repo.loading import load_repo
from inndata.repo.location import Location
from inndata.repo.model import Environment, Source
from inndata.repo.tree import is_within


class Chosen(NamedTuple):
    label: str  # the source's name, with its environment where two have the same
    environment: Environment
    source: Source

    @property
    def settings(self) -> ProcessorSettings:
        return self.environment.processor_settings(self.source)


def stop_on_errors(findings: Sequence[Finding], left_undone: str) -> None:
    for finding in findings:
        click.echo(f"{finding_text(finding)}\n", err=True)
    if any(finding.is_error for finding in findings):
        raise InndataError(f"The checks found {tally(findings)}, so {left_undone}.", "Fix the errors above.")


def chosen_sources(location: Location, to_run: bool = False) -> list[Chosen]:
    """The sources at a path. Only to run them must their scripts be sound."""
    checked = check_repo(load_repo(location.tree, location.root.name), [location.scope], scripts=to_run)
    findings = [finding for finding in checked.findings if to_run or finding.is_error]
    stop_on_errors(findings, "nothing was run" if to_run else "the sources are not known")
    pairs = [
        (e, s) for e in checked.repo.environments for s in e.sources if is_within(s.path, location.scope)
    ]
    if not pairs:
        raise UsageError(
            f"{location.root / location.scope} has no sources or imports.", "Add one with `generate new`."
        )
    bare, marked = (
        Counter(getattr(source, key) for _, source in pairs) for key in ("folder_name", "stored_name")
    )

    def label(environment: Environment, source: Source) -> str:
        if bare[source.folder_name] == 1:
            return source.folder_name
        return (
            f"{environment.name}/{source.stored_name}"
            if marked[source.stored_name] > 1
            else source.stored_name
        )

    return [Chosen(label(e, s), e, s) for e, s in pairs]
