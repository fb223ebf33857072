"""The quick listings give what the full one gives, from a folder and over HTTP."""

import pytest

from inndata.contract import limits
from inndata.storage.cloud_storage import CloudStorage
from tests.support.cloud import PRODUCT, Cloud

NAMES = sorted(["a/b", "a/b/aside", "a/c-d", "a/c/d", "a/c/e/f", "a/c0", "a/d/", "a/å"])


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LISTING_PAGE", 2)
    with Cloud(tmp_path) as cloud:
        for name in [*NAMES, "b/other"]:
            cloud.store.write(PRODUCT, name, b"x", metadata={"note": name} if "c" in name else None)
        yield cloud


@pytest.fixture(params=["folder", "http"])
def store(request, cloud):
    return cloud.store if request.param == "folder" else CloudStorage(cloud.enter_context(cloud.admit()).url)


def test_any_name_splits_a_listing_in_two_with_nothing_lost_or_repeated(store):
    whole = [(item.name, item.generation, item.created) for item in store.list(PRODUCT, "a/")]
    assert [name for name, _, _ in whole] == NAMES
    for boundary in [*NAMES, "a", "a/c/", "a/c/e", "z"]:
        before = store.list_briefly(PRODUCT, "a/", end=boundary)
        assert [*before, *store.list_briefly(PRODUCT, "a/", start=boundary)] == whole


def test_metadata_is_listed_only_while_the_file_is_the_same(cloud, store):
    (cloud.store.root / PRODUCT / "a/c0").write_text("another")
    notes = {name: name if name in ("a/c-d", "a/c/d", "a/c/e/f") else None for name in NAMES}
    assert list(store.list_metadata(PRODUCT, "a/", "note")) == list(notes.items())
