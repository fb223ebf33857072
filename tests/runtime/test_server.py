"""The runtime as Cloud Run starts it: a process with variables, a port and signals."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from inndata.contract.access import Grant
from tests.support.cloud import PRODUCT, SOURCE, eventually, is_gone
from tests.support.google import FakeGoogle
from tests.support.pubsub import FakePubSub, push_body

COPY = """
import logging
from google.cloud import storage
from inndata import product_path

def blob(url):
    bucket, _, name = url.removeprefix("gs://").partition("/")
    return storage.Client().bucket(bucket).blob(name)

def main(source_file):
    logging.info("Copying")
    content = blob(source_file).download_as_bytes()
    if content == b"bad":
        raise ValueError("A bad file")
    blob(product_path(source_file)).upload_from_string(content)
"""
# It hangs the first time, after it has said where.
HANG_ONCE = """
import os, pathlib, time

def main(source_file):
    note = pathlib.Path(os.environ["HOME"], "pid")
    if not note.exists():
        note.write_text(str(os.getpid()))
        time.sleep(600)
"""


def test_any_legal_name_goes_from_a_push_to_the_product_bucket(cloud):
    instance = cloud.deploy(COPY).start()
    names = ["a/blåbær æ+#%20?.csv", "a/../../up", "a//b", "a/x", "a/x/y", "a/\\ \"'$(x)*[", "a/" + "ø" * 511]
    for name in names:
        assert instance.push(cloud.upload(name, name.encode())) == 204
        assert cloud.store.read(PRODUCT, name) == name.encode()
    assert [file.state for file in cloud.statuses()] == ["done"] * len(names)
    assert {path.name for path in cloud.folder.iterdir()} == {"buckets"}


def test_logs_are_json_with_info_on_stdout_and_errors_on_stderr(cloud):
    instance = cloud.deploy(COPY, max_attempts=2).start()
    push = cloud.upload("a/x", b"bad")
    assert instance.push(push) == 204  # both attempts are made within it
    instance.process.terminate()
    assert instance.wait() == 0
    out, errors = (
        [(e["severity"], e["source"], e["object"], e["attempt"]) for e in entries if "port" not in e]
        for entries in instance.logs.values()
    )
    assert out == [("INFO", "a", "a/x", 1), ("INFO", "a", "a/x", 2)]
    assert errors == [("WARNING", "a", "a/x", 1), ("ERROR", "a", "a/x", 2)]
    assert 'File "process_source_data.py", line 14, in main' in instance.logs["stderr"][1]["message"]


def test_a_message_that_names_no_file_is_dropped_with_an_alert(cloud):
    instance = cloud.start()
    for body in ([], {"message": {}}, push_body({"eventType": "OBJECT_DELETE"})):
        assert instance.push(body) == 204
    assert eventually(lambda: [entry["severity"] for entry in instance.logs["stderr"]] == ["ERROR"] * 2)


def test_a_missing_grant_keeps_the_message_and_alerts(cloud):
    instance = cloud.deploy(COPY).start(grants=[Grant("storage.objectViewer", SOURCE)])
    assert instance.push(cloud.upload("a/x")) == 503
    assert eventually(lambda: instance.logs["stderr"])[0]["severity"] == "ERROR"


def test_sigterm_stops_the_script_and_uses_up_no_attempt(cloud):
    instance, push = cloud.deploy(HANG_ONCE).start(), cloud.upload("a/x")
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(instance.push, push)
        eventually((cloud.folder / "pid").exists)
        instance.process.terminate()
        assert (answer.result(), instance.wait()) == (503, 0)
    assert cloud.start().push(push) == 204
    assert [(file.state, file.attempts) for file in cloud.statuses()] == [("done", 1)]


def test_after_a_kill_the_lease_expires_and_the_file_runs_again(cloud):
    first, push = cloud.deploy(HANG_ONCE, timeout_seconds=4).start(), cloud.upload("a/x")
    second = cloud.start()
    assert second.port
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(first.push, push)
        pid = eventually(lambda: (cloud.folder / "pid").exists() and (cloud.folder / "pid").read_text())
        first.kill()
        with pytest.raises(requests.ConnectionError):
            answer.result()
    assert second.push(push) == 409
    eventually(lambda: is_gone(pid))
    eventually(lambda: time.sleep(0.5) or second.push(push) == 204)
    assert [(file.state, file.attempts) for file in cloud.statuses()] == [("done", 2)]


def test_a_long_file_is_handed_to_a_job_that_takes_over_from_its_own_crash(cloud):
    job = "projects/p/locations/l/jobs/j"
    variables = cloud.deploy(HANG_ONCE, timeout_seconds=3600).settings.variables()
    with FakeGoogle() as google:
        job_variables = {"INNDATA_JOB": job, "INNDATA_GOOGLE_ENDPOINT": google.url + "/{api}"}
        service, push = cloud.start(variables=variables | job_variables), cloud.upload("a/$(x)")
        assert service.push(push) == service.push(push) == 204
        ((path, body),) = google.job_runs
    assert (path, cloud.statuses()[0].state) == (f"run/v2/{job}:run", "waiting")

    def task(number):
        arguments = body["overrides"]["containerOverrides"][0]["args"]
        return cloud.start(
            arguments, variables | {"CLOUD_RUN_EXECUTION": "e", "CLOUD_RUN_TASK_ATTEMPT": number}
        )

    first = task("0")
    eventually((cloud.folder / "pid").exists)
    assert service.push(push) == 204
    first.kill()
    assert task("1").wait() == 0
    assert [(file.state, file.attempts) for file in cloud.statuses()] == [("done", 2)]


def test_what_a_script_leaves_in_tmp_is_swept_away(cloud):
    (scratch := cloud.folder / "tmp").mkdir()
    cloud.deploy(f"def main(source_file): open('{scratch}/left', 'w')")
    instance = cloud.start(variables=cloud.settings.variables() | {"INNDATA_SCRATCH": str(scratch)})
    assert instance.push(cloud.upload("a/x")) == 204
    assert (cloud.statuses()[0].state, list(scratch.iterdir())) == ("done", [])


@pytest.mark.parametrize("package", ["dapla_toolbelt_automation", "inndata"])
def test_a_notebook_can_trigger_a_source_again(cloud, package):
    instance = cloud.deploy("def main(source_file): pass").start()
    names = ("a/one/x", "a/two/x")
    for name in names:
        instance.push(cloud.upload(name))
    topic = "projects/obr-p-ab/topics/update-a"
    call = (
        f"from {package} import trigger_source_data_processing as t; t('obr-p-ab', 'a', 'a/one', kuben=True)"
    )
    with FakePubSub(topic) as pubsub, pubsub.over_grpc() as grpc_host:
        host = pubsub.host if package == "inndata" else grpc_host
        admin = cloud.environment([Grant("storage.legacyBucketReader", SOURCE)])
        subprocess.run([sys.executable, "-c", call], env=admin | {"PUBSUB_EMULATOR_HOST": host}, check=True)
    assert [instance.push(push) for push in pubsub.pushes[topic] * 2] == [204, 204]
    assert [[step.state for step in cloud.steps(name)].count("done") for name in names] == [2, 1]
