"""Modules in automation/shared/, from the check to the running script."""

import pytest

from inndata.repo.disk_snapshot import Snapshot
from inndata.repo.loading import load_repo
from inndata.repo.location import Location
from inndata.repo.tree import FolderTree
from tests.support.repos import PROD

SHARED = "automation/shared"
SCRIPT = "import rydding\n\ndef main(source_file):\n    print(rydding.greeting())\n"


@pytest.fixture
def team(repo):
    repo.source("a", script=SCRIPT).source("b").write(f"{SHARED}/unused.py", "X = 1\n")
    repo.write(f"{SHARED}/rydding.py", "def greeting():\n    from ord import HEI\n    return HEI\n")
    return repo.write(f"{SHARED}/ord.py", "HEI = 'hei fra ord'\n")


def files_of(repo, name):
    (environment,) = load_repo(FolderTree(repo.root), "obr-iac").repo.environments
    return next(source.files for source in environment.sources if source.folder_name == name)


def test_a_source_runs_with_the_modules_that_it_imports_also_indirectly(team):
    assert set(files_of(team, "a")) == {"process_source_data.py", "rydding.py", "ord.py"}
    assert set(files_of(team, "b")) == {"process_source_data.py"}
    assert "hei fra ord" in team.write("samples/a/x").local("run", "--samples").stderr


@pytest.mark.parametrize(
    "line", ["import ord as o", "from ord import HEI", "import importlib; importlib.import_module('ord')"]
)
def test_each_way_of_importing_counts_in_a_helper_too(team, line):
    assert "ord.py" in files_of(team.write(f"{PROD}/b/helper.py", line), "b")


def test_modules_may_import_each_other_in_a_circle(team):
    assert len(files_of(team.write(f"{SHARED}/ord.py", "import rydding"), "a")) == 3


def test_an_edit_is_planned_for_the_sources_that_import_it(team):
    team.commit().branch().write(f"{SHARED}/unused.py", "X = 2\n")
    assert team.changes() == []
    (change,) = team.write(f"{SHARED}/ord.py", "HEI = 'hallo'\n").plan()["changes"]
    assert (change["action"], change["name"], change["files"]) == ("script", "a", [f"{SHARED}/ord.py"])


def test_a_fault_is_reported_once_and_stops_only_the_sources_that_import_it(team):
    team.source("c", script=SCRIPT).write(f"{SHARED}/ord.py", "HEI = hei\n")
    assert (team.finding()["path"], team.finding()["rule"]) == (f"{SHARED}/ord.py", "pyflakes-error")
    assert (len(team.findings(f"{PROD}/a")), team.findings(f"{PROD}/b")) == (1, [])


@pytest.mark.parametrize(
    ("path", "content", "rule"),
    [
        (f"{SHARED}/unused.py", "def (", "script-syntax"),
        (f"{SHARED}/pandas.py", "", "module-shadowed"),
        (f"{SHARED}/deep/helper.py", "", "folder-structure"),
        (f"{PROD}/a/ord.py", "HEI = 1", "module-shadowed"),
        (f"{PROD}/b/helper.py", "from shared import ord\nprint(ord)", "import-missing"),
    ],
)
def test_mistakes_are_found(team, path, content, rule):
    assert team.write(path, content).finding()["rule"] == rule


def test_a_link_is_not_followed(team):
    (team / f"{SHARED}/linked.py").symlink_to(team / f"{SHARED}/ord.py")
    assert team.finding()["rule"] == "file-special"


def test_watching_one_source_notices_its_shared_modules(team):
    snapshot = Snapshot(Location(team.root, PROD, f"{PROD}/a"))
    team.write(f"{SHARED}/unused.py", "X = 2\n")
    assert not snapshot.is_outdated()
    team.write(f"{SHARED}/ord.py", "HEI = 'hallo'\n")
    assert snapshot.is_outdated()
