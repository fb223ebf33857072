import random

import pytest

from inndata.contract.errors import UsageError
from inndata.github.comment_grammar import Command, parse_comment


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("atlantis plan", Command("plan")),
        ("\r\n\r\n  Atlantis APPLY \r\n", Command("apply")),
        ("<!-- sent\nby app -->`generate apply`\u200b<br>", Command("apply")),
        ("```text\natlantis\u00a0unlock\n```", Command("unlock")),
        ("atlantis plan -d 'a b' --verbose", Command("plan", folder="a b")),
        ("atlantis apply --project=obr-prod", Command("apply", project="obr-prod")),
        *(
            (text, Command("help"))
            for text in ("atlantis", "generate help", "atlantis plan -h", "atlantis --help")
        ),
        *(
            (text, None)
            for text in ("> atlantis apply\n\nNot yet", "Try atlantis apply", "", "plan", "I plan")
        ),
        *((text, None) for text in ("generate the report first", "Atlantis is slow today", "Nice plan")),
    ],
)
def test_a_comment_is_a_command_or_chat(text, command):
    assert parse_comment(text) == command


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("atlantis aply", "`atlantis apply`"),
        ("atlantus plan", "`atlantis plan`"),
        ("terraform apply", "`atlantis apply`"),
        ("atlantis apply -- -destroy", "Arguments for Terraform are refused"),
        ("atlantis state rm x", "not a command here"),
        ("atlantis apply -w prod", "does not take `-w`"),
        ("atlantis apply now please", "does not take `now`"),
        ("atlantis plan -d", "needs a value"),
        ("atlantis plan -d a -p b", "Only one"),
        ("atlantis plan -d 'a", "quote"),
        ("atlantis apply\nbut not yet", "alone"),
        ("> Shall I?\n\natlantis apply", "alone"),
    ],
)
def test_a_near_miss_is_explained(text, words):
    with pytest.raises(UsageError, match=words):
        parse_comment(text)


def test_nothing_in_a_quote_is_ever_a_command():
    chance = random.Random(1)
    pieces = ["atlantis ", "apply", "plan", " ", "`", "*", "<!--", "-->", "-d ", "'", "\\", "\u200b", ">"]
    for _ in range(2000):
        assert parse_comment("> " + "".join(chance.choices(pieces, k=chance.randrange(8)))) is None
