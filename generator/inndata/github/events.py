"""What each of GitHub's events leads to.

pull_request, pull_request_review   the pull request's own workflow: checks, then starts the plan workflow
issue_comment, workflow_dispatch    the plan workflow: plans, answers, and may start the apply workflow
workflow_dispatch, push             the apply workflow: applies, unlocks, deploys and rolls back
"""

from contextlib import suppress

from inndata.checks.output import as_github
from inndata.contract import limits
from inndata.contract.errors import InndataError, UsageError
from inndata.deploy.shipping import Say, Version, deploy, roll_back
from inndata.github import comments
from inndata.github.client import Pull
from inndata.github.comment_grammar import Command, parse_comment
from inndata.github.job import Job
from inndata.github.locks import Lock
from inndata.github.login import LoginError, logged_in
from inndata.github.merge_history import MergeHistory
from inndata.github.proposal import Proposal
from inndata.github.review import Review, set_statuses
from inndata.repo.loading import load_repo


def handle_event(job: Job, say: Say) -> bool:
    """Does what the job's event calls for, and returns whether the job has succeeded."""
    if job.event in ("pull_request", "pull_request_review"):
        return _check(job, Pull.of(job.payload["pull_request"]), say)
    if job.event == "issue_comment":
        return _handle_comment(job)
    if job.event == "push":
        if job.payload["ref"] == f"refs/heads/{job.default_branch}" and not job.payload["deleted"]:
            _deploy(job, say, job.payload["after"])
        return True
    if job.event == "workflow_dispatch":
        return _handle_dispatch(job, say)
    raise UsageError(
        f"Inndata does not handle the event {job.event}.", "Use the workflows that `generate init` writes."
    )


def _check(job: Job, pull: Pull, say: Say) -> bool:
    if not pull.is_fork:
        job.dispatch("plan", pull_request=str(pull.number))
    if job.event != "pull_request" or not pull.is_open:
        return True
    plan = Proposal.of(job, pull).plan
    say(as_github(plan.findings, f"{job.folder}/".lstrip("/")))
    step = comments.FORK if pull.is_fork else "See the plan comment on the pull request."
    job.summarise(comments.plan_comment(plan, step, pull.head, job.link, limits.SUMMARY_CHARACTERS))
    return not plan.has_errors


def _handle_comment(job: Job) -> bool:
    issue, comment = job.payload["issue"], job.payload["comment"]
    if job.payload["action"] != "created" or "pull_request" not in issue:
        return True
    try:
        command = parse_comment(comment["body"])
    except UsageError as error:
        job.github.comment(issue["number"], comments.answer(str(error)))
        return True
    if command is None:
        return True
    if command.verb == "help":
        job.github.comment(issue["number"], comments.HELP)
    elif not job.github.can_write(login := comment["user"]["login"]):
        refused = InndataError(
            f"`{login}` has no write access to this repo.", "Ask somebody on the team to comment it."
        )
        job.github.comment(issue["number"], comments.refusal(command.verb, refused))
    elif command.verb == "unlock":
        job.dispatch("apply", command="unlock", pull_request=str(issue["number"]))
    else:
        return _review(job, job.github.pull(issue["number"]), command, is_from_comment=True)
    return True


def _handle_dispatch(job: Job, say: Say) -> bool:
    inputs = job.payload["inputs"] or {}
    verb = inputs.get("command") if job.is_apply_workflow else "plan"
    number, target = inputs.get("pull_request") or "", inputs.get("target") or ""
    if verb == "deploy":
        _deploy(job, say, None, target)
    elif verb == "rollback":
        _roll_back(job, say, target)
    elif verb not in ("plan", "apply", "unlock") or not number.isdecimal():
        raise UsageError(f"`{verb}` needs a pull request's number.", "Run the workflow again with one.")
    elif verb == "unlock":
        held = _held_locks(job, int(number), release=True)
        job.github.comment(int(number), comments.unlocked(held, job.default_branch))
        if held and (pull := job.github.pull(int(number))).is_open:
            status = ("pending", "Unlocked. Comment atlantis plan to start again.")
            set_statuses(job, pull, plan=status, apply=status)
    else:
        command = Command(verb, only=tuple(filter(None, target.split(","))))
        return _review(job, job.github.pull(int(number)), command, is_from_comment=False)
    return True


def _held_locks(job: Job, number: int, release: bool = False) -> list[str]:
    """The environments whose lock the pull request holds. With `release`, it gives those up."""
    tree = job.git.tree(job.fetch(f"refs/heads/{job.default_branch}"))
    held = []
    for environment in load_repo(tree, job.location.root.name).repo.environments:
        if environment.project_id:
            with suppress(LoginError), logged_in(environment, job.account):
                lock = Lock(job.github, environment, number)
                was_held = lock.release() if release else lock.is_ours
                if was_held:
                    held.append(environment.name)
    return held


def _review(job: Job, pull: Pull, command: Command, is_from_comment: bool) -> bool:
    if not pull.is_open:
        held = [] if pull.is_merged else _held_locks(job, pull.number)
        if held:
            job.github.comment(pull.number, comments.drift(held, job.default_branch))
        elif is_from_comment or command.verb == "apply":
            job.github.comment(
                pull.number, comments.answer("This pull request is closed, so nothing was done.")
            )
        return True
    try:
        if pull.is_fork:
            raise InndataError(comments.FORK, "")
        if pull.base != job.default_branch:
            raise InndataError(
                f"Only pull requests into `{job.default_branch}` are planned.", "Change its base."
            )
        if answer := Review(job, pull).run(command, is_from_comment):
            job.github.comment(pull.number, answer)
    except Exception as error:
        # Whatever it was, the statuses must report, and a command must get its answer.
        known = (
            error
            if isinstance(error, InndataError)
            else InndataError("Inndata failed.", "See the run's log.")
        )
        status = ("failure", known.problem.splitlines()[0])
        set_statuses(job, pull, plan=status, apply=status)
        text = comments.failure(command.verb, known, job.link)
        if is_from_comment or command.verb == "apply":
            job.github.comment(pull.number, text)
        else:
            job.github.keep_comment(pull.number, comments.MARKER, text)
        raise
    return True


def _version_on_default_branch(job: Job, commit: str | None) -> Version:
    tip = job.fetch(f"refs/heads/{job.default_branch}")
    return Version.at(job.git, commit or tip, job.location.root.name)


def _deploy(job: Job, say: Say, commit: str | None, forced_folder: str = "") -> None:
    """Deploys to every environment. `commit` is None if somebody has started the workflow by hand."""
    version = _version_on_default_branch(job, commit)
    history = MergeHistory(
        job.github, job.git, job.default_branch, "" if commit else job.payload["sender"]["login"]
    )
    if forced_folder:
        _require_admin(job, history, version)
    errors = []
    for environment in version.repo.environments:
        if not (environment.project_id and environment.github.repository_id):
            say(f"{environment.name}: not deployed, for want of a project or of `github` settings.")
            continue
        try:
            with logged_in(environment, "apply"):
                deploy(version, environment, history.verify, say, forced_folder.strip("/"))
        except InndataError as error:  # one environment must not hold up another
            say(f"{environment.name}: failed.")
            errors.append(error)
    if errors:
        job.summarise(comments.failure("deploy", errors[0], job.link))
        raise errors[0]


def _require_admin(job: Job, history: MergeHistory, version: Version) -> None:
    if not history.admins_at(version.commit).is_member(login := job.payload["sender"]["login"]):
        raise InndataError(f"{login} is not a data-admin.", "Ask one to run this workflow.")


def _roll_back(job: Job, say: Say, folder: str) -> None:
    version = _version_on_default_branch(job, None)
    _require_admin(job, MergeHistory(job.github, job.git, job.default_branch), version)
    for environment in version.repo.environments:
        for source in environment.sources:
            if source.path == folder.strip("/"):
                with logged_in(environment, "apply"):
                    return roll_back(environment, source, say)
    raise UsageError(
        f"No source has the folder {folder!r}.", "Give it as automation/source-data/<team>-<env>/<source>."
    )
