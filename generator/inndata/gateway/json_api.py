"""The JSON API, which gcsfs, pyarrow, google-cloud-storage and the runtime speak."""

import json
import re
from asyncio import to_thread
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from aiohttp import StreamReader, web

from inndata.contract import limits
from inndata.gateway.client_session import ClientSession, NotServedError, RefusedError
from inndata.gateway.downloads import download
from inndata.gateway.uploads import settable
from inndata.storage.store import StoredObject

BUCKETS_PATH = "storage/v1/b"
PATH = re.compile(r"(upload/|download/)?storage/v1/b/([^/]+)(/o)?/?(.*)")
_ACTION = re.compile(r"(.+)/(?:compose|(copyTo|rewriteTo)/b/([^/]+)/o/(.+)|(moveTo)/o/(.+))")


async def answer(session: ClientSession, request: web.BaseRequest, path: re.Match[str]) -> web.StreamResponse:
    kind, bucket, objects, rest = path.groups()
    method, query, name = request.method, request.query, unquote(rest)
    if kind == "upload/":
        return await (_continue_upload if "upload_id" in query else _upload)(session, request, bucket)
    if method == "GET" and not rest:
        if objects and "true" in (query.get("versions", "").lower(), query.get("softDeleted", "").lower()):
            session.require("objects.list", bucket, query.get("prefix", ""))
            if session.can_forward:
                raise NotServedError(400, "Only Cloud Storage lists earlier generations.")
        if objects:
            return web.json_response(await to_thread(_listing, session, bucket, query))
        if session.can_forward:
            raise NotServedError(400, "Only Cloud Storage describes its buckets.")
        session.require("buckets.get", bucket, "")
        return web.json_response(
            {"kind": "storage#bucket", "id": bucket, "name": bucket, "metageneration": "1"}
        )
    if objects and method == "GET":
        found = await to_thread(session.get, bucket, name, query)
        if query.get("alt") == "media":
            return await download(session, request, bucket, found)
        return _reply(session, bucket, found)
    if objects and method == "DELETE":
        await to_thread(session.delete, bucket, name, query)
        return web.Response(status=204)
    if objects and method == "PATCH":
        changes = await request.json()
        return _reply(session, bucket, await to_thread(_patch, session, bucket, name, changes, query))
    if objects and method == "POST" and (action := _ACTION.fullmatch(rest)):
        body = json.loads(await request.read() or "{}") or {}
        return web.json_response(await to_thread(_copy, session, bucket, action, body, query))
    raise NotServedError(403, "Forbidden: a source may only read and write objects.")


def buckets_named(path: re.Match[str]) -> list[str]:
    """The bucket that a request is about, and the one that it copies to."""
    action = _ACTION.fullmatch(path[4])
    return [path[2], action[3]] if action and action[3] else [path[2]]


def _resource(session: ClientSession, bucket: str, found: StoredObject) -> dict[str, Any]:
    link = f"storage/v1/b/{bucket}/o/{quote(found.name, safe='')}"
    moment = datetime.fromtimestamp(found.created, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
    return {
        "kind": "storage#object",
        "id": f"{bucket}/{found.name}/{found.generation}",
        "bucket": bucket,
        "name": found.name,
        "generation": str(found.generation),
        "metageneration": "1",
        "etag": str(found.generation),
        "size": str(found.size),
        "storageClass": "STANDARD",
        "contentType": "application/octet-stream",
        "timeCreated": moment,
        "updated": moment,
        "mediaLink": f"{session.url}/download/{link}?generation={found.generation}&alt=media",
        **{key: value for key, value in found.properties.items() if value},
    }


def _reply(session: ClientSession, bucket: str, found: StoredObject) -> web.Response:
    return web.json_response(_resource(session, bucket, found))


def _listing(session: ClientSession, bucket: str, query: Mapping[str, str]) -> dict[str, Any]:
    prefix, delimiter, after = (query.get(key, "") for key in ("prefix", "delimiter", "pageToken"))
    size = int(query.get("maxResults") or limits.LISTING_PAGE)
    start, end = query.get("startOffset", ""), query.get("endOffset")
    page, last = session.page(bucket, prefix, delimiter, after, size, start)
    if end and last and last >= end:
        last = None
    page = [entry for entry in page if start <= entry[0] and (not end or entry[0] < end)]
    if glob := query.get("matchGlob"):
        page = [entry for entry in page if _matches_glob(glob, entry[0])]
    items = [_resource(session, bucket, found) for _, found in page if found]
    if fields := re.search(r"items\(([\w,]+)\)", query.get("fields", "")):
        wanted = fields[1].split(",")
        items = [{key: item[key] for key in wanted if key in item} for item in items]
    listing = {
        "kind": "storage#objects",
        "items": items,
        "prefixes": [name for name, found in page if not found],
        "nextPageToken": last,
    }
    return {key: value for key, value in listing.items() if value}


def _matches_glob(glob: str, name: str) -> bool:
    wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}

    def translate(found: re.Match[str]) -> str:
        part = found[0]
        if len(part) > 1 and part[0] == "[":
            return part.replace("[!", "[^")
        in_braces = glob.count("{", 0, found.start()) > glob.count("}", 0, found.start())
        return "|" if part == "," and in_braces else wildcards.get(part) or re.escape(part)

    return bool(re.fullmatch(re.sub(r"\*\*/|\*\*|\[[^\]]+\]|.", translate, glob), name))


def _patch(
    session: ClientSession, bucket: str, name: str, changes: Mapping[str, Any], query: Mapping[str, str]
) -> StoredObject:
    session.require("objects.update", bucket, name)
    found = session.get(bucket, name, query)
    metadata = {**found.metadata, **(changes.get("metadata") or {})}
    kept = {key: value for key, value in metadata.items() if value is not None}
    return session.buckets.update(
        bucket, found, settable({**found.properties, **changes}) | {"metadata": kept}
    )


def _copy(
    session: ClientSession, bucket: str, action: re.Match[str], body: dict[str, Any], query: Mapping[str, str]
) -> dict[str, Any]:
    name, verb = unquote(action[1]), action[2] or action[5]
    if verb is None:
        if len(body["sourceObjects"]) > limits.COMPOSED_PARTS:
            raise RefusedError(400, f"At most {limits.COMPOSED_PARTS} objects can be composed at once.")
        parts = [(bucket, session.get(bucket, part["name"], {})) for part in body["sourceObjects"]]
        return _resource(
            session, bucket, session.join(parts, bucket, name, body.get("destination", {}), query)
        )
    original = session.get(bucket, name, {"generation": query.get("sourceGeneration", "")})
    if verb == "moveTo":
        session.require("objects.delete", bucket, name)
    target_bucket, target = action[3] or bucket, unquote(action[4] or action[6])
    copy = session.join([(bucket, original)], target_bucket, target, {**original.properties, **body}, query)
    if verb == "moveTo" and target != name:
        session.delete(bucket, name, {})
    resource = _resource(session, target_bucket, copy)
    if verb != "rewriteTo":
        return resource
    return {
        "done": True,
        "resource": resource,
        "totalBytesRewritten": str(copy.size),
        "objectSize": str(copy.size),
    }


async def _upload(session: ClientSession, request: web.BaseRequest, bucket: str) -> web.Response:
    query, kind = request.query, request.query.get("uploadType")
    content: AsyncIterator[bytes] = request.content.iter_any()
    if kind == "multipart":
        properties, content = await _split_multipart(request.headers["Content-Type"], request.content)
    elif kind == "resumable":
        described = json.loads(await request.read() or "{}")
        properties = {"contentType": request.headers.get("X-Upload-Content-Type"), **described}
    else:
        properties = {"contentType": request.headers.get("Content-Type")}
    properties.setdefault("contentEncoding", query.get("contentEncoding"))
    upload = session.begin(bucket, query.get("name") or properties.get("name", ""), properties, query)
    if kind == "resumable":
        location = f"{session.url}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={upload.id}"
        return web.Response(headers={"Location": location})
    try:
        await upload.pieces.append(content)
        return _reply(session, bucket, await to_thread(session.commit, upload))
    finally:
        session.uploads.pop(upload.id, None)  # after an error, the client starts over


async def _split_multipart(
    content_type: str, body: StreamReader
) -> tuple[dict[str, Any], AsyncIterator[bytes]]:
    """Splits a multipart upload into the object's properties and a stream of its content.

    gcsfs ends these lines with LF alone, which MIME parsers refuse or misread.
    """
    boundary = b"--" + content_type.partition("boundary=")[2].strip('"').encode()
    await body.readuntil(boundary)
    newline = await body.readline()
    first = (await body.readuntil(newline + boundary)).removesuffix(newline + boundary)
    headers = await body.readuntil(newline * 2)
    declared_type = re.search(rb"(?i)content-type: *(\S+)", headers)
    properties = json.loads(first.partition(newline * 2)[2])

    async def content() -> AsyncIterator[bytes]:
        tail, tail_bytes = b"", len(boundary) + 16  # room for the last boundary and its line ends
        async for chunk in body.iter_any():
            tail += chunk
            yield tail[:-tail_bytes]
            tail = tail[-tail_bytes:]
        yield tail[: tail.rindex(newline + boundary)]

    return {"contentType": declared_type[1].decode() if declared_type else None, **properties}, content()


async def _continue_upload(session: ClientSession, request: web.BaseRequest, bucket: str) -> web.Response:
    upload = session.upload(request.query["upload_id"])
    pieces = upload.pieces
    if request.method == "DELETE":
        del session.uploads[upload.id]
        return web.Response(status=499)
    span, _, total = request.headers.get("Content-Range", "bytes 0-/").removeprefix("bytes ").partition("/")
    if span != "*":
        if (start := int(span.partition("-")[0])) > pieces.size:
            raise RefusedError(400, "A chunk of the upload is missing.")
        await pieces.append(request.content.iter_any(), skip=pieces.size - start)
    if total in ("", str(pieces.size)):
        return _reply(session, bucket, await to_thread(session.commit, upload))
    return web.Response(status=308, headers={"Range": f"bytes=0-{pieces.size - 1}"} if pieces.size else {})
