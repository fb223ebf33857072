"""Periods as suppliers write them in file names, and their spelling in Statistics Norway's standard."""

import re
from datetime import date, timedelta
from typing import Literal, NamedTuple

Unit = Literal["year", "half", "tertial", "quarter", "bimester", "month", "week", "day"]

_LETTERS: dict[Unit, str] = {"half": "H", "tertial": "T", "quarter": "Q", "bimester": "B", "week": "W"}
# `k` is for kvartal, and `u` for uke.
_UNITS_BY_LETTER: dict[str, Unit] = {letter: unit for unit, letter in _LETTERS.items()}
_UNITS_BY_LETTER |= {"K": "quarter", "U": "week", "M": "month"}
_MONTHS: dict[Unit, int] = {"year": 12, "half": 6, "tertial": 4, "quarter": 3, "bimester": 2, "month": 1}
_DAYS: dict[Unit, int] = {"week": 7, "day": 1}

_SPELLING = re.compile(
    r"(?P<year>(?:19|20)[0-9]{2})"
    r"(?:(?P<gap>[-_. ]?)"
    r"(?:(?P<month>[0-9]{1,2})(?:(?P=gap)(?P<day>[0-9]{2}))?|(?P<letter>[BHKMQTUW])(?P<number>[0-9]{1,2}))"
    r")?(?![0-9])",
    re.IGNORECASE | re.ASCII,
)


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
    found = _SPELLING.fullmatch(text)
    if found is None:
        return None
    year = int(found["year"])
    try:
        if found["letter"]:
            unit, number = _UNITS_BY_LETTER[found["letter"].upper()], int(found["number"])
            if unit == "week":
                return Period(date.fromisocalendar(year, number, 1), unit)
            return Period(date(year, (number - 1) * _MONTHS[unit] + 1, 1), unit)
        if not found["month"]:
            return Period(date(year, 1, 1), "year")
        if len(found["month"]) == 1:  # `2026_2` could be February, or the second delivery for 2026
            return None
        first_day = date(year, int(found["month"]), int(found["day"] or 1))
        return Period(first_day, "day" if found["day"] else "month")
    except ValueError:
        return None


def end_of_spelling(text: str, start: int) -> int | None:
    """Where the longest run from `start` that has the shape of a period ends. It may be no valid period."""
    found = _SPELLING.match(text, start)
    return found.end() if found else None
