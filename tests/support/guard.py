"""Long numbers that are not identity numbers, and the guard's verdict on a column."""

import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.data.privacy.guard import allowing, refuse_identity_numbers
from tests.support.identity import account_numbers

# For each kind of number, a column name that tells the kind, and how to make one.
OTHER_NUMBERS = {
    "kontonummer": lambda chance: account_numbers(chance, 1)[0],
    "Lønnskonto": lambda chance: account_numbers(chance, 1, bank="1503")[0],
    "bank_account": lambda chance: "{}{}{}{}.{}{}.{}{}{}{}{}".format(*account_numbers(chance, 1)[0]),
    "kid": lambda chance: account_numbers(chance, 1)[0].zfill(15),
    "KID-nr": lambda chance: f"2026{chance.randrange(10**11):011}",
    "telefon": lambda chance: f"47{chance.choice('49')}{chance.randrange(10**7):07}",
    "mobilNr": lambda chance: f"0047{chance.choice('49')}{chance.randrange(10**7):07}",
    "kontakt/tlf": lambda chance: f"+467{chance.randrange(10**8):08}",
    "beloep": lambda chance: chance.randrange(10**9, 10**10),
    "sumDriftsinntekter": lambda chance: float(chance.randrange(10**6, 10**8) * 1000),
    "tidspunkt": lambda chance: chance.randrange(1_700_000_000, 1_800_000_000),
    "timestamp": lambda chance: chance.randrange(17 * 10**17, 18 * 10**17),
}


def is_refused(values, name="x", batch_rows=None, allowed=()):
    batches = iter(pa.table({name: values}).to_batches(batch_rows))
    try:
        list(refuse_identity_numbers(batches, allowing(allowed), "a.csv"))
    except DataError:
        return True
    return False
