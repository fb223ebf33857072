"""Rules for `main`, and for how a script starts and ends."""

import ast
from collections.abc import Iterator, Mapping

from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.checks.scripts.parsing import NodeContext, Script

_SIGNATURE = "`def main(source_file):`"
_EXITS = {"sys.exit", "os._exit", "os.abort", "os.sys.exit", "exit", "quit", "builtins.exit", "builtins.quit"}
_DEBUGGERS = {"breakpoint", "builtins.breakpoint", "pdb.set_trace", "pdb.post_mortem", "ipdb.set_trace"}


def _is_top_level(context: NodeContext) -> bool:
    return context.function is None and not context.in_class


def check_main_signature(
    script: Script, helpers: Mapping[str, Script], name: str = "main"
) -> Iterator[Finding]:
    """Check the function that the processor calls. If it is imported from a helper, check it there."""
    binding = _last_binding(script, name)
    if binding is None:
        message = f"There is no function `{name}` at the top level of the file."
        yield rules.MAIN_SHAPE.at(
            script.path, 1, message, f"Put the code in {_SIGNATURE}, with no indent before `def`."
        )
    elif isinstance(binding, ast.FunctionDef | ast.AsyncFunctionDef):
        for cause, remedy in _signature_faults(script, binding):
            yield rules.MAIN_SHAPE.at(script.path, binding.lineno, f"`{name}` {cause}.", remedy)
    elif isinstance(binding, ast.ImportFrom) and binding.module and binding.module in helpers:
        original = _imported_as(binding, name) or name
        others = {module: helper for module, helper in helpers.items() if module != binding.module}
        yield from check_main_signature(helpers[binding.module], others, original)


def _imported_as(statement: ast.ImportFrom, name: str) -> str | None:
    """Return the original name of what the statement imports as `name`."""
    return next((alias.name for alias in statement.names if (alias.asname or alias.name) == name), None)


def _last_binding(script: Script, name: str) -> ast.stmt | ast.expr | None:
    """Find the last definition, assignment or import that gives `name` a value at the top level."""
    bindings: list[ast.stmt | ast.expr] = []
    functions: list[tuple[ast.FunctionDef | ast.AsyncFunctionDef, NodeContext]]
    functions = [*script.nodes(ast.FunctionDef), *script.nodes(ast.AsyncFunctionDef)]
    for function, context in functions:
        if function.name == name and _is_top_level(context):
            bindings.append(function)
    for variable, context in script.nodes(ast.Name):
        if variable.id == name and isinstance(variable.ctx, ast.Store) and _is_top_level(context):
            bindings.append(variable)
    for statement, context in script.nodes(ast.ImportFrom):
        if _is_top_level(context) and _imported_as(statement, name):
            bindings.append(statement)
    if not bindings:  # `from helper import *` may bring it in
        for statement, _ in script.nodes(ast.ImportFrom):
            if statement.names[0].name == "*" and statement.module and "." not in statement.module:
                bindings.append(statement)
    return max(bindings, key=lambda node: node.lineno, default=None)


def _signature_faults(
    script: Script, main: ast.FunctionDef | ast.AsyncFunctionDef
) -> Iterator[tuple[str, str]]:
    """Yield the cause and the remedy for each thing that would stop the call `main(source_file)`."""
    arguments = main.args
    positional = [*arguments.posonlyargs, *arguments.args]
    required_keywords = [
        arg for arg, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default
    ]
    without_default = positional[: len(positional) - len(arguments.defaults)]
    required = without_default[1:] + required_keywords
    if not positional and not arguments.vararg:
        cause = (
            "takes only keyword arguments"
            if arguments.kwonlyargs or arguments.kwarg
            else "takes no parameter"
        )
        yield f"{cause}, but is called with the file's path", f"Write {_SIGNATURE}."
    elif required:
        yield (
            f"also requires {quoted(required[0].arg)}, but is called with the file's path alone",
            f"Give every other parameter a default, or write {_SIGNATURE}.",
        )
    if isinstance(main, ast.AsyncFunctionDef):
        yield "is async, so calling it runs nothing", "Remove `async`, and use asyncio.run inside it."
    if any(
        context.function is main for _, context in (*script.nodes(ast.Yield), *script.nodes(ast.YieldFrom))
    ):
        yield (
            "is a generator, so calling it runs nothing",
            "Remove `yield`, or move it to a function that main loops over.",
        )


def check_main_not_called(script: Script) -> Iterator[Finding]:
    for call, context in script.nodes(ast.Call):
        if context.function is None and isinstance(call.func, ast.Name) and call.func.id == "main":
            yield rules.MAIN_CALLED.at(
                script.path,
                call.lineno,
                "`main` is called at top level, so this call would run before every file.",
                'Remove the call, or put it under `if __name__ == "__main__":`.',
            )


def check_exits(script: Script) -> Iterator[Finding]:
    defined_here = {node.name for node, _ in script.nodes(ast.FunctionDef)}
    exits = [
        (call.lineno, name)
        for call, _ in script.nodes(ast.Call)
        if (name := script.full_name(call.func)) in _EXITS
    ]
    for node, _ in script.nodes(ast.Raise):
        raised = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        if raised and script.full_name(raised) in ("SystemExit", "builtins.SystemExit"):
            exits.append((node.lineno, "raise SystemExit"))
    for line, name in exits:
        if name not in defined_here:
            yield rules.SCRIPT_EXITS.at(
                script.path,
                line,
                f"`{name}` ends the process, so the file's result is unknown.",
                "Use `return` when the file is done, or raise an error, such as ValueError, when it is not.",
            )


def check_debugger_calls(script: Script) -> Iterator[Finding]:
    defined_here = {node.name for node, _ in script.nodes(ast.FunctionDef)}
    for call, _ in script.nodes(ast.Call):
        if (name := script.full_name(call.func)) in _DEBUGGERS and name not in defined_here:
            yield rules.SCRIPT_DEBUGGER.at(
                script.path,
                call.lineno,
                f"`{name}()` is left in the script.",
                "Remove it before you commit. Until then, `generate run --pdb` stops at a `breakpoint()`.",
            )
