"""One transaction's changes to one table. They are made in memory, so that each row is written once."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from inndata.data.parquedit import ducklake, json_values, limits, log, sql
from inndata.data.parquedit.columns import ROWID
from inndata.data.parquedit.connection import Connection
from inndata.data.parquedit.errors import ParqueditError
from inndata.data.parquedit.json_values import Row
from inndata.data.parquedit.log import Entry
from inndata.data.parquedit.tables import Table


def check_size(table: Table, rows: int) -> None:
    if rows > limits.ROWS_PER_TRANSACTION:
        raise ParqueditError(
            f"This would make more than {limits.ROWS_PER_TRANSACTION:,} changes to {table.name} at once.",
            "Do it in parts, or make a new table from corrected data.",
        )


class Draft:
    def __init__(self, connection: Connection, table: Table) -> None:
        self.connection, self.table = connection, table
        self.entries: list[Entry] = []
        self._stored: dict[int, Row] = {}  # each row that has been read, as the table has it
        self._rows: dict[int, Row] = {}  # the same rows now. A restored one has a negative id
        self._rowids_by_key: defaultdict[str, set[int]] = defaultdict(set)
        self._keys_read: set[str] = set()
        self._quick_conditions: dict[int, str] = {}  # conditions that have found a row quickly

    def key(self, row: Row) -> Row:
        return {column.name: row[column.name] for column in self.table.key}

    def _key_text(self, row: Row) -> str:
        """0.0 and -0.0 are one key, as in SQL."""
        return json_values.text(
            [part + 0.0 if isinstance(part, float) else part for part in self.key(row).values()]
        )

    def _read(self, condition: str) -> None:
        found = self.connection.raw.execute(f"SELECT rowid, * FROM {self.table.sql} WHERE {condition}")
        for row in json_values.from_arrow(self.connection, found.to_arrow_table(), self.table.columns):
            rowid = row.pop("rowid")
            if rowid not in self._stored:
                self._stored[rowid] = row
                self._put(rowid, row)

    def _put(self, rowid: int, row: Row | None) -> None:
        if old := self._rows.pop(rowid, None):
            self._rowids_by_key[self._key_text(old)].remove(rowid)
        if row:
            self._rows[rowid] = row
            self._rowids_by_key[self._key_text(row)].add(rowid)

    def read_rows(self, rowids: Iterable[int]) -> None:
        unread = set(rowids) - self._stored.keys() - self._rows.keys()
        if len(unread) == 1:
            (rowid,) = unread
            condition = self._condition_by_position(rowid)
            self._read(condition)
            if rowid in self._stored:
                self._quick_conditions[rowid] = condition
                return
        if unread:
            self._read(_rowid_in(unread))

    def _condition_by_position(self, rowid: int) -> str:
        positions = ducklake.guess_positions(self.connection, self.table.id or 0, rowid, limits.ROW_GROUP)
        return f"rowid = {rowid} AND {self.table.near(positions)}"

    def _condition_for(self, rowids: Collection[int]) -> str:
        condition = self._quick_conditions.get(min(rowids)) if len(rowids) == 1 else None
        return condition or _rowid_in(rowids)

    def read_keys(self, keys: Iterable[Row]) -> None:
        if unread := {text: key for key in keys if (text := self._key_text(key)) not in self._keys_read}:
            columns = ", ".join(column.sql for column in self.table.key)
            self._read(f"({columns}) IN ({json_values.relation(list(unread.values()), self.table.key)})")
            self._keys_read.update(unread)

    def has(self, rowid: int) -> bool:
        self.read_rows([rowid])
        return rowid in self._rows

    def row(self, rowid: int) -> Row:
        if not self.has(rowid):
            raise ParqueditError(
                f"The table {self.table.name} has no row with rowid {rowid}.",
                "It may have been deleted. Look the row up again with view().",
            )
        return self._rows[rowid]

    def with_key(self, key: Row) -> list[int]:
        """The rowids with that key. There are several only after writes on the raw connection."""
        self.read_keys([key])
        return sorted(self._rowids_by_key[self._key_text(key)])

    def matching(self, where: str) -> list[int]:
        """The rowids that match `where`, as if the changes so far had been written."""
        rows = f"SELECT rowid, * FROM {self.table.sql}"
        if self.entries and self._stored:
            rows += f" WHERE NOT {_rowid_in(self._stored)}"
        if self.entries and self._rows:
            rows += f" UNION ALL {self._relation(self._rows)}"
        found = self.connection.rows(
            f'SELECT rowid FROM ({rows}) AS "{self.table.name}" WHERE ({where}) '
            f"LIMIT {limits.ROWS_PER_TRANSACTION + 1}"
        )
        check_size(self.table, len(found))
        rowids = sorted(rowid for (rowid,) in found)
        self.read_rows(rowids)
        return rowids

    def update(self, rowid: int, changes: Row, why: Entry) -> None:
        old = self.row(rowid)
        if self._key_text(old | changes) != self._key_text(old):
            self._check_free(old | changes)
        self._put(rowid, old | changes)
        self._log("UPDATE", rowid, old, {name: old[name] for name in changes}, changes, why)

    def delete(self, rowid: int, why: Entry) -> None:
        old = self.row(rowid)
        self._put(rowid, None)
        self._log("DELETE", rowid, old, old, None, why)

    def restore(self, values: Row, why: Entry) -> None:
        row = {column.name: values.get(column.name) for column in self.table.columns}
        self._check_free(row)
        rowid = -1 - len(self.entries)
        self._put(rowid, row)
        self._log("INSERT", rowid, row, None, row, why)

    def _check_free(self, row: Row) -> None:
        if None in self.key(row).values():
            raise self.table.empty_key_error(self.key(row))
        if self.with_key(row):
            raise self.table.taken_key_error(self.key(row))

    def _log(self, kind: str, rowid: int, row: Row, old: Row | None, new: Row | None, why: Entry) -> None:
        entry = {
            "change_type": kind,
            "rowid": rowid if rowid >= 0 else None,
            "user_defined_id": self.key(row),
        }
        entry |= {"old_values": old, "new_values": new, "product_name": self.table.product_name}
        self.entries.append(entry | {"affected_rows": 1} | why)
        check_size(self.table, len(self.entries))

    def _relation(self, rowids: Iterable[int]) -> str:
        rows = [self._rows[rowid] | {"rowid": rowid} for rowid in rowids]
        return json_values.relation(rows, [ROWID, *self.table.columns])

    def _change(self, statement: str, rowids: Collection[int]) -> None:
        ((changed,),) = self.connection.rows(statement)
        self._check_count(changed, len(rowids))

    def _check_count(self, changed: int, meant: int) -> None:
        if changed != meant:
            raise ParqueditError(
                f"A change to {meant} rows of {self.table.name} would have reached {changed}.",
                "Its rowids are damaged. Copy it to a new table with view() and create_table().",
            )

    def write(self, snapshot_id: int) -> None:
        table = self.table.sql
        if gone := self._stored.keys() - self._rows.keys():
            self._change(f"DELETE FROM {table} WHERE {self._condition_for(gone)}", gone)
        updates = [entry for entry in self.entries if entry["change_type"] == "UPDATE"]
        edited = {entry["rowid"] for entry in updates} & self._rows.keys()
        if edited:
            columns = self.table.find({name for entry in updates for name in entry["new_values"]})
            if len(edited) == 1:  # a join would double the time of the usual edit
                row = self._rows[min(edited)]
                values, join = [json_values.literal(row[column.name], column) for column in columns], "WHERE"
            else:
                values = [f"_new.{column.sql}" for column in columns]
                join = f"FROM ({self._relation(edited)}) AS _new WHERE _old.rowid = _new.rowid AND"
            assignments = ", ".join(
                f"{column.sql} = {value}" for column, value in zip(columns, values, strict=True)
            )
            self._change(
                f"UPDATE {table} AS _old SET {assignments} {join} _old.{self._condition_for(edited)}", edited
            )
        if restored := self._rows.keys() - self._stored.keys():
            rows = self._relation(sorted(restored, reverse=True))
            self.connection.rows(f"INSERT INTO {table} SELECT * EXCLUDE (rowid) FROM ({rows})")
        if self.entries:
            log.append(self.connection, self.table.name, snapshot_id, self.entries)


def _rowid_in(rowids: Iterable[int]) -> str:
    return f"rowid IN ({sql.numbers(rowids)})"
