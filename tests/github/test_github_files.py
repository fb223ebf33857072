"""What `check`, `init` and `bootstrap` make of the workflows and CODEOWNERS."""

import json
from types import SimpleNamespace

import pytest

from tests.support.repos import PROD, TeamRepo, generate
from tests.support.stories import ACTION, TEAM_SETTINGS

PLAN_WORKFLOW = ".github/workflows/inndata-plan.yml"
WORKFLOW_OF_0_1_0 = "jobs:\n  plan:\n    uses: org/inndata/.github/workflows/operate.yml@v0.1.0\n"


@pytest.fixture
def set_up(repo):
    repo.source().write("inndata.yaml", TEAM_SETTINGS).commit()
    generate("init", repo.root, "--action", ACTION)
    return repo


@pytest.mark.parametrize(
    ("codeowners", "words"),
    [
        ("* @Admin  # everything", None),
        ("* @author\nautomation/ @admin\n*.yaml @admin\n/.github @other-admin\n", None),
        ("* @admin\n/automation/* @author\ndocs/ @author", None),
        ("# /automation/ @admin", "Nobody owns `inndata.yaml`"),
        ("* @admin @author", "`@author` is not in `data_admins`"),
        ("* @admin\n*.py @org/developers", "`@org/developers` is not in `data_admins`"),
        (f"* @admin\n/{PROD}/a", f"Nobody owns `{PROD}/a/config.yaml`"),
        ("* @admin\n**/workflows @author", "owns `.github/workflows/inndata-check.yml`"),
        ("*.yaml @admin\n/Automation/ @admin\n/.github/ @admin", "Nobody owns `automation/"),
    ],
)
def test_only_data_admins_may_own_what_needs_their_approval(set_up, codeowners, words):
    findings = set_up.write(".github/CODEOWNERS", codeowners).findings()
    assert [(each["rule"], words in each["message"]) for each in findings] == [("code-owners", True)] * bool(
        words
    )


def test_in_a_larger_repo_the_files_at_the_top_are_checked(tmp_path):
    top = TeamRepo(tmp_path).commit()
    generate("init", top / "teams/obr-iac", "--data-admin", "kari", "--action", ACTION)
    assert TeamRepo(top / "teams/obr-iac").findings() == []
    top.write(".github/CODEOWNERS", "/automation/ @kari")
    assert TeamRepo(top / "teams/obr-iac").finding()["path"] == "../../.github/CODEOWNERS"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.replace(ACTION, "OWNER/inndata@COMMIT"), "does not yet say where Inndata is"),
        (lambda text: text.replace(ACTION, "org/inndata@v1"), "names a tag or a branch"),
        (lambda text: text.replace("0123", "4567"), "while another step runs"),
        (lambda text: WORKFLOW_OF_0_1_0, "calls a reusable workflow"),
    ],
)
def test_check_says_what_a_workflow_lacks_and_init_puts_it_right(set_up, change, words):
    set_up.write(PLAN_WORKFLOW, change((set_up / PLAN_WORKFLOW).read_text()))
    assert words in set_up.finding()["message"]
    generate("init", set_up.root, "--action", ACTION)
    assert set_up.findings() == []


def test_moving_to_another_commit_keeps_the_teams_own_edits(set_up):
    edited = (set_up / PLAN_WORKFLOW).read_text().replace("ubuntu-latest", "self-hosted")
    newer = ACTION.replace("0123", "4567")
    generate("init", set_up.write(PLAN_WORKFLOW, edited).root, "--action", newer)
    assert (set_up / PLAN_WORKFLOW).read_text() == edited.replace(ACTION, newer)


@pytest.mark.parametrize("how", ["from git", "from a clone", "from elsewhere"])
def test_init_pins_the_commit_that_was_installed(repo, tmp_path, monkeypatch, how):
    clone = TeamRepo(tmp_path / "inn data").commit()
    clone.git("remote", "add", "origin", "git@github.com:org/inndata.git")
    commit = clone.git("rev-parse", "HEAD")
    origin = {
        "from git": {"url": "https://github.com/org/inndata.git", "vcs_info": {"commit_id": commit}},
        "from a clone": {"url": clone.root.as_uri(), "dir_info": {}},
        "from elsewhere": {},
    }[how]
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [installed])
    said = generate("init", repo.commit().root, "--data-admin", "kari").stdout
    if origin:
        assert f"uses: org/inndata@{commit}\n" in (repo / PLAN_WORKFLOW).read_text()
    else:
        assert ("--action" in said, repo.finding()["rule"]) == (True, "workflow-action")


def test_a_pull_request_is_told_and_bootstrap_refuses(team):
    pull = team.open(lambda repo: repo.write(".github/CODEOWNERS", "* @author"))
    assert "::warning file=.github/CODEOWNERS,line=1" in pull.checked.stdout
    assert "code-owners" in team.plan_comment(pull)
    team.push_main(lambda repo: repo.write(".github/CODEOWNERS", ""))
    assert "Nobody owns" in generate("bootstrap", team.repo.root, code=1).output
    team.hub.rules.append(("RepositoryRuleMergeQueue", {}))
    assert "requires a merge queue" in generate("bootstrap", team.repo.root, code=1).output
