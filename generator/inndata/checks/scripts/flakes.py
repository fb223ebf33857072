"""Pyflakes's messages as findings."""

from collections.abc import Iterator

from pyflakes.checker import Checker

from inndata.checks import rules
from inndata.checks.findings import Finding
from inndata.checks.scripts.parsing import Script

_DEFINE = "Define or import the name before this line, or correct its spelling."
# The messages about code that fails when it runs. All others are warnings.
_ERROR_REMEDIES = {
    "UndefinedName": _DEFINE,
    "UndefinedLocal": _DEFINE,
    "UndefinedExport": _DEFINE,
    "ForwardAnnotationSyntaxError": "Write the annotation as valid Python.",
    "InvalidPrintSyntax": "Write print(..., file=...).",
    "RaiseNotImplemented": "Raise NotImplementedError.",
} | dict.fromkeys(
    (
        "PercentFormatExpectedMapping",
        "PercentFormatExpectedSequence",
        "PercentFormatInvalidFormat",
        "PercentFormatMissingArgument",
        "PercentFormatMixedPositionalAndNamed",
        "PercentFormatPositionalCountMismatch",
        "PercentFormatStarRequiresSequence",
        "PercentFormatUnsupportedFormatCharacter",
        "StringDotFormatInvalidFormat",
        "StringDotFormatMissingArgument",
        "StringDotFormatMixingAutomatic",
    ),
    "Make the placeholders match the values, or use an f-string.",
)
_WARNING_REMEDIES = {
    "UnusedImport": "Remove the import.",
    "UnusedVariable": "Remove the assignment, or use the variable.",
    "RedefinedWhileUnused": "Remove or rename one of the two.",
    "ImportShadowedByLoopVar": "Rename the loop variable.",
    "ImportStarUsed": "Import the names that you use, one by one.",
    "ImportStarUsage": "Import the names that you use, one by one.",
    "FStringMissingPlaceholders": "Remove the `f`, or add the placeholder.",
    "IsLiteral": "Compare with `==` or `!=`.",
    "MultiValueRepeatedKeyLiteral": "Keep one of the keys: the last one wins.",
    "MultiValueRepeatedKeyVariable": "Keep one of the keys: the last one wins.",
}
_NEWER_BUILTINS = {"PythonFinalizationError"}  # in the image's Python, and perhaps not in ours


def check_with_pyflakes(script: Script) -> Iterator[Finding]:
    checker = Checker(script.module, script.path, builtins=_NEWER_BUILTINS, withDoctest=False)
    for report in checker.messages:
        kind = type(report).__name__
        message = f"Pyflakes: {(report.message % report.message_args)[:300]}."
        if kind in _ERROR_REMEDIES:
            yield rules.PYFLAKES_ERROR.at(script.path, report.lineno, message, _ERROR_REMEDIES[kind])
        else:
            remedy = _WARNING_REMEDIES.get(
                kind, "Correct or remove this line: it does not do what it seems to."
            )
            yield rules.PYFLAKES_WARNING.at(script.path, report.lineno, message, remedy)
