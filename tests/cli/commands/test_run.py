import json
import os
import signal
import subprocess

import psutil
import pyarrow.parquet as pq
import pytest

from tests.support.cloud import PRODUCT, SOURCE, eventually, is_gone
from tests.support.repos import GENERATE, PROD, SCRIPT, generate

PICKY = "def main(source_file):\n    if 'bad' in source_file:\n        raise ValueError('no')\n"
WRITE = "import gcsfs\ndef main(source_file):\n    gcsfs.GCSFileSystem().pipe({}, b'a;b\\n1;2\\n')\n"


def arrive(repo, *names):
    for name in names:
        repo.write(f"buckets/{SOURCE}/a/{name}", "x")
    return repo


@pytest.fixture
def background(repo):
    started = []

    def start(*options):
        command = [GENERATE, "run", repo.root, "--local", repo / "buckets", *options]
        started.append(psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
        print(process.communicate()[0])


@pytest.mark.usefixtures("own_fork_servers")
def test_the_examples_samples_reach_the_product_bucket(example):
    output = generate("run", example.commit().root, "--samples").stdout
    assert "2026-11.parquet  4 rows, 5 columns: dato, kommunenr, boligtype, areal_m2, pris" in output
    table = pq.read_table(example / ".inndata/buckets/ssb-dapla-example-data-produkt-prod/bolig/omsetninger")
    assert "0301" in table["kommunenr"].to_pylist()
    assert example.git("status", "--porcelain") == ""
    files = json.loads(generate("status", example.root, "--format=json", "--local").stdout)["files"]
    assert {(file["state"], file["commit"]) for file in files} == {("done", example.git("rev-parse", "HEAD"))}
    assert {file["source"] for file in files} == set(os.listdir(example / "samples"))


@pytest.mark.usefixtures("own_fork_servers")
def test_files_are_copied_in_and_done_files_do_not_run_again(repo):
    repo.source().write("one.csv").write("more/sub/two.csv").write("more/.DS_Store")
    assert "2 done" in repo.local("run", repo / "one.csv", repo / "more").stdout
    assert repo.local("run").stdout == "a: nothing new to process.\n"
    assert "1 done" in arrive(repo, "one.csv").local("run").stdout
    assert repo.states() == {"a/one.csv": "done", "a/sub/two.csv": "done"}


def test_in_a_sources_folder_a_file_is_enough(repo, monkeypatch):
    monkeypatch.chdir(repo.source("a").source("b").write("x.csv") / f"{PROD}/b")
    assert "done  b: b/x.csv" in generate("run", repo / "x.csv").stdout
    assert "only one" in generate("run", repo.root, repo / "x.csv", code=2).stderr


def test_a_failure_shows_the_users_traceback_and_the_other_files_go_on(repo):
    output = arrive(repo.source(script=PICKY), "bad", "good").local("run", code=1).stdout
    assert f'File "{PROD}/a/process_source_data.py", line 3, in main' in output
    assert output.count("Traceback") == 1
    assert "inndata/runtime" not in output
    bad = repo.files()["a/bad"]
    assert (bad["state"], bad["attempts"]) == ("failed", 3)
    assert bad["error"] == "ValueError: no (process_source_data.py, line 3)"
    assert "1 file ran before the source was last changed" in repo.source().local("run").stdout
    assert repo.states() == {"a/bad": "done", "a/good": "done"}


def test_a_logged_error_is_done_with_an_alert(repo):
    repo.source(script="import logging\ndef main(f):\n    logging.error('odd')")
    result = arrive(repo, "x").local("run")
    assert "a | odd" in result.stderr
    assert "1 logged error would have raised an alert" in result.stdout
    assert repo.states() == {"a/x": "done"}


def test_skipped_files_and_links_are_pointed_out(repo):
    arrive(repo.source(config="folder_prefix: a\ninclude: ['*.csv']"), "x.txt", ".DS_Store")
    (repo / f"buckets/{SOURCE}/a/link.csv").symlink_to(repo / f"{PROD}/a/config.yaml")
    result = repo.local("run")
    assert "skipped a/x.txt. It matches nothing under `include`." in result.stdout
    assert "link.csv was passed over" in result.stderr
    assert repo.states() == {"a/x.txt": "skipped"}


def test_a_script_that_fails_the_checks_is_not_run(repo):
    assert "nothing was run" in arrive(repo.source(script="import xdist"), "x").local("run", code=1).stderr


def test_a_write_to_the_source_bucket_is_refused(repo):
    arrive(repo.source(script=WRITE.format("source_file + '.copy'")), "x").local("run", code=1)
    assert "A source writes only to the product bucket" in repo.files()["a/x"]["error"]
    assert os.listdir(repo / f"buckets/{SOURCE}/a") == ["x"]


def test_of_two_inputs_with_one_output_the_second_fails_and_names_both(repo):
    repo.source(script=WRITE.format(f"'{PRODUCT}/' + source_file[-1] + '.csv'"))
    assert "1 row, 2 columns: a, b" in arrive(repo, "one/x").local("run").stdout
    arrive(repo, "one/x").local("run")
    arrive(repo, "two/x").local("run", code=1)
    both = f"Both gs://{SOURCE}/a/one/x (source a) and gs://{SOURCE}/a/two/x (source a) write"
    assert both in repo.files()["a/two/x"]["error"]
    repo.remove(f"buckets/{SOURCE}/a/one").local("run", code=1)  # its result is now the only copy
    (repo / f"buckets/{PRODUCT}/x.csv").unlink()
    repo.local("run")


def test_a_file_that_the_script_forgot_to_close_is_written(repo):
    script = f"""
        import gcsfs
        fs = gcsfs.GCSFileSystem()
        kept, text = [fs.open("{PRODUCT}/kept", "wb")], fs.open("{PRODUCT}/text", "w")
        def main(f):
            kept[0].write(b"x"), text.write("x"), fs.open("{PRODUCT}/dropped", "wb").write(b"x")
        """
    arrive(repo.source(script=script), "x").local("run")
    assert [file.read_text() for file in (repo / f"buckets/{PRODUCT}").iterdir()] == ["x"] * 3


@pytest.mark.usefixtures("own_fork_servers")
def test_a_script_cannot_get_at_the_users_credentials(repo, monkeypatch):
    login = {"type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "SECRET"}
    repo.write("home/.config/gcloud/application_default_credentials.json", json.dumps(login))
    monkeypatch.setenv("HOME", str(repo / "home"))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(next((repo / "home").rglob("*.json"))))
    monkeypatch.setenv("CLOUDSDK_AUTH_ACCESS_TOKEN", "SECRET")
    script = """
        import os, google.auth, google.auth.transport.requests
        def main(f):
            credentials, _ = google.auth.default()
            assert "compute_engine" in type(credentials).__module__
            credentials.refresh(google.auth.transport.requests.Request())
            print("token", credentials.token, os.environ, os.listdir(os.path.expanduser("~")))
        """
    repo.source(config="folder_prefix: a\nlog_values: true", script=script)
    said = arrive(repo, "x").local("run").stderr
    assert "token local" in said
    assert "SECRET" not in said
    assert str(repo / "home") not in said


def test_a_script_with_a_fixed_scratch_file_gets_one_file_at_a_time(repo):
    script = f"""
        import os, time
        def main(f):
            os.mkdir("{repo / "lock"}")  # as it might under /tmp
            time.sleep(0.1)
            os.rmdir("{repo / "lock"}")
        """
    repo.source(config="folder_prefix: a\nmax_attempts: 1", script=script)
    assert "4 done" in arrive(repo, *"wxyz").local("run", "--jobs=4").stdout


def test_two_runs_at_once_share_the_work(repo, background):
    repo.source(script=f"def main(f):\n    print(f, file=open('{repo / 'runs'}', 'a'))")
    arrive(repo, *range(40))
    assert [process.wait() for process in (background(), background())] == [0, 0]
    assert len((repo / "runs").read_text().split()) == 40


@pytest.mark.parametrize(("how", "attempts"), [(signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGKILL, 2)])
def test_an_interrupted_run_leaves_nothing_running_and_the_next_does_not_wait(
    repo, background, how, attempts
):
    repo.source(script=f"import time\ndef main(f):\n    open('{repo / 'began'}', 'w')\n    time.sleep(600)")
    arrive(repo, "x")
    process = background()
    eventually((repo / "began").exists)
    family = process.children(recursive=True)
    process.send_signal(how)
    assert process.wait(60) in (130, -9)
    assert eventually(lambda: all(is_gone(member.pid) for member in family))
    assert repo.states() == {"a/x": "waiting"}
    repo.source().local("run")
    assert repo.files()["a/x"]["attempts"] == attempts


def test_watch_takes_new_files_and_retries_failures_after_an_edit(repo, background):
    arrive(repo.source(script=PICKY), "bad")
    process = background("--watch")
    eventually(lambda: repo.states() == {"a/bad": "failed"})
    arrive(repo, "new")
    eventually(lambda: repo.states()["a/new"] == "done")
    repo.source(script=SCRIPT)
    eventually(lambda: repo.states()["a/bad"] == "done")
    process.terminate()
    assert process.wait(60) == 130


def test_status_says_that_a_deleted_file_is_gone_and_names_its_outputs(repo):
    script = WRITE.format(f"'gs://{PRODUCT}/x.csv'")
    arrive(repo.source(script=script), "one").local("run")
    repo.source(script=script + "# newer").remove(f"buckets/{SOURCE}/a/one")
    output = repo.local("status").stdout
    assert ("It is gone" in output, f"gs://{PRODUCT}/x.csv" in output, "--stale" in output) == (
        True,
        True,
        False,
    )
    assert (repo.files()["a/one"]["gone"], repo.files()["a/one"]["stale"]) == (True, False)


def test_the_latest_arrival_keeps_a_shared_output_in_whatever_order_files_run_again(repo):
    script = f"""\
        import gcsfs
        def main(source_file):
            storage, log = gcsfs.GCSFileSystem(), "{PRODUCT}/all.txt"
            storage.exists("{PRODUCT}/latest.txt")
            storage.pipe("{PRODUCT}/latest.txt", source_file[-1].encode())
            storage.pipe(log, (storage.cat(log) if storage.exists(log) else b"") + source_file[-1].encode())
        """
    repo.source(config="folder_prefix: a\nshared_outputs: ['*.txt']", script=script)
    for name in "za":
        repo.local("run", repo.write(name) / name)
    repo.write(f"{PROD}/a/newer.py").local("trigger", "--stale", "--jobs=1")
    repo.local("trigger", "--prefix=a/z")
    latest, every = ((repo / f"buckets/{PRODUCT}/{name}.txt").read_text() for name in ("latest", "all"))
    assert (latest, every) == ("a", "zazaz")
    assert [output["url"] for output in repo.files()["a/z"]["outputs"]] == [f"gs://{PRODUCT}/all.txt"]


def test_watching_starts_a_waiting_file_when_its_companion_comes(repo, background):
    arrive(repo.source(config="folder_prefix: a\nwait_for: [READY]"), "one")
    background("--watch")
    eventually(lambda: repo.states()["a/one"] == "waiting")
    arrive(repo, "READY")
    eventually(lambda: repo.states()["a/one"] == "done")


def test_samples_for_the_whole_bucket_are_copied_in_too(repo):
    script = f"import gcsfs\ndef main(f):\n    print(gcsfs.GCSFileSystem().cat('{SOURCE}/koder/k'))\n"
    repo.source(config="folder_prefix: a\nread_prefixes: [koder]\nlog_values: true", script=script)
    repo.write("samples/a/x").write("samples/a.bucket/koder/k", "the code list")
    assert "the code list" in repo.local("run", "--samples").output
