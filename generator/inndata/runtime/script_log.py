"""Decides how much of a script's output reaches the log.

This runs in the processor, at the far end of the child's pipes. So it holds for every thread and process.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

from inndata.contract import limits
from inndata.runtime.redaction import HIDDEN, Redactor
from inndata.state.logs import Log

_NOTE = (
    f"In prod, {HIDDEN} stands for text that may be data. A count stays if it is written as `52 rows`. "
    "To see the rest, run a made-up file in test, or ask for `log_values: true` in config.yaml."
)
_SHORTEST_SECRET_LINE = 8  # a shorter line of a secret, such as a brace, gives nothing away


class ScriptLog:
    """The log of one attempt. With no `redactor`, only the secrets are hidden."""

    def __init__(self, log: Log, redactor: Redactor | None, secrets: Iterable[str]) -> None:
        self._log = log.about(origin="script")
        self._redactor = redactor
        self._lines: Counter[str] = Counter()
        self._has_explained = False
        self._secrets = tuple(secrets)
        self.has_caught_error = False  # whether the script has logged an error in an `except` block

    def add(self, report: Mapping[str, Any]) -> None:
        self.has_caught_error |= report.get("is_caught", False)
        severity = report["severity"]  # each is counted apart, so chatter cannot hide an error
        self._lines[severity] += 1
        if self._lines[severity] == limits.LOG_LINES + 1:
            self._log.write("WARNING", f"Only the first {limits.LOG_LINES:,} {severity} lines are logged.")
        if self._lines[severity] > limits.LOG_LINES:
            return
        message = without_secrets(report["message"], self._secrets)
        if self._redactor and not report.get("is_redacted"):
            message = self._redactor.text(message)
        self._log.write(severity, message)
        if self._redactor and HIDDEN in message and not self._has_explained:
            self._has_explained = True
            self._log.write("INFO", _NOTE)


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    spellings = {spelling for secret in secrets for spelling in _spellings(secret) if spelling}
    pattern = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    return re.sub(pattern, "[secret]", text, flags=re.IGNORECASE) if pattern else text


def _spellings(secret: str) -> list[str]:
    """As it stands in plain text, in a URL, in JSON and in a `repr`. Output also comes line by line."""
    secret = secret.strip()
    lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= _SHORTEST_SECRET_LINE]
    in_urls = [spell(secret, errors="replace") for spell in (quote, quote_plus)]
    return [secret, *in_urls, json.dumps(secret)[1:-1], repr(secret)[1:-1], *lines]
