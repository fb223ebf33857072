"""Rules for how a script uses Inndata's own library. A test compares the keywords with the real ones."""

import ast
from collections.abc import Collection, Iterator
from functools import cache

import inndata
from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.checks.scripts.parsing import Script
from inndata.contract.resources import PACKAGE
from inndata.repo.spelling import closest

_FIXED_WIDTH = "keep text categorical pseudonymise key encoding positions bad_cells missing pad year_cutoff"
# What `to_inndata` takes only together with one of these options.
_ONLY_WITH = {"layout": _FIXED_WIDTH, "columns": "unique min_rows max_bad_rows ignore"}
_KEYWORDS = {
    "to_inndata": "source_file keep pseudonymise columns codes text dates addresses postcodes "
    "allow_identity_numbers layout key out",
    "read_fixed_width": f"data layout {_FIXED_WIDTH}",
    "convert_fixed_width": "data layout out allow_identity_numbers jobs processes progress front_end "
    + _FIXED_WIDTH,
    "pseudonymise": "table columns key",
    "depseudonymise": "table columns key",
    "product_path": "source_file suffix",
}
CHECKED_FUNCTIONS = tuple(_KEYWORDS)


def keywords_of(function: str, given: Collection[str | None] = ()) -> set[str]:
    """Return the keywords that may stand beside those `given`. None stands for `**options`."""
    keywords = set(_KEYWORDS[function].split())
    if function == "to_inndata":
        from inndata.config.reading import OPTIONS

        keywords.update(OPTIONS)
        for option, others in _ONLY_WITH.items():
            if option in given or None in given:
                keywords.update(others.split())
    return keywords


@cache
def _subpackages() -> frozenset[str]:
    return frozenset(entry.name for entry in PACKAGE.iterdir() if entry.is_dir())


def library_function(script: Script, call: ast.Call) -> str | None:
    """Return the name of the function of Inndata that is called, if it is one."""
    module, _, name = script.full_name(call.func).rpartition(".")
    if module == "inndata" or (not module and "inndata" in script.star_imports and name in inndata.__all__):
        return name
    return None


def check_library_use(script: Script) -> Iterator[Finding]:
    for node, context in script.nodes(ast.ImportFrom):
        if node.module == "inndata" and not context.catches_import_errors:
            for alias in node.names:
                yield from _check_name(script, alias.name, alias.lineno)
    for call, _ in script.nodes(ast.Call):
        function = library_function(script, call)
        if function and isinstance(call.func, ast.Attribute):
            yield from _check_name(script, function, call.lineno)
        if function in _KEYWORDS and call.keywords:
            known = keywords_of(function, [keyword.arg for keyword in call.keywords])
            for keyword in call.keywords:
                if keyword.arg and keyword.arg not in known:
                    message = f"`{function}` has no option {quoted(keyword.arg)}."
                    yield rules.LIBRARY_OPTION.at(
                        script.path, keyword.lineno, message, _remedy(keyword.arg, known)
                    )


def _check_name(script: Script, name: str, line: int) -> Iterator[Finding]:
    if not (name in inndata.__all__ or name.startswith(("*", "__")) or name in _subpackages()):
        message = f"Inndata has nothing called {quoted(name)}."
        yield rules.IMPORT_MISSING.at(script.path, line, message, _remedy(name, inndata.__all__))


def _remedy(name: str, known: Collection[str]) -> str:
    meant = closest(name, known)
    return f"Did you mean `{meant}`?" if meant else f"Choose among {', '.join(sorted(known))}."
