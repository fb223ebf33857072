"""Which script belongs with each file of an archive. The rule is under 'Archives' in docs/fixed-width.md."""

import calendar
import posixpath
import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from inndata.contract.errors import DataError

_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)(?:[-_.]?m?(0[1-9]|1[0-2])(?:[-_.]?(0[1-9]|[12]\d|3[01]))?|[-_]?[kq]([1-4]))?(?!\d)"
)
_NAME_IT = "Give the file a script of its own name, or convert it alone with that script."


class Dated(NamedTuple):
    name: str
    folder: str
    stem: str
    series: str  # the stem without its dates
    first: date | None
    last: date | None


def stem_of(name: str) -> str:
    stem, ending = posixpath.splitext(re.sub(r"(?i)\.gz$", "", name))
    return stem + ending if ending[1:].isdecimal() else stem


def dated(name: str) -> Dated:
    folder, _, stem = stem_of(name).lower().rpartition("/")
    found = next(filter(None, map(_DATE.findall, [stem, *reversed(folder.split("/"))])), [])
    days = [day for parts in found for day in _period(*parts)]
    series = re.sub(
        r"[\W_]+", " ", re.sub(f"(?:(?<![a-z])[gp])?(?:{_DATE.pattern})|_v[0-9]+$", " ", stem)
    ).strip()
    return Dated(name, folder, stem, series, min(days, default=None), max(days, default=None))


def _period(year: str, month: str, day: str, quarter: str) -> tuple[date, date]:
    months = (3 * int(quarter) - 2, 3 * int(quarter)) if quarter else (int(month or 1), int(month or 12))
    length = calendar.monthrange(int(year), months[1])[1]
    days = (min(int(day), length),) * 2 if day else (1, length)
    return date(int(year), months[0], days[0]), date(int(year), months[1], days[1])


def script_for(file: Dated, scripts: Sequence[Dated], every_series: set[str]) -> str:
    """Chooses a data file's script. `every_series` holds the series of all the data files."""
    candidates = [script for script in scripts if script.series == file.series]
    if not candidates and not any(script.series in every_series for script in scripts):
        candidates = list(scripts)  # scripts that are named for no data file are for any
    above = [s for s in candidates if f"{file.folder}/".startswith(f"{s.folder}/") or not s.folder]
    # Another year's folder is searched. Another topic's is only for a file with a series in its name.
    candidates = (
        [s for s in candidates if _topic(s) == _topic(file)]
        or above
        or (candidates if file.series or not _topic(file) else [])
    )
    if namesakes := [
        s for s in candidates if s.stem == file.stem and (s.first, s.last) == (file.first, file.last)
    ]:
        return _only(file, [script for script in namesakes if script.folder == file.folder] or namesakes)
    if not candidates:
        raise DataError(f"No script is named like {file.name}.", _NAME_IT, place=file.name)
    if len({script.series for script in candidates}) > 1 or file.first is None or file.last is None:
        return _only(file, candidates)
    valid = [script for script in candidates if (script.first or date.min) <= file.last]
    if not valid:
        raise DataError.about(file.name, "is older than all its scripts.", _NAME_IT)
    start = max((s.first or date.min for s in valid if (s.first or date.min) <= file.first), default=date.min)
    chosen = [script for script in valid if (script.first or date.min) >= start]
    if len(chosen) == 1 and (chosen[0].first or date.min) > file.first:
        raise DataError.about(
            chosen[0].name, f"is valid for only a part of the period of {file.name}.", _NAME_IT
        )
    return _only(file, chosen)


def _topic(file: Dated) -> list[str]:
    return [part for part in _DATE.sub("", file.folder).split("/") if part]


def _only(file: Dated, scripts: Sequence[Dated]) -> str:
    if len(scripts) > 1:
        first, second, *_ = (script.name for script in scripts)
        raise DataError(
            f"It is ambiguous whether {first} or {second} belongs with {file.name}.",
            _NAME_IT,
            place=file.name,
        )
    return scripts[0].name
