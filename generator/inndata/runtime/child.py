"""What runs in the child: it calls a script's `main` once, and reports how that went."""

import faulthandler
import io
import json
import logging
import os
import sys
import tempfile
import threading
import traceback
from importlib import import_module
from typing import Any

from inndata.contract import limits, names
from inndata.contract.errors import ConflictError, FinalError, InndataError
from inndata.runtime import finishing, libraries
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
    result: dict[str, Any] = {"cause": "", "details": ""}
    child = os.getpid()
    try:
        libraries.adapt()
        module = import_module(_MODULE)
        finishing.require_finished(module.main(task["url"]))
        if os.getpid() != child:
            raise FinalError(
                "A process that the script forked returned from main.",
                "End it with os._exit(0), or use multiprocessing.",
            )
        finishing.wait_for_background_work()
        finishing.close_open_files(vars(module))
        if task["gateway"]:
            result["rows"] = finishing.check_outputs(task["gateway"])
    except FinalError as error:
        result |= {"cause": str(error), "is_final": True}
    except ConflictError as error:
        result |= {"cause": str(error), "is_conflict": True}
    except BaseException as error:
        if os.getpid() != child and isinstance(error, SystemExit):
            os._exit(error.code if isinstance(error.code, int) else int(error.code is not None))
        result["cause"], result["details"] = _explain(error, folder)
    reporter.send("result", **result)
    if os.getpid() != child:
        os._exit(1)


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
