"""Whether all that has reached the default branch since the last deploy was approved."""

from itertools import groupby

from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.github.approval import DataAdmins
from inndata.github.client import GitHub, Pull
from inndata.repo.git import Git
from inndata.repo.settings import load_settings


class MergeHistory:
    def __init__(self, github: GitHub, git: Git, branch: str, vouched_by: str = "") -> None:
        """`vouched_by` is who started this deploy by hand. If that is a data-admin, it counts as approval."""
        self._github = github
        self._git = git
        self._branch = branch
        self._vouched_by = vouched_by
        self._verified: set[tuple[str, str]] = set()

    def admins_at(self, commit: str) -> DataAdmins:
        return DataAdmins(self._github, load_settings(self._git.tree(commit), "").data_admins)

    def verify(self, last: str | None, commit: str) -> None:
        """Raises unless every change from the last deployed commit to this one was approved."""
        if last is None:
            raise InndataError("Nothing has been deployed here before.", "Run `generate bootstrap` first.")
        if (last, commit) in self._verified:
            return
        if not self._git.is_ancestor(last, commit):
            raise InndataError(
                f"The deployed commit, {last[:7]}, is not in the history of {commit[:7]}.",
                "Run `git pull`. If the history was rewritten, run `generate bootstrap` again.",
            )
        if not (self._vouched_by and self.admins_at(last).is_member(self._vouched_by)):
            to_verify = [
                pair for pair in self._git.line_between(last, commit) if self._git.needs_approval(*pair)
            ]
            # A rebase merge puts several commits there for one pull request.
            for pull, group in groupby(to_verify, lambda pair: self._pull_of(pair[0])):
                commits = list(group)
                self._verify_merge(pull, commits[0][1], commits[-1][0])
        self._verified.add((last, commit))

    def _pull_of(self, commit: str) -> Pull | None:
        pulls = map(Pull.of, self._github.every(f"commits/{commit}/pulls"))
        return next((pull for pull in pulls if pull.is_merged and pull.base == self._branch), None)

    def _verify_merge(self, pull: Pull | None, before: str, after: str) -> None:
        if pull is None:
            raise _unapproved(f"{after[:7]} reached {self._branch} without a pull request.")
        approval = self.admins_at(before).approval_of(pull)
        if not approval.is_given:
            raise _unapproved(f"Pull request {pull.number} was merged without approval. {approval.reason}")
        head = self._git.fetch(self._github.git_url, self._github.token, f"refs/pull/{pull.number}/head")
        expected = self._git.merged(before, head)
        if head != pull.head or expected is None or self._git.needs_approval(expected, after):
            raise _unapproved(f"{after[:7]} holds changes that pull request {pull.number} did not.")


def _unapproved(cause: str) -> InndataError:
    return InndataError(
        f"Nothing was deployed. {cause}",
        f"A data-admin who has read the changes can run {names.WORKFLOWS['apply']} with `deploy`.",
    )
