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
    seen: Collection[str] = ()  # the earlier outputs that the script has found to exist
    read: Collection[str] = ()  # those that it read before it wrote anything


class Replacement(NamedTuple):
    of_this_upload: list[str]
    of_other_uploads: list[str]
    spared: list[str]  # since the script may have relied on them


def replaced_outputs(
    earlier: EarlierOutputs, run: NewRun, choice: str, existing: Callable[[list[str]], list[str]]
) -> Replacement:
    """`choice` is `earlier_parts`. `existing` picks the names that are still there and still this file's."""
    versioned = {_VERSION.sub("_v", name) for name in run.written}
    forms = {_form_of(name) for name in run.written}

    spared: list[str] = []

    def replaceable(names: Collection[str]) -> list[str]:
        others = (name for name in names if name not in run.written)
        return sorted(name for name in others if _VERSION.sub("_v", name) not in versioned)

    def unless_relied_on(names: list[str]) -> list[str]:
        """A script that finds an output, and writes none in its place, may have skipped that work."""
        if any(name in run.seen and _form_of(name) not in forms for name in names):
            spared.extend(name for name in names if _form_of(name) not in forms)
            return [name for name in names if _form_of(name) in forms]
        return names

    of_this_upload = unless_relied_on(existing(replaceable(earlier.of_this_upload)))
    if read := [name for name in of_this_upload if name in run.read]:
        if choice == "auto":
            raise _built_on_error(read[0])
        of_this_upload = [] if choice == "keep" else of_this_upload
    uploads = [replaceable(names) for names in earlier.of_other_uploads]
    if choice == "keep":
        return Replacement(of_this_upload, [], spared)
    if choice == "replace":
        of_others = unless_relied_on(existing([name for names in uploads for name in names]))
        return Replacement(of_this_upload, of_others, spared)
    partitions = {posixpath.dirname(name) for name in run.written if _has_random_name(name)}
    replaced = []
    for names in uploads:
        parts = [name for name in names if _has_random_name(name)]
        matching = existing([name for name in parts if posixpath.dirname(name) in partitions])
        if matching and choice == "auto":
            _refuse_mixture(existing([name for name in parts if posixpath.dirname(name) not in partitions]))
        replaced += matching
    return Replacement(of_this_upload, replaced, spared)


def is_generated(name: str) -> bool:
    """Whether a program must have made up the name."""
    return _form_of(name) != name


def _has_random_name(name: str) -> bool:
    return _RANDOM.search(posixpath.basename(name)) is not None


def _form_of(name: str) -> str:
    """The name without what differs from run to run."""
    return _TIME.sub("*", _RANDOM.sub("*", name))


def _built_on_error(name: str) -> FinalError:
    return FinalError(
        f"The script read {mask(name)}, which an earlier run of this file wrote, and then wrote another like "
        "it. To keep both could count rows twice, and to delete the first could lose rows.",
        "Set `earlier_parts` in config.yaml: `keep` if the script writes only what is missing, or "
        "`replace_matching` if it writes all the file's rows again.",
    )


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
