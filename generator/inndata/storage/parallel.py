"""Many calls to storage at once, since each of them mostly waits."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import Any, Self, TypeVar

from inndata.contract import limits

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# A thread sets this while its calls are so quick that handing them to other threads would take longer.
calls_are_quick = ContextVar("calls_are_quick", default=False)

_idle_pools: list[ThreadPoolExecutor] = []  # new threads for each block would cost more than its calls
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_pools.clear)  # a fork leaves their threads behind


class ParallelCalls:
    """Makes calls while a `with` block goes on. None is still running when the block has ended.

    Each block has a pool to itself, so a call may open a block of its own, and never waits for another's.
    """

    def __enter__(self) -> Self:
        try:
            self._pool = _idle_pools.pop()
        except IndexError:
            self._pool = ThreadPoolExecutor(limits.PARALLEL_REQUESTS)
        self._calls: list[Future[Any]] = []
        return self

    def submit(self, call: Callable[..., _Result], *arguments: Any) -> Future[_Result]:
        if not calls_are_quick.get():
            self._calls.append(future := self._pool.submit(call, *arguments))
            return future
        future = Future()
        try:
            future.set_result(call(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    def __exit__(self, *_: object) -> None:
        wait(self._calls)
        _idle_pools.append(self._pool)


def in_parallel(call: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Returns the results in the order of the items. No call is still running when it returns or raises."""
    items = list(items)
    if len(items) < 2 or calls_are_quick.get():
        return list(map(call, items))
    with ParallelCalls() as pool:
        futures = [pool.submit(call, item) for item in items]
        try:
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()  # after an error, those that have not started
