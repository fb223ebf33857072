import random

import pytest
import yaml

from inndata.repo.yaml_documents import parse_document

WORDS = ["0301", "no", "a: b", "null", "", " x", "lønn", "*.csv", "'", '"', "#", "1e3", "two\nlines", "[a]"]


def some_value(chance, depth):
    kind = chance.choice(["text", "list", "mapping"] if depth else ["text"])
    if kind == "list":
        return [some_value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind == "mapping":
        return {key: some_value(chance, depth - 1) for key in chance.sample(WORDS, chance.randrange(4))}
    return chance.choice(WORDS)


@pytest.mark.parametrize("flow", [True, False, None])
def test_whatever_pyyaml_writes_is_read_back(flow):
    chance = random.Random(7)
    for _ in range(200):
        shared = some_value(chance, 2)
        data = {"a": some_value(chance, 4), "b": shared, "c": shared}
        text = yaml.safe_dump(data, default_flow_style=flow, allow_unicode=chance.random() < 0.5)
        assert parse_document("x", text.encode()).data == data


def test_a_value_knows_its_line_or_the_nearest_one():
    document = parse_document("x", b"# note\na:\n  b:\n    - one\n    - two\n")
    assert [document.line("a"), document.line("a", "b", 1), document.line("a", "missing")] == [2, 5, 2]


def test_a_merge_key_gives_way_to_own_keys():
    document = parse_document("x", b"a: &a {x: 1, y: 1}\nb: {y: 2, <<: *a}")
    assert document.data["b"] == {"x": "1", "y": "2"}
