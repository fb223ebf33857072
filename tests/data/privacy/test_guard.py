"""The guard finds identity numbers however they are written, and lets other long numbers pass."""

import hashlib
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest

from inndata.contract.identity import is_identity_number
from inndata.data.privacy import evidence
from tests.support.guard import OTHER_NUMBERS, is_refused
from tests.support.identity import account_numbers, identity_numbers, numbers_from_2032, with_check_digits

NUMBER = with_check_digits("018190101")
DATE, REST = NUMBER[:6], NUMBER[6:]


@pytest.mark.parametrize(
    "text",
    [
        *(f"{DATE}{gap}{REST}" for gap in ("", " ", "-", "/", " - ", "_", "\u00a0", " \u2013 ")),
        f"01.81.90 {REST}",
        f"01 81 90 {REST[:3]} {REST[3:]}",
        f"{DATE} {REST[:3]} {REST[3:]}",
        *(f"15{mark}888{mark}319{mark}406" for mark in " .,\u00a0\u202f"),
        f"Gjelder {int(NUMBER):,}.",
        f"'{NUMBER}",
        f"0{NUMBER}",
        f"{NUMBER}2024",
        f"2024{NUMBER}",
        f"2024-{NUMBER}",
        f"{int(NUMBER)}.0",
        f"{int(NUMBER):.9e}",
        f"vedlegg_{NUMBER}.pdf",
        f"Ring 4791234567 eller +46701234567 om {NUMBER}, eller 4741234567.",
        "30108299939",  # Skatteetaten's example of a number from 2032
    ],
)
def test_one_number_is_refused_in_each_spelling(text):
    assert is_refused([None, "", "tekst 12", text, "34"])


@pytest.mark.parametrize(
    "values",
    [
        *(
            pa.array([None, NUMBER], kind)
            for kind in (
                pa.large_string(),
                pa.string_view(),
                pa.large_binary(),
                pa.binary_view(),
                pa.binary(11),
            )
        ),
        *(pa.array([None, int(NUMBER)], kind) for kind in (pa.int32(), pa.uint64(), pa.float64())),
        *(pa.array([None, Decimal(NUMBER)], kind) for kind in (pa.decimal128(11), pa.decimal256(50, 9))),
        *(
            pa.array([None, [NUMBER]], kind)
            for kind in (pa.large_list(pa.string()), pa.list_(pa.string(), 1), pa.list_view(pa.string()))
        ),
        pa.array([NUMBER], pa.large_string()).dictionary_encode(),
        pa.array([None, {"a": [{"b": NUMBER}]}]),
        pa.array([None, [(NUMBER, 1)]], pa.map_(pa.string(), pa.int8())),
        pa.array([[("a", NUMBER)]], pa.map_(pa.string(), pa.string())),
        pa.array([f'{{"a": "{NUMBER}"}}'], pa.json_()),
        pa.RunEndEncodedArray.from_arrays([2], [NUMBER]),
        pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([NUMBER])]),
        pa.array([{NUMBER: 1}]),
    ],
    ids=lambda values: str(values.type),
)
def test_every_arrow_type_is_searched(values):
    assert is_refused(values)
    assert not is_refused(values, allowed="X")
    assert not is_refused(values, allowed=True)


def test_digits_in_other_cells_or_outside_a_slice_are_no_number():
    assert not is_refused([f"nummer {DATE}", f"{REST} og mer"])
    assert not is_refused([f"nummer {DATE}", f" {REST} og mer"])
    assert not is_refused(pa.array([NUMBER, "en lang tekst"])[1:])
    assert not is_refused(pa.array([[NUMBER], ["en lang tekst"]])[1:])
    assert not is_refused(pa.array([None, None], pa.int64()))


@pytest.mark.parametrize("name", ["x", "kontonr"])
@pytest.mark.parametrize("make", [identity_numbers, numbers_from_2032])
def test_200_numbers_are_found_among_2000_accounts(name, make):
    chance = random.Random(1)
    assert is_refused(account_numbers(chance, 2000) + make(chance, 200), name)


@pytest.mark.parametrize("name", ["kommentar", "telefon"])
def test_one_number_in_a_comment_is_found_among_phone_numbers(name):
    chance = random.Random(2)
    phones = [f"Ring {OTHER_NUMBERS[kind](chance)}" for kind in ("telefon", "mobilNr", "kontakt/tlf") * 300]
    assert not is_refused(phones, name)
    assert is_refused([*phones, f"Gjelder {NUMBER}"], name)


def test_a_word_before_a_number_says_what_it_is():
    others = [f"Sak {number}" for number in account_numbers(random.Random(3), 100)]
    assert not is_refused([*others, f"Sak {NUMBER}"])
    assert is_refused([*others, f"Fødselsnummer: {NUMBER}"])
    assert not is_refused([f"Betal til kontonr. {NUMBER}"])


def test_numbers_inside_longer_runs_of_digits_are_found_when_there_are_several():
    assert is_refused([f"0301{number}17" for number in identity_numbers(random.Random(4), 8)])


@pytest.mark.parametrize("name", ["kontoeier", "inntektsmottaker", "kundenr", "bankid", "konto/eier"])
def test_a_name_that_may_mean_a_person_excuses_nothing(name):
    assert is_refused([NUMBER], name)


@pytest.mark.parametrize(("name", "count"), [("kontonr", 3), ("beloep", 2), ("tidspunkt", 2)])
def test_the_name_of_another_number_excuses_only_what_chance_explains(name, count):
    numbers = [int(NUMBER), *map(int, identity_numbers(random.Random(7), count - 1))]
    assert is_refused(numbers, name)
    assert not is_refused(numbers[1:], name)


def test_a_type_that_holds_amounts_excuses_a_chance_hit():
    assert not is_refused([12.5, float(NUMBER)], batch_rows=1)
    assert not is_refused(pa.array([Decimal(NUMBER)], pa.decimal128(14, 2)))
    assert not is_refused([f"{int(NUMBER)},50"])
    assert not is_refused([f"{amount:.9e}" for amount in (int(NUMBER), 1234.5, 7e6)])


@pytest.mark.parametrize("name", OTHER_NUMBERS)
def test_a_one_row_form_passes_where_the_name_says_what_the_number_is(name):
    chance = random.Random(name)
    values = [OTHER_NUMBERS[name](chance) for _ in range(2000)]
    digits = ["".join(filter(str.isdigit, str(value).removesuffix(".0"))).zfill(11)[-11:] for value in values]
    valid_by_chance = [
        value for value, eleven in zip(values, digits, strict=True) if is_identity_number(eleven)
    ]
    assert not any(is_refused([value], name) for value in [*valid_by_chance[:50], *values[:20]])


@pytest.mark.parametrize("name", OTHER_NUMBERS)
def test_a_large_column_of_other_numbers_passes_under_any_name(name):
    chance = random.Random(name)
    values = [OTHER_NUMBERS[name](chance) for _ in range(5000)]
    assert not any(is_refused(values[:rows]) for rows in (50, 500, 5000))


def test_hashes_and_counters_pass():
    chance = random.Random(5)
    hashes = [hashlib.sha256(chance.randbytes(4)).hexdigest() for _ in range(5000)]
    assert not is_refused(hashes, "fnr_hash")
    assert not is_refused([str(uuid.UUID(digest[:32])) for digest in hashes])
    assert not is_refused(["3f2a0181-9000049b-4c1d"], "personident")
    assert not is_refused(range(10_101_000_000, 10_101_100_000))


def test_the_verdict_is_the_same_for_any_batch_size_and_order(monkeypatch):
    monkeypatch.setattr(evidence, "_SAMPLE_SIZE", 20)
    chance, verdicts = random.Random(6), set()
    for _ in range(40):
        values = account_numbers(chance, chance.choice([1, 5, 100])) + identity_numbers(
            chance, chance.randrange(12)
        )
        values = [chance.choice(["{}", "{}", "se {}"]).format(value) for value in values] * 2
        verdict = is_refused(values)
        verdicts.add(verdict)
        chance.shuffle(values)
        assert is_refused(values, batch_rows=chance.randint(1, 30)) == verdict
    assert verdicts == {True, False}


@pytest.mark.parametrize("text", ["15 888 319 406 120", "kr 15 888 319 406", "158883,19406"])
def test_an_amount_with_the_digits_of_an_identity_number_passes(text):
    assert not is_refused([text])


@pytest.mark.parametrize("valid", [0, 3, 150])
@pytest.mark.parametrize("digits", [10, 11])
def test_whole_numbers_get_the_verdict_of_their_text(valid, digits):
    chance = random.Random(valid)
    numbers = [chance.randrange(10 ** (digits - 1), 10**digits) for _ in range(3000)]
    numbers += [n for n in map(int, identity_numbers(chance, 2000)) if len(str(n)) == digits][:valid]
    for values in (numbers, list(map(str, numbers))):
        assert is_refused(values, batch_rows=500) == (valid == 150)
