"""The one module that runs Terraform or OpenTofu, through python-terraform's `cmd` alone."""

import json
import os
import re
import shutil
import warnings
from pathlib import Path
from typing import Any

import python_terraform

from inndata.contract.errors import InndataError, UsageError

_QUIET = ("-no-color", "-input=false")
# What Terraform's output holds, and what to do about it.
_REMEDIES = {
    r"could not find default credentials|No credentials loaded|invalid_grant": (
        "Log in with `gcloud auth application-default login`."
    ),
    r"bucket doesn't exist": "Run `generate bootstrap` first, which creates the state bucket.",
    r"state lock": (
        "Wait for the other run. If that was cancelled, its lock is left behind: ask the project's owner to "
        "delete the file that `Path` names, with `gcloud storage rm`."
    ),
    r"Saved plan is stale": "Somebody has applied a change since. Plan again.",
    r"prevent_destroy": (
        "Undo the change of a bucket's name, region or project. See 'Buckets' in docs/terraform.md."
    ),
    r"Image '.*' not found": "Run `generate bootstrap` first, which pushes the runtime image.",
    r"[Qq]uota|[Mm]ax.?instances": "Lower `max_instances` in config.yaml, or ask Google for more quota.",
    r"Error 403": "Ask for the permission that it names, or log in as an account that has it.",
    r"Error 409": "That name is taken. Choose another, or list the bucket under `existing_buckets`.",
    r"Failed to (query|install|resolve).*provider": "Check the network: Terraform downloads its provider.",
}


def find_program(choice: str | None = None) -> str:
    choice = choice or os.environ.get("INNDATA_TERRAFORM")
    for name in [choice] if choice else ["terraform", "tofu"]:
        if found := shutil.which(name):
            return str(Path(found).absolute())
    raise UsageError(
        f"The program {choice or 'terraform, or tofu,'} cannot be found.",
        "Install Terraform or OpenTofu, 1.10 or later, or give its path with --program.",
    )


class Terraform:
    def __init__(self, program: str, folder: Path) -> None:
        self.program = program
        self._folder = folder

    def _run(self, command: str, *arguments: str) -> str:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            runner = python_terraform.Terraform(
                working_dir=str(self._folder), terraform_bin_path=self.program
            )
            status, output, errors = runner.cmd(command, *arguments)
        if status:
            remedy = next((text for sign, text in _REMEDIES.items() if re.search(sign, errors)), None)
            raise InndataError(
                f"`{Path(self.program).name} {command}` failed in {self._folder}:\n\n{errors.strip()}\n",
                remedy or "Show this message to whoever looks after your Google project.",
            )
        return str(output)

    def init(self) -> None:
        self._run("init", *_QUIET, "-reconfigure")

    def plan(self, file: str, *options: str) -> None:
        self._run("plan", *_QUIET, "-lock-timeout=60s", f"-out={file}", *options)

    def show(self, file: str) -> tuple[dict[str, Any], str]:
        return json.loads(self._run("show", "-json", file)), self._run("show", "-no-color", file)

    def apply(self, file: str) -> None:
        self._run("apply", *_QUIET, "-lock-timeout=60s", file)
