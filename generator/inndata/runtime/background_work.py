"""The threads, processes and pools that a script starts. A failure in one of them fails the attempt.

Python tells nobody when a process or a pool's task fails, and has no hook for it. So the public methods
that start such work, and those that ask for its result, are wrapped in the child.
"""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import AsyncResult, Pool
from multiprocessing.process import BaseProcess
from types import FrameType
from typing import Any

from wrapt import wrap_function_wrapper

from inndata.contract.errors import InndataError

_EVENT_LOOP_THREADS = "asyncio"  # gcsfs still needs these to close its files
_WRAPPERS = (__name__, "wrapt.wrappers")
_EXECUTORS = ("concurrent.futures._base", "concurrent.futures.process")  # their `map` calls `submit`

Call = Callable[..., Any]


class BackgroundWork:
    """Make it before the script is imported. Libraries look after their own processes and pools."""

    def __init__(self, folder: str, report_failure: Callable[[BaseException], None]) -> None:
        """`report_failure` is for errors in a forked process, which never calls `finish`."""
        self._folder = folder
        self._report_failure = report_failure
        self._pid = os.getpid()
        self._errors: list[BaseException] = []
        self._processes: set[BaseProcess] = set()  # whose exit codes have not been read
        self._tasks: dict[Future[Any] | AsyncResult[Any], None] = {}  # whose results nobody has asked for
        threading.excepthook = self._note_thread_error
        for owner, methods, wrapper in (
            (BaseProcess, ["start"], self._start_process),
            (BaseProcess, ["join", "close"], self._end_process),
            (ThreadPoolExecutor, ["submit"], self._start_task),
            (ProcessPoolExecutor, ["submit"], self._start_task),
            (Pool, ["apply_async", "map_async", "starmap_async"], self._start_task),
            (Future, ["result", "exception"], self._ask_for_result),
            (AsyncResult, ["get", "successful"], self._ask_for_result),
        ):
            for method in methods:
                wrap_function_wrapper(owner, method, wrapper)

    def _is_called_by_script(self, through: tuple[str, ...] = ()) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_globals.get("__name__") in (*_WRAPPERS, *through):
            frame = frame.f_back
        return bool(frame and frame.f_code.co_filename.startswith(self._folder))

    def _note_thread_error(self, arguments: threading.ExceptHookArgs) -> None:
        error, thread = arguments.exc_value, arguments.thread
        if isinstance(error, Exception) and thread and not thread.daemon:
            self._fail(error)
        else:
            log_lost_error(arguments)

    def _fail(self, error: BaseException) -> None:
        if os.getpid() == self._pid:
            self._errors.append(error)
        else:
            self._report_failure(error)

    def _start_process(self, start: Call, process: BaseProcess, arguments: Any, options: Any) -> None:
        self._read_exit_codes()  # a process that is kept holds file descriptors, even after its end
        start(*arguments, **options)
        if self._is_called_by_script():
            self._processes.add(process)

    def _end_process(self, end: Call, _process: BaseProcess, arguments: Any, options: Any) -> None:
        self._read_exit_codes()  # a closed process no longer tells its own
        end(*arguments, **options)
        self._read_exit_codes()

    def _read_exit_codes(self) -> None:
        for process in list(self._processes):
            try:
                if _has_ended_well(process):
                    self._processes.discard(process)
            except InndataError as error:
                self._processes.discard(process)
                self._fail(error)

    def _start_task(self, start: Call, _pool: object, arguments: Any, options: Any) -> Any:
        task = start(*arguments, **options)
        if self._is_called_by_script(through=_EXECUTORS) and not options.get("error_callback"):
            self._tasks[task] = None
        return task

    def _ask_for_result(self, ask: Call, task: Any, arguments: Any, options: Any) -> Any:
        try:
            return ask(*arguments, **options)
        finally:
            if task.done() if isinstance(task, Future) else task.ready():  # or else the wait has timed out
                self._tasks.pop(task, None)

    def finish(self) -> None:
        """Waits for the work, as Python does when a program ends. Raises the first error that nobody saw."""
        _wait_for_threads()
        for process in multiprocessing.active_children():
            if not process.daemon:
                process.join()
        self._read_exit_codes()
        if self._errors:
            raise self._errors[0]
        for task in list(self._tasks):
            if isinstance(task, Future):
                if not task.cancelled():
                    task.result()
            elif task.ready():
                task.get()
            else:
                raise InndataError(
                    "A task in a multiprocessing pool had not finished when main returned.",
                    "Call get() on the result of each task, before the pool's `with` statement ends.",
                )


def log_lost_error(arguments: Any) -> None:
    """Logs an error that `main` never sees, such as one in a daemon thread."""
    logging.error("An error could not be raised to main.", exc_info=arguments.exc_value)


def _has_ended_well(process: BaseProcess) -> bool:
    """False while it runs. Raises an error if it has failed."""
    try:
        code = process.exitcode
    except ValueError:  # another thread has read the code, and closed the process
        return True
    if code is None or code in (0, -signal.SIGTERM):  # `terminate` is the script's own choice
        return code is not None
    ending = f"ended with exit code {code}" if code > 0 else f"was killed by signal {-code}"
    raise InndataError(
        f"The script's process {process.name} {ending}, so its work may be missing.",
        "The log has its error, if it raised one. To stop a process on purpose, use terminate().",
    )


def _wait_for_threads() -> None:
    if _script_threads():
        for pool in [each for each in gc.get_objects() if issubclass(type(each), Executor)]:
            if getattr(pool, "_thread_name_prefix", "") != _EVENT_LOOP_THREADS:
                pool.shutdown()  # or its idle threads would wait for ever
    while threads := _script_threads():
        threads[0].join()


def _script_threads() -> list[threading.Thread]:
    others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
    return [thread for thread in others if not (thread.daemon or thread.name.startswith(_EVENT_LOOP_THREADS))]
