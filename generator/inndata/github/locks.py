"""What the state bucket says of pull requests: who holds an environment, and which plan each was shown.

An apply comes before the merge, so until then the cloud is ahead of the default branch. Another pull
request's plan would undo that. The lock is therefore taken at the apply, and holds while its holder is open.
"""

from inndata.cloud.storage import CloudStorage
from inndata.contract import names
from inndata.contract.records import Record
from inndata.github.client import GitHub
from inndata.repo.model import Environment

FORMAT = 1


class Lock:
    def __init__(self, github: GitHub, environment: Environment, pull: int) -> None:
        self._github = github
        self._pull = pull
        store, bucket = CloudStorage(), environment.buckets["state"]
        self._lock = Record(store, bucket, f"locks/{environment.name}.json", FORMAT)
        self._shown = Record(
            store, bucket, f"{names.FEDERATION['shown_folder']}{environment.name}/{pull}.json", FORMAT
        )

    @property
    def is_ours(self) -> bool:
        return self._lock.read().get("pull") == self._pull

    def other_holder(self) -> int | None:
        """Another open pull request that holds the lock. A closed one's lock is void."""
        holder: int | None = self._lock.read_to_change().get("pull")
        return holder if holder and holder != self._pull and self._github.pull(holder).is_open else None

    def take(self) -> int | None:
        """Takes the lock and returns None, or returns the other pull request that holds it."""
        while (other_holder := self.other_holder()) is None:
            if self._lock.replace({"pull": self._pull}):
                return None
        return other_holder

    def release(self) -> bool:
        """Gives up the lock, and returns whether this pull request held it."""
        return self._lock.read_to_change().get("pull") == self._pull and self._lock.replace({"pull": None})

    def record_shown(self, digest: str) -> None:
        if self._shown.read_to_change().get("digest") != digest:
            self._shown.replace({"digest": digest})

    def was_shown(self, digest: str) -> bool:
        return self._shown.read().get("digest") == digest
