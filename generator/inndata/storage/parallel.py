"""Many calls to storage at once, since each of them mostly waits."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from inndata.contract import limits

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_parallel(call: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Returns the results in the order of the items. No call is still running when it returns or raises."""
    items = list(items)
    if len(items) < 2:
        return list(map(call, items))
    with ThreadPoolExecutor(limits.PARALLEL_REQUESTS) as pool:
        return list(pool.map(call, items))
