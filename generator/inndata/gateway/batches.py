"""A batch of JSON API calls. Each is sent to the gateway by itself, so that its changes are held back too."""

import re
import uuid
from email import message_from_bytes

import aiohttp
from aiohttp import web
from yarl import URL

from inndata.gateway.refusals import RefusedError

PATH = "batch/storage/v1"
_CALL = re.compile(r"(\w+) \S*?(/storage/v1/\S+)[^\n]*\n((?:[^\r\n]+\r?\n)*)\s*(.*)", re.DOTALL)
_OPTION_HEADER = re.compile(r"^((?:if|x)-[\w-]+): *([^\r\n]*)", re.IGNORECASE | re.MULTILINE)


async def answer(request: web.BaseRequest, gateway_url: str) -> web.Response:
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    boundary, parts = uuid.uuid4().hex, []
    async with aiohttp.ClientSession(headers={"Content-Type": "application/json"}) as client:
        for part in message_from_bytes(head + await request.read()).walk():
            if part.is_multipart():
                continue
            if (call := _CALL.match(str(part.get_payload()).lstrip())) is None:
                raise RefusedError(400, "A batch may hold only calls to Cloud Storage's JSON API.")
            method, path, head_of_call, body = call.groups()
            url, options = URL(gateway_url + path, encoded=True), _OPTION_HEADER.findall(head_of_call)
            async with client.request(method, url, headers=options, data=body) as reply:
                parts.append(
                    f"--{boundary}\r\nContent-Type: application/http\r\n"
                    f"Content-ID: <response-{part.get('Content-ID', '').strip('<>')}>\r\n\r\n"
                    f"HTTP/1.1 {reply.status} {reply.reason}\r\nContent-Type: application/json\r\n\r\n"
                    f"{await reply.text()}\r\n"
                )
    headers = {"Content-Type": f"multipart/mixed; boundary={boundary}"}
    return web.Response(body="".join([*parts, f"--{boundary}--\r\n"]).encode(), headers=headers)
