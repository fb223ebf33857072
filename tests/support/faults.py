"""A storm: repeated and reordered events, a storage that refuses, and processors that are killed."""

import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor

import requests
from aiohttp import web

from inndata.gateway.server import StorageServer
from tests.support.cloud import Cloud

# It notes each run, and whether another run of the same file held the lock.
SCRIPT = """
import fcntl, os, time

def main(source_file):
    name = source_file.rpartition("/")[2]
    with open(os.path.join(os.environ["NOTES"], name), "a") as notes:
        try:
            fcntl.flock(notes, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("overlap", file=notes, flush=True)
        print("run", file=notes, flush=True)
        time.sleep(0.03)
        if name.startswith("bad"):
            raise ValueError("A bad file")
"""


def storm(folder, files, kills, seed, processors=3):
    """Asserts that no file was lost or run twice, and returns what happened."""
    chance, seen = random.Random(seed), Counter()

    class FaultyServer(StorageServer):
        async def answer(self, request):
            draw = chance.random()
            response = await super().answer(request) if draw >= 0.04 else None
            if draw < 0.04 or (draw < 0.08 and request.method == "POST"):  # written, with the answer lost
                seen["storage errors"] += 1
                return web.Response(status=chance.choice([429, 503]))
            return response

    notes = folder / "notes"
    notes.mkdir()
    with Cloud(folder, FaultyServer) as cloud:
        variables = cloud.deploy(SCRIPT, timeout_seconds=3).settings.variables() | {"NOTES": str(notes)}
        names = [f"a/{'bad' if number % 20 == 7 else 'good'}{number}" for number in range(files)]
        pushes = [cloud.upload(name, b"") for name in names[::10]]  # an empty generation first
        pushes += [push for name in names for push in [cloud.upload(name)] * chance.randint(1, 3)]
        chance.shuffle(pushes)
        seen["events"] = len(pushes)
        fatal = set(chance.sample(range(len(pushes) // 2), kills))
        queue = deque((0, push, number in fatal) for number, push in enumerate(pushes))

        def deliver(_):
            instance = None
            while queue:
                due, push, is_fatal = queue.popleft()
                if due > time.monotonic():
                    queue.append((due, push, is_fatal))
                    time.sleep(0.005)
                    continue
                instance = instance or cloud.start(variables=variables)
                killer = threading.Timer(chance.uniform(0.01, 0.08), instance.kill)
                if instance.port and is_fatal:
                    killer.start()
                try:
                    status = instance.push(push)
                except requests.ConnectionError:
                    status = None
                if is_fatal:
                    killer.join()
                    instance = None
                    seen["kills"] += 1
                if status != 204:
                    queue.append((time.monotonic() + 0.3, push, False))

        with ThreadPoolExecutor(processors) as pool:
            list(pool.map(deliver, range(processors)))

        live = {file.object: file for file in cloud.statuses() if file.arrived}
        assert sorted(live) == sorted(names)
        for name, file in live.items():
            states = [step.state for step in cloud.steps(name) if step.generation == file.generation]
            runs = (notes / name[2:]).read_text().split()
            assert "overlap" not in runs, name
            assert len(runs) <= states.count("running") <= 3, name
            assert states.count("done") + states.count("failed") == 1, (name, states)
            assert states[-1] == file.state == ("failed" if file.error else "done"), (name, states)
            assert file.state == ("failed" if "bad" in name else "done") or "stopped" in file.error, file
            seen["taken over"] += sum("mid-file" in step.error for step in cloud.steps(name))
        return seen + Counter(file.state for file in cloud.statuses())
