"""Three pull requests in two environments, moved at random, with the promises checked after every step."""

import random

from tests.support.repos import PROD, SCRIPT, TEST
from tests.support.stories import refusal

FOLDERS = {"prod": PROD, "test": TEST}
SOURCES = ("a", "b", "new1", "new2", "new3")


class Model:
    def __init__(self, team, terraform, seed):
        self.team, self.terraform, self.random = team, terraform, random.Random(seed)
        self.states = {"prod": terraform.state, "test": terraform.state_in_test}
        self.steps = []  # for the message of a failed assertion
        self.scripts = {}  # by commit: the scripts that it holds
        self.approved_scripts = {SCRIPT}
        self.seen = {}  # by pull request: its commit, and the comments, when a data-admin last approved it
        self.seen_in_deploys = ""  # the summaries that a data-admin had read before starting an apply
        self.removed = set()  # the stage and name of each service that an apply has destroyed
        self.broken = []
        self.is_unkind = False
        team.loses_event = lambda: self.is_unkind and self.random.random() < 0.12
        self._watch_applies()
        self.pulls = []
        for number in (1, 2, 3):
            self.pulls.append(team.open(self._change(number)))
            self._note_scripts(self.pulls[-1])

    def _watch_applies(self):
        change = self.terraform._change

        def watched(program, name, before, after):
            number = self.team.running.payload["inputs"].get("pull_request")
            commit, text = self.seen.get(int(number), ("", "")) if number else ("", self.seen_in_deploys)
            is_current = not number or commit == self.team.hub.pulls[int(number)].head
            if not (is_current and program.line(name, before, after) in text):
                self.broken.append(f"{name} in {program.stage} was applied unseen")
            if after is None:
                self.removed.add((program.stage, name))
            change(program, name, before, after)

        self.terraform._change = watched

    def _change(self, number):
        """Each pull request has its own files, so none conflicts. They share locks and Terraform's state."""
        stages = self.random.choice([["prod"], ["test"], ["test", "prod"], ["test", "prod"]])
        name = self.random.choice([f"new{number}", {1: "a", 2: "b", 3: "new3"}[number]])
        kind = self.random.choice(["script", "memory", "memory", "remove"])
        script = f"{SCRIPT}# {self.random.getrandbits(32)}"
        config = f"folder_prefix: {name}\nmemory_size: {self.random.choice([1, 2, 4])}"

        def change(repo):
            for folder in (FOLDERS[stage] for stage in stages):
                exists = (repo / folder / name).exists()
                if exists and kind == "remove":
                    repo.remove(f"{folder}/{name}").write(f"{folder}/README.md")
                elif exists and kind == "script":
                    repo.write(f"{folder}/{name}/process_source_data.py", script)
                else:
                    repo.source(name, config, script, folder)
            self._written = {file.read_text() for file in repo.root.glob("automation/**/*.py")}

        return change

    def _note_scripts(self, pull):
        self.scripts[pull.head] = self._written

    def _is_approved(self, pull):
        return self.seen.get(pull.number, ("",))[0] == pull.head

    def _can_merge(self, pull):
        """As the ruleset decides."""
        return self.team.statuses(pull)[1] == "success" and self._is_approved(pull)

    def push(self, pull):
        self.team.push(pull, self._change(pull.number))
        self._note_scripts(pull)

    def approve(self, pull):
        self.seen[pull.number] = (pull.head, self._read(pull))
        self.approved_scripts |= self.scripts[pull.head]
        self.team.review(pull)

    def _read(self, pull):
        return "\n".join(c["body"] for c in pull.comments if c["body"].startswith("<!-- inndata:plan"))

    def approve_as_colleague(self, pull):
        self.team.review(pull, "colleague")

    def comment(self, pull):
        commands = ["plan", "apply", "apply", "apply -p obr-test", "apply -p obr-prod", "unlock"]
        self.team.say(pull, f"atlantis {self.random.choice(commands)}")

    def start_apply(self, pull):
        self.team.dispatch("apply", "author", command="apply", pull_request=str(pull.number))

    def close(self, pull):
        self.team.close(pull)

    def reopen(self, pull):
        pull.state = "open"
        self.team.pull_event(pull, "reopened")

    def merge(self, pull):
        self.team.merge(pull)

    def rerun(self, _):
        self.team.rerun(self.random.choice(self.team.runs), "author")

    def apply_default_branch(self, _):
        self.seen_in_deploys = "\n".join(run.summary for run in self.team.runs if "Inndata:" in run.summary)
        self.team.dispatch("apply", "admin", command="apply")

    def play(self, steps):
        self.is_unkind = True
        for _ in range(steps):
            pull = self.random.choice(self.pulls)
            moves = [self.rerun, self.apply_default_branch]
            if pull.state == "open":
                moves += [self.push, self.comment, self.approve] * 2 + [self.approve] * 3
                moves += [self.approve_as_colleague, self.start_apply, self.close]
                moves += [self.merge] * 8 * self._can_merge(pull)
            elif not pull.merged_as:
                moves += [self.reopen] * 3
            if self.random.random() < 0.2:
                self.terraform.failures[f"apply {self.random.choice(list(FOLDERS))}"] = refusal()
            self._move(self.random.choice(moves), pull)

    def _move(self, move, pull):
        self.steps.append(f"{move.__name__} {pull.number}")
        before = self._deployed()
        move(pull)
        self._check(before)

    def _deployed(self):
        scripts = {(stage, name): self.team.deployed(name, stage) for stage in FOLDERS for name in SOURCES}
        return {source: script for source, script in scripts.items() if script}

    def _check(self, before):
        assert not self.broken, (self.broken, self.steps)
        for (stage, name), script in self._deployed().items():
            assert script in self.approved_scripts, ("deployed without approval", stage, name, self.steps)
            if name not in self.states[stage]:
                # An apply comes before the merge, so an approved plan may remove a deployed source's service.
                was_removed = (stage, name) in self.removed and before.get((stage, name)) == script
                assert was_removed, ("deployed with no service", stage, name, self.steps)

    def finish(self):
        """With no more failures, every pull request is merged by doing only what its comments say."""
        self.is_unkind = False
        self.terraform.failures.clear()
        for pull in self.pulls:
            if pull.state == "closed" and not pull.merged_as:
                self._move(self.reopen, pull)
        for _ in range(4):
            for pull in (pull for pull in self.pulls if pull.state == "open"):
                self.team.say(pull, "atlantis plan")
                if self.team.statuses(pull)[0] == "success":
                    self._move(self.approve, pull)
                if self._can_merge(pull):
                    self._move(self.merge, pull)
        assert all(pull.merged_as for pull in self.pulls), ("stuck", self.steps)
        for _ in range(2):  # the first shows what closed pull requests and lost events have left behind
            self._move(self.apply_default_branch, self.pulls[0])
        assert self.team.runs[-1].exit_code == 0, (self.team.runs[-1].output, self.steps)
        in_repo = {
            (stage, file.parent.name): file.read_text()
            for stage, folder in FOLDERS.items()
            for file in (self.team.repo / folder).glob("*/*.py")
        }
        services = {(stage, name) for stage, state in self.states.items() for name in state}
        assert (self._deployed(), services) == (in_repo, set(in_repo)), self.steps
