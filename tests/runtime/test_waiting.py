"""Files that wait for a companion, a deploy or a job, and the ticks of the clock."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from inndata.runtime.processor import Processor, Verdict
from inndata.runtime.waiting import Dispatcher
from inndata.state.events import Tick, pushed_event
from inndata.state.ledger import History
from inndata.state.logs import Log
from inndata.storage.cloud_storage import CloudStorage
from tests.runtime.test_processor import Bench
from tests.support.cloud import IDENTITY_NUMBER, SOURCE, settings_with
from tests.support.pubsub import FakePubSub, push_body

CONFIG = {"include": ["lonn_{period}*.csv"], "wait_for": ["lonn_{period}.ok"]}
TICK = push_body(Tick().attributes())


class Service(Bench):
    """Each push goes to an instance of its own, and what it publishes is kept in `published`."""

    def __init__(self, cloud):
        super().__init__(cloud)
        cloud.deploy("# one", **CONFIG)
        self.published, self.hand_off = [], None

    def push(self, body):
        with self.cloud.admit() as session:
            store, log = CloudStorage(session.url), Log(self.entries.append)
            processor = Processor(self.cloud.settings, store, self, log, session.url, hand_off=self.hand_off)
            return Dispatcher(processor, self.published.extend).handle(pushed_event(body))

    def arrive(self, *names):
        for name in names:
            assert self.push(self.cloud.upload(f"a/{name}")) is Verdict.SETTLED

    def state(self, name):
        last = self.cloud.steps(f"a/{name}")[-1]
        return last.reason or last.state, last.attempts


@pytest.fixture
def service(cloud):
    return Service(cloud)


@pytest.fixture
def pass_hours(monkeypatch):
    def move_on(hours):
        earlier = time.time
        monkeypatch.setattr(time, "time", lambda: earlier() + hours * 3600)

    return move_on


def test_a_file_waits_for_the_companion_of_its_own_period(service):
    service.arrive("lonn_202611.csv", "lonn_2026-10.ok")
    assert service.state("lonn_202611.csv") == ("companion", 0)
    assert service.cloud.steps("a/lonn_202611.csv")[-1].error == "It waits for lonn_2026-11.ok."
    service.arrive("LONN_2026_11.OK")
    assert service.state("lonn_202611.csv") == ("done", 1)
    assert (len(service.runs), service.alerts()) == (1, [])


def test_a_file_runs_at_once_if_its_companion_came_first(service):
    service.arrive("lonn_202611.ok", "lonn_2026-11_rettet.csv", "lonn_202611.ok")
    assert [step.state for step in service.cloud.steps("a/lonn_2026-11_rettet.csv")] == [
        "running",
        "running",
        "done",
    ]


def test_a_file_waits_for_all_its_companions_in_any_folder(service):
    service.cloud.deploy("# two", include=["*/form_{id}.xml"], wait_for=["*/meta_{id}.json", "READY"])
    service.arrive("x/form_7.xml", "y/z/meta_7.json")
    assert service.state("x/form_7.xml") == ("companion", 0)
    service.arrive("READY")
    assert service.state("x/form_7.xml") == ("done", 1)


def test_a_companion_that_comes_just_before_the_wait_is_recorded_is_seen(service, monkeypatch):
    add = History.add

    def add_after_the_companion(history, step):
        if step.reason == "companion":
            service.arrive("lonn_202611.ok")
        return add(history, step)

    monkeypatch.setattr(History, "add", add_after_the_companion)
    service.arrive("lonn_202611.csv")
    assert service.state("lonn_202611.csv") == ("done", 1)


def test_files_and_companions_that_come_at_once_on_several_instances_run_once(service):
    def arrive(name):
        push = service.cloud.upload(f"a/{name}")
        while service.push(push) is not Verdict.SETTLED:
            time.sleep(0.01)

    periods = [f"2026{month:02}" for month in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(arrive, [f"lonn_{period}.{end}" for period in periods for end in ("csv", "ok")]))
    assert {service.state(f"lonn_{period}.csv") for period in periods} == {("done", 1)}
    assert len(service.runs) == len(periods)


def test_a_companion_of_several_files_sends_a_message_for_each(service):
    service.arrive("lonn_202611_a.csv", "lonn_202611_b.csv", "lonn_202612.csv", "lonn_202611.ok")
    assert [each["objectId"] for each in service.published] == ["a/lonn_202611_a.csv", "a/lonn_202611_b.csv"]
    service.push(push_body(service.published[1]))
    assert service.state("lonn_202611_b.csv") == ("done", 1)


def test_a_file_whose_instance_dies_is_run_by_the_companions_next_delivery(service, pass_hours):
    def die():
        raise KeyboardInterrupt

    service.arrive("lonn_202611.csv")
    companion, service.script = service.cloud.upload("a/lonn_202611.ok"), die
    with pytest.raises(KeyboardInterrupt):
        service.push(companion)
    service.script = lambda: None
    assert service.push(companion) is Verdict.BUSY
    pass_hours(1)
    assert service.push(companion) is Verdict.SETTLED
    assert service.state("lonn_202611.csv") == ("done", 2)


def test_a_long_wait_for_a_companion_raises_one_alert_and_goes_on(service, pass_hours):
    service.cloud.deploy("# two", include=["{fnr}.xml"], wait_for=["{fnr}.ok"], max_wait_hours=5)
    service.arrive(f"{IDENTITY_NUMBER}.xml")
    for hours, alerts in ((4, 0), (2, 1), (100, 1)):
        pass_hours(hours)
        assert (service.push(TICK), len(service.alerts())) == (Verdict.SETTLED, alerts)
    assert "waited for 6.0 hours. It waits for ***********.ok. Ask the supplier" in service.alerts()[0]
    assert IDENTITY_NUMBER not in repr([service.entries, service.cloud.steps(f"a/{IDENTITY_NUMBER}.xml")])
    service.arrive(f"{IDENTITY_NUMBER}.ok")
    assert service.state(f"{IDENTITY_NUMBER}.xml") == ("done", 1)


def test_a_tick_starts_a_file_whose_companions_message_was_lost(service, pass_hours):
    service.arrive("lonn_202611.csv")
    service.cloud.upload("a/lonn_202611.ok")
    pass_hours(30)
    service.push(TICK)
    assert (service.state("lonn_202611.csv"), service.alerts()) == (("done", 1), [])


def test_a_tick_closes_a_waiting_file_that_was_deleted(service):
    service.arrive("lonn_202611.csv")
    (service.cloud.store.root / SOURCE / "a/lonn_202611.csv").unlink()
    service.push(TICK)
    assert service.state("lonn_202611.csv") == ("superseded", 0)


def test_a_wait_for_a_deploy_raises_one_alert_with_no_clock(service, pass_hours):
    service.cloud.settings = settings_with(folder_prefix="")
    assert service.push(service.cloud.upload("b/x")) is Verdict.SETTLED
    (reminder,) = map(push_body, service.published)
    assert (service.push(reminder), service.alerts()) == (Verdict.BUSY, [])
    pass_hours(0.7)
    assert [service.push(reminder), service.push(reminder)] == [Verdict.SETTLED] * 2
    (alert,) = service.alerts()
    assert "run `generate deploy`" in alert


def test_a_job_that_never_starts_raises_one_alert_and_is_started_again(service, pass_hours):
    started = []
    service.hand_off = started.append
    service.cloud.deploy("# two", timeout_seconds=3600)
    service.arrive("x")
    for _ in range(3):
        pass_hours(1)
        service.push(TICK)
    (alert,) = service.alerts()
    assert ("Cloud Run job" in alert, len(started), service.state("x")) == (True, 3, ("job", 0))


def test_the_real_service_publishes_to_its_replay_topic_and_takes_ticks(cloud):
    topic = "projects/p/topics/update-a"
    cloud.deploy("def main(source_file): pass", **CONFIG)
    with FakePubSub(topic) as pubsub:
        variables = {"INNDATA_REPLAY_TOPIC": topic, "PUBSUB_EMULATOR_HOST": pubsub.host}
        instance = cloud.start(variables=cloud.settings.variables() | variables)
        for name in ("lonn_202611_a.csv", "lonn_202611_b.csv", "lonn_202611.ok"):
            assert instance.push(cloud.upload(f"a/{name}")) == 204, instance.logs
    assert [instance.push(pubsub.pushes[topic][0]), instance.push(TICK)] == [204, 204]
    assert [file.state for file in cloud.statuses()] == ["skipped", "done", "done"]
