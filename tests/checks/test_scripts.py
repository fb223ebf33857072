import pytest

from inndata.checks.scripts.image import KNOWN_PACKAGES
from tests.support.repos import PROD, SCRIPT, TEST, generate


def in_main(*lines):
    return "def main(source_file):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize(
    "script",
    [
        "from pathlib import Path\ndef main(source_file: Path | str, target_dir=None): pass",
        "def main(*files): pass",
        "def main(file, /, *, check=True, **rest): pass",
        in_main("def rows():", "    yield 1", "return list(rows())"),
        SCRIPT + 'if __name__ == "__main__":\n    import sys\n    sys.exit(main("gs://b/x"))',
        "try:\n    import nope\nexcept ImportError:\n    nope = None\n" + SCRIPT,
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from nope import X\ndef main(f: 'X'): pass",
        in_main("from google.cloud import storage", "storage.Client()"),
        in_main("import pandas, polars, pyarrow.parquet, duckdb", "return pandas, polars, pyarrow, duckdb"),
        in_main(
            "import gcsfs, openpyxl, lxml, dapla, inndata", "return gcsfs, openpyxl, lxml, dapla, inndata"
        ),
        in_main("eval(source_file).to_csv('/tmp/scratch.csv')"),
        in_main("eval(source_file).to_csv(f'gs://b/{source_file}')"),
        "def exit(): pass\n" + in_main("exit()"),
        b"\xef\xbb\xbfdef main(source_file):\r\n\tprint('\xc3\xb8')\r\n",
    ],
)
def test_a_sound_script_is_fine(repo, script):
    assert repo.source(script=script).findings() == []


@pytest.mark.parametrize(
    ("script", "rule", "line", "words"),
    [
        ("def run(f): pass", "main-shape", 1, "no function `main`"),
        ("class A:\n    def main(self): pass", "main-shape", 1, "no function `main`"),
        ("def main(): pass", "main-shape", 1, "takes no parameter"),
        ("def main(a, b): pass", "main-shape", 1, "also requires `b`"),
        ("def main(*, source_file): pass", "main-shape", 1, "only keyword"),
        ("async def main(f): pass", "main-shape", 1, "is async"),
        (in_main("yield source_file"), "main-shape", 1, "is a generator"),
        (SCRIPT + 'main("gs://b/x")', "main-called", 3, "__main__"),
        ("import sys\n" + in_main("sys.exit(0)"), "script-exits", 3, "`return`"),
        ("from sys import exit as stop\n" + in_main("stop()"), "script-exits", 3, "sys.exit"),
        (in_main("exit()"), "script-exits", 2, "raise an error"),
        ("import os\n" + in_main("os._exit(1)"), "script-exits", 3, "os._exit"),
        (in_main("raise SystemExit"), "script-exits", 2, "raise SystemExit"),
        (in_main("return pd"), "pyflakes-error", 2, "undefined name 'pd'"),
        (in_main("return ("), "script-syntax", 2, "never closed"),
        (in_main("await source_file"), "script-syntax", 2, "await"),
        (in_main("print('ø')").encode("cp1252"), "script-syntax", 2, "UTF-8"),
        (in_main("import nope", "nope"), "import-missing", 2, "`packages`"),
        (in_main("import panda", "panda"), "import-missing", 2, "Did you mean `pandas`"),
        (in_main("from google.cloud import spanner", "spanner"), "import-missing", 2, "google.cloud.spanner"),
        (in_main("import cgi", "cgi"), "import-missing", 2, "Python 3.13"),
        (in_main("import pyflakes", "pyflakes"), "import-missing", 2, "`pyflakes`"),
        (in_main("from . import helper", "helper"), "import-missing", 2, "no dot"),
        (in_main("__import__('nope')"), "import-missing", 2, "`nope`"),
        (in_main("try: import nope; nope", "except Exception: raise"), "import-missing", 2, "`nope`"),
    ],
)
def test_a_script_that_would_fail_is_an_error(repo, script, rule, line, words):
    finding = repo.source(script=script).finding()
    assert (finding["rule"], finding["severity"], finding["line"]) == (rule, "error", line)
    assert words in finding["message"] + finding["remedy"]
    assert finding["excerpt"]


@pytest.mark.parametrize(
    ("script", "rule", "words"),
    [
        ("import os\n" + SCRIPT, "pyflakes-warning", "imported but unused"),
        (in_main("x = 1"), "pyflakes-warning", "never used"),
        (in_main('source_file.replace("kilde", "produkt")'), "path-replace", "product_path"),
        (
            in_main("eval(source_file).to_parquet('gs://b/out.parquet')"),
            "output-constant",
            "gs://b/out.parquet",
        ),
        (in_main("eval(source_file).to_csv('out.csv')"), "output-constant", "lies in the working folder"),
        ("B = 'gs://b'\n" + in_main("open(f'{B}/x', 'w')"), "output-constant", "gs://b/x"),
        (in_main("print('gs://ssb-obr-data-produkt-prod/x')"), "bucket-other-stage", "belongs to prod"),
    ],
)
def test_a_suspect_script_is_a_warning_that_fails_only_when_strict(repo, script, rule, words):
    finding = repo.source(script=script, env=TEST).finding()
    assert (finding["rule"], finding["severity"]) == (rule, "warning")
    assert words in finding["message"] + finding["remedy"]
    generate("check", repo.root, "--strict", code=1)
    generate("plan", repo.root, "--strict", code=1)


def test_a_helper_can_be_imported_and_is_checked_too(repo):
    repo.source(script="from helper import main\nmain").write(f"{PROD}/a/helper.py", SCRIPT)
    assert repo.findings() == []
    repo.write(f"{PROD}/a/helper.py", "import nope\ndef main(): nope")
    assert [(f["rule"], f["path"]) for f in repo.findings()] == [
        ("import-missing", f"{PROD}/a/helper.py"),
        ("main-shape", f"{PROD}/a/helper.py"),
    ]


def test_another_sources_helper_cannot_be_imported(repo):
    repo.source("a").write(f"{PROD}/a/helper.py").source("b", script=in_main("import helper", "helper"))
    assert repo.finding()["rule"] == "import-missing"


def test_a_helper_may_not_hide_an_installed_module(repo):
    assert repo.source().write(f"{PROD}/a/json.py").finding()["rule"] == "module-shadowed"


def test_the_teams_packages_can_be_imported(repo):
    repo.source(
        script=in_main("import bs4, my_lib", "from google.cloud import spanner", "bs4, my_lib, spanner")
    )
    repo.write(
        "inndata.yaml",
        """
        packages:
          - {name: beautifulsoup4, version: 4.14.2, imports: [bs4]}
          - {name: My.Lib, version: 1.0}
          - {name: google-cloud-spanner, version: 3.0.0, imports: [google.cloud.spanner]}
        """,
    )
    assert repo.pinned().findings() == []


@pytest.mark.parametrize("command", ["check", "plan"])
def test_a_script_is_never_run(repo, tmp_path, command):
    repo.source(script=f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{SCRIPT}").commit()
    generate(command, repo.root)
    assert not (tmp_path / "ran").exists()
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize("module", KNOWN_PACKAGES)
def test_the_line_given_for_a_well_known_import_mends_it(repo, module):
    remedy = repo.source(script=f"import {module}\ndef main(source_file):\n    print({module})\n").finding()[
        "remedy"
    ]
    line = remedy[remedy.index("- {") : remedy.index("}") + 1]
    assert repo.write("inndata.yaml", f"packages:\n  {line}\n").pinned().findings() == []


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("subprocess.run(['sort', source_file])", "check=True"),
        ("os.system(source_file)", "check=True"),
        ("ThreadPoolExecutor().map(print, source_file)", "Ask for every result"),
        ("pool = ThreadPoolExecutor(); [pool.submit(print, each) for each in source_file]", "`result()`"),
        ("Pool().apply_async(print)", "`get()`"),
        ("subprocess.run(['sort', source_file], check=True)", None),
        ("subprocess.run(['grep', source_file], check=False)", None),
        ("assert os.system(source_file) == 0", None),
        ("list(ThreadPoolExecutor().map(print, source_file))", None),
        ("Pool().map(print, source_file)", None),
        ("eval(source_file).map(print)", None),
    ],
)
def test_a_program_or_a_task_whose_result_is_thrown_away_gets_a_warning(repo, line, remedy):
    imports = "import os, subprocess\nfrom concurrent.futures import ThreadPoolExecutor\n"
    imports += (
        "from multiprocessing import Pool\n__all__ = ['os', 'subprocess', 'ThreadPoolExecutor', 'Pool']\n"
    )
    repo.source(script=imports + in_main(line))
    if remedy is None:
        assert repo.findings() == []
    else:
        assert repo.finding()["rule"] == "result-unchecked"
        assert remedy in repo.finding()["remedy"]


def test_one_output_for_all_files_is_accepted_if_it_is_shared(repo):
    script = in_main("eval(source_file).to_parquet('gs://b/all/out.parquet')")
    assert repo.source(config="folder_prefix: a\nshared_outputs: [all/*]", script=script).findings() == []
