import pytest

from tests.support.repos import PROD, SETTINGS, TeamRepo, generate


@pytest.mark.parametrize("helper", [f"{PROD}/a/helper.py", "automation/shared/helper.py"])
def test_a_helper_that_git_ignores_is_an_error_until_it_is_added(repo, helper):
    repo.source(script="from helper import main\nprint(main)").write(helper, "def main(file): pass")
    repo.write(".gitignore", "helper.py\n__pycache__").write(f"{PROD}/a/__pycache__/helper.pyc").commit()
    assert (repo.finding()["rule"], repo.finding()["path"]) == ("file-ignored", helper)
    assert "file-ignored" in generate("plan", repo / PROD / "a", code=1).output
    repo.git("add", "--force", helper)
    assert repo.findings() == []


def test_a_source_that_is_a_submodule_is_an_error(repo):
    repo.source("a").commit().source("b")
    inner = TeamRepo(repo / PROD / "b")
    inner.git("init", "--quiet")
    inner.commit()
    assert "is a submodule or a git repo of its own" in repo.finding()["message"]
    repo.commit().remove(f"{PROD}/b/.git")
    assert (repo.finding()["rule"], repo.finding()["path"]) == ("file-special", f"{PROD}/b")


@pytest.mark.parametrize("options", [["--cone"], ["--cone", "--sparse-index"], ["--no-cone"]])
def test_a_sparse_checkout_removes_nothing(repo, tmp_path, options):
    repo.source("a").source("b").write("inndata.yaml", SETTINGS).commit().branch()
    repo.git("sparse-checkout", "set", *options, f"{PROD}/a")
    assert not (repo / PROD / "b").exists()
    assert repo.changes() == []
    assert repo.source("a", "folder_prefix: new").changes() == [("change", "source", "a")]
    generate("render", repo.root, "--out", tmp_path / "out")
    assert "source-b" in "".join(file.read_text() for file in (tmp_path / "out/obr-prod").glob("*.tf*"))
