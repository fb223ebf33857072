"""An object on its way out, whole or in part, streamed."""

import asyncio
from collections.abc import Iterator
from email.utils import formatdate

from aiohttp import web

from inndata.contract.errors import InndataError
from inndata.contract.limits import MIB
from inndata.contract.unpacking import unpacked_blocks
from inndata.gateway.client_session import ClientSession
from inndata.gateway.conditions import hash_header
from inndata.gateway.gzip_encoding import is_encoded
from inndata.gateway.refusals import RefusedError
from inndata.storage.store import StoredObject


def object_headers(found: StoredObject) -> dict[str, str]:
    return {
        "ETag": f'"{found.generation}"',
        "Last-Modified": formatdate(found.created, usegmt=True),
        "x-goog-generation": str(found.generation),
        "x-goog-metageneration": str(found.metageneration),
        "x-goog-stored-content-encoding": found.properties.get("contentEncoding", "identity"),
        "x-goog-stored-content-length": str(found.size),
        **hash_header(found.properties),
    }


async def download(
    session: ClientSession, request: web.BaseRequest, bucket: str, found: StoredObject
) -> web.StreamResponse:
    response = web.StreamResponse(headers=object_headers(found))
    response.headers["Content-Type"] = found.properties.get("contentType") or "application/octet-stream"
    if is_encoded(found) and "gzip" not in request.headers.get("Accept-Encoding", ""):
        # As Cloud Storage does: unpacked, with no length, and whole whatever range was asked for.
        stored = session.buckets.chunks(bucket, found, 0, found.size)
        return await _send(request, response, unpacked_blocks(stored, "The object", MIB))
    if is_encoded(found):
        response.headers["Content-Encoding"] = "gzip"
    start, stop, _ = request.http_range.indices(found.size)
    if "Range" in request.headers:
        if start >= found.size:
            raise RefusedError(416, "Request range not satisfiable")
        response.set_status(206)
        response.headers["Content-Range"] = f"bytes {start}-{stop - 1}/{found.size}"
    response.content_length = stop - start
    return await _send(request, response, session.buckets.chunks(bucket, found, start, stop))


async def _send(
    request: web.BaseRequest, response: web.StreamResponse, chunks: Iterator[bytes]
) -> web.StreamResponse:
    if request.method == "HEAD":
        await response.prepare(request)
        return response
    return await stream(request, response, chunks)


async def stream(
    request: web.BaseRequest, response: web.StreamResponse, chunks: Iterator[bytes]
) -> web.StreamResponse:
    """Sends the chunks. The first is fetched before the headers go, so that its error can be the answer."""
    chunk = await asyncio.to_thread(next, chunks, b"")
    await response.prepare(request)
    sent = 0
    try:
        while chunk:
            await response.write(chunk)
            sent += len(chunk)
            chunk = b"" if sent == response.content_length else await asyncio.to_thread(next, chunks, b"")
    except (InndataError, OSError):
        if request.transport:
            request.transport.abort()  # the client must notice that the rest is missing
    return response
