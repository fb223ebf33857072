"""Takes a source back to its previous release. It is for an emergency, so the repo need not pass `check`."""

from inndata.contract.errors import InndataError, UsageError
from inndata.deploy.external_tables import update_external_tables
from inndata.deploy.replay import Say, ask_for_update
from inndata.deploy.shipping import deployed_record
from inndata.repo.git import Git
from inndata.repo.loading import load_repo
from inndata.repo.model import Environment, Source
from inndata.state.releases import ReleaseStore
from inndata.storage.cloud_storage import CloudStorage

_MOST_COMMITS = 100


def find_source(git: Git, commit: str, repo_name: str, folder: str) -> tuple[Environment, Source]:
    """Finds a source in the newest commit, up to this one, in which its environment can be read whole."""
    remedy = "A rollback is of one source. Give it as automation/source-data/<team>-<env>/<source>."
    for each in git.commits_changing(commit)[:_MOST_COMMITS]:
        repo = load_repo(git.tree(each), repo_name).repo
        for environment in repo.environments:
            source = next(
                (source for source in environment.sources if source.path == folder.strip("/")), None
            )
            if source and environment.project_id and not environment.unreadable_sources:
                return environment, source
            if source and not environment.project_id:
                remedy = (
                    f"{environment.name} has no project in inndata.yaml. To go back on this machine, undo "
                    "the change with `git revert`, and run `generate run`."
                )
    raise UsageError(f"No source in a Google project has the folder {folder!r}.", remedy)


def roll_back(environment: Environment, source: Source, say: Say) -> None:
    """Goes back one release. The pointer is marked, so that a deploy cannot end the rollback unasked."""
    releases = ReleaseStore(CloudStorage(), environment.buckets["scripts"], source.stored_name)
    done = releases.roll_back(deployed_record(environment).read().get("turn", 0))
    if not done or (release := releases.current()) is None:
        raise InndataError(
            f"{source.stored_name} is being deployed just now.", "Try again when that has ended."
        )
    say(f"{source.stored_name} in {environment.name} is back at its script from {release.commit[:7]}.")
    if (bundle := releases.fetch(release.script)).behaviour.tables:
        ask_for_update(environment, source)
    if bundle.has_script:
        say(f"Files that are done keep their results until you run `generate trigger --stale {source.path}`.")
    update_external_tables(environment, say)
