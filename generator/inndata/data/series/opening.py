"""Opens the chosen versions of a table, and finds what a reader must know of each from its footer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from inndata.config.patterns import PERIOD
from inndata.config.periods import parse_period
from inndata.config.tables.origins import SOURCE_FILE, origin_names
from inndata.contract.errors import DataError, NewerFormatError
from inndata.data.files.parquet import FORMAT, metadata_of
from inndata.data.series.choosing import ChosenVersion
from inndata.data.series.places import is_local, url_of
from inndata.data.series.widening import Shape
from inndata.publishing.current import REGROUPED
from inndata.publishing.records import StoredTable

_READERS_OF_A_BUCKET = 32  # threads, which mostly wait. In a folder they would only take turns
_VERSIONS_AT_ONCE = 512  # a footer takes more memory than the rows of a small delivery

Open = Callable[[str], pa.NativeFile | IO[bytes] | None]  # by an object's name. None if it is not there


class OpenedVersion(NamedTuple):
    chosen: ChosenVersion
    name: str  # of the object that was opened
    row_count: int
    shape: Shape  # versions that have the same one share the object
    origins: Mapping[str, str | None]  # its period, its other named parts and its source file

    @property
    def arrived(self) -> float:
        """It is 0 where neither a record nor the version's metadata knows, as in a copy of the files."""
        times = (file.arrived for file in self.chosen.files if file.source_file == self.origins[SOURCE_FILE])
        return next(times, self.chosen.arrival.arrived)


class _Footer(NamedTuple):
    name: str
    row_count: int
    schema: pa.Schema  # without the stored `period` and other parts, which an older `include` may have given
    metadata: dict[str, Any]
    rows: pa.Table | None


class TableOpener:
    def __init__(self, place: StoredTable, open_object: Open, is_former: bool = False) -> None:
        """`is_former` says that the versions are those of an earlier time, so that none may be left out."""
        self._place, self._open_object, self._is_former = place, open_object, is_former
        self._table_record = place.table_record()
        self.versions: list[OpenedVersion] = []
        self.shapes: list[Shape] = []  # in the order in which they were last met

    def open(
        self, chosen: Sequence[ChosenVersion], read: Callable[[pq.ParquetFile, list[str]], pa.Table] | None
    ) -> Iterator[list[tuple[OpenedVersion, pa.Table | None]]]:
        """Yields many at a time, each with what `read` gives when it gets the file and its own columns."""
        declarations = {version.arrival.declaration for version in chosen}
        is_one_declaration = len(declarations) == 1 and declarations.isdisjoint({"", REGROUPED})
        with ThreadPoolExecutor(_READERS_OF_A_BUCKET) as pool:
            each: Callable[..., Iterable[_Footer]] = map if is_local(self._place) else pool.map
            for start in range(0, len(chosen), _VERSIONS_AT_ONCE):
                part = chosen[start : start + _VERSIONS_AT_ONCE]
                footers = each(lambda version: self._footer(version, read), part)
                opened = [
                    (self._opened(version, footer, is_one_declaration), footer.rows)
                    for version, footer in zip(part, footers, strict=True)
                    if self._is_published(version, footer)
                ]
                self.versions += (version for version, _ in opened)
                yield opened
        self._refuse_overlapping_periods()

    def origin_names(self, taken: Iterable[str] = ()) -> dict[str, str]:
        """The name of the column for each of the versions' origins, beside their own and those `taken`."""
        record = None if self._is_former else self._table_record
        parts = record.parts if record else {part for version in self.versions for part in version.origins}
        return origin_names(parts, [*taken, *(name for shape in self.shapes for name in shape.schema.names)])

    def _footer(
        self, version: ChosenVersion, read: Callable[[pq.ParquetFile, list[str]], pa.Table] | None
    ) -> _Footer:
        url, is_damaged = url_of(self._place, version.arrival.version), False
        if version.arrival.is_unfit:
            raise DataError(
                f"{url} does not fit the declaration, so the table lacks that delivery.",
                "`generate status` says why. Correct config.yaml, ask for a new file, or run "
                "`generate withdraw`. Until then, give read_inndata the other `periods`.",
            )
        # The current file has the same rows, for when the version is lost.
        spare = "" if self._is_former else version.delivery.current_name(self._place.path)
        for name in filter(None, (version.arrival.version, spare)):
            if (stream := self._open_object(name)) is None:
                continue
            with stream, suppress(pa.ArrowException, OSError):
                file = pq.ParquetFile(stream, pre_buffer=False)
                metadata = metadata_of(file)
                if metadata.get("format", FORMAT) > FORMAT:
                    raise NewerFormatError(url, metadata["format"])
                own = pa.schema(
                    each for each in file.schema_arrow if each.name not in metadata.get("origins", ())
                )
                return _Footer(name, file.metadata.num_rows, own, metadata, read and read(file, own.names))
            is_damaged = True
        if self._is_former:
            raise DataError(f"{url} is damaged, or has just been deleted.", "Choose a later time.")
        if is_damaged:
            raise DataError(
                f"{url} is damaged, or is not Parquet.",
                "Delete it, and run its source file again with `generate trigger`.",
            )
        raise DataError(
            f"{url} has been deleted, so the table lacks that delivery.",
            f"Its file is {version.arrival.source_file or version.arrival.name}. Run that again with "
            "`generate trigger`, or take the delivery out with `generate withdraw`.",
        )

    def _is_published(self, version: ChosenVersion, footer: _Footer) -> bool:
        """Where there are records, a version of ours that has none is being published, or never was."""
        return version.has_record or not (self._table_record and footer.metadata.get("origins"))

    def _opened(self, version: ChosenVersion, footer: _Footer, is_one_declaration: bool) -> OpenedVersion:
        arrival, metadata = version.arrival, footer.metadata
        # A column of only nulls gets no new version when pseudonyms are turned on.
        pseudonymised = [] if is_one_declaration else metadata.get("pseudonymised", [])
        for number, shape in enumerate(self.shapes):
            if shape.schema.equals(footer.schema) and shape.pseudonymised == pseudonymised:
                del self.shapes[number]
                break
        else:
            shape = Shape(url_of(self._place, arrival.version), footer.schema, pseudonymised)
        self.shapes.append(shape)
        origins = {
            **(metadata.get("parts", {}) if arrival.parts is None else arrival.parts),
            PERIOD: version.delivery.period or None,
            SOURCE_FILE: arrival.source_file or metadata.get("input"),
        }
        return OpenedVersion(version, footer.name, footer.row_count, shape, origins)

    def _refuse_overlapping_periods(self) -> None:
        """A source whose periods have changed their length can hold both a quarter and one of its months."""
        chosen = [version.chosen for version in self.versions]
        periods = {text: parse_period(text) for text in {version.delivery.period for version in chosen}}
        if len({period.unit for period in periods.values() if period}) < 2:
            return
        spans = sorted(
            (version.delivery.description, period.first_day, period.last_day, version.arrival.version)
            for version in chosen
            if (period := periods[version.delivery.period])
        )
        for (series, _, last_day, name), (next_series, first_day, _, next_name) in pairwise(spans):
            if series == next_series and first_day <= last_day:
                raise DataError(
                    f"The periods of {url_of(self._place, name)} and {url_of(self._place, next_name)} "
                    "overlap, so their rows could be counted twice.",
                    "Withdraw the file of one of them, or give read_inndata the option `periods`.",
                )
