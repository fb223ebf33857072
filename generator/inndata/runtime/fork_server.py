"""The fork server's process. It imports libraries, and forks a child for each file.

It never sees a script or its data, opens no connection and starts no thread. That makes a fork safe.

A declared source with no script runs no user code. Its files run in this process, which then never forks.

On a laptop it takes several sources in turn. It then forks a copy of itself for each source with a script,
so that the modules that one script has needed are not loaded for the next.
"""

import gc
import json
import logging
import os
import select
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from itertools import chain, islice
from typing import IO, Any, NoReturn

from inndata.runtime import libraries
from inndata.runtime.child import Reporter, run_script
from inndata.runtime.fork_client import END_OF_SOURCE, MARKER_VARIABLE
from inndata.runtime.preloading import survives_fork

_MOST_REPORTED_BYTES = 16_000  # of module names. This much fits in any pipe


def _preload(modules: Iterable[str]) -> None:
    with warnings.catch_warnings(action="ignore"):
        for module in modules:
            with suppress(Exception):  # the script's own import will say what is wrong
                import_module(module)
    gc.freeze()  # or each child's collector would touch, and so copy, every page


def _seconds_to_live(task: dict[str, Any]) -> int:
    """The child's own time limit, which ends it before its lease even if nothing is left to kill it."""
    return max(int(task["deadline"] - time.time()), 0) + 3


def _run_here(task: dict[str, Any], reporter: Reporter) -> None:
    set_alarm = getattr(signal, "alarm", lambda seconds: 0)  # Windows has none
    set_alarm(_seconds_to_live(task))
    reporter.send("started", pid=os.getpid())
    gc.enable()
    run_script(task, reporter)
    set_alarm(0)


def _run_in_child(task: dict[str, Any], reporter: Reporter, tasks: IO[bytes], sender: int) -> NoReturn:
    """Runs the task, and exits without Python's clean-up, which would touch, and so copy, every page."""
    try:
        os.setpgid(0, 0)
        tasks.close()
        signal.alarm(_seconds_to_live(task))
        reporter.send("started", pid=os.getpid())
        preloaded_count = len(sys.modules)
        gc.enable()
        run_script(task, reporter)
        with suppress(Exception):
            logging.shutdown()  # a handler of the script's may still hold lines
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):  # the script may have closed or replaced it
                stream.flush()
        missed_modules = _newest_modules(len(sys.modules) - preloaded_count)
        os.write(sender, " ".join(missed_modules).encode()[: _MOST_REPORTED_BYTES - 1] + b"\n")
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _newest_modules(count: int) -> list[str]:
    """Returns those of the last `count` imports that can be preloaded.

    It looks at no other name in `sys.modules`, since the kernel would copy the page that each lies on.
    """
    newest = list(islice(reversed(sys.modules), max(count, 0)))
    return [name for name in reversed(newest) if survives_fork(name)]


def _fork(task: dict[str, Any], reporter: Reporter, tasks: IO[bytes]) -> list[str]:
    """Runs one task in a child. Returns the modules that the child had to import, to preload for the next."""
    receiver, sender = os.pipe()
    with warnings.catch_warnings(action="ignore"):  # about numpy's and Arrow's idle threads
        child = os.fork()
    if child == 0:
        _run_in_child(task, reporter, tasks, sender)
    os.close(sender)
    module_names, ended_pid, status = b"", 0, 0
    # No task comes while one runs, so something to read in `tasks` means that the processor is gone.
    # The pipe alone cannot show a crash, since a process that the script has started may keep it open.
    while not ended_pid and not (ready := select.select([receiver, tasks.fileno()], [], [], 0.5)[0]):
        ended_pid, status = os.waitpid(child, os.WNOHANG)
    if receiver in ready and not (module_names := os.read(receiver, _MOST_REPORTED_BYTES)):
        ended_pid, status = os.waitpid(child, 0)
    os.close(receiver)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child, signal.SIGKILL)  # with all that it started
    if not ended_pid:
        os.kill(child, signal.SIGKILL)
    # The processor can publish while the kernel frees the child's memory.
    reporter.send_on_both("ended", code=os.waitstatus_to_exitcode(status))
    if not ended_pid:
        os.waitpid(child, 0)
    return module_names.decode(errors="ignore").split()


def _run_tasks(lines: Iterable[bytes], reporter: Reporter, tasks: IO[bytes]) -> None:
    """Runs the tasks of one source."""
    missed_modules: list[str] = []
    for line in lines:
        if line == END_OF_SOURCE:
            return
        task = json.loads(line)
        if not task["has_script"]:
            _run_here(task, reporter)
            reporter.send_on_both("ended", code=0)
            continue
        if not hasattr(os, "fork"):
            _run_here(task, reporter)
            sys.exit()
        if missed_modules and task["may_preload"]:
            _preload(missed_modules)
        missed_modules = _fork(task, reporter, tasks)
        gc.collect()


def _run_one_of_several_sources(source: dict[str, Any], reporter: Reporter, tasks: IO[bytes]) -> None:
    """Runs a source's tasks with its variables, and leaves none of those for the next source."""
    variables_before = dict(os.environ)
    os.environ.update(source["source_variables"])
    if source["has_script"] and hasattr(os, "fork"):
        _run_tasks_in_copy(reporter, tasks)
    else:
        reporter.send("ready")
        _run_tasks(tasks, reporter, tasks)
    os.environ.clear()
    os.environ.update(variables_before)


def _run_tasks_in_copy(reporter: Reporter, tasks: IO[bytes]) -> None:
    with warnings.catch_warnings(action="ignore"):  # about numpy's and Arrow's idle threads
        copy = os.fork()
    if copy == 0:
        reporter.send("ready")  # a task that came before the fork would lie in both processes' buffers
        _run_tasks(tasks, reporter, tasks)
        os._exit(0)
    if os.waitpid(copy, 0)[1]:
        sys.exit(1)  # so that the processor does not wait for the task that the copy had


def main() -> None:
    reporter = Reporter(os.environ.pop(MARKER_VARIABLE))
    tasks = os.fdopen(os.dup(0), "rb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    gc.disable()
    _preload(sys.argv[1:])
    libraries.adapt_for_all_children()
    del sys.argv[1:]
    reporter.send("ready")
    for line in tasks:
        if "source_variables" in (message := json.loads(line)):
            _run_one_of_several_sources(message, reporter, tasks)
            reporter.send("ready")
        else:
            _run_tasks(chain([line], tasks), reporter, tasks)


if __name__ == "__main__":
    main()
