"""A view shows the table as it is now, whoever has changed it and however."""

import random

import pandas as pd
import pytest

from inndata.data.parquedit import overlay
from tests.data.parquedit.calls import WHY, column, local_only

pytestmark = [pytest.mark.xdist_group("parquedit-writers"), local_only]


def test_views_follow_a_colleagues_edits_folds_and_merges(con, other, name):
    chance, rows = random.Random(1), {}
    con.create_table(name, pd.DataFrame({"id": [0]}), "p", ["id"], fill=True)
    con.drop_table(name)  # so that rowids start at 1
    con.create_table(name, pd.DataFrame({"id": [0], "pos": 0}), "p", ["id"])

    def check():
        wanted = list(map(list, rows.items()))
        assert sorted(con.view(name, columns="pos").values.tolist()) == wanted
        assert (con.count(name), con.count(name, "pos > 0")) == (len(rows), sum(map(bool, rows.values())))
        assert con.view(name, limit=3, offset=2, columns="pos").values.tolist() == wanted[2:5]

    for start in (1, 11):
        other.insert_data(name, pd.DataFrame({"id": range(start, start + 10), "pos": 0}))
        rows |= dict.fromkeys(range(start, start + 10), 0)
    other.add_column(name, "note", "string")
    for upkeep in (other.flush_inlined_table, other.merge_adjacent_files, other.flush_inlined_table):
        for rowid in [min(rows), *chance.sample(list(rows), 4)]:
            rows[rowid] += 1
            other.edit(name, rowid, {"pos": rows[rowid], "note": "Ringt"}, *WHY)
            check()
        other.delete_row(name, f"id = {rowid}", *WHY)
        del rows[rowid]
        check()
        upkeep(name)
        check()


@pytest.mark.parametrize(
    ("script", "values"),
    [
        (
            "ALTER TABLE {t} RENAME n TO m; ALTER TABLE {t} ADD n INT; UPDATE {t} SET n = m WHERE m = 3",
            [0, 0, 3],
        ),
        ("ALTER TABLE {t} DROP n; ALTER TABLE {t} ADD n INT DEFAULT 7", [7, 7, 7]),
        ("{inline}; INSERT INTO {t} (id, n) VALUES ('D', 4)", [1, 2, 3, 4]),
        ("{inline}; DELETE FROM {t} WHERE n = 2", [1, 3]),
    ],
)
def test_what_plain_sql_has_done_to_a_table_is_seen(con, other, t, script, values):
    assert column(con, t) == [1, 2, 3]
    inline = f"CALL set_option('data_inlining_row_limit', 10, table_name => '{t}')"
    other._get_connection().raw.execute(script.format(t=t, inline=inline))
    assert con.view(t, order_by="id")["n"].fillna(0).tolist() == values


def test_a_view_starts_again_if_its_files_are_deleted_beneath_it(con, other, t, monkeypatch):
    def source(*arguments):
        found = real(*arguments)
        monkeypatch.setattr(overlay, "source", real)
        other.edit(t, 0, {"n": 10}, *WHY)
        other.merge_adjacent_files(t)
        other.expire_snapshots("9999-01-01")
        return found

    real = overlay.source
    monkeypatch.setattr(overlay, "source", source)
    assert column(con, t) == [10, 2, 3]
