"""Cloud Storage, over its JSON API.

Google's own client would cost each instance 17 MiB more, and builds an object for each listed name.
"""

import json
import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from inndata.cloud.api import Api, endpoint
from inndata.contract.store import StoredObject

_FIELDS = "name,generation,size,timeCreated,crc32c,metadata"


class CloudStorage:
    def __init__(self, emulator: str | None = None) -> None:
        self._api = Api(endpoint("storage"), emulator or os.environ.get("STORAGE_EMULATOR_HOST"))

    def list(self, bucket: str, prefix: str) -> Iterator[StoredObject]:
        query = {"prefix": prefix, "fields": f"nextPageToken,items({_FIELDS})", "prettyPrint": "false"}
        while True:
            doing = f"list gs://{bucket}/{prefix}"
            page = self._api.call(doing, "GET", f"/storage/v1/b/{bucket}/o", params=query).json()
            yield from map(_stored, page.get("items", ()))
            if not page.get("nextPageToken"):
                return
            query["pageToken"] = page["nextPageToken"]

    def _get(self, bucket: str, name: str, **query: str) -> bytes | None:
        path = f"/storage/v1/b/{bucket}/o/{quote(name, safe='')}"
        response = self._api.call(f"read gs://{bucket}/{name}", "GET", path, [404], params=query)
        return response.content if response.ok else None

    def stat(self, bucket: str, name: str) -> StoredObject | None:
        found = self._get(bucket, name, fields=_FIELDS)
        return None if found is None else _stored(json.loads(found))

    def read(self, bucket: str, name: str) -> bytes | None:
        return self._get(bucket, name, alt="media")

    def write(
        self,
        bucket: str,
        name: str,
        content: bytes,
        if_generation: int | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> bool:
        boundary = uuid4().hex
        properties = json.dumps({"name": name, "metadata": metadata or {}})
        head = (
            f"--{boundary}\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n{properties}\r\n"
            f"--{boundary}\r\nContent-Type: application/octet-stream\r\n\r\n"
        )
        response = self._api.call(
            f"write gs://{bucket}/{name}",
            "POST",
            f"/upload/storage/v1/b/{bucket}/o",
            [412],
            params={"uploadType": "multipart", "ifGenerationMatch": if_generation, "fields": "generation"},
            headers={"Content-Type": f"multipart/related; boundary={boundary}"},
            data=head.encode() + content + f"\r\n--{boundary}--".encode(),
        )
        # A write can succeed and lose its answer. Its retry is then refused because of that very write.
        return response.ok or self.read(bucket, name) == content


def _stored(item: Mapping[str, Any]) -> StoredObject:
    return StoredObject(
        item["name"],
        int(item["generation"]),
        int(item["size"]),
        datetime.fromisoformat(item["timeCreated"]).timestamp(),
        item.get("crc32c", ""),
        item.get("metadata", {}),
    )
