"""`expect` in config.yaml: which periods a source should get, and by when."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from inndata.config.periods import Period, Unit, parse_period, period_on


@dataclass(frozen=True)
class Expectation:
    every: Unit
    first: Period
    within_days: int = 0
    last: Period | None = None

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Expectation | None":
        """Returns None if the first period cannot be told, which `check` reports."""
        first, last = (parse_period(str(config.get(key, ""))) for key in ("from", "until"))
        if first is None or "every" not in config:
            return None
        every = config["every"]
        return cls(
            every,
            period_on(first.first_day, every),
            int(config.get("within_days", 0)),
            last and period_on(last.last_day, every),
        )

    def as_config(self) -> dict[str, Any]:
        until = {"until": str(self.last)} if self.last else {}
        return {"every": self.every, "within_days": self.within_days, "from": str(self.first), **until}

    def deadline(self, period: Period) -> date:
        """The last day on which a delivery is in time."""
        return period.last_day + timedelta(self.within_days)

    def periods(self, today: date) -> Iterator[Period]:
        """The periods that have begun."""
        period = self.first
        while period.first_day <= today and (self.last is None or period <= self.last):
            yield period
            period = period.following()
