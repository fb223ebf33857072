"""The usual job of a source's script, in one call."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.contract.paths import product_path
from inndata.contract.reading import ReadingOptions
from inndata.contract.settings import variable_name
from inndata.data.codes import AnyCodes, CodeList
from inndata.data.columns import NamedColumns, Names, folded, listed, matching
from inndata.data.exact import exact_text
from inndata.data.files import Place, is_url, version_of
from inndata.data.fixedwidth.layouts import AnyLayout
from inndata.data.parquet import Batches, WidenedError, settled, write_parquet
from inndata.data.privacy.guard import refuse_identity_numbers
from inndata.data.readers.formats import raw_table
from inndata.data.readers.inference import CODE_NAME
from inndata.data.readers.raw import RawTable, Wanted
from inndata.data.readers.table import Table
from inndata.data.standards import (
    ADDRESS_NAME,
    POSTCODE_NAME,
    standard_address,
    standard_postcode,
    standard_text,
)

Step = Callable[[pa.Array], pa.Array]

_OPTIONS = ("keep", "pseudonymise", "codes", "text", "dates", "addresses", "postcodes", "layout", "out")
_log = logging.getLogger("inndata")


def to_inndata(
    source_file: Place,
    keep: Names | None = None,
    pseudonymise: Names = (),
    *,
    codes: Mapping[str, AnyCodes] | None = None,
    text: Names = (),
    dates: Names = (),
    addresses: Names | None = None,
    postcodes: Names | None = None,
    allow_identity_numbers: Names = (),
    layout: AnyLayout | None = None,
    key: Any = None,
    out: Place | None = None,
    **reading: Any,
) -> str:
    """Read a file, keep some columns, standardise and pseudonymise them, and write Parquet. Returns its path.

    It reads CSV, JSON, XML, Excel, Parquet, Avro and ORC, and with `layout` fixed width. The result has the
    file's name plus `.parquet`, in the product bucket, or for a local file beside it. `reading` takes
    encoding, delimiter, header_row, decimal, day_first, year_cutoff, totals, sheet and rows.

    >>> to_inndata(source_file, keep=["fnr", "kommunenr", "inntekt"], pseudonymise=["fnr"])
    """
    path = os.fspath(source_file)
    target = os.fspath(out) if out else f"{product_path(path) if is_url(path) else path}.parquet"
    if os.path.abspath(target) == os.path.abspath(path) or os.path.isdir(target):
        raise DataError(f"The result cannot take the place of {target}.", "Give `out` a new file's name.")
    job = _Job(
        path,
        None if keep is None else NamedColumns([*listed(keep), *listed(pseudonymise)]),
        NamedColumns(pseudonymise),
        {column: CodeList(given, column) for column, given in (codes or {}).items()},
        NamedColumns(text),
        NamedColumns(dates),
        None if addresses is None else NamedColumns(addresses),
        None if postcodes is None else NamedColumns(postcodes),
        NamedColumns(allow_identity_numbers),
    )
    if job.keep == []:
        raise DataError(f"`keep` names no column of {path}.", "List those that the team needs.")
    if job.secret:
        from inndata.data.keys import load_key

        job.key = load_key(key)
    wanted = Wanted(job.keep, job.named, NamedColumns(set(job.secret) - set(listed(keep))))
    raw = (
        raw_table(path, ReadingOptions.from_mapping(reading, _OPTIONS), wanted)
        if layout is None
        else job.fixed_width(layout, reading)
    )
    table = Table(raw, job.is_wanted, job.is_text, job.dates)
    version = version_of(path)

    def facts() -> dict[str, Any]:
        return {
            "input": path,
            "generation": version,
            "commit": os.environ.get(variable_name("commit"), ""),
            **raw.facts(),
            "pseudonymised": job.secret,
        }

    written = settled(table.batches, lambda batches: write_parquet(job.done(table, batches), target, facts))
    _log.info("Wrote %s. Rows: %s", target, f"{written.rows:,}")
    return target


@dataclass
class _Job:
    path: str
    keep: NamedColumns | None
    secret: NamedColumns
    codes: dict[str, CodeList]
    text: NamedColumns
    dates: NamedColumns
    addresses: NamedColumns | None
    postcodes: NamedColumns | None
    allowed: NamedColumns
    key: Any = None

    @property
    def named(self) -> NamedColumns:
        optional = (*(self.keep or ()), *(self.addresses or ()), *(self.postcodes or ()))
        return NamedColumns([*optional, *self.secret, *self.codes, *self.text, *self.dates, *self.allowed])

    def is_wanted(self, name: str) -> bool:
        return self.keep is None or name in self.keep

    def _is_address(self, name: str) -> bool:
        return bool(ADDRESS_NAME.fullmatch(name)) if self.addresses is None else name in self.addresses

    def _is_postcode(self, name: str) -> bool:
        return bool(POSTCODE_NAME.fullmatch(name)) if self.postcodes is None else name in self.postcodes

    @cached_property
    def _named_as_text(self) -> NamedColumns:
        return NamedColumns([*self.secret, *self.codes, *self.text, *self.allowed])

    def is_text(self, name: str) -> bool:
        is_named = name in self._named_as_text
        return is_named or self._is_address(name) or self._is_postcode(name) or bool(CODE_NAME.search(name))

    def fixed_width(self, given: AnyLayout, reading: dict[str, Any]) -> RawTable:
        from inndata.data.fixedwidth.api import FixedWidth

        def is_text(name: str) -> bool:
            return self.is_text(name) or name in self.dates

        return FixedWidth(self.path, given, self.is_wanted, is_text, reading)

    def done(self, table: Table, batches: Batches) -> Batches:
        return refuse_identity_numbers(
            self._changed(table, batches), lambda name: name in self.secret or name in self.allowed, self.path
        )

    def _changed(self, table: Table, batches: Batches) -> Batches:
        steps: dict[str, list[Step]] = {}
        for batch in batches:
            if not steps:
                self._require_columns(table, batches)
                columns = matching(self.keep or batch.column_names, table.names, self.path)
                steps = {name: list(self._steps(name)) for name in columns}
            given = dict(zip(batch.column_names, batch.columns, strict=True))
            arrays = [
                reduce(lambda array, step: step(array), own, given[columns[name]])
                for name, own in steps.items()
            ]
            yield pa.RecordBatch.from_arrays(arrays, names=list(steps))

    def _require_columns(self, table: Table, rest: Batches) -> None:
        named = self.named
        if {folded(name) for name in named} - {folded(name) for name in table.names}:
            for _ in rest:  # it may yet come, in a file whose rows name their own fields
                pass
            matching(named, table.names, self.path)
            raise WidenedError

    def _steps(self, name: str) -> Iterator[Step]:
        if self.is_text(name) and name not in self.dates:
            yield partial(exact_text, name=name)
        yield lambda array: standard_text(array) if array.type == pa.string() else array
        if self._is_address(name) and name not in self.dates:
            yield standard_address
        if self._is_postcode(name) and name not in self.dates:
            yield standard_postcode
        for column, codes in self.codes.items():
            if folded(column) == folded(name):
                yield partial(codes.apply, path=self.path)
        if name in self.secret:
            yield partial(self._pseudonyms, name)

    def _pseudonyms(self, name: str, array: pa.Array) -> pa.Array:
        from inndata.data.counts import Counts
        from inndata.data.privacy.pseudonyms import Pseudonymiser

        return Pseudonymiser(self.secret, self.key, self.path, Counts()).apply(name, array)
