"""A variable of SAS, SPSS or Stata as an Arrow column. Its display format says what its numbers mean."""

import re
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import Advice, DataError
from inndata.data.core.arrays import Vector, array_of, string_array, text_array
from inndata.data.readers.raw import RawTable

_DAY = 86_400
_FROM_1960 = -3653 * _DAY
_FROM_1582 = -141_428 * _DAY
_YEAR_1, _YEAR_10000 = -719_162 * _DAY, 2_932_897 * _DAY

# A SAS format's name, without its width. The prefixes are languages, as in NORDFDD.
_SAS_DATETIME = re.compile(
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|[EB]8601(D[NTXZ]|LX)|IS8601D[NTZ]"
    r"|NLDATM.*|[A-Z]{3}DFDT"
)
_SAS_DATE = re.compile(
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|([EB]|IS)8601DA|JULDAY|JULIAN|MONNAME"
    r"|MONTH|MONYY|QTRR?|WEEKDAT[EX]|WEEKDAY|WEEK[UVW]|WORDDAT[EX]|YEAR|YYMON|NLDATE.*"
    r"|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
)
_SAS_TIME = re.compile(r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|([EB]|IS)8601(T[MZ]|LZ)|NLTIM.*")


class Numbers(NamedTuple):
    values: Vector  # as floats, with NaN for each missing value
    special_missing: int = 0  # how many of the missing values had a letter, as `.A` has


StoredColumn: TypeAlias = Numbers | pa.Array  # an array holds texts, with null for the empty ones


def count_rows(column: StoredColumn) -> int:
    return len(column.values if isinstance(column, Numbers) else column)


class NumberMeaning(NamedTuple):
    kind: Literal["number", "whole", "code", "date", "datetime", "time"]
    origin: int = 0  # what zero means, in seconds from 1970
    unit: float = 1  # in seconds
    digits: int = 0  # of a code, which is shown with zeros in front


def _parts(display_format: str) -> tuple[str, int, int]:
    """Splits `COMMA10.2` into its name, width and decimals."""
    found = re.fullmatch(r"(.*?)([0-9]*)(?:\.([0-9]*))?", display_format.upper(), re.DOTALL)
    assert found
    return found[1], int(found[2] or 0), int(found[3] or 0)


def sas_meaning(display_format: str) -> NumberMeaning:
    name, width, decimals = _parts(display_format)
    if _SAS_DATETIME.fullmatch(name):
        return NumberMeaning("datetime", _FROM_1960)
    if _SAS_DATE.fullmatch(name):
        return NumberMeaning("date", _FROM_1960, _DAY)
    if _SAS_TIME.fullmatch(name):
        return NumberMeaning("time")
    if name == "Z" and not decimals:
        return NumberMeaning("code", digits=width)
    is_whole = name in ("", "F", "COMMA", "COMMAX", "NLNUM") and width and not decimals
    return NumberMeaning("whole" if is_whole else "number")


def spss_meaning(display_format: str) -> NumberMeaning:
    name, width, decimals = _parts(display_format)
    if name in ("DATETIME", "YMDHMS"):
        return NumberMeaning("datetime", _FROM_1582)
    if name in ("DATE", "ADATE", "EDATE", "JDATE", "SDATE", "MOYR", "QYR", "WKYR"):
        return NumberMeaning("date", _FROM_1582)
    if name in ("TIME", "DTIME", "MTIME"):
        return NumberMeaning("time")
    if name == "N" and not decimals:
        return NumberMeaning("code", digits=width)
    return NumberMeaning("whole" if name in ("F", "COMMA", "DOT") and not decimals else "number")


def stata_meaning(display_format: str) -> NumberMeaning:
    """Weeks, months and quarters stay numbers, and so does %tC, which counts leap seconds."""
    if re.match(r"%-?t?d", display_format):
        return NumberMeaning("date", _FROM_1960, _DAY)
    if re.match(r"%-?tc", display_format):
        return NumberMeaning("datetime", _FROM_1960, 0.001)
    if padded := re.fullmatch(r"%0([0-9]+)\.0f", display_format):
        return NumberMeaning("code", digits=int(padded[1]))
    return NumberMeaning("whole" if re.fullmatch(r"%-?[0-9]+\.0fc?", display_format) else "number")


@dataclass
class Variable:
    name: str
    stored_name: str
    storage: str  # string, int8, int16, int32, float or double
    meaning: NumberMeaning
    missing_ranges: list[tuple[Any, Any]]  # the values that an SPSS file declares to be missing
    label: str
    display_format: str
    value_labels: str  # as JSON
    has_fractions: bool = False  # remembered from one pass to the next

    @property
    def is_text(self) -> bool:
        return self.storage == "string"

    @property
    def description(self) -> dict[str, str] | None:
        entries = {"label": self.label, "format": self.display_format, "value_labels": self.value_labels}
        return {key: value for key, value in entries.items() if value} or None

    def from_python(self, values: list[Any]) -> StoredColumn:
        """Takes the values from pyreadstat. It gives a special missing value, such as `.A`, as a letter."""
        if self.is_text:
            return text_array([value or "" for value in values])
        try:
            return Numbers(np.array(values, np.float64))
        except ValueError:
            numbers = np.array([None if isinstance(value, str) else value for value in values], np.float64)
            return Numbers(numbers, special_missing=sum(isinstance(value, str) for value in values))

    def read(self, stored: StoredColumn, table: RawTable) -> pa.Array:
        """Gives the column its type, and makes its missing values null."""
        if not isinstance(stored, Numbers):
            return self._texts(stored, table)
        numbers = self._numbers(stored, table)
        is_null = np.isnan(numbers)
        numbers[is_null] = 0
        if self.meaning.kind in ("date", "datetime", "time"):
            return self._timestamps(numbers, is_null, table)
        if self.meaning.kind != "number" or self.storage.startswith("int"):
            # A format only rounds what is shown, so the stored numbers have the last word.
            self.has_fractions |= bool(
                (np.abs(numbers) >= 2**63).any() or (numbers != np.floor(numbers)).any()
            )
            if not self.has_fractions:
                wholes = array_of(pa.int64(), numbers.astype(np.int64), is_null)
                if self.meaning.kind == "code":
                    return pc.utf8_zero_fill(wholes.cast(pa.string()), self.meaning.digits)
                return wholes
        if self.storage == "float":  # as a double, Stata's 0.1 would read 0.10000000149
            singles = array_of(pa.float32(), numbers.astype(np.float32), is_null)
            shortest = singles.cast(pa.string()).cast(pa.float64())
            return pc.if_else(pc.equal(singles, pc.floor(singles)), singles.cast(pa.float64()), shortest)
        return array_of(pa.float64(), numbers, is_null)

    def _texts(self, texts: pa.Array, table: RawTable) -> pa.Array:
        marks = [low for low, _ in self.missing_ranges if low]
        if not marks:
            return texts
        is_missing = pc.is_in(texts, string_array(marks))
        self._count_missing(is_missing.true_count, table)
        return pc.if_else(is_missing, pa.nulls(len(texts), pa.string()), texts)

    def _numbers(self, stored: Numbers, table: RawTable) -> Vector:
        numbers = stored.values
        self._count_missing(stored.special_missing, table)
        for low, high in self.missing_ranges:
            is_missing = (low <= numbers) & (numbers <= high)
            self._count_missing(int(is_missing.sum()), table)
            numbers[is_missing] = np.nan
        return numbers

    def _count_missing(self, count: int, table: RawTable) -> None:
        table.counts.add("special missing values read as null", count, self.name)

    def _timestamps(self, numbers: Vector, is_null: Vector, table: RawTable) -> pa.Array:
        kind, origin, unit, _ = self.meaning
        seconds = numbers * unit + origin
        if not ((seconds >= _YEAR_1) & (seconds < _YEAR_10000)).all():
            raise DataError.at(
                f"{table.path}, column {self.name}",
                f"its format {self.display_format} is for dates or times, "
                "but it has a value outside the years 1 to 9999.",
                Advice(
                    "Leave the column out with the option {keep}, or ask the supplier to check its format.",
                    otherwise="Ask the supplier to check its format.",
                ),
            )
        if kind == "date":
            table.counts.add(
                "dates whose time of day was left out", int(np.count_nonzero(seconds % _DAY)), self.name
            )
            return array_of(pa.date32(), (seconds // _DAY).astype(np.int32), is_null)
        if kind == "time":
            pairs = zip(seconds.tolist(), is_null.tolist(), strict=True)
            return string_array([None if is_absent else _clock(value) for value, is_absent in pairs])
        # Near 1.4e10 seconds, where SPSS has today, a double is exact only to some microseconds.
        whole = np.floor(numbers * unit)
        fraction = np.round((numbers - whole * round(1 / unit)) * unit, 5 if origin == _FROM_1582 else 6)
        microseconds = (whole.astype(np.int64) + origin) * 10**6 + np.round(fraction * 1e6).astype(np.int64)
        return array_of(pa.timestamp("us"), microseconds, is_null)


def _clock(seconds: float) -> str:
    """Text, since a time may be a duration of over 24 hours, which Parquet's time cannot hold."""
    whole, microseconds = divmod(round(abs(seconds) * 10**6), 10**6)
    text = f"{'-' if seconds < 0 else ''}{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"
    return f"{text}.{microseconds:06}".rstrip("0") if microseconds else text
