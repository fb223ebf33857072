"""One way of writing text, addresses and postcodes."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.arrays import parts_of
from inndata.data.readers.table import trimmed

ADDRESS_NAME = re.compile(
    r"(?i)(?!.*(mail|e.?post|ip|mac|web|nett|url))"
    r"(.*(adresse|address)(linje|line)?|.*poststed|gate(navn)?)[ _]?\d?"
)
POSTCODE_NAME = re.compile(r"(?i).*post(al)?[ _.]?(nr\.?|nummer|kode|code)|zip([ _]?code)?")


def standard_text(texts: pa.Array) -> pa.Array:
    return composed(trimmed(texts))


def composed(texts: pa.Array) -> pa.Array:
    """An å is one character, however it was typed."""
    # Every combining mark is written with a byte from here up.
    may_differ = texts.null_count < len(texts) and parts_of(texts)[1].max(initial=0) >= 0xCC
    return pc.utf8_normalize(texts, "NFC") if may_differ else texts


def standard_address(texts: pa.Array) -> pa.Array:
    """`storgata  12 b ,oslo` is `STORGATA 12B, OSLO`."""
    texts = pc.utf8_upper(texts)
    for pattern, replacement in (
        (r"[\s\pZ]*,[\s\pZ]*", ", "),
        (r"[\s\pZ]+", " "),
        (r"([0-9]) ([A-ZÆØÅ])(,|$)", r"\1\2\3"),
    ):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return trimmed(texts)


def standard_postcode(texts: pa.Array) -> pa.Array:
    """`301` and `NO-0301` are `0301`. A foreign one is left as it is."""
    digits = pc.struct_field(
        pc.extract_regex(texts, r"^(?i:NO?[- ]?)?(?P<digits>[0-9]{1,4})(?:\.0)?$"), "digits"
    )
    return pc.coalesce(pc.ascii_lpad(digits, 4, "0"), texts)
