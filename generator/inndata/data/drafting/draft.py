"""The draft for one sample, which is tried on that sample before it is given out."""

import io
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import pyarrow as pa

from inndata.config.tables.parsing import declared_tables
from inndata.contract.errors import DataError
from inndata.contract.imports import legal_name
from inndata.data.declared.tables import write_tables
from inndata.data.drafting.guesses import Guess, guess_columns, guess_options
from inndata.data.drafting.parts import Part, parts_of_sample
from inndata.data.drafting.sample import Sample, read_sample
from inndata.data.privacy.guard import holds_identity_numbers

_COVER_NAME = re.compile(
    r"(forside|framside|omslag|innhold|om|info|informasjon|veiledning|forklaring|merknad|les ?meg"
    r"|cover|contents|about|notes?|read ?me)(er|ene|en)?\b",
    re.IGNORECASE,
)
_NO_HEADING = re.compile(r"column_\w+")
_MOST_ROWS = 50


class DraftTable(NamedTuple):
    name: str
    read: dict[str, Guess]
    columns: dict[str, Guess]  # each value is a column's mapping
    is_empty_in_sample: bool

    def as_config(self) -> dict[str, Any]:
        return {
            "read": {name: guess.value for name, guess in self.read.items() if guess.is_in_use},
            "columns": {name: guess.value for name, guess in self.columns.items()},
        }


class Draft(NamedTuple):
    tables: list[DraftTable]
    refusal: DataError | None  # if the sample does not pass as drafted
    left_out: list[dict[str, str]]  # the options that would read each sheet or file that got no table


def draft_tables(path: str, source_name: str, given: Mapping[str, Any]) -> Draft:
    """`given` has the reading options that the user has set."""
    parts, unknown_members = parts_of_sample(path, given)
    samples = [(part, _read_unless_cover(path, given, part)) for part in parts] if len(parts) > 1 else []
    if not any(sample for _, sample in samples):
        samples = [(part, read_sample(path, {**given, **part.options}, part.keep)) for part in parts]
    left_out = [{"member": member} for member in unknown_members]
    tables: list[DraftTable] = []
    for part, sample in samples:
        if sample is None:
            left_out.append(dict(part.options))
            continue
        if holds_identity_numbers(
            [part.name, part.options.get("member", ""), *sample.names_in_file.values()]
        ):
            raise DataError.about(
                path,
                "has identity numbers among its names, which a draft would put in the repo.",
                "If the file has no header, name its columns, as in --read 'names=[fnr, loenn]'.",
            )
        name = _table_name(part.name or source_name, [table.name for table in tables])
        is_empty = not sample.top.num_rows
        tables.append(DraftTable(name, guess_options(sample, given), guess_columns(sample), is_empty))
    try:
        _fall_back_to_text(path, tables)
    except DataError as error:
        return Draft(tables, error, left_out)
    return Draft(tables, None, left_out)


def _read_unless_cover(path: str, given: Mapping[str, Any], part: Part) -> Sample | None:
    try:
        sample = read_sample(path, {**given, **part.options}, part.keep)
    except DataError:
        if _is_named_as_cover(part.name):
            return None
        raise
    return None if _is_cover(part.name, sample) else sample


def _table_name(wanted: str, taken: list[str]) -> str:
    name = legal_name(wanted).replace("_", "-")[:50].rstrip("-") or "tabell"
    return f"{name}-{len(taken) + 1}" if name in taken else name


def _fall_back_to_text(path: str, tables: list[DraftTable]) -> None:
    """Runs the sample through the draft, and makes text of each column that has a fault."""
    from inndata.data.keys import new_keyset

    lenient = {"max_bad_rows": "100%", "min_rows": 0}
    declared = declared_tables({table.name: table.as_config() | lenient for table in tables})
    with _without_warnings():
        written = write_tables(
            path, declared, {table.name: io.BytesIO() for table in tables}, key=new_keyset()
        )
    for table in tables:
        for fault in written[table.name].faults.as_record():
            column = table.columns[fault["column"]].value
            kept = {key: column[key] for key in ("from", "pseudonymise") if key in column}
            looks = "a code of one length" if "pattern" in column else column["type"]
            reason = f"It looks like {looks}, but {fault['count']:,} of the sample's cells are not."
            table.columns[fault["column"]] = Guess({"type": "text", **kept}, reason)


@contextmanager
def _without_warnings() -> Iterator[None]:
    log = logging.getLogger("inndata")
    was_disabled, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was_disabled


def _is_named_as_cover(name: str) -> bool:
    return bool(_COVER_NAME.match(name))


def _is_cover(name: str, sample: Sample) -> bool:
    """A cover is short. It has lines of prose, or it is named as a cover and has labels with values."""
    top = sample.top
    if not sample.raw.is_grid or top.num_rows > _MOST_ROWS:
        return False
    if _is_named_as_cover(name) and top.num_columns <= 2:
        return True
    headings = [heading for heading in top.column_names if not _NO_HEADING.fullmatch(heading)]
    if len(headings) != 1 or top.schema.field(headings[0]).type not in (pa.string(), pa.null()):
        return False
    lines = [headings[0], *top[headings[0]].drop_null().to_pylist()]
    return 2 * sum(" " in line for line in lines) > len(lines)
