"""Periods as suppliers write them in file names, and their spelling in Statistics Norway's standard."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal, NamedTuple

Unit = Literal["year", "half", "tertial", "quarter", "bimester", "month", "week", "day"]

_LETTERS: dict[Unit, str] = {"half": "H", "tertial": "T", "quarter": "Q", "bimester": "B", "week": "W"}
_WORDS: dict[Unit, str] = {
    "half": "h halvår halvaar halvar half",
    "tertial": "t tert tertial",
    "quarter": "q k kv kvt kvart kvartal kvartalet qtr quarter",
    "bimester": "b term termin",
    "month": "m mnd mndnr måned maaned maned månad month mth",
    "week": "w u uke uka ukenr ukenummer veke week wk",
}
_UNITS_BY_WORD = {word: unit for unit, words in _WORDS.items() for word in words.split()}
_MONTHS: dict[Unit, int] = {"year": 12, "half": 6, "tertial": 4, "quarter": 3, "bimester": 2, "month": 1}
_DAYS: dict[Unit, int] = {"week": 7, "day": 1}

# In Norwegian and English, for names of files and for cells.
MONTH_NAMES = (
    *("jan(?:uar[iy]?)?", "feb(?:r|ruar[iy]?)?", "mar(?:s|ts|ch)?", "apr(?:il)?", "ma[iy]", "jun[ei]?"),
    *("jul[iy]?", "aug(?:usti?)?", "sep(?:t|tember)?", "o[ck]t(?:ober)?", "nov(?:ember)?"),
    "de[cs](?:ember)?",
)


def _whole_word(choices: Iterable[str]) -> str:
    return f"(?<![a-zæøå])(?:{'|'.join(choices)})(?![a-zæøå])"


MONTH_NAME = _whole_word(MONTH_NAMES)
_GAP = "[-_. ]?"
_YEAR = "(?P<year>(?:19|20)[0-9]{2})"
_NUMBER = "(?P<number>[0-9]{1,2})"
_UNIT = f"(?P<unit>{_whole_word(_UNITS_BY_WORD)})"
_UNIT_AND_NUMBER = f"{_UNIT}(?:(?<=[a-zå]{{2}}){_GAP})?{_NUMBER}"  # only a word may have a gap after it
_NUMBER_AND_UNIT = rf"(?P<number>[0-9])\.?{_GAP}(?=[a-z]{{2}}){_UNIT}"
_LAST_YEAR = f"{_YEAR}(?!{_GAP}[bhkmqtuw]?[0-9])"  # in `mai_2026-05-31`, the year begins the period
# The first that fits is used. No pattern is compiled before its use, since most commands need none of them.
_SPELLINGS = [
    f"(?i){spelling}(?![0-9])"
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

# What follows names a piece of a year in a way that we do not read, or joins two periods into a range.
_TO = "(?:[-_. ]*(?:til|tom|to|og|and)[-_. ]*|[-_. ]*[-\u2013+&,][-_. ]*)"
_JOIN = f"(?:{_TO}|[-_. (/]*)"
_LONG_UNIT = _whole_word(word for word in _UNITS_BY_WORD if len(word) > 1)
_OTHER_UNIT = _whole_word(("p", "pr", "per", "periode?", "d", "dag", "day", "sem", "semester"))
_ORDINAL = (
    "(?:f(?:ø|oe?)rste|andre|annet|tredje|fjerde|siste|first|second|third|fourth|last|[1-4](?:st|nd|rd|th))"
)
_PIECE_OF_A_YEAR = "|".join(
    (
        f"(?:{_whole_word(_UNITS_BY_WORD)}|{_OTHER_UNIT}){_GAP}[0-9]{{1,3}}(?![0-9])",  # periode 3, k_1, Q5
        f"{_LONG_UNIT}[-_. ]{_whole_word(['i{1,3}', 'iv', 'vi?'])}",  # kvartal IV
        rf"(?:{_ORDINAL}|(?<![0-9])[0-9]{{1,2}}\.?){_GAP}{_LONG_UNIT}",  # første kvartal, 12. uke
        _whole_word(("vår(?:en)?", "vaar(?:en)?", "h(?:ø|oe)st(?:en)?", "spring", "autumn")),
        _whole_word(("sommer(?:en)?", "vinter(?:en)?", "summer", "winter")),
        f"(?:{_LONG_UNIT}|{_whole_word(('pr', 'per', 'hittil'))}){_GAP}{MONTH_NAME}",  # hittil mars
        _whole_word([f"(?:{'|'.join(MONTH_NAMES)}){{1,3}}"]),  # mars, janfeb
        _whole_word(("iii?", "iv")),
    )
)
_PIECE_AFTER = f"{_JOIN}(?P<piece>{_PIECE_OF_A_YEAR})"
_PIECE_BEFORE = f"(?P<piece>{_PIECE_OF_A_YEAR}){_JOIN}$"
_UNIT_BEFORE = f"{_UNIT}{_GAP}$"
_NUMBER_AFTER = f"{_TO}[0-9]{{1,2}}(?![0-9])"
_MONTH_FAR_AFTER = "[-_. /]+(?:0[1-9]|1[0-2])(?![0-9])"  # 2026/01, 2026__01
_NUMBER_BEFORE = f"(?<![0-9a-zæøå])[0-9]{{1,2}}\\.?{_TO}$"
_LONGEST_SPELLING = 40
# This names a piece of the year however far from the year it stands. A month's name may be a time of sending.
_PLAIN_PIECE = (
    f"(?:{_LONG_UNIT}|{_whole_word(('md', 'mån', 'monthly', 'weekly', 'ytd'))})"
    "[-_. ]*(?:nr[-_. ]*)?[0-9]{1,2}(?![0-9])|(?<![0-9a-zæøå])q[1-4](?![0-9a-zæøå])"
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
    for number, name in enumerate(MONTH_NAMES, 1):
        if re.fullmatch(name, month, re.IGNORECASE):
            return number
    return int(month)


def _spelling_at(text: str, start: int) -> re.Match[str] | None:
    if "19" not in text and "20" not in text:  # each spelling has a year
        return None
    return next(filter(None, (re.compile(spelling).match(text, start) for spelling in _SPELLINGS)), None)


def end_of_spelling(text: str, start: int) -> int | None:
    """Where the longest run from `start` that has the shape of a period ends. It may be no valid period."""
    found = _spelling_at(text, start)
    return found.end() if found else None


def goes_on_after(name: str, start: int, end: int) -> bool:
    """Whether the period that a name in lower case has from `start` to `end` only begins a longer spelling.

    `2026_mnd13` is no year, and `2026_jan-mar` is not January. A time of sending may follow any period.
    """
    period = parse_period(name[start:end])
    if period is None or (end_of_spelling(name, start) or 0) > end:
        return True
    joint = re.compile(_JOIN).match(name, end)
    assert joint
    if _is_range(period, joint[0], _period_at(name, joint.end())):
        return True
    if period.unit == "day":
        return bool(re.compile(f"{_TO}[0-9]{{1,2}}[-.][0-9]{{2}}[-.](?:19|20)").match(name, end))
    if piece := re.compile(_PIECE_AFTER).match(name, end):
        return not _leaves_as_it_is(piece["piece"], period)
    if period.unit == "year" and re.compile(_MONTH_FAR_AFTER).match(name, end):
        return True
    if period.unit == "month" and (word := re.compile(f"{_GAP}({_LONG_UNIT})").match(name, end)):
        other = parse_period(f"{period.first_day.year}{word[1]}{period.first_day.month}")
        return other not in (None, period)  # 2026_01_kvartal
    return bool(re.compile(_NUMBER_AFTER).match(name, end)) and not _is_counter(name[start:end], name[end:])


def names_piece_of_year(text: str) -> bool:
    """Whether a text in lower case has something like `mnd01`, `uke_nr_3` or `q1`."""
    return bool(re.search(_PLAIN_PIECE, text))


def _is_counter(spelling: str, rest: str) -> bool:
    """Whether `-2` only counts the files, as in `202603-2`. It cannot end a range, nor be a day."""
    counter = re.match("-([1-9])(?![0-9])", rest)
    own = re.search("[0-9]{1,2}$", spelling[4:])
    if not (counter and own and spelling[:4].isdigit()) or re.fullmatch("[0-9]{4}-[0-9]{2}", spelling):
        return False
    return int(counter[1]) <= int(own[0])


def begins_before(name: str, start: int, end: int) -> bool:
    """Whether that period only ends a longer spelling, as in `jan-mar_2026` and `2025-2026`."""
    period, first = parse_period(name[start:end]), max(start - _LONGEST_SPELLING, 0)
    assert period
    for earlier in range(first, start):
        if name[earlier - 1 : earlier].isdigit() or not (its_end := end_of_spelling(name, earlier)):
            continue
        joint = name[its_end:start]
        if its_end > start or (
            re.fullmatch(_JOIN, joint) and _is_range(_period_at(name, earlier), joint, period)
        ):
            return True
    found = re.compile(_PIECE_BEFORE).search(name, first, start)
    piece = found["piece"] if found else ""
    if period.unit != "year" and name[start : start + 4].isdigit():
        other = parse_period(f"{name[start : start + 4]} {piece}")
        return _is_range(other, "", period)  # `k1_2026_k2_2026` is one, but `mai_2026-05-31` is a day
    if (
        period.unit == "month"
        and name[start].isdigit()
        and re.compile(_UNIT_BEFORE).search(name, first, start)
    ):
        return True  # in `h02.2026`, the number is no month's
    if piece and not re.fullmatch("[bdp].?[0-9]+", piece):  # B1 may be a form
        return not _leaves_as_it_is(piece, period)
    return period.unit != "year" and bool(re.compile(_NUMBER_BEFORE).search(name, first, start))


def _period_at(name: str, start: int) -> Period | None:
    end = end_of_spelling(name, start)
    return parse_period(name[start:end]) if end else None


def _is_range(first: Period | None, joint: str, last: Period | None) -> bool:
    """After a day and a plain gap, another day is more likely the time of sending."""
    if not (first and last and first.unit == last.unit and first < last):
        return False
    return bool(re.fullmatch(_TO, joint)) or first.unit != "day"


def _leaves_as_it_is(piece: str, period: Period) -> bool:
    """Whether words beside a period only repeat it, or may be the name of a form, such as B1."""
    other = parse_period(f"{period.first_day.year} {piece}")
    if period.unit == "year":
        return False
    if re.fullmatch("[a-z].?[0-9]+", piece) and not piece[1].isalpha():
        return other is None or other == period or other.unit != period.unit
    return other is not None and other.first_day <= period.first_day and period.last_day <= other.last_day


def split_at_period(name: str) -> tuple[str, Period | None, str]:
    """Return the text before the first period in a name, that period, and the text after it."""
    for start in range(len(name)):
        end = None if name[start - 1 : start].isdigit() else end_of_spelling(name, start)
        if end and (period := parse_period(name[start:end])):
            return name[:start], period, name[end:]
    return name, None, ""
