"""Writers at the same time: processes, threads, and one who ignores the lock."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from inndata.data.parquedit import (
    ConflictError,
    DuplicateKeyError,
    ParqueditError,
    StaleEditError,
    folding,
    limits,
    log,
    overlay,
)
from inndata.data.parquedit.databases import Lock
from inndata.data.parquedit.journal import Journal
from tests.data.parquedit.calls import WHY, column, refused, waiting

pytestmark = [
    pytest.mark.xdist_group("parquedit-writers"),
    pytest.mark.parametrize("place", ["sqlite", "postgres"], indirect=True),
]


def test_eight_processes_lose_no_edit_though_five_are_killed(con, place):
    start = pd.DataFrame({"id": range(10), "n": 0})
    con.create_table("t", start, "p", ["id"], fill=True)
    command = [
        sys.executable,
        Path(__file__).with_name("writer.py"),
        *[place.folder] * (place.kind == "sqlite"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    said, edits = done.stdout.split(), con.get_edits("t")
    assert said.count("key") == con.count("t", "id = 100") == 1
    began, saved = ({word[6:] for word in said if word.startswith(start)} for start in ("began", "saved"))
    counted = edits[edits["change_comment"] != "key"]
    assert len(saved) >= 11
    # A writer who died in a fold had saved the edit that set it off. Writer 3 died just before its commit.
    assert sorted(counted["change_comment"]) == sorted(began - {"3.1"})
    assert con.view("t", "id < 100")["n"].sum() == len(
        counted
    )  # each adds one to a counter that others share
    sums = [con.time_travel("t", at, "id < 100")["n"].sum() for at in counted["snapshot_id"]]
    assert sums == list(range(1, len(counted) + 1))
    con.merge_adjacent_files("t")
    assert (waiting(con), con.get_edits("t").equals(edits)) == (0, True)
    con.create_table("copy", start, "p", ["id"], fill=True)
    con.replay("copy", edits)
    assert con.view("copy", order_by="rowid").equals(con.view("t", "rowid < 10", order_by="rowid"))


@pytest.fixture
def interrupt(monkeypatch):
    """Runs an action just before each call of a function, and counts the calls other than the action's."""

    def arrange(owner, name, action):
        real, calls = getattr(owner, name), []

        def interrupted(*arguments):
            calls.append(None)
            monkeypatch.setattr(owner, name, real)
            action(len(calls))
            monkeypatch.setattr(owner, name, interrupted)
            return real(*arguments)

        monkeypatch.setattr(owner, name, interrupted)
        return calls

    return arrange


def test_a_writer_who_ignores_the_locks_causes_a_retry_that_checks_again(con, other, t, interrupt):
    raw = other._get_connection().raw
    con.flush_inlined_table(t)
    attempts = interrupt(
        Journal,
        "append",
        lambda attempt: attempt in (1, 3) and raw.execute(f"INSERT INTO {t} (id) VALUES ('{attempt}')"),
    )
    con.edit(t, 0, {"n": 5}, *WHY)
    assert len(attempts) == 2
    con.flush_inlined_table(t)
    with pytest.raises(DuplicateKeyError):
        con.edit(t, 0, {"id": "3"}, *WHY)
    (snapshot_id,) = con.get_edits(t)["snapshot_id"]
    assert [con.time_travel(t, at, "id = 'A'")["n"].item() for at in (snapshot_id - 1, snapshot_id)] == [1, 5]


@contextmanager
def ignoring_locks(con):
    """As if the other writer's had timed out."""
    con._get_connection().locks.update(Lock)
    yield
    con._get_connection().locks.clear()


def test_an_editor_who_stalls_holds_up_nobody_and_is_checked_again(
    con, other, place, t, interrupt, monkeypatch
):
    monkeypatch.setattr(limits, "LOCK_SECONDS", 0.5)
    races = {1: (1, {"n": 20}), 3: (0, {"n": 6}), 4: (2, {"id": "Z"})}

    def race(attempt):
        # In a local catalogue, editors do take turns.
        with ignoring_locks(other) if place.kind == "sqlite" else nullcontext():
            if attempt in races:
                other.edit(t, *races[attempt], *WHY)

    interrupt(Journal, "append", race)
    con.edit(t, 0, {"n": 5}, *WHY, expected={"n": 1})
    refused("but it is 6", con.edit, t, 0, {"n": 7}, *WHY, expected={"n": 5}, kind=StaleEditError)
    refused("already has", con.edit, t, 0, {"id": "Z"}, *WHY, kind=DuplicateKeyError)
    assert column(con, t) == [6, 20, 3]


def test_an_editor_who_keeps_losing_the_race_gets_a_turn(con, other, place, t, interrupt):
    def race(attempt):
        if not con._get_connection().locks:
            other.edit(t, 1, {"n": attempt}, *WHY)

    attempts = interrupt(Journal, "append", race)
    con.edit(t, 0, {"n": 5}, *WHY)
    assert (column(other, t)[0], len(attempts)) == (5, 1 if place.kind == "sqlite" else 4)


def test_plain_sql_cannot_write_beneath_an_edit_that_waits(con, other, t):
    raw = other._get_connection().raw
    raw.begin()
    raw.execute(f"DELETE FROM {t}")
    con.edit(t, 0, {"n": 5}, *WHY)
    with pytest.raises(duckdb.TransactionException):
        raw.commit()
    with pytest.raises(duckdb.TransactionException, match="edits wait in the journal"):
        other._get_connection().session.execute(f"DELETE FROM {t}")  # as another DuckLake client would
    assert column(other, t) == [5, 2, 3]


def test_a_fold_that_lost_its_lock_cannot_commit_after_the_next_one(con, other, t, interrupt, monkeypatch):
    def overtake(attempt):
        if attempt == 1:
            with ignoring_locks(other):
                other.edit(t, 1, {"n": 20}, *WHY)
                other.flush_inlined_table(t)
                other.edit(t, 0, {"n": 30}, *WHY)

    con.edit(t, 0, {"n": 10}, *WHY)
    interrupt(log, "append", overtake)
    con.flush_inlined_table(t)
    assert (column(con, t), len(con.get_edits(t)), waiting(con)) == ([30, 20, 3], 3, 0)


def test_a_read_that_is_overtaken_by_a_fold_and_an_expiry_starts_again(con, other, t, interrupt):
    def overtake(attempt):
        if attempt == 1:
            other.edit(t, 1, {"n": 20}, *WHY)
            other.flush_inlined_table(t)
            other.expire_snapshots("9999-01-01")

    con.edit(t, 0, {"n": 10}, *WHY)
    interrupt(overlay, "source", overtake)
    assert column(con, t) == [10, 20, 3]


def test_any_other_failure_is_not_retried_and_undoes_the_edit(con, t, interrupt):
    attempts = interrupt(
        Journal, "append", lambda _: con._get_connection().rows("SELECT error('database is locked')")
    )
    with pytest.raises(ParqueditError, match=f"Could not change {t}"):
        con.edit(t, 0, {"n": 5}, *WHY)
    assert (len(attempts), con.count(t, "n = 5"), len(con.get_edits(t))) == (1, 0, 0)


def test_a_writer_gives_up_on_a_lock_that_is_kept_and_readers_never_wait(con, other, place, t, monkeypatch):
    with folding.exclusive(other._get_connection()):
        monkeypatch.setattr(limits, "LOCK_SECONDS", 0.1)
        assert con.count(t) == place.open().count(t) == 3
        with pytest.raises(ConflictError, match="Another writer has kept"):
            con.edit(t, 0, {"n": 5}, *WHY)


def test_threads_share_a_connection_but_not_a_transaction(con, t):
    with pytest.raises(KeyError), con.transaction(), ThreadPoolExecutor() as threads:
        list(threads.map(lambda rowid: con.edit(t, rowid, {"n": 0}, *WHY), (1, 2)))
        con.edit(t, 0, {"n": 0}, *WHY)
        raise KeyError
    assert con.view(t, order_by="id")["n"].tolist() == [1, 0, 0]
