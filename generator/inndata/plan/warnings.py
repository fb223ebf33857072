"""What the approver must know about a change: what it costs, what it drops, and what Terraform refuses."""

from collections.abc import Iterable, Iterator, Sequence

from inndata.contract import names
from inndata.contract.escape import counted
from inndata.plan.points import listed
from inndata.repo.model import Environment, Repo, Source

_CATCH_UP = "The files stay in the bucket: run them afterwards with `generate trigger --missing`."
IMPORT_BUCKET_CHANGED = (
    "The old bucket stays with its files, and what is uploaded there is no longer imported."
)
SOURCE_REMOVED = "Its subscriptions are deleted, which drops waiting messages: those files are not processed."
_REFUSED = "Once this environment has been applied, Terraform refuses that, since it would delete data."


def parquedit_warnings(old: str, new: str) -> Iterator[str]:
    """`old` and `new` are values of the setting `parquedit`."""
    instance = f"the Cloud SQL instance `{names.PARQUEDIT['instance']}`"
    if (old, new) == ("off", "on"):
        yield (
            f"Parquedit gets {instance}, which is billed whether it is used or not. "
            "If that is there from before, write `parquedit: adopt`."
        )
    elif (old, new) == ("off", "adopt"):
        yield f"Terraform takes back {instance} with its tables, and fails if it is not there."
    elif old != "off" and new == "off":
        yield (
            f"The team can no longer log in to Parquedit. No table is deleted: {instance} stays, "
            "and is billed until you stop or delete it yourself. `parquedit: adopt` takes it back."
        )


def expiry_warnings(old: Environment | None, new: Environment) -> Iterator[str]:
    days, before = new.old_generations_days, old.old_generations_days if old else None
    if days is None:
        return
    if "product" in new.existing_buckets:
        if not (old and days == before and "product" in old.existing_buckets):
            yield (
                "`old_generations_days` has no effect, since somebody else owns the product bucket. Ask its "
                "owner for a lifecycle rule, or use `generate purge`."
            )
    elif old and (before is None or days < before):
        yield (
            f"What was overwritten or deleted in the product bucket more than {counted(days, 'day')} ago is "
            "deleted for good, also if a person wrote it. The versions of declared tables stay."
        )


def environment_warnings(old: Environment, new: Environment) -> Iterator[str]:
    if old.project_id and old.project_id != new.project_id:
        yield (
            "Another project starts empty: it has new buckets and a new key for pseudonyms, and waiting "
            "messages are dropped. See 'Moving to another project' in docs/removing.md."
        )
        return
    if old.region != new.region:
        yield f"A bucket cannot move to another region, only be replaced. {_REFUSED}"
    elif (
        old.project_id
        and old.source_project_id != new.source_project_id
        and "source" not in new.existing_buckets
    ):
        yield f"The source bucket cannot move to another project, only be replaced. {_REFUSED}"
    for role in names.BUCKET_PATTERNS:
        was_managed, is_managed = role not in old.existing_buckets, role not in new.existing_buckets
        if old.buckets[role] == new.buckets[role]:
            if is_managed and not was_managed:
                yield f"Terraform will try to create the {role} bucket, and fails if it exists."
        elif role == "state":
            yield "Copy the state to the new bucket first, or Terraform will try to create everything again."
        elif was_managed and is_managed:
            yield f"The {role} bucket cannot be renamed, only replaced. {_REFUSED}"
        elif role == "source":
            yield "Files that are waiting in the old source bucket will not be processed."


def rename_warnings(predecessor: Source | None) -> Iterator[str]:
    """`predecessor` is a removed source that took the same files as a new one."""
    if predecessor:
        yield (
            f"It has the prefix of `{predecessor.folder_name}`, so it takes over that source's ledger and "
            "outputs. Its files do not run again for that. Run those that were waiting with "
            "`generate trigger --missing`."
        )
        yield from _lost_secrets(predecessor.infrastructure.secrets)


def _lost_secrets(secrets: Sequence[str]) -> Iterator[str]:
    if secrets:
        yield (
            f"The apply deletes the stored value of {listed(secrets)} for good. If it will be needed again, "
            "make sure that a data-admin can get it from its issuer."
        )


def source_warnings(old: Source | None, new: Source) -> Iterator[str]:
    if old is None:
        return
    if old.infrastructure.folder_prefix != new.infrastructure.folder_prefix:
        yield f"A new prefix replaces the subscription, which drops its waiting messages. {_CATCH_UP}"
    if names.source_names(old.stored_name).replay_topic != names.source_names(new.stored_name).replay_topic:
        yield "The replay topic gets a new name, which drops the re-triggers that are waiting."
    yield from _lost_secrets(
        [name for name in old.infrastructure.secrets if name not in new.infrastructure.secrets]
    )
    if old.infrastructure.needs_job and not new.infrastructure.needs_job:
        yield f"The job is deleted, which stops the files that it is running. {_CATCH_UP}"


def paused_sources(base: Repo, environment: Environment) -> Iterator[Source]:
    """Yield the sources that stop at the apply, because their deployed script loses a folder."""
    deployed = {
        s.slug: s.infrastructure
        for old in base.environments
        if old.name == environment.name
        for s in old.sources
    }
    for source in environment.sources:
        if (old := deployed.get(source.slug)) and old != source.infrastructure:
            from inndata.state.releases import Release

            if not Release("", "", old.folder_prefix, old.read_prefixes).can_run_on(source.infrastructure):
                yield source


def pause_warnings(base: Repo, environments: Iterable[Environment]) -> Iterator[str]:
    for environment in environments:
        if paused := [f"`{source.folder_name}`" for source in paused_sources(base, environment)]:
            yield (
                f"Approving pauses {', '.join(paused)} in `{environment.name}` until the merge, because the "
                "prefixes change. Files that arrive in the meantime wait, and are processed after it."
            )
