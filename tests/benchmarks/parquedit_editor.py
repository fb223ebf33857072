"""The same notebook for either package. It reads a task a line, and answers with the seconds taken."""

import json
import logging
import os
import sys
import time
from importlib import import_module

import numpy as np
import pandas as pd

ROWS = 1_000_000


class Notebook:
    def __init__(self, package, place):
        kind = import_module(package).ParquEdit
        self.con = kind.local(place) if isinstance(place, str) else kind(place)
        self.tables, self.frame = self.con.list_tables(), None
        self.random = np.random.default_rng(os.getpid() if self.tables else 0)

    def create(self):
        name = f"t{len(self.tables)}"
        self.con.create_table(name, self.frame, "produkt", ["enhet_id", "aar"], fill=True)
        self.tables.append(name)

    def edits(self, count):
        for rowid in self.random.integers(ROWS, size=count):
            self.con.edit(
                "t0", int(rowid), {"ansatte": int(rowid % 977), "status": "RETTET"}, "REVIEW", "Kontroll"
            )

    def transaction(self, count):
        with self.con.transaction():
            self.edits(count)

    def flush(self):
        self.con.flush_inlined_table("t0")

    def delete(self, table, rows):
        self.con.delete_row(table, f"enhet_id < 'E{rows:07}'", "DUPLICATE", "Kontroll")

    def view(self, which):
        options, rows = {
            "one key": ({"where": f"enhet_id = 'E{self.random.integers(ROWS):07}'"}, 1),
            "five rows": ({"limit": 5}, 5),
            "everything": ({}, ROWS),
        }[which]
        assert len(self.con.view("t0", **options)) == rows


def units():
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "enhet_id": [f"E{number:07}" for number in range(ROWS)],
            "aar": 2026,
            "status": "NY",
            "kommune": random.integers(1000, 1400, ROWS).astype(str),
            "ansatte": random.integers(1000, size=ROWS),
            "omsetning": random.random(ROWS),
        }
    )


if __name__ == "__main__":
    if sys.argv[1] != "inndata":
        logging.getLogger("asyncio").disabled = True  # its gcsfs complains of a task for each file read
    notebook = Notebook(sys.argv[1], json.loads(sys.argv[2]))
    if not notebook.tables:
        notebook.frame = units()
    print(0, flush=True)
    for task, *arguments in map(json.loads, sys.stdin):
        start = time.perf_counter()
        getattr(notebook, task)(*arguments)
        print(time.perf_counter() - start, flush=True)
