"""Reads an .xls or .xlsb workbook in a process of its own, whose memory is limited.

calamine holds the whole rectangle around a sheet's cells, and ends the process where that does not fit.
A small file with one stray cell can do so, and nothing tells its size beforehand.

It takes the workbook and then requests on its standard input, and answers on its standard output.
"""

import io
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import psutil
import xlrd
from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from inndata.data.readers.sheets.values import BYTES_PER_CELL, ERROR, PLAIN, as_code, code_format, number_kind
from inndata.data.values.scalar_text import number_text, scalar_text


def _limit_memory(most_bytes: int) -> None:
    if sys.platform == "linux":  # where processors run; elsewhere the limit is absent or has no effect
        import resource

        limit = psutil.Process().memory_info().vms + most_bytes
        with suppress(ValueError):  # a lower limit is set already
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _kind_and_text(cell: Any) -> tuple[int, str]:
    if isinstance(cell, str):
        return PLAIN, cell
    if isinstance(cell, float):
        text = number_text(cell)
        return number_kind(text), text
    if isinstance(cell, int):
        return PLAIN, str(cell).lower()  # True is an int too
    if isinstance(cell, CellError):
        return ERROR, cell.value
    return PLAIN, scalar_text(cell)


class _Codes:
    """Finds the numbers that an .xls shows with zeros in front. calamine tells no formats, but xlrd does."""

    def __init__(self, content: bytes) -> None:
        self._formats = {}  # by the number of the style
        try:
            self._book = xlrd.open_workbook(
                file_contents=content,
                formatting_info=True,
                on_demand=True,
                ragged_rows=True,
                ignore_workbook_corruption=True,
                logfile=sys.stderr,
            )
        except xlrd.XLRDError:  # it does not read .xlsb
            return
        for number, style in enumerate(self._book.xf_list):
            written = self._book.format_map.get(style.format_key)
            if written and (form := code_format(written.format_str or "")):
                self._formats[number] = form

    def shown(self, sheet: str, row: int, column: int, number: float) -> str | float:
        """xlrd is slow, so it reads the sheet only if the workbook has such a format."""
        if not self._formats:
            return number
        form = self._formats.get(self._book.sheet_by_name(sheet).cell_xf_index(row, column))
        return as_code(number, form) if form else number


def _pieces(sheet: Any, codes: _Codes, piece_bytes: int) -> Iterator[list[tuple[int, int, int, str]]]:
    """Yields the row, column, kind and text of each filled cell."""
    piece, size, name = [], 0, sheet.name
    for row, cells in enumerate(sheet.iter_rows(preserve_errors=True)):
        for column, cell in enumerate(cells, sheet.end[1] + 1 - len(cells)):
            if type(cell) in (int, float):
                cell = codes.shown(name, row, column, cell)
            if cell != "":
                kind, text = _kind_and_text(cell)
                piece.append((row, column, kind, text))
                size += BYTES_PER_CELL + len(text)
        if size >= piece_bytes:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece


def _answer(value: object) -> None:
    pickle.dump(value, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _serve(most_bytes: int, piece_bytes: int) -> None:
    _limit_memory(most_bytes)
    content = pickle.load(sys.stdin.buffer)
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    _answer([(sheet.name, sheet.visible == SheetVisibleEnum.Visible) for sheet in sheets])

    @lru_cache(1)
    def load(name: str) -> Any:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    while True:
        request, name = pickle.load(sys.stdin.buffer)
        if request == "has_content":
            _answer(bool(load(name).height))
            continue
        for piece in _pieces(load(name), _Codes(content), piece_bytes) if load(name).height else ():
            _answer(piece)
        _answer(None)


if __name__ == "__main__":
    try:
        _serve(int(sys.argv[1]), int(sys.argv[2]))
    except PasswordError:
        _answer("locked")
    except MemoryError:
        _answer("too large")
    except BaseException:  # a panic in calamine is no Exception
        _answer("damaged")
