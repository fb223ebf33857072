"""Edits, deletions, reverts and replays, and committing any number of them together."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from inndata.data.parquedit import ducklake, json_values, log, maintenance, tables
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.draft import Draft
from inndata.data.parquedit.errors import ParqueditError, StaleEditError
from inndata.data.parquedit.json_values import Row
from inndata.data.parquedit.log import Entry


class Change(NamedTuple):
    table_name: str
    apply: Callable[[Draft], None]  # runs again if the commit meets a conflict
    rowid: int | None = None  # so that a transaction can read all its rows at once


def commit(connection: Connection, changes: Sequence[Change]) -> None:
    def work() -> list[Callable[[], None]]:
        ((snapshot_id,),) = connection.rows(f"SELECT id + 1 FROM {connection.lake}.current_snapshot()")
        tidying: list[Callable[[], None]] = []
        listed = ducklake.list_tables(connection)
        for name in dict.fromkeys(change.table_name for change in changes):
            draft = Draft(connection, tables.describe(connection, name, listed))
            table_changes = [change for change in changes if change.table_name == name]
            logged = log.ensure_exists(connection, name, listed)
            with connection.inlining(draft.table.can_inline):
                draft.read_rows(change.rowid for change in table_changes if change.rowid is not None)
                for change in table_changes:
                    change.apply(draft)
                draft.write(snapshot_id)
            tidying.append(
                partial(maintenance.after_edits, connection, draft.table, snapshot_id, logged, draft.entries)
            )
        return tidying

    with connection.locked():
        for tidy in connection.commit(work):
            tidy()


def edit(
    name: str, rowid: Any, changes: Mapping[str, Any], expected: Mapping[str, Any] | None, why: Entry
) -> Change:
    if (
        isinstance(rowid, bool)
        or not isinstance(rowid, Real)
        or rowid % 1 != 0
        or not 0 <= float(rowid) < 2**62
    ):
        raise ParqueditError(
            f"`rowid` is {rowid!r:.80}.", 'Pass one whole number, such as rows["rowid"].iloc[0].'
        )
    if not (isinstance(changes, Mapping) and changes and isinstance(expected, Mapping | None)):
        raise ParqueditError(
            "`changes` must give at least one column a value, and `expected` has the same form.",
            'Write them like {"status": "GODKJENT"}.',
        )
    # A transaction applies them later, when the caller may have used the same dict for the next row.
    number, new, seen = int(float(rowid)), deepcopy(dict(changes)), deepcopy(dict(expected or {}))

    def apply(draft: Draft) -> None:
        values, old = (json_values.from_python(draft.connection, draft.table, each) for each in (new, seen))
        _check_expected(
            draft, number, old, "The edit", "Look at the row again, and edit it if you still want to."
        )
        draft.update(number, values, why)

    return Change(name, apply, number)


def delete(name: str, where: str, why: Entry) -> Change:
    def apply(draft: Draft) -> None:
        rowids = draft.matching(where)
        if not rowids:
            raise ParqueditError(
                f"No row of {name} has {where.strip():.200}.", "Try the same `where` in view()."
            )
        # Each row gets an entry, so a long clause would be stored once for each of them.
        noted = why | {"where_clause": where.strip()[:1000]}
        for rowid in rowids:
            draft.delete(rowid, noted)

    return Change(name, apply)


def revert(name: str, edit_id: str, why: Entry) -> Change:
    what, remedy = (
        f"Edit {edit_id}",
        "Revert the later edits of that row first, or set its values with edit().",
    )
    noted = why | {"reverts": edit_id}

    def apply(draft: Draft) -> None:
        entry = log.find(draft.connection, name, edit_id)
        key, old, new = _read_entry(draft, entry)
        if entry["change_type"] == "DELETE":
            draft.restore(old, noted)
            return
        rowid = _only_row(draft, draft.key(key | new), what, remedy)
        # The key may since have passed to another row. Only a restored row has a new rowid.
        if entry["rowid"] not in (rowid, None) and draft.has(entry["rowid"]):
            raise StaleEditError(f"{what} was made to a row of {name} that has another key now.", remedy)
        _check_expected(draft, rowid, new, what, remedy)
        if entry["change_type"] == "INSERT":
            draft.delete(rowid, noted)
        else:
            draft.update(rowid, old, noted)

    return Change(name, apply)


def replay(name: str, entries: Sequence[Entry], overwrite: bool) -> Change:
    def apply(draft: Draft) -> None:
        values = [_read_entry(draft, entry) for entry in entries]
        draft.read_keys(row for key, _, new in values for row in (key, key | new))
        for entry, (key, old, new) in zip(entries, values, strict=True):
            what = f"Edit {entry['edit_id']}"
            origin = {
                part: str(entry[part]) for part in ("table_name", "edit_id", "changed_by", "snapshot_time")
            }
            why = log.check_reason(entry["change_event_reason"], entry["change_comment"]) | {
                "replays": origin
            }
            if entry["change_type"] == "INSERT":
                draft.restore(new, why)
                continue
            rowid = _only_row(draft, key, what, "Leave that edit out of the log that you replay.")
            if not overwrite:
                _check_expected(draft, rowid, old, what, "Leave that edit out, or pass overwrite=True.")
            if entry["change_type"] == "DELETE":
                draft.delete(rowid, why)
            elif new:
                draft.update(rowid, new, why)

    return Change(name, apply)


def _read_entry(draft: Draft, entry: Entry) -> tuple[Row, Row, Row]:
    """An entry's key, old values and new values, as this table would hold them."""
    if not entry["user_defined_id"]:
        raise ParqueditError(
            f"Edit {entry['edit_id']} is a deletion by ssb-parquedit, which did not log the rows.",
            "Leave it out, and use its `where_clause` with delete_row() or time_travel().",
        )
    key, old, new = (
        json_values.from_log(draft.connection, draft.table, entry[part] or {}) for part in log.VALUES
    )
    if set(key) != {column.name for column in draft.table.key}:
        raise ParqueditError(
            f"Edit {entry['edit_id']} names its row by {list(key)}, not by the key of {draft.table.name}.",
            "Create the table with that `unique_key`.",
        )
    return key, old, new


def _only_row(draft: Draft, key: Row, what: str, remedy: str) -> int:
    rowids = draft.with_key(key)
    if len(rowids) != 1:
        raise StaleEditError(
            f"{what} is for the key {key}, and {draft.table.name} has {len(rowids)} such rows.", remedy
        )
    return rowids[0]


def _check_expected(draft: Draft, rowid: int, expected: Row, what: str, remedy: str) -> None:
    row = draft.row(rowid)
    for name, value in expected.items():
        # pandas shows a stored NaN and a missing value alike.
        if json_values.text(row[name]) != json_values.text(value) and not (
            value is None and row[name] != row[name]
        ):
            raise StaleEditError(
                f"{what} expects {name} to be {value!r:.80} in the row {draft.key(row)} "
                f"of {draft.table.name}, but it is {row[name]!r:.80}.",
                remedy,
            )
