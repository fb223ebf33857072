"""The name that a heading gets in BigQuery. It follows from the heading alone, so all files agree on it."""

import re
import unicodedata
from collections.abc import Sequence

from inndata.contract import imports
from inndata.contract.errors import Advice, DataError
from inndata.data.core.columns import shown

_SYMBOLS = {"<=": "le", ">=": "ge", "≤": "le", "≥": "ge", "<": "lt", ">": "gt", "%": "pct", "+": "plus"}
_SYMBOL = re.compile("|".join(map(re.escape, _SYMBOLS)))
# Words, with no more between them than spelling. Between two digits, only a space or a hyphen is that.
_PLAIN = re.compile(r"[a-z0-9]+(?:(?:[ _-]+|(?!(?<=[0-9]).[0-9])[ _.,:/()'-]+)[a-z0-9]+)*[ .:?)]*")


def column_name(heading: str) -> str:
    """`Beløp (kr)` is `beloep_kr`, and `Alder <18` is `alder_lt_18`. One that would lose more gets a mark."""
    spelt_out = _SYMBOL.sub(lambda symbol: f" {_SYMBOLS[symbol[0]]} ", heading).strip()
    plain = imports.in_plain_letters(spelt_out)
    if _PLAIN.fullmatch(plain) and len(plain) <= imports.NAME_LENGTH - len("n_"):
        return imports.legal_name(plain)
    return imports.marked_name(unicodedata.normalize("NFC", heading).lower())


def column_names(headings: Sequence[str], path: str) -> list[str]:
    taken: dict[str, str] = {}
    for heading in headings:
        if (name := column_name(heading)) in taken:
            raise DataError.about(
                path,
                f"has two headings that differ only in their spelling, so they would be one column: "
                f"{shown(taken[name])} and {shown(heading)}.",
                Advice(
                    "Give other names with the options {names} and {header_row}, or ask the supplier to "
                    "rename one."
                ),
            )
        taken[name] = heading
    return list(taken)
