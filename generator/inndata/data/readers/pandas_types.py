"""The periods and intervals of pandas, which Arrow and Parquet store as bare numbers."""

import json

import pyarrow as pa
import pyarrow.compute as pc

_PERIOD, _INTERVAL = "pandas.period", "pandas.interval"
_NO_PERIOD = -(2**63)  # how pandas writes a null among its periods


def is_pandas_type(field: pa.Field) -> bool:
    return _extension_of(field)[0] in (_PERIOD, _INTERVAL)


def as_pandas_text(array: pa.Array, field: pa.Field) -> pa.Array:
    """Writes the values as a frame shows them, so the month that is stored as 648 becomes `2024-01`."""
    import pandas as pd  # it takes a while to load, and few files need it

    name, settings = _extension_of(field)
    stored = getattr(array, "storage", array)
    if name == _PERIOD:
        ordinals = stored.fill_null(_NO_PERIOD).to_numpy()
        values = pd.PeriodIndex.from_ordinals(ordinals, freq=json.loads(settings)["freq"])
    else:
        left, right = (ends.to_pandas() for ends in stored.drop_null().flatten())
        values = pd.IntervalIndex.from_arrays(left, right, closed=json.loads(settings)["closed"])
    texts = pa.array(values.astype("string"), from_pandas=True).cast(pa.string())
    if len(texts) == len(array):
        return texts
    return pc.replace_with_mask(pa.nulls(len(array), pa.string()), stored.is_valid(), texts)


def _extension_of(field: pa.Field) -> tuple[str, bytes]:
    """Gives the type's name and settings. Until pandas has registered its types, they are only metadata."""
    if isinstance(field.type, pa.ExtensionType):
        return field.type.extension_name, field.type.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    name = metadata.get(b"ARROW:extension:name", b"").decode(errors="replace")
    return name, metadata.get(b"ARROW:extension:metadata", b"")
