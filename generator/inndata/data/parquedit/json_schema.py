"""The columns that a JSON Schema describes."""

from collections.abc import Mapping
from typing import Any

from inndata.data.parquedit import limits, sql
from inndata.data.parquedit.errors import ParqueditError

_TYPES = {"string": "VARCHAR", "integer": "BIGINT", "number": "DOUBLE", "boolean": "BOOLEAN"}
_FORMATS = {"date": "DATE", "date-time": "TIMESTAMP"}
TYPE_NAMES = _TYPES | _FORMATS


def columns_of(schema: Mapping[str, Any]) -> dict[str, str]:
    """Each column's name and SQL definition."""
    properties, required = schema.get("properties"), schema.get("required", [])
    if not (isinstance(properties, Mapping) and properties and isinstance(required, list)):
        raise ParqueditError(
            "A dict as `source` is a JSON Schema, which needs `properties` and may list `required` ones.",
            'Write it like {"properties": {"aar": {"type": "integer"}}}, or pass a DataFrame.',
        )
    if unknown := [name for name in required if str(name) not in properties]:
        raise ParqueditError(
            f"The schema requires {unknown}, not among its `properties`.", "Check the spelling."
        )
    return {
        name: _type(field, (name,)) + (" NOT NULL" if name in required else "")
        for name, field in properties.items()
    }


def _type(field: Any, path: tuple[str, ...]) -> str:
    place = f"The schema's property {'.'.join(map(str, path))!r:.80}"
    if len(path) > limits.SCHEMA_DEPTH:
        raise ParqueditError(f"{place} is nested more than {limits.SCHEMA_DEPTH} deep.", "Flatten it.")
    kind = field.get("type") if isinstance(field, Mapping) else None
    kinds = [each for each in (kind if isinstance(kind, list) else [kind]) if each != "null"]
    match kinds:
        case ["string"] if field.get("format") in list(_FORMATS):
            return _FORMATS[field["format"]]
        case [str(only)] if only in TYPE_NAMES:
            return TYPE_NAMES[only]
        case ["array"] if "items" in field:
            return f"{_type(field['items'], (*path, 'items'))}[]"
        case ["object"] if isinstance(parts := field.get("properties"), Mapping) and parts:
            return (
                f"STRUCT({', '.join(f'{sql.name(key)} {_type(parts[key], (*path, key))}' for key in parts)})"
            )
        case ["array" | "object"]:
            return "JSON"
    raise ParqueditError(
        f"{place} has the type {kind!r}.",
        f"Give it one of {', '.join(_TYPES)}, array or object, with or without null.",
    )
