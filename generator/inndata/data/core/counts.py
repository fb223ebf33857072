"""The account of what was skipped or changed while a file was read."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

_MOST_LINES = 50


class SkippedRows(str):
    """The words for a count of rows that are in the file, and are not data."""


class Counts(Counter[tuple[str, str]]):
    """Keyed by what was met, in words, and by its column. The column is empty where whole rows are meant."""

    def add(self, what: str, count: int, column: str = "") -> None:
        if count:
            self[what, column] += count

    @property
    def skipped_rows(self) -> int:
        return sum(count for (what, _), count in self.items() if isinstance(what, SkippedRows))

    def as_metadata(self) -> list[dict[str, Any]]:
        """Sorted, so that the order does not depend on where the batches happened to end."""
        return [
            {"what": what, "column": column, "count": count} for (what, column), count in sorted(self.items())
        ]


def counts_in_words(counts: Iterable[Mapping[str, Any]]) -> list[str]:
    """Turns what `Counts.as_metadata` gave into one line for each count."""
    return [
        f"{entry['what']}: {entry['count']:,}" + (f" in {entry['column']}" if entry["column"] else "")
        for entry in counts
    ]


def log_counts(place: str, counts: Counts, show_column: Callable[[str], str] = str) -> None:
    """Logs each count. Columns that `show_column` writes in the same way share a line."""
    shown = Counts()
    for (what, column), count in counts.items():
        shown.add(what, count, column and show_column(column))
    lines = counts_in_words(shown.as_metadata())
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [
            f"{len(lines) - _MOST_LINES:,} more counts, which are in the result's metadata"
        ]
    for line in lines:
        logging.getLogger("inndata").warning("%s has %s", place, line)
