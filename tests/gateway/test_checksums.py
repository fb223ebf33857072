"""A large output goes to the work bucket in pieces. Damage on the way there is noticed."""

import random

import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from inndata.cloud.api import CloudError
from inndata.contract import limits
from inndata.publishing.work_area import WorkArea
from inndata.storage.checksums import checksum_of, joined_checksum
from inndata.storage.cloud_storage import CloudStorage
from inndata.storage.store import StoredObject
from tests.support.cloud import PRODUCT, WORK

PIECES = [random.Random(seed).randbytes(3 * limits.MIB) for seed in range(3)]


class DamagesOnce(CloudStorage):
    """Changes a byte of the second piece on its way, or joins the pieces in the wrong order."""

    def __init__(self, url, call):
        super().__init__(url)
        self.calls_before_damage = {"insert": -1, "compose": -1, call: int(call == "insert")}

    def _is_damaged(self, call):
        self.calls_before_damage[call] -= 1
        return self.calls_before_damage[call] == -1

    def insert(self, bucket, name, content, *others):
        if self._is_damaged("insert"):
            content = bytes([content[0] ^ 1]) + content[1:]
        return super().insert(bucket, name, content, *others)

    def compose(self, bucket, name, parts):
        return super().compose(bucket, name, parts[::-1] if self._is_damaged("compose") else parts)


@pytest.fixture(params=["insert", "compose"])
def work(request, cloud):
    return WorkArea(DamagesOnce(cloud.enter_context(cloud.admit()).url, request.param), WORK, "a/")


def test_the_checksum_of_joined_parts_follows_from_their_own():
    chance = random.Random(1)
    for _ in range(20):
        sizes = chance.choices([0, 1, 1000, limits.MIB, limits.MIB + 1], k=chance.randint(1, 4))
        contents = [chance.randbytes(size) for size in sizes]
        parts = [StoredObject("", 1, len(content), 0, checksum_of(content)) for content in contents]
        assert joined_checksum(parts) == checksum_of(b"".join(contents))


def test_the_checksum_is_crc32c_as_cloud_storage_writes_it():
    assert checksum_of(b"123456789") == "4waSgw=="  # 0xE3069283, the standard's check value


def test_damage_in_the_work_bucket_is_an_error(work):
    with pytest.raises(CloudError, match="another checksum"):
        work.join([work.keep(piece) for piece in PIECES])


def test_a_library_that_tries_again_gets_its_output_whole(cloud, work):
    cloud.upload("a/x")
    transaction = cloud.transaction(work)
    with cloud.server.admit(transaction, None) as session:
        client = storage.Client("p", AnonymousCredentials(), client_options={"api_endpoint": session.url})
        blob = client.bucket(PRODUCT).blob("large", chunk_size=limits.PIECE_BYTES)
        blob.upload_from_string(b"".join(PIECES))
        assert max(work.storage.calls_before_damage.values()) < 0
        assert blob.download_as_bytes(checksum=None) == b"".join(PIECES)
