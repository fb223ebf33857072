"""A log's edits as the steps of a replay: in the new table's types, and with each row followed by its key."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from inndata.data.parquedit import editing, json_values
from inndata.data.parquedit.draft import Draft
from inndata.data.parquedit.journal import Entry, Row


@dataclass(eq=False)
class RowHistory:
    """What the log does to one row, which may change its key on the way. Numbers are positions in the log."""

    keys: list[tuple[int, Row]] = field(default_factory=list)  # each key that an edit gave it
    last_set: dict[tuple[str, str], int] = field(default_factory=dict)  # by a column's name and a value
    last_deleted: int = -1


@dataclass
class Step:
    position: int
    entry: Entry
    key: Row
    old: Row
    new: Row
    whole_row: Row  # before the edit, if the log has it
    history: RowHistory
    undoes: "Step | None" = None  # the deletion, if this edit restores a row
    deleted_row: Row | None = None  # as the table had it, if this edit is a deletion that has been made

    def is_made(self, name: str, value: object) -> bool:
        """Whether this edit or a later one of the same row gives the column that value."""
        return self.history.last_set.get((name, json_values.text(value)), -1) >= self.position


def read_steps(draft: Draft, entries: Sequence[Entry]) -> list[Step]:
    table, steps = draft.table, []
    current: dict[str, RowHistory] = {}  # by key
    ever: dict[str, set[RowHistory]] = defaultdict(set)
    deletions: dict[str, list[Step]] = defaultdict(list)  # by key
    for position, (key, old, new, whole_row) in enumerate(_read_values(draft, entries)):
        entry = entries[position]
        before, after = table.key_text(key), table.key_text(key | new)
        undoes = _find_deletion(deletions[before], new) if entry["change_type"] == "INSERT" else None
        history = current.pop(before) if before in current else RowHistory()
        if undoes:  # another row may have had its key in between
            history = undoes.history
        current[after] = history
        ever[before].add(history)
        ever[after].add(history)
        if after != before:
            history.keys.append((position, table.key_of(key | new)))
        step = Step(position, entry, key, old, new, whole_row, history, undoes)
        if entry["change_type"] == "DELETE":
            history.last_deleted = position
            deletions[before].append(step)
        history.last_set |= {(name, json_values.text(value)): position for name, value in new.items()}
        steps.append(step)
    for history in {step.history for step in steps}:
        # A key that has passed between rows does not tell which of them the table has.
        history.keys = [(at, key) for at, key in history.keys if len(ever[table.key_text(key)]) == 1]
    return steps


def _read_values(draft: Draft, entries: Sequence[Entry]) -> list[tuple[Row, Row, Row, Row]]:
    """Each entry's key, old values, new values and whole row. Only keys and changes must fit the table."""

    def pick(part: str, *change_types: str) -> list[Row]:
        return [
            entry[part] if entry["change_type"] in change_types and isinstance(entry.get(part), dict) else {}
            for entry in entries
        ]

    connection, table, keys = draft.connection, draft.table, editing.read_keys(draft, entries)
    changes = json_values.from_log(connection, table, pick("new_values", "UPDATE"))
    old, restored, whole_rows = (
        json_values.from_log_to_compare(connection, table, rows)
        for rows in (
            pick("old_values", "UPDATE", "DELETE"),
            pick("new_values", "INSERT"),
            pick("old_row", "UPDATE"),
        )
    )
    new = [change | row for change, row in zip(changes, restored, strict=True)]
    return list(zip(keys, old, new, whole_rows, strict=True))


def _find_deletion(deletions: Sequence[Step], restored: Row) -> Step | None:
    """The last deletion of a row with those values. A log that a replay wrote has no `reverts` to go by."""
    for deletion in reversed(deletions):
        if all(json_values.is_same(value, restored.get(name)) for name, value in deletion.old.items()):
            return deletion
    return None
