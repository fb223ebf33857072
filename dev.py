#!/usr/bin/env python3
"""Set up this checkout and run something in it. Needs only Python 3.11 or later, and git.

python3 dev.py generate ARGS...   the generate command
python3 dev.py test [ARGS...]     ruff, mypy, import-linter and pytest; with ARGS, only pytest
python3 dev.py bench [NAME...]    the benchmarks
python3 dev.py accept ID NUMBER   the acceptance test, in an empty Google project of yours
python3 dev.py pin                compile the requirements and the runtime's import list again
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = BIN / "python"


def run(*command: str | Path, cwd: Path | None = ROOT) -> None:
    # Bytecode is wanted here even where the machine turns it off: without it every start is slow.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    if code := subprocess.call([str(part) for part in command], cwd=cwd, env=env):
        sys.exit(code)


def install(level: str) -> None:
    """Bring .venv up to requirements/<level>.txt, unless it already is."""
    pins = ROOT / "requirements" / f"{level}.txt"
    wanted = hashlib.sha256(bytes(ROOT) + pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes())
    stamp = VENV / f"installed-{level}"
    if stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return
    print(f"Installing requirements/{pins.name} into .venv ...", file=sys.stderr)
    if not any(BIN.glob("pip*")):
        venv.create(VENV, with_pip=True)
    installer: list[str | Path] = [PYTHON, "-m", "pip", "install", "--quiet", "--quiet"]
    if level == "dev":  # the tests need uv anyway, and it saves a minute
        run(*installer, "--constraint", pins, "uv")
        installer = [PYTHON, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    run(*installer, "--requirement", pins, "--editable", ROOT)
    stamp.write_text(wanted.hexdigest())


def generate(arguments: list[str]) -> None:
    # The dataframe libraries take a minute to install, and most commands do without them.
    light = not arguments or arguments[0] in ("init", "new", "check", "render", "plan", "--help")
    install("tool" if light else "all")
    run(BIN / "generate", *arguments, cwd=None)


def test(arguments: list[str]) -> None:
    install("dev")
    run(PYTHON, "tools/install_programs.py")
    run(PYTHON, "tools/optimised_python.py")
    if not arguments:
        run(BIN / "ruff", "check")
        run(BIN / "ruff", "format", "--check")
        run(BIN / "mypy")
        run(BIN / "lint-imports")
    run(PYTHON, "-m", "pytest", *(arguments or ["-q", "--numprocesses=4", "--dist=loadgroup"]))


def bench(arguments: list[str]) -> None:
    install("dev")
    run(PYTHON, "tools/install_programs.py")
    run(PYTHON, "-m", "tests.benchmarks", *arguments)


def accept(arguments: list[str]) -> None:
    install("dev")
    run(PYTHON, "-m", "tests.acceptance", *arguments)


def pin(arguments: list[str]) -> None:
    install("dev")
    run(PYTHON, "tools/pin.py", *arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python meets first)
        sys.exit(f"Inndata needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    tasks = {task.__name__: task for task in (generate, test, bench, accept, pin)}
    if len(sys.argv) < 2 or sys.argv[1] not in tasks:
        sys.exit(__doc__)
    try:
        tasks[sys.argv[1]](sys.argv[2:])
    except KeyboardInterrupt:
        sys.exit(130)
