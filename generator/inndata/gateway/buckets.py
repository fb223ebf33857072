"""The buckets as a client sees them when nothing is held back. A Transaction changes that view."""

from collections.abc import Iterator

from inndata.publishing.work_area import Content, WorkArea
from inndata.storage.store import Properties, StoredObject


class Buckets:
    def __init__(self, work: WorkArea) -> None:
        self.work = work
        self.storage = work.storage
        self.has_had_writes = False  # whether the client has asked for a change, in any bucket

    def find(self, bucket: str, name: str) -> StoredObject | None:
        return self.storage.stat(bucket, name)

    def browse(
        self, bucket: str, prefix: str, shallow: bool, page_size: int, start: str = ""
    ) -> Iterator[StoredObject]:
        return self.storage.browse(bucket, prefix, shallow, page_size, start)

    def chunks(self, bucket: str, found: StoredObject, start: int, stop: int) -> Iterator[bytes]:
        return self.storage.chunks(bucket, found, start, stop)

    def content_of(self, bucket: str, found: StoredObject) -> Content:
        """The object's content, as a copy that later changes to the object do not touch."""
        return self.work.keep_copy(bucket, found)

    def put(
        self, bucket: str, name: str, content: Content, properties: Properties, if_generation: int | None
    ) -> StoredObject:
        try:
            return self.work.store(content, bucket, name, properties, if_generation)
        finally:
            self.work.release(content)

    def update(self, bucket: str, found: StoredObject, properties: Properties) -> StoredObject:
        return self.storage.update(bucket, found, properties)

    def delete(self, bucket: str, name: str, if_generation: int | None) -> None:
        self.storage.delete(bucket, name, if_generation)

    def passes_on(self, bucket: str) -> bool:
        """Whether requests about the bucket may go to Cloud Storage as they are."""
        return True
