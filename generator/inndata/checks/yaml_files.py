"""Puts into words what went wrong when a YAML file was read."""

from collections.abc import Iterator

from inndata.checks import rules, structure
from inndata.checks.findings import Finding, quoted
from inndata.checks.schema_errors import explain_violations
from inndata.contract import limits
from inndata.repo.schema import YamlFile, load_schema
from inndata.repo.yaml_documents import Document, KeyPath


def check_yaml_file(file: YamlFile) -> Iterator[Finding]:
    if file.size > limits.YAML_BYTES:
        yield structure.too_large(file.path, file.size, limits.YAML_BYTES, "Keep only settings in it.")
    if error := file.syntax_error:
        yield rules.YAML_SYNTAX.at(file.path, error.line, error.problem, error.remedy)
    if document := file.written:
        yield from _repeated_keys(document)
        yield from (_unprintable_value(document, keys) for keys in file.unprintable)
        yield from explain_violations(document, load_schema(file.schema_name), file.violations)


def _repeated_keys(document: Document) -> Iterator[Finding]:
    for key, line, first_line in document.repeated:
        message = f"{quoted(key)} is given twice, here and on line {first_line}."
        yield rules.KEY_REPEATED.at(document.path, line, message, "Keep the one that you mean.")


def _unprintable_value(document: Document, keys: KeyPath) -> Finding:
    value = document.data
    for key in keys:
        value = value[key]
    character = next(character for character in value if not character.isprintable())
    return rules.VALUE_INVALID.at(
        document.path,
        document.line(*keys),
        f"The value holds a line break or an invisible character (U+{ord(character):04X}).",
        "Type the value again on one line, without pasting it.",
    )
