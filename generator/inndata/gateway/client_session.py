"""What one client may do in the local buckets, and what it has done. Both APIs go through here."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

from inndata.contract import limits
from inndata.contract.access import Grant, allows
from inndata.gateway.folder_store import FolderStore, LocalObject
from inndata.gateway.uploads import Upload

_MOST_DENIALS = 10
_MOST_OPEN_LISTINGS = 64

Listed = tuple[str, LocalObject | None]  # a name with its object, or a folder's name alone


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class ClientSession:
    def __init__(
        self, store: FolderStore, grants: Sequence[Grant], working_on: tuple[str, str, str] | None
    ) -> None:
        """`working_on` is the source, bucket and name of the input, where the client is a script."""
        self.url = ""
        self.store = store
        self._grants = grants
        self._input = list(working_on) if working_on else None
        self.written: dict[tuple[str, str], LocalObject] = {}
        self.denied: list[str] = []
        self.clashes: list[str] = []
        self.uploads: dict[str, Upload] = {}
        self._listings: dict[tuple[str, ...], tuple[list[Listed], Iterator[Listed]]] = {}

    def require(self, permission: str, bucket: str, name: str) -> None:
        if allows(self._grants, permission, bucket, name):
            return
        if permission in ("objects.get", "objects.list"):
            remedy = "A source reads only its folder_prefix, its read_prefixes and the product bucket."
        elif permission == "buckets.get":
            raise RefusedError(403, f"Forbidden: a source may not look up the bucket {bucket}.")
        else:
            remedy = "A source writes only to the product bucket: see product_path."
        message = f"Forbidden: no storage.{permission} on gs://{bucket}/{name}. {remedy}"
        self.denied[_MOST_DENIALS - 1 :] = [message]  # past the limit, the newest replaces the last
        raise RefusedError(403, message)

    def get(self, bucket: str, name: str, conditions: Mapping[str, str]) -> LocalObject:
        self.require("objects.get", bucket, name)
        return _require_object(self.store.find(bucket, name), bucket, name, conditions)

    def page(
        self, bucket: str, prefix: str, delimiter: str, after: str, size: int
    ) -> tuple[list[Listed], str | None]:
        """One page of a listing, and the token for the next page if there is one.

        The unfinished walk is kept, since to start over for each page would take quadratic time.
        """
        self.require("objects.list", bucket, prefix)
        fresh = (entry for entry in self._entries(bucket, prefix, delimiter) if entry[0] > after)
        ahead, rest = self._listings.pop((bucket, prefix, delimiter, after), ([], fresh))
        size = min(max(size, 1), limits.LISTING_PAGE)
        page = [*ahead, *islice(rest, size + 1 - len(ahead))]
        if len(page) <= size:
            return page, None
        ahead = [page.pop()]
        if len(self._listings) > _MOST_OPEN_LISTINGS:
            del self._listings[next(iter(self._listings))]
        self._listings[bucket, prefix, delimiter, page[-1][0]] = ahead, rest
        return page, page[-1][0]

    def _entries(self, bucket: str, prefix: str, delimiter: str) -> Iterator[Listed]:
        def folder(item: LocalObject) -> str:
            end = item.name.find(delimiter, len(prefix)) if delimiter else -1
            return item.name[: end + len(delimiter)] if end >= 0 else ""

        for name, items in groupby(self.store.objects(bucket, prefix, delimiter == "/"), folder):
            if name:
                yield name, None
            else:
                yield from ((item.name, item) for item in items)

    def begin(
        self, bucket: str, name: str, properties: Mapping[str, Any], conditions: Mapping[str, str]
    ) -> Upload:
        if not 0 < len(name.encode()) <= limits.OBJECT_NAME_BYTES or re.search(r"[\r\n]|^\.\.?$", name):
            raise RefusedError(400, f"{name!r} is not a legal object name.")
        self.require("objects.create", bucket, name)
        upload = Upload(self.store.new_upload(), bucket, name, properties, conditions)
        self.uploads[upload.id] = upload
        return upload

    def upload(self, upload_id: str) -> Upload:
        if upload_id not in self.uploads:
            raise RefusedError(404, "No such upload.")
        return self.uploads[upload_id]

    def commit(self, upload: Upload) -> LocalObject:
        def check(live: LocalObject | None) -> None:
            _require_preconditions(upload.conditions, live)
            if live:
                self._require_replaceable(upload.bucket, live)

        del self.uploads[upload.id]
        properties = upload.finish() | ({"input": self._input} if self._input else {})
        stored = self.store.commit(upload.bucket, upload.name, upload.file, properties, check)
        if self._input:
            self.written[upload.bucket, upload.name] = stored
        return stored

    async def join(
        self,
        parts: Iterable[LocalObject],
        bucket: str,
        name: str,
        properties: Mapping[str, Any],
        conditions: Mapping[str, str],
    ) -> LocalObject:
        """Writes an object whose content is that of the parts, one after the other."""
        upload = self.begin(bucket, name, properties, conditions)
        await upload.append_files([part.path for part in parts])
        return self.commit(upload)

    def delete(self, bucket: str, name: str, conditions: Mapping[str, str]) -> None:
        self.require("objects.delete", bucket, name)
        self.store.delete(
            bucket,
            name,
            lambda live: self._require_replaceable(bucket, _require_object(live, bucket, name, conditions)),
        )
        self.written.pop((bucket, name), None)

    def _require_replaceable(self, bucket: str, live: LocalObject) -> None:
        self.require("objects.delete", bucket, live.name)
        other_input = live.properties.get("input")  # the source, bucket and name of the input that wrote it
        if (
            self._input
            and other_input not in (None, self._input)
            and live.size
            and self.store.find(*other_input[1:])
        ):
            first, second = (f"{name} (source {source})" for source, _, name in (other_input, self._input))
            # Keep the first clash and the newest.
            self.clashes[1:] = [
                f"Both {first} and {second} write gs://{bucket}/{live.name}, so one result would be lost. "
                "Give each input an output of its own: see product_path."
            ]
            raise RefusedError(403, f"Forbidden: {self.clashes[-1]}")

    def end(self) -> None:
        for upload in self.uploads.values():
            upload.discard()


def _require_object(
    live: LocalObject | None, bucket: str, name: str, conditions: Mapping[str, str]
) -> LocalObject:
    if live is None or conditions.get("generation") not in (None, "", str(live.generation)):
        raise RefusedError(404, f"No such object: {bucket}/{name}")
    _require_preconditions(conditions, live)
    return live


def _require_preconditions(conditions: Mapping[str, str], live: LocalObject | None) -> None:
    generation = str(live.generation if live else 0)
    if (
        conditions.get("ifGenerationMatch", generation) != generation
        or conditions.get("ifGenerationNotMatch") == generation
    ):
        raise RefusedError(412, "At least one of the pre-conditions you specified did not hold.")
