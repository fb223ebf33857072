"""A script with several outputs in a storm."""

from collections import Counter

from tests.support.cloud import PRODUCT, Cloud
from tests.support.storm import Storm

# It notes each run, and whether another run of the same file held the lock. Each output holds the input's
# content and the run's own mark, and one of them is too large to wait in memory.
SCRIPT = """
import fcntl, os, time, uuid
from inndata.storage.cloud_storage import CloudStorage

def main(source_file):
    bucket, _, name = source_file.removeprefix("gs://").partition("/")
    store, product = CloudStorage(), os.environ["INNDATA_PRODUCT_BUCKET"]
    with open(os.path.join(os.environ["NOTES"], name[2:]), "a") as notes:
        try:
            fcntl.flock(notes, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("overlap", file=notes, flush=True)
        print("run", file=notes, flush=True)
        content = b"%s %s" % (store.read(bucket, name), uuid.uuid4().hex.encode())
        for output in "123":
            padding = 2_200_000 if output == "3" and name.endswith("5") else 0
            store.write(product, f"{name}/{output}", content + b" " + b"x" * padding + b" end")
        store.delete(product, f"{name}/obsolete")
        time.sleep(0.01)
        if "bad" in name:
            raise ValueError("A bad file")
"""
EARLIER = dict.fromkeys(("1", "obsolete"), b"earlier")


def require_all_or_nothing(cloud, name, file):
    outputs = {
        item.name.rpartition("/")[2]: (item, cloud.store.read(PRODUCT, item.name))
        for item in cloud.store.list(PRODUCT, f"{name}/")
    }
    if file.state != "done":
        assert {output: content for output, (_, content) in outputs.items()} == EARLIER, name
        return
    assert [output.url for output in file.outputs] == [f"gs://{PRODUCT}/{name}/{output}" for output in "123"]
    assert sorted(outputs) == ["1", "2", "3"], name
    assert len({content.split()[1] for _, content in outputs.values()}) == 1, f"{name} is of two runs"
    for item, content in outputs.values():
        assert (content[:2], content[-4:]) == (b"x ", b" end"), name
        assert item.metadata["inndata-generation"] == str(file.generation), name


def script_in_storm(folder, files, kills, seed, processors=3):
    """Asserts that no file was lost, run twice or half published, and returns what happened."""
    storm, notes = Storm(seed), folder / "notes"
    notes.mkdir()
    with Cloud(folder, storm.server) as cloud:
        variables = cloud.deploy(SCRIPT, timeout_seconds=3).settings.variables() | {"NOTES": str(notes)}
        names = [f"a/{'bad' if number % 20 == 7 else 'good'}{number}" for number in range(files)]
        for name in names:
            for output, content in EARLIER.items():
                cloud.store.write(PRODUCT, f"{name}/{output}", content)
        pushes = [cloud.upload(name, b"") for name in names[::10]]  # an empty generation first
        pushes += [push for name in names for push in [cloud.upload(name)] * storm.chance.randint(1, 3)]
        storm.deliver(pushes, lambda: cloud.start(variables=variables), kills, processors)

        statuses = cloud.statuses()
        live = {file.object: file for file in statuses if file.arrived}
        assert sorted(live) == sorted(names)
        for name, file in live.items():
            attempts = storm.require_one_ending(cloud, file, is_bad="bad" in name)
            runs = (notes / name[2:]).read_text().split()
            assert "overlap" not in runs, name
            assert len(runs) <= attempts <= 3, name
            require_all_or_nothing(cloud, name, file)
        return storm.seen + Counter(file.state for file in statuses)
