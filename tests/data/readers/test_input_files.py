"""Zips, the option `format`, and downloads that fail."""

import gzip
import io
import random
import zipfile
from types import SimpleNamespace

import fastavro
import pandas as pd
import pyarrow.parquet as pq
import pyreadstat
import pytest

from inndata import to_inndata
from inndata.config.reading import FORMATS
from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.files import access as files
from inndata.data.files.parquet import stored
from tests.support.raw_tables import read_columns, read_with_source
from tests.support.workbooks import as_xls

COLUMNS = {"sted": ["Bodø", "Oslo"], "andel": [0.5, 1.25]}
CSV = "sted,andel\nBodø,0.5\nOslo,1.25\n"


def write_avro(frame, path):
    fields = [{"name": "sted", "type": "string"}, {"name": "andel", "type": "double"}]
    with open(path, "wb") as file:
        fastavro.writer(file, {"type": "record", "name": "r", "fields": fields}, frame.to_dict("records"))


# By the value of `format`: the usual ending, and how to write it.
WRITERS = {
    "csv": ("csv", lambda frame, path: frame.to_csv(path, index=False)),
    "json": ("json", lambda frame, path: frame.to_json(path, orient="records")),
    "jsonl": ("jsonl", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
    "xml": ("xml", lambda frame, path: frame.to_xml(path, index=False)),
    "xlsx": ("xlsx", lambda frame, path: frame.to_excel(path, index=False)),
    "parquet": ("parquet", pd.DataFrame.to_parquet),
    "orc": ("orc", pd.DataFrame.to_orc),
    "avro": ("avro", write_avro),
    "sas": ("xpt", pyreadstat.write_xport),
    "spss": ("sav", pyreadstat.write_sav),
    "stata": ("dta", pyreadstat.write_dta),
}


def saved(folder, kind):
    ending, write = WRITERS[kind]
    write(pd.DataFrame(COLUMNS), path := folder / f"a.{ending}")
    return path


def zipped(folder, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder / "levering.ZIP", "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return folder / "levering.ZIP"


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_is_read_in_a_zip_with_gzip_and_with_no_telling_name(tmp_path, kind):
    path = saved(tmp_path, kind)
    content = path.read_bytes()
    assert read_columns(zipped(tmp_path, {path.name: content})) == COLUMNS
    assert read_columns(zipped(tmp_path, {"UTTREKK": content}), format=kind) == COLUMNS
    (tmp_path / f"{path.name}.gz").write_bytes(gzip.compress(content))
    assert read_columns(tmp_path / f"{path.name}.gz") == COLUMNS
    path = path.rename(tmp_path / "uttrekk.20260131")
    assert read_columns(path, format=kind) == COLUMNS
    with pytest.raises(DataError, match=r"does not tell its format.*`format`"):
        read_columns(path)


def test_what_a_system_or_a_supplier_adds_to_a_zip_is_ignored(tmp_path):
    extras = ["ut/", "__MACOSX/ut/._lønn.csv", "ut/.DS_Store", "Thumbs.db", "Beskrivelse.PDF"]
    table, raw = read_with_source(zipped(tmp_path, {**dict.fromkeys(extras, ""), "ut/lønn.csv": CSV}))
    assert (table.to_pydict(), raw.file.member) == (COLUMNS, "ut/lønn.csv")


@pytest.mark.parametrize("member", ["ut/lønn [1].csv", "LØNN*.csv", "ut/l*"])
def test_member_chooses_by_name_or_pattern(tmp_path, member):
    assert (
        read_columns(zipped(tmp_path, {"ut/lønn [1].csv": CSV, "b.csv": "x\n1\n"}), member=member) == COLUMNS
    )


@pytest.mark.parametrize("encoding", ["utf-8", "cp850"])
def test_a_name_is_understood_though_the_zip_does_not_state_its_encoding(tmp_path, encoding):
    name = "lønn.csv".encode(encoding)
    placeholder = "q" * len(name)
    path = zipped(tmp_path, {placeholder: CSV, "b.csv": "x\n1\n"})
    path.write_bytes(path.read_bytes().replace(placeholder.encode(), name))
    assert read_columns(path, member="lønn.csv") == COLUMNS


@pytest.mark.parametrize(
    ("members", "options", "message"),
    [
        ({}, {}, "a zip with no files"),
        ({"a.pdf": ""}, {}, "holds no data files"),
        ({"a.dat": CSV, "les meg.txt": "Hei"}, {}, r"holds 2 data files.*`member`.*a\.dat, les meg\.txt"),
        ({"a.csv": CSV}, {"member": "b*"}, "holds no files that match"),
        ({"a.zip": ""}, {}, "holds another packed file"),
        ({"a.csv": ""}, {}, r"levering\.ZIP \(a\.csv\) is empty"),
        ({"a.csv": "0" * 2_000_000}, {}, "over 250 times its packed size"),
    ],
    ids=range(7),
)
def test_a_zip_with_no_one_readable_file_is_refused(tmp_path, monkeypatch, members, options, message):
    monkeypatch.setattr(limits, "ZIP_RATIO_FROM_BYTES", limits.MIB)
    with pytest.raises(DataError, match=message):
        read_columns(zipped(tmp_path, members), **options)


@pytest.mark.parametrize(("offset", "value", "message"), [(8, 1, "password"), (10, 9, "Deflate64")])
def test_a_locked_zip_or_an_unknown_method_is_refused(tmp_path, offset, value, message):
    path = zipped(tmp_path, {"a.csv": CSV})
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\x01\x02") + offset] = value
    path.write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_columns(path)


def test_a_processor_does_not_list_the_names_in_a_zip(tmp_path, monkeypatch):
    monkeypatch.setenv("INNDATA_SOURCE", "skatt")
    with pytest.raises(DataError, match=r"It has: \*\.csv\.$"):
        read_columns(zipped(tmp_path, {"Kari.csv": CSV, "Ola.csv": CSV}))


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_damaged_byte_in_a_zip_never_changes_the_result(tmp_path, method):
    path, chance = zipped(tmp_path, {"a.csv": CSV}, method), random.Random(method)
    original = path.read_bytes()
    for place in range(len(original)):
        damaged = bytearray(original)
        damaged[place] ^= 1 << chance.randrange(8)
        path.write_bytes(damaged)
        try:
            result = read_columns(path)
        except DataError:
            continue
        assert result == COLUMNS


def test_a_packed_file_that_must_be_held_whole_follows_memory_size(tmp_path, monkeypatch):
    path = zipped(tmp_path, {"a.parquet": saved(tmp_path, "parquet").read_bytes()})
    monkeypatch.setattr(limits, "LEAST_ALLOWANCE_BYTES", 100)
    monkeypatch.setenv("INNDATA_MEMORY_SIZE", "0.25")
    with pytest.raises(DataError, match=r"unpacked whole.*Raise memory_size"):
        read_columns(path)
    monkeypatch.setenv("INNDATA_MEMORY_SIZE", "1")
    assert read_columns(path) == COLUMNS


def test_a_fixed_width_file_is_read_from_a_zip(tmp_path):
    (tmp_path / "a.sas").write_text("data a; infile x; input sted $ 1-4 antall 5-6; run;")
    path = zipped(tmp_path, {"a.dat": "Oslo12\n", "b.dat": "Ski  3\n"})
    result = to_inndata(path, layout=tmp_path / "a.sas", member="b.dat")
    assert pq.read_table(result).to_pydict() == {"sted": ["Ski"], "antall": [3]}
    assert stored(result)[1]["member"] == "b.dat"


class FailingDownload(io.BytesIO):
    def __init__(self, content, good_reads, error):
        self.details = {}
        super().__init__(content)
        self.good_reads, self.error = good_reads, error

    def read(self, size=-1):
        self.good_reads -= 1
        if self.good_reads == -1:
            raise self.error
        return super().read(size)


@pytest.mark.parametrize("error", [ConnectionResetError(), OSError("Forbidden"), EOFError()], ids=repr)
@pytest.mark.parametrize("kind", [*FORMATS, "zip", "xls"])
def test_a_dropped_connection_is_never_taken_for_a_damaged_file(tmp_path, monkeypatch, kind, error):
    if kind == "xls":
        as_xls(path := tmp_path / "a.xls", {"Ark": [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]})
    else:
        path = zipped(tmp_path, {"a.csv": CSV}) if kind == "zip" else saved(tmp_path, kind)
    for good_reads in range(2):

        def download(*arguments, good_reads=good_reads, **options):
            return FailingDownload(path.read_bytes(), good_reads, error)

        monkeypatch.setattr(files, "_BUFFER_BYTES", 16)
        monkeypatch.setattr(files, "_gcs", lambda download=download: SimpleNamespace(open=download))
        with pytest.raises(type(error)) as raised:
            read_columns(f"gs://kilde/{path.name}")
        assert raised.value is error
