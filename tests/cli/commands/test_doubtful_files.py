"""What is neither refused nor held, but must not pass unnoticed."""

import json
import shlex
import time

import pytest

from inndata import read_inndata
from inndata.cli import watch
from inndata.config.behaviour import Behaviour
from inndata.config.corrections import is_named_as_correction, original_stem
from inndata.contract.errors import DataError
from tests.cli.commands.test_holds import FIRST, Team, config, rows
from tests.publishing.test_holds import alerts, declare, send, states
from tests.support.cloud import PRODUCT, SOURCE
from tests.support.histories import World
from tests.support.repos import generate


@pytest.fixture
def world():
    with World(0) as world:
        yield world


@pytest.mark.parametrize(
    "name", ["a/oslo_v2.csv", "a/oslo (1).xlsx", "a/oslo - Kopi.csv.gz", "a/oslo_rettet2_ny"]
)
def test_a_name_can_say_that_it_is_a_correction(name):
    assert is_named_as_correction(name)
    assert original_stem(name) == "a/oslo"


@pytest.mark.parametrize("name", ["a/oslo_2.csv", "a/oslo_20260101.csv", "a/meny.csv", "a/v2.csv"])
def test_a_number_or_a_date_does_not_make_a_correction(name):
    assert not is_named_as_correction(name)


@pytest.mark.parametrize(
    ("include", "first", "second", "count"),
    [
        ("*.csv", "oslo.csv", "oslo_v2.csv", 1),
        ("*.csv", "oslo_v1.csv", "oslo_v2.csv", 1),
        ("{period}_{kommune}.csv", "2026_oslo.csv", "2026_oslo_rettet.csv", 1),
        ("*.csv", "oslo2.csv", "oslo_v2.csv", 0),
        ("{period}*.csv", "2026.csv", "2026_v2.csv", 0),
    ],
)
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_correction_that_replaces_nothing_raises_one_alert(world, include, first, second, count, order):
    declare(world, include, key="id")
    world.upload(first, "id,kr\np1,1\n")
    world.upload(second, "id,kr\np1,2\n")
    events = list(dict.fromkeys(world.messages))
    for number in order:
        world.messages = [events[number]]
        world.settle()
    world.trigger()
    world.settle()
    assert ["may count twice" in alert for alert in alerts(world)] == [True] * count


def test_a_correction_of_a_file_that_failed_raises_no_alert(world):
    declare(world, "*.csv")
    send(world, "oslo.csv", [1], "x")
    send(world, "oslo_rettet.csv", [1])
    assert [alert.splitlines()[0] for alert in alerts(world)] == ["The file is refused."]


@pytest.mark.parametrize(("choice", "total"), [(0, 6), (1, 9)])
def test_status_fails_until_a_person_says_whether_both_files_count(repo, choice, total):
    team = Team(repo)
    repo.source(config=json.dumps({"folder_prefix": "a", "tables": config()["tables"]}), script=None)
    team.send("a/oslo.csv", rows(3, 1))
    assert "may count twice" in repo.write(f"buckets/{SOURCE}/a/oslo_v2.csv", rows(3, 2)).local("run").stdout
    assert repo.files()["a/oslo_v2.csv"]["counted_with"] == "a/oslo.csv"
    assert "1 file may count twice" in repo.local("status", "--format=html").stdout
    told = repo.local("status", "--strict", code=1).stdout
    commands = [line.partition(": generate ")[2] for line in told.splitlines() if "--reason" in line]
    generate(*shlex.split(commands[choice]))
    repo.local("status", "--strict")
    assert team.total() == total


@pytest.mark.parametrize(
    ("name", "is_likely"),
    [
        ("skjma_1.XML", True),
        ("skjema_1.xlsx", True),
        ("vedlegg.pdf", False),
        ("test_1.xml", False),
        ("._skjema_1.xml", False),
        ("~$skjema_1.xlsx", False),
    ],
)
def test_a_skipped_file_may_be_a_delivery_by_its_ending(name, is_likely):
    behaviour = Behaviour(include=("skjema_{id}.xml",), exclude=("test_*",))
    assert behaviour.may_be_misnamed(f"a/{name}", "a/") == is_likely


def test_a_misspelt_name_raises_one_alert(world):
    declare(world)
    send(world, "lon_2026-01.csv", [1])
    send(world, "brev.pdf", [1])
    (alert,) = alerts(world)
    assert alert.startswith("The file is skipped, but may be a delivery.")


def test_a_misspelt_name_fails_a_strict_status_until_it_is_excluded(repo):
    Team(repo).send("a/lon_2026-01.csv", rows(1, 1))
    repo.local("status", "--strict", code=1)
    repo.source(config=json.dumps({"folder_prefix": "a", "exclude": ["lon_*"], **config()}), script=None)
    repo.local("status", "--strict")


def test_a_file_that_is_missing_for_an_hour_fails_a_strict_status(repo, monkeypatch):
    Team(repo).repo.local("run")
    repo.write(f"buckets/{SOURCE}/{FIRST}", rows(1, 1)).local("status", "--strict")
    later = time.time() + 3700
    monkeypatch.setattr("time.time", lambda: later)
    repo.local("status", "--strict", code=1)


@pytest.mark.parametrize(
    ("keys", "ending", "ids", "count"),
    [
        ({}, "_del2", [7, 8], 1),
        ({"key": "id"}, "_rettet", [0], 1),
        ({"key": "id"}, "_del2", range(3), 0),
        ({}, "_rettet", range(3), 0),
        ({}, "_del2_v2", [7, 8], 1),
        ({"max_rows_lost": "100%"}, "_del2", [7, 8], 0),
    ],
)
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_to_lose_a_small_delivery_to_another_name_raises_an_alert(world, keys, ending, ids, count, order):
    declare(world, **keys)
    world.upload("lonn_2026-01_del1.csv", rows(3, 1))
    world.upload(f"lonn_2026-01{ending}.csv", "id,kr\n" + "".join(f"p{number},2\n" for number in ids))
    events = list(dict.fromkeys(world.messages))
    for number in order:
        world.messages = [events[number]]
        world.settle()
    assert states(world) == ["done", "done"]
    assert ["has replaced lonn_2026-01_del1.csv" in alert for alert in alerts(world)] == [True] * count


def test_status_says_which_rows_a_small_delivery_has_lost(repo):
    Team(repo).send(FIRST, rows(5, 1)).send("a/lonn_2026-01_del2.csv", "id,kr\nq,1\n")
    told = repo.local("status").stdout
    assert "lonn_2026-01_del2.csv has replaced lonn_2026-01.csv, and 5 of the 5 rows in t are lost" in told


@pytest.mark.parametrize(("remedy", "is_gone", "total"), [("trigger", False, 23), ("withdraw", True, 26)])
def test_a_table_is_not_read_when_a_deliverys_current_rows_are_deleted(repo, remedy, is_gone, total):
    team = Team(repo).send(FIRST, rows(3, 2)).send(FIRST, rows(3, 1)).send("a/lonn_2026-02.csv", rows(2, 10))
    for file in list(repo.root.glob(f"buckets/{PRODUCT}/ut/**/*2026-01*.parquet")):
        if not file.name.endswith("_v1.parquet"):
            file.unlink()
    if is_gone:
        repo.remove(f"buckets/{SOURCE}/{FIRST}")
    with pytest.raises(DataError, match=f"has been deleted(.|\n)*{FIRST}"):
        read_inndata(repo / f"buckets/{PRODUCT}/ut/t")
    team.rule("withdraw", FIRST) if remedy == "withdraw" else repo.local("trigger")
    assert team.total() == total


def test_watching_takes_files_in_their_order_of_arrival(repo, monkeypatch):
    def watch_once(backend, sources):
        watched = watch._WatchedSource(backend.store, sources[0])
        taken.extend(event.name for event in watched.take_new_events())

    taken = []
    monkeypatch.setattr(watch, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(watch, "watch_sources", watch_once)
    repo.source().write("b.txt").write("a.txt")
    generate("run", repo.root, repo / "b.txt", repo / "a.txt", "--watch", "--local", repo / "buckets")
    assert taken == ["a/b.txt", "a/a.txt"]
