"""The fork server's process. It imports libraries but never uses them, which is what makes a fork safe.

A declared source with no script runs no user code. Its files run in this process, which then never forks.
"""

import gc
import json
import multiprocessing
import os
import signal
import sys
import time
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import IO, Any

from inndata.runtime import libraries
from inndata.runtime.child import Reporter, run_script
from inndata.runtime.fork_client import MARKER_VARIABLE

_MOST_REPORTED_MODULES = 500  # so that the list fits in the pipe, which is read after the child has ended


def _preload(modules: Iterable[str]) -> None:
    with warnings.catch_warnings(action="ignore"):
        for module in modules:
            with suppress(Exception):  # the script's own import will say what is wrong
                import_module(module)
    gc.freeze()  # or each child's collector would touch, and so copy, every page


def _seconds_to_live(task: dict[str, Any]) -> int:
    """Even if the processor and the fork server are killed, the child must end before its lease does."""
    return max(int(task["deadline"] - time.time()), 0) + 3


def _run_here(task: dict[str, Any], reporter: Reporter) -> None:
    set_alarm = getattr(signal, "alarm", lambda seconds: 0)  # Windows has none
    set_alarm(_seconds_to_live(task))
    reporter.send("started", pid=os.getpid())
    gc.enable()
    run_script(task, reporter)
    set_alarm(0)


def _in_child(task: dict[str, Any], reporter: Reporter, tasks: IO[bytes], sender: Connection) -> None:
    os.setpgid(0, 0)
    tasks.close()
    signal.alarm(_seconds_to_live(task))
    reporter.send("started", pid=os.getpid())
    preloaded = set(sys.modules)
    gc.enable()
    run_script(task, reporter)
    sender.send(
        [name for name in list(sys.modules) if name not in preloaded and libraries.survives_fork(name)][
            :_MOST_REPORTED_MODULES
        ]
    )


def _fork(task: dict[str, Any], reporter: Reporter, tasks: IO[bytes]) -> list[str]:
    """Runs one task in a child. Returns the modules that the child had to import, to preload for the next."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_in_child, args=(task, reporter, tasks, sender))
    with receiver, sender:
        with warnings.catch_warnings(action="ignore"):  # about numpy's and Arrow's idle threads
            child.start()
        # No task comes while one runs, so something to read means that the processor is gone.
        while child.is_alive() and not (ready := wait([child.sentinel, tasks.fileno()], 0.5)):
            pass
        if child.is_alive() and child.sentinel in ready:
            child.join()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid or 0, signal.SIGKILL)  # with all that it started
        child.kill()
        child.join()
        reporter.send_on_both("ended", code=child.exitcode)
        child.close()
        return receiver.recv() if receiver.poll() else []


def main() -> None:
    reporter = Reporter(os.environ.pop(MARKER_VARIABLE))
    tasks = os.fdopen(os.dup(0), "rb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    gc.disable()
    _preload(sys.argv[1:])
    del sys.argv[1:]
    reporter.send("ready")
    missed_modules: list[str] = []
    for line in tasks:
        task = json.loads(line)
        if not task["has_script"]:
            _run_here(task, reporter)
            reporter.send_on_both("ended", code=0)
            continue
        if not hasattr(os, "fork"):
            _run_here(task, reporter)
            return
        if missed_modules:
            _preload(missed_modules)
        missed_modules = _fork(task, reporter, tasks)
        gc.collect()


if __name__ == "__main__":
    main()
