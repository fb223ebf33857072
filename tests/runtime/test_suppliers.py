"""`expect.each`: who is missing, whose files are refused, and what `check`, `plan` and `status` say of it."""

import json
import random
from datetime import date

import pytest

from inndata.config.behaviour import Behaviour
from inndata.config.suppliers import Suppliers
from inndata.contract import limits
from inndata.runtime.attempt import Failure
from inndata.state.ledger import Step
from inndata.state.period_states import Series
from inndata.state.status import FileStatus
from tests.runtime.test_late_periods import set_day  # noqa: F401
from tests.runtime.test_waiting import TICK, Service
from tests.support.cloud import IDENTITY_NUMBER, SOURCE
from tests.support.repos import PROD, PROJECT, TeamRepo, generate

INCLUDE = ["s_{kommune}_{period}*.csv"]
QUARTERS = {"every": "quarter", "from": "2026-Q1", "until": "2026-Q2"}
KLASS = (PROJECT / "tests/config/inputs/klass-codes.csv").read_text()
TABLES = {"t": {"columns": {"a": "integer"}}}


def config(each=None, **keys):
    expect = QUARTERS | ({} if each is None else {"each": each})
    return json.dumps({"folder_prefix": "a", "include": INCLUDE, "expect": expect, **keys})


def standings(states_by_name, each, include=INCLUDE, expect=QUARTERS, code_list=b""):
    behaviour = Behaviour.from_config({"include": include, "expect": expect | {"each": each}})
    behaviour = Behaviour.from_json(behaviour.to_json(), "a bundle")
    series = Series(behaviour, "", Suppliers(behaviour, lambda name: code_list))
    files = [
        FileStatus(name, 1, state, last_done=Step(name, 1, "done") if state == "done" else None)
        for name, state in states_by_name.items()
    ]
    return {
        str(status.period): {"/".join(supplier): word for supplier, word in status.suppliers.items()}
        for status in series.statuses(series.in_files(files), None, date(2027, 1, 1))
    }


def test_a_list_from_klass_expects_the_codes_that_are_valid_in_each_period():
    years = {"every": "year", "from": "2023", "until": "2024"}
    found = standings({}, {"kommune": "k.csv"}, expect=years, code_list=KLASS.encode("latin-1"))
    assert list(found["2023"]) == ["0301", "1507", "1515", "1818", "3024"]
    assert list(found["2024"]) == ["0301", "1508", "1515", "1580", "1818", "3201"]


def test_a_period_that_the_list_does_not_reach_is_still_expected():
    year = {"every": "year", "from": "2027"}
    assert standings({}, {"kommune": "k.csv"}, expect=year, code_list=KLASS.encode()) == {
        "2027": {"": "absent"}
    }


def test_monday_expects_those_who_delivered_on_friday():
    days = {"every": "weekday", "from": "2026-01-02", "until": "2026-01-05"}
    found = standings({"s_a_2026-01-02.csv": "done", "s_b_2026-01-04.csv": "done"}, "previous", expect=days)
    assert found == {"2026-01-02": {"a": "delivered"}, "2026-01-05": {"a": "absent"}}


def test_each_listed_supplier_owes_each_form_of_the_period_before():
    files = {"A_x_2026Q1_7": "done", "b_y_2026Q1_8": "done", "a_x_2026Q2_9": "done"}
    each = {"kommune": ["A", "B"], "skjema": "previous", "id": "any"}
    found = standings(files, each, ["{kommune}_{skjema}_{period}_{id}"])
    assert found["2026-Q2"] == {"a/x": "delivered", "a/y": "absent", "b/x": "absent", "b/y": "absent"}


def test_an_identity_number_in_a_name_is_never_shown_as_a_supplier():
    found = standings({f"s_{IDENTITY_NUMBER}_2026Q1.csv": "done"}, "previous")
    assert found["2026-Q2"] == {"*" * 11: "absent"}


@pytest.mark.parametrize("each", ["previous", "any", {"kommune": ["a", "b", "c"]}])
def test_random_files_leave_missing_those_that_a_model_does(each):
    for seed in range(100):
        chance = random.Random(seed)
        files = [
            (chance.choice("abcd"), chance.randint(1, 2), chance.choice(["done", "failed", "held"]))
            for _ in range(chance.randrange(9))
        ]
        names = {f"s_{who}_2026K{when}-v{n}.csv": state for n, (who, when, state) in enumerate(files)}
        done = [{who for who, when, state in files if (when, state) == (q, "done")} for q in range(3)]
        for quarter, found in enumerate(standings(names, each).values(), 1):
            due = {"previous": done[quarter - 1], "any": set()}[each] if isinstance(each, str) else set("abc")
            missing = due - done[quarter] if due or done[quarter] else {""}
            assert {who for who, word in found.items() if word != "delivered"} == missing, seed
            for who in missing - {""}:
                words = [state for state in ("held", "failed") if (who, quarter, state) in files]
                assert found[who] == [*words, "absent"][0], seed


@pytest.mark.parametrize("is_large", [False, True])
def test_one_alert_names_all_who_are_missing_in_a_period(cloud, set_day, monkeypatch, is_large):  # noqa: F811
    service = Service(cloud)
    if is_large:  # the clock then goes by the new files, and by what it remembers
        monkeypatch.setattr("inndata.runtime.clock.limits.FIRST_ROUND_SECONDS", 10**9)
        monkeypatch.setattr("inndata.runtime.clock.limits.MISSING_AFTER_SECONDS", -(10**9))
        monkeypatch.setattr("inndata.runtime.clock.limits.LISTING_PAGE", 3)
    each = {"kommune": [f"{number:04}" for number in range(1, 351)]}
    cloud.deploy("# one", include=INCLUDE, expect=QUARTERS | {"each": each})
    service.arrive("s_0001_2026K1.csv", "s_0002_2026K1.csv")
    service.script = lambda: Failure("A fault.", is_final=True)
    service.arrive("s_0350_2026K1.csv")
    service.entries.clear()
    set_day("2026-04-01")
    service.push(TICK)
    service.push(TICK)
    (alert,) = service.alerts()
    assert "2026-Q1 is late: it was due by 2026-03-31. 2 of 350 have delivered. 347 late: 0003, 0004" in alert
    assert "0022 and 327 more, which `status --all` shows. 1 failed: 0350." in alert


def test_a_script_never_sees_a_file_from_somebody_else(cloud):
    service = Service(cloud)
    cloud.deploy("# one", include=INCLUDE, expect=QUARTERS | {"each": {"kommune": ["1511"]}})
    service.arrive("s_1511_rettet_2026K2.csv")
    assert service.state("s_1511_rettet_2026K2.csv") == ("failed", 1)
    assert service.runs == []
    (alert,) = service.alerts()
    assert "gives `1511_rettet` as {kommune}, but that is not in the list in config.yaml" in alert


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    repo = TeamRepo(tmp_path_factory.mktemp("suppliers") / "obr-iac")
    keys = {"tables": TABLES, "exclude": ["*.pdf"]}
    repo.source(config=config({"kommune": "k.csv"}, **keys), script=None).write(f"{PROD}/a/k.csv", KLASS)
    good = [f"s_{code}_2026K1.csv" for code in ("0301", "1508", "1515", "1580", "1818", "3201", "3024")]
    for name in (*good, "s_0301_2026K2.csv", "s_9999_2026K2.csv", "z 1580 2026K2.csv", "a.pdf"):
        repo.write(f"buckets/{SOURCE}/a/{name}", "a\n1\n")
    repo.write(f"buckets/{SOURCE}/a/s_1508_2026K2.csv", "a\nx\n").local("run", code=1)
    return repo


def test_status_counts_the_suppliers_and_names_the_missing(collection):
    text = collection.local("status", "--strict", code=1).stdout
    assert "periods    2026-Q1 #! 2026-Q2" in text
    assert "delivered  2026-Q1 was due by 2026-03-31, and 6 of 6 have delivered" in text
    assert "2026-Q2 was due by 2026-06-30, and 1 of 6 have delivered" in text
    assert "4 late: 1515 Herøy, 1580 Haram, 1818 Herøy, 3201 Bærum\n" in text
    assert "1 failed: 1508 Ålesund\n" in text


def test_status_as_json_has_a_late_entry_for_each_supplier(collection):
    late = json.loads(collection.local("status", "--format=json").stdout)["late"]
    assert [(each["period"], each["parts"], each["state"]) for each in late] == [
        ("2026-Q2", {"kommune": "1508"}, "failed"),
        *(("2026-Q2", {"kommune": code}, "late") for code in ("1515", "1580", "1818", "3201")),
    ]


def test_a_code_that_is_no_longer_valid_is_refused(collection):
    file = collection.files()["a/s_3024_2026K1.csv"]
    assert (file["state"], file["outputs"]) == ("failed", [])
    assert "by k.csv that code is not valid in 2026-Q1" in file["error"]


def test_status_shows_first_a_file_that_is_skipped_for_its_name(collection):
    names = [
        line.split("  a/")[1] for line in collection.local("status").stdout.splitlines() if "  a/" in line
    ]
    assert names[:2] == ["z 1580 2026K2.csv", "a.pdf"]


def test_many_skipped_files_hide_no_failed_one(repo):
    repo.source(config=config({"kommune": ["1"]}, tables=TABLES), script=None)
    for name in ("s_2_2026K1.csv", *(f"vedlegg{number}.txt" for number in range(30))):
        repo.write(f"buckets/{SOURCE}/a/{name}", "a\n1\n")
    repo.local("run", code=1)
    states = [line.split()[0] for line in repo.local("status").stdout.splitlines() if "  a/" in line]
    assert states[:6] == ["skipped"] * 5 + ["failed"]


def test_a_change_to_the_list_lets_a_refused_file_in_and_loses_no_rows(repo):
    repo.source(config=config({"kommune": "k.csv"}, tables=TABLES), script=None)
    repo.write(f"{PROD}/a/k.csv", "nr\n1\n")
    for name in ("s_1_2026K1.csv", "s_2_2026K1.csv"):
        repo.write(f"buckets/{SOURCE}/a/{name}", "a\n1\n")
    repo.local("run", code=1)
    repo.write(f"{PROD}/a/k.csv", "\ufeffnr;navn\r\n2;To\r\n\r\n").local("run")
    files = repo.files()
    assert [file["state"] for file in files.values()] == ["done", "done"]
    assert "The file no longer passes" in files["a/s_1_2026K1.csv"]["remark"]


def test_generate_test_refuses_a_sample_from_somebody_else(repo):
    repo.source(config=config({"kommune": ["1"]}, tables=TABLES), script=None)
    repo.write("samples/a/s_2_2026K1.csv", "a\n1\n")
    assert "s_2_2026K1.csv failed: The file's name gives `2`" in generate("test", repo.root, code=1).stdout


@pytest.mark.parametrize(
    ("each", "code_list", "words"),
    [
        ("all", "", "`each`"),
        (["0301"], "", "`each` must hold"),
        ({"komune": "previous"}, "", "Did you mean `kommune`?"),
        ({"period": ["2026"]}, "", "not a named part for suppliers"),
        ({"kommune": "kk.csv"}, "", "Did you mean `k.csv`?"),
        ({"kommune": "0301, 1103"}, "", "square brackets"),
        ({"kommune": []}, "", "has no suppliers"),
        ({"kommune": [{"a": "b"}, "1"]}, "", "An entry under `each`"),
        ({"kommune": "k.csv"}, "", "k.csv is empty"),
        ({"kommune": "k.csv"}, "a,b,c\n1,2,3\n", "k.csv is not a code list"),
        ({"kommune": "k.csv"}, "oldCode,newCode\n1,2\n", "has no suppliers"),
        ({"kommune": "k.csv"}, "code,name,validTo\n1,a,2020-01-01\n", "no code that is valid in 2026-Q1"),
        ({"kommune": list("abcd")}, "", "expects 4 files in a period"),
    ],
)
def test_check_finds_mistakes_in_each(repo, monkeypatch, each, code_list, words):
    monkeypatch.setattr(limits, "SUPPLIERS", 3)
    finding = repo.source(config=config(each)).write(f"{PROD}/a/k.csv", code_list).finding()
    assert words in f"{finding['message']} {finding['remedy']}"


def test_the_plan_shows_who_is_expected_and_needs_no_terraform(repo):
    repo.source(config=config()).commit().branch().source(config=config({"kommune": ["1", "2"]}))
    (change,) = repo.plan()["changes"]
    assert change["action"] == "script"
    assert "does not list is now refused" in change["warnings"][0]
    assert change["details"] == [{"setting": "expect.each.kommune", "old": None, "new": ["1", "2"]}]
