"""Identity numbers that stand in a file's labels, and not in its cells."""

import json
import random

import pandas as pd
import pyarrow.parquet as pq
import pyreadstat
import pytest

from inndata import convert_fixed_width, depseudonymise, read_fixed_width, to_inndata
from inndata.contract.errors import DataError
from inndata.data.keys import load_key, new_keyset
from tests.support.identity import identity_numbers

KEY = load_key(new_keyset())
NUMBERS = sorted(identity_numbers(random.Random(1), 30))


def opened(path, name="fnr"):
    assert NUMBERS[0] not in str(pq.read_schema(path).field(name).metadata)
    return depseudonymise(pq.read_table(path), name, KEY)[name].to_pylist()


def spss(tmp_path, codes, **options):
    pyreadstat.write_sav(pd.DataFrame({"fnr": codes}), str(tmp_path / "a.sav"), **options)
    return tmp_path / "a.sav"


@pytest.fixture(params=["dta", "sav"])
def labelled(request, tmp_path):
    if request.param == "sav":
        return spss(tmp_path, range(5, 35), variable_value_labels={"fnr": dict(enumerate(NUMBERS, 5))})
    pd.DataFrame({"fnr": pd.Categorical(NUMBERS)}).to_stata(tmp_path / "a.dta", write_index=False)
    return tmp_path / "a.dta"


def test_value_labels_are_refused_unless_they_are_allowed(labelled):
    with pytest.raises(DataError, match="labels of the column fnr hold national identity numbers"):
        to_inndata(labelled)
    assert list(labelled.parent.iterdir()) == [labelled]
    schema = pq.read_schema(to_inndata(labelled, allow_identity_numbers=["fnr"]))
    assert list(json.loads(schema.field("fnr").metadata[b"value_labels"]).values()) == NUMBERS


def test_the_pseudonyms_are_made_from_the_labels(labelled):
    assert opened(to_inndata(labelled, pseudonymise=["fnr"], key=KEY)) == NUMBERS
    for kind in ("text", "identity_number"):
        columns = {"fnr": {"type": kind, "pseudonymise": True}}
        assert opened(to_inndata(labelled, columns=columns, key=KEY)) == NUMBERS


def test_other_texts_that_stata_has_numbered_are_pseudonymised_by_their_labels_too(tmp_path):
    frame = pd.DataFrame({"kunde": pd.Categorical(["K7", None, "K3"])})
    frame.to_stata(tmp_path / "a.dta", write_index=False)
    result = to_inndata(tmp_path / "a.dta", pseudonymise=["kunde"], key=KEY)
    assert opened(result, "kunde") == ["K7", None, "K3"]


def test_a_code_with_no_label_is_refused_until_it_is_called_missing(tmp_path):
    path = spss(tmp_path, [1, 99], variable_value_labels={"fnr": {1: NUMBERS[0]}})
    with pytest.raises(DataError, match=r"no label.*`missing`"):
        to_inndata(path, pseudonymise=["fnr"], key=KEY)
    assert opened(to_inndata(path, pseudonymise=["fnr"], key=KEY, missing=["99"])) == [NUMBERS[0], None]


def test_codes_that_are_identity_numbers_are_found_where_no_row_has_them(tmp_path):
    path = spss(tmp_path, ["7"], variable_value_labels={"fnr": {NUMBERS[0]: "Kari"}})
    with pytest.raises(DataError, match="labels of the column fnr"):
        to_inndata(path)
    assert opened(to_inndata(path, pseudonymise=["fnr"], key=KEY)) == ["7"]


@pytest.mark.parametrize("pseudonymise", [[], ["fnr"]])
def test_the_label_of_a_column_is_searched_even_if_its_values_are_pseudonymised(tmp_path, pseudonymise):
    path = spss(tmp_path, [1], column_labels=[f"Barn av {NUMBERS[0]}"])
    with pytest.raises(DataError, match="labels of the column fnr"):
        to_inndata(path, pseudonymise=pseudonymise, key=KEY)


def test_the_name_of_the_input_is_masked_in_the_metadata(tmp_path):
    (path := tmp_path / f"skjema_{NUMBERS[0]}.csv").write_text("a\n1\n")
    metadata = pq.read_schema(to_inndata(path, out=tmp_path / "a.parquet")).metadata
    assert json.loads(metadata[b"inndata"])["input"].endswith("skjema_***********.csv")


def fixed_width(tmp_path, line, values):
    (tmp_path / "a.dat").write_text(f"{line}\n")
    (tmp_path / "a.sas").write_text(
        f"proc format; value hvem {values}; run;\n"
        f"data a; infile 'a.dat'; input fnr 1-{len(line)}; format fnr hvem.; run;"
    )
    return tmp_path / "a.dat", tmp_path / "a.sas"


def test_the_labels_of_a_narrow_field_in_fixed_width_are_searched(tmp_path):
    data, script = fixed_width(tmp_path, "1", f"1='{NUMBERS[0]}'")
    with pytest.raises(DataError, match="labels of the column fnr"):
        convert_fixed_width(data, script, out=tmp_path / "ut.parquet")
    with pytest.raises(DataError, match=r"only their codes.*`to_inndata`"):
        read_fixed_width(data, script, pseudonymise=["fnr"], key=KEY)
    assert opened(to_inndata(data, layout=script, pseudonymise=["fnr"], key=KEY)) == NUMBERS[:1]


def test_a_pseudonymised_field_in_fixed_width_loses_its_value_labels(tmp_path):
    data, script = fixed_width(tmp_path, NUMBERS[0], f"{NUMBERS[0]}='Kari'")
    table = read_fixed_width(data, script, pseudonymise=["fnr"], key=KEY)
    assert b"value_labels" not in table.field("fnr").metadata
