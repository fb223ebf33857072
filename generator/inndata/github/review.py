"""Plans a pull request with credentials, applies it if every gate is open, and says where it stands.

It trusts nothing that started it, and no status or comment: each run works everything out afresh.
"""

import hashlib
from dataclasses import dataclass, field

from inndata.contract import limits
from inndata.contract.errors import InndataError
from inndata.deploy.shipping import replay_after_apply
from inndata.github import comments
from inndata.github.approval import Approval, DataAdmins
from inndata.github.client import Pull
from inndata.github.comment_grammar import Command
from inndata.github.job import Job
from inndata.github.locks import Lock
from inndata.github.login import LoginError, logged_in
from inndata.github.proposal import Proposal
from inndata.repo.model import Environment
from inndata.terraform.plan_summary import TerraformPlan
from inndata.terraform.program import find_program
from inndata.terraform.saved_plan import SavedPlan

PLAN, APPLY = "atlantis/plan", "atlantis/apply"


@dataclass
class _Progress:
    plans: list[TerraformPlan] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    locked: list[str] = field(default_factory=list)  # a sentence for each environment that another holds
    pending: set[str] = field(default_factory=set)
    unseen: dict[str, tuple[Environment, str]] = field(default_factory=dict)  # with the plan's digest
    applied: list[str] = field(default_factory=list)


def set_statuses(job: Job, pull: Pull, plan: tuple[str, str], apply: tuple[str, str]) -> None:
    for context, (state, description) in ((PLAN, plan), (APPLY, apply)):
        job.github.set_status(pull.head, context, state, description.replace("`", ""), job.link)


class Review:
    def __init__(self, job: Job, pull: Pull) -> None:
        self._job = job
        self._pull = pull
        self._proposal = Proposal.of(job, pull)
        self._progress = _Progress()
        self._approval = self._current_approval()

    def _current_approval(self) -> Approval:
        if not (self._proposal.needs_approval or self._progress.plans):
            return Approval(True, "It changes nothing that Inndata deploys.")
        return DataAdmins(self._job.github, self._proposal.base.data_admins).approval_of(self._pull)

    def _reason_not_to_apply(self) -> str | None:
        if self._proposal.plan.has_errors:
            return "The checks fail. Fix the errors, and push."
        if self._pull.is_draft and self._proposal.needs_approval:
            return "This is a draft. Mark it ready for review."
        return None if self._approval.is_given else self._approval.reason

    def run(self, command: Command, is_from_comment: bool) -> str | None:
        """Carries out the command, and returns the comment to answer with, if any.

        Only the apply workflow has the account that can apply. The plan workflow starts it.
        """
        try:
            targets = (
                set() if self._proposal.plan.has_errors else self._proposal.targets(command, self._job.folder)
            )
        except InndataError as error:
            return comments.refusal(command.verb, error)
        is_applying = (
            command.verb == "apply" and self._job.is_apply_workflow and not self._reason_not_to_apply()
        )
        for environment in self._proposal.plan.environments:
            self._review_environment(environment, is_applying and environment.name in targets)
        progress = self._progress
        wants_apply = command.verb == "apply" or (
            not is_from_comment and self._proposal.base.github.apply == "on-approval"
        )
        due = progress.pending & targets
        starts_apply = (
            wants_apply
            and bool(due)
            and not (is_applying or self._reason_not_to_apply() or due & set(progress.unseen))
        )
        step = self._publish("The apply is starting." if starts_apply else None)
        if starts_apply:
            self._job.dispatch(
                "apply", command="apply", pull_request=str(self._pull.number), target=",".join(sorted(due))
            )
        if progress.applied:
            return comments.answer(
                f"Applied to {', '.join(f'`{name}`' for name in progress.applied)}. {step}"
            )
        if command.verb == "apply" and not starts_apply:
            return comments.answer(f"Nothing was applied. {step}")
        return comments.answer(f"The plan comment is up to date. {step}") if is_from_comment else None

    def _review_environment(self, environment: Environment, to_apply: bool) -> None:
        base_environment, needed = (
            self._proposal.trusted_environment(environment),
            self._proposal.needs_terraform(environment),
        )
        if base_environment is None:
            if needed:
                self._progress.notes.append(comments.by_hand(environment.name))
            return
        try:
            with logged_in(base_environment, self._job.account):
                lock = Lock(self._job.github, base_environment, self._pull.number)
                # If it has been applied before, a reverted change must be undone in the cloud too.
                if needed or lock.is_ours:
                    self._plan_and_apply(environment, base_environment, lock, to_apply)
        except LoginError:
            if needed:
                raise

    def _plan_and_apply(
        self, environment: Environment, base_environment: Environment, lock: Lock, to_apply: bool
    ) -> None:
        progress, name = self._progress, environment.name
        if other_holder := lock.other_holder():
            progress.locked.append(comments.locked(name, other_holder))
            return
        saved = SavedPlan(self._job.location, environment, find_program())
        # The plan workflow's account cannot write to the state bucket, so it cannot take Terraform's lock.
        plan = saved.make() if to_apply else saved.make("-lock=false")
        progress.plans.append(plan)
        if not self._proposal.needs_approval:  # all that it changes is what it applied before
            self._approval = self._current_approval()
        if not plan.resources:
            return
        digest = hashlib.sha256(f"{self._pull.head} {plan.digest}".encode()).hexdigest()
        if not lock.was_shown(digest):
            progress.unseen[name] = (base_environment, digest)
        elif to_apply and self._still_approved():
            if other_holder := lock.take():
                progress.locked.append(comments.locked(name, other_holder))
                return
            saved.apply()
            progress.applied.append(name)
            replay_after_apply(environment, plan, progress.notes.append)
            return
        progress.pending.add(name)

    def _still_approved(self) -> bool:
        """Checks the approval again, since a push, a dismissal or a close may have come during the plan."""
        if self._job.github.pull(self._pull.number) != self._pull:
            raise InndataError(
                "The pull request changed while it was being planned.", "Wait for its new plan."
            )
        self._approval = self._current_approval()
        return self._approval.is_given

    def _publish(self, underway: str | None) -> str:
        """Writes the summary, the plan comment and the statuses. Returns the sentence on what to do next."""
        progress, gate = self._progress, self._reason_not_to_apply()
        plan = self._proposal.plan._replace(
            terraform=tuple(progress.plans), notes=(*self._proposal.plan.notes, *progress.notes)
        )
        planned = ("success", "Planned.")
        if plan.has_errors:
            step = gate or ""
            planned = applied = ("failure", step)
        elif progress.locked:
            step = " ".join(progress.locked)
            planned = applied = ("pending", step)
        elif gate or progress.pending:
            new = "This plan had not been shown before. " if progress.unseen else ""
            step = gate or underway or f"{new}To apply it, comment `atlantis apply`."
            applied = ("pending", step)
        else:
            step = f"{self._approval.reason} Nothing is left to apply, so it can be merged."
            applied = ("success", step)
        job, head = self._job, self._pull.head
        job.summarise(comments.plan_comment(plan, step, head, job.link, limits.SUMMARY_CHARACTERS))
        if job.github.pull(self._pull.number).head == head and (
            self._proposal.needs_approval or progress.plans
        ):
            text = comments.plan_comment(
                plan, step, head, job.link, limits.COMMENT_CHARACTERS - len(comments.MARKER)
            )
            job.github.keep_comment(self._pull.number, comments.MARKER, text)
            for base_environment, digest in progress.unseen.values():
                with logged_in(base_environment, job.account):
                    Lock(job.github, base_environment, self._pull.number).record_shown(digest)
        set_statuses(job, self._pull, planned, applied)
        return step
