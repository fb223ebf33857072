"""What `to_inndata` does when it is given `columns`."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inndata.config.tables.parsing import declared_tables
from inndata.contract.errors import DataError
from inndata.contract.identity import mask
from inndata.data.declared.tables import write_tables
from inndata.data.files.access import version_of
from inndata.data.privacy.guard import Allowed

_NAME = "inndata"
# The options that are keys of a table in config.yaml. There, `unique` is `key`, which here is for pseudonyms.
_TABLE_KEYS = {"unique": "key", "min_rows": "min_rows", "max_bad_rows": "max_bad_rows", "ignore": "ignore"}


def refuse_beside_columns(**options: Any) -> None:
    for name, value in options.items():
        if value:
            raise DataError(
                f"The option `{name}` cannot be used together with `columns`.",
                'Say it for each column, as in columns={"kunde": {"type": "text", "pseudonymise": True}}.',
            )


def write_one_table(
    source: Any,
    columns: Mapping[str, Any],
    options: Mapping[str, Any],
    target: str,
    key: Any,
    allow_identity_numbers: Allowed,
) -> None:
    rules = {_TABLE_KEYS[name]: value for name, value in options.items() if name in _TABLE_KEYS}
    if isinstance(key, list | tuple):
        raise DataError("The option `key` is the key for pseudonyms.", "Give the table's key as `unique`.")
    # The output replaces no delivery, so it may have no rows.
    (table,) = declared_tables({_NAME: {"columns": columns, "min_rows": 0, **rules}})
    read = {name: value for name, value in options.items() if name not in _TABLE_KEYS}
    is_file = isinstance(source, str)
    written = write_tables(
        source if is_file else {_NAME: source},
        [replace(table, read=read)],
        {_NAME: target},
        key=key,
        allow_identity_numbers=allow_identity_numbers,
        metadata={
            "input": mask(source) if is_file else "",
            "generation": version_of(source) if is_file else "",
        },
    )
    logging.getLogger("inndata").info("Wrote %s. Rows: %s", target, f"{written[_NAME].rows:,}")
