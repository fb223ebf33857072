"""The XML API, which polars speaks."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import unquote
from xml.etree import ElementTree

from aiohttp import web

from inndata.contract import limits
from inndata.gateway.client_session import ClientSession, RefusedError
from inndata.gateway.downloads import download, object_headers
from inndata.gateway.folder_store import LocalObject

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
        return _listing(session, bucket, query)
    if "uploadId" in query:
        return await _continue_upload(session, request)
    if method == "POST" and "uploads" in query:
        return document(
            "InitiateMultipartUploadResult",
            [("UploadId", session.begin(bucket, name, properties, conditions).id)],
        )
    if method in ("GET", "HEAD"):
        return await download(request, session.get(bucket, name, conditions))
    if method == "DELETE":
        session.delete(bucket, name, conditions)
        return web.Response(status=204)
    if method != "PUT":
        raise RefusedError(403, "Forbidden: a source may only read and write objects.")
    if copied := request.headers.get("x-goog-copy-source"):
        original_bucket, _, original = unquote(copied).lstrip("/").partition("/")
        stored = await session.join(
            [session.get(original_bucket, original, {})], bucket, name, properties, conditions
        )
    else:
        upload = session.begin(bucket, name, properties, conditions)
        await upload.append_body(request.content)
        stored = session.commit(upload)
    return web.Response(headers=object_headers(stored))


def _contents(found: LocalObject) -> Fields:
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
        session.uploads.pop(upload.id).discard()
        return web.Response(status=204)
    if request.method == "PUT":
        number = int(request.query["partNumber"])
        with upload.part(number).open("wb") as stream:
            async for chunk in request.content.iter_any():
                stream.write(chunk)
        return web.Response(headers={"ETag": f'"{number}"'})
    for number in re.findall(rb"<PartNumber>(\d+)<", await request.read()):
        await upload.append_files([upload.part(int(number))])
        upload.part(int(number)).unlink()
    headers = object_headers(session.commit(upload))
    return document("CompleteMultipartUploadResult", [("ETag", headers["ETag"])], headers=headers)
