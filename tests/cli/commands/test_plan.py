import os
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.support.repos import GENERATE, PROD, SCRIPT, TEST, TeamRepo, generate


@pytest.fixture
def work(repo):
    return repo.source("a").source("b").commit().branch()


def test_without_git_or_a_main_branch_all_is_new(repo):
    everything = [("add", "environment", "obr-prod"), ("add", "source", "a")]
    assert repo.source().changes() == everything
    repo.git("init", "--quiet")
    assert repo.changes() == everything
    assert repo.commit().changes("--all") == everything


def test_with_no_changes_it_shows_the_flow(work):
    output = generate("plan", work.root).output
    assert output.startswith("Verdict: Nothing that Inndata deploys is changed.\n\nNo changes since main.")
    assert "a  takes gs://ssb-obr-data-kilde-prod/a/" in output


def test_it_says_what_changes_with_old_and_new_values(work):
    work.source("a", "folder_prefix: new\nmemory_size: 8").commit().source("b", script=SCRIPT + "# x")
    assert (
        generate("plan", work.root)
        .output.partition("\n\nobr-prod\n")[2]
        .startswith(
            "  ~ Change the source a.\n"
            "      folder_prefix  a/ -> new/\n"
            "      memory_size    0.5 GiB -> 8 GiB\n"
            "      cpus           1 -> 2\n"
            "  * Update the source b. This needs no Terraform.\n"
            "      changed files: process_source_data.py\n"
        )
    )
    assert "Warning: A new prefix replaces the subscription" in generate("plan", work.root).output


def test_a_new_helper_is_script_only(work):
    work.write(f"{PROD}/a/koder æ.csv", "x")
    assert work.changes() == [("script", "source", "a")]
    assert generate("plan", work.root).output.endswith("No Terraform is needed.\n")


def test_a_respelt_config_is_no_change(work):
    assert work.source("a", "# note\r\nmemory_size: 0.50\r\nfolder_prefix: 'a/'").changes() == []


def test_a_reverted_change_is_gone(work):
    work.source("a", "folder_prefix: x").source("b", "folder_prefix: y").commit()
    assert work.source("b").changes() == [("change", "source", "a")]


def test_a_rename_is_a_removal_and_an_addition(work):
    work.remove(f"{PROD}/a").source("c", "folder_prefix: a")
    assert work.changes() == [("remove", "source", "a"), ("add", "source", "c")]
    assert "It has the prefix of a, so it takes over" in generate("plan", work.root).output


def test_the_plan_warns_when_a_secrets_value_is_deleted(repo):
    repo.source("a", "folder_prefix: a\nsecrets: [KEPT, GONE]").commit().branch()
    repo.source("a", "folder_prefix: a\nsecrets: [KEPT]")
    assert "deletes the stored value of GONE for good" in generate("plan", repo.root).output
    repo.remove(f"{PROD}/a").source("c", "folder_prefix: a\nsecrets: [KEPT]")
    assert "deletes the stored value of GONE and KEPT for" in generate("plan", repo.root).output


@pytest.mark.parametrize("folder", [PROD, "automation"])
def test_removing_the_last_source_or_the_environment_is_planned(work, folder):
    assert work.remove(folder).changes() == [
        ("remove", "environment", "obr-prod"),
        ("remove", "source", "a"),
        ("remove", "source", "b"),
    ]
    assert "No bucket, file or ledger is deleted." in generate("plan", work.root).output


def test_a_source_merged_after_the_branch_began_is_not_removed(work):
    work.source("c").commit()
    work.git("switch", "--quiet", "main")
    work.source("merged").commit().git("switch", "--quiet", "work")
    assert work.changes() == [("add", "source", "c")]


def test_a_broken_base_can_be_repaired(repo):
    repo.source(config="[").commit().branch().source()
    assert repo.changes() == [("change", "source", "a")]


def test_a_path_narrows_the_plan(work):
    work.source("c").source("d").source("e", env=TEST)
    assert [name for *_, name in work.changes(path=PROD)] == ["c", "d"]
    assert [name for *_, name in work.changes(path=f"{PROD}/d")] == ["d"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("region: europe-west4", "A bucket cannot move"),
        ("buckets: {ledger: other}", "cannot be renamed"),
        ("buckets: {state: other}", "Copy the state"),
        ("old_generations_days: 30", "more than 30 days ago is deleted for good"),
        ("old_generations_days: 30\nenvironments: {prod: {existing_buckets: [product]}}", "has no effect"),
        ("data_admins: [me]", "Who may approve changes from nobody to me"),
        ("packages: [{name: x, version: 1}]", "Build a new runtime image"),
    ],
)
def test_a_costly_setting_is_pointed_out(work, settings, words):
    assert words in generate("plan", work.write("inndata.yaml", settings).pinned().root).output


def test_errors_stop_the_plan(work):
    output = generate("plan", work.source("c", "").root, code=1).output
    assert output.endswith("No plan: the checks found 1 error, 0 warnings.\n")


def test_the_base_can_be_chosen(work):
    work.source("c").commit().source("d")
    assert work.changes("--base", "HEAD") == [("add", "source", "d")]
    assert "git fetch" in generate("plan", work.root, "--base=--help", code=2).stderr


def test_a_repo_inside_a_larger_one(tmp_path):
    TeamRepo(tmp_path).commit()
    repo = TeamRepo(tmp_path / "obr-iac").source("a").commit().branch().source("a", script=SCRIPT + "#")
    assert repo.changes() == [("script", "source", "a")]


def test_a_git_hooks_variables_do_not_mislead_it(work, tmp_path):
    other = TeamRepo(tmp_path / "other").commit()
    environment = os.environ | {"GIT_DIR": str(other / ".git")}
    output = subprocess.check_output([GENERATE, "plan", work.root], env=environment, text=True)
    assert output.startswith("Verdict: Nothing that Inndata deploys is changed.\n\nNo changes since main.")


def test_markdown_draws_the_flow_and_sets_removals_apart(work):
    output = generate("plan", work.remove(f"{PROD}/b").source("c").root, "--format=markdown").stdout
    (drawing,) = [token.content for token in MarkdownIt().parse(output) if token.info == "mermaid"]
    assert 'source -->|"c/"| s1["c<br/>add"]:::add --> product' in drawing
    assert (
        output.index("Add the source `c`") < output.index("#### Removals") < output.index("Remove the source")
    )


def test_users_text_stays_text_in_markdown(work):
    text = 'x```<img src=y>|"(z) @all `` $a$'
    work.source("c", f"folder_prefix: '{text}'\ninclude: ['[a](b) {text}']").source(
        "d", f"folder_prefix: '{text}'"
    )
    output = generate("plan", work.root, "--format=markdown").stdout
    html = MarkdownIt().render(output)
    assert "<img" not in html
    assert "<a " not in html
    (drawing,) = [token.content for token in MarkdownIt().parse(output) if token.info == "mermaid"]
    assert '|"x#96;#96;#96;#60;img src=y#62;#124;#34;#40;z#41; #64;all #96;#96; #36;a#36;/"|' in drawing
