"""Finding the header among the first rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from inndata.contract.errors import DataError
from inndata.data.readers.raw import RawTable

Rows = Sequence[Sequence[str]]

_FIGURE = re.compile(r"[-+]?[0-9][0-9 .,:/T-]*")
_MOST_TITLES = 30
_UNIT = re.compile(r"(?i)^(?!(n/?a|nan|null|none)$).*([^\W\d]|%)")
_PERIOD = re.compile(r"(19|20)[0-9]{2}([-/]?[0-9]{2}|[-/][0-9]{4})?|[0-9]{1,2}-[0-9]{1,3}")


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if filled(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def header_index(rows: Rows, given: int | None) -> int:
    """The first row, unless a fuller one shows that what stands above it is titles."""
    indexes = [index for index, row in enumerate(rows) if filled(row)]
    if given:
        return min(given, len(rows)) - 1
    best, fullest, width = indexes[0], filled(rows[indexes[0]]), usual_width(rows)
    for number, index in enumerate(indexes[:_MOST_TITLES]):
        row, above = rows[index], [rows[own] for own in indexes[:number]]
        if filled(row) <= fullest and (len(rows[best]) >= width - 1 or len(row) < width - 1):
            continue
        below = [rows[own] for own in indexes[number + 1 :]]
        fills_more = 2 * sum(filled(own) > fullest for own in below) > len(below) if below else number == 1
        are_titles = all(filled(own) == 1 or len(own) < width - 1 for own in above)
        stands_apart = not filled(rows[index - 1])
        heads_figures = (
            not _figures(row) and _has_figures_below(row, below) and not any(map(_has_numbers, above))
        )
        if heads_figures or ((are_titles or stands_apart) and (fills_more or len(rows[best]) < width - 1)):
            best = index
        fullest = max(fullest, filled(row))
        if _figures(row):
            break
    return best


def _figures(row: Sequence[str]) -> int:
    cells = [cell.strip() for cell in row]
    return sum(bool(_FIGURE.fullmatch(cell)) and not _PERIOD.fullmatch(cell) for cell in cells)


def _has_numbers(row: Sequence[str]) -> bool:
    return filled(row) > 2 and bool(_figures(row))


def _has_figures_below(row: Sequence[str], below: Rows) -> bool:
    columns = zip(row, *below[:5], strict=False)
    return any(
        name.strip() and any(_FIGURE.fullmatch(cell.strip()) for cell in cells) for name, *cells in columns
    )


def looks_like_data(row: Sequence[str]) -> bool:
    """Columns may be named for periods, or be numbered in turn, but no other figure is a name."""
    numbers = [int(cell) for cell in row if cell.strip().isdecimal() and len(cell) < 4]
    is_numbered = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return _figures(row) > len(numbers) * (is_numbered and len(numbers) < filled(row))


def require_header(row: Sequence[str], below: Rows, place: str) -> None:
    """Else a row would be lost, and its values would be shown as names to all."""
    if looks_like_data(row):
        raise DataError(
            f"{place} has figures where the columns' names should be.",
            "Add a first row that names them. If there is one, give its number with the option `header_row`.",
        )
    first, *rest = [own for own in below if filled(own)] or [()]
    if len(rest) < 2 or any(_FIGURE.fullmatch(cell.strip()) for cell in first):
        return
    columns = zip(first, *rest, strict=False)
    above = [
        top for top, *cells in columns if top.strip() and all(_FIGURE.fullmatch(c.strip()) for c in cells)
    ]
    is_rule = not re.search(r"\w", "".join(first))
    if len(above) > 1 and (is_rule or any(_UNIT.search(top.strip()) for top in above)):
        raise DataError(
            f"{place} has a second row of headings, or of units, below the columns' names.",
            "Put all that names a column in one row. If that row is data, set the option `header_row`.",
        )


class Header(NamedTuple):
    headings: list[str]  # as they are written, so some may be empty or alike
    first_data_row: int  # counted from 0


def find_header(rows: Iterable[Sequence[str]], table: RawTable) -> Header:
    """Takes only as many of the rows as it needs, and counts those above the header."""
    first = list(islice(rows, 200))
    if not any(map(filled, first)):
        raise table.empty()
    index = header_index(first, max(table.options.header_rows, default=None))
    if not table.options.header_row:
        require_header(first[index], first[index + 1 :], table.path)
    return Header(list(first[index]), index + 1)
