"""A stored digest is compared with a new one, so the same file must give the same digest in every release."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

FIXTURE = json.loads((Path(__file__).parents[2] / "fixtures/digests-1.json").read_text("utf-8"))
STORED_TYPES = {
    "decimal": pa.decimal128(12, 3),
    "wide decimal": pa.decimal128(38, 9),
    "zoned": pa.timestamp("ms", "Europe/Oslo"),
}


def stored_column(kind, texts):
    return pa.array(texts, pa.string()).cast(STORED_TYPES.get(kind) or pa.type_for_alias(kind))


def digest_of(deliveries, case):
    source = case["source"]
    if not isinstance(source, str):
        source = pa.table({name: stored_column(*column) for name, column in source.items()})
    options = {"key": FIXTURE["made_up_keyset"]}
    return deliveries.write(source, case["columns"], case["file"], options, **case["table"])[1].digest


@pytest.mark.parametrize("name", FIXTURE["cases"])
def test_a_file_has_the_digest_that_was_stored_for_it(deliveries, name):
    case = FIXTURE["cases"][name]
    assert digest_of(deliveries, case) == case["digest"]
