"""A source's local log: the entries that Cloud Logging would get, as JSON lines."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inndata.contract import limits, names
from inndata.contract.settings import ProcessorSettings
from inndata.state.logs import Entry

_LARGEST = 20 * limits.MIB  # and one older file of that size is kept


class LogFile:
    def __init__(self, folder: Path, settings: ProcessorSettings) -> None:
        self._file = folder / "logs" / settings.ledger_bucket / f"{names.slug(settings.source)}.jsonl"
        self._older = self._file.with_suffix(".older.jsonl")
        self._lock = threading.Lock()

    def add(self, entry: Entry) -> None:
        with self._lock:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab") as stream:
                stream.write(json.dumps(entry).encode() + b"\n")
                is_full = stream.tell() > _LARGEST
            if is_full:
                os.replace(self._file, self._older)

    def newest_entries(self) -> Iterator[Entry]:
        for file in filter(Path.exists, (self._file, self._older)):
            for line in reversed(file.read_bytes().splitlines()):
                with suppress(ValueError):  # cut off by a kill
                    yield json.loads(line)
