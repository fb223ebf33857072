from contextlib import closing

from inndata.gateway.folder_store import FolderStore
from tests import acceptance


def test_the_acceptance_test_passes_on_local_buckets(tmp_path, monkeypatch):
    monkeypatch.setattr(acceptance, "PATIENCE_SECONDS", 0)
    repo = acceptance.prepare(tmp_path / "repo", "obr-t-ab", "123456789012")
    with closing(FolderStore(repo / "buckets")) as store:

        def deliver():
            if "missing" in repo.states().values():
                repo.local("run", code=None)

        assert len(list(acceptance.try_files(repo, store, ["--local", store.root], deliver))) == 9
