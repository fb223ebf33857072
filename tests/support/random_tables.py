"""Seeded random tables, for the tests that write one in some format and read it back."""

from datetime import date, datetime, timedelta

_MAKERS = {
    "text": lambda chance: "x" + "".join(chance.choices("abø€<>&\"';_1", k=chance.randint(0, 9))),
    "whole": lambda chance: chance.randint(-(10 ** chance.randint(1, 15)), 10 ** chance.randint(1, 15)),
    "fraction": lambda chance: (2 * chance.randint(-(10**9), 10**9) + 1) / 10 ** chance.randint(1, 8),
    "day": lambda chance: date(1901, 1, 1) + timedelta(chance.randint(0, 70_000)),
    "moment": lambda chance: datetime(1950, 1, 1) + timedelta(seconds=2 * chance.randint(0, 10**9) + 1),
    "truth": lambda chance: chance.random() < 0.5,
}


def random_columns(chance, kinds=tuple(_MAKERS)):
    """The first row and the first two columns are filled, so that no row looks like a title or a note."""
    count = chance.randint(1, 60)
    columns = {"navn": [f"n{row}" for row in range(count)], "nummeret": list(range(count))}
    for kind in chance.sample(kinds, chance.randint(1, len(kinds))):
        gaps = chance.choice([0, 0.3])
        columns[kind] = [
            None if row and chance.random() < gaps else _MAKERS[kind](chance) for row in range(count)
        ]
    return columns
