"""Files through a script beside a fresh Python for each, then cold start and memory."""

import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from inndata.runtime.libraries import LIBRARY_VARIABLES
from tests.benchmarks.measure import MIB, medians, report, seconds
from tests.support.cloud import PRODUCT, Cloud
from tests.support.repos import GENERATE, PROD, TeamRepo

SCRIPT = """\
import pandas as pd

def main(source_file):
    pd.read_csv(source_file).to_parquet(source_file.replace("-kilde-", "-produkt-") + ".parquet")
"""
JOBS = 2
SERVICE = [sys.executable, "-m", "inndata.runtime"]


def some_csv(chance, rows=100):
    lines = (
        f"{n},{chance.randrange(10**4):04},{chance.random():.4f},navn {chance.random()}\n"
        for n in range(rows)
    )
    return ("id,kommune,verdi,navn\n" + "".join(lines)).encode()


def family_mib(pid):
    parent = psutil.Process(pid)
    return sum(member.memory_full_info().pss for member in (parent, *parent.children(recursive=True))) / MIB


def throughput(folder, chance):
    repo = TeamRepo(folder / "obr-iac").source(script=SCRIPT)
    with Cloud(folder) as cloud:
        names = [f"a/{number}.csv" for number in range(1000)]
        pushes = [cloud.upload(name, some_csv(chance)) for name in names]
        environment = cloud.environment() | LIBRARY_VARIABLES

        def fresh(name):
            call = f"import process_source_data as p; p.main('gs://{cloud.settings.source_bucket}/{name}')"
            subprocess.run([sys.executable, "-c", call], cwd=repo / f"{PROD}/a", env=environment, check=True)

        def per_second(work, items):
            start = time.perf_counter()
            with ThreadPoolExecutor(JOBS) as pool:
                list(pool.map(work, items))
            return 1 / (time.perf_counter() - start)

        peer = 20 * per_second(fresh, names[:20])
        ours = len(names) / seconds(
            [GENERATE, "run", repo.root, "--local", cloud.store.root, f"--jobs={JOBS}"]
        )
        assert len(list(cloud.store.list(PRODUCT, ""))) == len(names)
        detail = f"{ours:.1f} and {peer:.2f} files/s"
        report("run / a fresh Python per file, 1,000 files", ours / peer, "x", detail, at_least=12)

        def instance(share):
            service = cloud.start(command=SERVICE)
            assert {service.push(push) for push in share} == {204}

        cloud.deploy(SCRIPT)
        pushes = [cloud.upload(name, some_csv(chance)) for name in names]
        ours = len(names) * per_second(instance, [pushes[n::JOBS] for n in range(JOBS)])
        report("the service / the same, 1,000 pushes", ours / peer, "x", f"{ours:.1f} files/s", at_least=12)

        def cold():
            push, start = cloud.upload("a/cold.csv", some_csv(chance)), time.perf_counter()
            service = cloud.start(command=SERVICE)
            assert service.push(push) == 204
            service.kill()
            return time.perf_counter() - start

        repo.write("one.csv", some_csv(chance))
        one = [GENERATE, "run", repo.root, repo / "one.csv"]
        first, local, alone = medians(5, cold, lambda: seconds(one), lambda: 1 / per_second(fresh, names[:1]))
        report("cold start to the first file done", first, "s", f"a fresh Python: {alone:.2f} s")
        report("run, one file", local, "s")


def large_file(folder, chance):
    """No row repeats, and the text column has long runs of digits, which cost the guard most."""
    script = SCRIPT.replace("csv(source_file", "csv(source_file, dtype=str")
    repo = TeamRepo(folder / "obr-iac").source(config="folder_prefix: a\nmemory_size: 4", script=script)
    repo.write("large.csv", some_csv(chance, 4_650_000))
    on_disk = "import pandas; pandas.read_csv('large.csv', dtype=str).to_parquet('large.parquet')"

    def run():
        shutil.rmtree(folder / "buckets", ignore_errors=True)
        return seconds([GENERATE, "run", repo.root, repo / "large.csv", "--local", folder / "buckets"])

    def plain():
        (repo / "large.parquet").unlink(missing_ok=True)
        return seconds([sys.executable, "-c", on_disk], cwd=repo.root)

    ours, direct = medians(5, run, plain)
    detail = f"{ours:.1f} s, {direct:.1f} s"
    report("run / pandas on a plain path, one 200 MB file", ours / direct, "x", detail)


def memory(folder, chance):
    with Cloud(folder) as cloud:
        service, sizes = cloud.deploy(SCRIPT).start(command=SERVICE), {}
        for number in range(1, 5001):
            assert service.push(cloud.upload(f"a/{number}.csv", some_csv(chance))) == 204
            if number in (100, 5000):
                sizes[number] = family_mib(service.process.pid)
        detail = f"{sizes[100]:.0f} MiB after 100 files"
        report("the service's growth over 5,000 files", sizes[5000] - sizes[100], "MiB", detail, at_most=5)
        report("room for a pandas script within 512 MiB", 512 - sizes[5000], "MiB", at_least=256)


STREAM = """
import gcsfs, shutil
from inndata import product_path

def main(source_file):
    fs = gcsfs.GCSFileSystem()
    with fs.open(source_file) as source, fs.open(product_path(source_file), "wb") as product:
        shutil.copyfileobj(source, product)
"""


def streaming(folder, chance):
    with Cloud(folder) as cloud:
        service, peaks = cloud.deploy(STREAM, unsearched_outputs=["*.bin"]).start(command=SERVICE), {}
        processor = psutil.Process(service.process.pid)
        for size in (1, 100, 600):
            push = cloud.upload(f"a/{size}.bin", chance.randbytes(MIB) * size)
            with ThreadPoolExecutor(1) as pool:
                status, peaks[size] = pool.submit(service.push, push), 0
                while not status.done():
                    peaks[size] = max(peaks[size], processor.memory_full_info().uss / MIB)
                    time.sleep(0.02)
            assert (status.result(), cloud.store.stat(PRODUCT, f"a/{size}.bin").size) == (204, size * MIB)
        detail = f"{peaks[1]:.0f} MiB with 1 MiB, {peaks[100]:.0f} MiB with 100 MiB"
        report("the processor's peak while a script copies 600 MiB", peaks[600], "MiB", detail, at_most=64)


def run(folder):
    chance = random.Random()
    throughput(folder / "throughput", chance)
    large_file(folder / "large", chance)
    memory(folder / "memory", chance)
    streaming(folder / "streaming", chance)
