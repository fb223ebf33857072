"""A draft that is run unchanged is right and private."""

import random
import re
from datetime import date
from functools import partial

import pytest

from inndata.config.patterns import first_match
from inndata.contract.errors import DataError
from tests.support.drafts import Drafted
from tests.support.identity import identity_numbers

PEOPLE = identity_numbers(random.Random(1), 30)


@pytest.fixture
def drafted(repo, tmp_path):
    return partial(Drafted, repo, tmp_path)


def csv(header, rows):
    return "\n".join([header, *(";".join(map(str, row)) for row in rows)]) + "\n"


def test_personal_columns_are_left_out_and_the_command_says_so(drafted, caplog):
    row = ["Kari", "k@example.org", "22334455", "F32", "k@example.org", "Oslo", 5]
    draft = drafted({"a.csv": csv("navn;epost;telefon;diagnose;svar til;kommunenavn;kr", [row])})
    assert "looks personal: navn, epost, telefon, diagnose, svar til." in draft.output
    assert draft.read() == {"skjema": {"kommunenavn": ["Oslo"], "kr": [5]}}
    assert not caplog.messages


def test_people_are_found_in_longer_texts_and_under_the_name_of_their_role(drafted):
    row = ["Per Lie", "Kari <k@example.org>", "ring +47 912 34 567 i dag", "ja", 17]
    draft = drafted({"a.csv": csv("pasient;fra;beskjed;ansatt;elev", [row])})
    assert draft.read() == {"skjema": {"ansatt": ["ja"], "elev": [17]}}


def test_the_plan_has_no_privacy_warning_for_a_draft(drafted, repo):
    repo.write("README.md").commit().branch()
    drafted(
        {"a.csv": csv("navn;adresse;fnr;fødselsdato;kr", [["Kari", "Lia 1", PEOPLE[0], "1980-01-31", 5]])}
    )
    assert repo.commit().plan("--base", "main")["verdict"]["privacy_warnings"] == []


@pytest.mark.parametrize(
    ("header", "rows", "hidden"),
    [
        ("x;kr", [(number, 5) for number in PEOPLE], "x"),
        ("x;kr", [(f"{number}.00", 5) for number in PEOPLE], "x"),
        ("dag;rest", [(number[:6], number[6:]) for number in PEOPLE], "dag, rest"),
        ("fdato;personnr", [(number[:6], number[6:]) for number in PEOPLE], "fdato, personnr"),
        ("x;kr", [*[("ingen", 5)] * 25_000, (f"ring {PEOPLE[0]}", 5)], "x"),
    ],
    ids=["any name", "as floats", "split", "split and named", "one, far down"],
)
def test_what_the_guard_would_refuse_gets_pseudonyms(drafted, header, rows, hidden):
    draft = drafted({"a.csv": csv(header, rows[:1]), "b.csv": csv(header, rows)})
    assert f"Pseudonymised in skjema what looks personal: {hidden}." in draft.output
    assert PEOPLE[0][6:] not in str(draft.read(csv(header, rows)))


@pytest.mark.parametrize("title", ["Kontor;", "Kontor"])
def test_a_draft_leaves_out_a_second_table_only_when_it_is_told_to(drafted, title):
    sample = {"a.csv": f"post;kr\nTog;1\nFly;2\n\n{title}\npost;kr\nPapir;3\n"}
    assert "`notes`" in drafted(sample, code=1).output
    assert drafted(sample, "--read", "notes=drop").read()["skjema"]["kr"] == [1, 2]


def test_large_amounts_that_the_guard_lets_through_stay_numbers(drafted):
    chance = random.Random(2)
    rows = [[int(chance.lognormvariate(16, 3)) for _ in range(20)] for _ in range(1000)]
    draft = drafted({"a.csv": csv(";".join(f"post{n}" for n in range(20)), rows)})
    assert sum(map(sum, draft.read()["skjema"].values())) == sum(map(sum, rows))


@pytest.mark.parametrize(
    "text", ['avdeling,ansatte\nNord,"2,035"\nSør,228\n', "a;ansatte\nx;2.035\n", "a,ansatte\nx,2.035\n"]
)
def test_a_number_that_may_be_a_thousand_times_larger_stops_the_draft(drafted, text):
    refused = drafted({"a.csv": text}, code=1)
    assert "`decimal`" in refused.output and "--read" in refused.output
    assert not refused.config_file.exists()
    mark = "." if "2,035" in text else ","
    assert drafted({"a.csv": text}, "--read", f"decimal={mark}").read()["skjema"]["ansatte"][0] == 2035


@pytest.mark.parametrize(
    ("sample", "later"), [("a;kr\nx;2,5\n", "a;kr\nx;2.035\n"), ("a,kr\nx,2.5\n", 'a,kr\nx,"2,035"\n')]
)
def test_one_suppliers_decimal_mark_does_not_settle_anothers(drafted, sample, later):
    draft = drafted({"a.csv": sample})
    assert draft.read()["skjema"]["kr"] == [2.5]
    with pytest.raises(DataError, match="`decimal`"):
        draft.read(later)


def test_the_decimal_mark_is_set_if_the_sample_shows_it_and_needs_it(drafted):
    assert drafted({"a.csv": "a;kr\nx;2,5\ny;2.035\n"}).read()["skjema"]["kr"] == [2.5, 2035]


def test_a_date_that_can_be_read_in_two_ways_stops_the_draft(drafted):
    sample = {"a.csv": "a;dag\nx;01/02/2026\n"}
    assert "`day_first`" in drafted(sample, code=1).output
    assert drafted(sample, "--read", "day_first=false").read()["skjema"]["dag"] == [date(2026, 1, 2)]


def test_whole_numbers_settle_no_decimal_mark(drafted):
    assert "read" not in drafted({"a.csv": "a;b\n48 000;5\n"}).tables["skjema"]


def test_what_one_sample_leaves_open_another_settles(drafted):
    draft = drafted({"a.csv": "kr;dag\n1.234;01/02/2026\n", "b.csv": "KR;dag;ny\n2,5;01/31/2026;1\n"})
    assert draft.tables["skjema"]["read"] == {"decimal": ",", "day_first": False}
    assert (draft.read()["skjema"]["kr"], draft.read()["skjema"]["ny"]) == ([1234.0], [None])


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ({"a.csv": "a;b\n1;2\n", "b.csv": "c;d\n1;2\n"}, "no column in common"),
        ({"a.csv": "a;b\n1;2\n", "b.xml": "<r><a>1</a><b>2</b></r>"}, "different formats"),
        ({"a.json": '{"a": 1}', "b.xml": "<r><a>1</a><b>2</b></r>"}, "different formats"),
    ],
)
def test_samples_of_different_kinds_are_refused(drafted, samples, cause):
    assert cause in drafted(samples, code=1).output


def test_a_word_in_which_the_names_differ_is_a_part(drafted):
    draft = drafted({"handel_oslo_2026K1.csv": "a;b\nx;1\n", "handel_bergen_2026K2.csv": "a;b\nx;1\n"})
    assert draft.config["include"] == ["handel_{id}_{period}*.csv"]


def test_suppliers_whose_names_begin_with_the_same_word_stay_apart(drafted):
    draft = drafted({"a_2026_oslo.csv": "a;b\nx;1\n", "a_2026_bergen.csv": "a;b\nx;1\n"})
    endings = ["indre_fosen", "indre_østfold", "indre_fosen_rettet"]
    ids = [first_match(draft.config["include"], f"a_2026_{ending}.csv")["id"] for ending in endings]
    assert ids == ["indre_fosen", "indre_østfold", "indre_fosen"]


def test_samples_that_only_their_folders_tell_apart_get_no_include(drafted):
    draft = drafted({"oslo/2026.csv": "a;b\nx;1\n", "bergen/2026.csv": "a;b\nx;2\n"})
    assert "include" not in draft.config


def test_an_unchanged_draft_keeps_each_suppliers_rows(drafted, repo):
    def cases(amount):
        return csv("id;fnr;navn;stoenad", [(n, PEOPLE[n % 30], "Kari", amount) for n in range(100)])

    draft = drafted({"sosial_1101_2026K1.csv": cases(1), "sosial_0301_2026K1.csv": cases(20)})
    assert draft.tables["skjema"]["key"] == ["id"]
    repo.local("run", *draft.paths, draft.saved("sosial_1101_2026K1_rettet.csv", cases(3)))
    assert [file["state"] for file in repo.files().values()] == ["done"] * 3
    assert "2300" in repo.local("query", "SELECT sum(stoenad) FROM skjema").output


def test_what_is_only_proposed_passes_check_when_it_is_taken_into_use(drafted, repo):
    rows = [("910000001", 2026, n, 5) for n in range(3)]
    draft = drafted({"a_2026.csv": csv("orgnr;aar;saksnr;beløp", rows)})
    text, count = re.subn(r"# (?=(delivery|key|compare|expect): )", "", draft.text)
    draft.config_file.write_text(text, "utf-8")
    assert count == 4 and repo.findings() == []
    assert "key: [saksnr]" in text and 'compare: {rows: "50%", beloep: "50%"}' in text
