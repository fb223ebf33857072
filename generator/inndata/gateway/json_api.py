"""The JSON API, which gcsfs, pyarrow, google-cloud-storage and the runtime speak."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote

from aiohttp import web

from inndata.contract import limits
from inndata.gateway.client_session import RefusalError, Visit
from inndata.gateway.downloads import download
from inndata.gateway.folder_store import LocalObject
from inndata.gateway.uploads import DESCRIPTIVE

PATH = re.compile(r"(upload/|download/)?storage/v1/b/([^/]+)(/o)?/?(.*)")
_ACTION = re.compile(r"(.+)/(?:compose|(copyTo|rewriteTo)/b/([^/]+)/o/(.+)|(moveTo)/o/(.+))")


async def answer(visit: Visit, request: web.BaseRequest, path: re.Match[str]) -> web.StreamResponse:
    kind, bucket, objects, rest = path.groups()
    method, query, name = request.method, request.query, unquote(rest)
    if kind == "upload/":
        return await (_continue_upload if "upload_id" in query else _upload)(visit, request, bucket)
    if method == "GET" and not rest:
        if objects:
            return web.json_response(_listing(visit, bucket, query))
        visit.require("buckets.get", bucket, "")
        return web.json_response(
            {"kind": "storage#bucket", "id": bucket, "name": bucket, "metageneration": "1"}
        )
    if objects and method == "GET":
        found = visit.get(bucket, name, query)
        return await download(request, found) if query.get("alt") == "media" else _reply(visit, bucket, found)
    if objects and method == "DELETE":
        visit.delete(bucket, name, query)
        return web.Response(status=204)
    if objects and method == "PATCH":
        return _reply(visit, bucket, _patch(visit, bucket, name, await request.json(), query))
    if objects and method == "POST" and (action := _ACTION.fullmatch(rest)):
        return await _copy(visit, request, bucket, action)
    raise RefusalError(403, "Forbidden: a source may only read and write objects.")


def _resource(visit: Visit, bucket: str, found: LocalObject) -> dict[str, Any]:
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
        "mediaLink": f"{visit.url}/download/{link}?generation={found.generation}&alt=media",
        **{key: value for key, value in found.facts.items() if value and key != "input"},
    }


def _reply(visit: Visit, bucket: str, found: LocalObject) -> web.Response:
    return web.json_response(_resource(visit, bucket, found))


def _listing(visit: Visit, bucket: str, query: Mapping[str, str]) -> dict[str, Any]:
    prefix, delimiter, after = (query.get(key, "") for key in ("prefix", "delimiter", "pageToken"))
    size = int(query.get("maxResults") or limits.LISTING_PAGE)
    page, last = visit.page(bucket, prefix, delimiter, after, size)
    start, end = query.get("startOffset", ""), query.get("endOffset")
    page = [entry for entry in page if start <= entry[0] and (not end or entry[0] < end)]
    if glob := query.get("matchGlob"):
        page = [entry for entry in page if _matches(glob, entry[0])]
    listing = {
        "kind": "storage#objects",
        "items": [_resource(visit, bucket, found) for _, found in page if found],
        "prefixes": [name for name, found in page if not found],
        "nextPageToken": last,
    }
    return {key: value for key, value in listing.items() if value}


def _matches(glob: str, name: str) -> bool:
    wild = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", "}": ")"}

    def translate(found: re.Match[str]) -> str:
        part = found[0]
        if len(part) > 1 and part[0] == "[":
            return part.replace("[!", "[^")
        in_braces = glob.count("{", 0, found.start()) > glob.count("}", 0, found.start())
        return "|" if part == "," and in_braces else wild.get(part) or re.escape(part)

    return bool(re.fullmatch(re.sub(r"\*\*/|\*\*|\[[^\]]+\]|.", translate, glob), name))


def _patch(
    visit: Visit, bucket: str, name: str, changes: Mapping[str, Any], query: Mapping[str, str]
) -> LocalObject:
    visit.require("objects.update", bucket, name)
    found = visit.get(bucket, name, query)
    metadata = {**(found.facts.get("metadata") or {}), **(changes.get("metadata") or {})}
    facts = {**found.facts, **{key: changes[key] for key in DESCRIPTIVE if key in changes}}
    kept = {key: value for key, value in metadata.items() if value is not None}
    return visit.store.describe(bucket, found, facts | {"metadata": kept})


async def _copy(visit: Visit, request: web.BaseRequest, bucket: str, action: re.Match[str]) -> web.Response:
    body = json.loads(await request.read() or "{}") or {}
    name, verb = unquote(action[1]), action[2] or action[5]
    if verb is None:
        parts = [visit.get(bucket, part["name"], {}) for part in body["sourceObjects"]]
        return _reply(
            visit, bucket, await visit.join(parts, bucket, name, body.get("destination", {}), request.query)
        )
    original, target_bucket = visit.get(bucket, name, {}), action[3] or bucket
    if verb == "moveTo":
        visit.require("objects.delete", bucket, name)
    target = unquote(action[4] or action[6])
    copy = await visit.join([original], target_bucket, target, {**original.facts, **body}, request.query)
    if verb == "moveTo" and target != name:
        visit.delete(bucket, name, {})
    if verb != "rewriteTo":
        return _reply(visit, target_bucket, copy)
    sizes = dict.fromkeys(("totalBytesRewritten", "objectSize"), str(copy.size))
    return web.json_response({"done": True, "resource": _resource(visit, target_bucket, copy), **sizes})


async def _upload(visit: Visit, request: web.BaseRequest, bucket: str) -> web.Response:
    query, kind = request.query, request.query.get("uploadType")
    content = b""
    if kind == "multipart":
        facts, content = _two_parts(request.headers["Content-Type"], await request.read())
    elif kind == "resumable":
        described = json.loads(await request.read() or "{}")
        facts = {"contentType": request.headers.get("X-Upload-Content-Type"), **described}
    else:
        facts = {"contentType": request.headers.get("Content-Type")}
    upload = visit.begin(bucket, query.get("name") or facts.get("name", ""), facts, query)
    if kind == "resumable":
        location = f"{visit.url}/upload/storage/v1/b/{bucket}/o?uploadType=resumable&upload_id={upload.id}"
        return web.Response(headers={"Location": location})
    upload.append(content)
    await upload.append_body(request.content)
    return _reply(visit, bucket, visit.commit(upload))


def _two_parts(content_type: str, body: bytes) -> tuple[dict[str, Any], bytes]:
    """gcsfs ends these lines with LF alone, which parsers of MIME refuse or misread."""
    boundary = b"--" + content_type.partition("boundary=")[2].strip('"').encode()
    body = body.lstrip()
    newline = b"\r\n" if body[len(boundary)] == ord("\r") else b"\n"
    first, second = body[: body.rindex(newline + boundary)].split(newline + boundary, 1)
    headers, _, content = second.partition(newline * 2)
    own_type = re.search(rb"(?i)content-type: *(\S+)", headers)
    facts = json.loads(first.partition(newline * 2)[2])
    return {"contentType": own_type[1].decode() if own_type else None, **facts}, content


async def _continue_upload(visit: Visit, request: web.BaseRequest, bucket: str) -> web.Response:
    upload = visit.upload(request.query["upload_id"])
    if request.method == "DELETE":
        visit.uploads.pop(upload.id).discard()
        return web.Response(status=499)
    span, _, total = request.headers.get("Content-Range", "bytes 0-/").removeprefix("bytes ").partition("/")
    if span != "*":
        if (start := int(span.partition("-")[0])) > upload.size:
            raise RefusalError(400, "A chunk of the upload is missing.")
        await upload.append_body(request.content, skip=upload.size - start)
    if total in ("", str(upload.size)):
        return _reply(visit, bucket, visit.commit(upload))
    return web.Response(status=308, headers={"Range": f"bytes=0-{upload.size - 1}"} if upload.size else {})
