"""A table as a stream of batches, which is how every step of a job takes it and gives it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Batches = Iterator[pa.RecordBatch]


class StartOverError(Exception):
    """The batches so far were read with the wrong types or names, so the file must be read again."""


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Lets a second core make the next item while the caller works on this one. No item may be None.

    Arrow's own readers go much further ahead, which a processor has no room for.
    """
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(next, items, None)
        while (item := following.result()) is not None:
            following = pool.submit(next, items, None)
            yield item
