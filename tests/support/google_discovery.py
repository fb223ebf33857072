"""Holds a request against Google's discovery documents, which describe each method, parameter and field."""

import json
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from google.protobuf.json_format import ParseError

_DOCUMENTS = files("googleapiclient") / "discovery_cache" / "documents"
_TYPES = {
    "array": list,
    "boolean": bool,
    "integer": (int, str),
    "number": (int, float, str),
    "object": dict,
    "string": str,
}
_PAM = "privilegedaccessmanager"


class InvalidRequestError(Exception):
    pass


class Method(NamedTuple):
    """For example pubsub, topics and create."""

    api: str
    collection: str
    verb: str


def _methods_in(resource):
    yield from resource.get("methods", {}).values()
    for child in resource.get("resources", {}).values():
        yield from _methods_in(child)


@cache
def _document(api, version):
    """The document, and each of its methods with a pattern for its path."""
    document = json.loads((_DOCUMENTS / f"{api}.{version}.json").read_text("utf-8"))
    routes = []
    for method in _methods_in(document):
        path = document["servicePath"] + method.get("flatPath", method["path"])
        paths = [path, f"upload/{path}"] if method.get("supportsMediaUpload") else [path]
        if method.get("useMediaDownloadService"):
            paths.append(f"download/{path}")
        pattern = "|".join(re.sub(r"\{[^}]+\}", "[^/:]+", each) for each in paths)
        routes.append((pattern, method))
    return document, routes


def checked_method(api, http_method, path, query, body):
    """The method that a request calls. `path` is as it was sent, without the host."""
    if api == _PAM:
        return _checked_pam_method(http_method, path, body)
    document, routes = _document(api, re.search(r"\bv\d\w*", path)[0])
    for pattern, method in routes:
        if method["httpMethod"] == http_method and re.fullmatch(pattern, path.rstrip("/")):
            break
    else:
        raise InvalidRequestError(f"{api} has no method {http_method} {path}")

    parameters = document["parameters"] | method.get("parameters", {})
    known = {_plain(name) for name in parameters}
    required = {
        name for name, each in parameters.items() if each.get("required") and each["location"] == "query"
    }
    if wrong := [name for name in query if _plain(name) not in known] + sorted(required - set(query)):
        raise InvalidRequestError(f"{method['id']} has unknown or missing parameters: {wrong}")
    if body:
        _check_value(body, method.get("request", {"properties": {}}), document["schemas"], method["id"])
    return Method(api, *method["id"].split(".")[-2:])


def _plain(name):
    """Google takes a name both as maxResults and as max_results."""
    return name.replace("_", "").lower()


def _check_value(value, schema, schemas, place):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    kind = schema.get("type", "object")
    if value is None or kind == "any" or (isinstance(value, int) and "int" in schema.get("format", "")):
        return
    if not isinstance(value, _TYPES[kind]):
        raise InvalidRequestError(f"{place} is {value!r}, and must be of type {kind}")
    if value not in schema.get("enum", [value]):
        raise InvalidRequestError(f"{place} is {value!r}, and must be one of {schema['enum']}")
    if kind == "array":
        for item in value:
            _check_value(item, schema["items"], schemas, f"{place}[]")
    elif kind == "object":
        fields = {_plain(name): field for name, field in schema.get("properties", {}).items()}
        for name, item in value.items():
            if (field := fields.get(_plain(name), schema.get("additionalProperties"))) is None:
                raise InvalidRequestError(f"{place} has no field {name}")
            _check_value(item, field, schemas, f"{place}.{name}")


def _checked_pam_method(http_method, path, body):
    """Privileged Access Manager has no discovery document, so its client's messages stand in for one."""
    from google.cloud.privilegedaccessmanager_v1 import Entitlement

    rest = re.sub(r"^v1/projects/[^/]+/locations/global", "", path)
    if (http_method, rest) == ("GET", ":checkOnboardingStatus"):
        return Method(_PAM, "locations", "checkOnboardingStatus")
    if not re.fullmatch("/entitlements" if http_method == "POST" else "/entitlements/[^/]+", rest):
        raise InvalidRequestError(f"{_PAM} has no method {http_method} {path}")
    try:
        Entitlement.from_json(json.dumps(body))
    except ParseError as error:
        raise InvalidRequestError(str(error)) from error
    verbs = {"GET": "get", "POST": "create", "PATCH": "patch", "DELETE": "delete"}
    return Method(_PAM, "entitlements", verbs[http_method])
