"""Whether the cloud and GitHub are as the default branch says, for the schedule and `generate drift`."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from urllib.parse import quote

from inndata.contract import names
from inndata.deploy.drift import image_differences, release_differences, terraform_differences
from inndata.deploy.readiness import Remark, Topic, examine
from inndata.deploy.shipping import Version
from inndata.deploy.source_readers import unexpected_readers
from inndata.github.approval import DataAdmins
from inndata.github.client import GitHub
from inndata.github.locks import require_unlocked
from inndata.github.protection import require_protection
from inndata.repo.git import Git
from inndata.repo.loading import load_repo
from inndata.repo.location import Location
from inndata.repo.model import Environment, Repo, prod_last
from inndata.terraform.plan_summary import TerraformPlan
from inndata.terraform.program import find_program
from inndata.terraform.saved_plan import SavedPlan

LogIn = Callable[[Environment], AbstractContextManager[object]]


class DriftCheck:
    """What cannot be checked counts as a difference, so that silence means that all is well."""

    def __init__(self, git: Git, commit: str, location: Location, program: str | None = None) -> None:
        self._git, self._commit, self._location, self._program = git, commit, location, program
        self._version: Version | None = None  # None while the commit has errors
        self._loaded = load_repo(git.tree(commit), location.root.name)
        self.repo = self._loaded.repo
        self.plans: list[tuple[Environment, TerraformPlan]] = []  # those that would change something

    def topics(self, logged_in: LogIn) -> Iterator[Topic]:
        yield examine("the repo", self._check_repo)
        if self.repo.github.repository:
            yield examine("GitHub", partial(_check_protection, self.repo), partial(_check_admins, self.repo))
        for environment in prod_last(self.repo.environments):
            if environment.project_id and environment.is_at(self._location.environment):
                yield from self._environment_topics(environment, logged_in)

    def _check_repo(self) -> None:
        self._version = Version.of(self._git, self._commit, self._loaded)

    def _environment_topics(self, environment: Environment, logged_in: LogIn) -> list[Topic]:
        name = environment.name
        with ExitStack() as stack:

            def log_in() -> None:
                stack.enter_context(logged_in(environment))

            if (topic := examine(f"{name}: log-in", log_in)).remarks:
                return [topic]
            topics = []
            if self._version:
                releases = partial(release_differences, self._version, environment)
                topics.append(examine(f"{name}: Terraform", partial(self._check_terraform, environment)))
                topics.append(examine(f"{name}: releases", releases, partial(image_differences, environment)))
            if environment.is_prod:
                readers = partial(unexpected_readers, environment, self.repo.known_readers)
                topics.append(examine(f"{name}: readers of source data", readers))
            return topics

    def _check_terraform(self, environment: Environment) -> Iterator[Remark]:
        require_unlocked(environment)  # or the plan would be to undo an applied pull request
        plan = SavedPlan(self._location, environment, find_program(self._program)).make("-lock=false")
        if plan.resources:
            self.plans.append((environment, plan))
        return terraform_differences(plan)


def differs(topic: Topic) -> bool:
    return any(remark.kind != "note" for remark in topic.remarks)


def _check_protection(repo: Repo) -> Iterator[Remark]:
    github, branch = GitHub(repo.github.repository or ""), f"branches/{quote(repo.github.default_branch)}"
    # Only an admin's token can read the older kind of protection. Any token can read a ruleset.
    if github.get(branch).get("protection", {}).get("enabled") and not github.find(f"{branch}/protection"):
        text = "The branch has a classic protection rule, which this token cannot read."
        yield Remark("note", text, "Replace it with a ruleset: see 'The ruleset' in docs/setup.md.")
    else:
        require_protection(repo.github)


def _check_admins(repo: Repo) -> Iterator[Remark]:
    remedy = f"Correct it in {names.SETTINGS_FILE}: see 'When nobody can approve' in docs/github.md."
    for fault in DataAdmins(GitHub(repo.github.repository or ""), repo.data_admins).faults():
        yield Remark("stop", fault, remedy)
