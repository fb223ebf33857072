"""Hands events to local processors, as Pub/Sub and Cloud Run would, but without waiting between retries."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, Protocol, Self

from inndata.contract import limits
from inndata.local.fork_server_pool import ForkServerPool
from inndata.local.lease_holders import has_died, new_holder
from inndata.local.log_files import LogFile
from inndata.local.runner import LocalRunner
from inndata.local.sources import LocalSource
from inndata.publishing.deliveries import delivery_of, delivery_with_key
from inndata.runtime.processor import Processor, Verdict
from inndata.runtime.source_secrets import LocalSecrets
from inndata.runtime.updating import events_for_update
from inndata.state.events import Event
from inndata.state.ledger import Step
from inndata.state.logs import Entry, Log
from inndata.storage.folder_store import WORK_BUCKET, FolderStore, LocalObject
from inndata.storage.parallel import calls_are_quick

Outputs = dict[tuple[str, str], LocalObject]  # by bucket and name

_TURN_AT_TMP = threading.Lock()  # held while a script that uses /tmp runs, whatever its source


class FileResult(NamedTuple):
    source: LocalSource
    name: str
    step: Step | None
    outputs: Outputs
    was_asked_for: bool = True  # False if it ran because of another file of its delivery


class Observer(Protocol):
    def on_log_entry(self, source: LocalSource, entry: Entry) -> None: ...

    def on_file_finished(self, result: FileResult) -> None: ...


class _Instance:
    """Stands for one Cloud Run instance."""

    def __init__(
        self, source: LocalSource, store: FolderStore, runner: LocalRunner, sink: Callable[[Entry], None]
    ) -> None:
        self.source = source
        self.runner = runner
        self.uses_tmp = source.uses_tmp
        self._store = store
        settings = replace(source.settings, work_bucket=WORK_BUCKET)
        log = Log(sink, source=settings.source)
        self._processor = Processor(
            settings, store, runner, log, new_holder(), has_died, key=str(source.key_file)
        )
        self._processor.secrets = LocalSecrets(source.secrets)

    def deliver(self, event: Event, stopping: threading.Event) -> Iterator[FileResult]:
        """Deliver an event until it needs no more attempts, and then those that follow from it."""
        self.runner.transaction = None
        live = self._store.stat(event.bucket, event.name)
        calls_are_quick.set(live is not None and live.size <= limits.SMALL_INPUT_BYTES)
        while not stopping.is_set():
            verdict, step, _, needs_update, follow_ups = self._processor.handle(event)
            live = self._store.stat(event.bucket, event.name)
            if step and live and step.state == "superseded" and step.generation != live.generation:
                # In the cloud, the new generation would bring an event of its own.
                event = Event(event.bucket, event.name, live.generation)
            elif verdict is Verdict.SETTLED and not (step and step.state == "running"):
                is_done = step is not None and step.state == "done"
                yield FileResult(
                    self.source, event.name, step, self._written(step) if step and is_done else {}
                )
                for follow_up in (*follow_ups, *(self._rewriting() if needs_update else ())):
                    results = self.deliver(follow_up, stopping)
                    news = (each for each in results if not (each.step and each.step.state == "withdrawn"))
                    yield from (result._replace(was_asked_for=False) for result in news)
                return
            elif verdict is not Verdict.RETRY:
                time.sleep(0.1)  # another `generate run` has the file

    def _rewriting(self) -> list[Event]:
        """A run that was killed may have been finished now, by a declaration that had no pseudonyms."""
        events = events_for_update(self._store, self._processor.settings, self._processor.key)
        return [event for event in islice(events, 1) if event.is_rewriting]

    def _written(self, step: Step) -> Outputs:
        if (transaction := self.runner.transaction) is None:
            return {}
        bucket = self.source.settings.product_bucket
        published = [output.url.removeprefix(f"gs://{bucket}/") for output in step.outputs]
        written = sorted({*transaction.held, *transaction.written_at_once, *published})
        return {(bucket, name): found for name in written if (found := self._store.find(bucket, name))}

    def close(self) -> None:
        self.runner.close()


@dataclass
class _Queue:
    source: LocalSource
    batches: deque[list[Event]]
    max_workers: int
    workers: int = 0


def _in_batches(source: LocalSource, events: Sequence[Event]) -> deque[list[Event]]:
    """Groups the files of each delivery for one worker, so that each run gives the same version numbers."""
    behaviour, prefix = source.model.behaviour, source.settings.infrastructure.folder_prefix
    if not behaviour.tables:
        return deque([event] for event in events)
    batches = defaultdict(list)
    compares = any(table.compare for table in behaviour.tables)  # then a supplier's periods run in turn
    for event in events:
        delivery = delivery_of(
            event.name.removeprefix(prefix), behaviour.parts_of(event.name, prefix), seal=None
        )
        delivery = delivery_with_key(event.delivery) if event.delivery else delivery
        batches[delivery.description if compares else delivery.key].append(event)
    return deque(batches.values())


class _WorkQueues:
    """One queue of events for each source. A worker stays with a queue until it is empty."""

    def __init__(self, work: Sequence[tuple[LocalSource, Sequence[Event]]]) -> None:
        self._queues = [
            _Queue(source, _in_batches(source, events), source.max_parallel_files) for source, events in work
        ]
        self._lock = threading.Lock()

    def join(self, preferred: LocalSource | None) -> _Queue | None:
        """Give a worker the queue with the fewest workers, or that of the source it already has running."""
        with self._lock:
            with_room = [
                queue for queue in self._queues if queue.batches and queue.workers < queue.max_workers
            ]
            if not with_room:
                return None
            # Starting an instance for another source can take about a second.
            chosen = min(with_room, key=lambda queue: (queue.source is not preferred, queue.workers))
            chosen.workers += 1
            return chosen

    def take(self, queue: _Queue) -> Iterator[Event]:
        while True:
            with self._lock:
                if not queue.batches:
                    return
                batch = queue.batches.popleft()
            yield from batch


class Driver:
    def __init__(
        self, store: FolderStore, jobs: int, observer: Observer, pool: ForkServerPool | None = None
    ) -> None:
        """Give a `pool` to share it with other drivers. Otherwise this one makes its own."""
        self._shared_pool = pool
        self._store = store
        self._observer = observer
        self._instances: list[_Instance | None] = [None] * jobs  # they stay warm from one call to the next
        self._logs: dict[str, LogFile] = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._pool = self._shared_pool or self._stack.enter_context(ForkServerPool(len(self._instances)))
        # What the work bucket's lifecycle rule does in the cloud.
        for left_over in list(self._store.list(WORK_BUCKET, "")):
            if time.time() - left_over.created > limits.WORK_AREA_DAYS * 24 * 3600:
                self._store.delete(WORK_BUCKET, left_over.name)
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            for instance in filter(None, self._instances):
                instance.close()

    def process(self, work: Sequence[tuple[LocalSource, Sequence[Event]]]) -> None:
        """Earlier versions get their pseudonyms first, so that the same rows get no new version."""
        for is_first in (True, False):
            turn = [
                (source, [each for each in events if each.is_rewriting == is_first])
                for source, events in work
            ]
            self._work_through(_WorkQueues(turn))

    def _work_through(self, queues: _WorkQueues) -> None:

        def work_through(slot: int) -> None:
            while not self._stopping.is_set():
                warm = self._instances[slot]
                queue = queues.join(preferred=warm.source if warm else None)
                if queue is None:
                    return
                for event in queues.take(queue):
                    instance = self._instance(slot, queue.source)
                    with _TURN_AT_TMP if instance.uses_tmp else nullcontext():
                        for result in instance.deliver(event, self._stopping):
                            self._observer.on_file_finished(result)
                    if self._stopping.is_set():
                        return

        with ThreadPoolExecutor(len(self._instances)) as pool:
            try:
                pending = {pool.submit(work_through, slot) for slot in range(len(self._instances))}
                while pending:
                    done, pending = wait(pending, 0.5, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except BaseException:
                self.stop()
                raise

    def stop(self) -> None:
        """End the running attempts, and start no more. Any thread may call this."""
        self._stopping.set()
        for instance in filter(None, self._instances):
            instance.runner.stop()

    def _instance(self, slot: int, source: LocalSource) -> _Instance:
        """Return the instance in a slot, after replacing it if it runs another source."""
        instance = self._instances[slot]
        if instance is None or instance.source is not source:
            if instance:
                instance.close()
            with self._lock:
                log_file = self._logs.setdefault(
                    source.model.path, LogFile(self._store.work_folder, source.settings)
                )

            def sink(entry: Entry) -> None:
                log_file.add(entry)
                self._observer.on_log_entry(source, entry)

            runner = LocalRunner(source, self._pool)
            instance = self._instances[slot] = _Instance(source, self._store, runner, sink)
        return instance
