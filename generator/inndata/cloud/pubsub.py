"""Publishing to Pub/Sub, over its REST API, since a processor has no memory to spare for gRPC."""

import os
from collections.abc import Iterable, Mapping
from itertools import islice

from inndata.cloud.api import Api, endpoint

_MESSAGES_PER_CALL = 1000  # Google's limit


def publish(topic: str, messages: Iterable[Mapping[str, str]]) -> None:
    """Publishes messages that have only attributes. `topic` is projects/<id>/topics/<name>."""
    emulator = os.environ.get("PUBSUB_EMULATOR_HOST")
    api, remaining = Api(endpoint("pubsub"), emulator and f"http://{emulator}"), iter(messages)
    while batch := [{"attributes": attributes} for attributes in islice(remaining, _MESSAGES_PER_CALL)]:
        api.call(f"publish to {topic}", "POST", f"/v1/{topic}:publish", json={"messages": batch})
