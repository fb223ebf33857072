"""This release meets the pointers, bundles, ledger and variables of 0.1.0, in each order of an upgrade."""

import json
import shutil
from dataclasses import replace

import pytest

from inndata.contract.settings import ProcessorSettings
from inndata.state.ledger import Ledger
from inndata.state.releases import ReleaseStore
from tests.support.cloud import LEDGER, SCRIPTS, SOURCE, WORK
from tests.support.repos import PROD, PROJECT, SCRIPT, generate

FIXTURE = PROJECT / "tests/fixtures/deploy-1"
OLD_VARIABLES = json.loads((FIXTURE / "variables.json").read_text())
CONFIG = 'folder_prefix: a\ninclude: ["*.csv"]\nexclude: ["utkast/*"]\nmax_attempts: 2\n'


def restore(cloud, folder, bucket):
    shutil.copytree(FIXTURE / folder, cloud.store.root / bucket, dirs_exist_ok=True)


def applied(source):
    """The settings of the old service, once Terraform has given it the work bucket."""
    return replace(ProcessorSettings.from_variables(OLD_VARIABLES[source]), work_bucket=WORK)


def test_a_new_image_runs_an_old_bundle_with_its_patterns_and_attempts(cloud):
    restore(cloud, "scripts", SCRIPTS)
    cloud.settings = applied("a")
    assert cloud.start(variables=OLD_VARIABLES["a"]).push(cloud.upload("a/good.csv")) == 503
    service = cloud.start()
    for name in ("a/good.csv", "a/note.txt", "a/utkast/x.csv"):
        assert service.push(cloud.upload(name)) == 204
    push = cloud.upload("a/bad.csv")
    assert service.push(push) == 204
    assert {file.object: (file.state, file.attempts) for file in cloud.statuses()} == {
        "a/bad.csv": ("failed", 2),
        "a/good.csv": ("done", 1),
        "a/note.txt": ("skipped", 0),
        "a/utkast/x.csv": ("skipped", 0),
    }


def test_an_old_import_still_skips_its_file_of_options(cloud):
    restore(cloud, "scripts", SCRIPTS)
    cloud.settings = applied("import.c")
    assert cloud.start().push(cloud.upload("config.yaml")) == 204
    assert [step.state for step in cloud.steps("config.yaml")] == ["skipped"]


def test_the_sentences_of_an_old_ledger_are_read_as_reasons(cloud):
    restore(cloud, "ledger", LEDGER)
    assert {file.object: (file.state, file.reason) for file in cloud.statuses()} == {
        "a/deploy.csv": ("waiting", "deploy"),
        "a/job.csv": ("waiting", "job"),
        "a/retry.csv": ("waiting", "retry"),
    }


@pytest.fixture
def upgraded(story):
    """The repo of the fixture, deployed by this release over what 0.1.0 had deployed."""
    restore(story.cloud, "scripts", SCRIPTS)
    record = json.loads(story.cloud.store.read(SCRIPTS, "deployed.json")) | {"commit": story.hub.tip()}
    story.cloud.store.write(SCRIPTS, "deployed.json", json.dumps(record).encode())
    # If Terraform is applied first, the old image makes files wait like this.
    story.cloud.upload("a/early.csv")
    old_step = next(
        step
        for step in map(json.loads, (file.read_text() for file in FIXTURE.glob("ledger/**/*.json")))
        if step["object"] == "a/deploy.csv"
    )
    generation = story.cloud.store.stat(SOURCE, "a/early.csv").generation
    key = Ledger(story.cloud.store, LEDGER, "a", SOURCE).key("a/early.csv")
    content = json.dumps(old_step | {"object": "a/early.csv", "generation": generation}).encode()
    story.cloud.store.write(LEDGER, f"a/v1/{key[:2]}/{key}.999999999.json", content)

    story.review(pull := story.open(lambda repo: repo.source("a", CONFIG, f"{SCRIPT}# new")))
    return story.merge(pull)


def test_the_first_deploy_sends_the_files_that_waited_and_keeps_a_plain_bundles_hash(story, upgraded):
    assert "a gets 1 file that waited" in upgraded.stdout
    old_pointer = json.loads((FIXTURE / "scripts/b/current.json").read_text())
    pointer = json.loads(story.cloud.store.read(SCRIPTS, "b/current.json"))
    assert pointer["format"] == 2
    assert [entry["script"] for entry in pointer["releases"]] == [old_pointer["releases"][0]["script"]]


def test_a_rollback_to_an_old_release_brings_back_its_behaviour(story, upgraded):
    releases, seen = ReleaseStore(story.cloud.store, SCRIPTS, "a"), []
    for _ in range(2):
        generate("deploy", story.repo / f"{PROD}/a", "--rollback")
        seen.append((releases.deployed().behaviour.include, releases.deployed().behaviour.max_attempts))
    assert seen == [(("*.csv",), 2), ((), 3)]
