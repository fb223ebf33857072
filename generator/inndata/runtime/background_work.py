"""Waiting for the threads, processes and pools that a script starts, and noticing those that fail."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.pool import Pool
from multiprocessing.process import BaseProcess
from typing import Any

from inndata.contract.errors import InndataError

_EVENT_LOOP_THREADS = "asyncio"  # gcsfs still needs these to close its files


class BackgroundWork:
    """Make it before the script is imported."""

    def __init__(self, folder: str) -> None:
        self._pid = os.getpid()
        self._thread_errors: list[Exception] = []
        self._unjudged = _watch_processes(folder)
        threading.excepthook = self._note_thread_error

    def _note_thread_error(self, arguments: threading.ExceptHookArgs) -> None:
        error, thread = arguments.exc_value, arguments.thread
        if isinstance(error, Exception) and thread and not thread.daemon and os.getpid() == self._pid:
            self._thread_errors.append(error)
        else:
            log_lost_error(arguments)

    def finish(self) -> None:
        """Waits for the work. Raises an error if a thread or a process has failed."""
        _wait_for_threads()
        for pool in [each for each in gc.get_objects() if issubclass(type(each), Pool)]:
            pool.close()  # its workers are daemons, which would be cut off
            pool.join()
        for process in multiprocessing.active_children():
            if not process.daemon:
                process.join()
        if self._thread_errors:
            raise self._thread_errors[0]
        for process, code in list(self._unjudged.items()):
            if (code := code or process.exitcode) and code != -signal.SIGTERM:  # as from `terminate`
                ending = f"ended with exit code {code}" if code > 0 else f"was killed by signal {-code}"
                raise InndataError(
                    f"The script's process {process.name} {ending}, so its work may be missing.",
                    "The log has its error, if it raised one. If the script can do without that work, "
                    "let it read the process's `exitcode`.",
                )


def _watch_processes(folder: str) -> dict[BaseProcess, int | None]:
    """Returns a dict that gets the processes which code in `folder` starts, with their known exit codes.

    A process leaves it when it has ended well, or when the script kills it or reads how it ended.
    Python has no hook for a process that fails, so this wraps four public members of its class.
    """
    unjudged: dict[BaseProcess, int | None] = {}
    python = dict(vars(BaseProcess))

    def note_exit_codes() -> None:
        for process in [each for each, code in unjudged.copy().items() if code is None]:
            with suppress(ValueError):  # another thread has just closed it
                if (code := python["exitcode"].fget(process)) == 0:
                    unjudged.pop(process, None)
                elif code:
                    unjudged[process] = code

    def start(process: BaseProcess) -> None:
        note_exit_codes()  # a process that is kept holds file descriptors, even after its end
        python["start"](process)
        if sys._getframe(1).f_code.co_filename.startswith(folder):
            unjudged[process] = None

    def close(process: BaseProcess) -> None:
        note_exit_codes()  # a closed process no longer tells its own
        python["close"](process)

    def kill(process: BaseProcess) -> None:
        python["kill"](process)
        unjudged.pop(process, None)

    def exitcode(process: BaseProcess) -> Any:
        if (code := python["exitcode"].fget(process)) is not None:
            unjudged.pop(process, None)
        return code

    wrappers = {"start": start, "close": close, "kill": kill, "exitcode": property(exitcode)}
    for name, wrapper in wrappers.items():
        setattr(BaseProcess, name, wrapper)
    os.register_at_fork(after_in_child=unjudged.clear)
    return unjudged


def log_lost_error(arguments: Any) -> None:
    """Logs an error that `main` never sees, such as one in a daemon thread."""
    logging.error("An error could not be raised to main.", exc_info=arguments.exc_value)


def _wait_for_threads() -> None:
    if _script_threads():
        for pool in [each for each in gc.get_objects() if issubclass(type(each), Executor)]:
            if not _serves_event_loop(pool):
                pool.shutdown()  # or its idle threads would wait for ever
    while threads := _script_threads():
        threads[0].join()


def _serves_event_loop(pool: Executor) -> bool:
    with suppress(RuntimeError):  # it has been shut down
        if isinstance(pool, ThreadPoolExecutor):
            return pool.submit(threading.current_thread).result().name.startswith(_EVENT_LOOP_THREADS)
    return False


def _script_threads() -> list[threading.Thread]:
    others = [thread for thread in threading.enumerate() if thread is not threading.current_thread()]
    return [thread for thread in others if not (thread.daemon or thread.name.startswith(_EVENT_LOOP_THREADS))]
