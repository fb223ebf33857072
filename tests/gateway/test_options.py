"""Whatever a request asks of the gateway is honoured or refused, and never ignored."""

import json
import random
from importlib.resources import files

import gcsfs
import pytest
import requests
from google.api_core.exceptions import BadRequest, NotFound, NotModified, PreconditionFailed
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage
from google.cloud.storage import transfer_manager
from pyarrow import fs

from inndata.contract import limits
from inndata.gateway import refusals
from inndata.publishing.work_area import WorkArea
from inndata.storage.checksums import checksum_of
from inndata.storage.cloud_storage import CloudStorage
from inndata.storage.store import CHECKSUMS, SETTABLE_PROPERTIES
from tests.support.cloud import PRODUCT, WORK

DISCOVERY = json.loads(
    (files("googleapiclient") / "discovery_cache/documents/storage.v1.json").read_text("utf-8")
)
WRONG_CRC32C, WRONG_MD5 = "AAAAAA==", "A" * 22 + "=="


@pytest.fixture(params=["held back", "written at once"])
def url(request, cloud):
    """The gateway of an attempt before Cloud Storage, or one that stands straight before a folder."""
    behind = cloud.enter_context(cloud.admit()).url
    if request.param == "written at once":
        return behind
    cloud.upload("a/x")
    work = WorkArea(CloudStorage(behind), WORK, "a/")
    transaction = cloud.transaction(work)
    return cloud.enter_context(cloud.server.admit(transaction, None)).url


@pytest.fixture
def bucket(url):
    client = storage.Client("p", AnonymousCredentials(), client_options={"api_endpoint": url})
    return client.bucket(PRODUCT)


@pytest.fixture
def blob(bucket):
    blob = bucket.blob("x")
    blob.upload_from_string("old")
    return blob


def names_in(bucket):
    return [each.name for each in bucket.list_blobs()]


def discovered_parameters(method):
    collection, verb = method.split(".")
    parameters = DISCOVERY["resources"][collection]["methods"][verb]["parameters"]
    return {name for name, each in parameters.items() if each["location"] == "query"}


def test_the_lists_hold_only_what_google_has():
    for method, allowed in refusals.JSON_PARAMETERS.items():
        assert set(allowed) - {"upload_id"} <= discovered_parameters(method), method
    assert set(refusals.COMMON_PARAMETERS) == {*DISCOVERY["parameters"], "projection", "userProject"}
    assert set(refusals.READ_ONLY_PROPERTIES) <= DISCOVERY["schemas"]["Object"]["properties"].keys()


def test_every_other_parameter_that_google_has_is_refused(cloud):
    url = cloud.enter_context(cloud.admit()).url
    cloud.store.write(PRODUCT, "x", b"old")
    objects, refused = f"storage/v1/b/{PRODUCT}/o", set()
    calls = {
        "objects.compose": ("POST", f"{objects}/y/compose"),
        "objects.copy": ("POST", f"{objects}/x/copyTo/b/{PRODUCT}/o/y"),
        "objects.delete": ("DELETE", f"{objects}/x"),
        "objects.get": ("GET", f"{objects}/x"),
        "objects.insert": ("POST", f"upload/{objects}?name=y"),
        "objects.list": ("GET", objects),
        "objects.move": ("POST", f"{objects}/x/moveTo/o/y"),
        "objects.patch": ("PATCH", f"{objects}/x"),
        "objects.rewrite": ("POST", f"{objects}/x/rewriteTo/b/{PRODUCT}/o/y"),
    }
    for method, (verb, path) in calls.items():
        allowed = {*refusals.JSON_PARAMETERS[method], *refusals.COMMON_PARAMETERS}
        for name in discovered_parameters(method) - allowed:
            answer = requests.request(verb, f"{url}/{path}", params={name: "true"}, timeout=10)
            assert answer.status_code == 400, (method, name)
            assert name in answer.text or name == "softDeleted"
            refused.add(name)
    assert {"predefinedAcl", "kmsKeyName", "softDeleted", "filter"} <= refused
    assert [item.name for item in cloud.store.list(PRODUCT, "")] == ["x"]


def test_every_other_property_that_google_has_is_refused(url, blob):
    known = {"name", *SETTABLE_PROPERTIES, *CHECKSUMS, *refusals.READ_ONLY_PROPERTIES}
    others = DISCOVERY["schemas"]["Object"]["properties"].keys() - known
    assert {"storageClass", "temporaryHold", "acl", "retention"} <= others
    objects = f"storage/v1/b/{PRODUCT}/o"
    for name in others:
        for verb, path, body in (
            ("PATCH", f"{objects}/x", {name: "x"}),
            ("POST", f"upload/{objects}?uploadType=resumable&name=y", {name: "x"}),
            ("POST", f"{objects}/x/rewriteTo/b/{PRODUCT}/o/y", {name: "x"}),
            ("POST", f"{objects}/y/compose", {"sourceObjects": [{"name": "x"}], "destination": {name: "x"}}),
        ):
            answer = requests.request(verb, f"{url}/{path}", json=body, timeout=10)
            assert (answer.status_code, name in answer.text) == (400, True), path


def test_a_storage_class_a_hold_an_acl_or_a_key_is_refused_by_name(url, bucket, blob):
    cold, held = bucket.blob("cold"), bucket.get_blob("x")
    cold.storage_class, held.temporary_hold = "COLDLINE", True
    for option, call in (
        ("storageClass", lambda: cold.upload_from_string("new")),
        ("storageClass", lambda: blob.update_storage_class("NEARLINE")),
        ("temporaryHold", held.patch),
        ("predefinedAcl", lambda: bucket.blob("y").upload_from_string("new", predefined_acl="publicRead")),
        ("x-goog-encryption-key", lambda: bucket.blob("y", encryption_key=b"k" * 32).upload_from_string("")),
    ):
        with pytest.raises(BadRequest, match=option):
            call()
    with pytest.raises(Exception, match="destinationPredefinedAcl"):
        gcsfs.GCSFileSystem(token="anon", endpoint_url=url).cp_file(f"{PRODUCT}/x", f"{PRODUCT}/y", "private")
    assert names_in(bucket) == ["x"]


def test_a_condition_on_the_original_of_a_copy_is_honoured(bucket, blob):
    for condition in ({"if_source_generation_match": 1}, {"if_source_metageneration_match": 2}):
        with pytest.raises(PreconditionFailed):
            bucket.copy_blob(blob, bucket, "y", **condition)
        with pytest.raises(PreconditionFailed):
            bucket.blob("y").rewrite(blob, **condition)
        with pytest.raises(PreconditionFailed):
            bucket.move_blob(blob, "y", **condition)
    with pytest.raises(NotModified):
        bucket.copy_blob(blob, bucket, "y", if_source_generation_not_match=blob.generation)
    assert names_in(bucket) == ["x"]
    bucket.copy_blob(blob, bucket, "y", if_source_generation_match=blob.generation)
    assert names_in(bucket) == ["x", "y"]


def test_a_condition_on_a_composed_part_is_honoured(bucket, blob):
    with pytest.raises(PreconditionFailed):
        bucket.blob("y").compose([bucket.blob("x")], if_source_generation_match=[1])
    with pytest.raises(NotFound):
        bucket.blob("y").compose([bucket.blob("x", generation=1)])
    blob.compose([blob, blob], if_source_generation_match=[blob.generation] * 2)
    assert (blob.download_as_text(), blob.crc32c) == ("oldold", checksum_of(b"oldold"))


def test_each_change_of_properties_is_a_new_metageneration(bucket, blob):
    blob.metadata = {"k": "1"}
    blob.patch(if_metageneration_match=1)
    assert bucket.get_blob("x").metageneration == 2
    blob.metadata = {"k": "2"}
    for call in (blob.patch, blob.delete, blob.download_as_bytes, bucket.blob("x").reload):
        with pytest.raises(PreconditionFailed):
            call(if_metageneration_match=1)
    with pytest.raises(PreconditionFailed):
        bucket.blob("x").upload_from_string("new", if_metageneration_match=1)
    with pytest.raises(NotModified):
        bucket.blob("x").reload(if_metageneration_not_match=2)
    assert bucket.get_blob("x").metadata == {"k": "1"}


def test_a_metageneration_comes_from_cloud_storage(cloud, bucket):
    stored = cloud.store.insert(PRODUCT, "x", b"old", {})
    cloud.store.update(PRODUCT, stored, {"metadata": {"k": "1"}})
    assert bucket.get_blob("x", if_metageneration_match=2).metadata == {"k": "1"}


def test_a_condition_on_the_etag_is_honoured_in_a_batch_too(bucket, blob):
    assert blob.download_as_text(if_etag_match=blob.etag) == "old"
    with pytest.raises(NotModified):
        blob.reload(if_etag_not_match=blob.etag)
    with pytest.raises(PreconditionFailed), bucket.client.batch():
        blob.reload(if_etag_match="other")


def test_none_removes_a_property(cloud):
    storage_before_folder = CloudStorage(cloud.enter_context(cloud.admit()).url)
    stored = storage_before_folder.insert(PRODUCT, "x", b"", {"cacheControl": "no-store"})
    assert "cacheControl" not in storage_before_folder.update(PRODUCT, stored, {}).properties


def test_none_removes_all_the_metadata(bucket, blob):
    for metadata in ({"k": "1"}, None):
        blob.metadata = metadata
        blob.patch()
        assert bucket.get_blob("x").metadata == metadata


@pytest.mark.parametrize("size", [10, 9 * limits.MIB], ids=["one request", "resumable"])
@pytest.mark.parametrize("wrong", [{"crc32c": WRONG_CRC32C}, {"md5_hash": WRONG_MD5}], ids=["crc32c", "md5"])
def test_a_wrong_checksum_writes_nothing(bucket, size, wrong):
    blob = bucket.blob("y")
    setattr(blob, *wrong.copy().popitem())
    with pytest.raises(BadRequest, match="Nothing was written"):
        blob.upload_from_string(b"x" * size, checksum=None)
    assert names_in(bucket) == []


def test_each_thing_that_a_resumable_upload_declares_must_hold(bucket):
    blob = bucket.blob("y", chunk_size=limits.MIB)
    blob.crc32c = WRONG_CRC32C  # the client adds the right one to its last request
    with pytest.raises(BadRequest, match=WRONG_CRC32C):
        blob.upload_from_string(b"x" * 9 * limits.MIB, checksum="crc32c")
    address = bucket.blob("y").create_resumable_upload_session(size=4)
    assert "size 4" in requests.put(address, b"new", timeout=10).text
    assert names_in(bucket) == []


def test_a_wrong_checksum_in_a_header_or_for_a_composed_object_writes_nothing(url, bucket, blob):
    headers = {"x-goog-hash": f"crc32c={WRONG_CRC32C}"}
    for target in (bucket.blob("y").create_resumable_upload_session(), f"{url}/{PRODUCT}/y"):
        assert requests.put(target, b"new", headers=headers, timeout=10).status_code == 400
    composed = bucket.blob("y")
    composed.crc32c = WRONG_CRC32C
    with pytest.raises(BadRequest, match="crc32c"):
        composed.compose([blob, blob])
    assert names_in(bucket) == ["x"]


@pytest.mark.parametrize(
    ("query", "headers", "status"),
    [
        ("?acl", {}, 400),
        ("", {"x-goog-acl": "public-read"}, 400),
        ("", {"x-goog-storage-class": "ARCHIVE"}, 400),
        ("", {"If-Unmodified-Since": "Thu, 01 Jan 2026 00:00:00 GMT"}, 400),
        ("", {"Content-MD5": WRONG_MD5}, 400),
        ("", {"x-goog-if-metageneration-match": "2"}, 412),
        ("", {"x-goog-copy-source": f"{PRODUCT}/x", "x-goog-copy-source-if-generation-match": "1"}, 412),
    ],
)
def test_the_xml_api_ignores_nothing_either(url, blob, query, headers, status):
    assert (
        requests.put(f"{url}/{PRODUCT}/x{query}", b"new", headers=headers, timeout=10).status_code == status
    )
    assert blob.download_as_text() == "old"


def test_pyarrow_finds_a_folder_by_its_marker(url):
    buckets = fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=url.removeprefix("http://"))
    buckets.create_dir(f"{PRODUCT}/top/sub")
    assert [each.base_name for each in buckets.get_file_info(fs.FileSelector(f"{PRODUCT}/top"))] == ["sub"]


def test_an_upload_in_parallel_parts_keeps_its_properties_and_has_a_checksum(bucket, tmp_path):
    content = random.Random(1).randbytes(11 * limits.MIB + 1)
    (tmp_path / "file").write_bytes(content)
    blob = bucket.blob("å b")
    blob.metadata, blob.cache_control = {"k": "v"}, "no-store"
    transfer_manager.upload_chunks_concurrently(
        str(tmp_path / "file"),
        blob,
        "text/csv",
        chunk_size=5 * limits.MIB,
        worker_type=transfer_manager.THREAD,
    )
    found = bucket.get_blob("å b")
    assert (found.metadata, found.cache_control, found.content_type) == ({"k": "v"}, "no-store", "text/csv")
    assert found.crc32c == checksum_of(content)
    assert found.download_as_bytes() == content
