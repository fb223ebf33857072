"""From an empty project to a processed file, with the real Terraform, provider and runtime."""

import base64
import json
import re

import pyarrow.parquet as pq

from inndata import depseudonymise
from inndata.contract.settings import ProcessorSettings
from tests.support.cloud import PRODUCT
from tests.support.stories import STATE, Story

SCRIPT = """\
from inndata import to_inndata

def main(source_file):
    to_inndata(source_file, keep=["id"], pseudonymise=["id"])
"""


def test_bootstrap_open_approve_apply_merge_deploy_and_process(tmp_path, monkeypatch):
    with Story(tmp_path) as story:
        story.bootstrap()
        created = " ".join(story.google.resources)
        assert created.index(STATE) < created.index("repositories/inndata") < created.index("inndata-github")

        monkeypatch.delenv("GOOGLE_OAUTH_ACCESS_TOKEN")  # from here on, Terraform logs in as the workflow
        pull = story.open(lambda repo: repo.source("a", script=SCRIPT))
        assert re.search(r"source `a`: \d+ to create\n", story.plan_comment(pull))
        assert story.google.logins.count("inndata-plan") > 2
        story.review(pull)
        assert story.statuses(pull) == ["success", "success"], pull.comments[-1]

        (container,) = story.google.named("services")["source-a-processor"]["template"]["containers"]
        variables = {variable["name"]: variable["value"] for variable in container["env"]}
        story.cloud.settings = ProcessorSettings.from_variables(variables)
        service = story.cloud.start(
            container["args"], variables | {"INNDATA_GOOGLE_ENDPOINT": f"{story.google.url}/{{api}}"}
        )
        assert service.push(story.cloud.upload("a/early.csv", b"id\n7\n")) == 204
        assert [(file.state, file.attempts) for file in story.cloud.statuses()] == [("waiting", 0)]

        assert "a gets 1 file that waited" in story.merge(pull).stdout
        assert [service.push(push) for push in story.pubsub.pushes["projects/obr-p-ab/topics/update-a"]] == [
            204
        ]
        (version,) = story.google.keys
        key = base64.b64decode(version["payload"]["data"])
        table = pq.read_table(story.cloud.store.root / PRODUCT / "a/early.csv.parquet")
        assert depseudonymise(table, "id", key).to_pydict() == {"id": ["7"]}
        states = b"".join(story.google.objects.values())
        assert b"inndata-pseudonym-key" in states
        assert json.loads(key)["key"][0]["keyData"]["value"].encode() not in states
        assert story.cloud.statuses()[0].commit == story.hub.tip()
        monkeypatch.undo()
