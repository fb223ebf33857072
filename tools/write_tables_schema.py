"""Writes the definition of `tables` in schemas/config.schema.json, from config/tables/keys.py."""

import json
import textwrap

from inndata.config.tables.keys import tables_schema
from inndata.contract.resources import SCHEMAS

_START = '\n  "definitions": {\n    "tables": '


def compact(value: object) -> str:
    """Gives JSON in which each key's description and schema take one line."""
    text = json.dumps(value, ensure_ascii=False)
    if text.count('"description": "') < 2:
        return text
    if isinstance(value, list):
        return "[\n" + textwrap.indent(",\n".join(map(compact, value)), "  ") + "\n]"
    assert isinstance(value, dict)
    members = ",\n".join(f'"{key}": {compact(item)}' for key, item in value.items())
    return "{\n" + textwrap.indent(members, "  ") + "\n}"


if __name__ == "__main__":
    path = SCHEMAS / "config.schema.json"
    before = path.read_text("utf-8").partition(_START)[0]
    definition = textwrap.indent(compact(tables_schema()), "    ").lstrip()
    path.write_text(f"{before}{_START}{definition}\n  }}\n}}\n", "utf-8")
