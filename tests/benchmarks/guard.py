"""How often the guard refuses columns of other long numbers, which it should let pass."""

import random

from tests.benchmarks.measure import report
from tests.support.guard import OTHER_NUMBERS, is_refused


def _refused_of_1000(name, make, rows, columns):
    chance = random.Random(f"{name} {rows}")
    refused = sum(is_refused([make(chance) for _ in range(rows)], name) for _ in range(columns))
    return 1000 * refused / columns


def run(_folder):
    for what, is_named, rows, columns, at_most in (
        ("one row, with a telling name", True, 1, 2000, 1),
        ("20 rows, with a telling name", True, 20, 2000, 1),
        ("one row, named x", False, 1, 2000, None),
        ("20 rows, named x", False, 20, 2000, None),
        ("2,000 rows, named x", False, 2000, 30, 1),
    ):
        rates = {
            name: _refused_of_1000(name if is_named else "x", make, rows, columns)
            for name, make in OTHER_NUMBERS.items()
        }
        detail = ", ".join(f"{name} {rate:g}" for name, rate in rates.items() if rate)
        report(f"false refusals, {what}", max(rates.values()), "/1000", detail, at_most=at_most)
