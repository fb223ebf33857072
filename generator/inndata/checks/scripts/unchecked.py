"""Finds the calls whose failure Python keeps to itself, when the script throws their result away."""

import ast
from collections.abc import Iterator

from inndata.checks import rules
from inndata.checks.findings import Finding
from inndata.checks.scripts.parsing import Script

_GIVE_EXIT_CODE = {"os.system", "subprocess.call", "subprocess.run", "subprocess.Popen"}
# For each module that makes pools, the methods that keep a task's error until its result is asked for.
_START_TASKS = {
    "concurrent": {"submit", "map"},
    "multiprocessing": {"apply_async", "map_async", "starmap_async", "imap", "imap_unordered"},
}
_MAKE_POOL = {"ThreadPoolExecutor", "ProcessPoolExecutor", "Pool", "ThreadPool"}


def check_unchecked_work(script: Script) -> Iterator[Finding]:
    made = (script.full_name(call.func).split(".") for call, _ in script.nodes(ast.Call))
    starts_task = {
        method for name in made if name[-1] in _MAKE_POOL for method in _START_TASKS.get(name[0], ())
    }
    for statement, _ in script.nodes(ast.Expr):
        call = statement.value.elt if isinstance(statement.value, ast.ListComp) else statement.value
        if not isinstance(call, ast.Call) or {None, "check", "error_callback"} & {
            k.arg for k in call.keywords
        }:
            continue
        name = script.full_name(call.func)
        if name in _GIVE_EXIT_CODE:
            remedy = "Use `subprocess.run(..., check=True)`, or `check=False` if the program may fail."
        elif isinstance(call.func, ast.Attribute) and (name := call.func.attr) in starts_task:
            remedy = "Ask for every result, with `list(pool.map(...))`, `result()` or `get()`."
        else:
            continue
        message = f"Nothing checks the result of `{name}`. If that work fails, the file is done without it."
        yield rules.RESULT_UNCHECKED.at(script.path, call.lineno, message, remedy)
