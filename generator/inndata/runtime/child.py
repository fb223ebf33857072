"""What runs in the child: it calls a script's `main` once, and reports how that went."""

import faulthandler
import gc
import io
import json
import logging
import os
import sys
import tempfile
import threading
import time
import traceback
from importlib import import_module
from typing import Any

from inndata.contract import limits, names
from inndata.contract.errors import FinalError, InndataError
from inndata.runtime import libraries
from inndata.state.logs import SEVERITIES

_MODULE = names.SCRIPT_FILE.removesuffix(".py")


class Reporter(logging.Handler):
    """Sends reports to the processor, on copies of the streams that the script cannot close."""

    def __init__(self, marker: str) -> None:
        super().__init__()
        self._marker = marker
        self._streams = [os.fdopen(os.dup(number), "wb") for number in (1, 2)]
        self.paths = ("", "")  # the folder of the script's copy, and the one to show in its place

    def _line(self, kind: str, values: dict[str, Any]) -> bytes:
        for key, value in values.items():
            if isinstance(value, str):
                # More than a log entry holds, so that the processor masks before it cuts.
                most = 2 * limits.LOG_CHARACTERS
                text = value if len(value) < 2 * most else f"{value[:most]} {value[-most:]}"
                values[key] = text.replace(*self.paths).encode(errors="replace").decode()
        return f"{self._marker}{json.dumps({'kind': kind, **values})}\n".encode()

    def send(self, kind: str, **values: Any) -> None:
        self._streams[0].write(self._line(kind, values))
        self._streams[0].flush()

    def send_on_both(self, kind: str, **values: Any) -> None:
        for stream in self._streams:
            stream.write(b"\n" + self._line(kind, values))  # the line before may have been cut off
            stream.flush()

    def emit(self, record: logging.LogRecord) -> None:
        try:
            message = self.format(record)
        except Exception:
            return self.handleError(record)
        return self.send(
            "log", severity=SEVERITIES[min(max(record.levelno // 10, 1), 5) - 1], message=message
        )


def run_script(task: dict[str, Any], reporter: Reporter) -> None:
    folder = task["folder"]
    _set_up(task, reporter)
    cause = details = ""
    is_final = False
    try:
        libraries.adapt()
        module = import_module(_MODULE)
        module.main(task["url"])
        _close_open_files(vars(module))
    except FinalError as error:
        cause, is_final = str(error), True
    except BaseException as error:
        cause, details = _explain(error, folder)
    reporter.send("result", cause=cause, details=details, is_final=is_final)


def _close_open_files(globals_: dict[str, Any]) -> None:
    """Closes the files that the script left open. What is written to a bucket arrives only on closing."""
    for name in [name for name, value in globals_.items() if isinstance(value, io.IOBase)]:
        del globals_[name]
    gc.collect()
    if fsspec := sys.modules.get("fsspec.spec"):
        for file in gc.get_objects():
            if issubclass(type(file), fsspec.AbstractBufferedFile) and file.writable():
                file.close()
                while not file.closed:  # gcsfs closes a collected file in a thread of its own
                    time.sleep(0.005)


def _set_up(task: dict[str, Any], reporter: Reporter) -> None:
    os.environ.update(task["variables"])
    tempfile.tempdir = None
    os.chdir(task["folder"])
    sys.path.insert(0, task["folder"])
    sys.dont_write_bytecode = True
    reporter.paths = (task["folder"] + os.sep, task["shown_as"])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, errors="backslashreplace")
    faulthandler.enable(all_threads=False)
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[reporter], force=True)
    threading.excepthook = sys.unraisablehook = _log_lost_error


def _log_lost_error(arguments: Any) -> None:
    """Logs an error that `main` never sees, such as a failed upload in a thread."""
    logging.error("An error could not be raised to main.", exc_info=arguments.exc_value)


def _explain(error: BaseException, folder: str) -> tuple[str, str]:
    """One line that says what and where, and the traceback from the script's first frame on."""
    summary = traceback.TracebackException.from_exception(error)
    script_frames = [frame for frame in summary.stack if frame.filename.startswith(folder)]
    del summary.stack[: summary.stack.index(script_frames[0]) if script_frames else None]
    message = f"{type(error).__name__}: {error}".strip().removesuffix(":")
    if (
        isinstance(error, InndataError) and script_frames
    ):  # its message says all, and our own frames would bury it
        del summary.stack[summary.stack.index(script_frames[-1]) + 1 :]
        summary.__cause__ = summary.__context__ = None
    elif isinstance(error, SystemExit):
        message = f"The script exited ({message}). Return from main, or raise an error."
    elif isinstance(error, MemoryError):
        message = f"The script ran out of memory ({message}). Raise memory_size in config.yaml."
    place = (
        f" ({os.path.basename(script_frames[-1].filename)}, line {script_frames[-1].lineno})"
        if script_frames
        else ""
    )
    return message + place, "".join(summary.format()).rstrip()
