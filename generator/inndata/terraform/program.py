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
# `plan` first prints a line for each resource that it reads, and last how to apply the saved file.
_NOT_OF_THE_PLAN = re.compile(
    r"(?m)^\S.*(: Refreshing state|: Preparing import|ing state lock).*\n|^─+\n\nSaved the plan to:[\s\S]*"
)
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
    r"Group \S+ does not exist": "Create that group, or correct it under `groups` in inndata.yaml.",
    r"Service account service-\S+ does not exist": "Run `generate bootstrap`, which creates that agent.",
    r"[Bb]illing (must be enabled|account)": "Link the project to a billing account.",
    r"requires a quota project": "Run `gcloud auth application-default set-quota-project PROJECT`.",
    r"[Mm]aximum number of service accounts": "Ask Google for a larger quota of service accounts.",
    r"Max instances must be": "Lower `max_instances` in config.yaml, or ask Google for more quota.",
    r"[Qq]uota": "Wait some minutes and apply again, or ask Google for more of the quota that it names.",
    r"storage\.managedFolders\.": "Give your account the role Storage Admin on the project, and try again.",
    r"Error 403": "Ask for the permission that it names, or log in as an account that has it.",
    r"Error 409": "That name is taken. Choose another, or list the bucket under `existing_buckets`.",
    r"Failed to (query|install|resolve).*provider": "Check the network: Terraform downloads its provider.",
}
# Errors that go away by themselves, and what Google needs time for.
_TEMPORARY_ERRORS = {
    r"creating service account: .*(per minute|429|deadline|Timeout)": "to create more accounts",
    r"Service account \S+ does not exist|(?i:actAs)' denied": "to make a new account known",
    r"does not have permission to publish|Service Agent .*must have permission": "to let a new grant work",
    r"creat\w+ Entitlement: .*(?i:permission|onboard)": "to let a new grant work",
    # An upgrade grants the apply account this permission, and uses it in the same apply.
    r"cloudscheduler\.jobs\.create": "to let a new grant work",
    r"has not been used in project": "to turn on an API",
    r"Quota exceeded for (total allowable|quota metric .*per minute)": "to free some of its quota",
}
_OLDEST_VERSION = (1, 10)
_INSTALL = "Install Terraform or OpenTofu, 1.10 or later, or give its path with --program."


class TerraformError(InndataError):
    def __init__(self, what_failed: str, errors: str) -> None:
        # Terraform breaks long lines wherever they are full.
        messages = [" ".join(text.split()) for text in re.split(r"(?m)^(?=Error: )", errors)]
        waits = {
            message: _first_match(_TEMPORARY_ERRORS, message)
            for message in messages
            if message.startswith("Error: ")
        }
        lasting = [message for message in waits if not waits[message]]
        remedy = _first_match(_REMEDIES, " ".join(lasting or messages))
        super().__init__(
            f"{what_failed}:\n\n{errors.strip()}\n",
            remedy or "Show this message to whoever looks after your Google project.",
        )
        self.cause = errors
        # What Google needs time for, or None if waiting would not help.
        self.needs_time = None if lasting else next(iter(waits.values()), None)


def _first_match(texts_by_sign: dict[str, str], message: str) -> str | None:
    return next((text for sign, text in texts_by_sign.items() if re.search(sign, message)), None)


def find_program(choice: str | None = None) -> str:
    choice = choice or os.environ.get("INNDATA_TERRAFORM")
    for name in [choice] if choice else ["terraform", "tofu"]:
        if found := shutil.which(name):
            return str(Path(found).absolute())
    raise UsageError(f"The program {choice or 'terraform, or tofu,'} cannot be found.", _INSTALL)


def require_recent_program(choice: str | None) -> None:
    program = find_program(choice)
    version = Terraform(program, Path.cwd()).version()
    if tuple(int(part) for part in version.split(".")[:2]) < _OLDEST_VERSION:
        raise UsageError(f"{program} has version {version}, which is too old.", _INSTALL)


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
            raise TerraformError(f"`{Path(self.program).name} {command}` failed in {self._folder}", errors)
        return str(output)

    def version(self) -> str:
        return str(json.loads(self._run("version", "-json"))["terraform_version"])

    def init(self) -> None:
        """Without -upgrade, the folder would keep its first provider for ever, and all that one's faults."""
        self._run("init", *_QUIET, "-reconfigure", "-upgrade")

    def plan(self, file: str, *options: str) -> str:
        """Saves a plan, and returns it as text. To get that from `show` would start the provider again."""
        output = self._run("plan", *_QUIET, "-lock-timeout=60s", f"-out={file}", *options)
        return _NOT_OF_THE_PLAN.sub("", output)

    def show(self, file: str) -> dict[str, Any]:
        return dict(json.loads(self._run("show", "-json", file)))

    def apply(self, file: str) -> None:
        self._run("apply", *_QUIET, "-lock-timeout=60s", file)
