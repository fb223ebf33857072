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
from inndata.gateway.client_session import ClientSession
from inndata.gateway.conditions import (
    Conditions,
    conditions_of,
    declared_checksums,
    source_conditions,
)
from inndata.gateway.downloads import download
from inndata.gateway.refusals import (
    STORAGE_CLASS,
    NotServedError,
    RefusedError,
    check_json_request,
    refuse_any,
)
from inndata.gateway.uploads import settable
from inndata.storage.store import CHECKSUMS, StoredObject

BUCKETS_PATH = "storage/v1/b"
PATH = re.compile(r"(upload/|download/)?storage/v1/b/([^/]+)(/o)?/?(.*)")
_ACTION = re.compile(r"(.+)/(?:compose|(copyTo|rewriteTo)/b/([^/]+)/o/(.+)|(moveTo)/o/(.+))")
_METHODS_BY_VERB = {"GET": "objects.get", "DELETE": "objects.delete", "PATCH": "objects.patch"}


def _method_of(request: web.BaseRequest, path: re.Match[str]) -> str:
    """The method's name in Google's discovery document."""
    kind, _, objects, rest = path.groups()
    if kind == "upload/":
        return "objects.insert"
    if request.method == "GET" and not rest:
        return "objects.list" if objects else "buckets.get"
    if objects and request.method in _METHODS_BY_VERB:
        return _METHODS_BY_VERB[request.method]
    if objects and request.method == "POST" and (action := _ACTION.fullmatch(rest)):
        return f"objects.{(action[2] or action[5] or 'compose').removesuffix('To')}"
    raise NotServedError(403, "Forbidden: a source may only read and write objects.")


def _require_live_objects(session: ClientSession, bucket: str, name: str, query: Mapping[str, str]) -> None:
    """A folder keeps no earlier generations, so there a listing of them all is that of the live ones."""
    if query.get("softDeleted", "").lower() == "true" or (
        query.get("versions", "").lower() == "true" and session.can_forward
    ):
        session.require("objects.get" if name else "objects.list", bucket, name or query.get("prefix", ""))
        raise NotServedError(400, "Only Cloud Storage has earlier generations and deleted objects.")


async def answer(session: ClientSession, request: web.BaseRequest, path: re.Match[str]) -> web.StreamResponse:
    bucket, name, query = path[2], unquote(path[4]), request.query
    method, conditions = _method_of(request, path), conditions_of(request)
    if method == "buckets.get" and session.can_forward:
        raise NotServedError(400, "Only Cloud Storage describes its buckets.")
    _require_live_objects(session, bucket, name, query)
    check_json_request(request, method)
    match method:
        case "buckets.get":
            session.require("buckets.get", bucket, "")
            return web.json_response(
                {"kind": "storage#bucket", "id": bucket, "name": bucket, "metageneration": "1"}
            )
        case "objects.insert":
            return await (_continue_upload if "upload_id" in query else _upload)(session, request, bucket)
        case "objects.list":
            return web.json_response(await to_thread(_listing, session, bucket, query))
        case "objects.get":
            found = await to_thread(session.get, bucket, name, conditions)
            if query.get("alt") == "media":
                return await download(session, request, bucket, found)
            return _reply(session, bucket, found)
        case "objects.delete":
            await to_thread(session.delete, bucket, name, conditions)
            return web.Response(status=204)
    body = json.loads(await request.read() or "{}") or {}
    if method == "objects.patch":
        return _reply(session, bucket, await to_thread(session.update, bucket, name, body, conditions))
    action = _ACTION.fullmatch(path[4])
    assert action
    if method == "objects.compose":
        composed = await to_thread(_compose, session, bucket, unquote(action[1]), body, conditions)
        return _reply(session, bucket, composed)
    return web.json_response(await to_thread(_copy, session, bucket, action, body, request))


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
        "metageneration": str(found.metageneration),
        "etag": str(found.generation),
        "size": str(found.size),
        "storageClass": STORAGE_CLASS,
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
    objects = [found for _, found in page]
    if query.get("includeTrailingDelimiter", "").lower() == "true":  # pyarrow finds folders by their markers
        objects = [found or session.buckets.find(bucket, name) for name, found in page]
    items = [_resource(session, bucket, found) for found in objects if found]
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


def _asked_properties(body: Mapping[str, Any]) -> dict[str, Any]:
    """A client may send back the description that it got of the target, with the old content's checksums."""
    return {key: value for key, value in body.items() if not (key in CHECKSUMS and "generation" in body)}


def _compose(
    session: ClientSession, bucket: str, name: str, body: dict[str, Any], conditions: Conditions
) -> StoredObject:
    refuse_any(key for key in body.keys() - {"kind", "sourceObjects", "destination"} if body[key])
    if len(body["sourceObjects"]) > limits.COMPOSED_PARTS:
        raise RefusedError(400, f"At most {limits.COMPOSED_PARTS} objects can be composed at once.")
    parts = []
    for part in body["sourceObjects"]:
        of_part = {"generation": part.get("generation"), **(part.get("objectPreconditions") or {})}
        given = {key: str(value) for key, value in of_part.items() if value is not None}
        parts.append((bucket, session.get(bucket, part["name"], given)))
    return session.join(parts, bucket, name, _asked_properties(body.get("destination") or {}), conditions)


def _copy(
    session: ClientSession, bucket: str, action: re.Match[str], body: dict[str, Any], request: web.BaseRequest
) -> dict[str, Any]:
    name, verb = unquote(action[1]), action[2] or action[5]
    original = session.get(bucket, name, source_conditions(request.query))
    if verb == "moveTo":
        session.require("objects.delete", bucket, name)
    target_bucket, target = action[3] or bucket, unquote(action[4] or action[6])
    properties = settable(original.properties) | _asked_properties(body)
    copy = session.join([(bucket, original)], target_bucket, target, properties, conditions_of(request))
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
    upload = session.begin(
        bucket, query.get("name") or properties.get("name", ""), properties, conditions_of(request)
    )
    upload.declared += declared_checksums(request).items()
    if kind == "resumable":
        if size := request.headers.get("X-Upload-Content-Length"):
            upload.declared.append(("size", size))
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
        upload.declared += declared_checksums(request).items()
        return _reply(session, bucket, await to_thread(session.commit, upload))
    return web.Response(status=308, headers={"Range": f"bytes=0-{pieces.size - 1}"} if pieces.size else {})
