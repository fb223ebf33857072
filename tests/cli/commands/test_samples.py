"""`generate test`, and what the plan says about recorded results."""

import json
import random
import re

import pyarrow.parquet as pq
import pytest

from inndata.contract import limits
from inndata.runtime.fork_client import ForkClient
from tests.support.identity import identity_numbers
from tests.support.repos import EXAMPLE, PROD, TEST, generate

pytestmark = pytest.mark.usefixtures("own_fork_servers")

RESULTS = "sample-results/obr-prod/a.json"
CALL = "from inndata import to_inndata\ndef main(f):\n    to_inndata(f, %s)\n"


def recorded(columns, rows, **samples):
    output = {
        "columns": [{"name": n, "type": t} for n, t in columns.items()],
        "row_count": len(rows),
        "rows": rows,
    }
    return json.dumps({"format": 1, "samples": {"x": "done", **samples}, "outputs": {"o": output}})


def said_of_results(repo):
    return [point["sentence"] for point in repo.plan()["review"]["results"]["points"]]


def test_the_examples_results_are_as_recorded_on_any_machine(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    output = generate("test", EXAMPLE).output
    assert output.count("same  ") == len(list(EXAMPLE.glob("automation/*/*/*/config.yaml")))


def test_a_change_fails_until_it_is_recorded_and_then_shows_in_the_plan(repo):
    repo.source(script=CALL % "['id', 'sum'], ['id']").write("samples/a/x.csv", "id,navn,sum\nk1,Kari,5\n")
    generate("test", repo.root, "--update")
    assert "k1" not in (repo / RESULTS).read_text()
    repo.commit().branch().source(script=CALL % "['id', 'navn']")
    assert "id is no longer pseudonymised" in generate("test", repo.root, code=1).output
    assert repo.git("status", "--short", "sample-results") == ""
    generate("test", repo / PROD / "a", "--update")
    assert '        ["k1", "Kari"]\n' in (repo / RESULTS).read_text()
    assert said_of_results(repo)[:2] == [
        "In `a/x.csv.parquet`, columns are added: `navn`.",
        "In `a/x.csv.parquet`, columns are removed: `sum`.",
    ]


def test_every_kind_of_output_is_recorded_so_that_a_second_run_agrees(repo, monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_ROWS", 3)
    script = """\
        from datetime import datetime
        import pandas as pd
        from inndata import product_path, pseudonymise
        def main(f):
            if f.endswith("bad"):
                raise ValueError("no good")
            table = pd.read_csv("gs://ssb-obr-data-kilde-prod/koder/k.csv", dtype=str).sample(frac=1)
            stamped = pseudonymise(table, ["k"]).assign(t=datetime.now())
            stamped.to_parquet(product_path(f, ".parquet"), index=False)
            for ending in (".csv.gz", ".txt"):
                table.to_csv(product_path(f, ending), index=False)
            table.to_excel(product_path(f, ".xlsx"), index=False)
        """
    repo.source(config="folder_prefix: a\nread_prefixes: [koder]\nmax_attempts: 1", script=script)
    repo.write("samples/a/good").write("samples/a/bad").write(
        "samples/a.bucket/koder/k.csv", "k\na\nb\nc\nd\n"
    )
    assert "bad failed: ValueError" in generate("test", repo.root, "--update").output
    results = json.loads((repo / RESULTS).read_text())
    assert results["samples"] == {"bad": "failed", "good": "done"}
    outputs = results["outputs"]
    assert (
        outputs["a/good.csv.gz"]["rows"]
        == outputs["a/good.xlsx, sheet Sheet1"]["rows"]
        == [["a"], ["b"], ["c"]]
    )
    assert outputs["a/good.parquet"]["columns"][0]["pseudonymised"]
    assert outputs["a/good.parquet"]["rows"][0][1] == "<the time of the run>"
    repo.write("samples/a.bucket/koder/k.csv", "k\na\nb\nc\ne\n")
    output = generate("test", repo.root, code=1).output
    assert re.search(r"In a/good.csv.gz, .* cells change that are not among those recorded", output)


def test_samples_with_real_numbers_are_not_run_and_none_at_all_is_wrong_usage(repo):
    assert "no samples" in generate("test", repo.source().root, code=2).stderr
    repo.write("samples/a/x.csv", identity_numbers(random.Random(1), 1, month=0)[0])
    assert "identity-number" in generate("test", repo.root, "--update", code=1).stderr
    assert not (repo / RESULTS).exists()


def test_results_whose_samples_are_gone_differ_and_are_removed(repo):
    repo.source().write(RESULTS, recorded({}, []))
    assert "Removed samples: x" in generate("test", repo.root, code=1).output
    generate("test", repo.root, "--update")
    assert not (repo / RESULTS).exists()


OLD = {"a": "int64", "b": "string"}


@pytest.mark.parametrize(
    ("new", "sentences"),
    [
        (recorded(OLD, [[2, "y"], [1, "x"]]), ["The file of recorded results does not change."]),
        (recorded(OLD, [[1, "x"]]), ["In `o`, the rows go from 2 to 1."]),
        (
            recorded(OLD, [[1, "z"], [2, None]]),
            ['In `o`, 2 cells in 2 rows change, under `b`. The first, in `b`, goes from `"x"` to `"z"`.'],
        ),
        (
            recorded(OLD, [[2, None], [1, "z"]]),
            ['In `o`, 2 cells in 2 rows change, under `b`. The first, in `b`, goes from `"x"` to `"z"`.'],
        ),
        (recorded(OLD, [[2, "y"], [3, "z"]]), ["In `o`, 1 old row and 1 new row have no match."]),
        (
            recorded(OLD, [[1, "x"], [2, "z"]]).replace('"row_count": 2', '"row_count": 1002'),
            [
                "In `o`, the rows go from 2 to 1,002.",
                'In `o`, 1 cell in 1 row changes, under `b`. The first, in `b`, goes from `"y"` to `"z"`. '
                "That counts only the rows that are recorded.",
            ],
        ),
        (
            recorded({"a": "int32", "c": "string"}, [[1, "x"], [2, "y"]]),
            [
                "In `o`, columns are added: `c`.",
                "In `o`, columns are removed: `b`.",
                "In `o`, the type of `a` changes from `int64` to `int32`.",
            ],
        ),
        (
            recorded(OLD, [[1, "x"], [2, "y"]], x="failed"),
            ["The sample `x` ends as `failed`, and was `done`."],
        ),
    ],
)
def test_the_plan_sums_up_how_results_change_without_running_anything(repo, new, sentences):
    repo.source(script="def main(f):\n    raise ValueError").write(
        RESULTS, recorded(OLD, [[1, "x"], [2, "y"]])
    )
    assert said_of_results(repo.commit().branch().write(RESULTS, new)) == sentences


def test_the_plan_says_when_samples_change_and_their_results_do_not(repo):
    repo.source().write(RESULTS, recorded(OLD, [])).commit().branch().write("samples/a/x", "new")
    (sentence,) = said_of_results(repo)
    assert sentence.startswith("Its samples change, and its recorded results do not.")


@pytest.mark.parametrize(
    "content", ["<<<<<<<", "[" * 100_000, "[]", recorded(OLD, [[1]]), recorded(OLD, [[1, {}]])], ids=range(5)
)
def test_damaged_results_are_a_warning_in_the_plan_and_an_error_in_the_test(repo, content):
    (sentence,) = said_of_results(repo.source().write(RESULTS, content))
    assert "cannot be read as recorded results" in sentence
    assert "generate test --update" in generate("test", repo.root, code=1).stderr


def test_results_of_a_newer_format_are_not_overwritten(repo):
    repo.source().write(RESULTS, '{"format": 2}')
    assert "Upgrade Inndata" in generate("test", repo.root, "--update", code=1).stderr


def test_what_changes_in_several_outputs_is_said_once(repo):
    def in_two_outputs(columns):
        results = json.loads(recorded(columns, []))
        results["outputs"]["p"] = results["outputs"]["o"]
        return json.dumps(results)

    repo.source().write(RESULTS, in_two_outputs(OLD)).commit().branch().write(
        RESULTS, in_two_outputs({"a": "int64"})
    )
    assert said_of_results(repo) == ["In `o` and `p`, columns are removed: `b`."]


def test_a_column_in_the_clear_is_seen_in_the_results_of_any_script(repo):
    hidden = recorded(OLD, []).replace('"string"', '"string", "pseudonymised": true')
    repo.source().write(RESULTS, hidden).commit().branch().write(RESULTS, recorded(OLD, []))
    (point,) = repo.plan()["review"]["data"]["points"]
    assert (point["kind"], point["names"], point["is_warning"]) == ("newly_in_the_clear", ["b"], True)


def test_a_sample_that_git_ignores_is_not_recorded(repo):
    repo.source().write("samples/a/x.csv", "navn\nKari\n").write(".gitignore", "*.csv\n").commit()
    assert "Git ignores samples/a/x.csv" in generate("test", repo.root, "--update", code=1).stderr
    assert not (repo / RESULTS).exists()
    repo.write(".gitignore", "*.csv\n!/samples/**\n")
    assert generate("test", repo.root, "--update").stdout.startswith("recorded  a\n")


def test_a_correction_arrives_after_its_original_and_each_other_sample_is_explained(repo):
    config = 'folder_prefix: a\ninclude: ["l_{period}*.csv"]\ntables: {t: {columns: {n: integer}}}'
    repo.source(config=config, script=None).source("b")
    for name, content in {"l_2026.csv": 1, "l_2026 rettet.csv": 2, "a\u030a.csv": 3, "~$l.xlsx": 4}.items():
        repo.write(f"samples/a/{name}", f"n\n{content}\n")
    output = generate("test", repo.root, "--update").stdout
    assert "å.csv skipped: It matches nothing under `include`." in output and "no samples  b" in output
    outputs = json.loads((repo / RESULTS).read_text())["outputs"]
    assert outputs["a/t_p2026_v2.parquet"]["rows"] == [[2]]


SEES = """\
    import json, os, sys
    from pathlib import Path
    def main(f):
        seen = [os.environ["INNDATA_SOURCE"], "wave" in sys.modules, os.listdir(Path.home())]
        with open(%r, "a") as notes:
            print(json.dumps(seen), file=notes)
        if f.endswith("2"):
            import wave
            Path.home().joinpath("left").touch()
    """
DECLARED = "folder_prefix: %s\ntables: {t: {columns: {id: {type: text, pseudonymise: true}, %s: integer}}}"


@pytest.fixture
def started_servers(monkeypatch):
    started, start = [], ForkClient.__init__
    monkeypatch.setattr(ForkClient, "__init__", lambda *given: (started.append(given[0]), start(*given))[1])
    return started


def test_sources_share_a_fork_server_and_find_nothing_from_each_other(repo, started_servers, tmp_path):
    for name in "ac":
        repo.source(name, f"folder_prefix: {name}", script=SEES % str(tmp_path / name))
        for number in "123":
            repo.write(f"samples/{name}/{number}", "x")
    for name in "bd":
        repo.source(name, DECLARED % (name, name), script=None)
        repo.write(f"samples/{name}/x.csv", "id,b,d\nk,1,2\n")
    generate("test", repo.root, "--update", "--jobs", "1")
    assert len(started_servers) == 2 and not any(server.is_alive for server in started_servers)

    def outputs(name):
        return list(
            json.loads((repo / f"sample-results/obr-prod/{name}.json").read_text())["outputs"].values()
        )

    for name in "ac":
        seen = list(map(json.loads, (tmp_path / name).read_text().splitlines()))
        assert seen == [[name, False, []], [name, False, []], [name, True, ["left"]]]
    assert [outputs(name)[0]["rows"][0][1:] for name in "bd"] == [[1], [2]]
    together = generate("test", repo.root, "--jobs", "4").output
    assert [line.split()[-1] for line in together.splitlines() if line.startswith("same")] == list("abcd")


def test_environments_keep_their_own_keys_when_one_job_runs_both(repo, tmp_path):
    for environment in (PROD, TEST):
        repo.source("a", DECLARED % ("a", "b"), script=None, env=environment)
    repo.write("samples/a/x.csv", "id,b\nk,1\n")
    generate("run", repo.root, "--samples", "--jobs", "1", "--local", tmp_path / "buckets")
    outputs = (tmp_path / "buckets").glob("*/a/t/*.parquet")
    assert len({pq.read_table(output)["id"][0].as_py() for output in outputs}) == 2


def test_a_source_whose_fork_server_dies_fails_alone(repo):
    repo.source(
        "a", script="import os, time\ndef main(f):\n    os.kill(os.getppid(), 9)\n    time.sleep(60)\n"
    )
    repo.source("b", "folder_prefix: b", script="def main(f):\n    pass\n")
    repo.write("samples/a/x", "x").write("samples/b/x", "x")
    output = generate("test", repo.root, "--update", "--jobs", "1").output
    assert ["x failed" in part for part in output.split("recorded  b")] == [True, False]


def test_a_traceback_names_a_shared_module_by_its_path_in_the_repo(repo):
    repo.source(script="import rydding\ndef main(f):\n    rydding.rydd()\n").write("samples/a/x", "x")
    repo.write("automation/shared/rydding.py", "def rydd():\n    raise ValueError\n")
    output = generate("run", repo.root, "--samples", code=1).output
    assert 'File "automation/shared/rydding.py", line 2' in output
    assert f'File "{PROD}/a/process_source_data.py", line 3' in output
