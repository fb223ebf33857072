"""The journal: committed edits that wait in the catalogue's database until they are folded into DuckLake.

Each commit is one encrypted row, and takes the next snapshot id. The database refuses it if that id is taken.
So a commit succeeds only if nothing was committed since the state that it was checked against, and no editor
needs a lock. A fold's commit to DuckLake also deletes the rows that it folded, so no edit is ever in both
places or in neither. `lake_snapshots.statements_to_add_journal` holds these rules.
"""

import base64
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Set
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import duckdb
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from inndata.contract.errors import NewerFormatError
from inndata.data.parquedit import lake_names, limits, sql, storage
from inndata.data.parquedit.catalogues import Catalogue
from inndata.data.parquedit.databases import Database, Lock
from inndata.data.parquedit.errors import MissingKeyError

Entry = dict[str, Any]  # of the edit log
Row = dict[str, Any]  # with values as json_values gives them
ChangedRows = dict[int, Row | None]  # by rowid. None is a deleted row

_NONCE_BYTES = 12
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class TableChanges(NamedTuple):
    entries: list[Entry]
    rows: list[tuple[int, Row | None]]  # each changed row in full, so that a read need not look it up


Commit = dict[str, TableChanges]  # by the table's name


class NumberedEntry(NamedTuple):
    snapshot_id: int
    number: int
    entry: Entry


@dataclass(frozen=True)
class State:
    """The catalogue at one moment: DuckLake at `lake_snapshot`, with `commits` laid over it."""

    last_snapshot: int  # the highest id in use, in the journal or in DuckLake
    lake_snapshot: int
    schema_version: int  # rises whenever a table is made, changed or dropped
    key_id: str
    commits: dict[int, Commit]  # by snapshot id, in order

    @cached_property
    def rows(self) -> dict[str, ChangedRows]:
        """The rows that differ from DuckLake's, for each table."""
        rows: dict[str, ChangedRows] = defaultdict(dict)
        for commit in self.commits.values():
            for name, changes in commit.items():
                rows[name].update(changes.rows)
        return rows

    @cached_property
    def edit_count(self) -> int:
        return sum(len(changes.entries) for commit in self.commits.values() for changes in commit.values())

    def entries(self, name: str) -> list[NumberedEntry]:
        return [
            NumberedEntry(snapshot_id, number, entry)
            for snapshot_id, commit in self.commits.items()
            if name in commit
            for number, entry in enumerate(commit[name].entries, 1)
        ]


class _Head(NamedTuple):
    key_id: str
    format: int
    last_snapshot: int
    lake_snapshot: int
    schema_version: int
    first_waiting: int  # the first snapshot that the journal holds, or would hold
    clock: int  # in microseconds, or 0


def _key_path(catalogue: Catalogue, key_id: str) -> str:
    return f"{catalogue.data_path}journal-keys/{key_id}.key"


def create_key(catalogue: Catalogue) -> str:
    """Saves a new key among the data files, and returns its id. Catalogues may share their folder."""
    key_id = uuid4().hex
    with tempfile.TemporaryDirectory(prefix="parquedit-") as folder:
        made = Path(folder, "key")
        made.write_bytes(AESGCM.generate_key(256))
        storage.publish(made, _key_path(catalogue, key_id))
    return key_id


class Journal:
    def __init__(self, catalogue: Catalogue, database: Database, held_locks: Set[Lock]) -> None:
        """`held_locks` is the connection's own set, which changes as it takes and gives up locks."""
        self._catalogue, self._database, self._held_locks = catalogue, database, held_locks
        self._state = State(0, 0, 0, "", {})
        self._ciphers: dict[str, AESGCM] = {}
        self.read_at = _EPOCH  # by the database's clock, so that colleagues' times are in order

    def read(self) -> State:
        """Fetches only the commits that this connection has not seen."""
        known = self._state
        head, encrypted = self._fetch(after=max(known.commits, default=0))
        if head.format > limits.CATALOGUE_FORMAT:
            raise NewerFormatError("The catalogue", head.format)
        if head.last_snapshot < known.last_snapshot:  # the database has been restored from a backup
            self._state = State(0, 0, 0, "", {})
            return self.read()
        self.read_at = _EPOCH + timedelta(microseconds=head.clock) if head.clock else datetime.now(UTC)
        commits = {at: commit for at, commit in known.commits.items() if at >= head.first_waiting}
        for at in sorted(encrypted):
            commits[at] = self._decrypt(head.key_id, at, encrypted[at])
        state = State(head.last_snapshot, head.lake_snapshot, head.schema_version, head.key_id, commits)
        if state != known:  # or else keep what has been worked out from it
            self._state = state
        return self._state

    def _fetch(self, after: int) -> tuple[_Head, dict[int, str]]:
        """The head, and the encrypted commits with ids above `after`. One query, so that they agree."""
        schema = sql.name(self._catalogue.schema)
        journal = f"{schema}.{lake_names.JOURNAL_TABLE}"
        rows = self._database.query(
            "SELECT j.snapshot_id, encrypted, key_id, format, last_snapshot, "
            "s.snapshot_id AS lake, schema_version, "
            f"coalesce((SELECT min(snapshot_id) FROM {journal}), last_snapshot + 1) AS waiting, "
            f"{self._catalogue.clock} AS clock FROM {schema}.inndata_catalogue CROSS JOIN "
            f"(SELECT snapshot_id, schema_version FROM {schema}.ducklake_snapshot ORDER BY 1 DESC LIMIT 1) s "
            f"LEFT JOIN {journal} j ON j.snapshot_id > {after}"
        )
        _, _, key_id, *numbers = rows[0]
        head = _Head(key_id, *(int(number or 0) for number in numbers))
        return head, {int(row[0]): row[1] for row in rows if row[0] is not None}

    def append(self, state: State, commit: Commit) -> None:
        """Fails with a conflict unless `state` is still the latest."""
        snapshot_id = state.last_snapshot + 1
        nonce, plaintext = os.urandom(_NONCE_BYTES), json.dumps(commit, ensure_ascii=False).encode()
        ciphertext = self._cipher(state.key_id).encrypt(nonce, plaintext, str(snapshot_id).encode())
        texts = (str(self.read_at), base64.b64encode(nonce + ciphertext).decode())
        try:
            self._database.insert(
                lake_names.JOURNAL_TABLE,
                f"{snapshot_id}, {', '.join(map(sql.literal, texts))}",
                unless_locked=None if Lock.JOURNAL in self._held_locks else Lock.JOURNAL,
            )
        except duckdb.Error as error:
            # As for any other failed commit, the user is then told that it may have been saved.
            raise duckdb.TransactionException(str(error)) from None

    def _cipher(self, key_id: str) -> AESGCM:
        if key_id not in self._ciphers:
            path = _key_path(self._catalogue, key_id)
            try:
                self._ciphers[key_id] = AESGCM(storage.filesystem(path).cat_file(path))
            except (FileNotFoundError, ValueError):
                raise MissingKeyError(path) from None
        return self._ciphers[key_id]

    def _decrypt(self, key_id: str, snapshot_id: int, text: str) -> Commit:
        data, cipher = base64.b64decode(text), self._cipher(key_id)
        try:
            plaintext = cipher.decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], str(snapshot_id).encode())
        except InvalidTag:
            raise MissingKeyError(_key_path(self._catalogue, key_id)) from None
        return {name: TableChanges(*changes) for name, changes in json.loads(plaintext).items()}
