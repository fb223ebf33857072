"""Hands events to local processors, as Pub/Sub and Cloud Run would, but without waiting between retries."""

import tempfile
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from inndata.cloud.storage import CloudStorage
from inndata.contract import names
from inndata.contract.access import processor_grants
from inndata.gateway.folder_store import FolderStore, LocalObject
from inndata.gateway.server import StorageServer
from inndata.local.environment import isolated_environment, storage_variables
from inndata.local.lease_holders import has_died, new_holder
from inndata.local.log_files import LogFile
from inndata.local.sources import LocalSource
from inndata.runtime.processor import Processor, Verdict
from inndata.runtime.runner import Attempt, Failure, ScriptRunner
from inndata.state.events import Event
from inndata.state.ledger import Step
from inndata.state.logs import Entry, Log

Outputs = dict[tuple[str, str], LocalObject]  # by bucket and name


class Finished(NamedTuple):
    source: LocalSource
    name: str
    step: Step | None
    outputs: Outputs


class Audience(Protocol):
    def logged(self, source: LocalSource, entry: Entry) -> None: ...

    def finished(self, result: Finished) -> None: ...


class _LocalRunner(ScriptRunner):
    """Gives each attempt its own way into the server, which can then tell what it wrote and was refused."""

    def __init__(self, source: LocalSource, server: StorageServer, home: Path) -> None:
        environment = isolated_environment(home, server.metadata_host)
        key = {names.KEY_VARIABLE: str(source.key_file)} if source.key_file else {}
        super().__init__(source.settings, environment | key, f"{source.source.path}/")
        self._settings = source.settings
        self._server = server
        self.outputs: Outputs = {}

    def run(self, attempt: Attempt, log: Log) -> Failure | None:
        working_on = (self._settings.source, attempt.bucket, attempt.name)
        with self._server.admit(processor_grants(self._settings), working_on) as visit:
            variables = {**attempt.variables, **storage_variables(visit.url)}
            failure = super().run(attempt._replace(variables=variables), log)
        self.outputs = visit.written
        if visit.clashes:  # even if the script caught the error
            return Failure(visit.clashes[0])
        if failure and visit.denied and visit.denied[-1] not in failure.cause:
            # Some libraries leave out the server's reason.
            reason = f"\n{visit.denied[-1]}"
            return failure._replace(cause=failure.cause + reason, details=failure.details + reason)
        return failure


class _Instance:
    """Stands for one Cloud Run instance."""

    def __init__(
        self, source: LocalSource, server: StorageServer, home: Path, sink: Callable[[Entry], None]
    ) -> None:
        self.source = source
        self._stack = ExitStack()
        visit = self._stack.enter_context(server.admit(processor_grants(source.settings)))
        self.runner = _LocalRunner(source, server, home)
        self._stack.callback(self.runner.close)
        log = Log(sink, source=source.settings.source)
        self._processor = Processor(
            source.settings, CloudStorage(visit.url), self.runner, log, new_holder(), has_died
        )

    def deliver(self, event: Event, stopping: threading.Event) -> Finished | None:
        self.runner.outputs = {}
        while not stopping.is_set():
            verdict, step = self._processor.handle(event)
            if verdict is Verdict.SETTLED and not (step and step.state == "running"):
                return Finished(self.source, event.name, step, self.runner.outputs)
            if verdict is not Verdict.RETRY:
                time.sleep(0.1)  # another `generate run` has the file
        return None

    def close(self) -> None:
        self._stack.close()


class Driver:
    def __init__(self, store: FolderStore, jobs: int, audience: Audience) -> None:
        self._store = store
        self._audience = audience
        self._instances: list[_Instance | None] = [None] * jobs  # they stay warm from one call to the next
        self._logs: dict[str, LogFile] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._home = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="inndata-")))
        self._server = self._stack.enter_context(StorageServer(self._store))
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            for instance in filter(None, self._instances):
                instance.close()

    def process(self, work: Sequence[tuple[LocalSource, Sequence[Event]]]) -> None:
        queues = [(source, deque(events), source.most_at_once) for source, events in work]
        busy: Counter[int] = Counter()

        def choose(slot: int) -> int | None:
            """Starting on another source takes a second, so each stays with its own while there is work."""
            warm = self._instances[slot]
            with self._lock:
                open_ = [n for n, (_, events, most) in enumerate(queues) if events and busy[n] < most]
                chosen = min(
                    open_, key=lambda n: (not warm or warm.source is not queues[n][0], busy[n]), default=None
                )
                if chosen is not None:
                    busy[chosen] += 1
                return chosen

        def take(events: deque[Event]) -> Event | None:
            with self._lock:
                return events.popleft() if events else None

        def work_through(slot: int) -> None:
            while not self._stopping.is_set() and (chosen := choose(slot)) is not None:
                source, events, _ = queues[chosen]
                while (event := take(events)) and (
                    result := self._instance(slot, source).deliver(event, self._stopping)
                ):
                    self._audience.finished(result)

        with ThreadPoolExecutor(len(self._instances)) as pool:
            try:
                pending = {pool.submit(work_through, slot) for slot in range(len(self._instances))}
                while pending:
                    done, pending = wait(pending, 0.5, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except BaseException:
                self._stopping.set()
                for instance in filter(None, self._instances):
                    instance.runner.stop()
                raise

    def _instance(self, slot: int, source: LocalSource) -> _Instance:
        instance = self._instances[slot]
        if instance is None or instance.source is not source:
            if instance:
                instance.close()
            with self._lock:
                log_file = self._logs.setdefault(
                    source.source.path, LogFile(self._store.own, source.settings)
                )

            def sink(entry: Entry) -> None:
                log_file.add(entry)
                self._audience.logged(source, entry)

            instance = self._instances[slot] = _Instance(source, self._server, self._home, sink)
        return instance
