"""An import goes through the same checks and plans as a source."""

import pytest

from tests.support.repos import IMPORTS, PROD, SETTINGS, generate


@pytest.mark.parametrize(
    ("path", "content", "rule"),
    [
        (f"{IMPORTS}/a/config.yml", "{}", "file-missing"),
        (f"{IMPORTS}/a/config.yaml", "folder_prefix: a", "key-unknown"),
        (f"{IMPORTS}/a/config.yaml", "max_instances: 100", "value-invalid"),
        (f"{IMPORTS}/a b/config.yaml", "{}", "source-name"),
        (f"{IMPORTS}/config.yaml", "{}", "folder-structure"),
        (f"{IMPORTS}/ok/process_source_data.py", "", "folder-structure"),
        (f"{IMPORTS}/OK/config.yaml", "{}", "name-collision"),
        (f"{IMPORTS}/google/config.yaml", "{}", "bucket-name"),
        ("automation/file-import/obr/a/config.yaml", "{}", "environment-name"),
        ("automation/file_import/obr-prod/a/config.yaml", "{}", "folder-structure"),
        ("inndata.yaml", "buckets: {import: one-for-all}", "value-invalid"),
    ],
)
def test_a_mistake_is_found(repo, path, content, rule):
    assert repo.write(f"{IMPORTS}/ok/config.yaml", "").findings() == []
    assert {finding["rule"] for finding in repo.write(path, content).findings()} == {rule}


def test_an_import_is_planned_apart_from_a_source_of_its_name(repo):
    repo.source("a").write("inndata.yaml", SETTINGS).commit().branch().write(f"{IMPORTS}/a/config.yaml", "{}")
    assert repo.changes() == repo.changes(path=f"{IMPORTS}/a") == [("add", "import", "a")]
    assert repo.changes(path=f"{PROD}/a") == []
    assert "ssb-obr-import-a-prod" in generate("plan", repo.root, "--format=markdown").stdout
    repo.commit().write(f"{IMPORTS}/a/config.yaml", "memory_size: 2")
    assert repo.changes("--base=work") == [("change", "import", "a")]
    assert "Its files and tables stay" in generate("plan", repo.remove(IMPORTS).root, "--base=work").stdout


def test_a_broken_import_stops_its_environments_plan_so_that_it_is_not_removed(repo, tmp_path):
    repo.source("a").write(f"{IMPORTS}/b/config.yaml", "[")
    assert "No plan" in generate("plan", repo / PROD, code=1).stdout
    generate("render", repo / PROD, "--out", tmp_path / "out", code=1)
