"""The one rule for which of a file's earlier outputs a new run of its script replaces.

A new run of the same upload replaces them all. A new upload may be a correction, or the next period under the
same name, and `earlier_parts` in config.yaml says which. docs/scripts.md has the rule as tables.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from inndata.contract.errors import FinalError
from inndata.contract.identity import mask

_VERSION = re.compile(r"_v[0-9]+(?![0-9])")
# A library or a script makes these anew in each run. A star is a digit that the ledger has masked.
_RANDOM = re.compile(r"(?=[0-9*-]*[a-f])[0-9a-f*](?:-?[0-9a-f*]){15,}")
_TIME = re.compile(r"[0-9*](?:[-_:.T ]?[0-9*]){9,}")


class EarlierOutputs(NamedTuple):
    of_this_upload: Collection[str]  # with those of any publication that was cut off
    of_other_uploads: Sequence[Collection[str]]  # one for each upload


class NewRun(NamedTuple):
    written: Collection[str]
    has_seen: Callable[[str], bool]  # whether the script has found that an output exists


def replaced_outputs(
    earlier: EarlierOutputs, run: NewRun, choice: str, existing: Callable[[list[str]], list[str]]
) -> tuple[list[str], list[str]]:
    """Returns what is replaced of this upload's outputs, and of the other uploads' outputs.

    `choice` is `earlier_parts`. `existing` picks the names that are still there, and are still this file's.
    """
    versioned = {_VERSION.sub("_v", name) for name in run.written}
    forms = {_form_of(name) for name in run.written}

    def replaceable(names: Collection[str]) -> list[str]:
        others = (name for name in names if name not in run.written)
        return sorted(name for name in others if _VERSION.sub("_v", name) not in versioned)

    def unless_relied_on(names: list[str]) -> list[str]:
        """A script that finds an output, and writes none in its place, may have skipped that work."""
        if any(run.has_seen(name) and _form_of(name) not in forms for name in names):
            return [name for name in names if _form_of(name) in forms]
        return names

    of_this_upload = unless_relied_on(existing(replaceable(earlier.of_this_upload)))
    uploads = [replaceable(names) for names in earlier.of_other_uploads]
    if choice == "keep":
        return of_this_upload, []
    if choice == "replace":
        return of_this_upload, unless_relied_on(existing([name for names in uploads for name in names]))
    partitions = {posixpath.dirname(name) for name in run.written if _has_random_name(name)}
    replaced = []
    for names in uploads:
        parts = [name for name in names if _has_random_name(name)]
        matching = existing([name for name in parts if posixpath.dirname(name) in partitions])
        if matching and choice == "auto":
            _refuse_mixture(existing([name for name in parts if posixpath.dirname(name) not in partitions]))
        replaced += matching
    return of_this_upload, replaced


def is_generated(name: str) -> bool:
    """Whether a program must have made up the name."""
    return _form_of(name) != name


def _has_random_name(name: str) -> bool:
    return _RANDOM.search(posixpath.basename(name)) is not None


def _form_of(name: str) -> str:
    """The name without what differs from run to run."""
    return _TIME.sub("*", _RANDOM.sub("*", name))


def _refuse_mixture(in_other_partitions: Sequence[str]) -> None:
    if in_other_partitions:
        raise FinalError(
            "An earlier file of the same name wrote some of the same partitions, and also others, such as "
            f"{mask(posixpath.dirname(in_other_partitions[0]))}. To keep those could count rows twice, and "
            "to delete them could lose rows.",
            "Set `earlier_parts` in config.yaml: `replace` if a new file takes the place of all earlier "
            "ones, `replace_matching` if it does so only in its own partitions, or `keep` if it holds new "
            "rows only.",
        )
