"""A team on GitHub with a project in Google Cloud, both on loopback, and the Actions runner between them."""

import json
import os
import re
import sys
from contextlib import ExitStack
from unittest import mock

import yaml
from google.oauth2.credentials import Credentials

from inndata.contract.access import Grant
from inndata.contract.names import ACCOUNTS, WORKFLOWS
from inndata.state.releases import ReleaseStore
from tests.support.cloud import LEDGER, PRODUCT, SCRIPTS, SOURCE, Cloud
from tests.support.github import REPO, REPOSITORY, REPOSITORY_ID, FakeGitHub, PullRequest, user
from tests.support.github_schemas import made
from tests.support.google import FakeGoogle
from tests.support.pubsub import FakePubSub
from tests.support.repos import SETTINGS, TeamRepo, generate
from tests.support.terraform import offline_variables

STATE = "obr-inndata-state-prod"
TEAM_SETTINGS = f"""{SETTINGS}data_admins: [admin, other-admin]
github:
  repository: {REPOSITORY}
  repository_id: {REPOSITORY_ID}
"""
# It notes each call, and a push tells the registry. `python -m tests.try_image` does a real build.
DOCKER = """#!{python}
import hashlib, json, pathlib, sys, urllib.request
notes = pathlib.Path(__file__).with_name("docker.log")
if sys.argv[1] == "build":
    notes.with_name("built").write_bytes(pathlib.Path(sys.argv[-1], "packages.txt").read_bytes())
if sys.argv[1] == "push":
    digest = "sha256:" + hashlib.sha256(notes.with_name("built").read_bytes()).hexdigest()
    urllib.request.urlopen("{google}/push/" + sys.argv[2], json.dumps({{"digest": digest}}).encode())
print(sys.argv[1], file=notes.open("a"))
"""


class Story(ExitStack):
    def __init__(self, folder, terraform=None):
        """`terraform` stands in for the real one, in stories that are about the gates."""
        super().__init__()
        self.folder = folder
        self.origin = TeamRepo(folder / f"github/{REPOSITORY}.git")
        self.origin.git("init", "--quiet", "--bare", "--initial-branch=main")
        self.repo = TeamRepo(folder / "clone/obr-iac").write("inndata.yaml", TEAM_SETTINGS)
        generate("init", self.repo.root, "--env=prod")
        self.cloud = self.enter_context(Cloud(folder))
        self.google = self.enter_context(FakeGoogle())
        self.hub = self.enter_context(FakeGitHub(lambda: self.origin.git("rev-parse", "main")))
        self.pubsub = self.enter_context(
            FakePubSub(*(f"projects/obr-p-ab/topics/update-{name}" for name in "abc"))
        )
        self.runs = []
        docker = TeamRepo(folder / "bin").write(
            "docker", DOCKER.format(python=sys.executable, google=self.google.url)
        )
        (docker / "docker").chmod(0o700)
        grants = [Grant("storage.objectUser", bucket) for bucket in (SOURCE, PRODUCT, LEDGER, SCRIPTS, STATE)]
        variables = offline_variables(folder, self.google.url)
        variables |= {
            "PATH": f"{docker.root}{os.pathsep}{variables['PATH']}",
            "STORAGE_EMULATOR_HOST": self.cloud.environment(grants)["STORAGE_EMULATOR_HOST"],
            "PUBSUB_EMULATOR_HOST": self.pubsub.host,
            "INNDATA_GOOGLE_ENDPOINT": self.google.over_tls(folder / "authority.pem") + "/{api}",
            **dict.fromkeys(("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"), str(folder / "authority.pem")),
            "GITHUB_API_URL": self.hub.url,
            "GITHUB_SERVER_URL": f"file://{folder}/github",
            "GITHUB_TOKEN": json.dumps({"pull-requests": "read"}),
        }
        self.enter_context(mock.patch.dict(os.environ, variables))
        self.enter_context(mock.patch("inndata.cloud.api._default_credentials", _owner))
        if terraform:
            self.enter_context(mock.patch("inndata.terraform.saved_plan.Terraform", terraform))
            for job, account in ACCOUNTS.items():
                member = f"principalSet://x/attribute.workflow/{WORKFLOWS[job]}"
                self.google.policies[f"{account}@obr-p-ab.iam.gserviceaccount.com"] = {
                    "bindings": [{"members": [member]}]
                }

    def bootstrap(self):
        self.repo.commit().git("push", "--quiet", self.origin.root, "main")
        self.hub.protect()
        return generate("bootstrap", self.repo.root, "--yes")

    def deployed(self, source="a"):
        releases = ReleaseStore(self.cloud.store, SCRIPTS, source)
        return releases.fetch(release.script).code().decode() if (release := releases.current()) else None

    def built(self):
        return (self.folder / "bin/docker.log").read_text().split().count("build")

    def fire(self, job, event, model, payload, sender="author", is_fork=False):
        """Runs a workflow as the default branch has it, and then those that it starts."""
        workflow = yaml.safe_load(self.origin.git("show", f"main:.github/workflows/{WORKFLOWS[job]}"))
        trigger = workflow[True][event]  # YAML reads the key `on` as true
        assert payload.get("action") in trigger.get("types", [None])
        assert set(payload.get("inputs", ())) <= set(trigger.get("inputs", ()))
        permissions = {"contents": "read"} if is_fork else workflow["jobs"][job]["permissions"]
        (self.folder / "event.json").write_text(
            json.dumps(made(model, payload | {"repository": REPO, "sender": user(sender)}))
        )
        (summary := self.folder / "summary.md").write_text("")
        variables = {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_RUN_ID": str(len(self.runs)),
            "GITHUB_STEP_SUMMARY": str(summary),
            "GITHUB_TOKEN": json.dumps(permissions),
            "GITHUB_WORKFLOW_REF": f"{REPOSITORY}/.github/workflows/{WORKFLOWS[job]}@refs/heads/main",
        }
        if permissions.get("id-token") == "write":
            variables["ACTIONS_ID_TOKEN_REQUEST_URL"] = f"{self.hub.url}/id-token?api-version=2"
            variables["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] = WORKFLOWS[job]
        with mock.patch("inndata.cloud.api._default_credentials", None):
            result = generate("github", env=variables, code=None)
        assert result.exit_code in (0, 1), result.output
        result.summary = summary.read_text()
        self.runs.append(result)
        while self.hub.dispatches:
            name, inputs = self.hub.dispatches.pop(0)
            self.dispatch("plan" if name == WORKFLOWS["plan"] else "apply", "github-actions[bot]", **inputs)
        return result

    def dispatch(self, job, sender, **inputs):
        return self.fire(job, "workflow_dispatch", "WebhookWorkflowDispatch", {"inputs": inputs}, sender)

    def _pull_event(self, pull, action):
        payload = {"action": action, "number": pull.number, "pull_request": pull.data()}
        return self.fire(
            "check", "pull_request", f"WebhookPullRequest{action.title()}", payload, is_fork=pull.fork
        )

    def open(self, change, **facts):
        """`change` edits the repo, on a new branch from the default one."""
        pull = PullRequest(len(self.hub.pulls) + 1, facts.pop("author", "author"), **facts)
        self.hub.pulls[pull.number] = pull
        self.repo.git("switch", "--quiet", "--create", f"pull-{pull.number}", "main")
        self.push(pull, change, "opened")
        return pull

    def push(self, pull, change, action="synchronize"):
        self.repo.git("switch", "--quiet", f"pull-{pull.number}")
        change(self.repo)
        pull.head = self.repo.commit().git("rev-parse", "HEAD")
        self.repo.git("push", "--quiet", self.origin.root, f"HEAD:refs/pull/{pull.number}/head")
        self.repo.git("switch", "--quiet", "main")
        pull.checked = self._pull_event(pull, action)

    def review(self, pull, login="admin", state="APPROVED", is_lost=False):
        pull.reviews.append({"user": user(login), "state": state, "commit_id": pull.head})
        payload = {"action": "submitted", "pull_request": pull.data(), "review": pull.reviews[-1]}
        if not is_lost:
            self.fire(
                "check", "pull_request_review", "WebhookPullRequestReviewSubmitted", payload, login, pull.fork
            )

    def say(self, pull, text, login="author"):
        """Returns the answers."""
        comment = self.hub.add_comment(pull.number, login, text)
        count = len(pull.comments)
        payload = {
            "action": "created",
            "comment": comment,
            "issue": {"number": pull.number, "pull_request": {}},
        }
        self.fire("plan", "issue_comment", "WebhookIssueCommentCreated", payload, login)
        return "\n".join(answer["body"] for answer in pull.comments[count:])

    def close(self, pull):
        pull.state = "closed"
        self._pull_event(pull, "closed")

    def merge(self, pull, is_lost=False, rebase=False):
        if rebase:
            before = self.repo.git("rev-parse", "main")
            self.repo.git("cherry-pick", "-x", f"main..{pull.head}")
            pull.merged_as = self.repo.git("rev-list", f"{before}..main").split()
        else:
            self.repo.git("merge", "--quiet", "--no-ff", "--message=Merge", pull.head)
            pull.merged_as = [self.repo.git("rev-parse", "main")]
        self.repo.git("push", "--quiet", self.origin.root, "main")
        self.close(pull)
        return None if is_lost else self.pushed()

    def pushed(self, commit=None):
        self.repo.git("push", "--quiet", self.origin.root, "main")
        payload = {"ref": "refs/heads/main", "after": commit or self.hub.tip(), "deleted": False}
        return self.fire("apply", "push", "WebhookPush", payload)

    def statuses(self, pull):
        return [
            self.hub.statuses.get((pull.head, f"atlantis/{name}"), {}).get("state")
            for name in ("plan", "apply")
        ]

    def plan_comment(self, pull):
        (only,) = (
            c["body"] for c in pull.comments if "inndata:plan" in c["body"] and c["user"]["type"] == "Bot"
        )
        return only


def _owner():
    return Credentials("fake")


def quick_terraform():
    """A Terraform that knows only sources: each is one resource, which is as its rendered text says."""

    class Quick:
        state, calls = {}, []

        def __init__(self, program, folder):
            self.folder = folder

        def init(self):
            self.calls.append("init")

        def plan(self, file, *options):
            self.calls.append("plan")
            text = (self.folder / "sources.tf").read_text()
            wanted = dict(re.findall(r"(?ms)^    (\S+) = \{$(.*?)^    \}$", text))
            (self.folder / file).write_text(json.dumps(wanted))

        def show(self, file):
            wanted, changes = json.loads((self.folder / file).read_text()), []
            for name in sorted({*wanted, *self.state}):
                before, after = (
                    {"name": name, "text": own[name]} if name in own else None for own in (self.state, wanted)
                )
                actions = [
                    "no-op"
                    if before == after
                    else "update"
                    if before and after
                    else "create"
                    if after
                    else "delete"
                ]
                change = {"actions": actions, "before": before, "after": after}
                changes.append(
                    {
                        "address": f'module.source["{name}"].x',
                        "type": "google_x",
                        "name": name,
                        "change": change,
                    }
                )
            return {"resource_changes": changes}, "Terraform will ``` perform\n" * 100 * len(changes)

        def apply(self, file):
            self.calls.append("apply")
            self.state.clear()
            self.state.update(json.loads((self.folder / file).read_text()))

    return Quick
