"""Reading one fixed-width file, and the plan for its columns."""

import os
from typing import Any

import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.data.core.columns import options_of
from inndata.data.core.counts import log_counts
from inndata.data.files.access import Place
from inndata.data.files.parquet import as_metadata
from inndata.data.pipeline import Plan, read_table
from inndata.data.privacy.guard import holds_identity_numbers
from inndata.data.readers.fixedwidth.layouts import AnyLayout, layout_of
from inndata.data.readers.fixedwidth.options import FixedWidthOptions
from inndata.data.readers.fixedwidth.reader import FixedWidth
from inndata.data.treatments import Pseudonyms


def read_fixed_width(data: Place, layout: AnyLayout, **options: Any) -> pa.Table:
    """Read a fixed-width file, from a path or a gs:// URL, as an Arrow table.

    `layout` is a SAS input script, its path, or names and widths such as `{"id": 6, "navn": 13}`. The options
    are keep, text, categorical, pseudonymise, key, encoding, positions, bad_cells, missing, pad and
    year_cutoff. Nothing is written, so identity numbers are not refused.

    >>> read_fixed_width("kurs_g2019.dat", "kurs.sas", text=["kommunenr"]).to_pandas()
    """
    path = os.fspath(data)
    chosen = options_of(FixedWidthOptions, options)
    raw = FixedWidth(path, layout_of(layout), chosen)
    table = read_table(plan_for(raw, chosen))
    log_counts(path, raw.counts)
    return table.replace_schema_metadata(as_metadata(metadata_of(raw)))


def plan_for(raw: FixedWidth, options: FixedWidthOptions) -> Plan:
    """The layout has given the columns their types, so only pseudonyms are left."""
    for field in raw.fields:
        labels = raw.layout.labels_of(field) if field.name in raw.to_pseudonymise else {}
        if labels and holds_identity_numbers(list(labels.values()), field.name):
            raise DataError.within(
                raw.layout.origin,
                f"the format of {field.name} has identity numbers for labels, "
                "so the field holds only their codes.",
                "Convert the file with `to_inndata`, which makes the pseudonyms from the labels.",
            )
    return Plan(raw, pseudonyms=Pseudonyms(options.pseudonymise, options.key))


def metadata_of(raw: FixedWidth) -> dict[str, Any]:
    return {**raw.metadata(), "pseudonymised": raw.to_pseudonymise, "counts": raw.counts.as_metadata()}
