"""The job that is running: its event, its repo, and its page on GitHub."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.github.client import GitHub
from inndata.repo.git import Git
from inndata.repo.location import Location


class Job:
    def __init__(self, folder: str, scratch: Path) -> None:
        """`folder` leads from the top of the git repo to the team's repo."""
        variables = os.environ
        if missing := [
            v for v in ("GITHUB_EVENT_NAME", "GITHUB_EVENT_PATH", "GITHUB_REPOSITORY") if v not in variables
        ]:
            raise UsageError(
                f"{missing[0]} is not set.", "This command is for the workflows that `generate init` writes."
            )
        self.event = variables["GITHUB_EVENT_NAME"]
        self.payload: dict[str, Any] = json.loads(Path(variables["GITHUB_EVENT_PATH"]).read_bytes())
        self.github = GitHub(variables["GITHUB_REPOSITORY"])
        self.default_branch: str = self.payload["repository"]["default_branch"]
        self.is_apply_workflow = f"/{names.WORKFLOWS['apply']}@" in variables.get("GITHUB_WORKFLOW_REF", "")
        self.link = (
            f"{self.github.git_url.removesuffix('.git')}/actions/runs/{variables.get('GITHUB_RUN_ID', '')}"
        )
        self.folder = folder
        self._top = scratch / self.github.repository.partition("/")[2]
        self.location = Location(self._top / folder)

    @property
    def account(self) -> str:
        return "apply" if self.is_apply_workflow else "plan"

    @cached_property
    def git(self) -> Git:
        """Commits are read as data and never checked out, so no link is followed and no hook runs."""
        return Git.empty(self._top, self.folder)

    def fetch(self, ref: str) -> str:
        return self.git.fetch(self.github.git_url, self.github.token, ref)

    def dispatch(self, job: str, **inputs: str) -> None:
        self.github.dispatch(names.WORKFLOWS[job], self.default_branch, **inputs)

    def summarise(self, markdown: str) -> None:
        if file := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(file, "a", encoding="utf-8", errors="backslashreplace") as stream:
                stream.write(f"{markdown}\n\n")
