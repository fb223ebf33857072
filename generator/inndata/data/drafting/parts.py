"""The tables that a sample holds: one, or one for each file in a zip, each sheet and each repeated group."""

import posixpath
import re
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

from inndata.config.periods import MONTH_NAME, split_at_period
from inndata.contract.errors import DataError
from inndata.data.drafting.sample import FRONT_END, open_sample, path_text, rows_option
from inndata.data.pipeline import Plan, consume_batches
from inndata.data.readers.excel import Excel
from inndata.data.readers.formats import tells_format
from inndata.data.readers.nested.documents import Document
from inndata.data.readers.nested.paths import Path
from inndata.data.readers.type_guessing import TypeGuesser
from inndata.data.readers.zips import member_names

_MOST_PATHS = 200_000  # that are looked at, counted with their repeats
_MOST_MEMBERS = 30  # a zip with more files than this holds many of one kind, and not one for each table
_NUMBER = re.compile(r"[0-9](?:[-_. ]?[KQMW]?[0-9])*")  # such as a period, which differs in the next zip
_STARS = re.compile(r"\*(?:[-_. ]*\*)+")
_ABSENT_FIELD = "no such field"


class Part(NamedTuple):
    name: str = ""  # empty for the main table, which is named after the source
    options: Mapping[str, Any] = {}
    keep: tuple[str, ...] | None = None


class Parts(NamedTuple):
    found: list[Part]
    unknown_members: list[str]  # files in a zip whose names do not tell their format


def parts_of_sample(path: str, given: Mapping[str, Any]) -> Parts:
    try:
        is_whole_zip = path.lower().endswith(".zip") and not given.keys() & {"member", "layout"}
        members = member_names(path) if is_whole_zip else []
        known = [member for member in members if "format" in given or tells_format(member)]
        if len(members) < 2 or not 0 < len(known) <= _MOST_MEMBERS:
            return Parts(_parts_of_file(path, given), [])
        found = [part for member in known for part in _parts_of_member(path, given, member)]
    except DataError as error:
        raise error.recast(DataError, FRONT_END) from None
    return Parts(found, [member for member in members if member not in known])


def starred_periods(name: str) -> str:
    """Write `*` for each period and month in a name, since the next delivery will have another."""
    before, period, after = split_at_period(name)
    before = re.sub(MONTH_NAME, "*", before, flags=re.IGNORECASE)
    return _STARS.sub("*", f"{before}*{starred_periods(after)}" if period else before)


def _parts_of_member(path: str, given: Mapping[str, Any], member: str) -> list[Part]:
    """A period or number in the member's name becomes `*`, unless it tells the member from another."""
    file_name = posixpath.basename(member)
    stem, ending = posixpath.splitext(file_name)
    without_periods = starred_periods(stem)
    without_numbers = _STARS.sub("*", _NUMBER.sub("*", without_periods))
    for starred in (without_numbers, without_periods, stem):
        if member_names(path, starred + ending) == [member]:
            pattern, stem = starred + ending, starred.replace("*", "")
            break
    else:
        pattern = member
    return [
        Part(part.name or stem, {"member": pattern, **part.options}, part.keep)
        for part in _parts_of_file(path, {**given, "member": pattern})
    ]


def _parts_of_file(path: str, given: Mapping[str, Any]) -> list[Part]:
    raw = open_sample(path, given, None)
    if isinstance(raw, Excel) and "sheet" not in given and len(sheets := raw.filled_sheets()) > 1:
        return [_part_of_sheet(raw, sheet) for sheet in sheets]
    if isinstance(raw, Document) and not _can_be_read(path, given, None):
        return _groups(path, given, raw) or [Part()]
    return [Part()]


def _part_of_sheet(workbook: Excel, sheet: str) -> Part:
    """With `Elever 2024` as its sheet, a table would read that year again from next year's workbook."""
    pattern = starred_periods(sheet)
    if workbook.matching_sheets(pattern) != [sheet]:
        pattern = sheet
    return Part(pattern.replace("*", ""), {"sheet": pattern})


def _can_be_read(path: str, options: Mapping[str, Any], keep: tuple[str, ...] | None) -> bool:
    try:
        raw = open_sample(path, options, keep)
        plan = Plan(raw, TypeGuesser(raw, is_text=lambda name: True).typed)
        consume_batches(plan, lambda batches: deque(batches, 0))
    except DataError:
        return False
    return True


def _groups(file: str, given: Mapping[str, Any], document: Document) -> list[Part]:
    """A group repeats if the reader refuses to take a field of it into the rows above."""
    paths = sorted(dict.fromkeys(islice(document.paths(), _MOST_PATHS)), key=len)
    table_of: dict[Path, Path] = {(): ()}  # for each path, the path of the rows that it belongs to
    for path in paths:
        above = table_of[path[:-1]]
        options = {**given, "rows": rows_option(above)}
        is_single = _can_be_read(file, options, (path_text((*path, _ABSENT_FIELD)),))
        table_of[path] = above if is_single else path
    groups = {path[:-1] for path in paths}
    fields: dict[Path, list[str]] = {}
    for path in dict.fromkeys(islice(document.paths(), _MOST_PATHS)):
        if path not in groups:
            fields.setdefault(table_of[path], []).append(path_text(path))
    # Each row of a group gets the form's organisation number, or else its first field, to be joined on.
    link = sorted(fields.get((), []), key=lambda name: "org" not in name.rpartition("/")[2].lower())[:1]
    parts = [
        Part(rows[-1] if rows else "", {"rows": rows_option(rows)}, (*(link if rows else ()), *names))
        for rows, names in sorted(fields.items(), key=lambda item: len(item[0]) > 0)
    ]
    if "rows" in given:
        parts = [part for part in parts if part.options["rows"] == rows_option(document.rows)]
    return parts
