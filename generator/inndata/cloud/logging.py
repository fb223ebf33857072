"""Reading a source's entries from Cloud Logging."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from inndata.cloud.api import Api, endpoint
from inndata.contract import limits, names

_MOST_NAMED = 200  # a filter has 20,000 characters at most


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def newest_entries(
    project: str, sources: list[str], since: float, least_severity: str, name: str | None
) -> Iterator[dict[str, Any]]:
    """What the processors logged, and what Cloud Run said of them, such as that memory ran out."""
    cloud_names = [names.source_names(source) for source in sources]
    services = _quoted(f"^({'|'.join(each.service for each in cloud_names)})$")
    jobs = _quoted(f"^({'|'.join(each.job for each in cloud_names)})$")
    if len(sources) > _MOST_NAMED:
        services, jobs = (_quoted(names.SOURCE_NAME_PATTERNS[kind]) for kind in ("service", "job"))
    conditions = [
        'resource.type=("cloud_run_revision" OR "cloud_run_job")',
        f"(resource.labels.service_name=~{services} OR resource.labels.job_name=~{jobs})",
        'NOT log_id("run.googleapis.com/requests")',
        f"timestamp>={_quoted(datetime.fromtimestamp(since, UTC).isoformat())}",
        f"severity>={least_severity}",
        *([f"jsonPayload.object:{_quoted(name)}"] if name else []),
    ]
    request = {
        "resourceNames": [f"projects/{project}"],
        "filter": " AND ".join(conditions),
        "orderBy": "timestamp desc",
        "pageSize": limits.LISTING_PAGE,
    }
    api = Api(endpoint("logging"))
    while True:
        page = api.call(f"read the logs of {project}", "POST", "/v2/entries:list", json=request).json()
        for entry in page.get("entries", ()):
            labels = entry["resource"]["labels"]
            yield {
                "source": labels.get("service_name") or labels.get("job_name"),
                "message": entry.get("textPayload") or entry.get("protoPayload", {}).get("methodName", ""),
                **entry.get("jsonPayload", {}),
                "time": entry["timestamp"],
                "severity": entry.get("severity", "INFO"),
            }
        if not page.get("nextPageToken"):
            return
        request["pageToken"] = page["nextPageToken"]
