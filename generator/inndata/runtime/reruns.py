"""Keeps a file that runs again, or is corrected, from counting twice in a partitioned dataset.

pandas and pyarrow give each part of a dataset a random name, so a new run overwrites none of the old parts.
A new generation may be a correction, or the next period under the same name. `earlier_parts` in config.yaml
says which. With `auto`, the partitions decide: the same ones are a correction, and others a new period.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from inndata.contract import limits
from inndata.contract.errors import FinalError
from inndata.contract.escape import counted
from inndata.contract.identity import MASK, mask, mask_as_stored
from inndata.gateway.transaction import Transaction
from inndata.state.ledger import Step
from inndata.state.logs import Log

# The ledger masks what looks like an identity number, and a random name now and then has such digits.
_RANDOM_NAME = re.compile(r"/[0-9a-f*]{32,35}-\d+\.[a-z]+\Z")


def replace_earlier_parts(transaction: Transaction, steps: Sequence[Step], log: Log) -> None:
    """Adds to the attempt the deletes of the parts that its own replace. `steps` is the input's history."""
    earlier = _parts_by_generation(transaction, steps)
    if not earlier:
        return
    partitions = {
        posixpath.dirname(part.name) for part in transaction.outputs() if _RANDOM_NAME.search(part.name)
    }
    rerun = earlier.pop(transaction.input.generation, [])
    if partitions:
        transaction.delete_unless_changed(rerun)
    replaced = [name for parts in earlier.values() for name in _to_replace(transaction, parts, partitions)]
    transaction.delete_unless_changed(replaced)
    if replaced and transaction.behaviour.earlier_parts == "auto":
        log.write(
            "WARNING",
            f"This file replaces {counted(len(replaced), 'part')} from an earlier file of the same name, "
            f"such as {transaction.url_of(replaced[0])}. The bucket keeps them as old versions. If each such "
            "file holds new rows only, set `earlier_parts: keep` in config.yaml.",
        )


def _parts_by_generation(transaction: Transaction, steps: Sequence[Step]) -> dict[int, list[str]]:
    parts: dict[int, list[str]] = defaultdict(list)
    for step in steps:
        for output in step.outputs:
            if _RANDOM_NAME.search(output.url):
                name = output.url.removeprefix(transaction.url_of(""))
                parts[step.generation] += _unmasked(transaction, name)
    return parts


def _unmasked(transaction: Transaction, name: str) -> Iterator[str]:
    if MASK not in name:
        yield name
        return
    similar = transaction.storage.list(transaction.settings.product_bucket, name.partition(MASK)[0])
    yield from (item.name for item in similar if name in (mask(item.name), mask_as_stored(item.name)))


def _to_replace(transaction: Transaction, parts: list[str], partitions: set[str]) -> list[str]:
    """Chooses among the parts of one earlier generation. `partitions` are those that the attempt writes."""
    choice = transaction.behaviour.earlier_parts
    matching = [name for name in parts if posixpath.dirname(name) in partitions]
    if choice == "keep" or not (matching or choice == "replace"):
        return []
    matching = _still_there(transaction, matching)
    if choice == "replace_matching" or (choice == "auto" and not matching):
        return matching
    others = _still_there(transaction, [name for name in parts if posixpath.dirname(name) not in partitions])
    if others and choice == "auto":
        raise FinalError(
            "An earlier file of the same name wrote some of the same partitions, and also others, such as "
            f"{mask(transaction.url_of(posixpath.dirname(others[0])))}. To keep those could count rows "
            "twice, and to delete them could lose rows.",
            "Set `earlier_parts` in config.yaml: `replace` if a new file takes the place of all earlier "
            "ones, `replace_matching` if it does so only in its own partitions, or `keep` if it holds new "
            "rows only.",
        )
    return matching + others


def _still_there(transaction: Transaction, names: list[str]) -> list[str]:
    """Leaves out the parts that an earlier run has replaced, and those that the script itself deletes."""

    def is_there(name: str) -> bool:
        bucket = transaction.settings.product_bucket
        return name not in transaction.held and transaction.storage.stat(bucket, name) is not None

    with ThreadPoolExecutor(limits.PARALLEL_REQUESTS) as pool:
        return [name for name, exists in zip(names, pool.map(is_there, names), strict=True) if exists]
