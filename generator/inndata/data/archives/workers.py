"""Converting many files in parallel, until each column has one type in all of them."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice
from typing import Any

from inndata.contract.errors import InndataError
from inndata.data.archives.conversion import Conversion, Task, convert
from inndata.data.core.columns import folded
from inndata.data.readers.fixedwidth.options import Widened

Outcome = tuple[Conversion, Widened]  # how a file went, and which types it called for
Progress = Callable[[int, int], None]  # given the files that are done, and all that there are to do

# Threads hold each other up on small files, but they start at once.
_FILES_WORTH_PROCESSES = {"fork": 10, "spawn": 50}
_worker = threading.local()


def convert_all(tasks: Sequence[Task], jobs: int, progress: Progress, may_use_processes: bool) -> None:
    """Converts the files. One is written again if a later file shows that a column must be wider."""
    pool, stopping = _start_pool(tasks, jobs, may_use_processes)
    widened, done, due = Widened(), 0, list(range(len(tasks)))
    try:
        while due:
            progress(done, total := done + len(due))
            for result, learned in _convert_each(pool, tasks, due, 2 * jobs, widened):
                if not result.error:
                    widened.floats |= learned.floats
                    widened.varied |= learned.varied
                progress(done := done + 1, total)
            due = [index for index, task in enumerate(tasks) if _is_narrow(task.result, widened)]
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def _convert_each(
    pool: Executor, tasks: Sequence[Task], due: list[int], ahead: int, widened: Widened
) -> Iterator[Outcome]:
    """Hands out a few files at a time, so that the rest can start with the types that those showed."""
    waiting, running = iter(due), dict[Future[Outcome], Task]()
    while True:
        for index in islice(waiting, ahead - len(running)):
            known = Widened(set(widened.floats), set(widened.varied))
            running[pool.submit(_convert_in_worker, index, tasks[index].result, known)] = tasks[index]
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            result, learned = future.result()
            running.pop(future).result = result
            yield result, learned


def _is_narrow(result: Conversion, widened: Widened) -> bool:
    """Tells whether the file was written with a type that is too narrow for some other file."""
    wider = {"integer": widened.floats, "category": widened.varied}
    return not result.error and any(
        folded(name) in wider.get(kind, ()) for name, kind in result.columns.items()
    )


def _start_pool(tasks: Sequence[Task], jobs: int, may_use_processes: bool) -> tuple[Executor, Any]:
    """Returns the workers, and the event that tells them to stop. Each worker gets all the tasks once."""
    # A fork saves loading the libraries again. It is not safe beside other threads, such as that of gcsfs.
    method = "fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn"
    stopping: Any
    if not may_use_processes or jobs == 1 or len(tasks) < _FILES_WORTH_PROCESSES[method]:
        stopping = threading.Event()
        return ThreadPoolExecutor(jobs, initializer=_start_worker, initargs=(tasks, stopping)), stopping
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    context = multiprocessing.get_context(method)
    stopping = context.Event()
    return ProcessPoolExecutor(min(jobs, len(tasks)), context, _start_process, (tasks, stopping)), stopping


def _start_worker(tasks: Sequence[Task], stopping: Any) -> None:
    _worker.tasks, _worker.stopping = tasks, stopping


def _start_process(tasks: Sequence[Task], stopping: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent says when to stop
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a fork has the parent's handler
    _start_worker(tasks, stopping)


def _convert_in_worker(index: int, result: Conversion, widened: Widened) -> Outcome:
    task = replace(_worker.tasks[index], result=result, widened=widened)
    try:
        convert(task, _worker.stopping.is_set)
    except InndataError as error:
        task.result.state, task.result.error = "failed", str(error.recast(InndataError, task.front_end))
    except OSError as error:
        task.result.state, task.result.error = "failed", str(error)
    return task.result, task.widened
