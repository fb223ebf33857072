import re

import pytest

from tests.support.repos import PROD, TEST, generate


def test_init_and_new_pass_the_checks_untouched(repo):
    generate("init", repo.root, "--data-admin", "kari")
    assert repo.findings() == []
    generate("new", "altinn", repo.root)
    generate("new", "loenn", repo.root, "--env", "prod", "--prefix", 'lønn/"a": #1')
    generate("new", "Egen_kode", repo.root, "--script")
    generate("new", "To_ord", repo.root)
    assert repo.findings() == []
    assert [file.name for file in (repo / f"{TEST}/altinn").iterdir()] == ["config.yaml"]
    assert (repo / f"{TEST}/Egen_kode/process_source_data.py").exists()
    assert 'lønn/"a": #1/' in generate("plan", repo / PROD).output


def test_editors_find_the_schemas(repo):
    generate("init", repo.root)
    generate("new", "a", repo.root)
    for file in (repo / "inndata.yaml", repo / f"{TEST}/a/config.yaml"):
        assert (file.parent / re.search(r"\$schema=(.*)", file.read_text())[1]).is_file()


def test_the_commented_settings_are_valid_once_switched_on(repo):
    generate("init", repo.root, "--data-admin", "kari", "--action", f"org/inndata@{'0' * 40}")
    generate("new", "a", repo.root)
    generate("new", "b", repo.root, "--script")
    for path in ("inndata.yaml", f"{TEST}/a/config.yaml", f"{TEST}/b/config.yaml"):
        repo.write(path, re.sub(r"(?m)^# (?= *[a-z_-]+:)(?!yaml-)", "", (repo / path).read_text()))
    assert repo.findings() == []
    assert "my-test-project" in generate("plan", repo.root).output


def test_init_again_keeps_what_is_there(repo):
    repo.source().write("inndata.yaml", "data_admins: [kari]")
    generate("init", repo.root)
    assert (repo / "inndata.yaml").read_text() == "data_admins: [kari]"
    assert not (repo / TEST).exists()


def test_init_needs_a_team(tmp_path):
    assert "--team" in generate("init", tmp_path / "x", code=2).stderr
    assert "lower-case" in generate("init", tmp_path / "x", "--team", "../Y", code=2).stderr
    assert not (tmp_path / "x").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a"], "exists already"),
        (["A"], "cloud name"),
        (["my source"], "my-source"),
        (["../b"], "cannot be a source's name"),
        (["b", "--prefix", "/x"], "Did you mean `x`"),
        (["b", "--env", "test"], "no such environment"),
    ],
)
def test_new_writes_nothing_that_would_fail(repo, monkeypatch, arguments, words):
    monkeypatch.chdir(repo.source().commit().root)
    assert words in generate("new", *arguments, code=2).stderr
    assert repo.git("status", "--porcelain") == ""
