"""What differs between two versions of a repo, and what that will cost."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from inndata.contract import limits, names
from inndata.repo.model import Environment, Repo, Source, SourceFolder

Action = Literal["add", "change", "remove", "script"]

_CATCH_UP = "The files stay in the bucket: run them afterwards with `generate trigger --missing`."
_NEW_BUCKET = "The old bucket stays with its files, and what is uploaded there is no longer imported."
_SUBSCRIPTIONS_DELETED = (
    "Its subscriptions are deleted, which drops waiting messages: those files are not processed."
)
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
    source: SourceFolder | None = None  # as it will be, or as it was if it is removed

    @property
    def needs_terraform(self) -> bool:
        return self.action != "script"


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
    packages = _details({"packages": _pins(base)}, {"packages": _pins(head)})
    before = {environment.name: environment for environment in base.environments}
    for new in head.environments:
        old = before.get(new.name)
        yield from _environment_change(old, new, packages)
        yield from _source_changes(old, new, changed_paths)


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
    values = {"name": source.folder_name, **vars(config), **vars(source.behaviour), **derived}
    values["exclude"] = tuple(
        pattern for pattern in source.behaviour.exclude if pattern not in source.kind.always_excluded
    )
    if not source.is_import:
        return values
    del values["folder_prefix"]  # an import takes its whole bucket
    bucket, work_bucket = environment.buckets_of(source)
    import_names = names.import_names(source.stored_name)
    datasets = (import_names.files_dataset, import_names.overview_dataset)
    return {"bucket": bucket, "work_bucket": work_bucket, "datasets": datasets, **values}


def _source_changes(
    old: Environment | None, new: Environment, changed_paths: Collection[str]
) -> Iterator[Change]:
    folders_before = {folder.slug: folder for folder in old.source_folders} if old else {}
    before = {source.slug: source for source in old.sources} if old else {}
    after = {source.slug: source for source in new.sources}
    removed_by_folder = {
        _input_folder(new, source): source for slug, source in before.items() if slug not in after
    }
    for slug in sorted({*folders_before, *after}):
        old_source, new_source = before.get(slug), after.get(slug)
        details = _details(_source_values(old, old_source), _source_values(new, new_source))
        if not (old_source and new_source):
            details = tuple(detail for detail in details if detail.setting != "name")
        source = new_source or folders_before[slug]
        change = Change(new.name, source.kind.noun, source.folder_name, "change", details, source=source)
        if new_source is None:
            yield change._replace(action="remove", warnings=(_SUBSCRIPTIONS_DELETED,))
        elif slug not in folders_before:
            predecessor = removed_by_folder.get(_input_folder(new, new_source))
            yield change._replace(action="add", warnings=tuple(_rename_warnings(predecessor)))
        else:
            files = _changed_files(folders_before[slug], new_source, changed_paths)
            if any(detail.setting not in vars(new_source.behaviour) for detail in details):
                warnings = tuple(_drops(old_source, new_source))
                if any(detail.setting == "bucket" and detail.old for detail in details):
                    warnings += (_NEW_BUCKET,)
                yield change._replace(files=files, warnings=warnings)
            elif details or files:
                yield change._replace(action="script", files=files)


def _input_folder(environment: Environment, source: Source) -> tuple[str, str]:
    return environment.buckets_of(source)[0], source.config.folder_prefix


def _changed_files(old: SourceFolder, new: SourceFolder, changed_paths: Collection[str]) -> tuple[str, ...]:
    """Return the names of the files in a source's bundle that are added, edited or removed."""
    edited = {name for name, path in new.files.items() if path in changed_paths}
    removed = old.files.keys() - new.files.keys()
    return tuple(sorted(edited | removed))


def _rename_warnings(predecessor: Source | None) -> Iterator[str]:
    """`predecessor` is a removed source that took the same files as a new one."""
    if predecessor:
        name = predecessor.folder_name
        yield f"Its ledger starts empty, so files that `{name}` has processed will show as missing."


def _drops(old: Source | None, new: Source) -> Iterator[str]:
    if old is None:
        return
    if old.config.folder_prefix != new.config.folder_prefix:
        yield f"A new prefix replaces the subscription, which drops its waiting messages. {_CATCH_UP}"
    if names.source_names(old.stored_name).replay_topic != names.source_names(new.stored_name).replay_topic:
        yield "The replay topic gets a new name, which drops the re-triggers that are waiting."
    if old.config.needs_job and not new.config.needs_job:
        yield f"The job is deleted, which stops the files that it is running. {_CATCH_UP}"
