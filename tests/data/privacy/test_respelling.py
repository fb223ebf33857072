"""A value has one pseudonym, whatever its type, its spelling, its neighbours and the way in."""

import json
import random
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, time
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inndata import convert_fixed_width, depseudonymise, pseudonymise, read_fixed_width, to_inndata
from inndata.contract.errors import DataError
from inndata.contract.identity import MASK, mask
from inndata.data.core.counts import Counts, counts_in_words
from inndata.data.keys import load_key, new_keyset
from inndata.data.privacy.pseudonyms import Pseudonymiser
from tests.support.identity import identity_numbers, numbers_from_2032, with_check_digits

KEY = load_key(new_keyset())
NUMBER = with_check_digits("018190101")
TEN_DIGITS = [str(number) for number in range(1_819_000_049, 1_819_000_058)]  # only the first could be one


def opened(pseudonyms):
    return depseudonymise(pa.table({"a": pseudonyms}), "a", KEY)["a"].to_pylist()


def prepared(values, name="a", kind=None, batch_rows=10**6, counts=None):
    """Gives the texts that the pseudonyms were made from."""
    array = pa.array(values)
    pseudonymiser = Pseudonymiser({name: kind}, KEY, "a.csv", Counts() if counts is None else counts)
    parts = [
        pseudonymiser.apply(name, array[at : at + batch_rows]) for at in range(0, len(array), batch_rows)
    ]
    pseudonymiser.finish()
    return opened(pa.concat_arrays(parts))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *((value, "910123456") for value in (910123456, 910123456.0, "910123456.0", "9.10123456e+08")),
        (Decimal("910123456.000000000000000000000"), "910123456"),
        *((value, "15888319406") for value in (15888319406.0, "1.5888319406e+10", "1.5888319406E10")),
        ("1e+05", "100000"),
        ("1.588831940600000000e+10", "15888319406"),
        (unicodedata.normalize("NFD", " Håkon\u00a0"), "Håkon"),
        *((text, text) for text in ("0017", "47.110", "47.00", "01.0", "1E5", "NA", "a  b", "0")),
    ],
)
def test_a_value_is_written_in_one_way(value, text):
    assert prepared([value, None]) == [text, None]


@pytest.mark.parametrize("name", ["a", "fnr", "Fødselsnummer mor", "ansattFnr"])
@pytest.mark.parametrize("number", [NUMBER, "02013299903"])
def test_an_identity_number_is_written_as_its_eleven_digits(name, number):
    spellings = [number[1:], f"{number[1:]}.0", f"0{number}"]
    spellings += [f"{number[:6]}{gap}{number[6:]}" for gap in (" ", "/", " - ", "\u00a0")]
    assert set(prepared(spellings, name)) == {number}


def test_zeros_that_an_exponent_leaves_out_are_restored_only_if_the_check_digits_agree():
    number = next(each for each in identity_numbers(random.Random(1), 500, day=40) if each.endswith("00"))
    assert prepared([f"{number[0]}.{number[1:].rstrip('0')}e+10"]) == [number]
    for rounded in ("1,58883E+10", "1.58883194e+10", "2E+10"):
        with pytest.raises(DataError, match="a spreadsheet has rounded"):
            pseudonymise(pa.table({"a": [rounded]}), "a", KEY)


@pytest.mark.parametrize("values", [TEN_DIGITS[:1], TEN_DIGITS, list(map(int, TEN_DIGITS))])
def test_ten_digits_follow_the_columns_kind_and_not_their_neighbours(values):
    assert prepared(values, "fnr")[0] == prepared(values, "kundenr", "identity_number")[0] == "01819000049"
    assert prepared(values, "kundenr")[0] == prepared(values, "fnr", "text")[0] == "1819000049"


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("a", TEN_DIGITS, "among other numbers"),
        ("kundenr", [NUMBER[1:], TEN_DIGITS[0]], "look like identity numbers"),
        ("a", [*identity_numbers(random.Random(1), 9), "ukjent"], "would become one person"),
    ],
)
def test_a_kind_that_the_neighbours_put_in_doubt_must_be_stated(name, values, cause):
    for batch_rows in (1, 100):
        with pytest.raises(DataError, match=rf'{cause}.*{{"{name}": "text"}}'):
            prepared(values, name, batch_rows=batch_rows)
    assert prepared(values, name, "text") == values


def test_a_kind_that_does_not_exist_is_refused():
    with pytest.raises(DataError, match="cannot have the kind 'fnr'"):
        prepared(["1"], kind="fnr")


def test_marks_for_missing_are_null_and_other_invalid_numbers_are_counted(caplog):
    values, counts = (
        ["00000000000", "Ukjent", "000000 00000", "NA", ".", "1", "99999999999", NUMBER, None],
        Counts(),
    )
    assert prepared(values, "fnr", counts=counts) == [*[None] * 5, *values[5:]]
    assert counts_in_words(counts.as_metadata()) == [
        "invalid identity numbers: 2 in fnr",
        "marks for a missing identity number read as null: 5 in fnr",
    ]
    pseudonymise(pa.table({"fnr": values}), "fnr", KEY)
    assert "invalid identity numbers: 2 in fnr" in caplog.text


def made_up_values(chance):
    numbers = identity_numbers(chance, 4) + numbers_from_2032(chance, 1) + [NUMBER]
    forms = [str, lambda n: str(int(n)), lambda n: f"{n[:6]} {n[6:]}", lambda n: f"{int(n)}.0"]
    values = [chance.choice(forms)(number) for number in numbers]
    values += [str(chance.randrange(10**9, 10**10)) for _ in range(3)]
    values += ["ukjent", "00000000000", " Ha\u030akon", "Håkon ", "0017", "910123456.0", TEN_DIGITS[0]]
    return chance.sample(values, chance.randint(1, len(values)))


@pytest.mark.parametrize("kind", ["identity_number", "text", None])
def test_a_pseudonym_is_the_same_for_any_neighbours_and_batch_size(kind):
    chance, accepted = random.Random(2), 0
    for _ in range(40):
        values, outcomes = made_up_values(chance), []
        for batch_rows in (1, 3, 100):
            with suppress(DataError):
                outcomes.append(prepared(values, kind=kind, batch_rows=batch_rows))
        alone = [prepared([value], kind=kind)[0] for value in values]
        assert outcomes == [alone] * 3 or (kind is None and not outcomes)
        accepted += bool(outcomes)
    assert accepted > 10


@pytest.mark.parametrize("name", ["fnr", "kontonr"])
def test_a_pseudonym_is_the_same_by_each_way_in(tmp_path, name):
    chance = random.Random(3)
    for _ in range(5):
        values = made_up_values(chance)
        options = {"pseudonymise": {name: "text" if name == "kontonr" else None}, "key": KEY}
        expected = pseudonymise(pa.table({name: values}), options["pseudonymise"], KEY)[name].to_pylist()
        (tmp_path / "a.dat").write_text("".join(f"{value:20}1\n" for value in values))
        (tmp_path / "a.csv").write_text(
            "".join(f"{value};1\n" for value in [name, *values]).replace("1", "n", 1)
        )
        (tmp_path / "a.jsonl").write_text(
            "".join(json.dumps({name: value, "n": 1}) + "\n" for value in values)
        )
        layout = {name: "$CHAR20.", "n": 1}
        (converted,) = convert_fixed_width(tmp_path / "a.dat", layout, tmp_path / "a.parquet", **options)
        for table in (
            read_fixed_width(tmp_path / "a.dat", layout, **options),
            pq.read_table(converted.out),
            pq.read_table(to_inndata(tmp_path / "a.dat", layout=layout, **options)),
            pq.read_table(to_inndata(tmp_path / "a.csv", **options)),
            pq.read_table(to_inndata(tmp_path / "a.jsonl", **options)),
        ):
            assert table[name].to_pylist() == expected


@pytest.mark.parametrize("name", ["fnr", "a"])
def test_a_spreadsheets_spellings_get_the_pseudonym_of_the_eleven_digits(name):
    spellings = [f"15{mark}888{mark}319{mark}406" for mark in " .,\u00a0\u202f"]
    assert set(map(mask, spellings)) == {MASK}
    spellings += ["'15888319406", '="15888319406"', "15 888 319 406,00"]
    assert set(prepared(spellings, name)) == {"15888319406"}
    assert prepared([f"{int(NUMBER):,}", "'tekst"], name) == [NUMBER, "'tekst"]


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_a_time_stamp_has_one_pseudonym_from_a_sheet_and_from_parquet(tmp_path, unit):
    moments = [datetime(2024, 1, 2), datetime(2024, 1, 2, 9, 30), datetime(2024, 1, 2, 0, 0, 0, 500_000)]
    frame = pd.DataFrame({"a": pd.Series(moments, dtype=f"datetime64[{unit}]")})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    for name in ("a.xlsx", "a.parquet"):
        table = pq.read_table(to_inndata(tmp_path / name, pseudonymise=["a"], key=KEY))
        assert opened(table["a"]) == ["2024-01-02", "2024-01-02T09:30:00", "2024-01-02T00:00:00.500000"]


def test_a_time_and_a_time_stamp_with_a_zone_are_written_in_one_way():
    assert prepared([time(9, 30)]) == ["09:30:00"]
    in_oslo = pa.array([datetime(2024, 1, 2, tzinfo=UTC)], pa.timestamp("ns", "Europe/Oslo"))
    assert prepared(in_oslo) == ["2024-01-02T00:00:00+00:00"]


@pytest.mark.parametrize(
    ("name", "kind", "written", "standard"),
    [("postnr", "postcode", "301", "0301"), ("Adresse", "address", "Storgata 12 b", "STORGATA 12B")],
)
def test_an_address_or_a_postcode_gets_one_pseudonym_by_every_call_or_is_refused(
    tmp_path, name, kind, written, standard
):
    table = pa.table({name: [written]})

    def by_to_inndata(columns, **options):
        path = to_inndata(table, pseudonymise=columns, key=KEY, out=tmp_path / "a", **options)
        return opened(pq.read_table(path)[name])

    assert by_to_inndata([name]) == prepared([standard], name) == [standard]
    assert by_to_inndata([name], addresses=[], postcodes=[]) == [written]
    with pytest.raises(DataError, match=f"{name}={kind} or {name}=text"):
        pseudonymise(table, [name], KEY)
    for stated, text in ((kind, standard), ("text", written)):
        assert (
            by_to_inndata({name: stated}) == opened(pseudonymise(table, {name: stated}, KEY)[name]) == [text]
        )
