"""The child's side of a declared source: it writes one file's tables, and tells the processor about them."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from inndata.config.behaviour import running_behaviour
from inndata.contract.identity import mask
from inndata.contract.settings import variable_name
from inndata.data.declared.faults import BrokenRulesError, Faults
from inndata.data.declared.tables import write_tables
from inndata.data.files.access import reading_from_copy


def write_declared_tables(
    source: Any,
    url: str,
    *,
    input_copy: str | None,
    targets: Mapping[str, str],
    result_file: str,
    parts: Mapping[str, str],
    may_be_correction: bool,
    folder: str,
) -> None:
    """`source` is the file's URL, or what its script has returned."""
    behaviour = running_behaviour()
    needs_key = any(column.pseudonymise for table in behaviour.tables for column in table.columns)
    metadata = {
        "source": os.environ[variable_name("source")],
        "input": mask(url),
        "generation": os.environ.get(variable_name("generation"), ""),
        "parts": {part: mask(value) for part, value in parts.items()},
    }
    try:
        with reading_from_copy(url, input_copy):
            written = write_tables(
                source,
                behaviour.tables,
                targets,
                folder=folder,
                key=_key() if needs_key else None,
                allow_identity_numbers=behaviour.allow_identity_numbers,
                metadata=metadata,
                returned_for=mask(url),
                may_be_correction=may_be_correction,
            )
    except BrokenRulesError as error:
        _save_result(result_file, {}, error.faults)
        raise
    tables = {name: (table.rows, table.digest) for name, table in written.items()}
    _save_result(result_file, tables, {name: table.faults for name, table in written.items()})


@cache
def _key() -> Any:
    """Loads the key for pseudonyms once, however many files the child takes."""
    from inndata.data.keys import load_key

    return load_key()


def _save_result(file: str, tables: Mapping[str, Any], faults: Mapping[str, Faults]) -> None:
    reports = {
        name: {"bad_rows": found.bad_rows, "faults": found.as_record()}
        for name, found in faults.items()
        if found
    }
    Path(file).write_text(json.dumps({"tables": tables, "faults": reports}), "utf-8")
