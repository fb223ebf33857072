"""The message that says a file is to be processed."""

import base64
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

_NEW_FILE = "OBJECT_FINALIZE"
_AGAIN = "DAPLA-REPUBLISH"


class Event(NamedTuple):
    bucket: str
    name: str
    generation: int | None = None  # None means the live one
    request: str = ""  # identifies a wish to run the file again, done or not; each is granted once
    size: int | None = None
    checksum: str = ""

    def attributes(self) -> dict[str, str]:
        """As a Pub/Sub message."""
        values = {
            "eventType": _AGAIN if self.request else _NEW_FILE,
            "bucketId": self.bucket,
            "objectId": self.name,
            "objectGeneration": str(self.generation or ""),
            "request": self.request,
        }
        return {key: value for key, value in values.items() if value}


def pushed_event(push: Mapping[str, Any]) -> Event | None:
    """None for other kinds of event. Raises LookupError, TypeError or ValueError if it is no event."""
    message = push["message"]
    attributes = message["attributes"]
    kind = attributes["eventType"]
    if kind not in (_NEW_FILE, _AGAIN):
        return None
    # The name is taken from the attributes: in a re-trigger's body it has the bucket in front.
    facts = dict(json.loads(base64.b64decode(message.get("data", "")) or "{}"))
    return Event(
        bucket=str(attributes["bucketId"]),
        name=str(attributes["objectId"]),
        generation=int(attributes.get("objectGeneration", 0)) or None,
        request=(attributes.get("request") or message["messageId"]) if kind == _AGAIN else "",
        size=int(facts["size"]) if "size" in facts else None,
        checksum=facts.get("crc32c", ""),
    )
