"""Unchanged scripts, with each library in the image, through the gateway."""

import gzip

import pytest

from tests.support.cloud import PRODUCT

# IN is a CSV file of two rows, beside one more. BIG is a text that is too long for one request.
SCRIPTS = {
    "pandas": """
        import pandas as pd
        table = pd.read_csv(IN)
        table.to_parquet(f"{OUT}/å.parquet")
        table.to_parquet(f"{OUT}/t.parquet")
        table.to_parquet(f"{OUT}/parts", partition_cols=["a"])
        table.to_csv(f"{OUT}/t.csv", index=False)
        table.to_excel(f"{OUT}/t.xlsx", index=False)
        for read, name in ((pd.read_parquet, "t.parquet"), (pd.read_csv, "t.csv"), (pd.read_excel, "t.xlsx")):
            assert read(f"{OUT}/{name}").equals(table)
        assert len(pd.read_parquet(f"{OUT}/parts")) == len(pd.read_parquet(f"{OUT}/å.parquet")) == 2
        """,
    "polars": """
        import polars as pl
        table = pl.read_csv(IN)
        table.write_parquet(f"{OUT}/å b.parquet")
        pl.scan_csv(IN.replace("in.csv", "*.csv")).sink_parquet(f"{OUT}/t.parquet")
        assert pl.scan_parquet(f"{OUT}/*.parquet").collect().height == 5
        pl.DataFrame({"x": [BIG] * 7}).lazy().sink_csv(f"{OUT}/big.txt")
        assert pl.scan_csv(f"{OUT}/big.txt").collect()["x"].to_list() == [BIG] * 7
        """,
    "pyarrow": """
        import pyarrow.csv, pyarrow.dataset, pyarrow.fs, pyarrow.parquet as pq
        fs, path = pyarrow.fs.FileSystem.from_uri(IN)
        table = pyarrow.csv.read_csv(fs.open_input_stream(path))
        pq.write_table(table, f"{OUT}/t.parquet")
        pyarrow.dataset.write_dataset(table, f"{OUT}/parts", format="parquet", partitioning=["a"])
        assert pq.read_table(f"{OUT}/t.parquet") == table
        assert pyarrow.dataset.dataset(f"{OUT}/parts").count_rows() == 2
        with fs.open_output_stream(f"{OUT[5:]}/big") as stream:
            stream.write(BIG.encode())
        fs.move(f"{OUT[5:]}/big", f"{OUT[5:]}/moved")
        assert fs.open_input_file(f"{OUT[5:]}/moved").read() == BIG.encode()
        """,
    "gcsfs": """
        import gcsfs
        fs = gcsfs.GCSFileSystem()
        assert len(fs.ls(IN.rpartition("/")[0])) - 1 == len(fs.glob(IN.replace("in.csv", "*.csv"))) == 2
        fs.copy(IN, f"{OUT}/copy")
        fs.mv(f"{OUT}/copy", f"{OUT}/moved")
        fs.pipe(f"{OUT}/sub/lines", b"\\r\\n--x\\r")
        fs.touch(f"{OUT}/empty")
        with fs.open(f"{OUT}/big", "w") as stream:
            stream.write(BIG)
        fs.merge(f"{OUT}/both", [f"{OUT}/moved", f"{OUT}/sub/lines"])
        assert fs.cat(f"{OUT}/both") == fs.cat(IN) + b"\\r\\n--x\\r"
        assert (fs.read_text(f"{OUT}/big"), fs.cat(f"{OUT}/empty")) == (BIG, b"")
        assert fs.cat_file(IN, -4) == b"2,y\\n"
        fs.rm(f"{OUT}/sub", recursive=True)
        assert [name.rpartition("/")[2] for name in fs.ls(OUT)] == ["big", "both", "empty", "moved"]
        """,
    "google-cloud-storage": """
        from google.api_core.exceptions import PreconditionFailed
        from google.cloud import storage
        client = storage.Client()
        source, product = storage.Blob.from_uri(IN, client), client.get_bucket(OUT.split("/")[2])
        copy = source.bucket.copy_blob(source, product, "out/copy")
        copy.metadata = {"k": "v"}
        copy.patch()
        assert product.get_blob("out/copy").metadata == {"k": "v"}
        assert copy.download_as_text() == source.open().read()
        product.blob("out/big").upload_from_string(BIG, checksum="crc32c")
        assert product.get_blob("out/big").download_as_text() == BIG
        assert [blob.name for blob in client.list_blobs(product, page_size=1)] == ["out/big", "out/copy"]
        assert [blob.name for blob in client.list_blobs(product, match_glob="**/{c,d}*")] == ["out/copy"]
        product.blob("out/å b").upload_from_string("x")
        with client.batch():
            product.delete_blob("out/å b")
            copy.metadata = {"k": "æ"}
            copy.patch()
        assert (product.get_blob("out/å b"), product.get_blob("out/copy").metadata) == (None, {"k": "æ"})
        try:
            product.blob("out/copy").upload_from_string("x", if_generation_match=0)
        except PreconditionFailed:
            pass
        assert copy.download_as_text() == source.open().read()
        from google.cloud.storage.transfer_manager import upload_chunks_concurrently
        with open("big", "w") as file:
            file.write(BIG)
        upload_chunks_concurrently("big", product.blob("out/parts"), chunk_size=5 * 2**20, max_workers=2)
        assert product.get_blob("out/parts").download_as_text() == BIG
        """,
    "duckdb": """
        import duckdb
        duckdb.sql(f"COPY (FROM '{IN}') TO '{OUT}/t.parquet'")
        with duckdb.connect() as connection:
            connection.sql(f"COPY (FROM '{IN.replace('in.csv', '*.csv')}') TO '{OUT}/u.parquet'")
            assert connection.sql(f"SELECT count(*) FROM '{OUT}/*.parquet'").fetchall() == [(5,)]
        """,
    "dapla": """
        import dapla as dp
        table = dp.read_pandas(IN, file_format="csv")
        dp.write_pandas(table, f"{OUT}/t.parquet")
        dp.write_pandas(table, f"{OUT}/t.csv", file_format="csv")
        assert dp.read_pandas(f"{OUT}/t.parquet").equals(table)
        assert dp.FileClient.cat(IN).startswith("a,b")
        """,
}


# How each library counts the rows of PACKED, a gzip-encoded file: by its name, and through a listing.
COUNTS = {
    "pandas": "len(pd.read_csv(PACKED))",
    "polars": "pl.read_csv(PACKED).height, pl.scan_csv(PACKED.replace('1.', '*.')).collect().height / 2",
    "pyarrow": "pyarrow.dataset.dataset(PACKED.rpartition('/')[0], format='csv').count_rows() / 2",
    "gcsfs": "*[fs.open(name).read().count(10) - 1 for name in fs.ls(PACKED.rpartition('/')[0])]",
    "google-cloud-storage": "len(storage.Blob.from_uri(PACKED, client).open().readlines()) - 1",
    "duckdb": "len(duckdb.sql(f\"FROM '{PACKED.replace('1.', '*.')}'\").fetchall()) / 2",
    "dapla": "len(dp.read_pandas(PACKED, file_format='csv'))",
}
ROWS = "a,b\n" + "".join(f"{number},{number * 7919 % 10007}\n" for number in range(10_000))


@pytest.mark.parametrize("library", SCRIPTS)
def test_a_library_reads_and_writes_gs_urls_which_appear_when_main_has_returned(place, library):
    script = f"""
OUT = 'gs://{PRODUCT}/out'
BIG = 'abcdefghijk' * 1_200_000
def main(IN):{SCRIPTS[library]}
        PACKED = IN.replace("in.csv", "packed/1.csv")
        assert {{{COUNTS[library]}}} == {{10_000}}
        assert not os.path.exists({str(place.store.root / PRODUCT / "out")!r})
import os
"""
    place.deploy(script, include=["in.csv"], memory_size=2, max_attempts=1)
    place.put("a/more.csv", "a,b\n3,z\n")
    for number in (1, 2):
        place.put(f"a/packed/{number}.csv", gzip.compress(ROWS.encode()), contentEncoding="gzip")
    state, error, outputs = place.process(place.put("a/in.csv", "a,b\n1,x\n2,y\n"))
    assert (state, error, place.alerts(), place.left_in_work_area()) == ("done", None, [], [])
    assert outputs
    published = [name for name in place.products() if not name.endswith("/")]
    assert [url for url, _ in outputs] == [f"gs://{PRODUCT}/{name}" for name in published]
