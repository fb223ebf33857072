"""Work that a script leaves to processes and pools. It is waited for, and a process must not fail."""

import pytest

from inndata.runtime.runner import ScriptRunner
from inndata.state.logs import Log
from tests.support.cloud import Cloud, bundle_of, settings_with

# Each case is the value of a variable, so that all of them share one fork server.
SCRIPT = """
import multiprocessing, os, resource, sys, threading, time, weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pool, Process
from multiprocessing.pool import ThreadPool

def invert(number):
    return 1 / number

def start(target, *arguments, kind=Process, **options):
    process = kind(target=target, args=arguments, **options)
    process.start()
    return process

def write_late(path):
    time.sleep(0.2)
    open(path, "w").close()

def in_thread(number):
    start(invert, number, kind=threading.Thread).join()

def main(source_file):
    exec(compile(os.getenv("CASE"), __file__, "exec"), globals())
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("cloud")) as cloud:
        runner, bundle = (
            ScriptRunner(settings_with(timeout_seconds=30), cloud.environment()),
            bundle_of(SCRIPT),
        )
        cloud.callback(runner.close)
        runner.prepare(bundle)
        yield lambda case: runner.run(cloud.attempt(bundle)._replace(variables={"CASE": case}), Log(print))


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("for p in [start(invert, 1), start(invert, 0)]: p.join()", "Process-2 ended with exit code 1"),
        ("start(invert, 0)", "exit code 1"),
        ("start(invert, 0, daemon=True).join()", "exit code 1"),
        ("p = start(invert, 0); p.join(); p.close()", "exit code 1"),
        ("start(invert, 0, kind=multiprocessing.get_context('spawn').Process).join()", "exit code 1"),
        ("start(sys.exit, 3).join()", "exit code 3"),
        ("p = start(time.sleep, 60); os.kill(p.pid, 9); p.join()", "killed by signal 9"),
        ("p = start(lambda: time.sleep(0.2) or invert(0)); p.exitcode", "exit code 1"),
        ("in_thread(0)", "ZeroDivisionError"),
    ],
)
def test_a_failure_that_main_never_saw_fails_the_attempt(run, case, cause):
    assert cause in run(case).cause


@pytest.mark.parametrize(
    "case",
    [
        "for p in [start(invert, 1), start(invert, 2)]: p.join()",
        "start(time.sleep, 60).terminate()",
        "p = start(time.sleep, 60); p.kill(); p.join()",
        "p = start(invert, 0); p.join(); assert p.exitcode == 1",
        "p = start(invert, 1); p.join(); p.close()",
        "with suppress(ZeroDivisionError): list(ThreadPoolExecutor(3).map(invert, [0, 0, 0]))",
        "with ThreadPoolExecutor() as pool: task = weakref.ref(pool.submit(int))\nassert task() is None",
        "with Pool(1) as pool: next(pool.imap(time.sleep, [0, 60]))",
        "start(time.sleep, 60, daemon=True)",
        "with suppress(ZeroDivisionError): ThreadPoolExecutor().submit(invert, 0).result()",
        "ThreadPoolExecutor().submit(invert, 0).exception()",
        "with ProcessPoolExecutor(1) as pool: assert list(pool.map(invert, [1, 2])) == [1, 0.5]",
        "with Pool(1) as pool, suppress(ZeroDivisionError): pool.map(invert, [0])",
        "with Pool(1) as pool: pool.apply_async(invert, [0], error_callback=print).wait()",
        "pool = ThreadPoolExecutor(1); pool.submit(time.sleep, 0.1); pool.submit(invert, 0).cancel()",
        "resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))\nfor _ in range(40): start(int).join()",
    ],
)
def test_work_that_went_well_or_whose_error_the_script_handled_is_done(run, case):
    assert run(case) is None


@pytest.mark.parametrize(
    "case",
    [
        "start(write_late, {path!r})",
        "Pool(1).apply_async(write_late, [{path!r}])",
        "ThreadPool(1).imap_unordered(write_late, [{path!r}])",
        "ThreadPoolExecutor().submit(write_late, {path!r})",
        "ProcessPoolExecutor(1).submit(write_late, {path!r})",
        # The event loop's own pool is still needed after main has returned.
        "import asyncio\nasync def work():\n for _ in 'ab': await asyncio.to_thread(time.sleep, 0.1)\n"
        " write_late({path!r})\nstart(asyncio.run, work(), kind=threading.Thread); time.sleep(0.05)",
    ],
)
def test_work_that_still_runs_when_main_returns_is_waited_for(run, tmp_path, case):
    assert run(case.format(path=str(tmp_path / "late"))) is None
    assert (tmp_path / "late").exists()
