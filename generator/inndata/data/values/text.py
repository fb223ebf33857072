"""One way of writing text, addresses and postcodes."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import parts_of
from inndata.data.core.columns import folded
from inndata.data.trimming import trimmed

# Whole names only: a journalpostnr is no postcode, and a kontaktadresse may be for e-mail.
ADDRESS_NAMES = (
    *("adresse", "gateadresse", "vegadresse", "veiadresse", "postadresse", "bostedsadresse", "besøksadresse"),
    *("forretningsadresse", "gatenavn", "poststed", "address"),
)
POSTCODE_NAMES = ("postnr", "postnummer", "postkode", "postcode", "postalcode")


def standard_by_name(column: str) -> str | None:
    """Gives "address" or "postcode" for a column that `to_inndata` standardises unless it is told not to."""
    if is_named_as(column, ADDRESS_NAMES):
        return "address"
    return "postcode" if is_named_as(column, POSTCODE_NAMES) else None


def is_named_as(column: str, names: tuple[str, ...]) -> bool:
    """Ignores letter case, spaces, underscores, a last point, and the path above a nested field."""
    field = re.split("[./]", folded(column).rstrip("."))[-1]
    return re.sub("[ _]", "", field) in names


def standard_text(texts: pa.Array) -> pa.Array:
    return composed(trimmed(texts))


def composed(texts: pa.Array) -> pa.Array:
    """Makes an å one character, however it was typed."""
    # Every combining mark is written with a byte from here up.
    may_differ = texts.null_count < len(texts) and parts_of(texts)[1].max(initial=0) >= 0xCC
    return pc.utf8_normalize(texts, "NFC") if may_differ else texts


def standard_address(texts: pa.Array) -> pa.Array:
    """Makes `storgata  12 b ,oslo` into `STORGATA 12B, OSLO`. An e-mail or web address is left as it is."""
    addresses = pc.utf8_upper(texts)
    for pattern, replacement in (
        (r"[\s\pZ]*,[\s\pZ]*", ", "),
        (r"[\s\pZ]+", " "),
        (r"([0-9]) ([A-ZÆØÅ])(,|$)", r"\1\2\3"),
    ):
        addresses = pc.replace_substring_regex(addresses, pattern, replacement)
    return pc.if_else(pc.match_substring_regex(texts, r"@|://|^www\."), texts, trimmed(addresses))


def standard_postcode(texts: pa.Array) -> pa.Array:
    """Makes `301` and `NO-0301` into `0301`. A foreign one is left as it is."""
    digits = pc.struct_field(
        pc.extract_regex(texts, r"^(?i:NO?[- ]?)?(?P<digits>[0-9]{1,4})(?:\.0)?$"), "digits"
    )
    return pc.coalesce(pc.ascii_lpad(digits, 4, "0"), texts)
