"""Logs a workflow in to an environment's project, through Workload Identity Federation."""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from inndata.cloud.api import ACTING_AS, SCOPES, CloudError, access_token, endpoint
from inndata.contract import names
from inndata.contract.errors import InndataError
from inndata.repo.model import Environment

_FOR_TERRAFORM = "GOOGLE_APPLICATION_CREDENTIALS"


class LoginError(InndataError):
    pass


def _account(environment: Environment, job: str) -> dict[str, object]:
    if "ACTIONS_ID_TOKEN_REQUEST_URL" not in os.environ:
        raise LoginError(
            "This workflow cannot log in to Google.", "Give it the permission `id-token: write`."
        )
    provider = (
        f"//iam.googleapis.com/projects/{environment.project_number}/locations/global"
        f"/workloadIdentityPools/{names.FEDERATION['pool']}/providers/{names.FEDERATION['provider']}"
    )
    email = f"{names.ACCOUNTS[job]}@{environment.project_id}.iam.gserviceaccount.com"
    audience = quote(f"https:{provider}", safe="")
    impersonation = f"/v1/projects/-/serviceAccounts/{email}:generateAccessToken"
    return {
        "type": "external_account",
        "audience": provider,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{endpoint('sts')}/v1/token",
        "service_account_impersonation_url": endpoint("iamcredentials") + impersonation,
        "credential_source": {
            "url": f"{os.environ['ACTIONS_ID_TOKEN_REQUEST_URL']}&audience={audience}",
            "headers": {"Authorization": f"Bearer {os.environ['ACTIONS_ID_TOKEN_REQUEST_TOKEN']}"},
            "format": {"type": "json", "subject_token_field_name": "value"},
        },
    }


class Logins:
    """Keeps each project's credentials, so that a job logs in to it only once."""

    def __init__(self, job: str) -> None:
        self._job = job
        self._credentials: dict[str, object] = {}

    @contextmanager
    def to(self, environment: Environment) -> Iterator[None]:
        """Logs in our own calls and Terraform's. `environment` must come from the default branch."""
        from google.auth.identity_pool import Credentials

        account = _account(environment, self._job)
        if environment.name not in self._credentials:
            self._credentials[environment.name] = Credentials.from_info(account, scopes=SCOPES)
        before = ACTING_AS.set(self._credentials[environment.name])
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "account.json")
            file.write_text(json.dumps(account))
            os.environ[_FOR_TERRAFORM] = str(file)
            try:
                _require_token(environment)
                yield
            finally:
                del os.environ[_FOR_TERRAFORM]
                ACTING_AS.reset(before)


def _require_token(environment: Environment) -> None:
    try:
        access_token()
    except CloudError as error:
        raise LoginError(
            f"Google did not let this workflow in to {environment.project_id}.",
            f"Check `github` in {names.SETTINGS_FILE}, and run `generate bootstrap` for it. If that needs "
            f"a pull request to be merged first, a data-admin runs {names.WORKFLOWS['apply']} with `waive`.",
        ) from error
