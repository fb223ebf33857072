"""Rules for what a script imports."""

import ast
import sys
from collections.abc import Collection, Iterator

from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.checks.scripts.image import Importable
from inndata.checks.scripts.script import Script
from inndata.contract import limits, names
from inndata.repo.spelling import closest

# Standard modules up to Python 3.11 that the image's Python has dropped.
_DROPPED = frozenset(
    "aifc asynchat asyncore audioop cgi cgitb chunk crypt distutils imghdr imp lib2to3 mailcap msilib nis "  # noqa: SIM905
    "nntplib ossaudiodev pipes smtpd sndhdr spwd sunau telnetlib uu xdrlib".split()
)


def missing_imports(script: Script, helpers: Collection[str], image: Importable) -> Iterator[Finding]:
    count = 0
    for line, module in _required_modules(script, image):
        if module.startswith("."):
            message = "A relative import fails here, since a source's files are not a package."
            remedy = "Write `import helper` or `from helper import name`, with no dot."
            yield rules.IMPORT_MISSING.at(script.path, line, message, remedy)
        elif module not in helpers and (missing := image.missing_part(module)):
            count += 1
            known = [*helpers, *image.installed, *image.standard] if count <= 10 else []
            message = f"The runtime image has no module {quoted(missing)}."
            yield rules.IMPORT_MISSING.at(script.path, line, message, _remedy(missing, known))
    for node, place in script.nodes(ast.ImportFrom):
        ours = (node.module or "").partition(".")[0] == "inndata"
        if ours and not place.optional and any(alias.name == "ParquEdit" for alias in node.names):
            message = "The runtime image has no ParquEdit, and a source cannot log in to its catalogue."
            remedy = "Write Parquet to the product bucket here, and make the table from a notebook."
            yield rules.IMPORT_MISSING.at(script.path, node.lineno, message, remedy)


def _required_modules(script: Script, image: Importable) -> Iterator[tuple[int, str]]:
    for plain, place in script.nodes(ast.Import):
        if not place.optional:
            yield from ((alias.lineno, alias.name) for alias in plain.names)
    for node, place in script.nodes(ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        if place.optional:
            continue
        if module in image.namespaces:
            yield from ((alias.lineno, f"{module}.{alias.name}") for alias in node.names if alias.name != "*")
        else:
            yield node.lineno, module
    for call, place in script.nodes(ast.Call):
        if call.args and not place.optional and isinstance(name := getattr(call.args[0], "value", None), str):
            by_name = script.full_name(call.func) in ("importlib.import_module", "__import__")
            if by_name and not name.startswith("."):
                yield call.lineno, name


def _remedy(missing: str, known: list[str]) -> str:
    if missing in _DROPPED or missing in sys.stdlib_module_names:
        version = ".".join(map(str, limits.IMAGE_PYTHON))
        return f"Use another module: the image runs Python {version} on Linux, with no screen."
    add = (
        f"To add a package, list it under `packages` in {names.SETTINGS_FILE}, "
        f"with its version and `imports: [{missing[:100]}]`."
    )
    meant = closest(missing, known, cutoff=0.8 if "." not in missing else 0.93)
    return f"Did you mean `{meant}`? {add}" if meant else add


def shadowing(path: str, module: str, image: Importable) -> Iterator[Finding]:
    if image.missing_part(module) is None:
        yield rules.MODULE_SHADOWED.at(
            path,
            None,
            f"The image has a module named {quoted(module)} too, so an import may get either one.",
            f"Rename this file, for example to my_{module}.py.",
        )
