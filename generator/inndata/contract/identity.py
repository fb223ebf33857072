"""Norwegian national identity numbers: telling them from other digits, and masking them."""

import re
from operator import mul

MASK = "*" * 11
FEWEST_DIGITS = 10  # a number loses its leading zero when it is read as an integer

# The digits are multiplied by these weights and summed. Today both sums are divisible by 11.
FIRST_WEIGHTS = (3, 7, 6, 1, 8, 9, 4, 5, 2, 1, 0)
SECOND_WEIGHTS = (5, 4, 3, 2, 7, 6, 5, 4, 3, 2, 1)

# A D-number adds 40 to the day. A help number adds 40 to the month, and test numbers add 65 or 80.
DAYS = frozenset(day + added for day in range(1, 32) for added in (0, 40))
MONTHS = frozenset(month + added for month in range(1, 13) for added in (0, 40, 65, 80))

# In the numbers that Skatteetaten issues from 2032, the first sum may also leave these remainders.
REMAINDERS_FROM_2032 = (1, 2, 3)
MONTHS_FROM_2032 = frozenset(month + added for month in range(1, 13) for added in (0, 80))

# What may stand between the parts of a number. Both Python and Arrow read these patterns.
SEPARATORS = " \u00a0._/\u2013-"
_GAP = f"[{SEPARATORS}]{{0,3}}"
THOUSANDS_MARKS = " \u00a0\u202f.,'"  # a spreadsheet writes these when it takes the number for an amount
_IN_PARTS = f"[0-9]{{1,2}}{_GAP}[0-9]{{2}}{_GAP}[0-9]{{2}}{_GAP}[0-9]{{3}} ?[0-9]{{2}}"
USUAL_SPELLING = f"(?:{_IN_PARTS}|[0-9]{{1,2}}(?:[{THOUSANDS_MARKS}][0-9]{{3}}){{3}})"

_RUN_OF_DIGITS = re.compile(r"[0-9]{11,}")
# A lookahead finds matches that overlap, so digits before a number cannot hide it.
_SPELLED = re.compile(rf"(?<![0-9])(?=({USUAL_SPELLING}(?![0-9])|[0-9]\.[0-9]{{9,10}}(?=[eE])))")


def is_identity_number(digits: str) -> bool:
    """Checks the date and the check digits of eleven digits."""
    day, month = int(digits[:2]), int(digits[2:4])
    if day not in DAYS or month not in MONTHS:
        return False
    values = [int(digit) for digit in digits]
    first, second = (sum(map(mul, values, weights)) % 11 for weights in (FIRST_WEIGHTS, SECOND_WEIGHTS))
    return second == 0 and (first == 0 or (first in REMAINDERS_FROM_2032 and month in MONTHS_FROM_2032))


def is_synthetic(digits: str) -> bool:
    """Tells whether eleven digits are a valid test number, which belongs to nobody."""
    return int(digits[2:4]) > 65 and is_identity_number(digits)


def mask(text: str) -> str:
    """Replaces each identity number in a text with stars."""
    text = _RUN_OF_DIGITS.sub(_mask_run, text)
    parts, position = [], 0
    for found in _SPELLED.finditer(text):
        # Ten digits are a number that lost its leading zero when it was read as an integer.
        if is_identity_number(re.sub("[^0-9]", "", found[1]).zfill(11)):
            parts += [text[position : found.start(1)], MASK]
            position = found.end(1)
    return "".join([*parts, text[position:]])


def _mask_run(found: re.Match[str]) -> str:
    """Masks numbers that stand among other digits, as they do in a fixed-width record."""
    digits = found[0]
    masked = list(digits)
    for start in range(len(digits) - 10):
        if is_identity_number(digits[start : start + 11]):
            masked[start : start + 11] = MASK
    return "".join(masked)
