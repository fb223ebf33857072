"""Runs attempts one at a time, each in a child of its own, and watches its time, memory and output."""

import os
import re
import signal
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil

from inndata.config.behaviour import FILE_VARIABLE
from inndata.contract import limits, names
from inndata.contract.access import Grant
from inndata.contract.hosts import refusal
from inndata.contract.settings import ProcessorSettings
from inndata.gateway import misread_names
from inndata.gateway.server import StorageServer, storage_variables
from inndata.runtime.attempt import Attempt, Failure
from inndata.runtime.fork_client import ForkClient
from inndata.runtime.libraries import LIBRARY_VARIABLES
from inndata.runtime.lost_tables import refuse_lost_tables
from inndata.runtime.memory_use import memory_mib, private_bytes
from inndata.runtime.preloading import may_preload, modules_to_preload
from inndata.runtime.redaction import Redactor
from inndata.runtime.script_log import ScriptLog, without_secrets
from inndata.runtime.table_exchange import TableExchange
from inndata.state.logs import Log
from inndata.state.releases import Bundle

_WATCH_SECONDS = 0.05
_FOUND_NOTHING = "FileNotFoundError|IOException|ComputeError"  # in pandas, DuckDB and polars
_MORE_MEMORY = "Raise memory_size in config.yaml, or read the file in pieces."


_SHUT_DOWN = Failure("The processor was told to stop, so the file will run again.", uses_attempt=False)


class ScriptRunner:
    def __init__(
        self,
        settings: ProcessorSettings,
        environment: Mapping[str, str],
        shown_as: str = "",
        grants: Sequence[Grant] | None = None,
        shown_files: Mapping[str, str] | None = None,
    ) -> None:
        """`shown_as` is the folder that tracebacks give for the source's files. `shown_files` has the path
        of each file that lies elsewhere, by its name.

        The gateway enforces `grants`, which are needed only where the storage enforces none.
        """
        dapla = {
            "DAPLA_ENVIRONMENT": "PROD" if settings.stage == "prod" else "TEST",
            "DAPLA_REGION": "CLOUD_RUN",
            "DAPLA_SERVICE": "CLOUD_RUN",
        }
        self._environment = {**environment, **LIBRARY_VARIABLES, **dapla, **settings.variables()}
        no_proxy = environment.get("NO_PROXY") or environment.get("no_proxy") or "localhost"
        self._environment |= dict.fromkeys(("NO_PROXY", "no_proxy"), f"127.0.0.1,{no_proxy}")
        self._settings = settings
        self._config = settings.infrastructure
        self._grants = grants
        self._to_close = ExitStack()
        self._gateway = self._to_close.enter_context(StorageServer())
        self._shown_as = shown_as
        self._shown_files = dict(shown_files or {})
        self._fork_server: ForkClient | None = None
        self._prepared_digest = ""
        self._needs_fresh_process = False
        self._may_preload = True
        self._preparing = threading.Lock()
        self._stop_at = float("inf")

    def prepare(self, bundle: Bundle) -> None:
        with self._preparing:
            if (
                self._fork_server is None
                or not self._fork_server.is_alive
                or self._prepared_digest != bundle.digest
                or self._needs_fresh_process
            ):
                self._close_fork_server()
                environment = {**self._environment, **bundle.behaviour.environment_variables()}
                self._fork_server = self._start_fork_server(modules_to_preload(bundle), environment, bundle)
                self._may_preload = may_preload(bundle)
                self._prepared_digest, self._needs_fresh_process = bundle.digest, False

    def _start_fork_server(
        self, modules: Sequence[str], environment: Mapping[str, str], bundle: Bundle
    ) -> ForkClient:
        self._fork_server = ForkClient(modules, environment)  # kept at once, so that `close` can end it
        self._fork_server.wait_until_ready()
        return self._fork_server

    def stop(self, grace_seconds: float = 0) -> None:
        """Ends the running attempt and all later ones. Any thread may call this."""
        self._stop_at = time.time() + grace_seconds

    @property
    def is_stopping(self) -> bool:
        return self._stop_at != float("inf")

    def close(self) -> None:
        with self._to_close:
            self._close_fork_server()

    def _close_fork_server(self) -> None:
        if self._fork_server:
            self._fork_server.close()
            self._fork_server = None

    def run(self, attempt: Attempt, log: Log) -> Failure | None:
        """Runs the script against the attempt's transaction. Publishing that is up to the caller."""
        if (failure := self._run_in_gateway(attempt, log)) is None:
            return None
        secrets = attempt.secrets.values()
        cause, details = without_secrets(failure.cause, secrets), without_secrets(failure.details, secrets)
        return failure._replace(cause=cause, details=details)

    def _run_in_gateway(self, attempt: Attempt, log: Log) -> Failure | None:
        transaction, proxy, hosts = attempt.transaction, self._gateway.proxy, attempt.bundle.behaviour.hosts
        with self._gateway.admit(transaction, self._grants) as session, proxy.allowing(hosts) as refused:
            failure = self._run_child(attempt, session.url, log)
        if refused and failure is not _SHUT_DOWN:
            # Also if the script went on, since it may have taken the refusal for the host's answer.
            place = failure.place if failure else ""
            return Failure(" ".join([*refusal(refused, hosts), place]).rstrip(), is_final=True, place=place)
        if transaction.error and failure is not _SHUT_DOWN:
            return Failure.from_error(transaction.error)
        if failure and session.has_met_outage:
            failure = failure._replace(is_outage=True)
        if failure and session.denied:
            return _with_denial(failure, session.denied[-1])
        if failure and session.denied_look_up and failure.cause.startswith("Forbidden"):
            return _with_denial(failure, session.denied_look_up)
        if (
            failure
            and misread_names.has_url_syntax(attempt.name)
            and re.search(_FOUND_NOTHING, failure.cause)
        ):
            return _with_note(failure, f"A library may have misread the file's name. {misread_names.REMEDY}")
        return failure

    def _run_child(self, attempt: Attempt, gateway_url: str, log: Log) -> Failure | None:
        assert self._fork_server, "prepare comes first"
        if time.time() >= min(self._stop_at, attempt.deadline):
            return _SHUT_DOWN
        # Each attempt gets its own copy of the files, so nothing that it leaves can reach the next.
        with tempfile.TemporaryDirectory(prefix="inndata-", ignore_cleanup_errors=True) as scratch:
            folder = os.path.realpath(os.path.join(scratch, "source"))
            with attempt.bundle.open() as archive:
                archive.extractall(folder)
            deadline = min(attempt.deadline, time.time() + self._config.timeout_seconds)
            behaviour_file = Path(scratch, ".behaviour.json")
            behaviour_file.write_bytes(attempt.transaction.behaviour.to_json())
            temporary_folders = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch)
            has_script, tables = attempt.bundle.has_script, None
            if attempt.transaction.behaviour.tables:
                tables = TableExchange(attempt, Path(scratch))
            url, hosts = f"gs://{attempt.bucket}/{attempt.name}", attempt.bundle.behaviour.hosts
            hides_values = self._settings.stage == "prod" and not attempt.bundle.behaviour.log_values
            logged_already = [url, self._settings.product_bucket, f"{folder}/{names.SCRIPT_FILE}"]
            redactor = Redactor(folder, attempt.bundle.code, logged_already) if hides_values else None
            script_log = ScriptLog(log, redactor, attempt.secrets.values())
            proxy_variables = self._gateway.proxy.variables if hosts is not True else {}
            task = {
                "has_script": has_script,
                "tables": tables.task() if tables else None,
                "converts": attempt.converts,
                "may_preload": self._may_preload,
                "url": url,
                "hosts": hosts,
                "hides_values": hides_values,
                "logged_already": logged_already,
                "folder": folder,
                "shown_as": self._shown_as,
                "shown_files": self._shown_files,
                "gateway": gateway_url if attempt.transaction.holds_writes else None,
                "variables": {
                    **({**attempt.secrets, **proxy_variables} if has_script else {}),
                    **attempt.variables,
                    **storage_variables(gateway_url),
                    **temporary_folders,
                    FILE_VARIABLE: str(behaviour_file),
                },
                "deadline": deadline,
            }
            self._fork_server.start_task(task)
            ending = self._watch(self._fork_server, deadline, Path(scratch), script_log)
            if has_script and not attempt.converts and not isinstance(ending, Failure):
                refuse_lost_tables(
                    attempt.transaction, attempt.bundle, Path(folder), script_log.has_caught_error
                )
            if not isinstance(ending, Failure):
                attempt.transaction.record_rows(ending)
            if tables:
                tables.collect()
        if not has_script:
            self._needs_fresh_process = self._may_harm_next_file(self._fork_server, ending)
        return ending if isinstance(ending, Failure) else None

    def _may_harm_next_file(self, process: ForkClient, ending: Failure | list[int | None]) -> bool:
        """Whether a process that takes many files has failed unexpectedly, or still holds much memory."""
        if isinstance(ending, Failure) and not (ending.is_final or ending.is_conflict):
            return True
        try:
            return private_bytes(psutil.Process(process.pid)) > limits.WARM_CHILD_BYTES
        except psutil.Error:
            return True

    def _watch(
        self, fork_server: ForkClient, deadline: float, scratch: Path, log: ScriptLog
    ) -> Failure | list[int | None]:
        """Waits for the child to end. Returns why it failed, or else the rows of each output."""
        result: dict[str, Any] | None = None
        stopped: Failure | None = None
        next_check = time.time() + _WATCH_SECONDS
        while (report := fork_server.next_report(_WATCH_SECONDS)).get("kind") != "ended":
            if report.get("kind") == "log":
                log.add(report)
            elif report.get("kind") == "refused":
                self._gateway.proxy.note_refusal(report["host"])
            elif report.get("kind") == "result" and not (result and result["cause"]):
                result = report  # a process that the script forked may report too, and a failure stands
            if time.time() >= next_check:
                next_check = time.time() + _WATCH_SECONDS
                if stopped := stopped or self._reason_to_stop(fork_server.child, deadline, scratch):
                    fork_server.kill_child()
        if stopped:
            return stopped
        if result is None:
            return _failure_from_exit_code(report["code"])
        if result["cause"]:
            is_final, is_conflict = result.get("is_final", False), result.get("is_conflict", False)
            failure = Failure(result["cause"], result["details"], not is_conflict, is_final, is_conflict)
            return failure._replace(is_outage=result.get("is_outage", False), place=result.get("place", ""))
        return list(result.get("rows", ()))

    def _reason_to_stop(self, child: int | None, deadline: float, scratch: Path) -> Failure | None:
        config = self._config
        if time.time() >= self._stop_at:
            return _SHUT_DOWN
        if time.time() >= deadline:
            return Failure(
                f"The script timed out after {config.timeout_seconds} s. "
                "Raise timeout_seconds in config.yaml, or make it faster."
            )
        # Cloud Run would kill the whole instance, and then nobody could record why.
        if child and memory_mib(child, scratch) > config.memory_mib - limits.RUNTIME_MEMORY_MIB:
            return Failure(
                f"The script ran out of memory, of which it has {config.memory_size:g} GiB. {_MORE_MEMORY}"
            )
        return None


def _with_note(failure: Failure, note: str) -> Failure:
    details = failure.details or failure.cause
    return failure._replace(cause=f"{failure.cause}\n{note}", details=f"{details}\n{note}")


def _with_denial(failure: Failure, denial: str) -> Failure:
    """Adds the gateway's reason and remedy. If the refusal is the failure, a traceback would only bury it."""
    if not re.search(r"\b403\b|Forbidden|Permission", failure.cause):
        return _with_note(failure, denial)
    return failure._replace(cause=f"{denial} {failure.place}".rstrip(), details="")


def _failure_from_exit_code(code: int) -> Failure:
    if code >= 0:
        return Failure(f"The script exited, with code {code}. Return from main, or raise an error.")
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    if name == "SIGKILL":
        return Failure(f"The script was killed ({name}), most likely for want of memory. {_MORE_MEMORY}")
    return Failure(
        f"The script crashed ({name}). The log shows where; look for a damaged file or a faulty library."
    )
