"""What a format's reader is told, and what it gives."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.columns import require_choice
from inndata.data.parquet import Batches

WHOLE = "Check that the whole file was sent."


@dataclass(frozen=True)
class TableOptions:
    """Described under 'Reading' in docs/to-inndata.md."""

    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    decimal: Literal[",", "."] | None = None
    day_first: bool | None = None
    year_cutoff: int | None = None
    sheet: str | None = None
    rows: str | None = None
    totals: Literal["keep", "drop"] | None = None

    def __post_init__(self) -> None:
        require_choice("decimal", self.decimal, ",", ".")
        require_choice("day_first", self.day_first, True, False)
        require_choice("totals", self.totals, "keep", "drop")


@dataclass
class RawTable:
    """A file whose cells may still be text. A batch may lack columns that another has."""

    is_typed: ClassVar[bool] = False
    has_totals: ClassVar[bool] = False  # whether people write such files by hand

    path: str
    options: TableOptions
    usual_decimal: str = "."  # where the numbers themselves do not tell
    unread: list[str] = field(default_factory=list)  # columns that it has, though no batch need
    pointed: set[str] = field(default_factory=set)  # columns with real fractions, written with a point
    quoted: set[str] = field(default_factory=set)  # columns that the file itself says are not numbers

    def batches(self) -> Batches:
        """At least one, from the start each time."""
        raise NotImplementedError

    def facts(self) -> dict[str, Any]:
        """For the metadata of what is made from it, once it has been read."""
        return {}

    def place(self, row: int) -> str:
        return f"{self.path}, row {row + 1:,} of the data"

    def empty(self) -> DataError:
        return DataError(f"{self.path} is empty.", WHOLE)

    def check_width(self, columns: Collection[object]) -> None:
        if len(columns) > limits.COLUMNS:
            raise DataError(f"{self.path} has over {limits.COLUMNS:,} columns.", "Split it, or make it long.")


def tidy_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").replace("\u200b", "").split())


def distinct(names: Iterable[str]) -> Iterator[str]:
    """A name that repeats gets a number, and one that is missing gets its position."""
    wanted = [tidy_name(name) or f"column_{number}" for number, name in enumerate(names, 1)]
    taken, given = {name.casefold() for name in wanted}, dict[str, int]()
    for name in wanted:
        key, own = name.casefold(), name
        while key in given and (own == name or own.casefold() in taken):
            given[key] += 1
            own = f"{name}_{given[key]}"
        given.setdefault(key, 1)
        taken.add(own.casefold())
        yield own
