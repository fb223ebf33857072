"""Every call, on SQLite with its data in a folder, and on PostgreSQL with its data in the loopback bucket."""

import math
import re
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import fsspec
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inndata import ParquEdit
from inndata.contract.errors import NewerFormatError
from inndata.data.parquedit import DuplicateKeyError, ParqueditError, StaleEditError, limits
from tests.data.parquedit.calls import column, local_only, refused, waiting

pytestmark = pytest.mark.xdist_group("parquedit")

WHY = ("REVIEW", "Ola's kontroll")


def parquet(place, name, table):
    path = f"{place.data}/sources/{name}.parquet"
    with fsspec.open(path, "wb", **({} if place.kind == "gcs" else {"auto_mkdir": True})) as file:
        pq.write_table(table, file)
    return path


def test_an_edit_by_a_numpy_rowid_is_logged_with_who_what_and_why(con, t, monkeypatch):
    monkeypatch.setenv("DAPLA_USER", "abc@example.org")
    before = con.get_edits(t)
    rowid = con.view(table_name=t, where="id = 'B'")["rowid"].iloc[0]
    assert isinstance(rowid, np.integer)
    con.edit(
        table_name=t,
        rowid=rowid,
        changes={"n": np.int64(20)},
        change_event_reason="OWNER",
        change_comment="æ'",
    )
    assert column(con, t) == [1, 20, 3]
    after = con.get_edits(table_name=t)
    assert before.empty
    assert before.dtypes.equals(after.dtypes)
    (entry,) = after.to_dict("records")
    wanted = {"table_name": t, "rowid": 1, "user_defined_id": {"id": "B"}, "product_name": "produkt"}
    wanted |= {"old_values": {"n": 2}, "new_values": {"n": 20}, "change_type": "UPDATE"}
    wanted |= {"changed_by": "abc@example.org", "change_event_reason": "OWNER", "change_comment": "æ'"}
    assert {key: entry[key] for key in wanted} == wanted
    assert abs(entry["snapshot_time"] - datetime.now(UTC)) < timedelta(minutes=5)
    assert t in con.get_edits()["table_name"].tolist()


def test_every_kind_of_source_is_matched_by_name(con, place, name):
    first = parquet(place, name, pa.table({"id": ["A"], "n": [1], "order": ["x"]}))
    con.create_table(name, first, product_name="Ola's produkt", user_defined_id=["id"])
    assert con.count(name) == 0
    con.insert_data(name, first)
    con.insert_data(name, parquet(place, f"{name}_2", pa.table({"order": ["y"], "n": [2], "id": ["B"]})))
    con.insert_data(name, pl.DataFrame({"n": pl.Series([3], dtype=pl.Int8), "id": ["C"]}))
    con.insert_data(name, pa.table({"id": pa.array(["D"]).dictionary_encode(), "n": [4.0], "order": [None]}))
    con.insert_data(name, pd.DataFrame({"id": ["E"], "n": [np.nan], "order": "z"}).set_index("id"))
    con.edit(name, 0, {"order": "'); DROP TABLE x; --"}, *WHY)
    assert con.view(name, columns=["n", "order"], order_by="id", output_format="pyarrow").to_pydict() == {
        "rowid": [0, 1, 2, 3, 4],
        "n": [1, 2, 3, 4, None],
        "order": ["'); DROP TABLE x; --", "y", None, None, "z"],
    }
    assert con.get_edits(name)["product_name"].tolist() == ["Ola's produkt"]


def test_a_wildcard_takes_files_with_different_columns(con, place, name):
    for number in range(8):  # enough for DuckDB to open them on several threads
        parquet(place, f"{name}/{number}", pa.table({"id": [number], f"c{number % 2}": [1]}))
    con.create_table(name, f"{place.data}/sources/{name}/*.parquet", "p", ["id"], fill=True)
    assert (con.count(name, "c0 = 1"), con.count(name, "c1 = 1")) == (4, 4)


@local_only
def test_a_column_of_nothing_but_none_takes_text(con, place, name, units):
    source = units.assign(note=None)
    for table, rows in ((name, source), (f"{name}_file", parquet(place, name, pa.table(source)))):
        con.create_table(table, rows, "p", ["id"], fill=True)
        con.edit(table, 0, {"note": "Ringt"}, *WHY)
        assert con.count(table, "note = 'Ringt'") == 1


def test_a_json_schema_gives_types_and_required_columns(con, name):
    properties = {
        "id": {"type": "string"},
        "n": {"type": ["integer", "null"]},
        "day": {"type": "string", "format": "date"},
        "tags": {"type": "array", "items": {"type": "number"}},
        "home": {"type": "object", "properties": {"post nr": {"type": "string"}}},
        "more": {"type": "object"},
    }
    con.create_table(name, {"properties": properties, "required": ["n"]}, "p", unique_key="id")
    row = {
        "id": "A",
        "n": 1,
        "day": "2026-01-31",
        "tags": [1],
        "home": {"post nr": "0301"},
        "more": '{"a": 1}',
    }
    con.insert_data(name, pd.DataFrame([row]))
    refused("NOT NULL.*Give that column a value", con.edit, name, 0, {"n": None}, *WHY)
    refused("does not fit", con.edit, name, 0, {"more": "{"}, *WHY)
    con.edit(name, 0, {"more": "[1, 2]"}, *WHY)
    assert con.view(name, output_format="polars").to_dicts() == [
        row | {"rowid": 0, "day": date(2026, 1, 31), "more": "[1, 2]"}
    ]


def test_views_filter_sort_and_page(con, t):
    for kind in ("pandas", "polars", "pyarrow"):
        assert list(np.asarray(con.view(t, limit=2, output_format=kind)["id"])) == ["A", "B"]
    con.edit(t, 0, {"n": 9}, *WHY)
    assert con.view(t, where="n > 2 AND status <> ';' -- why", order_by="n DESC -- how")["id"].tolist() == [
        "A",
        "C",
    ]
    assert [con.view(t, limit=2, offset=at)["id"].tolist() for at in (0, 2)] == [["A", "B"], ["C"]]
    assert con.view(t, order_by="status", offset=1, columns=["ID"]).to_dict("list") == {
        "rowid": [1, 2],
        "id": ["B", "C"],
    }
    assert (con.count(t), con.count(t, f"n = (SELECT max(n) FROM {t})")) == (3, 1)
    con.delete_row(t, "id = 'A'", *WHY)
    assert con.view(t, limit=2)["id"].tolist() == ["B", "C"]
    assert (con.exists(t), con.exists("none"), t in con.list_tables()) == (True, False, True)
    raw = con._get_connection().raw
    assert isinstance(raw, duckdb.DuckDBPyConnection)
    assert raw.execute(f"FROM {t} ORDER BY id").fetchall() == [("B", 2, "NY"), ("C", 3, "NY")]


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # in DuckDB's own conversion
@local_only
def test_a_pandas_view_has_duckdbs_own_types_and_can_be_changed(con, name):
    values = {"text": "å", "n": 2**60 + 1, "real": 0.1, "flag": True, "money": Decimal("1.25")}
    values |= {"day": date(2026, 1, 31), "nano": pd.Timestamp(1), "zoned": datetime(2026, 1, 1, tzinfo=UTC)}
    source = pd.DataFrame({"id": [1, 2]} | {key: pd.array([value, None]) for key, value in values.items()})
    con.create_table(name, source, "p", ["id"], fill=True)
    for where in ("id = 1", "true"):
        frame = con.view(name, where)
        theirs = con._get_connection().raw.execute(f"SELECT rowid, * FROM {name} WHERE {where}").df()
        theirs["money"] = [Decimal("1.25"), None][: len(theirs)]  # where DuckDB gives floats
        pd.testing.assert_frame_equal(frame, theirs, check_exact=True)
        frame.iloc[0] = theirs.iloc[-1]
        assert frame["id"][0] == len(frame)


def test_a_clause_cannot_run_a_second_statement(con, t):
    for text in (
        f"true; DROP TABLE {t}",
        f"true); DELETE FROM {t} WHERE (true",
        "true; SELECT 1",
        "true UNION SELECT 1, 'X', 1, 'X'",
        "true LIMIT 1",
        "true /*",
        f"id = 'A'; DROP TABLE {t}",
        "id = 'A' AND id = '",
        "EXISTS (FROM ducklake_expire_snapshots('parquedit', older_than => now()))",
        "EXISTS (FROM query('SELECT 1'))",
    ):
        refused("`where`", con.view, t, where=text)
        refused("`where`", con.count, t, text)
        refused("`where`", con.delete_row, t, text, *WHY)
        refused("`order_by`", con.view, t, order_by=text)
    refused("no column", con.view, t, columns=[f"1; DROP TABLE {t}"])
    refused("`limit`", con.view, t, limit=f"1; DROP TABLE {t}")
    assert con.count(t) == 3


def test_a_bad_edit_is_refused_and_leaves_no_trace(con, t):
    for text, rowid, changes in [
        (f"'abc' does not fit the column 'n' of {t}, which is BIGINT", 0, {"status": "OK", "n": "abc"}),
        ("1.7 does not fit", 0, {"n": 1.7}),
        ("no row with rowid 99", 99, {"n": 1}),
        ("`rowid` is 0.5", 0.5, {"n": 1}),
        ("`rowid` is", con.view(t)["rowid"], {"n": 1}),
        ("no column 'staus'. Did you mean 'status'", 0, {"staus": "OK"}),
        ("at least one column", 0, {}),
        ("already has a row with the key {'id': 'B'}", 0, {"id": "B"}),
        ("each part of a key", 0, {"id": None}),
    ]:
        refused(text, con.edit, t, rowid, changes, *WHY)
    refused("Use one of OTHER_SOURCE", con.edit, t, 0, {"n": 5}, "review", "")
    refused("`change_comment`", con.edit, t, 0, {"n": 5}, "REVIEW", None)
    refused("No row of", con.delete_row, t, "n > 3", *WHY)
    refused("`where`", con.delete_row, t, "", *WHY)
    refused("no table nope", con.get_edits, "nope")
    assert con.view(t, order_by="id").values.tolist() == [
        [0, "A", 1, "NY"],
        [1, "B", 2, "NY"],
        [2, "C", 3, "NY"],
    ]
    assert con.get_edits(t).empty


def test_a_bad_source_is_refused_whole(con, t, units, place):
    refused(
        "already has a row with the key",
        con.insert_data,
        t,
        units.assign(id=list("XYC")),
        kind=DuplicateKeyError,
    )
    refused(
        "{'id': 'X'} more than once", con.insert_data, t, units.assign(id=list("XYX")), kind=DuplicateKeyError
    )
    refused("each part of a key", con.insert_data, t, units.drop(columns="id"))
    refused("2.5 in row 2 of the source", con.insert_data, t, units.assign(id=list("XYZ"), n=[1, 2.5, 3]))
    refused("no column 'extra'", con.insert_data, t, units.assign(extra=1))
    refused("drop.columns='rowid'", con.insert_data, t, con.view(t))
    refused("cannot be stored as one type", con.insert_data, t, units.assign(n=[1, "a", 2]))
    refused("cannot be read as Parquet", con.insert_data, t, f"{place.data}/none.parquet")
    refused("is a list", con.insert_data, t, [1])
    assert con.count(t) == 3


def test_a_table_that_is_refused_is_not_made(con, place, t, units):
    precise = units.assign(n=pd.Timestamp(1, tz="UTC"))
    for text, options in [
        ("more than once", {"unique_key": ["status"]}),
        ("no column 'nope'", {"unique_key": ["nope"]}),
        ("no column 'nope'", {"part_columns": ["nope"]}),
        ("needs a `unique_key`", {"unique_key": None}),
        ("needs a `product_name`", {"product_name": None}),
        ("differ", {"user_defined_id": ["n"]}),
        ("Use up to 20", {"table_name": "manuell_tabell_partisjonert"}),
        ("exists already", {"table_name": t}),
        ("more than one column named 'id'", {"source": units.assign(ID=1)}),
        ("more precise", {"source": precise}),
        ("more precise", {"source": parquet(place, t, pa.table(precise))}),
        ("durations", {"source": units.assign(n=pd.Timedelta(1))}),
        (
            "cannot be stored as one type",
            {"source": units.assign(n=[date(2026, 1, 1), None, datetime(2026, 1, 1, 12)])},
        ),
        ("no rows to fill", {"source": {"properties": {"id": {"type": "string"}}}}),
        ("has the type 'text'", {"source": {"properties": {"id": {"type": "text"}}}, "fill": False}),
    ]:
        usual = {
            "table_name": "never",
            "source": units,
            "product_name": "p",
            "unique_key": ["id"],
            "fill": True,
        }
        refused(text, con.create_table, **usual | options)
    assert not con.exists("never")


def test_values_of_every_type_survive_edits_the_log_and_a_revert(con, name):
    pairs = {
        "day": (pa.date32(), date(2026, 1, 31), date(1899, 12, 31)),
        "stamp": (pa.timestamp("us"), None, datetime(2026, 3, 29, 2, 30, 0, 1)),
        "nano": (pa.timestamp("ns"), pd.Timestamp(1), pd.Timestamp("2026-01-01 00:00:00.123456789")),
        "zoned": (
            pa.timestamp("us", "UTC"),
            datetime(2026, 1, 1, tzinfo=UTC),
            pd.Timestamp("2026-06-01 12:00+02:00"),
        ),
        "clock": (pa.time64("us"), time(1, 2), time(23, 59, 59, 999999)),
        "money": (pa.decimal128(30, 2), Decimal("0.10"), Decimal("1234567890123456789012345678.91")),
        "real": (pa.float64(), -math.inf, 0.1 + 0.2),
        "tiny": (pa.float64(), 5e-324, 1.7976931348623157e308),
        "single": (pa.float32(), 0.5, float(np.float32(0.1))),
        "big": (pa.uint64(), 0, 2**64 - 1),
        "flag": (pa.bool_(), True, None),
        "text": (pa.string(), "", "0301 'å' \"\\\n\0 😀 {}"),
        "digits": (pa.string(), "007", "1e3"),
        "bytes": (pa.binary(), b"", b"\0\xff'\\x41"),
        "list": (pa.list_(pa.string()), [], ["a, b", None, "NULL", " '[c]' "]),
        "record": (
            pa.struct({"on": pa.date32(), "x": pa.string()}),
            None,
            {"on": date(2026, 1, 1), "x": "a: {b}"},
        ),
        "map": (pa.map_(pa.int32(), pa.string()), {1: "a"}, {2: "b=c"}),
        "uuid": (pa.uuid(), uuid.UUID(int=1).bytes, str(uuid.UUID(int=2))),
    }
    source = pa.table(
        {"id": [1, 2]} | {key: pa.array([old] * 2, kind) for key, (kind, old, _) in pairs.items()}
    )
    con.create_table(name, source, "p", ["id"], fill=True)

    def rows():
        table = con.view(name, order_by="id", columns=list(pairs), output_format="pyarrow")
        return table.drop("rowid").to_pylist(maps_as_pydicts="strict")

    before, new = rows(), {key: value for key, (_, _, value) in pairs.items()}
    con.edit(name, 0, new, *WHY)
    assert rows() == [new, before[1]]
    con.edit(name, 1, {"map": [(1, "a")]}, *WHY)  # as Arrow gives it
    con.flush_inlined_table(name)
    assert rows() == [new, before[1]]
    logged, _ = con.get_edits(name)["new_values"]
    assert (logged["day"], logged["zoned"], logged["flag"]) == ("1899-12-31", "2026-06-01 10:00:00+00", None)
    con.delete_row(name, "true", *WHY)
    with con.transaction():
        for edit_id in con.get_edits(name)["edit_id"][2:]:
            con.revert(name, edit_id, *WHY)
    con.flush_inlined_table(name)
    assert rows() == [new, before[1]]
    con.revert(name, con.get_edits(name)["edit_id"][0], *WHY)
    assert rows() == before
    con.edit(name, con.view(name, "id = 1", columns="id")["rowid"][0], new, *WHY, expected=before[0])
    assert rows() == [new, before[1]]


def test_columns_may_have_the_names_that_ducklake_uses(con, name):
    names = ["row_id", "begin_snapshot", "file_row_number", "filename", "snapshot_id", 'a "b".c']
    names += ["xmin", "ctid", "tableoid"]  # and PostgreSQL
    con.create_table(name, pd.DataFrame({"id": [1, 2]} | dict.fromkeys(names, "x")), "p", ["id"], fill=True)
    con.edit(name, 1, dict.fromkeys(names, "y"), *WHY)
    assert con.view(name, limit=2).values.tolist() == [[0, 1, *"x" * 9], [1, 2, *"y" * 9]]


def test_a_stale_edit_is_refused(con, other, t):
    other.edit(t, 0, {"n": 5}, *WHY)
    refused(
        "expects n to be 1 .* but it is 5",
        con.edit,
        t,
        0,
        {"n": 7},
        *WHY,
        expected={"n": 1},
        kind=StaleEditError,
    )
    con.edit(t, 0, {"n": None}, *WHY, expected={"n": 5, "status": "NY"})
    con.edit(t, 0, {"n": 8}, *WHY, expected=con.view(t, "id = 'A'").drop(columns="rowid").iloc[0].to_dict())
    assert column(other, t) == [8, 2, 3]


def test_a_transaction_commits_in_order_and_all_or_nothing(con, other, t, units):
    with pytest.raises(DuplicateKeyError), con.transaction():
        con.edit(t, 0, {"id": "X"}, *WHY)
        con.edit(t, 1, {"id": "X"}, *WHY)
    with pytest.raises(ParqueditError, match="holds only edits"), con.transaction():
        con.edit(t, 0, {"n": 0}, *WHY)
        con.insert_data(t, units)
    assert con.get_edits(t).empty
    changes = {}
    with con.transaction():
        for rowid in (0, 1):
            changes["n"] = 10 + rowid
            con.edit(t, rowid, changes, *WHY)
        con.delete_row(t, f"{t}.n = 11", *WHY)
        con.edit(t, 2, {"id": "B"}, *WHY)
        assert column(other, t) == [1, 2, 3]
    assert other.view(t, order_by="id").values.tolist() == [[0, "A", 10, "NY"], [2, "B", 3, "NY"]]
    edits = con.get_edits(t)
    assert edits["change_type"].tolist() == ["UPDATE", "UPDATE", "DELETE", "UPDATE"]
    assert edits["old_values"][2] == {"id": "B", "n": 11, "status": "NY"}
    assert edits["snapshot_id"].nunique() == 1


def test_a_revert_never_overwrites_a_later_edit_or_reaches_another_row(con, t):
    con.edit(t, 0, {"n": 2}, *WHY)
    con.edit(t, 0, {"n": 6}, *WHY)
    first, second = con.get_edits(t)["edit_id"]
    refused("expects n to be 2", con.revert, t, first, *WHY, kind=StaleEditError)
    con.revert(t, second, *WHY)
    assert (column(con, t), con.get_edits(t)["reverts"].iloc[-1]) == ([2, 2, 3], second)
    with con.transaction():
        con.edit(t, 0, {"id": "Z"}, *WHY)
        con.edit(t, 1, {"id": "A"}, *WHY)
    refused("another key now", con.revert, t, first, *WHY, kind=StaleEditError)
    refused("has no edit 0-1", con.revert, t, "0-1", *WHY)
    refused("is no edit_id", con.revert, t, 1, *WHY)


def test_a_log_replays_by_key_onto_a_new_delivery(con, place, t, units):
    con.edit(t, 0, {"id": "Z", "n": 7}, *WHY)
    con.edit(t, 0, {"n": 8}, *WHY)
    con.delete_row(t, "id = 'B'", *WHY)
    path, copy = f"{place.data}/logs/{t}.jsonl", f"{t}_new"
    con.export_edits(t, path)
    with fsspec.open(path) as file:
        exported = file.read()
    with fsspec.open(path, "wb") as file:  # as an editor on Windows may save it
        file.write(b"\xef\xbb\xbf" + exported.replace(b"\n", b"\r\n") + b"\r\n")
    con.create_table(copy, units.assign(n=[1, 5, 3])[::-1], "p", ["id"], fill=True)
    refused("expects n to be 2 in the row {'id': 'B'}", con.replay, copy, path, kind=StaleEditError)
    refused("has 0 such rows", con.replay, copy, con.get_edits(t)[1:2], kind=StaleEditError)
    refused("not as the log had it", con.replay, copy, con.get_edits(t).assign(snapshot_time=None))
    refused("not as the log had it", con.replay, copy, con.get_edits(t).astype(str))
    assert con.get_edits(copy).empty
    con.replay(copy, con.get_edits(t)[::-1], overwrite=True)
    assert con.view(copy, order_by="id").values.tolist() == [[0, "C", 3, "NY"], [2, "Z", 8, "NY"]]
    assert [origin["edit_id"] for origin in con.get_edits(copy)["replays"]] == con.get_edits(t)[
        "edit_id"
    ].tolist()


@local_only
def test_a_log_that_was_saved_as_parquet_empties_no_cell(con, t, units, tmp_path):
    with con.transaction():
        con.edit(t, 0, {"n": 7}, *WHY)
        con.edit(t, 1, {"status": None}, *WHY)
    con.get_edits(t).to_parquet(tmp_path / "log.parquet")
    con.create_table(f"{t}_new", units, "p", ["id"], fill=True)
    con.replay(f"{t}_new", pd.read_parquet(tmp_path / "log.parquet"), overwrite=True)
    assert con.view(f"{t}_new", order_by="id").equals(con.view(t, order_by="id"))


def test_time_travel_ends_with_its_snapshots_and_the_log_stays_whole(con, t):
    for n in (10, 20):
        con.edit(t, 0, {"n": n}, *WHY)
    edits = con.get_edits(t)
    first = edits.iloc[0]
    moments = (
        first["snapshot_id"] - 1,
        first["snapshot_id"],
        first["snapshot_time"],
        str(first["snapshot_time"]),
    )
    assert [con.time_travel(t, at, where="id = 'A'")["n"].item() for at in moments] == [1, 10, 10, 10]
    con.flush_inlined_table(t)
    assert [con.time_travel(t, at, limit=2)["n"].tolist() for at in moments[:2]] == [[1, 2], [10, 2]]
    refused("did not exist then", con.time_travel, t, first["snapshot_id"] - 2)
    refused("Write a time like", con.time_travel, t, "i går")
    con.merge_adjacent_files(t)
    con.expire_snapshots(datetime.now(UTC))
    refused("has expired", con.time_travel, t, first["snapshot_time"])
    pd.testing.assert_frame_equal(con.get_edits(t), edits)
    con.revert(t, edits["edit_id"][1], *WHY)
    assert column(con, t) == [10, 2, 3]


def test_merging_leaves_fewer_files_and_the_same_rowids(con, place, name):
    con.create_table(name, pd.DataFrame({"id": range(500), "n": 0}), "p", ["id"], fill=True)
    for rowid in (7, 2, 5):
        con.edit(name, rowid, {"n": 1}, *WHY)
        con.flush_inlined_table(name)
    raw = con._get_connection().raw
    files = f"SELECT count(*) FROM ducklake_list_files('parquedit', '{name}')"
    assert raw.execute(files).fetchall() == [(4,)]
    raw.execute("CALL ducklake_merge_adjacent_files('parquedit')")  # left to itself, this renumbers the three
    con.edit(name, 3, {"n": 1}, *WHY)
    con.flush_inlined_table(name)
    for _ in range(2):
        con.merge_adjacent_files(name)
    assert raw.execute(files).fetchall() == [(2,)]
    assert con.count(name, "rowid = id") == 500


def test_a_row_far_into_a_file_is_found_also_after_it_has_moved(con, name):
    size = limits.ROW_GROUP + 5000
    con.create_table(name, pd.DataFrame({"id": range(size), "n": 0}), "p", ["id"], fill=True)
    con.edit(name, size - 1, {"n": 1}, *WHY)
    con.delete_row(name, "id < 1000", *WHY)
    con.merge_adjacent_files(name)  # rewrites the file, so that a rowid no longer gives the place in it
    con.edit(name, size - 2, {"n": 2}, *WHY)
    assert con.view(name, "n > 0", order_by="n").values.tolist() == [[size - n, size - n, n] for n in (1, 2)]
    edits = con.get_edits(name).query("change_type == 'UPDATE'")
    assert edits["user_defined_id"].tolist() == [{"id": size - 1}, {"id": size - 2}]


def test_a_drop_keeps_the_log_and_a_cleanup_erases_only_that_table(con, other, place, t, units):
    kept = f"{t}_kept"
    con.create_table(kept, units, "p", ["id"], part_columns=["status"], fill=True)
    for table in (kept, t, kept):
        con.edit(table, 0, {"status": table}, *WHY)
    assert other.count(t) == 3
    con.drop_table(t, cleanup=False)
    refused(f"no table {t}", other.view, t)
    assert len(con.get_edits(t)) == 1
    assert place.files(f"main/{t}/")
    con.drop_table(t, cleanup=True)
    assert place.files(f"main/{t}/") == place.files(f"edit_logs/{t}/") == []
    assert t not in con.get_edits()["table_name"].tolist()
    assert con.time_travel(kept, con.get_edits(kept)["snapshot_id"][0] - 1)["status"].tolist() == ["NY"] * 3
    refused("no table", con.drop_table, t, cleanup=True)
    con.create_table(t, units[["n", "id"]], "p", ["n"], fill=True)
    other.edit(t, other.view(t, "n = 1")["rowid"].item(), {"id": "B"}, *WHY)
    assert con.get_edits(t)["user_defined_id"].tolist() == [{"n": 1}]


def test_an_import_sets_the_catalogue_back_and_can_be_undone(con, other, place, t):
    con.edit(t, 0, {"n": 10}, *WHY)
    saved = con.export_catalog()
    assert saved.startswith(f"{place.data}/catalog-export/")
    other.edit(t, 1, {"n": 20}, *WHY)
    lost = other.get_edits(t)["edit_id"][1]
    before = con.import_catalog(saved)
    assert (column(other, t), len(other.get_edits(t))) == ([10, 2, 3], 1)
    other.edit(t, 2, {"n": 30}, *WHY)
    assert column(con, t) == [10, 2, 30]
    assert lost not in con.get_edits(t)["edit_id"].tolist()
    con.import_catalog(before)
    assert column(other, t) == [10, 20, 3]
    con.drop_table(t, cleanup=True)
    refused("data files that are not there", con.import_catalog, saved)
    refused("There is no file", con.import_catalog, f"{saved}.none")
    refused("no export of Inndata's", con.import_catalog, parquet(place, t, pa.table({"a": [1]})))


def test_an_import_keeps_time_travel_and_gives_no_rowid_to_a_second_row(con, other, t, units):
    con.edit(t, 0, {"n": 10}, *WHY)
    con.create_table(f"{t}_empty", units, "p", ["id"])
    saved, (snapshot_id,) = con.export_catalog(), con.get_edits(t)["snapshot_id"]
    for table in (t, f"{t}_empty"):
        assert len(other.time_travel(t, snapshot_id)) == 3
        other.insert_data(table, pd.DataFrame({"id": ["X"]}))
        lost = other.view(table, "id = 'X'")["rowid"].item()
        con.import_catalog(saved)
        other.insert_data(table, pd.DataFrame({"id": ["Y"]}))
        refused("no row with rowid", other.edit, table, lost, {"n": 0}, *WHY)
    for connection in (con, other):
        assert [connection.time_travel(t, snapshot_id - back, "id = 'A'")["n"].item() for back in (1, 0)] == [
            1,
            10,
        ]


def test_an_expiry_spares_what_a_later_export_needs_and_deletes_the_rest(con, place, t):
    con.edit(t, 0, {"n": 10}, *WHY)
    con.merge_adjacent_files(t)  # after which only the past needs the first file
    con.edit(t, 1, {"n": 20}, *WHY)
    moment = datetime.now(UTC)
    saved = con.export_catalog()
    con.edit(t, 2, {"n": 30}, *WHY)
    con.merge_adjacent_files(t)
    files, first = set(place.files(f"main/{t}/")), con.get_edits(t)["snapshot_id"][0]
    con.expire_snapshots("2000-01-01")
    assert set(place.files(f"main/{t}/")) == files
    con.expire_snapshots(moment)
    assert set(place.files(f"main/{t}/")) < files
    con.import_catalog(saved)
    assert column(con, t) == [10, 20, 3]
    assert con.time_travel(t, moment, order_by="id")["n"].tolist() == [10, 20, 3]
    refused("has expired", con.time_travel, t, first)
    con.merge_adjacent_files(t)
    con.expire_snapshots("9999-01-01")
    listed = con._get_connection().raw.execute(
        f"SELECT data_file FROM ducklake_list_files('parquedit', '{t}')"
    )
    assert len(place.files(f"main/{t}/")) == len(listed.fetchall())


def test_a_subquery_sees_the_earlier_changes_of_its_transaction(con, t, units):
    frame = f"{t}_frame"
    con.create_table(frame, units, "p", ["id"], fill=True)
    with con.transaction():
        con.edit(t, 0, {"n": 9}, *WHY)
        con.edit(frame, 1, {"status": "UT"}, *WHY)
        con.delete_row(t, f"n = (SELECT max(n) FROM {t})", *WHY)
        con.delete_row(t, f"id IN (SELECT id FROM {frame} WHERE status = 'UT')", *WHY)
    assert column(con, t, "id") == ["C"]
    with pytest.raises(ParqueditError, match=f"Write just {t}"), con.transaction():
        con.edit(t, 2, {"n": 0}, *WHY)
        con.delete_row(t, f"id IN (SELECT id FROM parquedit.{t.upper()} WHERE n = 3)", *WHY)


def test_no_stale_row_is_read_or_deleted_in_a_transaction_on_the_raw_connection(con, t):
    raw = con._get_connection().raw
    raw.execute(f"BEGIN; FROM {t}")
    con.edit(t, 2, {"n": 0}, *WHY)
    refused("open on the raw connection", con.view, t)
    refused("open on the raw connection", con.delete_row, t, "n = 3", *WHY)
    raw.rollback()
    assert column(con, t) == [1, 2, 0]


@local_only
def test_what_is_no_path_is_refused(con, t):
    refused("`path` is None", con.export_edits, t, None)
    refused("`export_path` is 5", con.export_catalog, 5)
    refused("`backup_file_path` is None", con.import_catalog, None)


def test_the_raw_connection_sees_every_edit_also_when_it_is_kept(con, other, t):
    raw = con._get_connection().raw
    cursor, wanted = raw.cursor(), pd.DataFrame({"id": ["A"]})
    reads = [
        lambda: raw.execute(f"SELECT n FROM {t} WHERE id = ?", ["A"]),
        lambda: raw.table(t).filter("id = 'A'").select("n"),
        lambda: cursor.execute(f"SELECT n FROM parquedit.{t} WHERE id = 'A'"),
        lambda: cursor.execute(f"SELECT n FROM {t} WHERE id = 'A'"),  # as pandas.read_sql does
    ]
    for n, read in enumerate(reads, 10):
        other.edit(t, 0, {"n": n}, *WHY)
        assert read().fetchall() == [(n,)]
    other.edit(t, 0, {"n": 5}, *WHY)
    assert raw.sql(f"SELECT n FROM {t} JOIN wanted USING (id)").fetchall() == [(5,)]
    other.edit(t, 0, {"n": 6}, *WHY)
    assert raw.from_df(wanted).query("ids", f"SELECT n FROM {t} JOIN ids USING (id)").fetchall() == [(6,)]
    raw.register("chosen", wanted)
    other.edit(t, 1, {"n": 6}, *WHY)
    con.delete_row(t, f"id IN (FROM chosen) OR n = (SELECT max(n) FROM {t})", *WHY)
    other.edit(t, 2, {"n": 7}, *WHY)
    raw.execute(f"UPDATE {t} SET n = n + 1")
    assert column(other, t) == [8]


@local_only
def test_what_is_kept_from_the_raw_connection_sees_later_edits(con, other, t):
    raw = con._get_connection().raw
    wanted = pd.DataFrame({"id": ["A"]})  # noqa: F841 (the SQL names it)
    execute, returned = raw.execute, raw.execute("SELECT 1")
    relation = raw.table(t).join(raw.sql("FROM wanted"), "id")["n"]
    fetchall, lazy_frame = relation.fetchall, relation.pl(lazy=True)
    assert isinstance(relation, duckdb.DuckDBPyRelation)
    assert "1" in str(relation)
    reads = [
        lambda: execute(f"SELECT n FROM {t} JOIN wanted USING (id)").fetchall()[0][0],
        lambda: returned.execute(f"SELECT n FROM {t} WHERE id = 'A'").fetchone()[0],
        lambda: fetchall()[0][0],
        lambda: lazy_frame.collect().item(),
        lambda: raw.sql("FROM relation").fetchone()[0],
        lambda: int(re.search("[0-9]{3}", str(relation))[0]),
    ]
    for n, read in enumerate(reads, 100):
        other.edit(t, 0, {"n": n}, *WHY)
        assert read() == n
    rows = raw.table(t).select("id").order("id")
    assert rows.fetchone() == ("A",)
    other.delete_row(t, "id = 'B'", *WHY)
    assert (rows.fetchone(), waiting(con)) == (("B",), 1)  # the query had begun
    assert len(rows) == 2
    other.edit(t, 0, {"n": 5}, *WHY)
    assert pa.table(relation)["n"].to_pylist() == [5]


def test_an_edit_changes_no_other_cell_of_its_row_while_it_waits_or_after(con, name):
    raw = con._get_connection().raw
    source = raw.execute(
        """SELECT 1 AS id, 0 AS n, -0.0::DOUBLE * -1 AS zero, 'nan'::FLOAT AS nan, 1e-45::FLOAT AS tiny,
        ['inf'::DOUBLE, 'nan', NULL] AS reals, DATE '0001-01-01' - 400 AS old, 'infinity'::TIMESTAMP AS never,
        {'a': NULL::INT, 'A b': [{'c': 1.10}]} AS record, MAP {1.5: 'x', 2: NULL} AS pairs, 'null' AS word,
        '{"a": 1}' AS braces, 99999999999999999999999999999999999999::DECIMAL(38) AS big"""
    ).to_arrow_table()
    con.create_table(name, source, "p", ["id"], fill=True)

    def cells():
        rows = con.view(name, output_format="pyarrow").drop("n")
        return duckdb.from_arrow(rows).select("CAST(COLUMNS(*) AS VARCHAR)").fetchall()

    before = cells()
    con.edit(name, 0, {"n": 1}, *WHY)
    assert cells() == before
    con.flush_inlined_table(name)
    assert cells() == before


@local_only
def test_pandas_shows_decimals_exactly_whatever_the_other_columns_are(con, name):
    money = Decimal("12345678901234567890.12")
    row = {
        "id": uuid.UUID(int=1),
        "money": money,
        "sums": [money],
        "at": time(1, 2),
        "Day": date(2026, 1, 31),
    }
    con.create_table(name, pa.Table.from_pylist([row]), "p", ["Day"], fill=True)
    (found,) = con.view(name).to_dict("records")
    assert found | {"sums": list(found["sums"])} == row | {"rowid": 0, "Day": pd.Timestamp(row["Day"])}


def test_a_newer_table_or_log_is_refused(con, t):
    raw = con._get_connection().raw
    for path in (f"main.{t}", f"edit_log.{t}"):
        raw.execute(f"""COMMENT ON TABLE {path} IS '{{"format": 3}}'""")
        refused("format 3.*Upgrade", con.edit, t, 0, {"n": 5}, *WHY, kind=NewerFormatError)
        raw.execute(f"""COMMENT ON TABLE {path} IS '{{"format": 1, "user_defined_id": ["id"]}}'""")
    assert column(con, t) == [1, 2, 3]


@local_only
def test_too_many_changes_at_once_are_refused(con, t, monkeypatch):
    monkeypatch.setattr(limits, "ROWS_PER_TRANSACTION", 2)
    refused("more than 2 changes", con.delete_row, t, "true", *WHY)
    assert ParquEdit.from_connection(con._get_connection()).count(t) == 3
