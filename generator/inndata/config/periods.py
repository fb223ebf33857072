"""Periods as suppliers write them in file names, and their spelling in Statistics Norway's standard."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal, NamedTuple

Unit = Literal["year", "half", "tertial", "quarter", "bimester", "month", "week", "day"]

_LETTERS: dict[Unit, str] = {"half": "H", "tertial": "T", "quarter": "Q", "bimester": "B", "week": "W"}
_UNITS_BY_WORD: dict[str, Unit] = {letter.lower(): unit for unit, letter in _LETTERS.items()}
_UNITS_BY_WORD |= {"m": "month", "u": "week", "uke": "week", "tertial": "tertial", "halvår": "half"}
_UNITS_BY_WORD |= {"k": "quarter", "kv": "quarter", "kvartal": "quarter", "termin": "bimester"}
_MONTHS: dict[Unit, int] = {"year": 12, "half": 6, "tertial": 4, "quarter": 3, "bimester": 2, "month": 1}
_DAYS: dict[Unit, int] = {"week": 7, "day": 1}

_MONTH_NAMES = (
    *("jan(?:uary?)?", "feb(?:ruary?)?", "mar(?:s|ch)?", "apr(?:il)?", "ma[iy]", "jun[ie]?", "jul[iy]?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "o[ck]t(?:ober)?", "nov(?:ember)?", "de[cs](?:ember)?"),
)


def _whole_word(choices: Iterable[str]) -> str:
    return f"(?<![a-zæøå])(?:{'|'.join(choices)})(?![a-zæøå])"


MONTH_NAME = _whole_word(_MONTH_NAMES)
_GAP = "[-_. ]?"
_YEAR = "(?P<year>(?:19|20)[0-9]{2})"
_NUMBER = "(?P<number>[0-9]{1,2})"
_UNIT = f"(?P<unit>{_whole_word(_UNITS_BY_WORD)})"
_UNIT_AND_NUMBER = f"{_UNIT}(?:(?<=[a-zå]{{2}}){_GAP})?{_NUMBER}"  # only a word may have a gap after it
_NUMBER_AND_UNIT = rf"(?P<number>[0-9])\.?{_GAP}(?=[a-z]{{2}}){_UNIT}"
_LAST_YEAR = f"{_YEAR}(?!{_GAP}[bhkmqtuw]?[0-9])"  # in `mai_2026-05-31`, the year begins the period
# The first that fits is used.
_SPELLINGS = [
    re.compile(f"{spelling}(?![0-9])", re.IGNORECASE)
    for spelling in (
        f"{_YEAR}{_GAP}{_UNIT_AND_NUMBER}",  # 2026Q4, 2026 uke 3
        f"{_YEAR}{_GAP}{_NUMBER_AND_UNIT}",  # 2026 4. kvartal
        f"{_YEAR}(?P<gap>{_GAP})(?P<month>[0-9]{{1,2}}|{MONTH_NAME})(?:(?P=gap)(?P<day>[0-9]{{2}}))?",
        _YEAR,
        f"(?=[kq]|[a-z]{{2}}){_UNIT_AND_NUMBER}[-_. ]{_LAST_YEAR}",  # Q4 2026, but not the form B1 for 2026
        f"{_NUMBER_AND_UNIT}{_GAP}{_LAST_YEAR}",  # 4. kvartal 2026
        rf"(?:(?P<day>[0-9]{{1,2}})\.{_GAP})?(?P<month>{MONTH_NAME}){_GAP}{_LAST_YEAR}",  # 30. november 2026
        f"(?:(?P<day>[0-9]{{2}})[-.])?(?P<month>[0-9]{{2}})[-.]{_LAST_YEAR}",  # 30.11.2026, 11-2026
    )
]


class Period(NamedTuple):
    """Periods of one unit sort by time. `str` gives the standard spelling."""

    first_day: date
    unit: Unit

    def __str__(self) -> str:
        day = self.first_day
        if self.unit == "week":
            return f"{day.isocalendar().year}-W{day.isocalendar().week:02}"
        if self.unit in _LETTERS:
            return f"{day.year}-{_LETTERS[self.unit]}{(day.month - 1) // _MONTHS[self.unit] + 1}"
        return day.strftime({"year": "%Y", "month": "%Y-%m", "day": "%Y-%m-%d"}[self.unit])

    def following(self) -> "Period":
        day = self.first_day
        if self.unit in _DAYS:
            return Period(day + timedelta(_DAYS[self.unit]), self.unit)
        years, month = divmod(day.month - 1 + _MONTHS[self.unit], 12)
        return Period(date(day.year + years, month + 1, 1), self.unit)

    @property
    def last_day(self) -> date:
        return self.following().first_day - timedelta(1)


def period_on(day: date, unit: Unit) -> Period:
    """The period of this unit that the day lies in."""
    if unit in _DAYS:
        return Period(day - timedelta(day.weekday() if unit == "week" else 0), unit)
    return Period(date(day.year, day.month - (day.month - 1) % _MONTHS[unit], 1), unit)


def parse_period(text: str) -> Period | None:
    """The period that the whole text spells, or None if there is no such period."""
    found = _spelling_at(text, 0)
    if found is None or found.end() < len(text):
        return None
    fields = found.groupdict()
    year, month, day = int(fields["year"]), fields.get("month"), fields.get("day")
    try:
        if word := fields.get("unit"):
            unit, number = _UNITS_BY_WORD[word.lower()], int(fields["number"])
            if unit == "week":
                return Period(date.fromisocalendar(year, number, 1), unit)
            return Period(date(year, (number - 1) * _MONTHS[unit] + 1, 1), unit)
        if not month:
            return Period(date(year, 1, 1), "year")
        if len(month) == 1:  # `2026_2` could be February, or the second delivery for 2026
            return None
        return Period(date(year, _month_number(month), int(day or 1)), "day" if day else "month")
    except (ValueError, KeyError):  # KeyError: a letter such as the Turkish İ has matched, by ignoring case
        return None


def _month_number(month: str) -> int:
    for number, name in enumerate(_MONTH_NAMES, 1):
        if re.fullmatch(name, month, re.IGNORECASE):
            return number
    return int(month)


def _spelling_at(text: str, start: int) -> re.Match[str] | None:
    return next(filter(None, (spelling.match(text, start) for spelling in _SPELLINGS)), None)


def end_of_spelling(text: str, start: int) -> int | None:
    """Where the longest run from `start` that has the shape of a period ends. It may be no valid period."""
    found = _spelling_at(text, start)
    return found.end() if found else None


def split_at_period(name: str) -> tuple[str, Period | None, str]:
    """Return the text before the first period in a name, that period, and the text after it."""
    for start in range(len(name)):
        end = None if name[start - 1 : start].isdigit() else end_of_spelling(name, start)
        if end and (period := parse_period(name[start:end])):
            return name[:start], period, name[end:]
    return name, None, ""
