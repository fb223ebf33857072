"""Publishing to Pub/Sub."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from inndata.cloud.api import Api, CloudError, credentials, endpoint, explained

_MESSAGES_PER_CALL = 1000  # Google's limit


def publish(project: str, topic: str, messages: Iterable[Mapping[str, str]]) -> None:
    """Publishes messages that have only attributes, and returns once Google has them all."""
    from google.api_core.exceptions import GoogleAPIError
    from google.cloud.pubsub_v1 import PublisherClient, types

    doing = f"publish to the topic {topic} in {project}"
    with explained(doing):
        client = PublisherClient(
            types.BatchSettings(max_messages=_MESSAGES_PER_CALL),
            credentials=None if os.environ.get("PUBSUB_EMULATOR_HOST") else credentials(),
        )
    path, remaining = client.topic_path(project, topic), iter(messages)
    try:
        while batch := list(islice(remaining, 10 * _MESSAGES_PER_CALL)):
            for future in [client.publish(path, b"", **attributes) for attributes in batch]:
                future.result()
    except GoogleAPIError as error:
        raise CloudError(doing, getattr(error, "code", None) or 0, str(error)) from error


def publish_by_rest(topic: str, messages: Sequence[Mapping[str, str]]) -> None:
    """For a processor, which has no memory to spare for gRPC. `topic` is projects/<id>/topics/<name>."""
    api = Api(endpoint("pubsub"))
    for start in range(0, len(messages), _MESSAGES_PER_CALL):
        batch = [{"attributes": attributes} for attributes in messages[start : start + _MESSAGES_PER_CALL]]
        api.call(f"publish to {topic}", "POST", f"/v1/{topic}:publish", json={"messages": batch})
