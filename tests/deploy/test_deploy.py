import json
import time
from dataclasses import replace

import pyarrow.parquet as pq
import pytest

from inndata.contract.errors import InndataError
from inndata.deploy import shipping
from inndata.deploy.replay import replay_after_apply
from inndata.repo.git import Git
from inndata.state.releases import ReleaseStore
from inndata.terraform.plan_summary import ResourceChange, TerraformPlan
from inndata.terraform.program import TerraformError
from tests.support.cloud import PRODUCT, SCRIPTS, SOURCE, TOPIC, bundle_of, settings_with
from tests.support.repos import IMPORTS, PROD, SCRIPT, generate
from tests.support.stories import TEAM_SETTINGS


def script(text, name="a"):
    return lambda repo: repo.source(name, script=f"{SCRIPT}# {text}")


def approved(story, change):
    story.review(pull := story.open(change))
    return pull


def stored(story):
    return {(item.name, item.generation) for item in story.cloud.store.list(SCRIPTS, "")}


def test_a_merge_uploads_only_the_changed_bundle_and_builds_no_image(story):
    pull, before = approved(story, script("two")), stored(story)
    assert story.deployed() == SCRIPT
    assert story.merge(pull).stdout == "obr-prod: deployed a.\n"
    assert story.deployed().endswith("# two")
    assert sorted(name.split("/")[:2] for name, _ in stored(story) - before) == [
        ["a", "bundles"],
        ["a", "current.json"],
        ["deployed.json"],
    ]
    assert story.built() == 1


def test_a_rebase_merge_of_several_commits_is_deployed(story):
    pull = story.open(script("two"))
    story.push(pull, script("three"))
    story.review(pull)
    assert story.merge(pull, rebase=True).exit_code == 0
    assert story.deployed().endswith("# three")


def test_new_packages_are_rolled_out_before_a_pointer_is_flipped(story, monkeypatch):
    name = "run/v2/projects/obr-p-ab/locations/europe-north1/services/source-a-processor"
    story.google.resources[name] = {"template": {"containers": [{"image": "old"}]}}
    images, release = [], ReleaseStore.release

    def noting(*arguments):
        images.append(story.google.resources[name]["template"]["containers"][0]["image"])
        return release(*arguments)

    monkeypatch.setattr(ReleaseStore, "release", noting)
    story.merge(
        approved(
            story,
            lambda r: script("two")(
                r.write("inndata.yaml", TEAM_SETTINGS + "packages: [{name: x, version: 1}]").pinned()
            ),
        )
    )
    assert images == [
        f"europe-north1-docker.pkg.dev/obr-p-ab/inndata/runtime@{story.google.images['current']}"
    ]
    assert story.built() == 2


@pytest.mark.parametrize("how", ["unapproved", "pushed", "smuggled"])
def test_what_was_not_approved_is_not_deployed_by_a_later_merge_either(story, how):
    if how == "unapproved":
        result = story.merge(story.open(script("bad")))
    elif how == "pushed":
        script("bad")(story.repo).commit()
        result = story.pushed()
    else:
        pull = approved(story, script("good"))
        story.repo.git("merge", "--quiet", "--no-ff", "--no-commit", pull.head)
        pull.merged_as, pull.state = [script("bad")(story.repo).commit().git("rev-parse", "HEAD")], "closed"
        result = story.pushed()
    assert "Nothing was deployed" in result.stderr
    assert story.merge(approved(story, script("two", "b"))).exit_code == 1
    assert story.dispatch("apply", "colleague", command="deploy").exit_code == 1
    assert "Nothing was deployed" in generate("deploy", story.repo.root, code=1).stderr
    assert story.deployed("a") == story.deployed("b") == SCRIPT
    assert story.dispatch("apply", "admin", command="deploy").exit_code == 0
    assert story.deployed().endswith("# bad")


def test_an_older_run_that_starts_late_changes_nothing(story):
    story.merge(first := approved(story, script("two")), is_lost=True)
    story.merge(approved(story, script("three")))
    assert "a newer deploy has been here" in story.pushed(first.merged_as[0]).stdout
    assert story.deployed().endswith("# three")


def test_an_older_run_that_finishes_late_cannot_undo_a_revert(story, monkeypatch):
    story.merge(first := approved(story, script("two")), is_lost=True)
    story.merge(approved(story, lambda repo: repo.source("a")), is_lost=True)
    release = ReleaseStore.release

    def overtaken(*arguments):
        monkeypatch.setattr(ReleaseStore, "release", release)
        version = shipping.Version.at(Git(story.repo.root), story.hub.tip(), "obr-iac")
        shipping.deploy(version, version.repo.environments[0], lambda last, commit: None, print)
        return release(*arguments)

    monkeypatch.setattr(ReleaseStore, "release", overtaken)
    assert "a newer deploy has been here" in story.pushed(first.merged_as[0]).stdout
    assert story.deployed() == SCRIPT


def test_a_rollback_goes_back_one_version_and_holds_until_the_source_changes(story):
    for text in ("two", "three"):
        story.merge(approved(story, script(text)))
    assert (
        "not a data-admin" in story.dispatch("apply", "author", command="rollback", target=f"{PROD}/a").stderr
    )
    story.dispatch("apply", "admin", command="rollback", target=f"{PROD}/a")
    story.merge(approved(story, script("other", "b")))
    assert story.deployed().endswith("# two")
    generate("deploy", story.repo / f"{PROD}/a", "--rollback")
    assert story.deployed() == SCRIPT
    assert "no earlier script" in generate("deploy", story.repo / f"{PROD}/a", "--rollback", code=1).stderr
    generate("deploy", story.repo / f"{PROD}/a")
    assert story.deployed().endswith("# three")


def test_after_a_rollback_the_earlier_script_takes_new_files_and_those_that_the_later_one_did(story):
    def writing(word):
        code = (
            f"import gcsfs\ndef main(f):\n    gcsfs.GCSFileSystem().pipe('{PRODUCT}/' + f[-1], b'{word}')\n"
        )
        return lambda repo: repo.source("a", script=code)

    for word in ("right", "wrong"):
        story.merge(approved(story, writing(word)))
    cloud, service = story.cloud, story.cloud.start()
    service.push(cloud.upload("a/1"))
    said = story.dispatch("apply", "admin", command="rollback", target=f"{PROD}/a").stdout
    service.push(cloud.upload("a/2"))
    assert [cloud.store.read(PRODUCT, name) for name in "12"] == [b"wrong", b"right"]

    assert f"`generate trigger --stale {PROD}/a`" in said
    generate("trigger", "--stale", story.repo / f"{PROD}/a")
    (push,) = story.pubsub.pushes[TOPIC]
    service.push(push)
    assert cloud.store.read(PRODUCT, "1") == b"right"


def test_a_rollback_never_takes_a_columns_pseudonyms_away(cloud):
    for column in ({}, {"pseudonymise": True}, {"pseudonymise": True, "from": ["nr", "Nummer"]}):
        cloud.deploy(None, tables={"t": {"columns": {"nr": {"type": "text", **column}}}})
    releases = ReleaseStore(cloud.store, SCRIPTS, "a")
    assert releases.roll_back(0)
    with pytest.raises(InndataError, match="would publish nr in the clear"):
        releases.roll_back(0)
    assert releases.deployed().behaviour.tables[0].columns[0].pseudonymise


def test_files_whose_messages_went_with_a_replaced_subscription_are_sent_again(story):
    story.cloud.upload("a/dropped.csv")
    environment = shipping.Version.at(Git(story.repo.root), story.hub.tip(), "obr-iac").repo.environments[0]
    replaced = ResourceChange("a", "replace", "pubsub subscription", "x", ("filter",), drops_messages=True)
    replay_after_apply(environment, TerraformPlan("obr-prod", (replaced,), "", ""), time.time(), print)
    assert [push["message"]["attributes"]["objectId"] for push in story.pubsub.pushes[TOPIC]] == [
        "a/dropped.csv"
    ]


def test_a_rollback_across_a_change_of_config_is_refused(story):
    story.merge(approved(story, lambda repo: repo.source("a", "folder_prefix: x")))
    assert "another config" in generate("deploy", story.repo / f"{PROD}/a", "--rollback", code=1).stderr


def test_a_rollback_brings_back_the_behaviour_even_across_a_change_of_memory(story):
    config = "folder_prefix: a\nmemory_size: 2\ninclude: [x]"
    story.merge(approved(story, lambda repo: repo.source("a", config)))
    releases = ReleaseStore(story.cloud.store, SCRIPTS, "a")
    assert releases.deployed().behaviour.include == ("x",)
    generate("deploy", story.repo / f"{PROD}/a", "--rollback")
    assert releases.deployed().behaviour.include == ()


def test_a_change_of_behaviour_is_deployed_without_terraform(story, terraform):
    story.merge(approved(story, lambda repo: repo.source("a", "folder_prefix: a\nmax_attempts: 7")))
    assert ReleaseStore(story.cloud.store, SCRIPTS, "a").deployed().behaviour.max_attempts == 7
    assert terraform.calls == []


def test_a_removed_source_has_no_script_to_meet_if_it_comes_back(story):
    story.merge(approved(story, lambda repo: repo.remove(f"{PROD}/a")))
    assert (story.deployed("a"), story.deployed("b")) == (None, SCRIPT)


def test_only_commits_are_deployed(story):
    assert "not committed" in generate("deploy", script("two")(story.repo).root, code=1).stderr


def test_bootstrap_needs_a_protected_branch_and_the_repos_own_id(story):
    story.hub.rules.pop(0)
    assert "require a review from code owners" in generate("bootstrap", story.repo.root, code=1).stdout
    story.repo.write("inndata.yaml", TEAM_SETTINGS.replace("4711", "1")).commit()
    assert "`repository_id: 4711`" in generate("bootstrap", story.repo.root, code=1).stdout


def test_bootstrap_again_changes_nothing(story, terraform):
    assert "nothing to deploy" in generate("bootstrap", story.repo.root).stdout
    assert ("apply" in terraform.calls, story.built()) == (False, 1)


def test_bootstrap_goes_on_where_an_older_releases_resources_must_first_move(story, terraform):
    error = TerraformError("It failed", "Error: Moved resource instances excluded by targeting")
    terraform.failures["plan prod"] = error
    assert "Ready." in generate("bootstrap", story.repo.root).stdout


def test_an_import_is_approved_applied_deployed_and_retired_as_a_source_is(story):
    pull = story.open(lambda repo: repo.write(f"{IMPORTS}/a/config.yaml", "{}"))
    assert "Add the import `a`" in story.plan_comment(pull)
    assert "does not change" not in story.say(pull, f"atlantis plan -d {IMPORTS}/a")
    story.review(pull)
    story.merge(pull)
    assert "fileimport" in story.deployed("import.a")
    pull = story.open(lambda repo: repo.remove(IMPORTS))
    story.review(pull)
    story.merge(pull)
    assert story.deployed("import.a") is None


def test_a_shared_module_needs_approval_and_is_deployed_with_its_sources(story):
    def share(text):
        return lambda repo: repo.write(
            "automation/shared/felles.py", f"def main(source_file): pass  # {text}"
        )

    story.merge(approved(story, lambda repo: share("one")(repo).source(script="from felles import main")))
    assert ("# one" in story.deployed("a"), story.deployed("b")) == (True, SCRIPT)
    assert "Nothing was deployed" in story.merge(story.open(share("two"))).stderr


def test_a_manual_apply_after_the_deploy_sends_the_files_that_waited(story):
    wider = "folder_prefix: a\nread_prefixes: [lists]"
    story.repo.branch().source("a", wider)
    releases = ReleaseStore(story.cloud.store, story.cloud.settings.scripts_bucket, "a")
    releases.release(bundle_of(SCRIPT), "c0ffee", settings_with(read_prefixes=["lists/"]), 2)
    assert story.cloud.start().push(story.cloud.upload("a/x")) == 204
    assert "a gets 1 file that waited" in generate("apply", story.repo.root, input="y\n").stdout
    (push,) = story.pubsub.pushes["projects/obr-p-ab/topics/update-a"]
    assert push["message"]["attributes"]["objectId"] == "a/x"


def declared(kr):
    config = {"folder_prefix": "a", "tables": {"t": {"columns": {"kr": kr}}}}
    return lambda repo: repo.remove(f"{PROD}/a").source("a", json.dumps(config), script=None)


def test_a_merge_brings_a_table_up_to_date_also_where_a_file_is_gone(story):
    story.merge(approved(story, declared("integer")))
    cloud, pushes = story.cloud, story.pubsub.pushes["projects/obr-p-ab/topics/update-a"]
    service = cloud.start(variables=cloud.settings.variables() | {"PUBSUB_EMULATOR_HOST": story.pubsub.host})
    for number in "12":
        assert service.push(cloud.upload(f"a/{number}.csv", f"kr\n{number}\n".encode())) == 204
    cloud.store.delete(SOURCE, "a/1.csv")
    pushes.clear()
    assert "a brings its tables up to date" in story.merge(approved(story, declared("text"))).stdout
    while pushes:
        assert service.push(pushes.pop(0)) == 204
    assert pq.read_table(cloud.store.root / PRODUCT / "a/t-current")["kr"].to_pylist() == ["1", "2"]


def test_a_new_image_updates_the_tables_of_a_source_that_has_not_changed(story):
    def add_package(repo):
        repo.write("inndata.yaml", TEAM_SETTINGS + "packages: [{name: x, version: 1}]").pinned()

    story.merge(approved(story, declared("integer")))
    assert "a brings its tables up to date" in story.merge(approved(story, add_package)).stdout


def test_a_renamed_source_takes_over_its_ledger(story):
    def rename(repo):
        repo.remove(f"{PROD}/a").source("c", "folder_prefix: a")

    assert story.cloud.start().push(story.cloud.upload("a/x")) == 204
    assert "c goes on where a stopped" in story.merge(approved(story, rename)).stdout
    story.cloud.settings = replace(story.cloud.settings, source="c")
    assert [file.state for file in story.cloud.statuses()] == ["done"]
