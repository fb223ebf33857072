"""What differs between two versions of a repo, and what that will cost."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from inndata.contract import imports, limits, names
from inndata.repo.layout import is_litter
from inndata.repo.model import Environment, Repo, Source

Action = Literal["add", "change", "remove", "script"]

_CATCH_UP = "The files stay in the bucket: run them afterwards with `generate trigger --missing`."
_NEW_BUCKET = "The old bucket stays with its files, and what is uploaded there is no longer imported."
_REFUSED = "Once this environment has been applied, Terraform refuses that, since it would delete data."


class Detail(NamedTuple):
    setting: str
    old: Any  # None where it was not set
    new: Any


class Change(NamedTuple):
    environment: str
    kind: Literal["environment", "source", "import"]
    name: str
    action: Action
    details: tuple[Detail, ...] = ()
    files: tuple[str, ...] = ()  # the changed scripts, helpers and data files
    warnings: tuple[str, ...] = ()

    @property
    def needs_terraform(self) -> bool:
        return self.action != "script"

    @property
    def source(self) -> str:
        return names.IMPORT_MARK * (self.kind == "import") + self.name


def with_retired(head: Repo, base: Repo) -> Repo:
    """An environment whose folder is gone lives on with no sources, so that its data stays."""
    environments = {environment.name: environment for environment in head.environments}
    for old in base.environments:
        new = environments.get(old.name)
        if new is None or (old.path and not new.path):
            environments[old.name] = replace(old, path=None, sources=(), unreadable_sources=())
    return replace(head, environments=tuple(environments[name] for name in sorted(environments)))


def changes_between(base: Repo, head: Repo, changed_paths: Collection[str]) -> Iterator[Change]:
    """`head` must hold the retired environments too."""
    files: dict[str, list[str]] = {}
    for path in sorted(changed_paths):
        folder, _, name = path.rpartition("/")
        if name != names.CONFIG_FILE and not is_litter(name):
            files.setdefault(folder, []).append(name)
    packages = _details({"packages": _pins(base)}, {"packages": _pins(head)})
    before = {environment.name: environment for environment in base.environments}
    for new in head.environments:
        old = before.get(new.name)
        yield from _environment_change(old, new, packages)
        for change in _source_changes(old, new, files):
            yield change._replace(kind=names.kind_of(change.name), name=names.folder_name(change.name))


def _pins(repo: Repo) -> tuple[str, ...]:
    return tuple(sorted(f"{package.name}=={package.version}" for package in repo.packages))


def _details(old: Mapping[str, Any], new: Mapping[str, Any]) -> tuple[Detail, ...]:
    pairs = ((key, _or_none(old.get(key)), _or_none(new.get(key))) for key in {**new, **old})
    return tuple(Detail(key, was, now) for key, was, now in pairs if was != now)


def _or_none(value: Any) -> Any:
    return None if value == () else value


def _environment_values(environment: Environment) -> dict[str, Any]:
    plain = ("project_id", "project_number", "source_project_id", "source_project_number", "organization_id")
    return {
        **{key: getattr(environment, key) for key in (*plain, "region")},
        **{f"buckets.{role}": environment.buckets[role] for role in names.BUCKET_PATTERNS},
        "existing_buckets": environment.existing_buckets,
        **{f"groups.{role}": address for role, address in environment.groups.items()},
        "alert_emails": environment.alert_emails,
        "parquedit": None if environment.parquedit == "off" else environment.parquedit,
        "github.repository_id": environment.github.repository_id,
        "github.default_branch": environment.github.repository_id and environment.github.default_branch,
    }


def _environment_change(
    old: Environment | None, new: Environment, packages: tuple[Detail, ...]
) -> Iterator[Change]:
    details = _details(_environment_values(old) if old else {}, _environment_values(new))
    catalogue = tuple(_catalogue(old.parquedit if old else "off", new.parquedit))
    change = Change(new.name, "environment", new.name, "add", details, warnings=catalogue)
    if old is None:
        yield change
    elif old.path and not new.path:
        yield change._replace(action="remove")
    elif details:
        warnings = (*_costs(old, new), *catalogue)
        yield change._replace(action="change", details=details + packages, warnings=warnings)
    elif packages:
        yield change._replace(action="script", details=packages)


def _catalogue(old: str, new: str) -> Iterator[str]:
    instance = f"the Cloud SQL instance `{names.PARQUEDIT['instance']}`"
    if (old, new) == ("off", "on"):
        yield (
            f"Parquedit gets {instance}, which is billed whether it is used or not. "
            "If that is there from before, write `parquedit: adopt`."
        )
    elif (old, new) == ("off", "adopt"):
        yield f"Terraform takes back {instance} with its tables, and fails if it is not there."
    elif old != new == "off":
        yield (
            f"The team can no longer log in to Parquedit. No table is deleted: {instance} stays, "
            "and is billed until you stop or delete it yourself. `parquedit: adopt` takes it back."
        )


def _costs(old: Environment, new: Environment) -> Iterator[str]:
    if old.project_id and old.project_id != new.project_id:
        yield f"Another project means new buckets, and waiting messages are dropped. {_REFUSED}"
    elif old.region != new.region:
        yield f"A bucket cannot move to another region, only be replaced. {_REFUSED}"
    elif (
        old.project_id
        and old.source_project_id != new.source_project_id
        and "source" not in new.existing_buckets
    ):
        yield f"The source bucket cannot move to another project, only be replaced. {_REFUSED}"
    for role in names.BUCKET_PATTERNS:
        was_ours, is_ours = role not in old.existing_buckets, role not in new.existing_buckets
        if old.buckets[role] == new.buckets[role]:
            if is_ours and not was_ours:
                yield f"Terraform will try to create the {role} bucket, and fails if it exists."
        elif role == "state":
            yield "Copy the state to the new bucket first, or Terraform will try to create everything again."
        elif was_ours and is_ours:
            yield f"The {role} bucket cannot be renamed, only replaced. {_REFUSED}"
        elif role == "source":
            yield "Files that are waiting in the old source bucket will not be processed."


def _source_values(environment: Environment | None, source: Source | None) -> dict[str, Any]:
    if environment is None or source is None:
        return {}
    config = source.config
    derived = {
        "cpus": limits.cpus_for(config.memory_size),
        "runs_as": "job" if config.needs_job else "service",
    }
    values = {"name": source.folder_name, **vars(config), **derived}
    if not source.is_import:
        return values
    del values["folder_prefix"]
    values["exclude"] = tuple(own for own in config.exclude if own != imports.OPTIONS_FILE)
    (bucket, work), own = environment.buckets_of(source.name), names.import_names(source.name)
    return {"bucket": bucket, "work_bucket": work, "datasets": own[:2], **values}


def _source_changes(
    old: Environment | None, new: Environment, files: Mapping[str, list[str]]
) -> Iterator[Change]:
    before = {source.slug: source for source in old.sources} if old else {}
    unreadable = {names.slug(name): name for name in old.unreadable_sources} if old else {}
    after = {source.slug: source for source in new.sources}
    gone = {
        source.config.folder_prefix: source.name
        for slug, source in before.items()
        if slug not in after and not source.is_import
    }
    for slug in sorted({*before, *unreadable, *after}):
        was, now = before.get(slug), after.get(slug)
        own_files = tuple(files.get(now.path, ())) if now else ()
        details = _details(_source_values(old, was), _source_values(new, now))
        if was and now and not details:
            if own_files and not now.is_import:
                yield Change(new.name, "source", now.name, "script", files=own_files)
            continue
        if not (was and now):
            details = tuple(detail for detail in details if detail.setting != "name")
        if now is None:
            warning = (
                "Its subscriptions are deleted, which drops waiting messages: those files are not processed."
            )
            yield Change(
                new.name, "source", was.name if was else unreadable[slug], "remove", details, (), (warning,)
            )
        elif was or slug in unreadable:
            moved = [_NEW_BUCKET] * any(detail.setting == "bucket" and detail.old for detail in details)
            yield Change(
                new.name, "source", now.name, "change", details, own_files, (*_drops(was, now), *moved)
            )
        else:
            renamed = None if now.is_import else gone.get(now.config.folder_prefix)
            warning = (
                f"Its ledger starts empty, so files that `{renamed}` has processed will show as missing."
            )
            yield Change(new.name, "source", now.name, "add", details, (), (warning,) if renamed else ())


def _drops(old: Source | None, new: Source) -> Iterator[str]:
    if old is None:
        return
    if old.config.folder_prefix != new.config.folder_prefix:
        yield f"A new prefix replaces the subscription, which drops its waiting messages. {_CATCH_UP}"
    if names.source_names(old.name).replay_topic != names.source_names(new.name).replay_topic:
        yield "The replay topic gets a new name, which drops the re-triggers that are waiting."
    if old.config.needs_job and not new.config.needs_job:
        yield f"The job is deleted, which stops the files that it is running. {_CATCH_UP}"
