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
from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from inndata.data.readers.sheets.values import (
    BYTES_PER_CELL,
    ERROR,
    PLAIN,
    moment_text,
    number_kind,
    number_text,
)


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
    return PLAIN, moment_text(cell)


def _pieces(sheet: Any, piece_bytes: int) -> Iterator[list[tuple[int, int, int, str]]]:
    """Yields the row, column, kind and text of each filled cell."""
    piece, size = [], 0
    for row, cells in enumerate(sheet.iter_rows(preserve_errors=True)):
        for column, cell in enumerate(cells, sheet.end[1] + 1 - len(cells)):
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
    book = CalamineWorkbook.from_filelike(io.BytesIO(pickle.load(sys.stdin.buffer)))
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
        for piece in _pieces(load(name), piece_bytes) if load(name).height else ():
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
