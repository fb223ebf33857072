"""`git add -A` takes neither keys nor data that Inndata has put inside a repo."""

import pytest

from inndata.data.parquedit import ParquEdit
from tests.support.cloud import SOURCE
from tests.support.repos import generate


def added(repo):
    repo.git("add", "--all")
    return repo.git("diff", "--cached", "--name-only").splitlines()


@pytest.mark.parametrize("folder", ["buckets", "notes"])
def test_local_buckets_and_their_key_are_ignored(repo, folder):
    repo.source().write("notes/kept.md").commit().write(f"{folder}/{SOURCE}/a/x.csv", "x")
    assert "1 done" in generate("run", repo.root, "--local", repo / folder).stdout
    assert added(repo.write("notes/new.md")) == ["notes/new.md"]


def test_a_key_is_ignored_and_the_users_own_rules_stay(repo):
    repo.write(".gitignore", "*.log").commit().write("a.log")
    generate("key", repo / "key [1].json")
    generate("key", repo / "keys/arkiv.json")
    assert added(repo) == [".gitignore"]


def test_outside_a_repo_only_the_key_is_written(tmp_path):
    generate("key", tmp_path / "key.json")
    assert [path.name for path in tmp_path.iterdir()] == ["key.json"]


def test_parquedits_catalogue_and_data_are_ignored(repo):
    import pandas as pd

    with ParquEdit.local(repo.commit() / "tables") as tables:
        tables.create_table("t", pd.DataFrame({"id": range(5000)}), "p", ["id"], fill=True)
        assert added(repo) == []
