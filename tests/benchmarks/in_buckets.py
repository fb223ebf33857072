"""The commands and calls that use buckets, at three sizes, when each call to storage takes 30 ms more."""

import random
from datetime import datetime

from inndata.contract.access import Grant
from inndata.contract.names import KEY_VARIABLE
from inndata.local.sample_key import sample_keyset
from inndata.runtime.libraries import LIBRARY_VARIABLES
from tests.benchmarks.calls import COLUMNS
from tests.benchmarks.commands import CONFIG, SIZES, monthly_csv
from tests.benchmarks.fixed_width import FIELDS, made_up_archive
from tests.benchmarks.latency import SlowServer, in_a_row
from tests.benchmarks.measure import report, report_sizes, seconds
from tests.benchmarks.reading import python
from tests.support.cloud import LEDGER, PRODUCT, SCRIPTS, SOURCE, TOPIC, Cloud
from tests.support.google import FakeGoogle
from tests.support.pubsub import FakePubSub
from tests.support.repos import GENERATE, PROD, SETTINGS, TeamRepo

DELIVERIES = {"small": 1, "usual": 100, "ten times": 1000}  # of 100 rows, in the first source
_ROLES = ("storage.objectUser", "storage.bucketViewer")
_FIRST_FILE = "a/lonn_1900-01.csv"


def _team_with_history(folder, cloud, sources, deliveries):
    chance, repo = random.Random(), TeamRepo(folder / "obr-iac").write("inndata.yaml", SETTINGS)
    for name in ["a", *(f"s{number}" for number in range(1, sources))]:
        repo.source(name, CONFIG.format(name=name), script=None)
        for month in range(deliveries if name == "a" else 1):
            file = f"{name}/lonn_{1900 + month // 12}-{month % 12 + 1:02}.csv"
            cloud.store.write(SOURCE, file, monthly_csv(chance, 100).encode())
    seconds([GENERATE, "run", repo.root, "--local", cloud.store.root])
    return repo


def _commands(repo):
    source, why = repo / f"{PROD}/a", ["--reason", "Made up"]
    sql = "SELECT kommune, sum(loenn) FROM loenn GROUP BY 1"
    commands = {
        "status of all sources": ["status", repo.root],
        "status as a page": ["status", repo.root, "--format=html"],
        "trigger --failed, all sources": ["trigger", repo.root, "--failed"],
        "trigger of one source": ["trigger", source],
        "withdraw": ["withdraw", source, _FIRST_FILE, *why],
        "purge --dry-run": ["purge", source, "--dry-run"],
        "query": ["query", source, sql],
        "query --as-of": ["query", source, sql, "--as-of", datetime.now().isoformat()],
    }
    return {name: [GENERATE, *arguments] for name, arguments in commands.items()}


def _calls(folder, cloud, rows):
    made_up_archive(folder / "archive", FIELDS, rows)
    for name, content in {
        "lonn.csv": monthly_csv(random.Random(), rows).encode(),
        "f0.dat": (folder / "archive/data/f0.dat").read_bytes(),
        "layout.sas": (folder / "archive/layout.sas").read_bytes(),
    }.items():
        cloud.store.write(PRODUCT, f"loose/{name}", content)
    loose = f"gs://{PRODUCT}/loose"
    archive = f"'{loose}/f0.dat', '{loose}/layout.sas'"
    calls = {
        "read_inndata": f"'gs://{PRODUCT}/a/loenn'",
        "to_inndata": f"'{loose}/lonn.csv', columns={COLUMNS}, out='{loose}/lonn.parquet'",
        "read_fixed_width": archive,
        "convert_fixed_width": f"{archive}, '{loose}/f0.parquet', allow_identity_numbers=['v0']",
    }
    return {name: python(f"import inndata; inndata.{name}({given})") for name, given in calls.items()}


def _time_all(folder, size):
    (sources, rows), times = SIZES[size], {}
    with Cloud(folder, SlowServer) as cloud, FakePubSub(TOPIC) as pubsub, FakeGoogle() as google:
        google.resources["oauth2/oauth2/v2/userinfo"] = {"email": "kari@example.org"}
        repo = _team_with_history(folder, cloud, sources, DELIVERIES[size])
        grants = [Grant(role, bucket) for role in _ROLES for bucket in (SOURCE, PRODUCT, LEDGER, SCRIPTS)]
        environment = cloud.environment(grants) | LIBRARY_VARIABLES
        environment |= {
            "PUBSUB_EMULATOR_HOST": pubsub.host,
            "INNDATA_GOOGLE_ENDPOINT": google.url + "/{api}",
            KEY_VARIABLE: sample_keyset(),
        }
        for name, command in (_commands(repo) | _calls(folder, cloud, rows)).items():
            cloud.server.calls = calls = []
            times[name] = seconds(command, env=environment)
            detail = f"{len(calls):,} in all, {times[name]:.2f} s"
            report(f"{name}, {size}: calls in a row", in_a_row(calls), "", detail)
    return times


def run(folder):
    report_sizes({size: _time_all(folder / size, size) for size in SIZES})
