"""The endings by which a file's name says that it corrects another, as in `oslo_v2.csv`."""

import posixpath
import re

from inndata.contract.identity import MASK

CORRECTED = ("rettet", "korrigert", "revidert")
REMARK_OR_COUNTER = (
    rf"(?:{'|'.join(CORRECTED)})[0-9]?|endelig|final|ny|kopi|copy|v(?:er|ersjon)?[0-9]+|[0-9](?=\))"
)
_ENDINGS = re.compile(rf"(?:[-_. (]{{1,3}}(?:{REMARK_OR_COUNTER})\)?){{1,3}}$", re.IGNORECASE)


def original_stem(name: str) -> str:
    """Gives `a/oslo` for `a/oslo.xlsx`, `a/oslo_v2.csv` and `a/oslo (1).csv`."""
    return _ENDINGS.sub("", _stem(name))


def is_named_as_correction(name: str) -> bool:
    """Masked names may look alike, so none of them is taken for a correction of another."""
    return MASK not in name and _ENDINGS.search(_stem(name)) is not None


def is_named_as_correction_of(name: str, earlier: str) -> bool:
    """`oslo_v2.csv` corrects `oslo.csv`, but `oslo_del2_v2.csv` corrects another part."""
    return is_named_as_correction(name) and earlier.lower().startswith(original_stem(name).lower())


def why_both_count(other: str) -> str:
    return (
        f"Its name says that it corrects {other}, but by config.yaml they are two deliveries, so the rows of "
        "both count. Withdraw the one that is wrong, or accept this one if both should count."
    )


def _stem(name: str) -> str:
    return posixpath.splitext(name.removesuffix(".gz"))[0]
