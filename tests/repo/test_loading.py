"""The model that a repo loads into, before any rule has run."""

import os
from collections import Counter

import pytest

from inndata.contract import names
from inndata.plan.offline import checked_environment
from inndata.repo import kinds
from inndata.repo.bundles import source_bundle
from inndata.repo.disk_snapshot import Snapshot
from inndata.repo.loading import load_repo
from inndata.repo.location import locate
from inndata.repo.tree import FolderTree
from tests.support.repos import IMPORTS, PROD, TEST


def load_environment(repo):
    (environment,) = load_repo(FolderTree(repo.root), repo.root.name).repo.environments
    return environment


def test_a_source_and_an_import_of_one_name_keep_the_names_that_are_stored(repo):
    environment = load_environment(repo.source("My_data").write(f"{IMPORTS}/My_data/config.yaml", "{}"))
    assert [(each.kind, each.folder_name, each.stored_name, each.slug) for each in environment.sources] == [
        (kinds.SCRIPT, "My_data", "My_data", "my-data"),
        (kinds.IMPORT, "My_data", "import.My_data", "import.my-data"),
    ]
    stored = environment.processor_settings(environment.sources[1]).variables()["INNDATA_SOURCE"]
    assert names.split_stored_name(stored) == ("import", "My_data")
    assert names.source_names(stored).service == "import-my-data-processor"
    assert names.source_names(stored).folder == "import.my-data/"


def test_a_bundle_holds_the_files_that_the_model_names(repo):
    repo.source().write(f"{PROD}/a/codes.csv", "1").write(f"{PROD}/a/.DS_Store")
    repo.write(f"{IMPORTS}/b/config.yaml", "{}").write(f"{IMPORTS}/b/README.md")
    source, file_import = load_environment(repo).sources
    assert source.files == {name: f"{PROD}/a/{name}" for name in ("codes.csv", "process_source_data.py")}
    assert file_import.files == {}
    repo.write(f"{PROD}/a/added_after_loading.py")
    bundled = set(source_bundle(FolderTree(repo.root), source).open().namelist())
    assert set(source.files) <= bundled
    assert not bundled & {"added_after_loading.py", ".DS_Store", "config.yaml"}


def test_loading_keeps_what_is_usable_in_a_repo_with_mistakes(repo):
    repo.source("a", "folder_prefix: a\nmemory_size: lots\n", script="def (").source("b", "[")
    environment = load_environment(repo)
    assert [(each.folder_name, each.infrastructure.memory_size) for each in environment.sources] == [
        ("a", 0.5)
    ]
    assert [each.path for each in environment.unreadable_sources] == [f"{PROD}/b"]


def test_an_environment_with_sources_and_imports_is_read_once(repo):
    reads = Counter()

    class CountingTree(FolderTree):
        def read(self, file):
            reads[file] += 1
            return super().read(file)

    repo.source().write(f"{IMPORTS}/b/config.yaml", "{}").write(f"{IMPORTS}/b/stray.py")
    repo.source("elsewhere", script="def (", env=TEST)
    checked = checked_environment(CountingTree(repo.root), locate(repo / PROD))
    assert [finding.path for finding in checked.findings] == [f"{IMPORTS}/b/stray.py"]
    assert max(reads.values()) == 2  # to load it, and to search it for identity numbers


@pytest.mark.parametrize(
    ("scope", "path", "is_noticed"),
    [
        (f"{PROD}/a", f"{PROD}/a/process_source_data.py", True),
        (f"{PROD}/a", f"{PROD}/a/config.yaml", True),
        (f"{PROD}/a", f"{PROD}/a/helper.py", True),
        (f"{PROD}/a", "inndata.yaml", True),
        (f"{PROD}/a", "infra/projects.yaml", True),
        (f"{PROD}/a", f"{PROD}/a/.helper.py.swp", False),
        (f"{PROD}/a", f"{PROD}/b/process_source_data.py", False),
        (PROD, f"{PROD}/new/config.yaml", True),
        (PROD, f"{PROD}/b/helper.py", True),
        ("", f"{PROD}/b/helper.py", True),
        ("", f"{IMPORTS}/new/config.yaml", True),
    ],
)
def test_a_snapshot_notices_only_what_its_sources_are_made_from(repo, scope, path, is_noticed):
    repo.source("a").source("b")
    snapshot = Snapshot(locate(repo / scope))
    assert not snapshot.is_outdated()
    repo.write(path, "# edited")
    os.utime(repo / path, (1, 1))  # two quick writes can get the same time
    assert snapshot.is_outdated() == is_noticed


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("table: {t: {columns: {a: text}}}", "Did you mean `tables`?"),
        ("include: [lonn_{period}.csv]", "Put quotes around a value that has braces"),
        ("tables: {t: {columns: {a: {type: text, pattern: [0-9]{9}}}}}", "Put quotes around"),
    ],
)
def test_a_mistake_in_a_declared_source_does_not_also_ask_for_a_script(repo, line, remedy):
    assert remedy in repo.source(config=f"folder_prefix: a\n{line}\n", script=None).finding()["remedy"]
