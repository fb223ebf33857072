"""The work for one file, and for one tick, does not grow with the files that are finished."""

import random
import threading
import time
import uuid
from collections import Counter
from contextvars import copy_context

import pytest

from inndata.cloud.api import CloudError
from inndata.contract import limits
from inndata.state.companions import Companions
from inndata.state.events import Tick
from inndata.storage.folder_index import Index
from inndata.storage.folder_store import FolderStore
from inndata.storage.parallel import ParallelCalls, calls_are_quick
from tests.support.cloud import PRODUCT, SOURCE, bundle_of
from tests.support.histories import World
from tests.support.script_model import script_of


def work_of(world, action):
    """Counts the calls to storage, and the objects that they list."""
    work, call = Counter(calls=0, listed=0), world.call

    def counting(method, arguments, options):
        result = call(method, arguments, options)
        work["calls"] += 1

        def listed():
            for item in result:
                work["listed"] += 1
                yield item

        return listed() if method.startswith("list") else result

    world.call = counting
    action()
    world.settle()
    world.call = call
    return work


def test_a_daily_upload_does_not_check_all_its_earlier_parts():
    def write_parts(transaction, script):
        for part in range(80):  # more than a step's metadata can hold
            transaction.put(PRODUCT, f"ut/k={part}/{uuid.uuid4().hex}-0.parquet", b"x", {}, None)

    with World(0, write_parts) as world:
        world.chance.choice = lambda choices: choices[0]
        world.deploy("")
        calls = [work_of(world, lambda: world.upload("f", "x"))["calls"] for _ in range(5)]
        assert len(world.products()) == 80
    assert calls[4] - calls[2] < 5  # threads can move the count by one, and the earlier parts would add 160


@pytest.mark.parametrize("order", [("xml", "ok"), ("ok", "xml")])
def test_a_form_and_its_companion_do_not_list_the_other_forms(order):
    def send(number):
        for ending in order:
            world.upload(f"skjema_{number}_a.{ending}", "1")
            world.settle()

    with World(0, script_of("one")) as world:
        world.chance.choice = lambda choices: choices[0]
        world.deploy("0", include=["skjema_{id}_a.xml"], wait_for=["skjema_{id}_a.ok"])
        work = [work_of(world, lambda number=number: send(number)) for number in range(10, 30)]
        assert len(world.products()) == 20
    assert work[2] == work[-1]


@pytest.mark.parametrize("seed", range(20))
def test_a_companion_is_found_in_any_letter_case(cloud, seed):
    chance = random.Random(seed)
    stored = {"".join(chance.choices("aAbB_1", k=3)) + ".ok" for _ in range(30)}
    for name in stored:
        cloud.store.write(SOURCE, f"a/{name}", b"")
    behaviour = bundle_of("", include=["{id}.xml"], wait_for=["{id}.ok"]).behaviour
    for _ in range(20):
        wanted = "".join(chance.choices("ab_1", k=3))
        missing = Companions(cloud.store, SOURCE, "a/", behaviour).missing(f"a/{wanted}.xml")
        assert bool(missing) == (f"{wanted}.ok" not in {name.lower() for name in stored})


def test_a_tick_does_bounded_work_and_alerts_once_on_a_missing_file(monkeypatch):
    monkeypatch.setattr(limits, "NAMES_PER_TICK", 10)
    monkeypatch.setattr(limits, "HISTORIES_PER_TICK", 5)
    with World(0, script_of("one")) as world:
        world.deploy("0")
        for number in range(40):
            world.upload(f"{number}.csv", "1")
        world.settle()
        world.upload("7_borte.csv", "1")
        world.messages.clear()
        time.sleep(2 * limits.MISSING_AFTER_SECONDS)  # which the world only skips
        work = [work_of(world, lambda: world.messages.append(Tick())) for _ in range(20)]
        (alert,) = [entry["message"] for entry in world.entries if entry["severity"] == "ERROR"]
    assert "1 file that arrived over an hour ago, such as a/7_borte.csv" in alert
    assert max(each["calls"] for each in work) < 15
    assert max(each["listed"] for each in work) < 30


def test_a_lock_that_takes_one_write_a_second_delays_no_file():
    with World(0, script_of("shared")) as world:
        last_write, call = [0], world.call

        def rate_limited(method, arguments, options):
            if method in ("write", "delete") and arguments[1].endswith(".lock"):
                if time.time() - last_write[0] < 1:
                    raise CloudError("write the lock", 429, "too many writes")
                last_write[0] = time.time()
            return call(method, arguments, options)

        world.call = rate_limited
        world.deploy("0", shared_outputs=["total"])
        for number in range(8):
            world.upload(f"{number}.csv", "1")
        world.settle()
        assert len(world.store.read(PRODUCT, "total").split()) == 8
        assert world.seconds_skipped < 200  # a claim lasts for 600


def test_an_output_that_is_always_refused_fails_its_file_alone():
    with World(0, script_of("shared")) as world:
        world.refuses = lambda name: name == "ut/1.csv"
        world.deploy("0", shared_outputs=["total"])
        for number in range(3):
            world.upload(f"{number}.csv", "1")
        world.settle()
        assert [file.state for file in world.statuses()] == ["done", "failed", "done"]
        assert "retention policy" in world.statuses()[1].error
        assert len(world.store.read(PRODUCT, "total").split()) == 2


@pytest.mark.parametrize("is_open_already", [False, True])
def test_a_local_object_keeps_its_metadata_if_the_writer_is_killed_before_the_index_has_it(
    tmp_path, monkeypatch, is_open_already
):
    def die(*_):
        raise KeyboardInterrupt

    store, other = FolderStore(tmp_path), FolderStore(tmp_path)
    other.write("b", "a name that gives a longer note than the next", b"")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Index, "put", die)
        store.write("b", "x", b"content", metadata={"attempt": "1"})
    if is_open_already:
        other.write("b", "y", b"")
    assert FolderStore(tmp_path).stat("b", "x").metadata == {"attempt": "1"}


@pytest.mark.parametrize("are_quick", [False, True])
def test_quick_calls_stay_in_their_thread_and_still_keep_an_error_for_whoever_asks(are_quick):
    def calls():
        calls_are_quick.set(are_quick)
        with ParallelCalls() as pool:
            return pool.submit(int, "no number"), pool.submit(threading.get_ident)

    failed, thread = copy_context().run(calls)
    assert isinstance(failed.exception(), ValueError)
    assert (thread.result() == threading.get_ident()) == are_quick


@pytest.mark.parametrize(
    "look",
    [
        lambda store: store.stat("b", "x").metadata.get("attempt"),
        lambda store: next(store.list("b", "")).metadata.get("attempt"),
        lambda store: next(store.list_metadata("b", "", "attempt"))[1],
    ],
)
def test_a_local_object_that_another_thread_replaces_is_never_seen_without_metadata(
    tmp_path, monkeypatch, look
):
    store, query = FolderStore(tmp_path), Index._query
    store.write("b", "x", b"old", metadata={"attempt": "1"})
    writer = threading.Thread(target=store.write, args=("b", "x", b"newer", None, {"attempt": "2"}))

    def query_and_be_overtaken(index, statement, *values):
        rows = query(index, statement, *values)
        if "facts" in statement and not writer.ident:
            writer.start()
            writer.join(0.1)
        return rows

    monkeypatch.setattr(Index, "_query", query_and_be_overtaken)
    assert look(store) in ("1", "2")
    writer.join()
