"""A script's pandas is the library as it comes, and its small input costs one read."""

from inndata.publishing.work_area import WorkArea
from tests.support.cloud import SOURCE, WORK

STRICT_SCRIPT = """
import warnings
import pandas as pd
from inndata import product_path

warnings.filterwarnings("error", module=__name__)

def main(source_file):
    pd.read_csv(source_file, on_bad_lines="warn").to_parquet(product_path(source_file, ".parquet"))
"""


def test_a_warning_from_pandas_belongs_to_the_scripts_own_module(service):
    service.deploy(STRICT_SCRIPT, max_attempts=1)
    state, error, _ = service.process(service.put("a/x.csv", "a,b\n1,2\n3,4,5\n6,7\n"))
    assert (state, service.products()) == ("failed", {})
    assert error.startswith("ParserWarning")


def test_a_small_input_is_read_from_storage_once_however_many_ranges_are_asked_for(cloud, monkeypatch):
    cloud.upload("a/x", b"0123456789")
    reads, chunks = [], cloud.store.chunks
    monkeypatch.setattr(cloud.store, "chunks", lambda *call: reads.append(call) or chunks(*call))
    transaction = cloud.transaction(WorkArea(cloud.store, WORK))
    found = transaction.find(SOURCE, "a/x")
    ranges = [b"".join(transaction.chunks(SOURCE, found, start, start + 2)) for start in (8, 0, 4)]
    assert ranges == [b"89", b"01", b"45"]
    assert len(reads) == 1
