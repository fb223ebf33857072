"""Pub/Sub's publishing as its emulator serves it, and the pushes that it would make."""

import base64
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.pubsub_v1.types import PublishRequest, PublishResponse

from tests.support.google_discovery import checked_method


def push_body(attributes, data=b""):
    message = {
        "attributes": attributes,
        "data": base64.b64encode(data).decode(),
        "messageId": uuid.uuid4().hex,
    }
    return {"message": message, "subscription": "projects/p/subscriptions/s"}


def notification(bucket, item):
    """As Cloud Storage announces a new object."""
    attributes = {
        "eventType": "OBJECT_FINALIZE",
        "payloadFormat": "JSON_API_V1",
        "bucketId": bucket,
        "objectId": item.name,
        "objectGeneration": str(item.generation),
    }
    facts = {"name": item.name, "bucket": bucket, "size": str(item.size), "crc32c": item.checksum}
    return push_body(attributes, json.dumps(facts).encode())


class FakePubSub:
    def __init__(self, *topics):
        self.pushes = {topic: [] for topic in topics}
        publish = self._publish

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status, answer = publish(self.path, body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @contextmanager
    def over_grpc(self):
        """Gives a second address, for Google's own client."""

        def publish(request, _context):
            messages = [{"attributes": dict(message.attributes)} for message in request.messages]
            _, answer = self._publish(f"/v1/{request.topic}:publish", {"messages": messages})
            return PublishResponse(message_ids=answer["messageIds"])

        method = grpc.unary_unary_rpc_method_handler(
            publish, PublishRequest.deserialize, PublishResponse.serialize
        )
        handler = grpc.method_handlers_generic_handler("google.pubsub.v1.Publisher", {"Publish": method})
        server = grpc.server(ThreadPoolExecutor(2), [handler])
        host = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
        server.start()
        try:
            yield host
        finally:
            server.stop(0)

    def _publish(self, path, body):
        checked_method("pubsub", "POST", path[1:], {}, body)
        topic = path.removeprefix("/v1/").removesuffix(":publish")
        if topic not in self.pushes:
            return 404, {"error": {"message": "Resource not found"}}
        if not 0 < len(body["messages"]) <= 1000:
            return 400, {"error": {"message": "A request has from 1 to 1000 messages"}}
        bodies = [push_body(message["attributes"]) for message in body["messages"]]
        self.pushes[topic] += bodies
        return 200, {"messageIds": [body["message"]["messageId"] for body in bodies]}
