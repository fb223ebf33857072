"""Finding out from a table's log which edits of a replay it has already.

The rows alone cannot tell. After two keys have been swapped, the same edits would fit again and undo it.
"""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import accumulate
from typing import NamedTuple

from inndata.data.parquedit import log
from inndata.data.parquedit.draft import Draft
from inndata.data.parquedit.journal import Entry


class EarlierReplays(NamedTuple):
    finished: int  # this many of the first edits have been replayed together, though some were passed over
    logged: dict[int, Entry]  # the table's entry for each edit that it has, by the edit's position
    checksum: str  # of all the edits, to be logged as `replayed_log`

    def include(self, position: int) -> bool:
        return position < self.finished or position in self.logged


def _identify(edit: Entry) -> str:
    """Catalogues use the same ids, so the time is needed too. A frame and a file spell it differently."""
    moment = datetime.fromisoformat(str(edit["snapshot_time"])).astimezone(UTC)
    return f"{edit['table_name']} {edit['edit_id']} {moment}"


def _add_to_checksum(checksum: str, identity: str) -> str:
    return hashlib.blake2b(f"{checksum} {identity}".encode(), digest_size=12).hexdigest()


def find(draft: Draft, edits: Sequence[Entry]) -> EarlierReplays:
    """A log that has grown since it was replayed still begins with the same edits, and their checksum."""
    table = draft.table
    stored = log.read_table(draft.connection, table.name, draft.state, since=table.created_in)
    known = {_identify(entry): entry for entry in stored}  # a table's own log may be replayed onto it
    known |= {_identify(entry["replays"]): entry for entry in stored + draft.entries if entry.get("replays")}
    replayed_logs = {entry.get("replayed_log") for entry in stored + draft.entries}
    identities = [_identify(edit) for edit in edits]
    checksums = list(accumulate(identities, _add_to_checksum, initial=""))
    return EarlierReplays(
        finished=max(
            (count for count, checksum in enumerate(checksums) if checksum in replayed_logs), default=0
        ),
        logged={
            position: known[identity] for position, identity in enumerate(identities) if identity in known
        },
        checksum=checksums[-1],
    )
