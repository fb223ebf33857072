"""`generate convert`, on a file and on an archive."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pyarrow.parquet as pq
import pytest

from inndata import convert_fixed_width, depseudonymise, read_fixed_width
from inndata.contract.access import Grant
from inndata.contract.errors import DataError
from inndata.data.archives.script_choice import dated, script_for
from inndata.data.keys import new_keyset
from inndata.data.readers.fixedwidth import records
from tests.support.cloud import IDENTITY_NUMBER, eventually, is_gone
from tests.support.repos import GENERATE, TeamRepo, generate


@pytest.fixture
def archive(tmp_path):
    archive = TeamRepo(tmp_path)
    archive.write("sas/kurs_g2015.sas", "INPUT kommune 4. poeng 3. gammel $1.;")
    archive.write("sas/kurs_g2018.sas", "INPUT KOMMUNE $4. poeng 3. ny $2.;")
    for year, line in {2015: "0301 10a", 2017: "4601 20b", 2018: "50017.5cc"}.items():
        archive.write(f"dat/kurs_g{year}.dat", f"{line}\n")
    return archive


def convert(archive, *options, code=0):
    return generate(
        "convert", archive / "dat", "--layout", archive / "sas", "--out", archive / "out", *options, code=code
    )


def states(archive, *options, code=0):
    return [
        file["state"]
        for file in json.loads(convert(archive, "--format=json", *options, code=code).stdout)["files"]
    ]


def test_each_year_gets_its_layout_and_each_column_one_type(archive):
    said = convert(archive, "--jobs=1").stdout
    assert repr(pq.read_table(archive / "out", columns=["kommune", "poeng"]).to_pydict()) == repr(
        {"kommune": ["0301", "4601", "5001"], "poeng": [10.0, 20.0, 7.5]}
    )
    for line in (
        "kurs_g2015.sas: 2 files, 2 rows",
        "kurs_g2018.dat adds ny and lacks gammel",
        "poeng is float",
        "kommune is text",
        "3 converted",
    ):
        assert line in said


def test_a_bad_file_fails_alone_and_a_second_run_does_only_what_is_left(archive):
    archive.write("dat/kurs_g2016.dat", "0301 1xa\n")
    assert "kurs_g2016.dat, line 1, column 5, field poeng" in convert(archive, code=1).stdout
    assert sorted(os.listdir(archive / "out")) == [f"kurs_g{year}.parquet" for year in (2015, 2017, 2018)]
    archive.write("dat/kurs_g2016.dat", "0301 11a\n")
    assert states(archive) == ["unchanged", "converted", "unchanged", "unchanged"]
    assert repr(pq.read_table(archive / "out/kurs_g2016.parquet")["poeng"].to_pylist()) == "[11.0]"
    assert set(states(archive, "--keep=kommune,ny")) == {"converted"}


def test_a_changed_key_converts_again_and_a_misspelt_column_stops_all(archive):
    for name in ("one", "two"):
        generate("key", archive / name)
        assert set(states(archive, "--pseudonymise=kommune", "--key", archive / name)) == {"converted"}
    table = depseudonymise(pq.read_table(archive / "out/kurs_g2015.parquet"), "kommune", archive / "two")
    assert table["kommune"].to_pylist() == ["0301"]
    assert (
        "Did you mean 'kommune'"
        in convert(archive, "--pseudonymise=komune", "--key", archive / "two", code=1).stderr
    )
    assert "no key" in convert(archive, "--pseudonymise=kommune", code=1).stderr
    assert "never replaced" in generate("key", archive / "one", code=2).stderr
    assert (archive / "one").stat().st_mode & 0o077 == 0


def test_a_year_that_names_its_identifier_otherwise_is_not_left_in_the_clear(archive):
    generate("key", archive / "key")
    archive.write("sas/kurs_g2020.sas", "INPUT fodselsnr 11.;").write("dat/kurs_g2020.dat", IDENTITY_NUMBER)
    said = convert(
        archive.write("dat/kurs_g2021.zip"), "--pseudonymise=kommune", "--key", archive / "key", code=1
    ).stdout
    assert "fodselsnr holds national identity numbers" in said
    assert "3 converted, 1 skipped, 1 failed" in said


def test_identity_numbers_are_refused_in_a_plain_conversion_unless_they_are_allowed(archive):
    archive.write("sas/kurs_g2020.sas", "INPUT id 11.;").write("dat/kurs_g2020.dat", IDENTITY_NUMBER)
    assert "name it in `--allow-identity-numbers`" in convert(archive, code=1).stdout
    assert not (archive / "out/kurs_g2020.parquet").exists()
    for allowed in ("ID", "true"):
        assert states(archive, f"--allow-identity-numbers={allowed}")[-1] == "converted"


def test_a_failed_file_leaves_no_clear_output_among_the_pseudonymised(archive):
    generate("key", archive / "key")
    options = ["--pseudonymise=kommune=text", "--key", archive / "key"]
    archive.write("sas/kurs_g2020.sas", "INPUT id 11.;").write("dat/kurs_g2020.dat", IDENTITY_NUMBER)
    convert(archive, "--allow-identity-numbers=id")
    archive.write("dat/kurs_g2015.dat", "0301 1xa\n")
    assert convert(archive, *options, code=1).stdout.count("not pseudonymised, and has been removed") == 2
    assert sorted(os.listdir(archive / "out")) == ["kurs_g2017.parquet", "kurs_g2018.parquet"]

    archive.write("dat/kurs_g2017.dat", "0301 1xa\n")
    assert states(archive, *options, code=1) == ["failed", "failed", "unchanged", "failed"]
    assert (archive / "out/kurs_g2017.parquet").exists()


def test_a_single_file_that_fails_says_that_its_clear_output_is_gone(archive):
    data, out = archive.write("a.dat", "ab\n") / "a.dat", archive / "a.parquet"
    convert_fixed_width(data, {"id": 2}, out)
    with pytest.raises(DataError, match=r"line is short.*has been removed"):
        convert_fixed_width(data, {"id": 3}, out, pseudonymise="id", key=new_keyset())
    assert not out.exists()


def test_marks_for_missing_are_given_for_all_columns_or_by_column(archive):
    assert "read as null: 1 in gammel" in convert(archive, "--missing=a,10").stdout
    convert(archive, "--missing=gammel=b,poeng=10,poeng=7.5")
    assert pq.read_table(archive / "out")["poeng"].to_pylist() == [None, 20, None]
    assert "has no column" in convert(archive, "--missing=poeng=10,20", code=2).stderr


@pytest.mark.parametrize(
    ("file", "scripts", "expected"),
    [
        ("k_g2017.dat", ["k_g2015.sas", "k_g2018.sas", "other_g2016.sas"], "k_g2015.sas"),
        ("2019/k.dat", ["2015/k.sas", "2018/k.sas", "2020/k.sas"], "2018/k.sas"),
        ("k_2019-08-01.dat", ["layout.sas", "layout_2019-07.sas"], "layout_2019-07.sas"),
        ("a/k_2019.dat", ["a/k_2010.sas", "b/k_2018.sas"], "a/k_2010.sas"),
        ("k_2019.dat", ["k_2015.sas", "k_2019-07.sas"], "ambiguous"),
        ("k_g2017g2018.dat", ["k_g2015.sas", "k_g2018.sas"], "ambiguous"),
        ("k_2019.dat", ["k_2015.sas", "K-2015.sas"], "ambiguous"),
        ("k.dat", ["k_2015.sas", "k_2018.sas"], "ambiguous"),
        ("k_2010.dat", ["k_2015.sas"], "older than all"),
        ("k_2019.dat", ["other_2015.sas"], "No script"),
        ("a/g2019.dat", ["b/g2019.sas"], "No script"),
        ("new_2019.dat", ["k_2019.sas", "gone_2019.sas"], "No script"),
        ("k_p2021m07_v2.dat", ["k_p2020_v1.sas", "k_p2021m08_v1.sas"], "k_p2020_v1.sas"),
    ],
)
def test_the_latest_valid_script_is_chosen_and_doubt_is_refused(file, scripts, expected):
    def choose():
        return script_for(dated(file), [dated(script) for script in scripts], {"k", "other"})

    if expected.endswith(".sas"):
        assert choose() == expected
    else:
        with pytest.raises(DataError, match=expected):
            choose()


def test_a_late_fault_leaves_the_old_output_whole(archive, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 100_000)
    out = archive / "out/a.parquet"
    convert_fixed_width(archive.write("a.dat", "1\n") / "a.dat", "INPUT n 1; LABEL n='Antall';", out)
    with pytest.raises(DataError, match="line 300001"):
        convert_fixed_width(archive.write("a.dat", "2\n" * 300_000 + "x\n") / "a.dat", {"n": "1."}, out)
    assert (os.listdir(out.parent), pq.read_table(out).to_pydict()) == (["a.parquet"], {"n": [1]})
    assert pq.read_schema(out).field("n").metadata == {b"label": b"Antall"}


def test_text_that_repeats_is_stored_as_plain_text_with_only_its_own_values(archive, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 500_000)
    places, key = ["Bodø  ", " Bodø ", "      ", "Moss  "], new_keyset()
    lines = (f"{places[row % 4]}secret      {row if row > 30_000 else row % 3:6}\n" for row in range(120_000))
    data, out = archive.write("a.dat", "".join(lines)) / "a.dat", archive / "a.parquet"
    layout = "INPUT sted $6. navn $6. tom $6. nr $6.; LABEL sted='Bosted';"

    (result,) = convert_fixed_width(data, layout, out, pseudonymise=["navn"], key=key)

    table = pq.read_table(out)
    assert table == read_fixed_width(data, layout, pseudonymise=["navn"], key=key)
    assert table["sted"][:4].to_pylist() == ["Bodø", "Bodø", None, "Moss"]
    assert table["nr"][-1].as_py() == "119999"
    assert table.schema.field("sted").metadata == {b"label": b"Bosted"}
    assert set(result.columns.values()) == {"text"}
    stored = pq.read_table(out, read_dictionary=["sted"])["sted"].combine_chunks().dictionary
    assert stored.to_pylist() == ["Bodø", "Moss"]


def test_the_guard_searches_text_that_repeats(archive):
    data = archive.write("a.dat", f"{IDENTITY_NUMBER}\n" * 20_000) / "a.dat"
    with pytest.raises(DataError, match="the column fnr holds national identity numbers"):
        convert_fixed_width(data, {"fnr": 11}, archive / "a.parquet")


def test_processes_also_start_beside_another_thread(archive, monkeypatch):
    monkeypatch.setattr("inndata.data.archives.workers._FILES_WORTH_PROCESSES", {"spawn": 2})
    folders = archive / "dat", archive / "sas", archive / "out"
    with ThreadPoolExecutor(1) as pool:
        results = pool.submit(convert_fixed_width, *folders, jobs=2, processes=True).result()
    assert [result.columns["poeng"] for result in results] == ["float"] * 3


def test_a_linked_folder_is_converted_once_and_other_formats_are_skipped(archive):
    archive.write("elsewhere/kurs_g2016.dat", "1103 30d\n").write("dat/kurs_g2015.csv", "1103;30;d\n")
    (archive / "dat/linked").symlink_to(archive / "elsewhere")
    (archive / "elsewhere/back").symlink_to(archive / "dat")
    results = convert_fixed_width(archive / "dat", archive / "sas", archive / "out")
    assert [result.name for result in results if result.state == "skipped"] == ["kurs_g2015.csv"]
    assert sorted(pq.read_table(archive / "out", columns=["poeng"])["poeng"].to_pylist()) == [7.5, 10, 20, 30]


def test_a_folder_that_cannot_be_read_stops_the_run(archive, monkeypatch):
    archive.write("dat/locked/kurs_g2016.dat", "1103 30d\n")
    scandir = os.scandir

    def refusing(path):  # the tests may run as root, whom no permission stops
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(PermissionError, match="locked"):
        convert_fixed_width(archive / "dat", archive / "sas", archive / "out")


def test_a_year_cutoff_of_two_digits_is_refused(archive):
    with pytest.raises(DataError, match="year_cutoff"):
        read_fixed_width(archive.write("a.dat", "260131\n") / "a.dat", {"dato": "YYMMDD6."}, year_cutoff=26)


def test_an_archive_in_a_bucket(cloud):
    for name, content in {"dat/å 1#.dat": b"ab\n", "dat/bad.dat": b"ab\n" * 2_000_000 + b"a\n"}.items():
        cloud.store.write("arkiv", name, content)
    command = [GENERATE, "convert", "gs://arkiv/dat", "--widths", "a=2", "--out", "gs://arkiv/out"]
    done = subprocess.run(
        command, env=cloud.environment([Grant("storage.objectUser", "arkiv")]), capture_output=True, text=True
    )
    assert "1 converted, 1 failed" in done.stdout, done.stderr
    assert [item.name for item in cloud.store.list("arkiv", "out")] == ["out/å 1#.parquet"]

    cloud.store.write("arkiv", "dat/å 1#.dat", b"a\n")
    environment = cloud.environment([Grant("storage.objectUser", "arkiv")])
    command += ["--pseudonymise=a", "--key", new_keyset()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "has been removed" in done.stdout, done.stderr
    assert not list(cloud.store.list("arkiv", "out"))


def test_ctrl_c_leaves_nothing_half_written_or_running_and_the_next_run_goes_on(archive):
    generate("key", archive / "key")
    for number in range(20):
        archive.write(f"dat/kurs_2016-{number // 28 + 1:02}-{number % 28 + 1:02}.dat", "0301 10a\n" * 20_000)
    options = ["--jobs=2", "--pseudonymise=kommune", "--key", archive / "key"]
    command = [
        GENERATE,
        "convert",
        archive / "dat",
        "--layout",
        archive / "sas",
        "--out",
        archive / "out",
        *options,
    ]
    process = psutil.Popen(command, start_new_session=True)
    eventually(lambda: any(archive.root.glob("out/*.parquet")))
    workers = process.children()
    os.killpg(process.pid, signal.SIGINT)
    process.wait(60)
    eventually(lambda: all(is_gone(worker.pid) for worker in workers))
    assert not any(archive.root.glob("out/.*"))
    files = json.loads(subprocess.check_output([*command, "--format=json"]))["files"]
    assert sum(file["rows"] for file in files) == 20 * 20_000 + 3
    assert {file["columns"]["poeng"] for file in files} == {"float"}


def test_a_remedy_names_the_commands_flag_or_pythons_option(archive):
    archive.write("dat/kurs_g2015.dat", "0301 1xa\n")
    assert "with `--bad-cells`" in convert(archive, code=1).stdout
    file, out = archive / "dat/kurs_g2015.dat", archive / "one.parquet"
    assert "option `--pad`" in generate("convert", file, "--widths", "a=20", "--out", out, code=1).stderr
    with pytest.raises(DataError, match="option `pad`"):
        convert_fixed_width(file, {"a": 20}, out)
