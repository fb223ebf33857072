"""Rules for what a script imports."""

import ast
import sys
from collections.abc import Collection, Iterator

from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.checks.scripts.image import ImportableModules, how_to_add_known
from inndata.checks.scripts.parsing import Script
from inndata.contract import limits, names
from inndata.repo.layout import imported_files, shared_modules
from inndata.repo.model import SourceFolder
from inndata.repo.spelling import closest
from inndata.repo.tree import Tree, is_within

# Standard modules up to Python 3.11 that the image's Python has dropped.
_REMOVED_FROM_PYTHON = frozenset(
    "aifc asynchat asyncore audioop cgi cgitb chunk crypt distutils imghdr imp lib2to3 mailcap msilib nis "  # noqa: SIM905
    "nntplib ossaudiodev pipes smtpd sndhdr spwd sunau telnetlib uu xdrlib".split()
)
_MOST_SUGGESTIONS = 10  # in one file, since each suggestion searches every module's name


def check_imports_exist(
    script: Script, helpers: Collection[str], image: ImportableModules
) -> Iterator[Finding]:
    missing_count = 0
    for line, module in _required_modules(script, image):
        if module.startswith("."):
            message = "A relative import fails here, since a source's files are not a package."
            remedy = "Write `import helper` or `from helper import name`, with no dot."
            yield rules.IMPORT_MISSING.at(script.path, line, message, remedy)
        elif module not in helpers and (missing := image.missing_part(module)):
            missing_count += 1
            known = (
                [*helpers, *image.installed, *image.standard] if missing_count <= _MOST_SUGGESTIONS else []
            )
            message = f"The runtime image has no module {quoted(missing)}."
            yield rules.IMPORT_MISSING.at(script.path, line, message, _remedy(missing, known))
    for node, context in script.nodes(ast.ImportFrom):
        is_from_inndata = (node.module or "").partition(".")[0] == "inndata"
        if (
            is_from_inndata
            and not context.catches_import_errors
            and any(alias.name == "ParquEdit" for alias in node.names)
        ):
            message = "The runtime image has no ParquEdit, and a source cannot log in to its catalogue."
            remedy = "Write Parquet to the product bucket here, and make the table from a notebook."
            yield rules.IMPORT_MISSING.at(script.path, node.lineno, message, remedy)


def _required_modules(script: Script, image: ImportableModules) -> Iterator[tuple[int, str]]:
    """Yield the line and the module of each import that the script cannot do without."""
    for statement, context in script.nodes(ast.Import):
        if not context.catches_import_errors:
            yield from ((alias.lineno, alias.name) for alias in statement.names)
    for node, context in script.nodes(ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        if context.catches_import_errors:
            continue
        if module in image.namespaces:
            yield from ((alias.lineno, f"{module}.{alias.name}") for alias in node.names if alias.name != "*")
        else:
            yield node.lineno, module
    for call, context in script.nodes(ast.Call):
        if (
            call.args
            and not context.catches_import_errors
            and isinstance(name := getattr(call.args[0], "value", None), str)
        ):
            is_dynamic_import = script.full_name(call.func) in ("importlib.import_module", "__import__")
            if is_dynamic_import and not name.startswith("."):
                yield call.lineno, name


def _remedy(missing: str, known: list[str]) -> str:
    if missing in ("automation", "shared"):
        return f"Import a module in {names.SHARED_FOLDER}/ by its name alone, as in `import helper`."
    if exact_line := how_to_add_known(missing):
        return exact_line
    if missing in _REMOVED_FROM_PYTHON or missing in sys.stdlib_module_names:
        version = ".".join(map(str, limits.IMAGE_PYTHON))
        return f"Use another module: the image runs Python {version} on Linux, with no screen."
    how_to_add = (
        f"To add a package, list it under `packages` in {names.SETTINGS_FILE}, "
        f"with its version and `imports: [{missing[:100]}]`."
    )
    meant = closest(missing, known, cutoff=0.8 if "." not in missing else 0.93)
    return f"Did you mean `{meant}`? {how_to_add}" if meant else how_to_add


def check_module_name(path: str, module: str, image: ImportableModules) -> Iterator[Finding]:
    if image.missing_part(module) is None:
        yield rules.MODULE_SHADOWED.at(
            path,
            None,
            f"The image has a module named {quoted(module)} too, so an import may get either one.",
            f"Rename this file, for example to my_{module}.py.",
        )


def check_hidden_shared_modules(tree: Tree, source: SourceFolder) -> Iterator[Finding]:
    """A shared module that imports another must get that one, and not a source's file of the same name."""
    for path in source.files.values():
        if is_within(path, names.SHARED_FOLDER):
            for name in sorted(imported_files(tree, path) & source.entries.keys()):
                if name in shared_modules(tree):
                    message = f"{path} imports the shared {name}, but would get this file in its place."
                    yield rules.MODULE_SHADOWED.at(
                        f"{source.path}/{name}", None, message, "Rename this file."
                    )
