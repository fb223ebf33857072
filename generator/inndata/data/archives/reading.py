"""The calls for one fixed-width file."""

import os
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from inndata.config.reading import ReadingOptions
from inndata.data.core.batches import Batches
from inndata.data.core.columns import options_of
from inndata.data.core.counts import log_counts
from inndata.data.files.access import Place
from inndata.data.files.parquet import as_metadata, retry_until_types_stable
from inndata.data.readers.fixedwidth.layouts import AnyLayout, layout_of
from inndata.data.readers.fixedwidth.options import Options
from inndata.data.readers.fixedwidth.reader import Reader
from inndata.data.readers.raw import RawTable


def read_fixed_width(data: Place, layout: AnyLayout, **options: Any) -> pa.Table:
    """Read a fixed-width file, from a path or a gs:// URL, as an Arrow table.

    `layout` is a SAS input script, its path, or names and widths such as `{"id": 6, "navn": 13}`. The options
    are keep, text, categorical, pseudonymise, key, encoding, positions, bad_cells, missing, pad and
    year_cutoff. Nothing is written, so identity numbers are not refused.

    >>> read_fixed_width("kurs_g2019.dat", "kurs.sas", text=["kommunenr"]).to_pandas()
    """
    path = os.fspath(data)
    reader = Reader(path, layout_of(layout), options_of(Options, options))
    table = retry_until_types_stable(reader.batches, pa.Table.from_batches)
    log_counts(path, reader.counts)
    return table.replace_schema_metadata(as_metadata(reader.metadata()))


class FixedWidth(RawTable):
    """A fixed-width file as one more format."""

    is_typed = True

    def __init__(
        self,
        path: str,
        given: AnyLayout,
        is_wanted: Callable[[str], bool],
        is_text: Callable[[str], bool],
        options: dict[str, Any],
    ) -> None:
        dates = {key: options[key] for key in ("day_first", "year_cutoff") if key in options}
        reading = ReadingOptions(**dates, member=options.get("member"))
        layout = layout_of(given)
        names = [field.name for field in layout.fields]
        keep = list(filter(is_wanted, names)) or names[:1]
        for_reader = {key: value for key, value in options.items() if key not in ("day_first", "member")}
        self.reader = Reader(
            path,
            layout,
            options_of(Options, for_reader | {"keep": keep, "text": list(filter(is_text, keep))}),
            member=reading.member,
        )
        super().__init__(self.reader.file, reading, unread=names)
        self.counts = self.reader.counts

    def batches(self) -> Batches:
        return self.reader.batches()

    def metadata(self) -> dict[str, Any]:
        return self.reader.metadata()
