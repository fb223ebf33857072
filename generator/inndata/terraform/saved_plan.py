"""An environment's real Terraform plan, saved so that an apply does exactly what was shown."""

import hashlib
import json

from inndata.contract import names
from inndata.contract.errors import InndataError, NewerFormatError
from inndata.repo.location import Location
from inndata.repo.model import Environment
from inndata.terraform.plan_summary import TerraformPlan, summarise
from inndata.terraform.program import Terraform
from inndata.terraform.render import STATE_FORMAT, render_root
from inndata.terraform.root_folder import write_root

_PLAN = "saved.tfplan"


class SavedPlan:
    def __init__(self, location: Location, environment: Environment, program: str) -> None:
        if environment.project_id is None:
            raise InndataError(
                f"Terraform needs to know the Google project of {environment.name}.",
                f"In {names.SETTINGS_FILE}, under `environments`, add `{environment.name}: "
                '{project_id: <id>, project_number: "<number>"}`. Or give the path of another environment.',
            )
        self.environment = environment.name
        self._folder = location.work_folder() / "terraform" / environment.name
        self._files = render_root(environment)
        self._terraform = Terraform(program, self._folder)
        self._stamp = self._folder / "saved.digest"
        self._digest = hashlib.sha256(json.dumps([program, self._files]).encode()).hexdigest()

    @property
    def is_current(self) -> bool:
        """Whether a plan is saved, and the repo would still render what it was made from."""
        return (
            self._stamp.exists()
            and self._stamp.read_text() == self._digest
            and (self._folder / _PLAN).exists()
        )

    def make(self, *options: str) -> TerraformPlan:
        """Plans and saves. A plan made with options, such as a target, never counts as current later."""
        self._discard()
        write_root(self._folder, self._files)
        self._terraform.init()
        self._terraform.plan(_PLAN, *options)
        summary = self.read()
        self._stamp.write_text("" if options else self._digest)
        return summary

    def read(self) -> TerraformPlan:
        plan, output = self._terraform.show(_PLAN)
        stored_format = plan.get("output_changes", {}).get("state_format", {}).get("before") or 0
        if stored_format > STATE_FORMAT:  # this release would destroy what a newer one has moved
            self._discard()
            raise NewerFormatError(f"Terraform's state of {self.environment}", stored_format)
        return summarise(self.environment, plan, output)

    def apply(self) -> None:
        try:
            self._terraform.apply(_PLAN)
        finally:
            self._discard()  # even a failed apply has changed the state that it was made from

    def _discard(self) -> None:
        self._stamp.unlink(missing_ok=True)
        (self._folder / _PLAN).unlink(missing_ok=True)
