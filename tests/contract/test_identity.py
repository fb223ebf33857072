import random

import pytest

from inndata.contract.identity import mask
from tests.support.identity import identity_numbers


@pytest.mark.parametrize(("day", "month"), [(0, 0), (40, 0), (0, 80), (40, 80), (0, 40)])
def test_every_kind_of_number_is_masked_however_it_is_written(day, month):
    for number in identity_numbers(random.Random(day + month), 200, day, month):
        assert mask(f"KeyError: '{number}'") == "KeyError: '***********'"
        for text in (f"{number[:6]} {number[6:]}", f"x{number}_y", f"0301{number}2024", f"{int(number)}.0"):
            assert number[4:10] not in mask(text).replace(" ", "")


def test_other_numbers_are_left_alone():
    (number,) = identity_numbers(random.Random(1), 1)
    text = f"line 12, orgnr 971526920, 2026-11-30, {number[:10]}{(int(number[10]) + 1) % 10}"
    assert mask(text) == text


@pytest.mark.parametrize("gap", ["/", " - ", "\u00a0", "\u2013"])
def test_other_separators_and_digits_before_a_number_do_not_hide_it(gap):
    for number in identity_numbers(random.Random(2), 50):
        assert mask(f"row 12 {number[:6]}{gap}{number[6:]}.").endswith("***********.")


def test_the_numbers_that_are_issued_from_2032_are_masked():
    assert mask("30108299939 and 020132 99903") == "*********** and ***********"  # Skatteetaten's examples
