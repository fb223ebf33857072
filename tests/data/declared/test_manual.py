"""docs/declared.md agrees with the code, and its examples run."""

import re

import pyarrow.parquet as pq
import pytest

from inndata.config.tables.keys import COLUMN_KEYS, TABLE_KEYS
from inndata.config.tables.model import TYPES
from inndata.data.values.booleans import BOOLEAN_WORDS
from tests.support.repos import PROD, PROJECT

PAGE = (PROJECT / "docs/declared.md").read_text("utf-8")


def rows_under(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return dict(re.findall(r"^\| `(\w+)` \| (.*) \|$", section, re.MULTILINE))


def test_the_tables_have_every_key_and_type():
    assert rows_under("A column's keys") == {name: key["meaning"] for name, key in COLUMN_KEYS.items()}
    assert rows_under("A table's keys").items() > {(name, key["meaning"]) for name, key in TABLE_KEYS.items()}
    assert tuple(rows_under("Types")) == TYPES
    assert re.findall(r"`(\w+)`", rows_under("Types")["boolean"]) == [
        *BOOLEAN_WORDS[True],
        *BOOLEAN_WORDS[False],
    ]


@pytest.mark.parametrize("config", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL))
def test_the_examples_pass_the_checks(repo, config):
    assert repo.write(f"{PROD}/a/config.yaml", config).findings() == []


def test_the_script_runs(deliveries):
    (script,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    names = {}
    exec(script, names)
    names["main"](path := deliveries.file("id;beloep\n01;1.234\n"))
    assert pq.read_table(f"{path}.parquet").to_pylist() == [{"id": "01", "beloep": 1234}]
