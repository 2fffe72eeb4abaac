"""Metadata, conversations, expiry and the commands that reach several chats."""

import json

import pytest
from click.testing import CliRunner

from memchat import InputError
from memchat.cli.main import cli


@pytest.fixture
def invoke(db):
    return lambda *arguments: CliRunner().invoke(cli, ["--db", str(db), *map(str, arguments)])


def test_metadata_and_conversation_are_stored_and_filtered(invoke):
    items = ["n=7", 'quoted="7"', "code=007", "list=[1]", "x=NaN", "flag=true", "pair=a=b"]
    options = [f"--metadata={item}" for item in items] + ["--conversation", "trip", "--json"]
    memory = json.loads(invoke("remember", "one", *options, "--expires-at", "2300-01-01").stdout)
    assert list(memory["metadata"].values()) == [7, "7", "007", "[1]", "NaN", True, "a=b"]
    assert memory["expires_at"].startswith("2300-01-01T00:00")
    invoke("remember", "two")
    assert json.loads(invoke("history", *options).stdout) == [memory]
    assert json.loads(invoke("forget", *options, "--yes").stdout) == {"matching": 1, "erased": 1}
    assert "NAME=VALUE" in invoke("history", "--metadata", "n").stderr
    assert "twice" in invoke("history", "--metadata", "n=1", "--metadata", "n=2").stderr


def test_forget_speaker_needs_confirmation_and_covers_every_chat(invoke):
    for name in "ab":
        invoke("remember", "text", "--chat", name, "--speaker-id", "7")
    assert invoke("forget-speaker", "7").exit_code != 0
    assert isinstance(invoke("forget-speaker", "7", "--chat", "a", "--yes").exception, InputError)
    assert invoke("forget-speaker", "7", "--yes").stdout == "Erased 2 messages.\n"


@pytest.mark.parametrize("context", [0, 1])
def test_recall_names_the_chat_of_each_match(invoke, small_model, context):
    for name in "abc":
        invoke("remember", "Rosa went to the attic.", "--chat", name)
    options = ["--chat", "a", "--also-chat", "b", "--model", small_model, "--context", context]
    lines = invoke("recall", "attic", *options).stdout.splitlines()
    assert sorted(line for line in lines if line.startswith("In ")) == ["In 'a':", "In 'b':"]
