"""What real scripts can and cannot do to the product bucket. Each file holds the code that it runs."""

import asyncio
import gzip
import hashlib
import io
import random
import zipfile
from base64 import b64decode
from textwrap import dedent

import pytest
import requests

from inndata.contract import limits
from inndata.contract.access import Grant, processor_grants
from inndata.contract.errors import DataError
from inndata.data.outputs.checking import check_names
from inndata.gateway.uploads import Pieces
from inndata.publishing.work_area import WorkArea, size_of
from inndata.storage.folder_store import FolderStore
from tests.gateway.conftest import BeforeAServer
from tests.support.cloud import PRODUCT, SOURCE, Cloud
from tests.support.identity import identity_numbers

NUMBERS = identity_numbers(random.Random(1), 20)
SCRIPT = f"""
import io, os, time
import gcsfs, pandas as pd, pyarrow as pa, pyarrow.parquet as pq
from inndata import product_path, to_inndata

fs, KEPT = gcsfs.GCSFileSystem(), {{}}
TABLE = pd.DataFrame({{"a": [1, 2]}})
PEOPLE = pd.DataFrame({{"fnr": {NUMBERS}, "ektefelle": {NUMBERS[::-1]}, "n": 1}})

def main(IN):
    scope = globals() | {{"IN": IN, "OUT": product_path(IN)}}
    exec(compile(fs.cat_file(IN), __file__, "exec"), scope)
    return scope.get("result")
"""


class Scripts(BeforeAServer):
    def run(self, code, name=None):
        self.name = name or f"a/{random.getrandbits(40):x}"
        return self.process(self.put(self.name, dedent(code)))


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("cloud")) as cloud:
        scripts = Scripts(cloud)
        config = {"max_attempts": 1, "timeout_seconds": 30, "allow_identity_numbers": ["ektefelle"]}
        cloud.deploy(SCRIPT, memory_size=1, **config)
        grants = [*processor_grants(cloud.settings), Grant("storage.objectUser", "delt")]
        scripts.instance = cloud.start(grants=grants)
        yield scripts


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("raise ValueError('no')", "ValueError"),
        ("os.kill(os.getpid(), 9)", "SIGKILL"),
        ("pd.DataFrame({'a': [1, 'x']}).to_parquet(OUT + '.parquet')", "Arrow"),
        ("KEPT[1] = pd.ExcelWriter(OUT + '.xlsx')", "still open for writing"),
        ("KEPT[1] = pq.ParquetWriter(OUT + '.parquet', pa.schema({'a': 'int8'}))", "still open for writing"),
        ("fs.pipe(OUT + '.parquet', b'PAR1 and no more')", "empty or cut short"),
        ("import threading; threading.Thread(target=lambda: 1 / 0).start()", "ZeroDivisionError"),
        ("for _ in 'ab': TABLE.to_csv(OUT + '.csv', mode='a')", "appends to gs://"),
        (
            "fs.pipe(OUT, b'x'); import warnings; warnings.simplefilter('ignore'); fs.open(OUT, 'a')",
            "appends",
        ),
        ("PEOPLE.set_index('fnr')[['n']].T.to_csv(OUT + '.csv')", "before they become column names"),
        ("async def work(): pass\nresult = work()", "returned a coroutine"),
        ("result = (n for n in [1])", "returned a generator"),
        ("if pid := os.fork(): os.waitpid(pid, 0)", "forked returned from main"),
    ],
)
def test_an_attempt_that_fails_changes_nothing(scripts, ending, cause):
    assert scripts.run("TABLE.to_parquet(OUT + '.parquet'); fs.pipe(OUT + '.old', b'old')")[0] == "done"
    before = scripts.products()
    changes = "fs.rm(OUT + '.old'); fs.pipe(OUT + '.big', b'x' * 3_000_000); fs.pipe(OUT + '.parquet', b'')\n"
    state, error, outputs = scripts.run(changes + ending, scripts.name)
    assert (state, outputs, scripts.products(), scripts.left_in_work_area()) == ("failed", [], before, [])
    assert cause in error


def test_a_script_that_logs_a_caught_error_fails_only_if_it_wrote_nothing(scripts):
    code = "import logging\ntry: fs.pipe(OUT, b'x' * (1 // %d)); 1 / 0\nexcept: logging.error('no')"
    assert scripts.run(code % 1)[0] == "done"
    before = scripts.products()
    state, error, _ = scripts.run(code % 0, scripts.name)
    assert (state, scripts.products()) == ("failed", before)
    assert "log a warning instead" in error


def test_a_writer_in_a_dict_a_thread_and_a_pool_all_finish(scripts):
    state, error, _ = scripts.run("""
        import threading, concurrent.futures
        KEPT["text"] = fs.open(OUT + ".1", "w"); KEPT["text"].write("whole")
        threading.Timer(0.2, fs.pipe, [OUT + ".2", b"whole"]).start()
        KEPT["pool"] = concurrent.futures.ThreadPoolExecutor()
        KEPT["pool"].submit(lambda: (time.sleep(0.2), fs.pipe(OUT + ".3", b"whole")))
        """)
    assert (state, error) == ("done", None)
    assert [scripts.products()[f"{scripts.name}.{number}"] for number in "123"] == [b"whole"] * 3


def test_a_script_sees_its_own_writes_and_deletes(scripts):
    scripts.run("for name in ('old/1', 'old/2', 'kept/1', 'gone'): fs.pipe(f'{OUT}/{name}', b'old')")
    code = """
        fs.rm(OUT + "/old", recursive=True); fs.mv(OUT + "/gone", OUT + "/moved")
        fs.pipe(OUT + "/new/1", b"new")
        fs.pipe(OUT + "/gone", b"again"); fs.pipe(OUT + "/never", b"x"); fs.rm(OUT + "/never")
        fs.invalidate_cache()
        assert [name.rpartition("/")[2] for name in sorted(fs.ls(OUT))] == ["gone", "kept", "moved", "new"]
        assert not fs.exists(OUT + "/old/1") and fs.cat(OUT + "/moved") == b"old"
        """
    assert scripts.run(code, scripts.name)[:2] == ("done", None)
    mine = {name.partition(scripts.name)[2]: content for name, content in scripts.products().items()}
    mine.pop("", None)
    assert mine == {"/gone": b"again", "/kept/1": b"old", "/moved": b"old", "/new/1": b"new"}


@pytest.mark.parametrize(
    "write",
    [
        "PEOPLE.to_parquet(OUT)",
        "PEOPLE.astype({'fnr': int}).to_parquet(OUT + '.d', partition_cols=['n'])",
        "PEOPLE[['fnr', 'n']].to_parquet(OUT + '.d', partition_cols=['fnr'])",
        "pd.DataFrame({'x': ['none'] * 200_000 + list(PEOPLE.fnr)}).to_parquet(OUT)",
        "t = TABLE.copy(); t.attrs['seen'] = list(PEOPLE.fnr); t.to_parquet(OUT)",
        "PEOPLE.to_csv(OUT + '.csv')",
        "PEOPLE.to_csv(OUT + '.csv', sep=';', encoding='utf-16')",
        "PEOPLE[:1].to_csv(OUT + '.csv', header=False)",
        "PEOPLE.to_csv(OUT + '.tsv.gz', sep='\\t')",
        "PEOPLE.to_json(OUT + '.json')",
        "PEOPLE.to_json(OUT + '.jsonl', orient='records', lines=True)",
        "PEOPLE.to_xml(OUT + '.xml')",
        "PEOPLE.to_excel(OUT + '.xlsx')",
        "PEOPLE.to_csv(OUT + '.zip')",
        "fs.pipe(OUT + '.csv', b'title\\na,b\\n' + PEOPLE.to_csv().encode())",
        "fs.pipe(OUT + '.csv', gzip.compress(PEOPLE.to_csv().encode()), "
        "fixed_key_metadata={'content_encoding': 'gzip'})",
        "fs.pipe(OUT, b'filler\\n' * 500_000 + PEOPLE.to_csv().encode())",
        "to_inndata(PEOPLE, allow_identity_numbers=True, out=OUT); "
        "pq.write_table(pq.read_table(OUT), OUT + '2')",
    ],
)
def test_identity_numbers_are_refused_whatever_wrote_them(scripts, write):
    before = scripts.products()
    state, error, _ = scripts.run(f"import gzip; {write}")
    assert (state, scripts.products()) == ("failed", before)
    assert "identity numbers" in error
    assert not any(number in error for number in NUMBERS)


def test_allowed_outputs_are_published_with_their_rows_and_lineage(scripts):
    state, error, outputs = scripts.run("""
        spouses = PEOPLE[["ektefelle", "n"]]
        spouses.to_parquet(OUT + ".1.parquet"); spouses.to_csv(OUT + ".2.csv", sep=";")
        spouses.to_json(OUT + ".3.jsonl", orient="records", lines=True); spouses.to_xml(OUT + ".4.xml")
        to_inndata(spouses, out=OUT + ".5.parquet")
        to_inndata(PEOPLE, allow_identity_numbers=["fnr"], out=OUT + ".6.parquet")
        pd.DataFrame({"text": ["two\\nlines"]}).to_csv(OUT + ".7.csv")
        """)
    assert (state, error) == ("done", None)
    assert [rows for _, rows in outputs] == [20, 20, 20, None, 20, 20, 1]
    assert outputs[0].url == f"gs://{PRODUCT}/{scripts.name}.1.parquet"
    lineage = {
        "inndata-source": "a",
        "inndata-input": f"gs://{SOURCE}/{scripts.name}",
        "inndata-generation": str(scripts.store.stat(SOURCE, scripts.name).generation),
        "inndata-commit": "c0ffee",
    }
    for output in scripts.store.list(PRODUCT, scripts.name):
        assert output.metadata.keys() - lineage.keys() == {
            "inndata-arrived",
            "inndata-owner",
            "inndata-attempt",
        }
        assert output.metadata.items() >= lineage.items()


@pytest.mark.parametrize(
    ("code", "lost"),
    [
        ("TABLE.to_csv('out.csv')", "a .csv file"),
        ("TABLE.to_parquet('out', partition_cols=['a'])", "a .parquet file"),
        ("TABLE.to_csv('out.csv'); fs.put('out.csv', OUT + '.csv')", None),
        ("TABLE.to_csv('out.csv'); fs.pipe('delt/sent.csv', b'a'); fs.rm('delt/sent.csv')", None),
        ("import tempfile; TABLE.to_csv(tempfile.mkdtemp() + '/out.csv'); open('run.log', 'w')", None),
    ],
)
def test_a_script_whose_only_table_stays_in_its_working_folder_fails(scripts, code, lost):
    state, error, _ = scripts.run(code)
    assert state == ("failed" if lost else "done")
    assert not lost or (f"left {lost} in its working folder" in error and "product_path" in error)


def test_a_url_that_was_taken_for_a_path_fails_though_other_outputs_were_written(scripts):
    state, error, _ = scripts.run("""
        from pathlib import Path
        Path(OUT).parent.mkdir(parents=True)
        TABLE.to_csv(Path(OUT))
        fs.touch(OUT + ".ok")
        """)
    assert state == "failed" and "took a gs:// URL for a local path" in error


def test_gcsfs_lists_and_reads_what_another_library_wrote_after_its_last_listing(scripts):
    state, error, _ = scripts.run("""
        TABLE.head(0).to_parquet(OUT + "/1.parquet")
        assert len(fs.ls(OUT)) == 1
        TABLE.to_parquet(OUT + "/1.parquet")
        TABLE.to_parquet(OUT + "/2.parquet")
        assert pd.read_parquet(fs.open(OUT + "/1.parquet")).equals(TABLE)
        assert len(fs.ls(OUT)) == 2
        """)
    assert (state, error) == ("done", None)


def test_pandas_readers_work_under_any_name_and_with_a_packing_that_needs_to_seek(scripts):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "a\n1\n2\n")
    scripts.put("a/zipped.csv", packed.getvalue())
    state, error, _ = scripts.run(f"""
        import pickle
        read = pickle.loads(pickle.dumps(pd.io.parsers.read_csv))
        assert read("gs://{SOURCE}/a/zipped.csv", compression="zip").equals(TABLE)
        """)
    assert (state, error) == ("done", None)


def test_pandas_writes_a_large_table_whole_or_not_at_all(scripts):
    table = "pd.DataFrame({'a': [f'row {n}' for n in range(300_000)]})"
    scripts.put("a/large.csv", "a\n" + "".join(f"row {n}\n" for n in range(300_000)))
    state, error, outputs = scripts.run(f"""
        table = pd.read_csv("gs://{SOURCE}/a/large.csv")
        table.to_parquet(OUT, compression=None)
        assert pd.read_parquet(OUT).equals({table})
        """)
    assert (state, error, outputs) == ("done", None, [(f"gs://{PRODUCT}/{scripts.name}", 300_000)])
    assert "see product_path" in scripts.run(f"{table}.to_parquet(IN + '.parquet', compression=None)")[1]
    assert "FileNotFoundError" in scripts.run("pd.read_csv(IN + '.csv')")[1]


def test_a_download_that_breaks_off_is_no_short_file(scripts, monkeypatch):
    def breaking(bucket, found, start, stop):
        yield b"a\n1\n"
        raise OSError

    scripts.put("a/broken.csv", "a\n1\n2\n")
    with scripts.cloud.admit() as session:
        monkeypatch.setattr(session.buckets, "chunks", breaking)
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            requests.get(f"{session.url}/{SOURCE}/a/broken.csv", timeout=10)


def test_a_refused_request_gives_its_remedy_and_no_traceback(scripts):
    _, error, _ = scripts.run(f"pd.read_csv('gs://{SOURCE}/b/codes.csv')")
    assert "Add the folder to read_prefixes in config.yaml. (process_source_data.py, line" in error
    assert "read_prefixes" in scripts.run(f"pq.read_table('gs://{SOURCE}/b/codes.parquet')")[1]
    assert "see product_path" in scripts.run("TABLE.to_csv(IN + '.csv')")[1]
    assert "Traceback" not in next(alert for alert in scripts.alerts() if "codes.csv" in alert)


def test_a_refused_look_up_of_a_bucket_gives_its_remedy(scripts):
    for call, what in ((f"get_bucket('{SOURCE}')", "look up the bucket"), ("list_buckets()", "list buckets")):
        _, error, _ = scripts.run(f"from google.cloud import storage; list(storage.Client().{call})")
        assert error.startswith(f"Forbidden: a source may not {what}")
        assert "Write `client.bucket(name)`" in error
    assert not any("Traceback" in alert for alert in scripts.alerts() if "may not l" in alert)


def test_requests_about_another_bucket_are_passed_on_at_once(scripts):
    _, error, _ = scripts.run("""
        from google.cloud import storage
        with fs.open("delt/big", "wb") as stream:
            stream.write(b"x" * 6_000_000)
        TABLE.to_parquet("gs://delt/t.parquet")
        assert pd.read_parquet("gs://delt/t.parquet").equals(TABLE)
        assert storage.Client().bucket("delt").get_blob("big").download_as_bytes() == b"x" * 6_000_000
        fs.copy("delt/big", OUT); fs.copy(OUT, "delt/copy")
        raise ValueError("the end")
        """)
    assert "the end" in error
    assert [item.name for item in scripts.store.list("delt", "")] == ["big", "copy", "t.parquet"]
    assert scripts.name not in scripts.products()


FIRST_EXAMPLE = """
import pandas as pd
from inndata import product_path

def main(source_file):
    pd.read_csv(source_file, dtype=str).to_parquet(product_path(source_file, ".parquet"))
"""
WITH_POLARS = """
import polars as pl
from inndata import product_path

def main(source_file):
    pl.read_csv(source_file).write_parquet(product_path(source_file, ".parquet"))
"""
WITH_TO_INNDATA = """
from inndata import product_path, to_inndata

def main(source_file):
    to_inndata(source_file, out=product_path(source_file, ".parquet"))
"""


@pytest.mark.parametrize(
    "script", [FIRST_EXAMPLE, WITH_POLARS, WITH_TO_INNDATA], ids=["pandas", "polars", "ours"]
)
def test_a_name_with_url_syntax_gives_the_right_object_or_a_failure(service, script):
    service.deploy(script, max_attempts=1)
    for decoy in ("b", "100%.csv", "a1.csv", "q", "q1x.csv"):
        service.put(f"a/{decoy}", "x,y\nwrong,1\nwrong,2\n")
    for stem in ("b#2", "100%25", "a[1]", "q?x", "50% b"):
        before = set(service.products())
        state, error, outputs = service.process(service.put(f"a/{stem}.csv", "x,y\nright,1\n"))
        if state == "done" or script == WITH_TO_INNDATA:
            assert outputs == [(f"gs://{PRODUCT}/a/{stem}.parquet", 1)], error
        else:
            assert set(service.products()) == before
            assert "use to_inndata" in error


OVERWRITTEN = """
import gcsfs, pathlib
from inndata import product_path

def main(source_file):
    fs = gcsfs.GCSFileSystem()
    with fs.open(source_file, block_size=1000, cache_type="none") as stream:
        start = stream.read(5000)
        if start.startswith(b"1"):
            pathlib.Path({path!r}).write_bytes(b"2" * 10_000)
        fs.pipe(product_path(source_file), start + stream.read())
"""


def test_an_input_that_is_overwritten_while_it_is_read_gives_a_product_of_one_generation(place):
    place.deploy(OVERWRITTEN.format(path=str(place.store.root / SOURCE / "a/x")))
    state, _, _ = place.process(place.put("a/x", b"1" * 10_000))
    if isinstance(place, BeforeAServer):  # `run` goes on to the new generation by itself
        assert (state, place.products()) == ("superseded", {})
        state, _, _ = place.process(place.store.stat(SOURCE, "a/x"))
    assert (state, place.products()) == ("done", {"a/x": b"2" * 10_000})


ROWS = "".join(f"{number},{number * 7919 % 10007}\n" for number in range(10_000))


@pytest.mark.parametrize(("name", "layers"), [("x.csv", 1), ("x.csv.gz", 1), ("x.csv.gz", 2)])
def test_a_notebook_reads_a_gzip_encoded_object_whole(cloud, tmp_path, name, layers):
    content = f"a,b\n{ROWS}".encode()
    for _ in range(layers):
        content = gzip.compress(content)
    cloud.store.insert(SOURCE, f"a/{name}", content, {"contentEncoding": "gzip"})
    code = f"""
        import pyarrow.parquet as pq
        from inndata import to_inndata
        print(pq.read_metadata(to_inndata("gs://{SOURCE}/a/{name}", out={str(tmp_path / "out")!r})).num_rows)
        """
    assert cloud.python(code) == "10000\n"


def test_an_import_reads_a_gzip_encoded_object_whole(repo):
    repo.write("automation/file-import/obr-prod/tall/config.yaml", "max_instances: 1\n")
    store = FolderStore(repo / "buckets")
    packed = gzip.compress(f"a,b\n{ROWS}".encode())
    store.insert("ssb-obr-import-tall-prod", "x.csv", packed, {"contentEncoding": "gzip"})
    store.close()
    assert "10,000 rows" in repo.local("run").stdout


def test_a_damaged_gzip_encoded_object_is_refused(scripts):
    file = scripts.put("a/damaged", gzip.compress(ROWS.encode())[:-100], contentEncoding="gzip")
    state, error, _ = scripts.process(file)
    assert state == "failed"
    assert "Ask the supplier" in error


def test_a_create_only_output_that_loses_a_race_runs_again_at_no_cost(scripts):
    state, _, outputs = scripts.run(f"""
        import pathlib
        import gcsfs
        taken = pathlib.Path({str(scripts.store.root)!r}, OUT[5:] + "_v1")
        version = 2 if taken.exists() else 1
        with gcsfs.GCSFileSystem().open(f"{{OUT}}_v{{version}}", "xb") as stream:
            stream.write(b"ours")
        taken.parent.mkdir(parents=True, exist_ok=True); taken.write_text("theirs")
        """)
    assert (state, outputs) == ("done", [(f"gs://{PRODUCT}/{scripts.name}_v2", None)])
    assert scripts.products()[f"{scripts.name}_v1"] == b"theirs"
    assert scripts.cloud.steps(scripts.name)[-1].attempts == 1


def test_an_output_may_keep_the_identity_number_in_its_input_s_name():
    check_names([f"a/{NUMBERS[0]}.parquet"], f"gs://{SOURCE}/a/{NUMBERS[0]}.xml", False)
    with pytest.raises(DataError, match="names hold national identity numbers"):
        check_names([f"a/{NUMBERS[1]}.parquet"], f"gs://{SOURCE}/a/{NUMBERS[0]}.xml", False)


def test_outputs_that_are_named_after_persons_are_refused(service):
    service.deploy(SCRIPT, max_attempts=1)
    file = service.put("a/x", "TABLE.to_csv(f'{OUT}/person_{PEOPLE.fnr[0]}.csv')")
    assert "names hold national identity numbers" in service.process(file)[1]
    assert service.products() == {}


def test_small_requests_are_gathered_into_large_pieces_in_bounded_memory(tmp_path):
    store = FolderStore(tmp_path)
    work, chance = WorkArea(store, "work"), random.Random(1)
    sent = [chance.randbytes(limits.MIB // 4) for _ in range(40)]

    async def body(chunk):
        yield chunk

    async def upload(count):
        uploads = [Pieces(work, asyncio.Semaphore()) for _ in range(count)]
        for number, chunk in enumerate(sent):
            await uploads[number % count].append(body(chunk))
        return uploads

    (one,) = asyncio.run(upload(1))
    assert [size_of(piece) for piece in one.contents()] == [4 * limits.MIB, 4 * limits.MIB, 2 * limits.MIB]
    assert b"".join(work.chunks(work.join(one.contents()), 0, one.size)) == b"".join(sent)
    work.empty()
    asyncio.run(upload(40))
    with work.background_turn:
        pass
    assert sum(item.size for item in store.list("work", "")) == one.size - limits.PIECE_BYTES
    store.close()


def test_a_piece_that_could_not_be_stored_in_the_background_is_not_lost(tmp_path):
    class FailingTwice(FolderStore):
        failures = 2

        def insert(self, *arguments):
            self.failures -= 1
            if self.failures >= 0:
                raise OSError("busy")
            return super().insert(*arguments)

    store, sent = FailingTwice(tmp_path), random.Random(1).randbytes(limits.PIECE_BYTES)
    work = WorkArea(store, "work")
    pieces = Pieces(work, asyncio.Semaphore())

    async def send():
        async def body():
            yield sent

        await pieces.append(body())

    asyncio.run(send())
    with pytest.raises(OSError, match="busy"):
        asyncio.run(send())
    assert pieces.size == len(sent)  # so the client sends the second piece again
    asyncio.run(send())
    assert b"".join(work.chunks(work.join(pieces.contents()), 0, pieces.size)) == sent * 2
    assert b64decode(pieces.checksums()["md5Hash"]) == hashlib.md5(sent * 2).digest()
    store.close()
