"""One way of writing text, addresses and postcodes, and the names that show a column to hold them."""

import re
import unicodedata
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import Vector, flags_of, map_distinct, mask_of, parts_of
from inndata.data.core.columns import folded

SPACES = "\0 \t\r\n\u00a0\u202f\u200b\ufeff"

# A column with such a name holds codes: 47.110 is not 47.11, and one year's 4601 is the next year's 0301.
_CODE_NAME = re.compile(
    r"(?i)(..nr|..nummer|kode|code)$"
    r"|(^|[./])(nace[^./]*|(sn|kommune|fylke|zip)[0-9_]*)$"
    r"|(n(æ|ae)ring|(?<![a-z])nace)[0-9_]*$"
)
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


def is_named_as_code(column: str) -> bool:
    return bool(_CODE_NAME.search(column))


def is_named_as(column: str, names: tuple[str, ...]) -> bool:
    """Ignores letter case, spaces, underscores, a last point, and the path above a nested field."""
    field = re.split("[./]", folded(column).rstrip("."))[-1]
    return re.sub("[ _]", "", field) in names


def standard_text(texts: pa.Array) -> pa.Array:
    return composed(trimmed(texts))


def trimmed(texts: pa.Array) -> pa.Array:
    """Returns the texts with no space at either end, and null where nothing else is left."""
    if texts.null_count == len(texts) or _is_trimmed(texts):
        return texts
    texts = pc.utf8_trim(texts, SPACES)
    return pc.if_else(pc.binary_length(texts).cast(pa.bool_()), texts, pa.nulls(len(texts), pa.string()))


def _is_trimmed(texts: pa.Array) -> bool:
    """Most columns are. Looking at each cell's first and last byte is much quicker than trimming."""
    offsets, content = parts_of(texts)
    starts, ends = offsets[:-1], offsets[1:]
    is_filled = ends > starts
    if is_filled.sum() != len(texts) - texts.null_count:
        return False
    if texts.null_count:
        starts, ends = starts[is_filled], ends[is_filled]
    used = content[offsets[0] : offsets[-1]]
    if used.min() > 32 and used.max() < 128:
        return True
    # These are the bytes with which one of the spaces begins or ends.
    return not (
        _may_be_space(content[starts], b"\xc2\xe2\xef")
        or _may_be_space(content[ends - 1], b"\xa0\xaf\x8b\xbf")
    )


def _may_be_space(edges: Vector, space_bytes: bytes) -> bool:
    if edges.min() <= 32:
        return True
    return bool(edges.max() > 127) and any((edges == byte).any() for byte in space_bytes)


def composed(texts: pa.Array) -> pa.Array:
    """Makes an å one character, however it was typed."""
    # Every combining mark is written with a byte from here up.
    may_differ = texts.null_count < len(texts) and parts_of(texts)[1].max(initial=0) >= 0xCC
    if not may_differ:
        return texts
    # Arrow's own `utf8_normalize` composes nothing in pyarrow 25, which would give other pseudonyms.
    is_chosen = mask_of(flags_of(pc.match_substring_regex(texts, r"[^\x00-\x{2ff}]")))
    changed = map_distinct(texts.filter(is_chosen), partial(unicodedata.normalize, "NFC"))
    return pc.replace_with_mask(texts, is_chosen, changed)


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
