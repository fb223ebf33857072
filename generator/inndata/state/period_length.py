"""Keeps all the periods of a declared source at one length.

Among months, `lonn_2026-01_02.csv` reads as a day, and its rows would be counted beside January's. Without
`expect`, the first delivery settles the length, and an object beside the records of deliveries holds it:

    .inndata_deliveries/<source>/period-length
"""

import json

from inndata.config.expectation import Expectation
from inndata.config.periods import Period, Unit, period_on
from inndata.contract.errors import FinalError, NewerFormatError
from inndata.contract.settings import ProcessorSettings
from inndata.state.deliveries import records_folder
from inndata.storage.store import Store

FORMAT = 1


def refuse_another_length(
    store: Store, settings: ProcessorSettings, expect: Expectation | None, period: Period, file: str
) -> None:
    """`file` is the URL whose name gives the period."""
    unit = expect.every if expect else _settled_unit(store, settings, period.unit)
    if period.unit == unit:
        return
    rule = f"`expect` has `every: {unit}`" if expect else f"the source's first delivery was a {unit}"
    raise FinalError(
        f"The name of {file} gives the {period.unit} {period}, but {rule}. Its rows could be counted twice, "
        "so nothing was written.",
        f"Ask the supplier for a name with the {unit}, as in {period_on(period.first_day, unit)}, and no "
        "number right after it. If such files are another series, leave them out with `exclude`. If the "
        f"series now comes each {period.unit}, set `every: {period.unit}` under `expect`.",
    )


def _settled_unit(store: Store, settings: ProcessorSettings, proposed: Unit) -> Unit:
    bucket, name = settings.product_bucket, f"{records_folder(settings.source)}period-length"
    while (content := store.read(bucket, name)) is None:
        if store.write(bucket, name, json.dumps({"format": FORMAT, "unit": proposed}).encode(), 0):
            return proposed
    values = json.loads(content)
    if values["format"] != FORMAT:
        raise NewerFormatError(f"gs://{bucket}/{name}", values["format"])
    unit: Unit = values["unit"]
    return unit
