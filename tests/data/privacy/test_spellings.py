"""The same identity numbers, in every spelling, through every way in and every search."""

import io
import json
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inndata import convert_fixed_width, pseudonymise, to_inndata
from inndata.checks.personal_data.numbers import first_line_with_real_number
from inndata.config.reading import ReadingOptions
from inndata.contract import identity
from inndata.contract.errors import DataError
from inndata.data.fileimport.staging import stage
from inndata.data.keys import load_key, new_keyset
from inndata.data.outputs.checking import check_output
from inndata.data.privacy.text_search import find_numbers
from inndata.publishing.deliveries import delivery_of
from inndata.state.logs import Log
from tests.support.guard import is_refused
from tests.support.identity import identity_numbers

KEY = load_key(new_keyset())
# `check` lets synthetic numbers pass, so these are worked out from made-up dates with real months.
_MADE_UP = identity_numbers(random.Random(1), 400, month=0)
WITH_ZERO = [number for number in _MADE_UP if number[0] == "0"][:12]
ENDING_IN_ZERO = [number for number in _MADE_UP if number[0] != "0" and re.search("[^0]0$", number)][:12]
MIXED = WITH_ZERO[:6] + ENDING_IN_ZERO[:6]


def spelt(form, numbers=MIXED):
    """Each # in the form takes a digit. With ten of them, the leading zero is left out."""
    return [(number, form.replace("#", "{}").format(*number[-form.count("#") :])) for number in numbers]


# These get the pseudonym of the eleven digits.
STORED_SPELLINGS = {
    **{
        form: spelt(form)
        for form in (
            *("###########", "0###########", "'###########", "###########.0"),
            *(
                f"######{gap}#####"
                for gap in (" ", "-", ".", "/", "_", " - ", "\u00a0", "\u00a0\u2013\u00a0")
            ),
            *("###### ### ##", "##.##.## #####", "## ## ## ### ##", "####.##.#####", "##.##.#######"),
            "######### ##",
            *(f"##{mark}###{mark}###{mark}###" for mark in " .,'\u00a0\u202f"),
        )
    },
    **{
        form: spelt(form, WITH_ZERO)
        for form in ("##########", "##### #####", "#.##.## #####", "# ### ### ###")
    },
    "#.#########e+09": spelt("#.#########e+09", WITH_ZERO),
    "#.##########e+10": spelt("#.##########e+10", ENDING_IN_ZERO),
    "#,##########E+10": spelt("#,##########E+10", ENDING_IN_ZERO),
    "without the last zero": [(number, f"{number[0]}.{number[1:10]}E10") for number in ENDING_IN_ZERO],
}
SPELLINGS = STORED_SPELLINGS | {
    form: spelt(form)
    for form in ("######-###-##", "######.###.##", "##-##-##-###-##", "######     #####", "2026###########")
}


@pytest.fixture(params=SPELLINGS)
def texts(request):
    return [text for _, text in SPELLINGS[request.param]]


def as_csv(name, texts):
    return f"rad;{name}\n" + "".join(f"a;{text}\n" for text in texts)


def files_with(texts, folder):
    (folder / "a.csv").write_text(as_csv("x", texts), "utf-8")
    (folder / "a.dat").write_text("".join(f"a{text:20}\n" for text in texts), "utf-8")
    return str(folder / "a.csv"), str(folder / "a.dat"), str(folder / "out.parquet")


def test_no_job_writes_a_column_of_them(texts, tmp_path):
    csv, records, out = files_with(texts, tmp_path)
    layout = {"rad": 1, "x": "$CHAR20."}
    for job in (
        lambda: to_inndata(csv, out=out, text=["x"]),
        lambda: to_inndata(pa.table({"x": texts}), out=out),
        lambda: to_inndata(csv, out=out, columns={"x": "text"}),
        lambda: to_inndata(records, out=out, layout=layout, positions="characters"),
        lambda: convert_fixed_width(records, layout, out, positions="characters"),
        lambda: stage(csv, "a.csv", ReadingOptions(), (), out),
    ):
        with pytest.raises(DataError, match="column x holds national identity numbers"):
            job()
    assert not (tmp_path / "out.parquet").exists()


def test_no_output_of_a_script_may_hold_them(texts):
    pq.write_table(pa.table({"x": texts}), parquet := io.BytesIO())
    for name, content in {
        "a.parquet": parquet.getvalue(),
        "a.csv": as_csv("x", texts).encode(),
        "a.jsonl": "\n".join(json.dumps({"x": text}, ensure_ascii=False) for text in texts).encode(),
        "a.txt": "".join(f"Det gjelder {text}, som har flyttet.\n" for text in texts).encode(),
    }.items():
        with pytest.raises(DataError, match="holds national identity numbers"):
            check_output(io.BytesIO(content), f"gs://b/{name}", ())


def test_check_finds_a_column_of_them(texts):
    assert first_line_with_real_number(as_csv("x", texts)) == 2
    assert first_line_with_real_number("".join(f"Sak 971526920 {text} er ny\n" for text in texts)) == 1


def test_one_is_enough_under_a_name_for_identity_numbers(texts):
    assert is_refused(texts[:1], "fnr")
    assert is_refused([f"Fødselsnummer: {texts[0]}"])
    assert first_line_with_real_number(as_csv("fnr", texts[:1])) == 2


def test_the_log_masks_each_of_them(texts):
    entries = []
    for text in texts:
        Log(entries.append).write("INFO", f"Det gjelder {text}, som har flyttet.")
    for entry in entries:
        assert identity.MASK in entry["message"]
        assert len(re.findall("[0-9]", entry["message"])) <= 4  # the year, or the zeros that pad it


@pytest.mark.parametrize("form", STORED_SPELLINGS)
def test_every_job_gives_them_the_pseudonym_of_the_eleven_digits(form, tmp_path):
    numbers, texts = zip(*STORED_SPELLINGS[form], strict=True)
    expected = pseudonymise(pa.table({"x": numbers}), {"x": "text"}, KEY)["x"]
    csv, records, out = files_with(texts, tmp_path)
    options = {"pseudonymise": {"x": "identity_number"}, "key": KEY}
    declared = {"x": {"type": "identity_number", "pseudonymise": True}}
    assert pseudonymise(pa.table({"x": texts}), ["x"], KEY)["x"] == expected
    assert pq.read_table(to_inndata(csv, out=out, **options))["x"] == expected
    assert pq.read_table(to_inndata(csv, out=out, columns=declared, key=KEY))["x"] == expected
    convert_fixed_width(
        records, {"rad": 1, "x": 20}, tmp_path / "b.parquet", positions="characters", **options
    )
    assert pq.read_table(tmp_path / "b.parquet")["x"] == expected


@pytest.mark.parametrize("seed", range(4))
def test_the_guards_search_finds_exactly_what_the_grammar_describes(seed):
    chance = random.Random(seed)
    gaps = [
        " ",
        " ",
        " ",
        ".",
        ",",
        "-",
        "'",
        " \u2013 ",
        "_",
        "\u00a0",
        "\u202f",
        " " * 5,
        " " * 6,
        ":",
        "e+",
        "E",
    ]

    def cell():
        lengths = chance.choices([1, 2, 2, 2, 3, 3, 3, 4, 5, 6, 7, 8, 9, 10], k=chance.randrange(7))
        runs = [
            chance.choice(["10", "09", "9", *["".join(chance.choices("1239", k=n))] * 9]) for n in lengths
        ]
        return "".join(chance.choice(gaps) + run for run in runs)[1:]

    cells, finder = [cell() for _ in range(20_000)], identity.finder(identity.SPELLING)
    described = {identity.digits_of(found[1]) for text in cells for found in finder.finditer(text)}
    found = {"".join(map(str, row)) for each in find_numbers(pa.array(cells)) for row in each.digits.T}
    assert len(described) > 1000
    assert described <= found
    assert {digits[2:4] for digits in found - described} <= {"00"}  # floats of other sizes


@pytest.mark.parametrize(
    ("part", "description"),
    [("018190 00049", "a-b"), ("018190-000-49", "a-018190-000-49-b"), ("1,58883194e10", "a-1-58883194e10-b")],
)
def test_a_delivery_keeps_the_name_that_was_stored_for_it(part, description):
    assert delivery_of(f"a {part} b", {}, seal=None).description.rpartition("-")[0] == description
