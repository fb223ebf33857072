"""Recognising rows that are sums of other rows.

A label alone does not tell, since Total may be a firm or a kind of damage. So the figures must add up too.
"""

import re
from collections import deque
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.arrays import Vector, flags_of, parts_of, values_of
from inndata.data.core.batches import Batches
from inndata.data.readers.header_guess import is_figure, is_word
from inndata.data.values.numbers import NUMBERS
from inndata.data.values.text import trimmed

_WORDS = "(?:grand |sub)?total[ts]?|(?:total|del)?sum(?: totalt)?|i alt"
TOTAL = re.compile(f"(?i)(?:{_WORDS}):?")
_SURE_LABEL = re.compile(f"(?i)(?!total$)(?:{_WORDS}):?")
_POSSIBLE_LABEL = f"(?i)^(?:(?:{_WORDS})(?: .*)?|.* (?:{_WORDS})|alle?|ialt|til ?sammen|(?:hele )?landet):?$"
_LABEL_COLUMNS = 3  # a label stands in one of the first
_LEVELS = 100  # how many earlier totals a total may span


def rows_named_as_totals(batch: pa.RecordBatch) -> Iterator[int]:
    """Yields the rows with a label such as `Sum` or `Oslo i alt`, and after it figures and no words."""
    label_column = np.full(batch.num_rows, -1)
    for index, cells in enumerate(batch.columns[: min(_LABEL_COLUMNS, batch.num_columns - 1)]):
        if cells.null_count < len(cells) and _may_hold_label(cells):
            label_column[flags_of(pc.match_substring_regex(trimmed(cells), _POSSIBLE_LABEL))] = index
    for row in np.flatnonzero(label_column >= 0).tolist():
        after = [cells[row].as_py() or "" for cells in batch.columns[label_column[row] + 1 :]]
        if any(map(is_figure, after)) and not any(map(is_word, after)):
            yield row


def _may_hold_label(cells: pa.Array) -> bool:
    """Searching the column's bytes takes a fraction of the time that a regex needs for its cells."""
    offsets, content = parts_of(cells)
    used = content[offsets[0] : offsets[-1]]
    if used.max(initial=0) < ord("A"):
        return False
    text = used.tobytes().lower()
    return any(piece in text for piece in (b"sum", b"al", b"sammen", b"landet"))


def find_totals(batches: Batches, decimal_mark: str, trusts_labels: bool) -> Iterator[int]:
    """Yields the numbers of the rows that are totals. With `trusts_labels`, a plain `Sum` need not add up."""
    names: list[str] = []
    running = top = np.zeros(0)  # the sums of the rows so far that are not totals; a total in the first row
    starts: deque[Vector] = deque(maxlen=_LEVELS)  # what those sums were at the latest totals
    done = 0
    for batch in batches:
        if not names:
            names, running = batch.column_names, np.zeros(batch.num_columns)
        figures = np.array([_figures(batch, name, decimal_mark) for name in names]).T
        summed = 0  # how many of this batch's rows are in `running`, or are totals
        for row in rows_named_as_totals(batch):
            running, summed = running + figures[summed:row].sum(axis=0), row
            if top.size and _adds_up(top, running[None]):
                yield 0
            top = figures[row] if done + row == 0 else np.zeros(0)
            is_sure = trusts_labels and _SURE_LABEL.fullmatch(_first_cell(batch, row))
            if is_sure or _adds_up(figures[row], running - np.array([0 * running, *starts])):
                starts.append(running)
                summed = row + 1
                yield done + row
            elif top.size:
                summed = row + 1
        running = running + figures[summed:].sum(axis=0)
        done += batch.num_rows
    if top.size and _adds_up(top, running[None]):
        yield 0


def _first_cell(batch: pa.RecordBatch, row: int) -> str:
    return next(filter(None, ((cells[row].as_py() or "").strip() for cells in batch.columns)))


def _adds_up(figures: Vector, spans: Vector) -> bool:
    """Whether the figures are the sums of one of the spans. Some columns, such as years, never add up."""
    is_stated = figures != 0
    is_equal = np.isclose(spans, figures, rtol=1e-4) & is_stated
    # Small figures often add up by chance, as the row numbers 1, 2 and 3 do.
    is_telling = (is_equal & (np.abs(figures) >= 10)).any(axis=1)
    is_summable = is_stated & ~((figures >= 1900) & (figures <= 2100) & ~is_equal)
    return bool((is_telling | (2 * is_equal.sum(axis=1) > is_summable.sum(axis=1))).any())


def _figures(batch: pa.RecordBatch, name: str, decimal_mark: str) -> Vector:
    """Returns a column's numbers, with 0 for its other cells."""
    figures, (_, spelling) = np.zeros(batch.num_rows), NUMBERS[decimal_mark]
    if name in batch.column_names:
        cells = trimmed(batch[name])
        is_number = pc.and_(
            pc.invert(spelling.misfits(cells)), pc.invert(pc.match_substring_regex(cells, "[0-9]{16}"))
        )
        if is_number.true_count and (numbers := spelling.read(cells.filter(is_number))) is not None:
            figures[flags_of(is_number)] = values_of(numbers, np.float64)
    return figures
