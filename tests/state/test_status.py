"""Where each file stands, from the ledger and the bucket."""

from inndata.contract import limits
from inndata.state.ledger import Ledger, Step
from inndata.state.status import file_statuses
from inndata.storage.cloud_storage import CloudStorage
from tests.support.cloud import LEDGER, SOURCE


def add_steps(cloud, name, *steps):
    history = Ledger(cloud.store, LEDGER, "a", SOURCE).history(name)
    for generation, state in steps:
        history.add(Step(name, generation, state))


def upload(cloud, name):
    cloud.upload(name)
    return cloud.store.stat(SOURCE, name).generation


def test_older_generations_are_found_behind_a_success(cloud):
    live = upload(cloud, "a/x")
    # One generation is the start of another's digits, and one step lies between a claim and its success.
    steps = [(live * 10, "superseded"), (1, "done"), (live, "running"), (2, "superseded"), (live, "done")]
    add_steps(cloud, "a/x", *steps)
    add_steps(cloud, "a/y", (1, "running"), (1, "done"), (1, "running"), (1, "failed"))
    assert [(f.object, f.generation, f.state, f.gone, f.last_done.generation) for f in cloud.statuses()] == [
        ("a/x", live * 10, "superseded", False, live),
        ("a/x", 2, "superseded", False, live),
        ("a/x", live, "done", False, live),
        ("a/y", 1, "failed", True, 1),
    ]


def test_a_listing_in_ranges_has_each_file_once(cloud, monkeypatch):
    monkeypatch.setattr(limits, "LISTING_PAGE", 5)
    states = {f"a/{number % 3}/{number}": "done" if number % 4 else "missing" for number in range(40)}
    for name, state in states.items():
        generation = upload(cloud, name)
        if state == "done":
            add_steps(cloud, name, (generation, "done"))
    storage, ranges = CloudStorage(cloud.enter_context(cloud.admit()).url), []
    list_briefly = storage.list_briefly
    storage.list_briefly = lambda *arguments: ranges.append(arguments) or list_briefly(*arguments)
    files = file_statuses(cloud.settings, storage, threads=4)
    assert ([(file.object, file.state) for file in files], len(ranges)) == (sorted(states.items()), 4)
