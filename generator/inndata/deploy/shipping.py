"""Ships one commit's scripts, and the image that they need, to an environment.

`deployed.json` in the script bucket says what is out, so that one read finds what has changed. A deploy
first takes a turn there, and blanks the entries that it is about to change. If it is slow or dies, the
next one therefore does those again, and no pointer accepts a turn that is earlier than its own.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from inndata.checks.engine import check_repo
from inndata.cloud.run import CloudRun
from inndata.cloud.storage import CloudStorage
from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.contract.escape import counted
from inndata.contract.records import Record
from inndata.contract.store import Store
from inndata.deploy.image_build import context_tag, ensure_image
from inndata.deploy.image_context import image_context
from inndata.repo.bundles import source_bundle
from inndata.repo.git import Git
from inndata.repo.loading import load_repo
from inndata.repo.model import Environment, Repo, Source
from inndata.repo.tree import Tree
from inndata.state.releases import Shelf
from inndata.state.status import file_statuses
from inndata.state.trigger import events_for, send

FORMAT = 1

Say = Callable[[str], None]
Verify = Callable[
    [str | None, str], None
]  # given the last deployed commit and this one, raises unless approved


class Version(NamedTuple):
    """A commit that has passed the checks."""

    git: Git
    commit: str
    tree: Tree
    repo: Repo

    @classmethod
    def at(cls, git: Git, commit: str, repo_name: str) -> "Version":
        tree = git.tree(commit)
        checked = check_repo(load_repo(tree, repo_name))
        for finding in checked.findings:
            if finding.is_error:
                raise InndataError(
                    f"Nothing was deployed: at {commit[:7]}, {finding.path} has an error. {finding.message}",
                    finding.remedy,
                )
        return cls(git, commit, tree, checked.repo)


class _OvertakenError(Exception):
    """A later deploy has taken over."""


def _record(store: Store, environment: Environment) -> Record:
    return Record(store, environment.buckets["scripts"], "deployed.json", FORMAT)


def deploy(version: Version, environment: Environment, verify: Verify, say: Say, again: str = "") -> None:
    """`again` is the folder of a source to ship even if it is unchanged, as after a rollback."""
    try:
        _deploy(version, environment, verify, lambda text: say(f"{environment.name}: {text}"), again)
    except _OvertakenError:
        say(f"{environment.name}: a newer deploy has been here, so {version.commit[:7]} is left out.")


def _deploy(version: Version, environment: Environment, verify: Verify, say: Say, again: str) -> None:
    store = CloudStorage()
    record, context = _record(store, environment), image_context(version.repo.packages)
    sources = {source.slug: source for source in environment.sources}
    bundles = {slug: source_bundle(version.tree, source) for slug, source in sources.items()}
    wanted: dict[str, Any] = {
        "image": context_tag(context),
        "sources": {slug: [bundles[slug].digest, _hash(source)] for slug, source in sources.items()},
    }
    while True:
        was = record.read_to_change()
        last, out = was.get("commit"), was.get("sources", {})
        if last and last != version.commit and version.git.is_ancestor(version.commit, last):
            raise _OvertakenError
        verify(last, version.commit)
        changed = [s for s in sources if out.get(s) != wanted["sources"][s] or sources[s].path == again]
        removed = [slug for slug in out if slug not in sources]
        new_image = was.get("image") != wanted["image"]
        turn = was.get("turn", 0) + 1
        begun = {
            "image": None if new_image else was["image"],
            "sources": out | dict.fromkeys(changed + removed),
        }
        if record.replace({"commit": version.commit, "turn": turn, **begun}):
            break

    def still_ours() -> None:
        if record.read_to_change()["turn"] != turn:
            raise _OvertakenError

    if new_image:
        say("building and rolling out the runtime image ...")
        CloudRun().roll_out(ensure_image(environment, context), _cloud_run_names(environment), still_ours)
    for slug in changed + removed:
        shelf = Shelf(store, environment.buckets["scripts"], slug)
        source = sources.get(slug)
        if not (
            shelf.release(bundles[slug], version.commit, source.config, turn)
            if source
            else shelf.retire(turn)
        ):
            raise _OvertakenError
        say(f"deployed {source.stored_name}." if source else f"retired {slug}.")
    # Files wait only while the config differs, so a script alone has none to replay.
    replay_waiting(
        environment, [sources[s] for s in changed if (out.get(s) or [0, 0])[1] != _hash(sources[s])], say
    )
    still_ours()
    if not record.replace({"commit": version.commit, "turn": turn, **wanted}):
        raise _OvertakenError
    if not (changed or removed or new_image):
        say("nothing to deploy.")


def _hash(source: Source) -> str:
    return hashlib.sha256(json.dumps(vars(source.config)).encode()).hexdigest()[:16]


def _cloud_run_names(environment: Environment) -> list[str]:
    place = f"projects/{environment.project_id}/locations/{environment.region}"
    own = [(source, names.source_names(source.stored_name)) for source in environment.sources]
    # A job first: the service that hands it files must never be the newer of the two.
    jobs = [f"{place}/jobs/{each.job}" for source, each in own if source.config.needs_job]
    return jobs + [f"{place}/services/{each.service}" for _, each in own]


def replay_waiting(environment: Environment, sources: Iterable[Source], say: Say) -> None:
    store = CloudStorage()
    for source in sources:
        settings = environment.processor_settings(source)
        release = Shelf(store, settings.scripts_bucket, source.stored_name).current()
        if release is None or release.config != source.config:
            continue
        objects = store.list(settings.source_bucket, source.config.folder_prefix)
        files = file_statuses(settings, store, objects, threads=8)
        if waiting := [file for file in files if file.state == "waiting" and file.arrived]:
            send(
                environment.project_id or "", source.stored_name, events_for(settings.source_bucket, waiting)
            )
            say(f"{source.stored_name} gets {counted(len(waiting), 'file')} that waited.")


def roll_back(environment: Environment, source: Source, say: Say) -> None:
    """It holds until the source changes in the repo, since `deployed.json` still names the repo's script."""
    store = CloudStorage()
    shelf = Shelf(store, environment.buckets["scripts"], source.stored_name)
    done = shelf.roll_back(_record(store, environment).read().get("turn", 0))
    if not done or (release := shelf.current()) is None:
        raise InndataError(
            f"{source.stored_name} is being deployed just now.", "Try again when that has ended."
        )
    say(f"{source.stored_name} in {environment.name} is back at its script from {release.commit[:7]}.")
