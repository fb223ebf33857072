"""Calls to Google renew a refused token and follow a redirect."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from google.auth.credentials import Credentials

from inndata.cloud.api import ACTING_AS, Api
from inndata.cloud.pubsub import publish
from tests.support.pubsub import FakePubSub


class CountingCredentials(Credentials):
    def refresh(self, request):
        self.token = str(int(self.token or 0) + 1)


class RefusesFirstToken(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Bearer 2":
            self.send_response(401)
        elif self.path == "/moved":
            self.send_response(303)
            self.send_header("Location", "/here")
        else:
            self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


def test_a_refused_token_is_renewed_and_a_redirect_is_followed():
    with ThreadingHTTPServer(("127.0.0.1", 0), RefusesFirstToken) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        acting = ACTING_AS.set(CountingCredentials())
        api = Api(f"http://127.0.0.1:{server.server_port}")
        ACTING_AS.reset(acting)
        query = {"name": "æ b/c", "several": [1, 2], "absent": None}
        for _ in range(2):
            answer = api.call("read", "GET", "/here", params=query)
            assert answer.text == "/here?name=%C3%A6+b%2Fc&several=1&several=2"
        assert api.call("read", "GET", "/moved").text == "/here"
        server.shutdown()


def test_more_messages_than_one_request_takes_are_all_published_in_order(monkeypatch):
    topic, messages = "projects/p/topics/t", [{"number": str(number)} for number in range(2001)]
    with FakePubSub(topic) as pubsub:
        monkeypatch.setenv("PUBSUB_EMULATOR_HOST", pubsub.host)
        publish(topic, iter(messages))
    assert [push["message"]["attributes"] for push in pubsub.pushes[topic]] == messages
