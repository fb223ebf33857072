"""Marks that stand for a missing value."""

from collections.abc import Mapping

from inndata.contract.reading import ReadingOptions
from inndata.data.columns import folded

# These are null among numbers, dates and truths, and stay as they are among text: NA is also Namibia.
USUAL_MARKS = frozenset(
    ["NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "None", "#N/A", "#I/T", "\\N", ".", "..", "...", ":"]
)


def declared_marks(options: ReadingOptions, column: str) -> list[str]:
    """The marks that the option `missing` gives for a column. These are null among text too."""
    marks = options.missing
    if isinstance(marks, Mapping):
        marks = next((value for name, value in marks.items() if folded(name) == folded(column)), None)
    if marks is None:
        return []
    return [str(mark).strip() for mark in ([marks] if isinstance(marks, str | int | float) else marks)]
