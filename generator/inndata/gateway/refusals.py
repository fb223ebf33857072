"""What a request may ask of the gateway. All else is refused, so that nothing is ignored in silence.

A test holds the JSON API's lists against Google's discovery document.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from aiohttp import web

from inndata.storage.store import CHECKSUMS, SETTABLE_PROPERTIES

_OF_TARGET = (
    "ifGenerationMatch",
    "ifGenerationNotMatch",
    "ifMetagenerationMatch",
    "ifMetagenerationNotMatch",
)
_OF_SOURCE = tuple(name.replace("if", "ifSource", 1) for name in _OF_TARGET)

# By the method's name in the discovery document.
JSON_PARAMETERS = {
    "buckets.get": (),
    "objects.compose": ("ifGenerationMatch", "ifMetagenerationMatch"),
    "objects.copy": ("sourceGeneration", *_OF_TARGET, *_OF_SOURCE),
    "objects.delete": ("generation", *_OF_TARGET),
    "objects.get": ("generation", *_OF_TARGET),
    "objects.insert": ("name", "contentEncoding", "upload_id", *_OF_TARGET),
    "objects.list": (
        *("prefix", "delimiter", "includeTrailingDelimiter", "startOffset", "endOffset", "matchGlob"),
        *("maxResults", "pageToken", "versions"),
    ),
    "objects.move": (*_OF_TARGET, *_OF_SOURCE),
    "objects.patch": ("generation", *_OF_TARGET),
    "objects.rewrite": ("sourceGeneration", "maxBytesRewrittenPerCall", *_OF_TARGET, *_OF_SOURCE),
}
# These shape the exchange, or say who asks. None changes what is read or stored.
COMMON_PARAMETERS = (
    *("alt", "fields", "prettyPrint", "projection", "uploadType"),
    *("key", "oauth_token", "quotaUser", "userIp", "userProject"),
)
# A client may send back an object's whole description. Cloud Storage too sets these by itself.
READ_ONLY_PROPERTIES = (
    *("bucket", "componentCount", "etag", "generation", "id", "kind", "mediaLink", "metageneration"),
    *("owner", "selfLink", "size", "timeCreated", "timeFinalized", "timeStorageClassUpdated", "updated"),
)
STORAGE_CLASS = "STANDARD"

_XML_PARAMETERS = (
    *("generation", "uploads", "uploadId", "partNumber", "userProject"),
    *("list-type", "prefix", "delimiter", "max-keys", "marker", "start-after", "continuation-token"),
)
# Libraries describe themselves in ever new headers, so only those that ask for something are looked at.
_ASKING_HEADER = re.compile(
    r"if-|x-amz-|x-http-method-override|x-goog-(acl|bypass|content-|copy-|custom-time|encryption|"
    r"if-|meta|object-|resumable|storage-class)"
)
_JSON_HEADER = re.compile(r"if-(none-)?match")
_XML_HEADER = re.compile(
    r"if-(none-)?match|x-goog-(meta-.*|custom-time|storage-class|"
    r"copy-source(-generation)?|(copy-source-)?if-(meta)?generation-match)"
)


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class NotServedError(RefusedError):
    """Only Cloud Storage itself can answer this request. In front of a folder, it is refused."""


def refuse_any(options: Iterable[str]) -> None:
    if listed := ", ".join(sorted(options)):
        raise RefusedError(
            400,
            f"The request asks for {listed}, which Inndata does not support in this bucket. "
            "Leave it out of the call: see 'Options of a storage call' in docs/scripts.md.",
        )


def check_json_request(request: web.BaseRequest, method: str) -> None:
    allowed = (*JSON_PARAMETERS[method], *COMMON_PARAMETERS)
    asked = [name for name, value in request.query.items() if value.lower() not in ("", "false")]
    refuse_any([*(name for name in asked if name not in allowed), *_other_headers(request, _JSON_HEADER)])


def check_xml_request(request: web.BaseRequest) -> None:
    others = [name for name in request.query if name not in _XML_PARAMETERS]
    refuse_any([*others, *_other_headers(request, _XML_HEADER)])


def _other_headers(request: web.BaseRequest, allowed: re.Pattern[str]) -> list[str]:
    headers = (name.lower() for name in request.headers)
    return [name for name in headers if _ASKING_HEADER.match(name) and not allowed.fullmatch(name)]


def check_properties(properties: Mapping[str, Any]) -> None:
    allowed = ("name", *SETTABLE_PROPERTIES, *CHECKSUMS, *READ_ONLY_PROPERTIES)
    refuse_any(
        name
        for name, value in properties.items()
        if value and name not in allowed and (name, value) != ("storageClass", STORAGE_CLASS)
    )
