"""A storm: repeated and reordered events, a storage that refuses, and processors that are killed."""

import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import requests
from aiohttp import web

from inndata.gateway.server import StorageServer
from tests.support.cloud import PRODUCT, Cloud

# It notes each run, and whether another run of the same file held the lock. Each output holds the input's
# content and the run's own mark, and one of them is too large to wait in memory.
SCRIPT = """
import fcntl, os, time, uuid
from inndata.cloud.storage import CloudStorage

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
            store.write(product, f"{name}/{output}", content + b" " + bytes(padding) + b" end")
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


def storm(folder, files, kills, seed, processors=3):
    """Asserts that no file was lost, run twice or half published, and returns what happened.

    Half the kills come at a random time. The rest come when the processor has made one of a file's changes.
    """
    chance, seen = random.Random(seed), Counter()
    to_kill_in_publication = {}  # processors, by the address of their session

    class FaultyServer(StorageServer):
        async def answer(self, request):
            draw = chance.random()
            response = await super().answer(request) if draw >= 0.04 else None
            is_change = request.method != "GET" and f"/b/{PRODUCT}/o" in request.path
            if (
                is_change
                and response
                and (victim := to_kill_in_publication.pop(request.path.split("/")[1], None))
            ):
                victim.process.kill()
                seen["kills in mid-publication"] += 1
            if draw < 0.04 or (draw < 0.08 and request.method == "POST"):  # written, with the answer lost
                seen["storage errors"] += 1
                return web.Response(status=chance.choice([429, 503]))
            return response

    notes = folder / "notes"
    notes.mkdir()
    with Cloud(folder, FaultyServer) as cloud:
        variables = cloud.deploy(SCRIPT, timeout_seconds=3).settings.variables() | {"NOTES": str(notes)}
        names = [f"a/{'bad' if number % 20 == 7 else 'good'}{number}" for number in range(files)]
        for name in names:
            for output, content in EARLIER.items():
                cloud.store.write(PRODUCT, f"{name}/{output}", content)
        pushes = [cloud.upload(name, b"") for name in names[::10]]  # an empty generation first
        pushes += [push for name in names for push in [cloud.upload(name)] * chance.randint(1, 3)]
        chance.shuffle(pushes)
        seen["events"] = len(pushes)
        fatal = dict(zip(chance.sample(range(len(pushes) // 2), kills), cycle(["timed", "publishing"])))
        queue = deque((0, push, fatal.get(number)) for number, push in enumerate(pushes))

        def deliver(_):
            instance = None
            while queue:
                due, push, kill = queue.popleft()
                if due > time.monotonic():
                    queue.append((due, push, kill))
                    time.sleep(0.005)
                    continue
                instance = instance or cloud.start(variables=variables)
                killer = threading.Timer(chance.uniform(0.01, 0.08), instance.kill)
                if instance.port and kill == "timed":
                    killer.start()
                elif kill == "publishing":
                    to_kill_in_publication[instance.storage_url.rpartition("/")[2]] = instance
                try:
                    status = instance.push(push)
                except requests.ConnectionError:
                    status = None
                if kill == "timed":
                    killer.join()
                if kill == "timed" or status is None:
                    instance.kill()
                    instance = None
                    seen["kills"] += 1
                if status != 204:
                    queue.append((time.monotonic() + 0.3, push, None))

        with ThreadPoolExecutor(processors) as pool:
            list(pool.map(deliver, range(processors)))

        live = {file.object: file for file in cloud.statuses() if file.arrived}
        assert sorted(live) == sorted(names)
        for name, file in live.items():
            steps = [step for step in cloud.steps(name) if step.generation == file.generation]
            states = [step.state for step in steps if not step.journal]
            runs = (notes / name[2:]).read_text().split()
            assert "overlap" not in runs, name
            assert len(runs) <= states.count("running") <= 3, name
            assert states.count("done") + states.count("failed") == 1, (name, states)
            assert states[-1] == file.state == ("failed" if file.error else "done"), (name, states)
            assert file.state == ("failed" if "bad" in name else "done") or "stopped" in file.error, file
            require_all_or_nothing(cloud, name, file)
            seen["finished by another"] += steps[-1].state == "done" and steps[-1].holder != steps[-2].holder
            seen["taken over"] += sum("mid-file" in step.error for step in cloud.steps(name))
        return seen + Counter(file.state for file in cloud.statuses())
