"""A source's local log: the entries that Cloud Logging would get, as JSON lines."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from inndata.contract import limits, names
from inndata.contract.settings import ProcessorSettings
from inndata.state.logs import SEVERITIES, Entry

_LARGEST = 20 * limits.MIB  # a full file is set aside, and replaces the one set aside before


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

    def newest_entries(
        self, since: float, least_severity: str, file_name_part: str | None
    ) -> Iterator[Entry]:
        """Yield the entries that fit, newest first, as a query in Cloud Logging would."""
        severities = SEVERITIES[SEVERITIES.index(least_severity) :]
        name_part = (file_name_part or "").lower()
        for entry in self._read_backwards():
            if entry_time(entry) < since:
                return
            if entry["severity"] in severities and name_part in entry.get("object", "").lower():
                yield entry

    def _read_backwards(self) -> Iterator[Entry]:
        for file in filter(Path.exists, (self._file, self._older)):
            for line in reversed(file.read_bytes().splitlines()):
                with suppress(ValueError):  # a killed process can leave half a line
                    yield json.loads(line)


def entry_time(entry: Entry) -> float:
    return datetime.fromisoformat(entry["time"]).timestamp()
