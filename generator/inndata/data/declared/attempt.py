"""The child's side of a declared source: it writes one file's tables, and tells the processor about them."""

import json
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from inndata.contract.behaviour import running_behaviour
from inndata.contract.expectation import Expectation
from inndata.contract.identity import mask
from inndata.contract.patterns import PERIOD
from inndata.contract.periods import parse_period, period_on
from inndata.contract.settings import variable_name
from inndata.data.declared.faults import BrokenRulesError, Faults, RefusedFileError
from inndata.data.declared.tables import write_tables
from inndata.data.files import reading_from_copy


def write_declared_tables(
    source: Any,
    url: str,
    *,
    input_copy: str | None,
    targets: Mapping[str, str],
    result_file: str,
    parts: Mapping[str, str],
    folder: str,
) -> None:
    """`source` is the file's URL, or what its script has returned."""
    behaviour = running_behaviour()
    _refuse_unexpected_period(url, parts, behaviour.expect)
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
            )
    except BrokenRulesError as error:
        _save_result(result_file, {}, error.faults)
        raise
    tables = {name: (table.rows, table.digest) for name, table in written.items()}
    _save_result(result_file, tables, {name: table.faults for name, table in written.items()})


def _refuse_unexpected_period(url: str, parts: Mapping[str, str], expect: Expectation | None) -> None:
    """Among months, `lonn_2026-01_02.csv` would be a day, and its rows would be counted beside January's."""
    period = parse_period(parts.get(PERIOD, ""))
    if period and expect and period.unit != expect.every:
        raise RefusedFileError(
            f"The name of {mask(url)} gives the {period.unit} {period}, but `expect` has "
            f"`every: {expect.every}`. Its rows could be counted twice, so nothing was written.",
            f"Ask the supplier for a name with the {expect.every}, as in "
            f"{period_on(period.first_day, expect.every)}, and no number right after it. If such files "
            "are another series, leave them out with `exclude`.",
        )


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
