"""An .ods workbook, streamed. calamine would hold it whole, and takes its error cells for empty ones."""

import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from lxml import etree

from inndata.contract import limits
from inndata.data.readers.sheets import values
from inndata.data.readers.sheets.cells import (
    DamagedWorkbookError,
    Sheet,
    SheetCells,
    expecting_the_format,
    gathered_cells,
)
from inndata.data.readers.sheets.sheet_xml import SAFE_PARSING, free
from inndata.data.readers.zips import require_usual_ratio
from inndata.data.values.scalar_text import number_text, scalar_text

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_LIBREOFFICE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_DURATION = re.compile(r"(-?)P(?:([0-9]+)D)?T(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9.]+)S)?")
_MOST_ROWS, _MOST_COLUMNS = 2**24, 2**14  # LibreOffice's own limits

Cell = tuple[int, int, str]  # its column, its kind and its text


class Ods:
    def __init__(self, archive: zipfile.ZipFile, path: str) -> None:
        self._archive = archive
        require_usual_ratio(path, archive.getinfo("content.xml"))
        hidden_styles, self._filled = set[str](), set[str]()
        self.sheets: list[Sheet] = []
        with expecting_the_format():
            for element in self._elements("table-properties", "table", "table-row"):
                if element.tag == f"{_TABLE}table":
                    is_visible = element.get(f"{_TABLE}style-name") not in hidden_styles
                    self.sheets.append(Sheet(element.get(f"{_TABLE}name", ""), is_visible))
                elif element.tag == f"{_TABLE}table-row":
                    name = _sheet_name(element)
                    if name not in self._filled and _row_cells(element):
                        self._filled.add(name)
                elif element.get(f"{_TABLE}display") == "false":
                    hidden_styles.add(element.getparent().get(f"{_STYLE}name"))

    def has_content(self, name: str) -> bool:
        return name in self._filled

    def cells(self, name: str) -> Iterator[SheetCells]:
        piece: list[tuple[int, int, int, str]] = []
        row, size = 0, 0
        with expecting_the_format():
            for element in self._elements("table-row"):
                if _sheet_name(element) != name:
                    continue
                end, cells = row + int(element.get(f"{_TABLE}number-rows-repeated", 1)), _row_cells(element)
                if cells and end > _MOST_ROWS:
                    raise DamagedWorkbookError
                for repeated in range(row, end) if cells else ():
                    piece += [(repeated, *cell) for cell in cells]
                    size += sum(values.BYTES_PER_CELL + len(text) for _, _, text in cells)
                    if size >= limits.BATCH_BYTES:
                        yield gathered_cells(piece)
                        piece, size = [], 0
                row = end
        if piece:
            yield gathered_cells(piece)

    def _elements(self, *names: str) -> Iterator[Any]:
        """Yields each element of these names once it has ended, and frees the rows."""
        with self._archive.open("content.xml") as stream:
            for _, element in etree.iterparse(stream, tag=[f"{{*}}{name}" for name in names], **SAFE_PARSING):
                yield element
                if element.tag == f"{_TABLE}table-row":
                    free(element)


def _sheet_name(row: Any) -> str:
    return next((table.get(f"{_TABLE}name", "") for table in row.iterancestors(f"{_TABLE}table")), "")


def _row_cells(row: Any) -> list[Cell]:
    cells, column = list[Cell](), 0
    for element in row:
        attributes = dict(element.items())
        end = column + int(attributes.get(f"{_TABLE}number-columns-repeated", 1))
        kind, text = _kind_and_text(element, attributes)
        if text or kind != values.PLAIN:
            if end > _MOST_COLUMNS:
                raise DamagedWorkbookError
            cells += [(repeated, kind, text) for repeated in range(column, end)]
        column = end
    return cells


def _kind_and_text(cell: Any, attributes: dict[str, str]) -> tuple[int, str]:
    if attributes.get(_LIBREOFFICE_TYPE) == "error":
        return values.ERROR, ""
    match attributes.get(f"{_OFFICE}value-type"):
        case "float" | "percentage" | "currency":
            return _number(attributes[f"{_OFFICE}value"], cell)
        case "boolean":
            return values.PLAIN, attributes[f"{_OFFICE}boolean-value"].lower()
        case "date":
            return values.PLAIN, scalar_text(datetime.fromisoformat(attributes[f"{_OFFICE}date-value"]))
        case "time":
            return values.PLAIN, _time(attributes[f"{_OFFICE}time-value"])
        case "error":  # as Excel writes it
            return values.ERROR, ""
        case None if f"{_TABLE}formula" in attributes and cell.find(f"{_TEXT}p") is None:
            return values.UNCALCULATED, ""
    return values.PLAIN, attributes.get(f"{_OFFICE}string-value") or _shown(cell)


def _number(stored: str, cell: Any) -> tuple[int, str]:
    """A number that is shown with zeros in front, as in 0301, is a code."""
    if not stored.isdigit():
        text = number_text(float(stored))
        return values.number_kind(text), text
    shown = (cell[-1].text or "") if len(cell) else ""
    return values.PLAIN, shown if shown.lstrip("0") == stored else stored


def _time(stored: str) -> str:
    found = _DURATION.fullmatch(stored)
    if not found:
        raise DamagedWorkbookError
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[1:])
    length = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
    if found[1] or length.days:
        return scalar_text(-length if found[1] else length)
    return scalar_text((datetime.min + length).time())


def _shown(cell: Any) -> str:
    """Joins the cell's own paragraphs. Those of a comment lie deeper, and are left out."""
    return "\n".join(_paragraph(child) for child in cell if child.tag == f"{_TEXT}p")


def _paragraph(element: Any) -> str:
    text: str = element.text or ""
    for child in element:
        if child.tag == f"{_TEXT}s":
            text += " " * min(int(child.get(f"{_TEXT}c", 1)), limits.RECORD_BYTES)
        elif child.tag == f"{_TEXT}tab":
            text += "\t"
        elif child.tag == f"{_TEXT}line-break":
            text += "\n"
        elif child.tag != f"{_OFFICE}annotation":
            text += _paragraph(child)
        text += child.tail or ""
    return text
