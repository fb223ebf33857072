"""Spreads the sources of a large repo over the machine's cores."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from itertools import chain

from inndata.checks.findings import Finding
from inndata.checks.source_folder import SourceTask, check_source_folder
from inndata.repo.tree import FolderTree

# With fewer sources than this, a process costs more to start than it saves. Linux forks, which is quicker.
_SOURCES_PER_PROCESS = 50 if sys.platform == "linux" else 300
_MOST_PROCESSES = 4  # limits the use of memory

_worker_tasks: list[SourceTask] = []  # filled only in a worker process


def check_source_folders(tasks: Sequence[SourceTask]) -> list[Finding]:
    with_scripts = sum(task.script_context is not None for task in tasks)
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES, with_scripts // _SOURCES_PER_PROCESS)
    # A commit is read through one git process, which several processes cannot share.
    if processes < 2 or not isinstance(tasks[0].tree, FolderTree):
        return [finding for task in tasks for finding in check_source_folder(task)]

    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    first = check_source_folder(tasks[0])  # fills the caches once, before the fork
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    # Otherwise each worker's garbage collector touches, and so copies, all the memory that it inherits.
    gc.freeze()
    try:
        with ProcessPoolExecutor(processes, context, _start_worker, (tasks,)) as pool:
            return list(chain(first, *pool.map(_check_task_at, range(1, len(tasks)), chunksize=25)))
    finally:
        gc.unfreeze()


def _start_worker(tasks: Sequence[SourceTask]) -> None:
    """A forked worker inherits the tasks, so only their numbers need to be sent to it."""
    _worker_tasks[:] = tasks
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # so that only the main process reports Ctrl-C


def _check_task_at(index: int) -> list[Finding]:
    return check_source_folder(_worker_tasks[index])
