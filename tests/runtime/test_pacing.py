"""Quick failures are tried again within their push, and `max_instances` limits a source's jobs."""

import time

import pytest

from inndata.cloud.api import CloudError
from inndata.runtime.attempt import Failure
from inndata.runtime.processor import Processor, Verdict
from inndata.runtime.waiting import Dispatcher
from inndata.state.events import Tick, pushed_event
from inndata.state.logs import Log
from inndata.storage.cloud_storage import CloudStorage
from tests.support.pubsub import push_body


class Service:
    """One instance, on a clock that only its pauses and its failing script move."""

    def __init__(self, cloud, monkeypatch):
        self.cloud, self.passed = cloud, 0
        self.failure, self.script_seconds, self.may_go_on = Failure("bad"), 0, True
        self.pauses, self.published, self.entries, self.started, self.ended = [], [], [], [], 0
        real_time, real_monotonic = time.time, time.monotonic
        monkeypatch.setattr(time, "time", lambda: real_time() + self.passed)
        monkeypatch.setattr(time, "monotonic", lambda: real_monotonic() + self.passed)

    def start(self, **config):
        self.cloud.deploy("# a script", **config)
        store = CloudStorage(self.cloud.enter_context(self.cloud.admit()).url)
        processor = Processor(self.cloud.settings, store, self, Log(self.entries.append), "holder")
        if self.cloud.settings.infrastructure.needs_job:
            processor.hand_off = lambda event: self.started.append(event.name)
            processor.running_jobs = lambda: len(self.started) - self.ended
        self._dispatcher = Dispatcher(processor, self.published.extend, self._pause)
        return self

    def push(self, body):
        return self._dispatcher.handle(pushed_event(body))

    def _pause(self, seconds):
        self.pauses.append(seconds)
        self.passed += seconds
        return self.may_go_on

    def prepare(self, bundle):
        pass

    def run(self, attempt, log):
        self.passed += self.script_seconds
        return self.failure


@pytest.fixture
def service(cloud, monkeypatch):
    return Service(cloud, monkeypatch)


def test_a_bad_file_uses_all_its_attempts_in_one_push_that_is_not_refused(service, cloud):
    assert service.start(max_attempts=5).push(cloud.upload("a/x")) is Verdict.SETTLED
    assert service.pauses == [1, 2, 4, 8]
    assert [(file.state, file.attempts) for file in cloud.statuses()] == [("failed", 5)]


@pytest.mark.parametrize(
    ("circumstance", "attempts"),
    [
        ({"script_seconds": 100}, 1),
        ({"script_seconds": 12}, 3),
        ({"may_go_on": False}, 1),
        ({"failure": Failure.from_error(CloudError("read the key", 403, "Permission denied"))}, 1),
    ],
)
def test_pubsub_takes_over_if_time_is_short_or_google_is_to_blame(service, cloud, circumstance, attempts):
    vars(service).update(circumstance)
    assert service.start(max_attempts=5).push(cloud.upload("a/x")) is Verdict.RETRY
    assert [(file.state, file.attempts) for file in cloud.statuses()] == [("waiting", attempts)]


def test_jobs_beyond_max_instances_wait_their_turn_and_no_file_is_refused(service, cloud):
    names = [f"a/{number}" for number in (9, 8, 7, 6, 5)]
    service.start(timeout_seconds=3600, max_instances=2)
    assert {service.push(cloud.upload(name)) for name in names} == {Verdict.SETTLED}
    for ended, started in ((0, 2), (1, 3), (3, 5)):
        (reminder,) = service.published
        service.published.clear()
        assert service.push(push_body(reminder)) is Verdict.BUSY
        service.passed, service.ended = service.passed + 31, ended
        assert service.push(push_body(reminder)) is Verdict.SETTLED
        assert service.started == names[:started]
    assert service.published == []


def test_a_file_that_is_in_the_queue_for_a_day_raises_one_alert(service, cloud):
    service.start(timeout_seconds=3600, max_instances=1).started.append("another file")
    service.push(cloud.upload("a/x"))
    for hours, alerts in ((2, 0), (23, 1), (1, 1)):
        service.passed += hours * 3600
        service.push(push_body(Tick().attributes()))
        errors = [entry["message"] for entry in service.entries if entry["severity"] == "ERROR"]
        assert len(errors) == alerts
    assert "Raise `max_instances`" in errors[0]
