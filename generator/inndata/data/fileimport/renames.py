"""Telling a file that was renamed in the bucket from a new one, so that its rows count once.

Cloud Storage renames by copying and then deleting, and only the copy is announced. So a file counts as
renamed if an imported file had the same content, and is gone. Small objects in the work bucket remember it:

    _contents/v1/files/<content>/<table>      the name of a file that was imported with that content
    _contents/v1/tables/<table>               the content that the file's table has now
    _contents/v1/renamed/<table>.<version>    the file's new name. It can be created only once
"""

import base64
import time
from dataclasses import dataclass
from itertools import islice

from google_crc32c import Checksum

from inndata.contract import imports, limits
from inndata.data.files.access import reading_stored
from inndata.storage.store import Store, StoredObject

_FOLDER = "_contents/v1"
_MOST_ALIKE = 50  # where more files have one content, it says nothing about which file this is


@dataclass
class ImportedContents:
    store: Store
    upload_bucket: str
    work_bucket: str

    def content_of(self, name: str) -> str | None:
        """Returns the file's size and checksum, or None if it is gone."""
        found = self.store.stat(self.upload_bucket, name)
        return f"{found.size}-{self._checksum(found).hex()}" if found else None

    def _checksum(self, found: StoredObject) -> bytes:
        if found.checksum:
            return base64.b64decode(found.checksum)
        checksum = Checksum()  # a file that was put in a local bucket's folder has none
        with reading_stored(f"gs://{self.upload_bucket}/{found.name}") as stream:
            while block := stream.read(8 * limits.MIB):
                checksum.update(block)
        return bytes(checksum.digest())

    def former_name(self, name: str, content: str, wait_seconds: float) -> str | None:
        """If the file is a copy of one that is still there, this waits a little to see that one go."""
        if self._read(f"tables/{imports.table_name(name)}") == content:
            return None  # it is only being imported again
        listing = self.store.list(self.work_bucket, f"{_FOLDER}/files/{content}/")
        alike = [entry for entry in islice(listing, _MOST_ALIKE + 1) if entry.metadata["object"] != name]
        if not 0 < len(alike) <= _MOST_ALIKE:
            return None
        former = self._claim_one_that_is_gone(alike, name, content)
        if former is None and wait_seconds:
            time.sleep(wait_seconds)
            former = self._claim_one_that_is_gone(alike, name, content)
        return former

    def _claim_one_that_is_gone(self, alike: list[StoredObject], name: str, content: str) -> str | None:
        """Two files that are alike may be renamed at once, and each must then take the place of one."""
        for entry in alike:
            former = entry.metadata["object"]
            table = imports.table_name(former)
            if self.store.stat(self.upload_bucket, former) or self._read(f"tables/{table}") != content:
                continue
            claim = f"renamed/{table}.{entry.generation}"
            self.store.write(self.work_bucket, f"{_FOLDER}/{claim}", name.encode(), if_generation=0)
            if self._read(claim) == name:
                return former
        return None

    def remember(self, name: str, content: str, former: str | None) -> None:
        """Call this last, so that an attempt that was cut off is done again in full."""
        table, write = imports.table_name(name), self.store.write
        write(self.work_bucket, f"{_FOLDER}/files/{content}/{table}", b"", metadata={"object": name})
        if former:
            write(self.work_bucket, f"{_FOLDER}/tables/{imports.table_name(former)}", b"")
        write(self.work_bucket, f"{_FOLDER}/tables/{table}", content.encode())

    def _read(self, name: str) -> str:
        return (self.store.read(self.work_bucket, f"{_FOLDER}/{name}") or b"").decode()
