import json

import pytest

from tests.support.repos import EXAMPLE, PROD, SCRIPT, TeamRepo, generate


def test_the_example_passes_strictly():
    assert "all is well" in generate("check", EXAMPLE, "--strict").output


def test_text_shows_place_excerpt_and_remedy(repo):
    repo.source(config="folder_prefix: a\nmemory_sise: 1\n")
    assert generate("check", repo.root, code=1).output == (
        "error[key-unknown]: `memory_sise` is not a setting.\n"
        f"  --> {PROD}/a/config.yaml:2\n"
        " 2 | memory_sise: 1\n"
        "   = remedy: Did you mean `memory_size`?\n"
        "\n"
        "Checked 1 source: 1 error, 0 warnings.\n"
    )


def test_github_and_sarif_paths_start_at_the_top_of_the_git_repo(tmp_path):
    TeamRepo(tmp_path).commit()
    repo = TeamRepo(tmp_path / "teams/obr-iac").source(script=SCRIPT + "import os")
    path = f"teams/obr-iac/{PROD}/a/process_source_data.py"
    assert generate("check", repo.root, "--format=github").stdout == (
        f"::warning file={path},line=3,title=pyflakes-warning::"
        "Pyflakes: 'os' imported but unused.%0A3 | import os%0ARemove the import.\n"
    )
    (run,) = json.loads(generate("check", repo.root, "--format=sarif").stdout)["runs"]
    (result,) = run["results"]
    assert result["ruleId"] == run["tool"]["driver"]["rules"][0]["id"] == "pyflakes-warning"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": path},
        "region": {"startLine": 3, "snippet": {"text": "import os"}},
    }


@pytest.mark.parametrize("form", ["text", "github"])
def test_a_name_cannot_forge_a_line_or_colour_the_terminal(repo, form):
    repo.source("x\n::add-mask::\x1b[2J", "folder_prefix: a")
    output = generate("check", repo.root, "--format", form, code=1, color=True).output
    assert "\n::add-mask" not in output
    assert "\x1b[2J" not in output


def test_a_path_with_no_automation_is_a_usage_error(tmp_path):
    assert "generate init" in generate("check", tmp_path, code=2).stderr
    assert "does not exist" in generate("check", tmp_path / "nowhere", code=2).stderr


def test_the_working_directory_is_the_default(repo, monkeypatch):
    monkeypatch.chdir(repo.source("a").source("b", script="") / f"{PROD}/a")
    assert generate("check").output == "Checked 1 source: all is well.\n"


def test_our_own_fault_has_its_own_exit_code(repo, monkeypatch):
    monkeypatch.setattr("inndata.cli.commands.check.check_repo", None)
    assert "a fault in Inndata" in generate("check", repo.source().root, code=3).stderr
