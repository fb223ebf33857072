"""The workflows, the pre-commit hook and the recipe for a real Atlantis."""

import os
import shlex
import subprocess
from fnmatch import fnmatch

import yaml
from markdown_it import MarkdownIt

from inndata.contract.names import WORKFLOWS
from tests.support.repos import EXAMPLE, GENERATE, PROD, PROJECT, SETTINGS, TeamRepo, generate
from tests.support.terraform import TOOLS, Planned

COMMIT = "0123456789abcdef0123456789abcdef01234567"


def lint(folder, *command):
    done = subprocess.run(
        [TOOLS / "bin" / command[0], *command[1:]], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_our_workflows_and_those_that_init_writes_pass_actionlint_and_zizmor(repo):
    generate("init", repo.commit().root, "--action", f"org/inndata@{COMMIT}")
    for folder in (PROJECT, repo.root):
        assert len(list(folder.glob(".github/workflows/*.yml"))) == 3
        lint(folder, "actionlint")
        lint(folder, "zizmor", "--offline", ".github")


def test_the_example_has_what_init_writes(example):
    generate("init", example.remove(".github").root)
    for file in EXAMPLE.glob(".github/**/*"):
        assert file.is_dir() or file.read_text() == (example / file.relative_to(EXAMPLE)).read_text()


def test_each_caller_fits_its_workflow_and_only_the_default_branchs_get_credentials():
    for job, name in WORKFLOWS.items():
        caller = yaml.safe_load((EXAMPLE / ".github/workflows" / name).read_text())
        call = caller["jobs"][job]
        called = yaml.safe_load((PROJECT / call["uses"].split("/", 2)[2].partition("@")[0]).read_text())
        assert call["permissions"] == next(iter(called["jobs"].values()))["permissions"]
        assert set(call["with"]) == set(called[True]["workflow_call"]["inputs"])
        assert ("id-token" in call["permissions"]) != any(
            event.startswith("pull_request") for event in caller[True]
        )


def test_in_a_larger_repo_init_writes_workflows_and_owners_at_the_top(tmp_path):
    top = TeamRepo(tmp_path).commit()
    generate("init", top / "teams/obr-iac", "--data-admin", "org/admins")
    assert "/teams/obr-iac/automation/ @org/admins\n" in (top / ".github/CODEOWNERS").read_text()
    assert 'path: "teams/obr-iac"' in (top / ".github/workflows/inndata-plan.yml").read_text()


def test_the_pre_commit_hook_runs_the_checks(repo, monkeypatch):
    (hook,) = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    monkeypatch.chdir(repo.source(config="").root)
    assert "key-missing" in generate(*shlex.split(hook["entry"])[1:], code=1).stdout


def test_the_recipe_for_a_real_atlantis_plans_our_terraform_and_none_of_the_pull_requests(repo):
    page = MarkdownIt().parse((PROJECT / "docs/github.md").read_text())
    (recipe,) = (
        yaml.safe_load(token.content)
        for token in page
        if "pre_workflow_hooks" in token.content and token.info
    )
    repo.source("a").write("inndata.yaml", SETTINGS).commit().git(
        "update-ref", "refs/remotes/origin/main", "main"
    )
    repo.branch().source("b").write("atlantis.yaml", "mine").write(
        "inndata-terraform/obr-prod/mine.tf", "mine"
    ).commit()
    variables = os.environ | {"BASE_BRANCH_NAME": "main", "PATH": f"{GENERATE.parent}:{os.environ['PATH']}"}
    for hook in recipe["repos"][0]["pre_workflow_hooks"]:
        subprocess.run(hook["run"], shell=True, cwd=repo.root, env=variables, check=True)
    (project,) = yaml.safe_load((repo / "atlantis.yaml").read_text())["projects"]
    watched = [
        os.path.normpath(f"{project['dir']}/{pattern}") for pattern in project["autoplan"]["when_modified"]
    ]
    assert any(fnmatch(f"{PROD}/b/config.yaml", pattern) for pattern in watched)
    assert len(Planned("terraform", repo / project["dir"]).all("cloud_run_v2_service")) == 2
