"""Identity numbers with valid check digits, worked out the way the standard describes it."""


def with_check_digits(nine):
    """None where there are none."""
    digits = [int(digit) for digit in nine]
    for weights in ([3, 7, 6, 1, 8, 9, 4, 5, 2], [5, 4, 3, 2, 7, 6, 5, 4, 3, 2]):
        digits.append((11 - sum(d * w for d, w in zip(digits, weights, strict=True)) % 11) % 11)
    return None if 10 in digits else "".join(map(str, digits))


def identity_numbers(chance, count, day=0, month=80):
    found = []
    while len(found) < count:
        nine = (
            f"{chance.randint(1, 28) + day:02}{chance.randint(1, 12) + month:02}{chance.randrange(10**5):05}"
        )
        found += filter(None, [with_check_digits(nine)])
    return found


def with_last_digit(ten):
    """Adds the check digit that bank accounts and identity numbers share, if there is one."""
    digit = -sum(int(d) * w for d, w in zip(ten, [5, 4, 3, 2, 7, 6, 5, 4, 3, 2], strict=True)) % 11
    return None if digit == 10 else f"{ten}{digit}"


def numbers_from_2032(chance, count):
    """Numbers that are valid only by the rule from 2032."""
    found = []
    while len(found) < count:
        (number,) = identity_numbers(chance, 1)
        first = (int(number[9]) + chance.randint(1, 3)) % 11
        found += filter(None, [first < 10 and with_last_digit(f"{number[:9]}{first}")])
    return found


def account_numbers(chance, count, bank=""):
    found = []
    while len(found) < count:
        found += filter(None, [with_last_digit((bank + str(chance.randrange(10**9, 10**10)))[:10])])
    return found
