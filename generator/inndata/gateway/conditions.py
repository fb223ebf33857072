"""What a client demands of an object: which one it must be, and which checksums its content must have."""

import re
from collections.abc import Iterable, Mapping

from aiohttp import web

from inndata.gateway.refusals import RefusedError
from inndata.storage.store import CHECKSUMS, Properties, StoredObject

Conditions = Mapping[str, str]  # by the JSON API's names for them, and the two headers for ETags

PRECONDITION_FAILED = "At least one of the pre-conditions you specified did not hold."
_HASH_NAMES = {"crc32c": "crc32c", "md5": "md5Hash"}  # in a header, and as a property


def conditions_of(request: web.BaseRequest) -> dict[str, str]:
    given = {
        **request.query,
        **{name: request.headers.get(name, "") for name in ("If-Match", "If-None-Match")},
    }
    return {name: value for name, value in given.items() if value and re.match("generation$|[Ii]f", name)}


def source_conditions(query: Mapping[str, str]) -> dict[str, str]:
    """The conditions on the object that is copied or moved, under their usual names."""
    conditions = {name.replace("Source", ""): query[name] for name in query if name.startswith("ifSource")}
    return conditions | {"generation": query.get("sourceGeneration", "")}


def require_preconditions(conditions: Conditions, live: StoredObject | None) -> None:
    generation, metageneration = (str(live.generation), str(live.metageneration)) if live else ("0", "")

    def has_etag(header: str) -> bool:
        etags = {etag.strip(' "') for etag in conditions.get(header, "").split(",")}
        return bool(live and etags & {generation, "*"})

    if (
        conditions.get("ifGenerationMatch", generation) != generation
        or conditions.get("ifMetagenerationMatch", metageneration) != metageneration
        or ("If-Match" in conditions and not has_etag("If-Match"))
        or (live is None and conditions.keys() & {"ifGenerationNotMatch", "ifMetagenerationNotMatch"})
    ):
        raise RefusedError(412, PRECONDITION_FAILED)
    if (
        conditions.get("ifGenerationNotMatch") == generation
        or conditions.get("ifMetagenerationNotMatch") == metageneration
        or has_etag("If-None-Match")
    ):
        raise RefusedError(304, "Not modified.")


def checksums_in(properties: Properties) -> dict[str, str]:
    return {key: properties[key] for key in CHECKSUMS if properties.get(key)}


def declared_checksums(request: web.BaseRequest) -> dict[str, str]:
    """The checksums in a request's headers, by their names as properties."""
    hashes = re.findall(r"(crc32c|md5)=([^,\s]+)", ",".join(request.headers.getall("x-goog-hash", ())))
    declared = {_HASH_NAMES[name]: value for name, value in hashes}
    return checksums_in({"md5Hash": request.headers.get("Content-MD5")} | declared)


def hash_header(properties: Properties) -> dict[str, str]:
    hashes = [f"{name}={properties[key]}" for name, key in _HASH_NAMES.items() if properties.get(key)]
    return {"x-goog-hash": ",".join(hashes)} if hashes else {}


def require_content(declared: Iterable[tuple[str, str]], actual: Mapping[str, str]) -> None:
    """Refuses content that lacks a checksum or a size which the client has declared for it."""
    for key, value in declared:
        if actual.get(key) != value:
            raise RefusedError(
                400,
                f"The request gives the {key} {value}, but the content's is {actual.get(key) or 'unknown'}. "
                "Nothing was written.",
            )
