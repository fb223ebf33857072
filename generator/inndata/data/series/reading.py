"""Reading a declared table back: the current version of each delivery, as one table."""

import json
import logging
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inndata.config.patterns import PERIOD
from inndata.config.periods import parse_period
from inndata.contract import names
from inndata.contract.errors import DataError, NewerFormatError
from inndata.data.core.columns import Names, listed
from inndata.data.declared.origins import SOURCE_FILE, origin_names
from inndata.data.files.access import Place
from inndata.data.files.parquet import FORMAT, METADATA_KEY
from inndata.data.series.places import is_local, table_at, url_of
from inndata.data.series.widening import Shape, common_schema, widened
from inndata.publishing.adoption import records_with_versions
from inndata.publishing.current import REGROUPED, Arrival
from inndata.publishing.deliveries import Delivery, likely_table_path
from inndata.publishing.records import DeliveryRecord, StoredTable

_log = logging.getLogger("inndata")
_READERS = {True: 2, False: 32}  # threads, by whether the table is local. In a bucket they mostly wait
_LARGE_BYTES = 1_000_000  # a smaller file is decoded faster by one thread
_MOST_NAMES_SEARCHED = 20_000  # for the tables in a folder, which a message lists
_MOST_TABLES_LISTED = 20


class _Version(NamedTuple):
    delivery: Delivery
    arrival: Arrival
    url: str
    rows: pa.Table  # with the columns that are asked for
    column_names: list[str]  # all that it has
    metadata: dict[str, Any]


def read_inndata(table: Place, *, periods: Names | None = None, columns: Names | None = None) -> pa.Table:
    """Read the current deliveries of a declared table as one Arrow table.

    `table` is the table's folder and name, as a gs:// URL or a local path. After its own columns come
    `period`, any other named parts, and `source_file`. `periods` and `columns` choose what is read.

    >>> read_inndata("gs://ssb-obr-data-produkt-prod/inntekt/inndata/loenn", periods=["2026-11"]).to_pandas()
    """
    path = os.fspath(table)
    found = current_deliveries(path, periods=periods, columns=columns)
    if found is None and (bare := path.rstrip("/")).endswith(names.CURRENT_FOLDER_ENDING):
        return read_inndata(bare.removesuffix(names.CURRENT_FOLDER_ENDING), periods=periods, columns=columns)
    if found is None:
        raise _no_delivery(path, has_periods=periods is not None)
    return found


def _no_delivery(path: str, has_periods: bool) -> DataError:
    place = table_at(path)
    listing = islice(place.store.list(place.bucket, names.as_folder(place.path)), _MOST_NAMES_SEARCHED)
    below = set(filter(None, (likely_table_path(item.name) for item in listing)))
    known = [record.delivery for record in _current_records(place, None)]
    is_table = (
        place.table_record() or place.path in below or any(not delivery.description for delivery in known)
    )
    if below and not is_table:
        tables = sorted(table.removeprefix(f"{place.path}/") for table in below)
        shown = ", ".join(tables[:_MOST_TABLES_LISTED]) + (", ..." if tables[_MOST_TABLES_LISTED:] else "")
        return DataError(
            f"{path} is a folder, not a table. The tables in it are: {shown}.",
            f"Add the table's name, as in {path.rstrip('/')}/{tables[0]}.",
        )
    if has_periods and known:
        return DataError(
            f"{path} has no delivery for these periods.",
            f"In `periods`, name each period as it was delivered. The latest is {known[-1].period}."
            if known[-1].period
            else "Its deliveries have no period, so leave `periods` out.",
        )
    return DataError(
        f"{path} has no delivery.",
        "Give the table's `folder` and its name, with no period or version, as in "
        "gs://<bucket>/inntekt/inndata/loenn. `generate status` shows what has been delivered.",
    )


def current_deliveries(
    path: str,
    *,
    periods: Names | None = None,
    columns: Names | None = None,
    declared: pa.Schema | None = None,
    keeps_dictionaries: bool = False,
) -> pa.Table | None:
    """Returns None if there is no delivery. With `declared`, the table has at least those columns.

    `keeps_dictionaries` saves the memory that a period and a file's name take in every row.
    """
    place = table_at(path)
    wanted = None if columns is None else listed(columns)
    table_record = place.table_record()
    records = _current_records(place, None if periods is None else set(map(_standard_period, _each(periods))))
    with ThreadPoolExecutor(_READERS[is_local(place)]) as pool:
        found = pool.map(lambda record: _read(place, record, wanted), records)
        # Where there are records, a version of ours that has none is being published, or never was.
        versions = [
            version
            for record, version in zip(records, found, strict=True)
            if version and not (table_record and record.is_adopted and version.metadata.get("origins"))
        ]
    if not versions:
        return None
    _refuse_overlapping_periods(versions)
    table = _joined(versions, declared)
    taken = {*table.column_names, *(name for version in versions for name in version.column_names)}
    for name, origin in _origins(versions, table_record.parts if table_record else None, taken).items():
        if wanted is None or name in wanted:
            values = origin if keeps_dictionaries else origin.cast(pa.string())
            table = table.append_column(name, values) if table.num_columns else pa.table({name: values})
    if absent := [name for name in wanted or () if name not in table.column_names]:
        chosen = "" if periods is None else " for these periods"
        raise DataError(
            f"No delivery of {path}{chosen} has the column {absent[0]!r}.",
            "In `columns`, spell it as config.yaml does. If it is newer than these deliveries, leave it out.",
        )
    return table if wanted is None else table.select(wanted)


def no_deliveries(declared: pa.Schema, parts: Iterable[str]) -> pa.Table:
    """The table as it is before its first delivery."""
    added = origin_names(parts, declared.names).values()
    return pa.schema([*declared, *(pa.field(name, pa.string()) for name in added)]).empty_table()


def _each(periods: Any) -> list[str]:
    return [str(period) for period in ([periods] if isinstance(periods, str | int) else periods)]


def _standard_period(text: str) -> str:
    if (period := parse_period(text)) is None:
        raise DataError(f"{text!r} is not a period.", "Write it as in 2026, 2026-11, 2026-Q4 or 2026-W01.")
    return str(period)


def _current_records(place: StoredTable, periods: set[str] | None) -> list[DeliveryRecord]:
    """The deliveries that have rows, in the order of their periods."""
    # While the files are being regrouped, two records may name one version.
    by_version = {
        record.current.version: record
        for record in records_with_versions(place)
        if record.current and (periods is None or record.delivery.period in periods)
    }
    return sorted(
        by_version.values(), key=lambda record: (record.delivery.period, record.named_as.description)
    )


def _read(place: StoredTable, record: DeliveryRecord, columns: list[str] | None) -> _Version | None:
    """Reads the current version, or the current file if that is lost. Returns None to leave it out."""
    arrival = record.current
    assert arrival
    url = url_of(place, arrival.version)
    if arrival.is_unfit:
        _log.warning(
            "%s is left out, since it does not fit the declaration. `generate status` says why.", url
        )
        return None
    is_damaged = False
    for name in (arrival.version, record.delivery.current_name(place.path)):
        if (content := place.store.read(place.bucket, name)) is not None:
            with suppress(pa.ArrowException, OSError):
                return _Version(record.delivery, arrival, url, *_decode(url, content, columns))
            is_damaged = True
    if is_damaged:
        raise DataError(
            f"{url} is damaged, or is not Parquet.",
            "Delete it, and run its source file again with `generate trigger`.",
        )
    _log.warning(
        "%s has been deleted, so its delivery is left out. Run its file again with `generate trigger`.", url
    )
    return None


def _decode(
    url: str, content: bytes, columns: list[str] | None
) -> tuple[pa.Table, list[str], dict[str, Any]]:
    """Leaves out the stored `period` and other parts, which an older `include` may have given."""
    file = pq.ParquetFile(pa.BufferReader(content), pre_buffer=False)
    metadata = json.loads((file.metadata.metadata or {}).get(METADATA_KEY.encode(), "{}"))
    if metadata.get("format", FORMAT) > FORMAT:
        raise NewerFormatError(url, metadata["format"])
    own = [name for name in file.schema_arrow.names if name not in metadata.get("origins", ())]
    chosen = own if columns is None else [name for name in columns if name in own]
    return file.read(chosen, use_threads=len(content) > _LARGE_BYTES), own, metadata


def _refuse_overlapping_periods(versions: Sequence[_Version]) -> None:
    """A source whose periods have changed their length can hold both a quarter and one of its months."""
    periods = {text: parse_period(text) for text in {version.delivery.period for version in versions}}
    if len({period.unit for period in periods.values() if period}) < 2:
        return
    spans = sorted(
        (version.delivery.description, period.first_day, period.last_day, version.url)
        for version in versions
        if (period := periods[version.delivery.period])
    )
    for (series, _, last_day, url), (next_series, first_day, _, next_url) in pairwise(spans):
        if series == next_series and first_day <= last_day:
            raise DataError(
                f"The periods of {url} and {next_url} overlap, so their rows could be counted twice.",
                "Delete all the versions of one of them, or give read_inndata the option `periods`.",
            )


def _joined(versions: Sequence[_Version], declared: pa.Schema | None) -> pa.Table:
    """Deliveries in a row that have the same columns are cast together."""
    declarations = {version.arrival.declaration for version in versions}
    is_one_declaration = len(declarations) == 1 and declarations.isdisjoint({"", REGROUPED})
    runs: list[tuple[Shape, list[pa.Table]]] = []
    for version in versions:
        schema = version.rows.schema
        # A column of only nulls gets no new version when pseudonyms are turned on.
        pseudonymised = [] if is_one_declaration else version.metadata.get("pseudonymised", [])
        if not (runs and runs[-1][0].schema.equals(schema) and runs[-1][0].pseudonymised == pseudonymised):
            runs.append((Shape(version.url, schema, pseudonymised), []))
        runs[-1][1].append(version.rows)
    schema = common_schema([shape for shape, _ in runs], declared)
    return pa.concat_tables(widened(_as_one(tables), schema, shape.url) for shape, tables in runs)


def _as_one(tables: Sequence[pa.Table]) -> pa.Table:
    """Thousands of tiny chunks would slow down all that is later done with the table."""
    if not tables[0].num_columns:  # joining them would lose the number of rows
        return pa.table({"rows": pa.nulls(sum(map(len, tables)))}).select([])
    table = pa.concat_tables(tables)
    return table.combine_chunks() if table.num_rows < 1000 * len(tables) else table


def _origins(
    versions: Sequence[_Version], parts: Iterable[str] | None, taken: Iterable[str]
) -> dict[str, pa.ChunkedArray]:
    """With no `parts`, it gives those that the versions have."""
    values = [
        {
            **(version.metadata.get("parts", {}) if version.arrival.parts is None else version.arrival.parts),
            PERIOD: version.delivery.period or None,
            SOURCE_FILE: version.arrival.source_file or version.metadata.get("input"),
        }
        for version in versions
    ]
    parts = {part for each in values for part in each} if parts is None else parts
    delivery_of_row = np.repeat(
        np.arange(len(versions), dtype=np.int32), [len(each.rows) for each in versions]
    )
    # In chunks, since one array holds 2 GiB of text at most.
    chunks = np.array_split(delivery_of_row, len(delivery_of_row) // 1_000_000 + 1)
    columns = {}
    for origin, name in origin_names(parts, taken).items():
        texts = pa.array([each.get(origin) for each in values], pa.string()).dictionary_encode()
        columns[name] = pa.chunked_array([texts.take(chunk) for chunk in chunks])
    return columns
