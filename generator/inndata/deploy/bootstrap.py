"""Takes an empty project to running processors. Each step leaves alone what is already there."""

from collections.abc import Callable

from inndata.cloud.project import ensure_bucket, prepare_project
from inndata.cloud.secrets import ensure_first_version
from inndata.contract import names
from inndata.data.keys import new_keyset
from inndata.deploy.applied import record_applied
from inndata.deploy.image_build import ensure_image, find_builder
from inndata.deploy.image_context import image_context
from inndata.deploy.shipping import Say, Version, deploy
from inndata.repo.model import Environment
from inndata.terraform.plan_summary import TerraformPlan
from inndata.terraform.saved_plan import SavedPlan


def bootstrap(
    version: Version,
    environment: Environment,
    saved: SavedPlan,
    confirm: Callable[[TerraformPlan], None],
    say: Say,
) -> None:
    """`confirm` raises unless the plan may be applied."""

    def apply(*options: str) -> None:
        if (plan := saved.make(*options)).resources:
            confirm(plan)
            saved.apply()

    find_builder()  # so that a missing one is reported before minutes of other work
    project, state = environment.project_id or "", environment.buckets["state"]
    say(f"1/5 APIs and the state bucket gs://{state}")
    for each in filter(None, (project, environment.source_project_id)):
        prepare_project(each)
    ensure_bucket(state, project, environment.project_number or "", environment.region)
    say("2/5 The registry, buckets, topics and the key for pseudonyms")
    apply("-target=module.environment")
    ensure_first_version(f"projects/{project}/secrets/{names.SHARED_NAMES['pseudonym_key']}", new_keyset)
    say("3/5 The runtime image, without which no service can be created")
    ensure_image(environment, image_context(version.repo.packages))
    say("4/5 GitHub's log-in, and the services")
    apply()
    record_applied(environment)
    say("5/5 The scripts")
    # Only the project's owner can bootstrap, so no approval is checked.
    deploy(version, environment, lambda last, commit: None, say)
