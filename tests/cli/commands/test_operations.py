"""`status`, `trigger` and `logs`, on this machine and against a stand-in for the cloud."""

import json
import os
import time
from datetime import date, datetime
from unittest import mock

import pytest
from google.oauth2.credentials import Credentials

from inndata import trigger_source_data_processing
from inndata.contract.access import Grant
from inndata.contract.errors import InndataError
from inndata.state.ledger import Ledger, Output, Step
from tests.support.cloud import LEDGER, PRODUCT, SCRIPTS, SOURCE
from tests.support.google import FakeGoogle
from tests.support.pubsub import FakePubSub
from tests.support.repos import PROD, SETTINGS, generate

PICKY = "def main(f):\n    print('saw', f)\n    assert 'bad' not in f, 'no'\n"
TOPIC = "projects/obr-p-ab/topics/update-a"
DEVELOPER = [Grant("storage.objectViewer", LEDGER), Grant("storage.objectViewer", SCRIPTS)]
ADMIN = [*DEVELOPER, Grant("storage.legacyBucketReader", SOURCE)]


@pytest.fixture
def used(repo):
    """After a run, with one file more."""
    for name in ("one/x", "one2/x", "bad"):
        repo.write(f"buckets/{SOURCE}/a/{name}", "x")
    repo.source(script=PICKY).local("run", code=1)
    return repo.write(f"buckets/{SOURCE}/a/new", "x")


def chosen(repo, *options):
    return [
        line.split()[-1] for line in repo.local("trigger", "--dry-run", *options).stdout.splitlines()[:-1]
    ]


def test_a_repo_or_a_source_after_local_is_the_path(repo, monkeypatch):
    monkeypatch.chdir(repo.root)
    repo.source().write(f".inndata/buckets/{SOURCE}/a/new", "x")
    for path in (repo.root, repo / f"{PROD}/a", "a"):
        assert generate("status", "--local", path).stdout.startswith("a: 1 missing")
    assert generate("trigger", "--dry-run", "--local", repo.root).stdout.endswith("1 file would run.\n")


def test_status_shows_each_file_and_the_next_step(used):
    lines = used.local("status").stdout.splitlines()
    assert lines[0] == "a: 2 done, 1 failed, 1 missing"
    assert lines[1].split()[::3] == ["failed", "a/bad"]
    assert lines[2].strip() == "AssertionError: no (process_source_data.py, line 3)"
    assert lines[-1].startswith(
        f"To run the failed and missing files: generate trigger --failed --missing {used.root} --local"
    )
    assert used.local("status", "--state=missing").stdout.startswith("a: 1 missing\n")


def test_trigger_chooses_by_state_prefix_and_time(used):
    assert chosen(used) == ["a/bad", "a/new", "a/one/x", "a/one2/x"]
    assert chosen(used, "--failed", "--missing") == ["a/bad", "a/new"]
    assert chosen(used, "--prefix=a/one") == chosen(used, f"--prefix=gs://{SOURCE}/a/one/x") == ["a/one/x"]
    assert chosen(used, "--missing", "--since=1h", f"--until={date.today()}") == ["a/new"]
    assert chosen(used, "--until=31.12.2020") == chosen(used, "--since=2999-01-01") == []
    assert chosen(used, "--stale") == []
    assert chosen(used.source(), "--stale") == ["a/one/x", "a/one2/x"]
    assert used.states()["a/new"] == "missing"
    assert "is not a time" in used.local("trigger", "--since=01/02/2026", code=2).stderr
    assert "whole path" in used.local("trigger", "--prefix=one", code=1).stderr


def test_locally_trigger_runs_the_files_itself(used):
    used.local("trigger", "--failed", code=1)
    assert "3 done" in used.source().local("trigger", "--failed", "--stale").stdout
    assert [name for name, file in used.files().items() if file["state"] != "done" or file["stale"]] == [
        "a/new"
    ]


def test_local_logs_can_be_narrowed(used):
    assert f"INFO    a a/one/x: saw gs://{SOURCE}/a/one/x" in used.local("logs").stdout
    assert "a/bad" not in used.local("logs", "--file=one").stdout
    (entry,) = json.loads(used.local("logs", "--level=error", "--format=json").stdout)["entries"]
    assert (entry["object"], entry["attempt"]) == ("a/bad", 3)
    assert len(json.loads(used.local("logs", "--limit=2", "--format=json").stdout)["entries"]) == 2


def test_a_mistyped_folder_is_not_created(repo):
    assert "no local buckets" in repo.source().local("status", code=2).stderr
    assert not (repo / "buckets").exists()


@pytest.fixture
def log_in(cloud, repo, monkeypatch):
    repo.source().write("inndata.yaml", SETTINGS)
    monkeypatch.setattr("google.auth.default", lambda scopes: (Credentials("fake"), "p"))

    def log_in(grants):
        pubsub, google = cloud.enter_context(FakePubSub(TOPIC)), cloud.enter_context(FakeGoogle())
        own = {"PUBSUB_EMULATOR_HOST": pubsub.host, "INNDATA_GOOGLE_ENDPOINT": google.url + "/{api}"}
        cloud.enter_context(mock.patch.dict(os.environ, cloud.environment(grants) | own))
        return pubsub, google

    return log_in


def test_after_an_outage_trigger_runs_just_the_unprocessed_files(cloud, repo, log_in):
    instance = cloud.deploy(PICKY).start()
    cloud.upload("a/long ago")
    time.sleep(0.05)
    since = datetime.now().isoformat()
    time.sleep(0.05)
    instance.push(cloud.upload("a/done"))
    late = cloud.upload("a/lost")
    pubsub, _ = log_in(ADMIN)
    assert "asked for 1 file" in generate("trigger", repo.root, "--missing", "--since", since).stdout
    assert [instance.push(push) for push in (*pubsub.pushes[TOPIC], late)] == [204, 204]
    files = json.loads(generate("status", repo.root, "--format=json").stdout)["files"]
    assert [(f["object"], f["state"]) for f in files] == [
        ("a/done", "done"),
        ("a/long ago", "missing"),
        ("a/lost", "done"),
    ]
    assert [step.state for step in cloud.steps("a/lost")].count("done") == 1
    cloud.deploy(PICKY + "# newer")
    assert "asked for 2 files" in generate("trigger", repo.root, "--stale").stdout


def test_status_reads_listings_and_no_single_record(cloud, repo, log_in):
    ledger = Ledger(cloud.store, LEDGER, "a", SOURCE)
    for number in range(1100):
        cloud.upload(f"a/{number}")
        ledger.history(f"a/{number}").add(
            Step("x", cloud.store.stat(SOURCE, f"a/{number}").generation, "done")
        )
    log_in([Grant("storage.legacyBucketReader", bucket) for bucket in (SOURCE, LEDGER)] + DEVELOPER[1:])
    output = generate("status", repo.root).stdout
    assert output.startswith("a: 1,100 done")
    assert "and 1,080 more" in output


def test_a_developer_sees_the_ledger_but_cannot_trigger(cloud, repo, log_in):
    cloud.deploy(PICKY).start().push(cloud.upload("a/x"))
    log_in(DEVELOPER)
    result = generate("status", repo.root)
    assert result.stdout.startswith("a: 1 done")
    assert "missing files are not shown" in result.stderr
    assert "Ask for the permission" in generate("trigger", repo.root, code=1).stderr


def test_a_withdrawn_period_is_late_for_those_who_may_read_the_product_bucket(cloud, repo, log_in):
    expect = {"every": "month", "from": "2026-01", "until": "2026-01"}
    config = {"folder_prefix": "a", "include": ["{period}"], "expect": expect}
    repo.source(config=json.dumps(config | {"tables": {"t": {"columns": {"a": "text"}}}}), script=None)
    deleted = Output(f"gs://{PRODUCT}/a/t_p2026-01_v1.parquet", 1)
    step = Step("a/2026-01", 1, "done", outputs=(deleted,), delivery="p2026-01")
    Ledger(cloud.store, LEDGER, "a", SOURCE).history(step.object).add(step)
    log_in([*ADMIN, Grant("storage.objectViewer", PRODUCT)])
    told = generate("status", repo.root, "--strict", code=1).stdout
    assert "2026-01 was due by 2026-01-31, and its versions have been deleted" in told
    log_in(ADMIN)
    assert "withdrawn periods are not shown" in generate("status", repo.root, "--strict").stderr


def test_many_sources_keep_their_order_and_their_own_files(cloud, repo, log_in):
    counts = {name: 20 - number for number, name in enumerate("abcdefghijkl")}
    for name, count in counts.items():
        repo.source(name)
        for number in range(count):
            cloud.upload(f"{name}/{number}")
    log_in(ADMIN)
    headings = [line for line in generate("status", repo.root).stdout.splitlines() if line[1:2] == ":"]
    assert headings == [f"{name}: {count} missing" for name, count in counts.items()]
    listed = generate("trigger", repo.root, "--dry-run", "--prefix=k/3").stdout
    assert listed == "missing  k: k/3\n1 file would run.\n"


def test_triggering_several_sources_whole_must_be_meant(repo, log_in):
    log_in(ADMIN)
    assert "every file of 2 sources" in generate("trigger", repo.source("b").root, code=2).stderr


def test_a_trigger_that_goes_nowhere_is_an_error(cloud, log_in):
    cloud.upload("a/x")
    log_in(ADMIN)
    with pytest.raises(InndataError, match="topics/update-typo"):
        trigger_source_data_processing("obr-p-ab", "typo", "a")
    with pytest.raises(InndataError, match="no file or folder"):
        trigger_source_data_processing("obr-p", "a", "b")
    with pytest.raises(InndataError, match="bucket="):
        trigger_source_data_processing("own-project", "a", "a")


def test_cloud_logs_are_paged_and_the_users_text_stays_text(repo, log_in):
    _, google = log_in(DEVELOPER)
    resource = {"resource": {"labels": {"service_name": "source-a-processor"}}, "severity": "ERROR"}
    payload = {"source": "a", "object": "a/x", "message": "m"}
    google.log_entries = [
        resource | {"timestamp": "2026-11-30T10:00:02.123456789Z", "textPayload": "Out of memory"},
        resource | {"timestamp": "2026-11-30T10:00:01Z", "jsonPayload": payload},
    ]
    lines = generate("logs", repo.root, "--file", 'x" OR "').stdout.splitlines()
    assert [line[20:] for line in lines] == ["ERROR   a a/x: m", "ERROR   source-a-processor: Out of memory"]
    assert google.log_queries[0]["resourceNames"] == ["projects/obr-p-ab"]
    assert google.log_queries[0]["filter"].endswith(r'jsonPayload.object:"x\" OR \""')
