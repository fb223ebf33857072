"""What a failed script leaves in the log and the ledger, and `run --pdb`."""

from textwrap import indent

import pytest

from tests.support.cloud import LEDGER, SOURCE
from tests.support.repos import TEST, generate

CELLS = ("Kari", "Nordmann", "Brien", "rlig", ", 512345", "1987-03")
FILE = 'alder,navn\nKari O\'Brien Nordmann,"Ærlig, 512345"\n1987-03-04,Kari,Nordmann,Kari\n'
HEAD = """\
import io, logging, threading
import gcsfs, pandas as pd, pyarrow.csv
from inndata.contract.errors import FinalError

def main(source_file):
    text = gcsfs.GCSFileSystem().cat(source_file).decode()
    frame = pd.read_csv(io.StringIO(text), nrows=1)
    cell = frame["alder"][0]
"""
FAULTS = {
    "astype": (
        'frame["alder"].astype(int)',
        "ValueError: invalid literal for int() with base 10: [...] (process_source_data.py, line",
    ),
    "column": ('frame["inntekt"]', "KeyError: 'inntekt'"),
    "key": ("{}[cell]", "KeyError: [...]"),
    "unquoted": ('raise ValueError(f"Ugyldig rad: {text}")', "ValueError: Ugyldig rad: [...]"),
    "arrow": ("pyarrow.csv.read_csv(io.BytesIO(text.encode()))", "ArrowInvalid: CSV parse error: Expected"),
    "chained": ("try: float(cell)\nexcept ValueError as e: raise OSError('Feil') from e", "OSError: Feil"),
    "context": ("try: float(cell)\nfinally: cell.foo", "'str' object has no attribute 'foo'"),
    "group": ("raise ExceptionGroup('Flere', [KeyError(cell)])", "ExceptionGroup: Flere"),
    "note": ("error = OSError(); error.add_note(cell); raise error", "OSError"),
    "evaluated": ("eval(cell)", "SyntaxError"),
    "final": ("raise FinalError(cell, 'Spør leverandøren.')", "Spør leverandøren."),
    "logged": (
        "try: float(cell)\nexcept ValueError as e: logging.exception('%s', e); logging.error(e)",
        "The script caught an error, logged it, and wrote nothing",
    ),
    "thread": ("t = threading.Thread(target=float, args=[cell]); t.start(); t.join()", "to float: [...]"),
}


def test_in_prod_an_exception_keeps_its_type_and_place_and_no_cell(repo):
    branches = [
        f"if source_file.endswith('/{name}'):\n{indent(code, '    ')}\n" for name, (code, _) in FAULTS.items()
    ]
    repo.source(config="folder_prefix: a\nmax_attempts: 1", script=HEAD + indent("".join(branches), "    "))
    for name in FAULTS:
        repo.write(f"buckets/{SOURCE}/a/{name}", FILE)
    repo.local("run", "--jobs=1", code=1)
    files = repo.files()
    for name, (_, expected) in FAULTS.items():
        assert expected in files[f"a/{name}"]["error"]
    (log,) = (repo / "buckets/.inndata/logs").rglob("*.jsonl")
    stored = log.read_text() + "".join(
        step.read_text() for step in (repo / f"buckets/{LEDGER}").rglob("*.json")
    )
    assert "could not convert string to float: [...]" in stored
    assert [cell for cell in CELLS if cell in stored] == []


def test_in_test_an_exception_is_shown_whole(repo):
    script = "import gcsfs\ndef main(source_file):\n    int(gcsfs.GCSFileSystem().cat(source_file))\n"
    repo.source(script=script, env=TEST).write("x", "Kari")
    assert "b'Kari'" in repo.local("run", repo / "x", code=1).stdout


def debugged(repo, script, commands, code):
    repo.source(config="folder_prefix: a\ntimeout_seconds: 1", script=script).write("x")
    return generate("run", repo.root, repo / "x", "--pdb", input=commands, code=code).stdout


def test_pdb_stops_once_in_the_scripts_frame_at_a_failure(repo):
    script = "import json\ndef main(source_file):\n    text = 'ab' * 2\n    json.loads(text)\n"
    output = debugged(repo, script, "p text.upper()\nc\n", code=1)
    assert ("JSONDecodeError" in output, output.count("'ABAB'"), output.count("(Pdb)")) == (True, 1, 2)


def test_pdb_stops_at_a_breakpoint_with_no_time_limit(repo):
    script = "def main(source_file):\n    answer = 6 * 7\n    breakpoint()\n    return None\n"
    output = debugged(repo, script, "import time; time.sleep(1.2)\np answer\nc\n", code=0)
    assert ("(Pdb) 42" in output, "1 done" in output) == (True, True)


@pytest.mark.parametrize("commands", ["q\n", ""])
def test_quitting_the_debugger_fails_the_file(repo, commands):
    assert "1 failed" in debugged(
        repo, "def main(source_file):\n    breakpoint()\n    pass\n", commands, code=1
    )


def test_without_pdb_a_breakpoint_names_the_option(repo):
    repo.source(script="def main(source_file):\n    breakpoint()\n").write("x")
    result = repo.local("run", repo / "x")
    assert ("1 done" in result.stdout, "--pdb" in result.stderr) == (True, True)
