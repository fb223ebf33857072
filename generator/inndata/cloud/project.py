"""What a project needs before Terraform can run in it."""

from inndata.cloud.api import Api, endpoint
from inndata.contract.errors import InndataError

_APIS = ["cloudresourcemanager", "iam", "serviceusage", "storage"]


def prepare_project(project: str) -> None:
    api, doing = Api(endpoint("serviceusage")), f"turn on Google's APIs in {project}"
    wanted = {"serviceIds": [f"{name}.googleapis.com" for name in _APIS]}
    api.wait(
        doing,
        "v1",
        api.call(doing, "POST", f"/v1/projects/{project}/services:batchEnable", json=wanted).json(),
    )
    # The agent that sends a bucket's notifications exists only once it has been asked for.
    Api(endpoint("storage")).call(
        f"look up {project}'s storage agent", "GET", f"/storage/v1/projects/{project}/serviceAccount"
    )


def ensure_bucket(name: str, project: str, project_number: str, region: str) -> None:
    """Creates a private, versioned bucket, unless the project has it already."""
    api = Api(endpoint("storage"))
    found = api.call(f"look up gs://{name}", "GET", f"/storage/v1/b/{name}", [403, 404])
    if found.status_code == 403 or (found.ok and found.json()["projectNumber"] != project_number):
        raise InndataError(
            f"gs://{name} exists, but you cannot see it in the project numbered {project_number}.",
            "Check `project_number`. Bucket names are shared by all, so choose another under `buckets`.",
        )
    if not found.ok:
        bucket = {
            "name": name,
            "location": region,
            "versioning": {"enabled": True},
            "iamConfiguration": {
                "uniformBucketLevelAccess": {"enabled": True},
                "publicAccessPrevention": "enforced",
            },
        }
        api.call(f"create gs://{name}", "POST", "/storage/v1/b", params={"project": project}, json=bucket)
