"""The JSON API, which gcsfs, pyarrow, google-cloud-storage and the runtime speak."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from aiohttp import web

from inndata.contract import limits
from inndata.gateway.client_session import ClientSession, RefusedError
from inndata.gateway.downloads import download
from inndata.gateway.folder_store import LocalObject
from inndata.gateway.uploads import SETTABLE_PROPERTIES

PATH = re.compile(r"(upload/|download/)?storage/v1/b/([^/]+)(/o)?/?(.*)")
_ACTION = re.compile(r"(.+)/(?:compose|(copyTo|rewriteTo)/b/([^/]+)/o/(.+)|(moveTo)/o/(.+))")


async def answer(session: ClientSession, request: web.BaseRequest, path: re.Match[str]) -> web.StreamResponse:
    kind, bucket, objects, rest = path.groups()
    method, query, name = request.method, request.query, unquote(rest)
    if kind == "upload/":
        return await (_continue_upload if "upload_id" in query else _upload)(session, request, bucket)
    if method == "GET" and not rest:
        if objects:
            return web.json_response(_listing(session, bucket, query))
        session.require("buckets.get", bucket, "")
        return web.json_response(
            {"kind": "storage#bucket", "id": bucket, "name": bucket, "metageneration": "1"}
        )
    if objects and method == "GET":
        found = session.get(bucket, name, query)
        return (
            await download(request, found) if query.get("alt") == "media" else _reply(session, bucket, found)
        )
    if objects and method == "DELETE":
        session.delete(bucket, name, query)
        return web.Response(status=204)
    if objects and method == "PATCH":
        return _reply(session, bucket, _patch(session, bucket, name, await request.json(), query))
    if objects and method == "POST" and (action := _ACTION.fullmatch(rest)):
        return await _copy(session, request, bucket, action)
    raise RefusedError(403, "Forbidden: a source may only read and write objects.")


def _resource(session: ClientSession, bucket: str, found: LocalObject) -> dict[str, Any]:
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
        **{key: value for key, value in found.properties.items() if value and key != "input"},
    }


def _reply(session: ClientSession, bucket: str, found: LocalObject) -> web.Response:
    return web.json_response(_resource(session, bucket, found))


def _listing(session: ClientSession, bucket: str, query: Mapping[str, str]) -> dict[str, Any]:
    prefix, delimiter, after = (query.get(key, "") for key in ("prefix", "delimiter", "pageToken"))
    size = int(query.get("maxResults") or limits.LISTING_PAGE)
    page, last = session.page(bucket, prefix, delimiter, after, size)
    start, end = query.get("startOffset", ""), query.get("endOffset")
    page = [entry for entry in page if start <= entry[0] and (not end or entry[0] < end)]
    if glob := query.get("matchGlob"):
        page = [entry for entry in page if _matches_glob(glob, entry[0])]
    listing = {
        "kind": "storage#objects",
        "items": [_resource(session, bucket, found) for _, found in page if found],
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
) -> LocalObject:
    session.require("objects.update", bucket, name)
    found = session.get(bucket, name, query)
    metadata = {**(found.properties.get("metadata") or {}), **(changes.get("metadata") or {})}
    properties = {**found.properties, **{key: changes[key] for key in SETTABLE_PROPERTIES if key in changes}}
    kept = {key: value for key, value in metadata.items() if value is not None}
    return session.store.set_properties(bucket, found, properties | {"metadata": kept})


async def _copy(
    session: ClientSession, request: web.BaseRequest, bucket: str, action: re.Match[str]
) -> web.Response:
    body = json.loads(await request.read() or "{}") or {}
    name, verb = unquote(action[1]), action[2] or action[5]
    if verb is None:
        parts = [session.get(bucket, part["name"], {}) for part in body["sourceObjects"]]
        return _reply(
            session,
            bucket,
            await session.join(parts, bucket, name, body.get("destination", {}), request.query),
        )
    original, target_bucket = session.get(bucket, name, {}), action[3] or bucket
    if verb == "moveTo":
        session.require("objects.delete", bucket, name)
    target = unquote(action[4] or action[6])
    copy = await session.join(
        [original], target_bucket, target, {**original.properties, **body}, request.query
    )
    if verb == "moveTo" and target != name:
        session.delete(bucket, name, {})
    if verb != "rewriteTo":
        return _reply(session, target_bucket, copy)
    sizes = dict.fromkeys(("totalBytesRewritten", "objectSize"), str(copy.size))
    return web.json_response({"done": True, "resource": _resource(session, target_bucket, copy), **sizes})


async def _upload(session: ClientSession, request: web.BaseRequest, bucket: str) -> web.Response:
    query, kind = request.query, request.query.get("uploadType")
    content = b""
    if kind == "multipart":
        properties, content = _split_multipart(request.headers["Content-Type"], await request.read())
    elif kind == "resumable":
        described = json.loads(await request.read() or "{}")
        properties = {"contentType": request.headers.get("X-Upload-Content-Type"), **described}
    else:
        properties = {"contentType": request.headers.get("Content-Type")}
    upload = session.begin(bucket, query.get("name") or properties.get("name", ""), properties, query)
    if kind == "resumable":
        location = f"{session.url}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={upload.id}"
        return web.Response(headers={"Location": location})
    upload.append(content)
    await upload.append_body(request.content)
    return _reply(session, bucket, session.commit(upload))


def _split_multipart(content_type: str, body: bytes) -> tuple[dict[str, Any], bytes]:
    """Splits a multipart upload into the object's properties and its content.

    gcsfs ends these lines with LF alone, which MIME parsers refuse or misread.
    """
    boundary = b"--" + content_type.partition("boundary=")[2].strip('"').encode()
    body = body.lstrip()
    newline = b"\r\n" if body[len(boundary)] == ord("\r") else b"\n"
    first, second = body[: body.rindex(newline + boundary)].split(newline + boundary, 1)
    headers, _, content = second.partition(newline * 2)
    declared_type = re.search(rb"(?i)content-type: *(\S+)", headers)
    properties = json.loads(first.partition(newline * 2)[2])
    return {"contentType": declared_type[1].decode() if declared_type else None, **properties}, content


async def _continue_upload(session: ClientSession, request: web.BaseRequest, bucket: str) -> web.Response:
    upload = session.upload(request.query["upload_id"])
    if request.method == "DELETE":
        session.uploads.pop(upload.id).discard()
        return web.Response(status=499)
    span, _, total = request.headers.get("Content-Range", "bytes 0-/").removeprefix("bytes ").partition("/")
    if span != "*":
        if (start := int(span.partition("-")[0])) > upload.size:
            raise RefusedError(400, "A chunk of the upload is missing.")
        await upload.append_body(request.content, skip=upload.size - start)
    if total in ("", str(upload.size)):
        return _reply(session, bucket, session.commit(upload))
    return web.Response(status=308, headers={"Range": f"bytes=0-{upload.size - 1}"} if upload.size else {})
