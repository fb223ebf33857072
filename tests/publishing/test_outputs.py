"""Owners, shared outputs and publications that are cut off. The script is a function of the transaction."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from inndata.contract import limits
from inndata.runtime.processor import Processor, Verdict
from inndata.state.events import pushed_event
from inndata.state.logs import Log
from inndata.storage.cloud_storage import CloudStorage
from tests.support.cloud import IDENTITY_NUMBER, PRODUCT, WORK, eventually


class Killed(BaseException):
    pass


class Source:
    def __init__(self, cloud, script, **config):
        self.cloud = cloud.deploy("", **config)
        self.script = script
        self.runs = 0

    def prepare(self, bundle):
        pass

    def run(self, attempt, log):
        self.runs += 1
        self.script(attempt.transaction)

    def handle(self, push, storage=CloudStorage, request="", **options):
        with self.cloud.admit() as session:
            log, holder = Log(lambda entry: None), session.url[-8:]
            processor = Processor(self.cloud.settings, storage(session.url), self, log, holder, **options)
            return processor.handle(pushed_event(push)._replace(request=request))

    def process(self, name, content=b"x"):
        push = self.cloud.upload(name, content)
        while (outcome := self.handle(push)).verdict is not Verdict.SETTLED:
            pass
        return outcome.step


def write(transaction, name, content):
    transaction.put(PRODUCT, name, transaction.work.keep(content), {}, None)


def read(transaction, name):
    found = transaction.find(PRODUCT, name)
    return b"".join(transaction.chunks(PRODUCT, found, 0, found.size)) if found else b""


def products(cloud):
    return {item.name: cloud.store.read(PRODUCT, item.name) for item in cloud.store.list(PRODUCT, "")}


def write_own_and_total(transaction):
    write(transaction, transaction.input.name, b"own")
    write(transaction, "total", transaction.input.name.encode())


def test_an_output_of_another_input_is_refused_at_once_and_nothing_else_is_written(cloud):
    cloud.store.write(PRODUCT, "total", b"from 0.1.0, with no lineage")
    source = Source(cloud, write_own_and_total)
    assert source.process("a/1").state == source.process("a/1").state == "done"
    step = source.process("a/2")
    assert (step.state, step.attempts, products(cloud)) == ("failed", 1, {"a/1": b"own", "total": b"a/1"})
    assert all(part in step.error for part in ("/a/1 (source a)", "/a/2 (source a)", "shared_outputs"))
    source.script = lambda transaction: transaction.delete(PRODUCT, "total", None)
    assert source.process("a/2").state == "failed"


def test_two_sources_with_one_input_do_not_share_an_output(cloud):
    Source(cloud, write_own_and_total).process("a/1")
    cloud.settings = replace(cloud.settings, source="b")
    assert "(source a) and gs://" in Source(cloud, write_own_and_total).process("a/1").error


def test_names_with_identity_numbers_are_masked_in_the_lineage(cloud):
    step = Source(cloud, write_own_and_total).process(f"a/{IDENTITY_NUMBER}")
    assert IDENTITY_NUMBER not in repr([step, cloud.store.stat(PRODUCT, "total").metadata])


@pytest.mark.parametrize("looks_by_listing", [False, True])
def test_no_update_of_a_shared_output_is_lost_and_a_lost_race_uses_no_attempt(cloud, looks_by_listing):
    def append(transaction):
        is_there = not looks_by_listing or list(transaction.browse(PRODUCT, "tot", True, 10))
        earlier = read(transaction, "total") if is_there else b""
        write(transaction, transaction.input.name, b"own")
        write(transaction, "total", earlier + f"{transaction.input.name} ".encode())

    source = Source(cloud, append, shared_outputs=["tot*"], max_attempts=1)
    names = [f"a/{number}" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert {(step.state, step.attempts) for step in pool.map(source.process, names)} == {("done", 1)}
    assert sorted(products(cloud)["total"].decode().split()) == names


def test_of_two_inputs_that_race_for_one_name_the_loser_is_refused(cloud):
    def look_then_lose(transaction):
        transaction.find(PRODUCT, "total")
        if source.runs == 1:
            Source(cloud, lambda other: write(other, "total", b"winner")).process("a/2")
        write(transaction, "total", b"loser")

    source = Source(cloud, look_then_lose)
    assert (source.process("a/1").state, source.runs, products(cloud)) == ("failed", 2, {"total": b"winner"})


def dying_after(changes):
    """A client that dies when it has made this many changes in the product bucket."""
    left = iter(range(changes))

    class Dying(CloudStorage):
        def _change(self, bucket, *arguments, **options):
            if bucket == PRODUCT and next(left, None) is None:
                raise Killed
            return super()._change(bucket, *arguments, **options)

        def delete(self, bucket, *arguments):
            if bucket == PRODUCT and next(left, None) is None:
                raise Killed
            super().delete(bucket, *arguments)

    return Dying


LARGE = b"x" * (limits.HELD_IN_MEMORY_BYTES + 1)


def several_changes(transaction):
    write(transaction, "large", LARGE)
    write(transaction, "small", b"new")
    write(transaction, "total", read(transaction, "total") + b"+")
    transaction.delete(PRODUCT, "old", None)


@pytest.mark.parametrize("changes_made", range(4))
def test_a_publication_that_is_cut_off_is_finished_without_the_script(cloud, changes_made):
    for name in ("small", "old"):
        cloud.store.write(PRODUCT, name, b"old")
    source = Source(cloud, several_changes, shared_outputs=["total"], max_attempts=1)
    with pytest.raises(Killed):
        source.handle(push := cloud.upload("a/x"), dying_after(changes_made))
    assert source.handle(push).verdict is Verdict.BUSY
    step = source.handle(push, has_died=lambda holder: True).step
    assert (step.state, len(step.outputs), source.runs) == ("done", 3, 1)
    assert products(cloud) == {"large": LARGE, "small": b"new", "total": b"+"}
    assert all(item.size < 10_000 for item in cloud.store.list(WORK, ""))


def test_a_publication_that_has_expired_fails_and_adds_nothing_twice(cloud, monkeypatch):
    cloud.store.write(PRODUCT, "old", b"old")
    source = Source(cloud, several_changes, shared_outputs=["total"])
    with pytest.raises(Killed):
        source.handle(push := cloud.upload("a/x"), dying_after(3))
    monkeypatch.setattr(limits, "WORK_AREA_DAYS", 0)
    step = source.handle(push, has_died=lambda holder: True).step
    assert (step.state, source.runs, products(cloud)["total"]) == ("failed", 1, b"+")
    assert "take this file's rows out" in step.error


def test_before_terraform_has_made_the_work_bucket_files_are_sent_again(cloud):
    variables = cloud.deploy("").settings.variables()
    del variables["INNDATA_WORK_BUCKET"]
    instance = cloud.start(variables=variables)
    assert instance.push(cloud.upload("a/x")) == 503
    assert "Apply the plan" in eventually(lambda: instance.logs["stderr"])[0]["message"]
    assert cloud.steps("a/x") == []


def test_more_pieces_than_one_request_can_join_keep_their_order(cloud, monkeypatch):
    monkeypatch.setattr(limits, "HELD_IN_MEMORY_BYTES", 10)
    pieces = [b"%d," % number for number in range(70)]

    def in_pieces(transaction):
        content = transaction.work.join([transaction.work.keep(piece) for piece in pieces])
        transaction.put(PRODUCT, "joined", content, {}, None)

    Source(cloud, in_pieces).process("a/x")
    assert products(cloud) == {"joined": b"".join(pieces)}


def test_a_step_with_more_outputs_than_metadata_can_hold_is_read_whole(cloud):
    names = [f"{number:03}{'x' * 200}" for number in range(50)]
    step = Source(cloud, lambda transaction: [write(transaction, name, b"x") for name in names]).process(
        "a/x"
    )
    assert (step.state, len(cloud.statuses()[0].outputs)) == ("done", 50)


def test_a_summary_of_the_other_results_is_published_even_by_an_earlier_arrival(cloud):
    def summarise(transaction):
        write(transaction, transaction.input.name, b"result")
        write(
            transaction,
            "index",
            " ".join(item.name for item in transaction.browse(PRODUCT, "a/", True, 100)).encode(),
        )

    source = Source(cloud, summarise, shared_outputs=["index"])
    earlier = cloud.upload("a/1")
    source.process("a/2")
    source.handle(earlier)
    assert products(cloud)["index"] == b"a/1 a/2"


def add_to(*outputs):
    def add(transaction):
        for name in outputs:
            write(transaction, name, read(transaction, name) + transaction.input.name[-1].encode())

    return add


def interrupted_before(output, interruption):
    """A client that lets something else happen just before it first writes this output."""
    waiting = [interruption]

    class Interrupted(CloudStorage):
        def _change(self, bucket, name, *arguments, **options):
            if (bucket, name) == (PRODUCT, output) and waiting:
                waiting.pop()()
            return super()._change(bucket, name, *arguments, **options)

    return Interrupted


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "SHARED_LOCK_SECONDS", 0.2)


@pytest.mark.parametrize("rival_outputs", ["y", "xy"])
@pytest.mark.parametrize("next_output", "xy")
def test_a_rival_in_mid_publication_makes_no_update_count_twice(cloud, impatient, next_output, rival_outputs):
    source, rival = (Source(cloud, add_to(*names), shared_outputs=["?"]) for names in ("xy", rival_outputs))
    storage = interrupted_before(next_output, lambda: rival.process("a/2"))
    assert (source.handle(cloud.upload("a/1"), storage).step.state, source.runs) == ("done", 1)
    assert products(cloud) == {"x": b"12" if "x" in rival_outputs else b"1", "y": b"12"}
    assert list(cloud.store.list(WORK, "")) == []


@pytest.mark.parametrize("changes_made", [0, 1])
def test_an_update_counts_once_though_others_follow_before_its_claim_lapses(cloud, impatient, changes_made):
    source = Source(cloud, add_to("x", "y"), shared_outputs=["?"])
    with pytest.raises(Killed):
        source.handle(push := cloud.upload("a/1"), dying_after(changes_made))
    assert source.process("a/2").state == "done"
    assert source.handle(push, has_died=lambda holder: True).step.state == "done"
    assert products(cloud) == {"x": b"12", "y": b"12"}


def test_a_processor_that_dies_with_the_lock_before_it_has_committed_has_changed_nothing(cloud, impatient):
    class Dying(CloudStorage):
        def write(self, bucket, name, *arguments, **options):
            if name.endswith(".journal.json"):
                raise Killed
            return super().write(bucket, name, *arguments, **options)

    source = Source(cloud, add_to("x", "y"), shared_outputs=["?"], max_attempts=1)
    with pytest.raises(Killed):
        source.handle(push := cloud.upload("a/1"), Dying)
    source.process("a/2")
    assert source.handle(push, has_died=lambda holder: True).step.state == "done"
    assert products(cloud) == {"x": b"21", "y": b"21"}


@pytest.mark.parametrize(
    ("output", "state", "result"),
    [("x", "done", {"x": b"01", "y": b"1"}), ("y", "failed", {"x": b"1", "y": b"0"})],
)
def test_a_race_lost_to_an_outsider_runs_again_only_if_nothing_is_written(cloud, output, state, result):
    source = Source(cloud, add_to("x", "y"), shared_outputs=["?"])
    storage = interrupted_before(output, lambda: cloud.store.write(PRODUCT, output, b"0"))
    step = source.handle(cloud.upload("a/1"), storage).step
    assert (step.state, products(cloud), list(cloud.store.list(WORK, ""))) == (state, result, [])
    assert ("hold this file's rows: x, y" in step.error) == (state == "failed")


def test_a_summary_is_made_again_if_a_result_came_after_the_listing(cloud):
    def summarise(transaction):
        write(transaction, transaction.input.name, b"result")
        listed = [item.name for item in transaction.browse(PRODUCT, "a/", True, 100)]
        if source.runs == 1:
            source.process("a/2")
        write(transaction, "index", " ".join(listed).encode())

    source = Source(cloud, summarise, shared_outputs=["index"])
    source.process("a/1")
    assert products(cloud)["index"] == b"a/1 a/2"


def test_a_file_that_runs_again_replaces_its_randomly_named_parts_and_nothing_else(cloud):
    def write_part(transaction):
        write(transaction, f"data/aar=2026/{uuid.uuid4().hex}-0.parquet", b"part %d" % source.runs)
        write(transaction, f"report_v{source.runs}", b"report")

    source = Source(cloud, write_part)
    source.process("a/other")
    source.handle(push := cloud.upload("a/x"))
    source.handle(push, request="again")
    assert sorted(products(cloud).values()) == [b"part 1", b"part 3", *[b"report"] * 3]
    source.process("a/x", b"a correction")
    assert sorted(products(cloud).values()) == [b"part 1", b"part 4", *[b"report"] * 4]


@pytest.mark.parametrize(
    ("uploads", "choice", "left"),
    [
        (["jan", "feb", "jan"], "auto", ["feb 2", "jan 3"]),
        (["jan", "jan feb", "jan feb"], "auto", ["feb 3", "jan 3"]),
        (["jan feb", "feb mar"], "auto", None),
        (["jan feb", "feb mar"], "replace", ["feb 2", "mar 2"]),
        (["jan feb", ""], "replace", []),
        (["jan feb", "feb mar"], "replace_matching", ["feb 2", "jan 1", "mar 2"]),
        (["jan", "jan"], "keep", ["jan 1", "jan 2"]),
    ],
)
def test_a_new_generation_neither_doubles_nor_loses_the_earlier_parts(cloud, uploads, choice, left):
    def write_parts(transaction):
        for month in uploads[source.runs - 1].split():
            # The ledger masks these digits, as it does in about one random name of a thousand.
            name = f"data/month={month}/{IDENTITY_NUMBER}a{uuid.uuid4().hex[:20]}-0.parquet"
            write(transaction, name, f"{month} {source.runs}".encode())

    source = Source(cloud, write_parts, earlier_parts=choice)
    step = [source.process("a/x") for _ in uploads][-1]
    assert sorted(map(bytes.decode, products(cloud).values())) == (
        ["feb 1", "jan 1"] if left is None else left
    )
    assert step.state == ("failed" if left is None else "done")
    assert ("data/month=jan" in step.error and "`earlier_parts`" in step.error) == (left is None)


def test_many_copies_of_a_small_object_do_not_all_wait_in_memory(cloud):
    def copy_input(transaction):
        for number in range(5):
            content = transaction.content_of(cloud.settings.source_bucket, transaction.input)
            transaction.put(PRODUCT, f"copy{number}", content, {}, None)
        in_memory = [held.content for held in transaction.held.values() if isinstance(held.content, bytes)]
        assert sum(map(len, in_memory)) <= limits.HELD_IN_MEMORY_BYTES

    content = b"x" * limits.SMALL_INPUT_BYTES
    assert Source(cloud, copy_input).process("a/x", content).state == "done"
    assert list(products(cloud).values()) == [content] * 5
