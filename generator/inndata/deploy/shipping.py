"""Ships one commit's scripts, and the image that they need, to an environment.

`deployed.json` in the script bucket says what is deployed, so that one read finds what has changed. A deploy
first takes the next deploy number there, and blanks the entries that it is about to change. If it is slow
or dies, the next deploy therefore ships those again. No pointer accepts a lower number than the one it has.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from inndata.checks.engine import check_repo
from inndata.cloud.run import CloudRun
from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.deploy.external_tables import update_external_tables
from inndata.deploy.image_build import context_tag, ensure_image
from inndata.deploy.image_context import image_context
from inndata.deploy.replay import Say, replay_waiting, update_tables
from inndata.repo.bundles import source_bundle
from inndata.repo.git import Git
from inndata.repo.loading import LoadedRepo, load_repo
from inndata.repo.model import Environment, Repo, Source
from inndata.repo.tree import Tree
from inndata.state.releases import Release, ReleaseStore
from inndata.state.renaming import take_over_if_renamed
from inndata.storage.cloud_storage import CloudStorage
from inndata.storage.records import Record

FORMAT = 2
DEPLOY_AGAIN = f"Read the newest run of {names.WORKFLOWS['apply']}. Then a data-admin runs it with `deploy`."

# Takes the last deployed commit and the new one, and raises unless all between them is approved.
Verify = Callable[[str | None, str], None]
# Takes a source, its rolled-back release and its new bundle's hash. Says whether that may end the rollback.
MayEndRollback = Callable[[Source, Release, str], bool]
Result = Literal["shipped", "unchanged", "overtaken"]


class Version(NamedTuple):
    """A commit that has passed the checks."""

    git: Git
    commit: str
    tree: Tree
    repo: Repo

    @classmethod
    def at(cls, git: Git, commit: str, repo_name: str) -> "Version":
        return cls.of(git, commit, load_repo(git.tree(commit), repo_name))

    @classmethod
    def of(cls, git: Git, commit: str, loaded: LoadedRepo) -> "Version":
        checked = check_repo(loaded)
        for finding in checked.findings:
            if finding.is_error:
                raise InndataError(
                    f"Nothing was deployed: at {commit[:7]}, {finding.path} has an error. {finding.message}",
                    finding.remedy,
                )
        return cls(git, commit, loaded.tree, checked.repo)


class NoServiceError(InndataError):
    def __init__(self, environment: Environment, sources: Iterable[str]) -> None:
        listed = ", ".join(f"`{name}`" for name in sources)
        super().__init__(
            f"No file is processed by {listed} in {environment.name}: Terraform has made no service there.",
            f"Terraform must be applied first. A data-admin runs {names.WORKFLOWS['apply']} with `apply` and "
            "no pull request, or the project's owner runs `generate bootstrap`.",
        )


class _OvertakenError(Exception):
    """A later deploy has taken over."""


def deployed_record(environment: Environment) -> Record:
    return Record(CloudStorage(), environment.buckets["scripts"], "deployed.json", FORMAT)


def unfinished_deploy(git: Git, commit: str, environment: Environment) -> InndataError | None:
    """Says why the environment lacks what the commit holds, or returns None if its deploy has ended."""
    stored = deployed_record(environment).read()
    # A workflow checks the approvals since the last deployed commit, so it cannot do without one.
    bootstrap = "The project's owner reads the default branch, and runs `generate bootstrap`."
    if (last := stored.get("commit")) is None:
        return InndataError("Nothing has been deployed there.", bootstrap)
    if not git.is_ancestor(last, commit):
        cause = f"It was last deployed from {last[:7]}, which is not in the history of {commit[:7]}."
        return InndataError(cause, bootstrap)
    if git.needs_approval(last, commit):
        cause = f"What was merged after {last[:7]} is not deployed: no deploy started, or it stopped early."
        return InndataError(cause, DEPLOY_AGAIN)
    if "source_bucket" not in stored:  # only the last write of a deploy has this key
        return InndataError(f"The deploy of {last[:7]} began, and has not ended.", DEPLOY_AGAIN)
    return None


def deploy(
    version: Version,
    environment: Environment,
    verify: Verify,
    say: Say,
    forced_folder: str = "",
    is_cloud_ahead: bool = False,
    may_end_rollback: MayEndRollback = lambda source, release, digest: False,
) -> Result:
    """Ships what has changed. The result is "overtaken" if a newer deploy has been here.

    The source in `forced_folder` is shipped anyway, with the image, and that ends its rollback. A source
    with no service is not shipped, and fails the deploy. With `is_cloud_ahead`, a later change has been
    applied and may have removed a service on purpose, so only the sources that have changed need one.
    """

    def say_where(text: str) -> None:
        say(f"{environment.name}: {text}")

    try:
        return _deploy(
            version, environment, verify, say_where, forced_folder, is_cloud_ahead, may_end_rollback
        )
    except _OvertakenError:
        say_where(f"a newer deploy has been here, so {version.commit[:7]} is left out.")
        return "overtaken"


def _deploy(
    version: Version,
    environment: Environment,
    verify: Verify,
    say: Say,
    forced_folder: str,
    is_cloud_ahead: bool,
    may_end_rollback: MayEndRollback,
) -> Result:
    store = CloudStorage()
    record, context = deployed_record(environment), image_context(version.repo)
    sources = {source.slug: source for source in environment.sources}
    bundles = {slug: source_bundle(version.tree, source) for slug, source in sources.items()}
    wanted: dict[str, Any] = {
        "image": context_tag(context),
        "source_bucket": environment.buckets["source"],
        "sources": {slug: [bundles[slug].digest, _waiting_hash(source)] for slug, source in sources.items()},
    }
    while True:
        stored = record.read_to_change()
        last_commit, deployed = stored.get("commit"), stored.get("sources", {})
        if last_commit not in (None, version.commit) and version.git.is_ancestor(version.commit, last_commit):
            raise _OvertakenError
        verify(last_commit, version.commit)
        changed = [
            slug
            for slug, source in sources.items()
            if deployed.get(slug) != wanted["sources"][slug] or source.path == forced_folder
        ]
        removed = [slug for slug in deployed if slug not in sources]
        needs_image = stored.get("image") != wanted["image"]
        deploy_number = stored.get("turn", 0) + 1  # `turn` is its stored name
        in_progress = {
            "image": None if needs_image else stored["image"],
            "sources": deployed | dict.fromkeys(changed + removed),
        }
        if record.replace({"commit": version.commit, "turn": deploy_number, **in_progress}):
            break

    def stop_if_overtaken() -> None:
        if record.read_to_change()["turn"] != deploy_number:
            raise _OvertakenError

    services = CloudRun().service_images(cloud_run_location(environment))
    without_service = [
        slug
        for slug, source in sources.items()
        if names.source_names(source.stored_name).service not in services
        and (slug in changed or not is_cloud_ahead)
    ]
    # Their entries stay blank, so that the next deploy ships them.
    wanted["sources"] |= {slug: None for slug in changed if slug in without_service}
    changed = [slug for slug in changed if slug not in without_service]

    # The image comes first: a new image reads old pointers, but an old image cannot read new ones.
    if needs_image or any(source.path == forced_folder for source in environment.sources):
        say("building and rolling out the runtime image ...")
        image = ensure_image(environment, version.repo)
        CloudRun().roll_out(image, _cloud_run_names(environment), stop_if_overtaken)
    for slug in list(changed):
        releases = ReleaseStore(store, environment.buckets["scripts"], slug)
        rolled_back = _rolled_back_release(releases, deployed.get(slug), deploy_number)
        if rolled_back and not (
            sources[slug].path == forced_folder
            or rolled_back.script == bundles[slug].digest
            or may_end_rollback(sources[slug], rolled_back, bundles[slug].digest)
        ):
            say(
                f"{sources[slug].stored_name} stays rolled back, at its script from {rolled_back.commit[:7]}."
            )
            wanted["sources"][slug] = None  # so that each deploy asks again
            changed.remove(slug)
            continue
        settings = environment.processor_settings(sources[slug])
        if former := take_over_if_renamed(store, settings, sources, deploy_number):
            say(f"{sources[slug].stored_name} goes on where {former} stopped, since it has the same prefix.")
        if not releases.release(bundles[slug], version.commit, settings, deploy_number):
            raise _OvertakenError
        say(f"deployed {sources[slug].stored_name}.")
    for slug in removed:
        if not ReleaseStore(store, environment.buckets["scripts"], slug).retire(deploy_number):
            raise _OvertakenError
        say(f"retired {slug}.")
    # Only a change to the prefixes or the companions can end a wait, so no other source's ledger is listed.
    old_hashes = {slug: entry[1] for slug, entry in deployed.items() if entry}
    to_update = [sources[slug] for slug in changed]
    to_replay = [source for source in to_update if old_hashes.get(source.slug) != _waiting_hash(source)]
    if needs_image:  # a new release may read names or stored versions differently
        to_update = [source for slug, source in sources.items() if slug not in without_service]
    # A record with no bucket is from Inndata 0.2, or from a deploy that did not end.
    if stored.get("source_bucket") != wanted["source_bucket"]:
        to_update = to_replay = [source for slug, source in sources.items() if slug not in without_service]
        for source in (source for source in to_update if source.slug not in changed):
            releases = ReleaseStore(store, environment.buckets["scripts"], source.slug)
            releases.note_place(environment.processor_settings(source), deploy_number)
    replay_waiting(environment, to_replay, say)
    update_tables(environment, to_update, say)
    stop_if_overtaken()
    if not record.replace({"commit": version.commit, "turn": deploy_number, **wanted}):
        raise _OvertakenError
    update_external_tables(environment, say)
    if without_service:
        raise NoServiceError(environment, (sources[slug].stored_name for slug in without_service))
    if changed or removed or needs_image:
        return "shipped"
    say("nothing to deploy.")
    return "unchanged"


def _rolled_back_release(
    releases: ReleaseStore, last_shipped: list[str] | None, deploy_number: int
) -> Release | None:
    """Returns the release that runs, if a rollback has put it there."""
    release = releases.current()
    if release and last_shipped and release.script != last_shipped[0] and not release.rolled_back_from:
        releases.note_rollback(last_shipped[0], deploy_number)
        release = releases.current()
    return release if release and release.rolled_back_from else None


def _waiting_hash(source: Source) -> str:
    """Returns a hash of the settings that can make a file wait."""
    settings = [
        source.infrastructure.folder_prefix,
        source.infrastructure.read_prefixes,
    ]
    if source.behaviour.wait_for:
        settings += [source.behaviour.wait_for, source.behaviour.include, source.behaviour.exclude]
    return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]


def cloud_run_location(environment: Environment) -> str:
    return f"projects/{environment.project_id}/locations/{environment.region}"


def _cloud_run_names(environment: Environment) -> list[str]:
    place = cloud_run_location(environment)
    named = [(source, names.source_names(source.stored_name)) for source in environment.sources]
    # A job first: the service that hands it files must never be the newer of the two.
    jobs = [f"{place}/jobs/{each.job}" for source, each in named if source.infrastructure.needs_job]
    return jobs + [f"{place}/services/{each.service}" for _, each in named]
