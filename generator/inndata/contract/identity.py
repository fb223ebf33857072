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

SEPARATORS = " \u00a0._/\u2013-"  # what may stand between the parts of a number
LONGEST_GAP = 5  # how many of them in a row
_THOUSANDS_MARKS = " \u00a0\u202f.,'"  # a spreadsheet writes these when it takes the number for an amount


def _one_of(characters: str) -> str:
    """Arrow searches bytes, where a class such as [ab] cannot hold a character of several bytes."""
    return f"(?:{'|'.join(character.replace('.', '[.]') for character in characters)})"


def _in_parts(gap: str, last_five: str) -> str:
    return f"[0-9]{{1,2}}{gap}[0-9]{{2}}{gap}[0-9]{{2}}{last_five}"


_SEPARATOR = _one_of(SEPARATORS)
_GAP, _OPTIONAL_GAP = f"{_SEPARATOR}{{1,{LONGEST_GAP}}}", f"{_SEPARATOR}{{0,{LONGEST_GAP}}}"
# The check digits stand apart after a space, or where the three before them do too. 20260115_01 is no number.
_LAST_FIVE = f"(?:{_OPTIONAL_GAP}[0-9]{{3}} ?[0-9]{{2}}|{_GAP}[0-9]{{3}}{_GAP}[0-9]{{2}})"
_IN_THOUSANDS = f"[0-9]{{1,2}}(?:{_one_of(_THOUSANDS_MARKS)}[0-9]{{3}}){{3}}"

# The grammar that the guard, `check` and `mask` share. Both Python and Arrow read these patterns.
IN_DIGITS = f"(?:{_in_parts(_OPTIONAL_GAP, _LAST_FIVE)}|{_IN_THOUSANDS})"
WITH_EXPONENT = r"[1-9][.,](?:[0-9]{8,10}[eE]\+?10|[0-9]{8,9}[eE]\+?0?9)"  # zeros at the end may be left out
SPELLING = f"(?:{WITH_EXPONENT}|{IN_DIGITS})"

# Pseudonyms and the names of deliveries are stored, and are made with these fewer spellings. Never add one.
_STORED_GAP = f"{_SEPARATOR}{{0,3}}"
STORED_SPELLING = f"(?:{_in_parts(_STORED_GAP, _STORED_GAP + '[0-9]{3} ?[0-9]{2}')}|{_IN_THOUSANDS})"

_RUN_OF_DIGITS = re.compile(r"[0-9]{11,}")


def finder(pattern: str) -> re.Pattern[str]:
    """Finds the pattern as group 1. Matches may overlap, so that digits before a number cannot hide it."""
    has_room = r"(?=[0-9][^:\n]{9})"  # passes quickly over letters, times and the ends of lines
    return re.compile(rf"{has_room}(?<![0-9])(?=({pattern})(?![0-9]))")


_SPELLED = finder(SPELLING)


def digits_of(spelled: str) -> str:
    """Gives the eleven digits of a text that matches `SPELLING`."""
    if "e" in spelled.lower():
        return f"{float(spelled.replace(',', '.')):011.0f}"
    return re.sub("[^0-9]", "", spelled).zfill(11)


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
    return _mask(text, _SPELLED)


def mask_as_stored(text: str) -> str:
    """Masks a text from which the name of something stored is made. Its result can never change."""
    return _mask(text, finder(rf"{STORED_SPELLING}|[0-9]\.[0-9]{{9,10}}(?=[eE])"))


def _mask(text: str, spellings: re.Pattern[str]) -> str:
    text = _RUN_OF_DIGITS.sub(_mask_run, text)
    parts, position = [], 0
    for found in spellings.finditer(text):
        if is_identity_number(digits_of(found[1])):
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
