"""Google groups, through Cloud Identity."""

from inndata.cloud.api import Api, endpoint


def can_find_group(address: str) -> bool:
    """Google gives the same answer for a group that does not exist, and for one that we may not see."""
    response = Api(endpoint("cloudidentity")).call(
        f"look up the group {address}",
        "GET",
        "/v1/groups:lookup",
        [403, 404],
        params={"groupKey.id": address},
    )
    return response.ok
