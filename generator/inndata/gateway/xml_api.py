"""The XML API, which polars speaks."""

import re
from asyncio import to_thread
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import unquote
from xml.etree import ElementTree

from aiohttp import web

from inndata.contract import limits
from inndata.gateway.client_session import ClientSession, NotServedError
from inndata.gateway.downloads import download, object_headers
from inndata.storage.store import StoredObject

Fields = list[tuple[str, "str | Fields"]]


def document(
    root: str, fields: Fields, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    def element(tag: str, content: str | Fields) -> ElementTree.Element:
        node = ElementTree.Element(tag)
        if isinstance(content, str):
            node.text = content
        else:
            node.extend(element(*field) for field in content)
        return node

    body = ElementTree.tostring(element(root, fields), "utf-8")
    return web.Response(body=body, status=status, headers=headers, content_type="application/xml")


async def answer(session: ClientSession, request: web.BaseRequest, path: str) -> web.StreamResponse:
    bucket, _, name = unquote(path).partition("/")
    method, query = request.method, request.query
    conditions = {"generation": query.get("generation", "")}
    if wanted := request.headers.get("x-goog-if-generation-match") or request.headers.get("If-Match"):
        conditions["ifGenerationMatch"] = wanted.strip('"')
    properties = {"contentType": request.headers.get("Content-Type")}

    if method == "GET" and not name:
        return await to_thread(_listing, session, bucket, query)
    if "uploadId" in query:
        return await _continue_upload(session, request)
    if method == "POST" and "uploads" in query:
        return document(
            "InitiateMultipartUploadResult",
            [("UploadId", session.begin(bucket, name, properties, conditions).id)],
        )
    if method in ("GET", "HEAD"):
        found = await to_thread(session.get, bucket, name, conditions)
        return await download(session, request, bucket, found)
    if method == "DELETE":
        await to_thread(session.delete, bucket, name, conditions)
        return web.Response(status=204)
    if method != "PUT":
        raise NotServedError(403, "Forbidden: a source may only read and write objects.")
    if copied := _copy_source(request):
        original = (copied[0], await to_thread(session.get, *copied, {}))
        stored = await to_thread(session.join, [original], bucket, name, original[1].properties, conditions)
    else:
        upload = session.begin(bucket, name, properties, conditions)
        try:
            await upload.pieces.append(request.content.iter_any())
            stored = await to_thread(session.commit, upload)
        finally:
            session.uploads.pop(upload.id, None)  # after an error, the client starts over
    return web.Response(headers=object_headers(stored))


def _copy_source(request: web.BaseRequest) -> tuple[str, str] | None:
    bucket, _, name = unquote(request.headers.get("x-goog-copy-source", "")).lstrip("/").partition("/")
    return (bucket, name) if bucket else None


def buckets_named(request: web.BaseRequest, path: str) -> list[str]:
    """The bucket that a request is about, and the one that it copies from."""
    bucket, copied = unquote(path).partition("/")[0], _copy_source(request)
    return [bucket, copied[0]] if copied else [bucket]


def _contents(found: StoredObject) -> Fields:
    moment = datetime.fromtimestamp(found.created, UTC).isoformat()
    return [
        ("Key", found.name),
        ("Size", str(found.size)),
        ("LastModified", moment),
        ("ETag", f'"{found.generation}"'),
    ]


def _listing(session: ClientSession, bucket: str, query: Mapping[str, str]) -> web.Response:
    after = query.get("continuation-token") or query.get("start-after") or query.get("marker", "")
    size = int(query.get("max-keys") or limits.LISTING_PAGE)
    page, last = session.page(bucket, query.get("prefix", ""), query.get("delimiter", ""), after, size)
    fields: Fields = [("IsTruncated", "true" if last else "false")]
    if last:
        fields.append(("NextContinuationToken", last))
    fields += [("Contents", _contents(found)) for _, found in page if found]
    fields += [("CommonPrefixes", [("Prefix", name)]) for name, found in page if not found]
    return document("ListBucketResult", fields)


async def _continue_upload(session: ClientSession, request: web.BaseRequest) -> web.Response:
    upload = session.upload(request.query["uploadId"])
    if request.method == "DELETE":
        del session.uploads[upload.id]
        return web.Response(status=204)
    if request.method == "PUT":
        number = int(request.query["partNumber"])
        part = upload.parts[number] = session.new_pieces()
        await part.append(request.content.iter_any())
        return web.Response(headers={"ETag": f'"{number}"'})
    numbers = [int(number) for number in re.findall(rb"<PartNumber>(\d+)<", await request.read())]
    headers = object_headers(await to_thread(session.commit, upload, numbers))
    return document("CompleteMultipartUploadResult", [("ETag", headers["ETag"])], headers=headers)
