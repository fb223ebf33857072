"""The commands and calls that no other benchmark times, at a usual size and at ten times that."""

import shutil
import sys

from inndata.data.keys import new_keyset
from tests.benchmarks.fixed_width import FIELDS, made_up_archive
from tests.benchmarks.measure import BIN, medians, report, seconds
from tests.support.repos import PROD, TeamRepo


def _python(code, *arguments):
    return lambda: seconds(
        [sys.executable, "-c", f"import sys; path, *more = sys.argv[1:]; {code}", *arguments]
    )


def _commands(folder, count):
    repo, made = TeamRepo(folder / f"{count}/obr-iac"), folder / "made"
    for number in range(count):
        repo.source(f"s{number}").write(f"files/{number}.csv", "a\n1\n")
    source, local = repo / f"{PROD}/s0", ["--local", repo / "buckets"]
    seconds([BIN / "generate", "run", source, repo / "files", *local])
    commands = {
        "init": [made, "--team=a"],
        "key": [made / "key"],
        "new": ["extra", repo.root],
        "render": [repo.root, "--out", made],
        "image": [repo.root, "--out", made],
        "logs": [source, *local],
        "trigger": [source, *local],
    }
    for name, arguments in commands.items():

        def timed(command=(BIN / "generate", name, *arguments)):
            for left in (made, repo / f"{PROD}/extra"):
                shutil.rmtree(left, ignore_errors=True)
            return seconds(command)

        report(f"{name}, with {count} sources and {count} files", *medians(3, timed), "s")


def _calls(folder, rows):
    made_up_archive(folder / "archive", FIELDS, rows)
    files = folder / "archive/data/f0.dat", folder / "archive/layout.sas", new_keyset()
    read = "import inndata as i; table = i.read_fixed_width(path, more[0])"
    there_and_back = "i.depseudonymise(i.pseudonymise(table, 'v0', more[1]), 'v0', more[1])"
    report(f"read_fixed_width, {rows:,} rows", *medians(3, _python(read, *files)), "s")
    report(
        "  and pseudonymise and depseudonymise",
        *medians(3, _python(f"{read}; {there_and_back}", *files)),
        "s",
    )


def run(folder):
    for times in (1, 10):
        _commands(folder, 10 * times)
        _calls(folder, 100_000 * times)
