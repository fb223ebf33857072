"""Requests that are none of the transaction's business go on to Cloud Storage as they are, streamed."""

import asyncio
from collections.abc import Iterator

from aiohttp import web

from inndata.contract.limits import MIB
from inndata.gateway.downloads import stream
from inndata.storage.cloud_storage import CloudStorage

# These describe one connection, or are the client's credentials, which ours replace.
_LEFT_OUT = {"host", "authorization", "connection", "keep-alive", "transfer-encoding", "content-length"}


class _Body:
    """A request's body, for a thread to read while the event loop receives it."""

    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self._loop = asyncio.get_running_loop()
        self.len = request.content_length or 0  # `requests` looks for this name

    def __iter__(self) -> Iterator[bytes]:
        content = self._request.content
        while chunk := asyncio.run_coroutine_threadsafe(content.readany(), self._loop).result():
            yield chunk


async def forward(
    storage: CloudStorage, request: web.BaseRequest, path: str, gateway_url: str
) -> web.StreamResponse:
    """`path` is what follows the gateway's address, with the query."""
    headers = {key: value for key, value in request.headers.items() if key.lower() not in _LEFT_OUT}
    describes_objects = "storage/v1/" in path and request.query.get("alt") != "media"
    if describes_objects or "Accept-Encoding" not in request.headers:
        headers = {key: value for key, value in headers.items() if key.lower() != "accept-encoding"}
        headers["Accept-Encoding"] = "identity"
    body = _Body(request) if request.body_exists else None
    answer = await asyncio.to_thread(storage.send_once, request.method, f"/{path}", headers, body)
    with answer:
        # The client has no credentials, so each link in the answer must lead back here.
        headers = {
            key: value.replace(storage.root, gateway_url)
            for key, value in answer.headers.items()
            if key.lower() not in _LEFT_OUT
        }
        if describes_objects:
            content = await asyncio.to_thread(lambda: answer.content)
            content = content.replace(storage.root.encode(), gateway_url.encode())
            return web.Response(status=answer.status_code, headers=headers, body=content)
        response = web.StreamResponse(status=answer.status_code, headers=headers)
        if length := answer.headers.get("Content-Length"):
            response.content_length = int(length)
        return await stream(request, response, storage.stored_bytes(answer, MIB))
