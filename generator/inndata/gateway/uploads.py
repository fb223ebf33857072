"""An object on its way in. It goes to disk as it comes, and nobody sees it until it is whole."""

import asyncio
import hashlib
from base64 import b64encode
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from aiohttp import StreamReader
from google_crc32c import Checksum

from inndata.contract.limits import MIB

SETTABLE_PROPERTIES = ("contentType", "contentDisposition", "contentLanguage", "cacheControl", "metadata")


class Upload:
    def __init__(
        self, file: Path, bucket: str, name: str, properties: Mapping[str, Any], conditions: Mapping[str, str]
    ) -> None:
        self.id = file.name
        self.file = file
        self.bucket = bucket
        self.name = name
        self.conditions = dict(conditions)
        self.size = 0
        self._properties = {key: properties[key] for key in SETTABLE_PROPERTIES if properties.get(key)}
        self._hashes: dict[str, Any] = {"crc32c": Checksum(), "md5Hash": hashlib.md5(usedforsecurity=False)}
        self._stream = file.open("wb")

    def append(self, content: bytes) -> None:
        self._stream.write(content)
        self.size += len(content)
        for each in self._hashes.values():
            each.update(content)

    async def append_body(self, body: StreamReader, skip: int = 0) -> None:
        """Appends a request's body. If the request is repeated, `skip` is the bytes that we already have."""
        async for chunk in body.iter_any():
            self.append(chunk[skip:])
            skip = max(skip - len(chunk), 0)

    async def append_files(self, paths: Iterable[str | Path]) -> None:
        for path in paths:
            with open(path, "rb") as stream:
                while chunk := stream.read(MIB):
                    self.append(chunk)
                    await asyncio.sleep(0)

    def part(self, number: int) -> Path:
        return self.file.with_suffix(f".{number}")

    def finish(self) -> dict[str, Any]:
        self._stream.close()
        return self._properties | {
            key: b64encode(each.digest()).decode() for key, each in self._hashes.items()
        }

    def discard(self) -> None:
        self._stream.close()
        for file in self.file.parent.glob(f"{self.id}*"):
            file.unlink()
