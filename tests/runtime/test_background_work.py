"""Work that a script leaves to processes and pools. If some of it fails unseen, the attempt fails."""

import pytest

from inndata.runtime.runner import ScriptRunner
from inndata.state.logs import Log
from tests.support.cloud import Cloud, bundle_of, settings_with

# Each case is the value of a variable, so that all of them share one fork server.
SCRIPT = """
import multiprocessing, os, resource, sys, threading, time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pool, Process

def invert(number):
    return 1 / number

def start(target, *arguments, kind=Process, **options):
    process = kind(target=target, args=arguments, **options)
    process.start()
    return process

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
        ("start(lambda: start(invert, 0).join()).join()", "Process-1:1 ended with exit code 1"),
        ("start(in_thread, 0).join()", "ZeroDivisionError"),
        ("with ThreadPoolExecutor() as pool: pool.submit(invert, 0)", "ZeroDivisionError"),
        ("ThreadPoolExecutor().map(invert, [1, 0])", "ZeroDivisionError"),
        ("with ProcessPoolExecutor(1) as pool: pool.map(invert, [1, 0])", "ZeroDivisionError"),
        ("with ProcessPoolExecutor(1) as pool: pool.submit(os._exit, 1)", "BrokenProcessPool"),
        ("pool = Pool(1); pool.apply_async(invert, [0]); pool.close(); pool.join()", "ZeroDivisionError"),
        ("with Pool(1) as pool: pool.map_async(time.sleep, [60])", "had not finished"),
    ],
)
def test_a_failure_that_main_never_saw_fails_the_attempt(run, case, cause):
    assert cause in run(case).cause


@pytest.mark.parametrize(
    "case",
    [
        "for p in [start(invert, 1), start(invert, 2)]: p.join()",
        "start(time.sleep, 60).terminate()",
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
