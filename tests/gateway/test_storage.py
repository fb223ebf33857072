import os
import random

import pytest
import requests
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from inndata.cloud.api import CloudError
from inndata.contract.access import Grant, processor_grants
from inndata.storage.cloud_storage import CloudStorage
from tests.support.cloud import LEDGER, PRODUCT, SCRIPTS, SOURCE, eventually


@pytest.fixture
def url(cloud):
    with cloud.admit([*processor_grants(cloud.settings), Grant("storage.objectUser", "own")]) as admitted:
        yield admitted.url


def test_it_behaves_as_a_flat_map_of_names_whatever_they_are(cloud, url):
    client = storage.Client("p", AnonymousCredentials(), client_options={"api_endpoint": url})
    chance, model = random.Random(5), {}
    pieces = ["a", "b", "/", "/", "..", ".", "-", "ø", "%2F", " ", "x" * 200]
    for number in range(300):
        name = "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        if name in model and chance.random() < 0.5:
            client.bucket("own").delete_blob(name)
            del model[name]
        elif name not in (".", ".."):
            model[name] = str(number)
            client.bucket("own").blob(name).upload_from_string(model[name])
    listing = client.list_blobs("own", page_size=7)
    assert [(blob.name, blob.download_as_text()) for blob in listing] == sorted(model.items())
    for prefix in ("", "a", "a/", "/", "../", "b/."):
        listing = client.list_blobs("own", prefix=prefix, delimiter="/", page_size=3)
        rests = [name.removeprefix(prefix) for name in sorted(model) if name.startswith(prefix)]
        assert [blob.name for blob in listing] == [prefix + rest for rest in rests if "/" not in rest]
        assert listing.prefixes == {f"{prefix}{rest.partition('/')[0]}/" for rest in rests if "/" in rest}
    assert os.listdir(cloud.folder) == ["buckets"]
    assert sorted(os.listdir(cloud.store.root)) == [".inndata", "own"]


def test_a_link_leads_nowhere(cloud, url):
    (secrets := cloud.folder / "secrets").mkdir()
    (secrets / "key").write_text("secret")
    (cloud.store.root / "own").mkdir()
    (cloud.store.root / "own/folder").symlink_to(secrets)
    (cloud.store.root / "own/file").symlink_to(secrets / "key")
    client = CloudStorage(url)
    assert client.read("own", "folder/key") is client.read("own", "file") is None
    assert [*client.list("own", ""), *client.list("own", "folder/")] == []
    client.write("own", "folder/key", b"changed")
    assert (secrets / "key").read_text() == "secret"


def test_nobody_reads_without_the_secret_or_after_the_run(cloud):
    cloud.upload("a/x")
    with cloud.admit() as admitted, requests.Session() as session:
        session.trust_env = False
        assert session.get(f"{admitted.url}/{SOURCE}/a/x").content == b"x"
        assert session.get(f"http://{cloud.server.host}/{SOURCE}/a/x").status_code == 403
        assert session.get(f"http://{cloud.server.metadata_host}/{SOURCE}/a/x").status_code == 404
    with pytest.raises(CloudError, match="403"):
        CloudStorage(admitted.url).read(SOURCE, "a/x")
    assert cloud.store.root.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "call",
    [
        ("read", SOURCE, "b/x"),
        ("read", SOURCE, "a2/x"),
        ("list", SOURCE, ""),
        ("list", SOURCE, "a"),
        ("write", SOURCE, "a/y", b""),
        ("write", SCRIPTS, "a/current.json", b""),
        ("write", LEDGER, "a/step", b"changed"),
        ("write", LEDGER, "b/step", b""),
        ("write", "..", "x", b""),
        ("read", ".inndata", "index.sqlite"),
    ],
)
def test_what_terraform_does_not_grant_is_refused(cloud, url, call):
    cloud.store.write(LEDGER, "a/step", b"first")
    with pytest.raises(CloudError, match="403"):
        list(getattr(CloudStorage(url), call[0])(*call[1:]))


def test_an_unfinished_upload_leaves_nothing(cloud):
    with cloud.admit() as admitted, requests.Session() as session:
        session.trust_env = False
        begun = session.post(f"{admitted.url}/upload/storage/v1/b/{PRODUCT}/o?uploadType=resumable&name=x")
        for _ in range(2):  # as after a lost answer
            chunk = session.put(begun.headers["Location"], b"abcd", headers={"Content-Range": "bytes 0-3/*"})
            assert (chunk.status_code, chunk.headers["Range"]) == (308, "bytes=0-3")
    assert list(cloud.store.list(PRODUCT, "")) == []
    assert eventually(lambda: os.listdir(cloud.store.work_folder / "uploads") == [])


def test_a_copy_that_keeps_size_and_date_is_still_a_new_generation(cloud):
    cloud.upload("a/x", b"1")
    file, first = cloud.store.root / SOURCE / "a/x", cloud.store.stat(SOURCE, "a/x")
    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_text("2")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cloud.store.stat(SOURCE, "a/x").generation != first.generation
