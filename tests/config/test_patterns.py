import random
from fnmatch import fnmatchcase

import pytest

from inndata.config.behaviour import Behaviour
from inndata.config.patterns import match
from inndata.config.periods import parse_period

SPELLINGS = {
    "2026": ["2026"],
    "2026-11": ["202611", "2026-11", "2026_11", "2026.11", "2026M11", "11-2026", "11.2026"],
    "2026-05": ["2026 mai", "Mai 2026", "may2026", "2026-MAI"],
    "2026-05-03": ["03.05.2026", "03-05-2026", "3. mai 2026", "2026-may-03"],
    "2026-11-30": ["20261130", "2026-11-30", "2026_11_30"],
    "2026-W01": ["2026-W01", "2026w1", "2026u01", "2026 uke 1", "Uke01_2026"],
    "2026-W53": ["2026W53"],
    "2026-B6": ["2026-B6", "6. termin 2026"],
    "2026-Q4": [
        "2026-Q4",
        "2026Q4",
        "2026k4",
        "2026_K4",
        "2026_kv4",
        "K4 2026",
        "4. kvartal 2026",
        "2026 4.kv",
    ],
    "2026-T3": ["2026-T3"],
    "2026-H2": ["2026-H2", "2. halvår 2026"],
}


@pytest.mark.parametrize("standard", SPELLINGS)
@pytest.mark.parametrize("ending", [".csv", "_rettet.CSV", " (2).csv"])
def test_each_spelling_of_a_period_gives_the_standard_one(standard, ending):
    for spelling in SPELLINGS[standard]:
        assert match("lonn_{period}*.csv", f"Lonn_{spelling}{ending}") == {"period": standard}
        assert match("*{period}*.csv", f"Lonn_{spelling}{ending}") == {"period": standard}
        assert parse_period(spelling) == parse_period(standard)


@pytest.mark.parametrize(
    "text", ["2026-13", "202613", "2026-02-30", "2026k5", "2026k0", "2025W53", "2026_2", "20261", "2026113"]
)
def test_what_is_no_period_does_not_pass_as_a_shorter_one(text):
    assert match("lonn_{period}*.csv", f"lonn_{text}.csv") is None


@pytest.mark.parametrize(
    ("pattern", "path", "parts"),
    [
        ("{period}_{nr}.csv", "2026_11.csv", {"period": "2026", "nr": "11"}),
        ("*{period}.csv", "x_2026-11.csv", {"period": "2026-11"}),
        ("*{period}.csv", "12026.csv", None),
        ("*{period}*", "mai_2026-05-31", {"period": "2026-05-31"}),
        ("*{period}*", "valdemar_2026_marked", {"period": "2026"}),
        ("*{period}*", "skjema_b1_2026", {"period": "2026"}),
        ("*{period}*", "202611_termin", {"period": "2026-11"}),
        ("{id}/form_{id}.xml", "A7/form_a7.xml", {"id": "a7"}),
        ("{id}/form_{id}.xml", "a7/form_a8.xml", None),
        ("{id}.xml", "a/b.xml", None),
        ("{kommune}_*.csv", "0301_a_b.csv", {"kommune": "0301"}),
        ("lønn_å{år}[0-9]?.csv", "LØNN_A\u030aab1c.csv", {"år": "ab"}),
        ("[{]id}{*}.csv", "{id}{7}.csv", {}),
    ],
)
def test_named_parts(pattern, path, parts):
    assert match(pattern, path) == parts


def test_many_stars_and_parts_end_quickly():
    assert match("{a}a*a*a*{b}a*a*a*a*a*b", "a" * 300) is None


def test_wildcards_mean_the_same_beside_a_named_part():
    generator = random.Random(1)
    pieces = ["a", "b", "/", "*", "?", "[ab]", "[!a]", "[]a]", "[*]", "]", "."]
    for _ in range(3000):
        pattern = "".join(generator.choices(pieces, k=generator.randint(0, 4)))
        path = "".join(generator.choices("ab/]*.", k=generator.randint(0, 4)))
        assert bool(match(f"{{x}}/{pattern}", f"x/{path}")) == fnmatchcase(path, pattern), (pattern, path)


@pytest.mark.parametrize(
    "name",
    [
        "gcloud/tmp/parallel_composite_uploads/see_gcloud_storage_cp_help_for_details/1_ab_0",
        "a/gcloud/tmp/parallel_composite_uploads/see_gcloud_storage_cp_help_for_details/1_ab_0",
        "123/gsutil/tmp/parallel_composite_uploads/for_details_see/gsutil_help_cp/ab_0",
    ],
)
def test_the_pieces_of_a_parallel_upload_are_skipped(name):
    assert "piece of an upload" in Behaviour().reason_to_skip(name, "")
