"""Whether a data-admin has approved a pull request as it is now."""

from collections.abc import Sequence
from typing import NamedTuple

from inndata.contract import names
from inndata.github.client import TEAM_TOKEN, GitHub, Pull

_DECISIVE = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")


class Approval(NamedTuple):
    is_given: bool
    reason: str


class DataAdmins:
    """`listed` must come from the base branch, or a pull request could name its own."""

    def __init__(self, github: GitHub, listed: Sequence[str]) -> None:
        self._github = github
        self._listed = listed
        self.unreadable: set[str] = set()

    def is_member(self, login: str) -> bool:
        if login.lower() in (entry.lower() for entry in self._listed):
            return True
        for team in (entry for entry in self._listed if "/" in entry):
            if answer := self._github.is_in_team(login, team):
                return True
            if answer is None:
                self.unreadable.add(team)
        return False

    def approval_of(self, pull: Pull) -> Approval:
        if not self._listed:
            return Approval(
                False,
                f"The base branch's {names.SETTINGS_FILE} lists no `data_admins`, so nobody can approve.",
            )
        reviews = self._github.every(f"pulls/{pull.number}/reviews")
        latest = {r["user"]["login"]: r for r in reviews if r["user"] and r["state"] in _DECISIVE}
        approvers, remarks = [], []
        for login, review in latest.items():
            who = f"`{login}`"
            if login.lower() == pull.author.lower():
                remarks.append(f"{who} is the author, and cannot approve.")
            elif not self.is_member(login):
                remarks.append(f"{who} is not a data-admin on the base branch.")
            elif review["state"] == "CHANGES_REQUESTED":
                return Approval(False, f"The data-admin {who} has requested changes.")
            elif review["state"] == "DISMISSED":
                remarks.append(f"The review by {who} was dismissed.")
            elif review["commit_id"] != pull.head:
                remarks.append(f"{who} approved an earlier commit, so a fresh approval is needed.")
            else:
                approvers.append(who)
        if self.unreadable:  # one of that team may have requested changes
            return Approval(
                False,
                f"The team `{min(self.unreadable)}` cannot be read. Check its name, and give the secret "
                f"`{TEAM_TOKEN}` a token with the organisation permission `Members: read`.",
            )
        if approvers:
            return Approval(True, f"Approved by {', '.join(approvers)}.")
        admins = ", ".join(f"`{entry}`" for entry in self._listed)
        return Approval(
            False, " ".join([*remarks[:5], f"A data-admin other than the author must approve: {admins}."])
        )
