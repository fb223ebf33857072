"""The options for reading a fixed-width file, and the types that its data has called for."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from inndata.config.reading import ReadingOptions
from inndata.data.core.columns import Names, listed, require_choice


@dataclass(frozen=True)
class FixedWidthOptions:
    """Described under 'Options' in docs/fixed-width.md."""

    keep: Names | None = None
    text: Names = ()
    categorical: bool | Names = False
    pseudonymise: Names | Mapping[str, str | None] = ()
    key: Any = dataclasses.field(default=None, repr=False)
    encoding: str | None = None
    positions: Literal["characters", "bytes"] | None = None
    bad_cells: Literal["fail", "null"] = "fail"
    missing: Any = None
    pad: bool = False
    year_cutoff: int | None = None

    def __post_init__(self) -> None:
        require_choice("positions", self.positions, "characters", "bytes")
        require_choice("bad_cells", self.bad_cells, "fail", "null")
        ReadingOptions(missing=self.missing, year_cutoff=self.year_cutoff)  # which checks them

    @property
    def named_columns(self) -> list[str]:
        categorical = () if isinstance(self.categorical, bool) else self.categorical
        with_marks = self.missing if isinstance(self.missing, Mapping) else ()
        options = (self.keep, self.text, categorical, self.pseudonymise, with_marks)
        return [name for names in options for name in listed(names)]


@dataclass
class Widened:
    """What the data has shown that the layout does not say, by folded column name."""

    floats: set[str] = dataclasses.field(default_factory=set)
    varied: set[str] = dataclasses.field(default_factory=set)  # text that is not worth making categorical
