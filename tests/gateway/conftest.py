import json

import pytest

from inndata.storage.folder_store import WORK_BUCKET, FolderStore
from inndata.storage.store import StoredObject
from tests.support.cloud import PRODUCT, SOURCE, WORK


class Place:
    """One source, and what a test needs to know of its buckets."""

    def put(self, name, content, bucket=SOURCE, **properties):
        content = content.encode() if isinstance(content, str) else content
        return self.store.insert(bucket, name, content, properties)

    def products(self):
        return {item.name: self.store.read(PRODUCT, item.name) for item in self.store.list(PRODUCT, "")}

    def left_in_work_area(self):
        return [item.name for item in self.store.list(self.work_bucket, "")]


class OnAFolder(Place):
    """`generate run`."""

    work_bucket = WORK_BUCKET

    def __init__(self, repo):
        self.repo = repo
        self.store = FolderStore(repo / "buckets")

    def deploy(self, script, **config):
        self.repo.source(config=json.dumps({"folder_prefix": "a", **config}), script=script)

    def process(self, file: StoredObject):
        self.repo.local("run", code=None)
        status = self.repo.files()[file.name]
        return status["state"], status["error"], [tuple(output.values()) for output in status["outputs"]]

    def alerts(self):
        entries = json.loads(self.repo.local("logs", "--level=error", "--format=json").stdout)["entries"]
        return [entry["message"] for entry in entries]


class BeforeAServer(Place):
    """The service. Its gateway talks to a second server, which allows only what Terraform grants."""

    work_bucket = WORK

    def __init__(self, cloud):
        self.cloud = cloud
        self.store = cloud.store

    def deploy(self, script, **config):
        self.instance = self.cloud.deploy(script, **config).start()

    def process(self, file: StoredObject):
        while self.instance.push(self.cloud.push_for(file)) != 204:
            assert not any("fault in Inndata" in alert for alert in self.alerts()), self.alerts()
        step = self.cloud.steps(file.name)[-1]
        return step.state, step.error or None, list(step.outputs)

    def alerts(self):
        return [
            entry["message"] for entry in self.instance.logs["stderr"] if entry.get("severity") != "WARNING"
        ]


@pytest.fixture
def service(cloud):
    return BeforeAServer(cloud)


@pytest.fixture(params=["folder", "server"])
def place(request, repo):
    if request.param == "server":
        yield request.getfixturevalue("service")
    else:
        place = OnAFolder(repo)
        yield place
        place.store.close()
