"""Reading a declared table back: the current version of each delivery, as one table."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inndata.config.patterns import PERIOD
from inndata.config.periods import parse_period
from inndata.contract.errors import DataError, NewerFormatError
from inndata.data.core.columns import Names, listed
from inndata.data.files.access import Place
from inndata.data.files.parquet import FORMAT, METADATA_KEY
from inndata.data.series.table_places import TablePlace, table_place
from inndata.data.series.widening import Shape, common_schema, widened
from inndata.publishing.deliveries import Delivery, likely_table_path, parse_version
from inndata.state.deliveries import DeliveryRecord

SOURCE_FILE = "source_file"

_LARGE_BYTES = 1_000_000  # a smaller file is decoded faster by one thread
_MOST_NAMES_SEARCHED = 20_000  # for the tables in a folder, which a message lists
_MOST_TABLES_LISTED = 20


class _Version(NamedTuple):
    delivery: Delivery
    number: int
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
    if found is None:
        raise _no_delivery(path, has_periods=periods is not None)
    return found


def _no_delivery(path: str, has_periods: bool) -> DataError:
    place = table_place(path)
    below = set(filter(None, map(likely_table_path, islice(place.names_below(), _MOST_NAMES_SEARCHED))))
    known = _latest_versions(place, None)
    is_table = place.path in below or any(not delivery.description for delivery, _ in known)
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
            f"In `periods`, name each period as it was delivered. The latest is {known[-1][0].period}."
            if known[-1][0].period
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
    place = table_place(path)
    wanted = None if columns is None else listed(columns)
    latest = _latest_versions(place, None if periods is None else set(map(_standard_period, _each(periods))))
    by_name = {delivery.version_name(place.path, number): (delivery, number) for delivery, number in latest}
    versions = place.read_each(
        list(by_name), lambda name, content: _decode(place.url_of(name), content, *by_name[name], wanted)
    )
    # The versions of a table `b` in the folder `a` are named like deliveries of a table `a`.
    versions = [each for each in versions if each.delivery.description != each.metadata.get("table")]
    versions = list(_with_current_arrivals(place, versions))
    if not versions:
        return None
    _refuse_overlapping_periods(versions)
    table = _joined(versions, declared)
    taken = {*table.column_names, *(name for version in versions for name in version.column_names)}
    for name, origin in _origins(versions, taken).items():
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
    names = _origin_names(parts, declared.names)
    return pa.schema([*declared, *(pa.field(name, pa.string()) for name in names.values())]).empty_table()


def _each(periods: Any) -> list[str]:
    return [str(period) for period in ([periods] if isinstance(periods, str | int) else periods)]


def _standard_period(text: str) -> str:
    if (period := parse_period(text)) is None:
        raise DataError(f"{text!r} is not a period.", "Write it as in 2026, 2026-11, 2026-Q4 or 2026-W01.")
    return str(period)


def _latest_versions(place: TablePlace, periods: set[str] | None) -> list[tuple[Delivery, int]]:
    latest: dict[Delivery, int] = {}
    for name in place.names():
        if (version := parse_version(name, place.path)) and (periods is None or version[0].period in periods):
            delivery, number = version
            latest[delivery] = max(number, latest.get(delivery, 0))
    return sorted(latest.items(), key=lambda entry: (entry[0].period, entry[0].description))


def _decode(url: str, content: bytes, delivery: Delivery, number: int, columns: list[str] | None) -> _Version:
    try:
        file = pq.ParquetFile(pa.BufferReader(content), pre_buffer=False)
        rows = file.read(columns, use_threads=len(content) > _LARGE_BYTES)
        names = rows.column_names if columns is None else file.schema.names
        metadata = json.loads((file.metadata.metadata or {}).get(METADATA_KEY.encode(), "{}"))
    except (pa.ArrowException, OSError) as error:
        raise DataError(
            f"{url} is damaged, or is not Parquet.",
            "Delete it, and run its source file again with `generate trigger`.",
        ) from error
    if metadata.get("format", FORMAT) > FORMAT:
        raise NewerFormatError(url, metadata["format"])
    return _Version(delivery, number, url, rows, names, metadata)


def _with_current_arrivals(place: TablePlace, versions: Sequence[_Version]) -> Iterator[_Version]:
    """A later file with the same content makes no version, so only the delivery's record knows of it."""
    sources = {version.metadata.get("source", "") for version in versions}
    records = {source: place.records(source) if source else {} for source in sources}
    for version in versions:
        record = records[version.metadata.get("source", "")].get(version.delivery.key, DeliveryRecord())
        recorded = record.versions.get(place.path)
        if recorded and recorded.number == version.number:
            version.metadata["input"] = record.source_file
        if record.is_withdrawn:
            continue
        if recorded and recorded.number > version.number:
            _require_stored(place, version.delivery.version_name(place.path, recorded.number), version)
        yield version


def _require_stored(place: TablePlace, current_name: str, older: _Version) -> None:
    """Refuse to give a corrected version as the current one, unless the correction came during this read."""
    if current_name not in place.names():
        raise DataError(
            f"The current version {place.url_of(current_name)} is missing, and {older.url} is out of date.",
            "If a file is being processed now, read again in a moment. If the version has been deleted, "
            "run its file again with `generate trigger`, or upload the file that should count. "
            "To withdraw the delivery, delete its other versions too.",
        )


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
    runs: list[tuple[Shape, list[pa.Table]]] = []
    for version in versions:
        schema, pseudonymised = version.rows.schema, version.metadata.get("pseudonymised", [])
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


def _origin_names(parts: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    """The name of each column that says where a row is from. It gives way to a column of the table."""
    taken_names, names = {name.lower() for name in taken}, {}
    for origin in (PERIOD, *sorted(set(parts) - {PERIOD, SOURCE_FILE}), SOURCE_FILE):
        name = origin
        while name in taken_names:
            name = f"_{name}"
        names[origin] = name
        taken_names.add(name)
    return names


def _origins(versions: Sequence[_Version], taken: Iterable[str]) -> dict[str, pa.ChunkedArray]:
    values = [
        version.metadata.get("parts", {})
        | {PERIOD: version.delivery.period or None, SOURCE_FILE: version.metadata.get("input")}
        for version in versions
    ]
    delivery_of_row = np.repeat(
        np.arange(len(versions), dtype=np.int32), [len(each.rows) for each in versions]
    )
    # In chunks, since one array holds 2 GiB of text at most.
    chunks = np.array_split(delivery_of_row, len(delivery_of_row) // 1_000_000 + 1)
    columns = {}
    for origin, name in _origin_names({part for each in values for part in each}, taken).items():
        texts = pa.array([each.get(origin) for each in values], pa.string()).dictionary_encode()
        columns[name] = pa.chunked_array([texts.take(chunk) for chunk in chunks])
    return columns
