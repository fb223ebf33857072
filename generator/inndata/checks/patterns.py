"""Rules for the named parts in `include` and `wait_for`."""

from collections.abc import Iterator

from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.config.patterns import PERIOD, filled, match, part_names
from inndata.repo.yaml_documents import Document


def check_patterns(document: Document) -> Iterator[Finding]:
    includes = document.data.get("include", ())
    for key in ("include", "wait_for"):
        for index, pattern in enumerate(document.data.get(key, ())):
            fault = _fault_in_parts(pattern)
            if key == "wait_for" and not fault:
                fault = _fault_in_companion(pattern, includes)
            if fault:
                yield rules.PATTERN_PARTS.at(document.path, document.line(key, index), *fault)


def _fault_in_parts(pattern: str) -> tuple[str, str] | None:
    if "periode" in part_names(pattern):
        return (
            f"In {quoted(pattern)}, `{{periode}}` matches any text, so `202611` and `2026-11` would differ.",
            "Write `{period}`.",
        )
    for name in part_names(pattern):
        if name != PERIOD and f"{{{name}}}*" in pattern.lower():
            return (
                f"Nothing in {quoted(pattern)} shows where `{{{name}}}` ends, so it would be one character.",
                f"Put the character that follows it before the star, as in `{{{name}}}_*`.",
            )
    return None


def _fault_in_companion(pattern: str, includes: list[str]) -> tuple[str, str] | None:
    for name in part_names(pattern):
        if not includes or any(name not in part_names(include) for include in includes):
            return (
                f"{quoted(pattern)} has the part `{{{name}}}`, but not every file gets a value for it.",
                f"Name `{{{name}}}` in each pattern under `include`.",
            )
    for include in includes or ["*"]:
        # A star stays a star here, so that only a companion pattern which takes any text there fits.
        example = filled(include, {name: "2026" if name == PERIOD else "*" for name in part_names(include)})
        if match(pattern, example) is not None:
            return (
                f"Each file that matches {quoted(include)} also matches {quoted(pattern)}, "
                "and a companion is never processed.",
                "Make the pattern under `wait_for` narrower.",
            )
    return None
