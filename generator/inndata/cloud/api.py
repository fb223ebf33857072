"""Calls to Google's REST APIs: credentials and retries."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from inndata.cloud.errors import CloudError as CloudError

# For a private endpoint, or a stand-in. `{api}` is replaced by `storage`, `run` and so on.
ENDPOINT_VARIABLE = "INNDATA_GOOGLE_ENDPOINT"
SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
ACTING_AS: ContextVar[Any] = ContextVar("credentials", default=None)

_RETRY = Retry(
    total=8,
    connect=3,
    status_forcelist=(408, 429, 500, 502, 503, 504),
    allowed_methods=None,  # each of our writes has a precondition, or is harmless when repeated
    backoff_factor=0.1,
    backoff_jitter=0.1,
    raise_on_status=False,
)
_TIMEOUT_SECONDS = (10, 60)
_KEPT_CONNECTIONS = 128  # `status` lists the 16 shards of 8 ledgers at once
_LONGEST_OPERATION_SECONDS = 900


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turns a failure to log in or to connect into a CloudError."""
    try:
        yield
    except requests.RequestException as error:
        raise CloudError(doing, 0, f"Google did not answer ({type(error).__name__})") from error
    except Exception as error:
        from google.auth.exceptions import GoogleAuthError

        if isinstance(error, GoogleAuthError):
            raise CloudError(doing, 401, "no working Google credentials were found") from error
        raise


@cache
def _default_credentials() -> Any:
    import google.auth

    return google.auth.default(scopes=SCOPES)[0]


def credentials() -> Any:
    if acting_as := ACTING_AS.get():
        return acting_as
    if token := os.environ.get("GOOGLE_OAUTH_ACCESS_TOKEN"):  # Terraform too prefers this to gcloud's log-in
        from google.oauth2.credentials import Credentials

        return Credentials(token)
    return _default_credentials()


def access_token() -> str:
    from google.auth.transport.requests import Request

    with explained("log in to Google"):
        if not credentials().valid:
            credentials().refresh(Request())
        return str(credentials().token)


def logged_in_account() -> str:
    """The address of the Google account. It is empty if the log-in's scopes do not give it away."""
    if os.environ.get("STORAGE_EMULATOR_HOST") and ENDPOINT_VARIABLE not in os.environ:
        return ""  # an emulator needs no log-in
    api = Api(endpoint("oauth2", "https://www.googleapis.com"))
    response = api.call("find out who you are", "GET", "/oauth2/v2/userinfo", [401, 403])
    return str(response.json().get("email", "")) if response.ok else ""


def endpoint(api: str, usual: str = "https://{api}.googleapis.com") -> str:
    return os.environ.get(ENDPOINT_VARIABLE, usual).replace("{api}", api).rstrip("/")


class Api:
    def __init__(self, root: str, emulator: str | None = None, retries: bool = True) -> None:
        """If `emulator` is given, calls go there in place of `root`, and carry no credentials."""
        self.root = (emulator or root).rstrip("/")
        self._session: requests.Session
        if emulator:
            self._session = requests.Session()
            self._session.trust_env = False
        else:
            from google.auth.transport.requests import AuthorizedSession

            with explained("log in to Google"):
                self._session = AuthorizedSession(credentials())
        adapter = HTTPAdapter(max_retries=_RETRY if retries else 0, pool_maxsize=_KEPT_CONNECTIONS)
        self._session.mount(f"{self.root}/", adapter)

    def call(
        self, doing: str, method: str, path: str, expect: Collection[int] = (), **options: Any
    ) -> requests.Response:
        """Sends a request, and raises CloudError on a failure whose status is not in `expect`.

        `doing` completes the error's sentence "Could not ...".
        """
        with explained(doing):
            response = self._session.request(method, self.root + path, timeout=_TIMEOUT_SECONDS, **options)
        if response.ok or response.status_code in expect:
            return response
        try:
            cause = response.json()["error"]["message"]
        except (ValueError, LookupError, TypeError):
            cause = response.text[:300]
        raise CloudError(doing, response.status_code, f"{cause} ({response.status_code})")

    def items(self, doing: str, path: str, key: str, **query: str) -> Iterator[Any]:
        """Yields the items of a listing, which each of its pages has under `key`."""
        while True:
            page = self.call(doing, "GET", path, params=query).json()
            yield from page.get(key, ())
            if not page.get("nextPageToken"):
                return
            query["pageToken"] = page["nextPageToken"]

    def wait(self, doing: str, version: str, operation: dict[str, Any]) -> None:
        """Waits for the end of a long-running operation."""
        end = time.monotonic() + _LONGEST_OPERATION_SECONDS
        while not operation.get("done"):
            if time.monotonic() > end:
                raise CloudError(doing, 0, "Google has not finished in a quarter of an hour")
            time.sleep(2)
            operation = self.call(doing, "GET", f"/{version}/{operation['name']}").json()
        if "error" in operation:
            raise CloudError(doing, 400, operation["error"].get("message", ""))
