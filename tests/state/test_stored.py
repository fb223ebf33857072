"""What an earlier release stored still opens. The fixture is never made again."""

import shutil

from tests.support.cloud import LEDGER
from tests.support.repos import PROJECT


def test_a_ledger_of_format_1_opens_whole(repo):
    shutil.copytree(PROJECT / "tests/fixtures/ledger-1", repo.source() / f"buckets/{LEDGER}")
    files = repo.files()
    assert {name: (file["state"], file["attempts"]) for name, file in files.items()} == {
        "a/bad.csv": ("failed", 1),
        "a/good.csv": ("done", 1),
    }
    assert "A made-up fault" in files["a/bad.csv"]["error"]
