"""Seeded runs of edits, deletions and upkeep, held against a dict."""

import os
import random
from contextlib import contextmanager
from copy import deepcopy
from datetime import UTC, datetime

import pandas as pd
import pytest

from inndata.data.parquedit import DuplicateKeyError, ParqueditError, limits, log, maintenance
from tests.data.parquedit.calls import WHY, waiting

SEEDS = range(int(os.environ.get("PARQUEDIT_SEEDS", "1")))  # for more runs, set the variable


class Run:
    """Two colleagues take turns at random."""

    def __init__(self, place, seed):
        self.colleagues, self.kind = [place.open(), place.open()], place.kind
        self.raw = self.colleagues[0]._get_connection().raw
        self.random, self.name = random.Random(seed), "t"
        self.loaded, self.rows, self.used_rowids, self.ids_given = [], {}, set(), 0
        self.past = []  # times and snapshots, each with the rows as they were
        self.logged, self.backup = 0, None
        self.con.create_table(self.name, self.new_rows(12), "p", ["id"], ["part"] * (seed % 2), fill=True)
        self.learn_rowids(self.loaded)

    @property
    def con(self):
        return self.random.choice(self.colleagues)

    def new_id(self):
        self.ids_given += 1
        return self.ids_given

    def new_rows(self, count):
        self.loaded += [{"id": self.new_id(), "part": number % 2, "n": 0} for number in range(count)]
        return pd.DataFrame(self.loaded[-count:])

    def read(self, frame):
        assert frame["rowid"].is_unique
        return frame.set_index("rowid").to_dict("index")

    def learn_rowids(self, rows):
        new = {key: row for key, row in self.read(self.con.view(self.name)).items() if key not in self.rows}
        assert sorted(new.values(), key=lambda row: row["id"]) == rows
        assert not new.keys() & self.used_rowids
        self.used_rowids |= new.keys()
        self.rows |= new

    def insert(self):
        self.con.insert_data(self.name, self.new_rows(2))
        self.learn_rowids(self.loaded[-2:])

    def edit(self, con=None):
        rowid = self.random.choice(list(self.rows))
        column = self.random.choice(["n", "n", "part", "id"])
        value = self.new_id() if column == "id" else self.random.randrange(-3, 3)
        expected = self.rows[rowid] if self.logged % 2 else None
        (con or self.con).edit(self.name, rowid, {column: value}, *WHY, expected=expected)
        self.rows[rowid][column] = value
        self.logged += 1
        if not con:
            self.remember_snapshot()

    def clash(self):
        first, second = self.random.sample(list(self.rows), 2)
        with pytest.raises(DuplicateKeyError):
            self.con.edit(self.name, first, {"id": self.rows[second]["id"]}, *WHY)

    def delete(self, con=None):
        if len(self.rows) <= 4:
            return None
        row = self.rows.pop(self.random.choice(list(self.rows)))
        (con or self.con).delete_row(self.name, f"id = {row['id']}", *WHY)
        self.logged += 1
        return row

    def delete_and_restore(self):
        if row := self.delete():
            self.con.revert(self.name, self.remember_snapshot()["edit_id"], *WHY)
            self.logged += 1
            self.learn_rowids([row])

    def batch(self):
        """The longer one is too long for the journal."""
        with self.con.transaction() as con:
            for step in (self.edit, self.delete, *[self.edit] * self.random.choice([1, 5])):
                step(con)
        self.remember_snapshot()

    def remember_snapshot(self):
        entry = self.con.get_edits(self.name).iloc[-1]
        at = entry[self.random.choice(["snapshot_id", "snapshot_time"])]
        self.past.append((at, deepcopy(self.rows)))
        return entry

    @contextmanager
    def in_next_fold(self, action):
        """Acts when the rows and the log are written, and not yet committed."""
        real = log.append

        def append(*arguments):
            patch.undo()
            real(*arguments)
            action()

        while not waiting(self.con):
            self.edit()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(log, "append", append)
            yield

    def fold_beside_a_colleague(self):
        folder, colleague = self.random.sample(self.colleagues, 2)

        def work():
            self.check(colleague)
            if self.kind != "sqlite":  # which takes one writer at a time
                self.edit(colleague)
                self.delete(colleague)
                self.check(colleague)

        with self.in_next_fold(work):
            self.random.choice([folder.flush_inlined_table, folder.merge_adjacent_files])(self.name)
        self.remember_snapshot()

    def failed_fold(self):
        def fail():
            raise OSError("The bucket is away")

        with self.in_next_fold(fail), pytest.raises(ParqueditError, match="The bucket is away"):
            self.con.flush_inlined_table(self.name)

    def merge(self):
        self.con.merge_adjacent_files(self.name)

    def plain_sql(self):
        assert self.read(self.raw.execute(f"SELECT rowid, * FROM {self.name}").df()) == self.rows

    def expire(self):
        self.edit()
        self.check_past()
        moment = datetime.now(UTC)
        self.past = [(moment, deepcopy(self.rows))]
        if self.backup:
            self.export()  # an export from after that time must stay good, though it loses its own past
        self.edit()
        self.con.expire_snapshots(moment)

    def export(self):
        self.edit()
        self.backup = self.con.export_catalog(), deepcopy((self.loaded, self.rows, self.past, self.logged))

    def restore(self):
        if not self.backup:
            self.export()
        self.edit()
        self.con.import_catalog(self.backup[0])
        self.loaded, self.rows, self.past, self.logged = deepcopy(self.backup[1])

    def check(self, con=None):
        assert self.read((con or self.con).view(self.name)) == self.rows

    def check_past(self):
        for at, rows in self.past:
            assert self.read(self.con.time_travel(self.name, at)) == rows

    def finish(self):
        self.check_past()
        assert self.con.count(self.name) == len(self.rows)
        assert self.con.count(self.name, "n < 0") == sum(row["n"] < 0 for row in self.rows.values())
        assert self.con.view(self.name, limit=3)["rowid"].tolist() == sorted(self.rows)[:3]
        edits = self.con.get_edits(self.name)
        assert len(edits) == edits["edit_id"].nunique() == self.logged
        self.con.create_table("copy", pd.DataFrame(self.loaded), "p", ["id"], fill=True)
        lengths = set()
        for _ in range(2):  # the second time, the table has every edit already
            self.con.replay("copy", edits)
            lengths.add(len(self.con.get_edits("copy")))
            replayed = self.con.view("copy", order_by="id").drop(columns="rowid").to_dict("records")
            assert replayed == sorted(self.rows.values(), key=lambda row: row["id"])
        assert len(lengths) == 1


@pytest.mark.xdist_group("parquedit-model")
@pytest.mark.filterwarnings("error:The edit is saved")
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_table_its_past_and_its_log_follow_the_model(new_place, kind, seed, monkeypatch):
    monkeypatch.setattr(maintenance, "_WORTH_REWRITING", 0.3)  # so that some files keep their deleted rows
    monkeypatch.setattr(maintenance, "_FILES_BETWEEN_MERGES", 4)
    monkeypatch.setattr(limits, "EDITS_PER_FOLD", 5)
    run = Run(new_place(kind), 2 * seed + (seed + (kind == "postgres")) % 2)
    steps = [run.edit] * 10 + [run.delete, run.batch, run.insert, run.fold_beside_a_colleague] * 2
    steps += [run.clash, run.delete_and_restore, run.failed_fold, run.merge, run.plain_sql]
    steps += [run.expire, run.export, run.restore]
    for step in run.random.sample(steps, len(steps)):
        step()
        run.check()
    run.finish()
