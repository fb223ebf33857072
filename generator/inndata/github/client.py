"""The one module that talks to GitHub."""

import os
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from inndata.contract.errors import InndataError

TEAM_TOKEN = "INNDATA_TEAM_TOKEN"

_RETRY = Retry(
    total=4,
    status_forcelist=(500, 502, 503, 504),
    allowed_methods=None,  # a comment posted twice is better than none
    backoff_factor=0.5,
    respect_retry_after_header=False,
    raise_on_status=False,
)
_LONGEST_WAIT_SECONDS = 900


class GitHubError(InndataError):
    pass


class Pull(NamedTuple):
    number: int
    author: str
    head: str
    base: str  # the branch's name
    is_open: bool
    is_merged: bool
    is_draft: bool
    is_fork: bool

    @classmethod
    def of(cls, data: Mapping[str, Any]) -> "Pull":
        return cls(
            number=data["number"],
            author=(data["user"] or {}).get("login", ""),
            head=data["head"]["sha"],
            base=data["base"]["ref"],
            is_open=data["state"] == "open",
            is_merged=bool(data.get("merged_at")),
            is_draft=bool(data.get("draft")),
            is_fork=(data["head"]["repo"] or {}).get("id") != data["base"]["repo"]["id"],
        )


def _seconds_to_wait(response: requests.Response) -> float | None:
    """How long GitHub's guide to rate limits says to wait, or None if no limit was hit."""
    if response.status_code not in (403, 429):
        return None
    if "retry-after" in response.headers:
        return float(response.headers["retry-after"])
    if response.headers.get("x-ratelimit-remaining") == "0":
        return max(float(response.headers["x-ratelimit-reset"]) - time.time(), 0) + 1
    return 60 if "rate limit" in response.text else None


class GitHub:
    def __init__(self, repository: str) -> None:
        self.repository = repository
        self.token = os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN", "")
        if not self.token:
            raise InndataError(
                "GITHUB_TOKEN is not set.", "On your own machine: export GITHUB_TOKEN=$(gh auth token)"
            )
        self.git_url = f"{os.environ.get('GITHUB_SERVER_URL', 'https://github.com')}/{repository}.git"
        self._root = os.environ.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        self._session = requests.Session()
        self._session.mount(self._root, HTTPAdapter(max_retries=_RETRY))
        self._session.headers.update(
            {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        )

    def _call(
        self, method: str, path: str, body: object = None, may_be_missing: bool = False, token: str = ""
    ) -> requests.Response:
        """Sends a request, and waits out rate limits. A path with no leading slash lies below the repo."""
        if path.startswith(self._root):
            url = path
        elif path.startswith("/"):
            url = self._root + path
        else:
            url = f"{self._root}/repos/{self.repository}/{path}".rstrip("/")
        headers = {"Authorization": f"Bearer {token or self.token}"}
        for tries_left in (2, 1, 0):
            try:
                response = self._session.request(method, url, json=body, headers=headers, timeout=(10, 60))
            except requests.RequestException as error:
                raise GitHubError(f"GitHub did not answer {method} {url}.", "Try again later.") from error
            if (seconds := _seconds_to_wait(response)) is None:
                break
            if seconds > _LONGEST_WAIT_SECONDS or not tries_left:
                raise GitHubError(
                    "GitHub's rate limit is used up.", f"Try again in {seconds / 60 + 1:.0f} minutes."
                )
            time.sleep(seconds)
        if response.ok or (may_be_missing and response.status_code in (403, 404)):
            return response
        needed = response.headers.get("x-accepted-github-permissions")
        raise GitHubError(
            f"GitHub refused {method} {url}: {response.text[:200]} ({response.status_code}).",
            f"Give the workflow the permission {needed}."
            if needed
            else "Check the token, and the repo's name.",
        )

    def get(self, path: str) -> Any:
        return self._call("GET", path).json()

    def find(self, path: str, token: str = "") -> Any:
        """Like `get`, but None if there is no such thing or we may not see it. GitHub does not say which."""
        response = self._call("GET", path, may_be_missing=True, token=token)
        return response.json() if response.ok else None

    def every(self, path: str) -> Iterator[Any]:
        following: str | None = f"{path}?per_page=100"
        while following:
            response = self._call("GET", following)
            yield from response.json()
            following = response.links.get("next", {}).get("url")

    def pull(self, number: int) -> Pull:
        return Pull.of(self.get(f"pulls/{number}"))

    def can_write(self, login: str) -> bool:
        found = self.find(f"collaborators/{quote(login)}/permission")
        return bool(found) and found["permission"] in ("admin", "write")

    def is_in_team(self, login: str, team: str) -> bool | None:
        """Whether the user is an active member, or None if the team cannot be read."""
        organisation, _, slug = team.lower().partition("/")
        path, token = f"/orgs/{organisation}/teams/{slug}", os.environ.get(TEAM_TOKEN, "")
        if membership := self.find(f"{path}/memberships/{quote(login)}", token):
            return bool(membership["state"] == "active")
        return False if self.find(path, token) else None

    def comment(self, number: int, text: str) -> None:
        self._call("POST", f"issues/{number}/comments", {"body": text})

    def keep_comment(self, number: int, marker: str, text: str) -> None:
        """Updates our comment that begins with the marker, or posts it if there is none."""
        for comment in self.every(f"issues/{number}/comments"):
            if comment["body"].startswith(marker) and (comment["user"] or {}).get("type") == "Bot":
                self._call("PATCH", f"issues/comments/{comment['id']}", {"body": marker + text})
                return
        self.comment(number, marker + text)

    def set_status(self, commit: str, context: str, state: str, description: str, link: str) -> None:
        status = {"context": context, "state": state, "description": description[:140], "target_url": link}
        self._call("POST", f"statuses/{commit}", status)

    def dispatch(self, workflow: str, branch: str, **inputs: str) -> None:
        self._call("POST", f"actions/workflows/{workflow}/dispatches", {"ref": branch, "inputs": inputs})
