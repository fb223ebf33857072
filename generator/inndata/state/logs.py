"""Log entries in Cloud Logging's JSON. More people may read them than the data, so they are masked."""

import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from inndata.contract import limits
from inndata.contract.identity import mask

SEVERITIES = ("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL")

Entry = dict[str, Any]


def print_entry(entry: Entry) -> None:
    stream = sys.stdout if entry["severity"] in ("DEBUG", "INFO") else sys.stderr
    stream.write(json.dumps(entry) + "\n")
    stream.flush()


def shortened(text: str, most: int) -> str:
    """Cuts the middle out of a long text. The end is kept, since a traceback's last line says the most."""
    return text if len(text) <= most else f"{text[: most // 2]} [...] {text[7 - most // 2 :]}"


class Log:
    def __init__(self, sink: Callable[[Entry], None], **fields: Any) -> None:
        self._sink = sink
        self._fields = fields

    def about(self, **fields: Any) -> "Log":
        """A log whose entries have these fields too."""
        return Log(self._sink, **self._fields | fields)

    def write(self, severity: str, message: str, unmasked: str = "") -> None:
        """`unmasked` follows the message. It is for our own numbers, which the mask could hit by chance."""
        text = shortened(mask(message), limits.LOG_CHARACTERS) + unmasked
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        self._sink({"time": now, "severity": severity, "message": text, **self._fields})
