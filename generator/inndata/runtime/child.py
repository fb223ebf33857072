"""What runs in the child: it calls a script's `main` or writes the declared tables, and reports back."""

import faulthandler
import io
import json
import logging
import os
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

from inndata.contract import limits, names
from inndata.contract.errors import ConflictError, FinalError, InndataError
from inndata.runtime import finishing, libraries, output_checks
from inndata.runtime.background_work import BackgroundWork, log_lost_error
from inndata.runtime.debugger import start_debugger
from inndata.runtime.failures import Explainer
from inndata.runtime.redaction import Redactor
from inndata.runtime.sockets import guard_sockets
from inndata.state.logs import SEVERITIES

_MODULE = names.SCRIPT_FILE.removesuffix(".py")


class Reporter(logging.Handler):
    """Sends reports to the processor, on copies of the streams that the script cannot close."""

    def __init__(self, marker: str) -> None:
        super().__init__()
        self._marker = marker
        self._streams = [os.fdopen(os.dup(number), "wb") for number in (1, 2)]
        self.shown_paths: dict[str, str] = {}  # paths in the script's copy, and what to show in their place

    def _line(self, kind: str, values: dict[str, Any]) -> bytes:
        for key, value in values.items():
            if isinstance(value, str):
                # More than a log entry holds, so that the processor masks before it cuts.
                most = 2 * limits.LOG_CHARACTERS
                text = value if len(value) < 2 * most else f"{value[:most]} {value[-most:]}"
                for path, shown in self.shown_paths.items():
                    text = text.replace(path, shown)
                values[key] = text.encode(errors="replace").decode()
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
        severity = SEVERITIES[min(max(record.levelno // 10, 1), 5) - 1]
        is_redacted = isinstance(self.formatter, Explainer)  # a script may have put in its own
        is_from_script = record.pathname.startswith(tuple(self.shown_paths))
        is_caught = is_from_script and record.levelno >= logging.ERROR and sys.exception() is not None
        return self.send(
            "log", severity=severity, message=message, is_redacted=is_redacted, is_caught=is_caught
        )


def run_script(task: dict[str, Any], reporter: Reporter) -> None:
    folder = task["folder"]
    _set_up(task, reporter)
    redactor = Redactor(folder, lambda: _code_in(folder), task["logged_already"])
    explainer = Explainer(folder, redactor if task["hides_values"] else None)
    reporter.setFormatter(explainer)
    debugger = start_debugger(folder)
    result: dict[str, Any] = {"cause": "", "details": ""}
    child = os.getpid()
    failure: BaseException | None = None
    try:
        if task["has_script"] and not task["converts"]:
            if task["hosts"] is not True:
                guard_sockets(tuple(task["hosts"]), lambda host: reporter.send("refused", host=host))
            result["rows"] = _call_main(task, child)
        else:
            _write_tables(task["url"], task)
    except FinalError as error:
        result |= {"cause": explainer.message(error), "is_final": True}
        failure = error
    except ConflictError as error:
        result |= {"cause": str(error), "is_conflict": True}
    except BaseException as error:
        if os.getpid() != child and isinstance(error, SystemExit):
            os._exit(error.code if isinstance(error.code, int) else int(error.code is not None))
        result["cause"], result["place"], result["details"] = explainer.explain(error)
        result["is_outage"] = isinstance(error, InndataError) and error.is_outage
        failure = error
    if debugger and failure:
        debugger.stop_at_failure(failure)
    reporter.send("result", **result)
    if os.getpid() != child:
        os._exit(1)


def _code_in(folder: str) -> bytes:
    return b"\n".join(file.read_bytes() for file in Path(folder).glob("*.py"))


def _call_main(task: dict[str, Any], child: int) -> list[int | None]:
    """Returns the rows of each output."""
    sys.path.insert(0, task["folder"])
    libraries.adapt_for_this_child()
    background_work = BackgroundWork(task["folder"])
    exit_handlers = finishing.collect_exit_handlers(task["folder"])
    module = import_module(_MODULE)
    returned = module.main(task["url"])
    finishing.require_finished(returned)
    if os.getpid() != child:
        raise FinalError(
            "A process that the script forked returned from main.",
            "End it with os._exit(0), or use multiprocessing.",
        )
    if task["tables"]:
        _write_tables(returned, task)
    del returned  # it may be a file, which is closed when nothing refers to it
    background_work.finish()
    while exit_handlers:
        exit_handlers.pop()()
    finishing.close_open_files(vars(module))
    return output_checks.check_outputs(task["gateway"], task["url"]) if task["gateway"] else []


def _write_tables(source: object, task: dict[str, Any]) -> None:
    if "rewrite" in task["tables"]:
        from inndata.data.declared.rewriting import rewrite_versions

        rewrite_versions(folder=task["folder"], **task["tables"])
        return
    from inndata.data.declared.attempt import write_declared_tables  # Arrow is slow to import

    write_declared_tables(source, task["url"], folder=task["folder"], **task["tables"])


def _set_up(task: dict[str, Any], reporter: Reporter) -> None:
    os.environ.update(task["variables"])
    tempfile.tempdir = None
    os.chdir(task["folder"])
    sys.dont_write_bytecode = True
    shown_files = {os.path.join(task["folder"], name): path for name, path in task["shown_files"].items()}
    reporter.shown_paths = {**shown_files, task["folder"] + os.sep: task["shown_as"]}
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, errors="backslashreplace")
    faulthandler.enable(all_threads=False)
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[reporter], force=True)
    threading.excepthook = sys.unraisablehook = log_lost_error
