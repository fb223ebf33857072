"""The XML API, which polars speaks, and google-cloud-storage for an upload in parallel parts."""

import re
from asyncio import to_thread
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote
from xml.etree import ElementTree

from aiohttp import web

from inndata.contract import limits
from inndata.gateway.client_session import ClientSession
from inndata.gateway.conditions import conditions_of, declared_checksums, hash_header, require_content
from inndata.gateway.downloads import download, object_headers
from inndata.gateway.refusals import NotServedError, RefusedError, check_xml_request
from inndata.gateway.uploads import settable
from inndata.storage.store import StoredObject

Fields = list[tuple[str, "str | Fields"]]

_NAMESPACE = "http://s3.amazonaws.com/doc/2006-03-01/"
_PROPERTIES_BY_HEADER = {
    "Cache-Control": "cacheControl",
    "Content-Disposition": "contentDisposition",
    "Content-Encoding": "contentEncoding",
    "Content-Language": "contentLanguage",
    "Content-Type": "contentType",
    "x-goog-custom-time": "customTime",
    "x-goog-storage-class": "storageClass",
}
# Each follows `x-goog-` in a header, or `x-goog-copy-source-` if it is about the original of a copy.
_CONDITIONS_BY_HEADER = {
    "generation": "generation",
    "if-generation-match": "ifGenerationMatch",
    "if-metageneration-match": "ifMetagenerationMatch",
}


def _document(
    root: str, fields: Fields, status: int = 200, headers: Mapping[str, str] | None = None
) -> web.Response:
    def element(tag: str, content: str | Fields) -> ElementTree.Element:
        node = ElementTree.Element(tag)
        if isinstance(content, str):
            node.text = content
        else:
            node.extend(element(*field) for field in content)
        return node

    top = element(root, fields)
    if root != "Error":  # clients look for an error's fields in no namespace
        top.set("xmlns", _NAMESPACE)
    body = ElementTree.tostring(top, "utf-8")
    return web.Response(body=body, status=status, headers=headers, content_type="application/xml")


def error(status: int, message: str) -> web.Response:
    return _document("Error", [("Code", str(status)), ("Message", message), ("Details", message)], status)


def _conditions(request: web.BaseRequest, prefix: str) -> dict[str, str]:
    given = {name: request.headers.get(prefix + header) for header, name in _CONDITIONS_BY_HEADER.items()}
    return {name: value for name, value in given.items() if value}


def _properties(request: web.BaseRequest) -> dict[str, Any]:
    headers = {name.lower(): value for name, value in request.headers.items()}
    metadata = {
        name.removeprefix("x-goog-meta-"): headers[name]
        for name in headers
        if name.startswith("x-goog-meta-")
    }
    properties = {name: request.headers.get(header) for header, name in _PROPERTIES_BY_HEADER.items()}
    return {**properties, "metadata": metadata}


async def answer(session: ClientSession, request: web.BaseRequest, path: str) -> web.StreamResponse:
    bucket, _, name = unquote(path).partition("/")
    method, query = request.method, request.query
    is_about_upload = "uploads" in query or "uploadId" in query
    if method not in ("GET", "HEAD", "DELETE", "PUT") and not (method == "POST" and is_about_upload):
        raise NotServedError(403, "Forbidden: a source may only read and write objects.")
    check_xml_request(request)
    conditions, properties = conditions_of(request) | _conditions(request, "x-goog-"), _properties(request)

    if method == "GET" and not name:
        return await to_thread(_listing, session, bucket, query)
    if "uploadId" in query:
        return await _continue_upload(session, request, conditions)
    if method == "POST" and "uploads" in query:
        return _document(
            "InitiateMultipartUploadResult",
            [("UploadId", session.begin(bucket, name, properties, conditions).id)],
        )
    if method in ("GET", "HEAD"):
        found = await to_thread(session.get, bucket, name, conditions)
        return await download(session, request, bucket, found)
    if method == "DELETE":
        await to_thread(session.delete, bucket, name, conditions)
        return web.Response(status=204)
    if copied := _copy_source(request):
        original = await to_thread(session.get, *copied, _conditions(request, "x-goog-copy-source-"))
        kept = settable(original.properties)  # as in Cloud Storage, a copy takes none from the headers
        stored = await to_thread(session.join, [(copied[0], original)], bucket, name, kept, conditions)
    else:
        upload = session.begin(bucket, name, properties | declared_checksums(request), conditions)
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
    return _document("ListBucketResult", fields)


async def _continue_upload(
    session: ClientSession, request: web.BaseRequest, conditions: Mapping[str, str]
) -> web.Response:
    upload = session.upload(request.query["uploadId"])
    if request.method == "DELETE":
        del session.uploads[upload.id]
        return web.Response(status=204)
    if request.method == "PUT":
        number, part = int(request.query["partNumber"]), session.new_pieces()
        await part.append(request.content.iter_any())
        checksums = await to_thread(part.checksums)
        require_content(declared_checksums(request).items(), checksums)
        upload.parts[number] = part
        return web.Response(headers={"ETag": f'"{number}"', **hash_header(checksums)})
    if request.method != "POST":
        raise RefusedError(400, "Inndata does not list the parts of an upload.")
    upload.conditions |= conditions
    numbers = [int(number) for number in re.findall(rb"<PartNumber>(\d+)<", await request.read())]
    headers = object_headers(await to_thread(session.commit, upload, numbers))
    return _document("CompleteMultipartUploadResult", [("ETag", headers["ETag"])], headers=headers)
