"""What becomes of an event. The script is a function here, so that a test can act while it runs."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from inndata.contract import limits
from inndata.contract.errors import InndataError
from inndata.runtime.attempt import Failure
from inndata.runtime.processor import Processor, Verdict
from inndata.state.events import Event, pushed_event
from inndata.state.logs import Log
from inndata.storage.cloud_storage import CloudStorage
from tests.support.cloud import IDENTITY_NUMBER, LEDGER, SCRIPTS, SOURCE, bundle_of, settings_with
from tests.support.pubsub import push_body


class Bench:
    def __init__(self, cloud):
        self.cloud = cloud.deploy("# one")
        self.runs, self.entries = [], []
        self.script = lambda: None

    def prepare(self, bundle):
        pass

    def run(self, attempt, log):
        self.runs.append(attempt)
        return self.script()

    def handle(self, push, **options):
        with self.cloud.admit() as session:
            log, holder = Log(self.entries.append), session.url[-8:]
            processor = Processor(
                self.cloud.settings, CloudStorage(session.url), self, log, holder, **options
            )
            return processor.handle(push if isinstance(push, Event) else pushed_event(push)).verdict

    def states(self):
        return [(file.state, file.attempts) for file in self.cloud.statuses()]

    def alerts(self):
        return [entry["message"] for entry in self.entries if entry["severity"] == "ERROR"]


@pytest.fixture
def bench(cloud):
    return Bench(cloud)


def again(name):
    attributes = {"eventType": "DAPLA-REPUBLISH", "bucketId": SOURCE, "objectId": name}
    return push_body(attributes, json.dumps({"name": f"{SOURCE}/{name}"}).encode())


def crash():
    raise KeyboardInterrupt


def test_a_record_holds_format_state_attempts_timings_script_and_commit(bench, cloud):
    before = time.time()
    assert bench.handle(cloud.upload("a/x")) is Verdict.SETTLED
    done = json.loads(cloud.store.read(LEDGER, next(cloud.store.list(LEDGER, "")).name))
    assert done | {"format": 1, "object": "a/x", "state": "done", "attempts": 1, "commit": "c0ffee"} == done
    assert done["script"] == bundle_of("# one").digest
    assert before - 0.01 <= done["started"] <= done["time"]
    assert done["seconds"] >= 0


def test_one_event_three_times_at_once_is_one_run(bench, cloud):
    attributes = cloud.upload("a/x")["message"]["attributes"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(bench.handle, [push_body(attributes) for _ in range(3)]))
    assert bench.handle(push_body(attributes)) is Verdict.SETTLED
    assert (len(bench.runs), bench.states()) == (1, [("done", 1)])


@pytest.mark.parametrize("order", [1, -1])
def test_an_empty_generation_is_superseded_quietly(bench, cloud, order):
    for push in [cloud.upload("a/x", b""), cloud.upload("a/x", b"full")][::order]:
        assert bench.handle(push) is Verdict.SETTLED
    assert (len(bench.runs), bench.states(), bench.alerts()) == (1, [("superseded", 0), ("done", 1)], [])


def test_the_same_content_again_is_superseded_quietly(bench, cloud):
    pushes = []
    for _ in range(2):
        (upload := cloud.store.new_upload()).write_text("same")
        stored = cloud.store.commit(SOURCE, "a/x", upload, {"crc32c": "abcd"})
        pushes.append(Event(SOURCE, "a/x", stored.generation, size=4, checksum="abcd"))
    bench.handle(pushes[0])
    assert (bench.states(), bench.alerts()) == ([("superseded", 0), ("missing", 0)], [])


@pytest.mark.parametrize("when", ["before", "while"])
def test_overwritten_content_raises_an_alert_that_names_its_generation(bench, cloud, when):
    first = cloud.upload("a/x", b"first")
    bench.script = lambda: cloud.upload("a/x", b"second") and None
    if when == "before":
        bench.script()
    assert bench.handle(first) is bench.handle(first) is Verdict.SETTLED
    (alert,) = bench.alerts()
    assert first["message"]["attributes"]["objectGeneration"] in alert
    assert [state for state, _ in bench.states()] == ["superseded", "missing"]


def test_a_new_generation_waits_for_the_run_on_the_old_one(bench, cloud):
    verdicts = []
    bench.script = lambda: verdicts.append(bench.handle(cloud.upload("a/x", b"second")))
    bench.handle(cloud.upload("a/x"))
    assert (verdicts, len(bench.runs)) == ([Verdict.BUSY], 1)


def test_a_retrigger_runs_a_done_file_again_but_only_once(bench, cloud):
    bench.handle(cloud.upload("a/x"))
    first, second = again("a/x"), again("a/x")
    for push in (first, first, second, first):
        assert bench.handle(push) is Verdict.SETTLED
    assert [attempt.name for attempt in bench.runs] == ["a/x"] * 3
    assert bench.states() == [("done", 1)]


@pytest.mark.parametrize("name", ["a/folder/", "a/folder_$folder$", "a/x.txt", "a/utkast/x.csv"])
def test_a_marker_or_a_file_outside_the_patterns_is_skipped_visibly(bench, cloud, name):
    cloud.deploy("", include=("*.csv",), exclude=("utkast/*",))
    assert bench.handle(cloud.upload(name)) is bench.handle(cloud.upload("a/z.CSV")) is Verdict.SETTLED
    assert bench.states() == [("skipped", 0), ("done", 1)]
    assert cloud.steps(name)[0].state == "skipped"
    assert bench.entries[0]["message"].startswith("Skipped. It ma")


@pytest.mark.parametrize("event", [Event(SOURCE, "a2/x"), Event("other", "a/x"), Event(SOURCE, "a/gone")])
def test_a_file_that_is_not_the_sources_is_dropped_with_a_warning(bench, event):
    assert bench.handle(event) is Verdict.SETTLED
    assert ([entry["severity"] for entry in bench.entries], bench.runs) == (["WARNING"], [])


def test_attempts_are_bounded_and_only_the_last_alerts(bench, cloud):
    bench.script = lambda: Failure("ValueError: no")
    push = cloud.upload("a/x")
    assert [bench.handle(push).name for _ in range(4)] == ["RETRY", "RETRY", "SETTLED", "SETTLED"]
    assert (len(bench.runs), len(bench.alerts()), cloud.statuses()[0].error) == (3, 1, "ValueError: no")
    bench.script = lambda: None
    bench.handle(again("a/x"))
    assert bench.states() == [("done", 1)]


def test_a_file_that_kills_its_processor_fails_in_the_end(bench, cloud):
    bench.script, push = crash, cloud.upload("a/x")
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            bench.handle(push, has_died=lambda holder: True)
    assert bench.handle(push) is Verdict.BUSY
    assert bench.handle(push, has_died=lambda holder: True) is Verdict.SETTLED
    assert bench.states() == [("failed", 3)]
    assert "memory_size" in bench.alerts()[0]


def test_a_processor_that_has_lost_its_lease_cannot_record_a_second_success(bench, cloud, monkeypatch):
    monkeypatch.setattr(limits, "LEASE_MARGIN_SECONDS", -1000)
    push = cloud.upload("a/x")

    def overtaken():
        bench.script = lambda: None
        monkeypatch.undo()
        assert bench.handle(push) is Verdict.SETTLED

    bench.script = overtaken
    assert bench.handle(push) is Verdict.BUSY
    assert [step.state for step in cloud.steps("a/x")] == ["running", "waiting", "running", "running", "done"]


def test_a_slow_script_gets_no_second_run_beside_it(bench, cloud):
    push, started, finish = cloud.upload("a/x"), threading.Event(), threading.Event()
    bench.script = lambda: (started.set(), finish.wait(30))[0]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(bench.handle, push)
        started.wait()
        assert bench.handle(push) is bench.handle(again("a/x")) is Verdict.BUSY
        assert bench.states() == [("running", 1)]
        finish.set()
    assert len(bench.runs) == 1
    assert bench.runs[0].deadline < cloud.steps("a/x")[0].lease_until


def test_a_file_waits_for_its_configs_script_and_uses_no_attempt(bench, cloud):
    cloud.deploy("# one", folder_prefix="a/old/").settings = settings_with()
    push = cloud.upload("a/x")
    assert bench.handle(push) is bench.handle(push) is Verdict.SETTLED
    assert (bench.states(), bench.runs, len(cloud.steps("a/x"))) == ([("waiting", 0)], [], 1)
    cloud.deploy("# two")
    bench.handle(push)
    assert ([attempt.bundle for attempt in bench.runs], bench.states()) == (
        [bundle_of("# two")],
        [("done", 1)],
    )


def test_a_file_that_is_overwritten_while_it_waits_is_not_forgotten(bench, cloud):
    cloud.deploy("# one", folder_prefix="a/old/").settings = settings_with()
    bench.handle(cloud.upload("a/x", b"first"))
    bench.handle(cloud.upload("a/x", b"second"))
    assert (bench.states(), len(bench.alerts())) == ([("superseded", 0), ("waiting", 0)], 1)


def test_a_bundle_that_has_been_tampered_with_is_not_run(bench, cloud):
    cloud.store.write(SCRIPTS, f"a/bundles/{bundle_of('# one').digest}.zip", bundle_of("# other").archive)
    with pytest.raises(InndataError, match="not what was deployed"):
        bench.handle(cloud.upload("a/x"))
    assert bench.states() == [("missing", 0)]


def test_identity_numbers_reach_neither_the_ledger_nor_the_log(bench, cloud):
    bench.script = lambda: Failure(f"KeyError: '{IDENTITY_NUMBER}'", f"Traceback: {IDENTITY_NUMBER}")
    bench.handle(cloud.upload(f"a/{IDENTITY_NUMBER}.xml"))
    written = "".join(Path(item.path).read_text() for item in cloud.store.objects(LEDGER, ""))
    assert IDENTITY_NUMBER not in written + json.dumps(bench.entries)
    assert cloud.statuses()[0].error == "KeyError: '***********'"


def test_a_ledger_that_has_lost_its_metadata_still_reads_and_a_newer_one_is_refused(bench, cloud):
    bench.handle(cloud.upload("a/x"))
    newest = next(cloud.store.list(LEDGER, "")).name
    record = cloud.store.read(LEDGER, newest)
    cloud.store.write(LEDGER, newest, record)
    assert bench.states() == [("done", 1)]
    cloud.store.write(LEDGER, newest, record.replace(b'"format":1', b'"format":2'))
    with pytest.raises(InndataError, match="Upgrade Inndata"):
        bench.states()


def test_a_step_with_a_field_from_a_later_release_still_reads(bench, cloud):
    bench.handle(cloud.upload("a/x"))
    newest = next(cloud.store.list(LEDGER, "")).name
    step = json.loads(cloud.store.read(LEDGER, newest)) | {"from_a_later_release": [1]}
    cloud.store.write(LEDGER, newest, json.dumps(step).encode())
    assert bench.states() == [("done", 1)]


@pytest.mark.parametrize(
    ("deployed", "applied", "state"),
    [
        ({}, {"memory_size": 2}, "done"),
        ({}, {"timeout_seconds": 60}, "done"),
        ({}, {"max_instances": 1}, "done"),
        ({}, {"read_prefixes": ["codes/"]}, "done"),
        ({}, {"folder_prefix": ""}, "done"),
        ({"read_prefixes": ["codes/"]}, {}, "waiting"),
        ({}, {"folder_prefix": "a/b/"}, "waiting"),
        ({"folder_prefix": "a/c/", "include": ["*.csv"]}, {}, "waiting"),
    ],
)
def test_a_file_waits_only_if_the_deployed_script_must_not_see_it(bench, cloud, deployed, applied, state):
    cloud.deploy("", **deployed).settings = settings_with(**applied)
    bench.handle(cloud.upload("a/b/x"))
    assert cloud.steps("a/b/x")[-1].state == state


def test_a_file_that_waited_for_a_new_source_is_skipped_by_its_patterns(bench, cloud):
    cloud.deploy("", folder_prefix="old/").settings = settings_with()
    bench.handle(push := cloud.upload("a/x.txt"))
    assert cloud.statuses()[0].reason == "deploy"
    cloud.deploy("", include=["*.csv"])
    bench.handle(push)
    assert (bench.states(), bench.runs) == ([("skipped", 0)], [])
