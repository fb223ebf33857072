"""A declared source with two tables and corrections in a storm."""

import json
import re
from collections import Counter, defaultdict

import pyarrow.dataset

from inndata import read_inndata
from tests.support.cloud import PRODUCT, SOURCE, Cloud
from tests.support.storm import Storm

CONFIG = {
    "include": ["{enhet}/skjema_{period}*.json"],
    "tables": {
        table: {
            "read": {"rows": table},
            "columns": {"nr": "integer", "kr": {"type": "integer", "minimum": 0}},
        }
        for table in ("inntekt", "utgift")
    },
}


def made_up_forms(chance, files):
    """Yields each file's name and content, in the order of arrival. One in five is a correction."""
    delivery, corrections = 0, 0
    for number in range(files):
        if number % 5 == 4 or number % 50 == 5:
            corrections += 1
        else:
            delivery, corrections = delivery + 1, 0
        form = {
            table: [{"nr": row, "kr": chance.randrange(10**6)} for row in range(chance.randint(1, 5))]
            for table in CONFIG["tables"]
        }
        is_bad = number % 21 == 7
        if is_bad:
            form["utgift"][-1]["kr"] = -1  # the other table is good, and must not be published either
        ending = f"_rettet{corrections}" * bool(corrections) + "_bad" * is_bad
        yield f"a/e{delivery // 12}/skjema_2026-{delivery % 12 + 1:02}{ending}.json", form


def require_latest_arrivals(cloud, forms, done):
    """Asserts that each table holds the rows of each delivery's latest done file, and no others."""
    current = {re.sub(r"(_rettet\d+)?\.json", "", name): name for name in done}
    for table in CONFIG["tables"]:
        found = defaultdict(list)
        for row in read_inndata(str(cloud.store.root / PRODUCT / "a" / table)).to_pylist():
            found[row["source_file"]].append({"nr": row["nr"], "kr": row["kr"]})
        expected = {f"gs://{SOURCE}/{name}": forms[name][table] for name in current.values()}
        assert [url for url in {*found, *expected} if found.get(url) != expected.get(url)] == [], table
        in_folder = pyarrow.dataset.dataset(cloud.store.root / PRODUCT / f"a/{table}-current").to_table()
        assert sorted(in_folder["kr"].to_pylist()) == sorted(
            row["kr"] for rows in expected.values() for row in rows
        )
    return len(current)


def declared_source_in_storm(folder, files, kills, seed, processors=3, timeout_seconds=3):
    """Asserts that no file was lost, done twice or half published, and returns what happened."""
    storm = Storm(seed)
    with Cloud(folder, storm.server) as cloud:
        cloud.deploy(None, timeout_seconds=timeout_seconds, **CONFIG)
        forms, pushes = dict(made_up_forms(storm.chance, files)), []
        for number, (name, form) in enumerate(forms.items()):
            if number % 10 == 0:
                pushes.append(cloud.upload(name, b""))  # an empty generation first
            pushes += [cloud.upload(name, json.dumps(form).encode())] * storm.chance.choice([1, 1, 2])
        storm.deliver(pushes, cloud.start, kills, processors)

        statuses = cloud.statuses()
        live = {file.object: file for file in statuses if file.arrived}
        assert sorted(live) == sorted(forms)
        for name, file in live.items():
            storm.require_one_ending(cloud, file, is_bad="bad" in name)
        stored = {f"gs://{PRODUCT}/{item.name}" for item in cloud.store.list(PRODUCT, "a/")}
        assert {output.url for file in live.values() for output in file.outputs} <= stored
        done = [name for name in forms if live[name].state == "done"]
        storm.seen["current deliveries"] = require_latest_arrivals(cloud, forms, done)
        return storm.seen + Counter(file.state for file in statuses)
