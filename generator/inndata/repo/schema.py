"""Reads a YAML file, and keeps the values that its JSON Schema allows.

What was wrong is returned as data. `checks/yaml_files.py` puts it into words.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import fastjsonschema

from inndata.contract import limits
from inndata.contract.resources import SCHEMAS
from inndata.repo.tree import Tree
from inndata.repo.yaml_documents import Document, DocumentError, KeyPath, parse_document

if TYPE_CHECKING:
    from jsonschema import ValidationError

Schema = dict[str, Any]

_MOST_VIOLATIONS = 5 * limits.FINDINGS_PER_FILE  # a file with this many is not used at all
_NUMBER = re.compile(r"[-+]?(?:[0-9]{1,15}(?:\.[0-9]{0,15})?|\.[0-9]{1,15})")


class Violation(NamedTuple):
    keys: KeyPath  # of the value that is wrong, unknown or missing
    error: "ValidationError"


class YamlFile(NamedTuple):
    path: str
    schema_name: str
    size: int
    written: Document | None = None  # None if the file is too large, or is not YAML
    valid: Document | None = None  # the same without its invalid values; None if nothing is usable
    syntax_error: DocumentError | None = None
    unprintable: tuple[KeyPath, ...] = ()  # the values that hold a line break or an invisible character
    violations: tuple[Violation, ...] = ()


@cache
def load_schema(name: str) -> Schema:
    """Read a schema, and replace each reference in it with its definition."""
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_bytes())
    definitions = schema.pop("definitions", {})
    # The schema of `tables` is for editors. config/tables/ finds more, and explains it better.
    if "tables" in definitions:
        definitions["tables"] = {}

    def inline(part: Any) -> Any:
        if not isinstance(part, dict):
            return part
        if "$ref" in part:
            return inline(definitions[part["$ref"].rpartition("/")[2]])
        return {key: inline(value) for key, value in part.items()}

    inlined: Schema = inline(schema)
    return inlined


def read_yaml_file(tree: Tree, path: str, schema_name: str) -> YamlFile:
    size = tree.size(path)
    if size > limits.YAML_BYTES:
        return YamlFile(path, schema_name, size)
    try:
        parsed = parse_document(path, tree.read(path))
    except DocumentError as error:
        return YamlFile(path, schema_name, size, syntax_error=error)

    unprintable: list[KeyPath] = []
    written = parsed._replace(data=_convert_text(parsed.data, load_schema(schema_name), (), unprintable))
    violations = tuple(islice(_find_violations(written.data, schema_name), _MOST_VIOLATIONS))
    invalid = [*unprintable, *(violation.keys for violation in violations)]
    valid: Document | None = written
    if not isinstance(written.data, dict) or len(invalid) >= _MOST_VIOLATIONS:
        valid = None
    elif invalid:
        valid = written._replace(data=_without(written.data, (), set(invalid)))
    return YamlFile(path, schema_name, size, written, valid, None, tuple(unprintable), violations)


@cache
def _quick_validator(schema_name: str, key: str | None) -> Callable[[Any], Any]:
    """Compile a validator for one top-level key's value, or with no key, for the file apart from those.

    A file uses few of its schema's keys, and compiling them all takes a tenth of a small repo's check.
    """
    schema = load_schema(schema_name)
    if key is None:
        schema = schema | {"properties": {name: {} for name in schema["properties"]}}
    else:
        schema = schema["properties"][key]
    validator: Callable[[Any], Any] = fastjsonschema.compile(
        schema, use_default=False, detailed_exceptions=False
    )
    return validator


def _is_valid(data: Any, schema_name: str) -> bool:
    try:
        _quick_validator(schema_name, None)(data)
        for key in data.keys() & load_schema(schema_name)["properties"].keys():
            _quick_validator(schema_name, key)(data[key])
    except fastjsonschema.JsonSchemaException:
        return False
    return True


def _find_violations(data: Any, schema_name: str) -> Iterator[Violation]:
    # Only jsonschema lists every mistake, but importing it takes as long as checking fifty sources.
    if _is_valid(data, schema_name):
        return
    from jsonschema import Draft7Validator

    for error in Draft7Validator(load_schema(schema_name)).iter_errors(data):
        for keys in _keys_at_fault(error):
            yield Violation(keys, error)


def _keys_at_fault(error: "ValidationError") -> Iterator[KeyPath]:
    keys: KeyPath = tuple(error.absolute_path)
    schema: Any = error.schema
    value: Any = error.instance
    if error.validator == "additionalProperties":
        yield from ((*keys, key) for key in value if key not in schema["properties"])
    elif error.validator in ("required", "dependencies"):
        yield (*keys, error.message.split("'")[1])  # jsonschema names the missing key nowhere else
    elif "propertyNames" in error.schema_path:
        yield (*keys, str(value))
    else:
        yield keys


def _convert_text(value: Any, schema: Schema, keys: KeyPath, unprintable: list[KeyPath]) -> Any:
    """Turn text into numbers and booleans where the schema wants them, and add odd text to `unprintable`."""
    if isinstance(value, dict):
        known, other = schema.get("properties", {}), schema.get("additionalProperties") or {}
        return {
            key: _convert_text(item, known.get(key, other), (*keys, key), unprintable)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            _convert_text(item, schema.get("items", {}), (*keys, index), unprintable)
            for index, item in enumerate(value)
        ]
    wanted_type = schema.get("type", ())
    if value and "boolean" in wanted_type and "string" not in wanted_type:
        return {"true": True, "false": False}.get(value.lower(), value)
    if value and wanted_type in ("number", "integer") and _NUMBER.fullmatch(value):
        number = float(value)
        return int(number) if number.is_integer() else number
    if value and "string" in wanted_type and not value.isprintable():
        unprintable.append(keys)
    return value


def _without(value: Any, keys: KeyPath, invalid: set[KeyPath]) -> Any:
    """Return a copy of `value`, which stands at `keys`, with the invalid parts left out."""
    if isinstance(value, dict):
        return {
            key: _without(item, (*keys, key), invalid)
            for key, item in value.items()
            if (*keys, key) not in invalid
        }
    if isinstance(value, list):
        # A list item is dropped whole. Otherwise later code could meet one that lacks a required key.
        dropped = {path[len(keys)] for path in invalid if path[: len(keys)] == keys and path != keys}
        return [item for index, item in enumerate(value) if index not in dropped]
    return value
