"""An object on its way out, whole or in part, streamed."""

import os
from email.utils import formatdate

from aiohttp import web

from inndata.contract.limits import MIB
from inndata.gateway.client_session import RefusedError
from inndata.gateway.folder_store import LocalObject, generation_of


def object_headers(found: LocalObject) -> dict[str, str]:
    hashes = [
        f"{short}={found.properties[key]}"
        for short, key in (("crc32c", "crc32c"), ("md5", "md5Hash"))
        if key in found.properties
    ]
    return {
        "ETag": f'"{found.generation}"',
        "Last-Modified": formatdate(found.created, usegmt=True),
        "x-goog-generation": str(found.generation),
        "x-goog-metageneration": "1",
        "x-goog-stored-content-encoding": "identity",
        "x-goog-stored-content-length": str(found.size),
        **({"x-goog-hash": ",".join(hashes)} if hashes else {}),
    }


async def download(request: web.BaseRequest, found: LocalObject) -> web.StreamResponse:
    start, stop, _ = request.http_range.indices(found.size)
    response = web.StreamResponse(headers=object_headers(found))
    if "Range" in request.headers:
        if start >= found.size:
            raise RefusedError(416, "Request range not satisfiable")
        response.set_status(206)
        response.headers["Content-Range"] = f"bytes {start}-{stop - 1}/{found.size}"
    response.content_type = found.properties.get("contentType", "application/octet-stream")
    response.content_length = left = stop - start
    with open(found.path, "rb") as stream:
        if generation_of(os.fstat(stream.fileno())) != found.generation:
            raise RefusedError(503, "The object changed just now.")
        await response.prepare(request)
        stream.seek(start)
        while left and request.method != "HEAD":
            if not (chunk := stream.read(min(left, MIB))):
                response.force_close()  # somebody has cut the file short, and the client must notice
                break
            await response.write(chunk)
            left -= len(chunk)
    return response
