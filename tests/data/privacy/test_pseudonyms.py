import base64
import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESSIV

from inndata import depseudonymise, pseudonymise
from inndata.contract.errors import DataError
from inndata.data.keys import new_keyset
from tests.support.identity import with_check_digits
from tests.support.repos import PROJECT
from tests.support.tink import tink_cipher

KEY = new_keyset()


def pseudonyms(values, key=KEY):
    return pseudonymise(pa.table({"a": values}), "a", key)["a"].to_pylist()


@pytest.mark.parametrize("prefix", ["TINK", "RAW"])
def test_tink_and_openssl_give_the_same_pseudonyms_and_they_come_back(prefix):
    chance, key = random.Random(1), KEY.replace("TINK", prefix)
    values = ["".join(chance.choices("01aø😀 ", k=chance.randint(1, 40))).strip() or "a" for _ in range(500)]
    sealed = [base64.b64decode(each, validate=True) for each in pseudonyms(values, key)]
    cipher = tink_cipher(key)
    assert sealed == [cipher.encrypt_deterministically(value.encode(), b"") for value in values]
    secret = base64.b64decode(json.loads(key)["key"][0]["keyData"]["value"])[-64:]
    assert AESSIV(secret).decrypt(sealed[0][5 * (prefix == "TINK") :], [b""]).decode() == values[0]
    assert depseudonymise(pa.table({"a": pseudonyms(values, key)}), "a", key)["a"].to_pylist() == values


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch])
def test_each_kind_of_table_comes_back_as_that_kind_and_is_not_changed(make):
    given = make({"fnr": ["7", None, "7", ""], "n": [1, 2, 3, 4]})
    result = pseudonymise(given, ["fnr"], KEY)
    (seven,) = pseudonyms(["7"])
    assert type(result) is type(given)
    assert pa.table(result).to_pydict() == {"fnr": [seven, None, seven, ""], "n": [1, 2, 3, 4]}
    assert pa.table(given)["fnr"][0].as_py() == "7"


def test_a_value_joins_whatever_type_it_was_read_as():
    number = with_check_digits("018190101")
    expected = pseudonyms([number, None])
    for values in (
        [int(number), None],
        [float(number), float("nan")],
        pa.array([number, None]).dictionary_encode(),
    ):
        assert pseudonyms(values) == expected
    frame = pd.DataFrame({"a": [int(number), None]}, index=[5, 5], dtype="Int64")
    assert pseudonymise(frame, "a", KEY)["a"].iloc[0] == expected[0]
    assert pseudonymise(pa.Table.from_pandas(frame), "a", KEY).to_pandas()["a"].iloc[0] == expected[0]
    assert pseudonyms(["1", "2"] * 500) == pseudonyms([1, 2]) * 500


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pseudonyms(["1"], None), "There is no key"),
        (lambda: pseudonyms(["1"], "hemmelig"), "neither a keyset nor"),
        (lambda: pseudonyms(["1"], '{"hemmelig": 1}'), "not a usable keyset"),
        (lambda: pseudonyms([1.5]), "no exact text"),
        (lambda: pseudonymise(pa.table({"a": [1]}), "b", KEY), "no column 'b'"),
        (lambda: depseudonymise(pa.table({"a": pseudonyms(["1"])}), "a", new_keyset()), "with this key"),
    ],
)
def test_refusals_name_the_cause_and_never_the_key(call, message):
    with pytest.raises(DataError, match=message) as raised:
        call()
    assert "hemmelig" not in str(raised.value)


def test_stored_pseudonyms_are_still_made_and_opened():
    stored = json.loads((PROJECT / "tests/fixtures/pseudonyms-1.json").read_text("utf-8"))
    values, made = list(stored["pseudonyms"]), list(stored["pseudonyms"].values())
    assert pseudonyms(values, stored["made_up_keyset"]) == made
    assert depseudonymise(pa.table({"a": made}), "a", stored["made_up_keyset"])["a"].to_pylist() == values
