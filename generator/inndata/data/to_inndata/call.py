"""The usual job of a source's script, in one call."""

import logging
import os
from collections.abc import Mapping
from inspect import signature
from typing import TYPE_CHECKING, Any

from inndata.config.reading import ReadingOptions
from inndata.contract.errors import DataError
from inndata.contract.identity import mask
from inndata.contract.settings import variable_name
from inndata.data.core.batches import Batches
from inndata.data.core.columns import NamedColumns, Names, listed
from inndata.data.core.counts import log_counts
from inndata.data.files.access import Place, version_of
from inndata.data.files.parquet import Written, retry_until_types_stable, write_parquet
from inndata.data.privacy.guard import Allowed, allowed_names, allowing, refuse_identity_numbers
from inndata.data.readers.formats import raw_table, table_in_memory
from inndata.data.readers.raw import RawTable
from inndata.data.readers.type_guessing import TypeGuesser
from inndata.data.to_inndata.plan import Treatments
from inndata.data.to_inndata.targets import choose_target, note_written
from inndata.data.treatments.codes import AnyCodes, CodeList

if TYPE_CHECKING:
    from inndata.data.readers.fixedwidth.layouts import AnyLayout

_log = logging.getLogger("inndata")


def to_inndata(
    source_file: Place | Any,
    keep: Names | None = None,
    pseudonymise: Names | Mapping[str, str] = (),
    *,
    columns: Mapping[str, Any] | None = None,
    codes: Mapping[str, AnyCodes] | None = None,
    text: Names = (),
    dates: Names = (),
    addresses: Names | None = None,
    postcodes: Names | None = None,
    allow_identity_numbers: Allowed = (),
    layout: "AnyLayout | None" = None,
    key: Any = None,
    out: Place | None = None,
    **reading: Any,
) -> str:
    """Read a file, keep some columns, standardise and pseudonymise them, and write Parquet. Returns its path.

    It reads CSV, JSON, XML, Excel, Parquet, SAS, SPSS and Stata files among others, and with `layout` fixed
    width. The result has the file's name plus `.parquet`, in the product bucket, or for a local file beside
    it. A pandas, polars or Arrow table can take the file's place, and then needs `out`.

    `columns` declares the result as a config.yaml does, and nothing is then guessed: see docs/declared.md.

    `reading` takes the options under 'Reading options' in docs/to-inndata.md, such as `decimal` and `sheet`.

    >>> to_inndata(source_file, keep=["fnr", "kommunenr", "inntekt"], pseudonymise=["fnr"])
    """
    path = os.fspath(source_file) if isinstance(source_file, str | os.PathLike) else None
    target = choose_target(path, out, reading)
    if columns is not None:
        from inndata.data.to_inndata.with_columns import refuse_beside_columns, write_one_table

        refuse_beside_columns(keep=keep, pseudonymise=pseudonymise, codes=codes, text=text, dates=dates)
        refuse_beside_columns(addresses=addresses, postcodes=postcodes)
        options = reading if layout is None else reading | {"layout": layout}
        write_one_table(path or source_file, columns, options, target, key, allow_identity_numbers)
        note_written(target, reading)
        return target
    if not isinstance(pseudonymise, Mapping):
        pseudonymise = listed(pseudonymise)
    treatments = Treatments(
        keep=None if keep is None else NamedColumns(keep),
        pseudonymise=pseudonymise,
        codes={column: CodeList(given, column) for column, given in (codes or {}).items()},
        text=NamedColumns(text),
        dates=NamedColumns(dates),
        addresses=None if addresses is None else NamedColumns(addresses),
        postcodes=None if postcodes is None else NamedColumns(postcodes),
        allowed=allowed_names(allow_identity_numbers),
        missing=NamedColumns(marks if isinstance(marks := reading.get("missing"), Mapping) else ()),
    )
    if treatments.wanted.keep == []:
        raise DataError(
            f"`keep` names no column of {path or 'the table'}.", "List those that the team needs."
        )
    if pseudonymise:
        from inndata.data.keys import load_key

        treatments.key = load_key(key)
    raw = _open(path or source_file, layout, reading, treatments)
    table = TypeGuesser(raw, treatments.is_text, treatments.dates)
    generation = version_of(path) if path else ""
    is_allowed = allowing(allow_identity_numbers is True or treatments.allowed, treatments.secret)

    def metadata() -> dict[str, Any]:
        names = {"input": path or "", **raw.file.metadata}  # a file may be named for a person
        return {
            **{what: mask(name) for what, name in names.items()},
            "generation": generation,
            "commit": os.environ.get(variable_name("commit"), ""),
            **raw.metadata(),
            "pseudonymised": treatments.secret,
            "standardised": treatments.standardised,
            "counts": raw.counts.as_metadata(),
        }

    def write(batches: Batches) -> Written:
        treated = treatments.apply(batches, table, raw)
        checked = refuse_identity_numbers(treated, is_allowed, raw.path, show_column=raw.show_column)
        return write_parquet(checked, target, metadata, is_guarded=True)

    written = retry_until_types_stable(table.batches, write)
    note_written(target, reading)
    log_counts(raw.path, raw.counts, raw.show_column)
    _log.info("Wrote %s. Rows: %s", target, f"{written.rows:,}")
    return target


def _open(
    source: Any, layout: "AnyLayout | None", reading: dict[str, Any], treatments: Treatments
) -> RawTable:
    if layout is not None and isinstance(source, str):
        from inndata.data.archives.reading import FixedWidth

        def is_text(name: str) -> bool:
            return treatments.is_text(name) or name in treatments.dates

        return FixedWidth(source, layout, treatments.wanted.keeps, is_text, reading)
    if layout is not None:
        raise DataError("A table in memory has no fixed width.", "Leave out the option `layout`.")
    options = ReadingOptions.from_mapping(reading, signature(to_inndata).parameters)
    open_table = raw_table if isinstance(source, str) else table_in_memory
    return open_table(source, options, treatments.wanted)
