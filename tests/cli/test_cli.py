import json
import os
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from memchat import Reply
from memchat.cli.main import cli, main
from memchat.cli.render import format_reply
from memchat.cli.session import COMMANDS


def test_json_has_the_apis_fields(memchat, small_model):
    options = ["--chat", "a", "--model", small_model, "--json"]
    statement = ["Rosa went to the attic.", "--speaker", "Ana", "--at", "2030-01-02T03:04+00:00"]
    memory = json.loads(memchat("remember", *statement, "--timezone", "UTC", *options).stdout)
    assert (memory["speaker_id"], memory["at"]) == ("Ana", "2030-01-02T03:04:00+00:00")
    reply = json.loads(memchat("ask", "Where", "is", "Rosa?", *options).stdout)
    assert (reply["kind"], reply["answer"], reply["memory"]) == ("answer", "attic", None)
    assert reply["evidence"][0]["id"] == memory["id"]
    assert json.loads(memchat("recall", "attic", *options).stdout)[0]["score"] > 0
    assert json.loads(memchat("history", *options).stdout) == [memory]
    assert json.loads(memchat("history", "--json").stdout) == []
    assert json.loads(memchat("chats", "--json").stdout) == ["a"]
    assert json.loads(memchat("stats", *options).stdout)["messages"] == 1
    assert json.loads(memchat("forget", memory["id"], *options).stdout) == {"forgotten": True}


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["train", "--help"], ["remember", "x"], ["history"], ["chats"], ["stats"]]
    + [["forget", "--key", "k"], ["clear", "--yes"], ["say", " "]],
)
def test_commands_that_need_no_model_do_not_import_torch(memchat, arguments):
    imports = memchat(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "memchat.bot" in imports
    assert "torch" not in imports


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["remember", ""], "empty"),
        (["remember", "x", "--at", "tuesday"], "not a time"),
        (["forget", "7"], "no message with the id 7"),
        (["forget", "9" * 30], "no message"),
        (["forget"], "either an id or a key"),
        (["clear"], "--yes"),
        (["ask", "x", "--model", "nowhere"], "no config.json"),
        (["eval", "locomo", "nowhere.json"], "cannot read nowhere.json"),
    ],
)
def test_user_errors_name_the_cause(memchat, arguments, cause):
    result = memchat(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_unknown_answer_exits_with_1(memchat, small_model):
    result = memchat("ask", "Where is Rosa?", "--model", small_model)
    assert (result.returncode, result.stdout) == (1, "I don't know.\n")


def test_piped_input_gets_one_reply_per_line_and_continues_after_errors(memchat, small_model):
    lines = b"\xef\xbb\xbfRosa went to the attic.\r\n\r\ncaf\xe9\r\nWhere is Rosa?"
    result = memchat("--model", small_model, "--json", stdin=lines)
    statement, asked = map(json.loads, result.stdout.splitlines())
    assert (statement["memory"]["text"], asked["answer"]) == ("Rosa went to the attic.", "attic")
    assert (result.returncode, "line 3" in result.stderr, "UTF-8" in result.stderr) == (
        2,
        True,
        True,
    )


def test_control_characters_in_stored_text_are_escaped(memchat):
    memchat("remember", "-", "--speaker", "\x1b[2J", stdin=b"a\x1b]0;title\x07\rb\nc\n")
    (line,) = memchat("history").stdout.splitlines()
    assert line.endswith(r"\x1b[2J: a\x1b]0;title\x07\rb ⏎ c")


def test_the_manual_covers_every_command():
    manual = (Path(__file__).parents[2] / "docs" / "cli.md").read_text("utf-8")
    assert [name for name in cli.commands if f"memchat {name}" not in manual] == []
    assert [name for name in COMMANDS if f"`/{name}" not in manual] == []


def test_piped_forget_lists_repeats_without_erasing_them(memchat, small_model):
    lines = b"My locker code is 4821.\nBen knows that it is 4821.\n/forget 1\n"
    result = memchat("--model", small_model, stdin=lines)
    assert (result.returncode, "It is repeated in 1 message" in result.stdout) == (0, True)
    assert memchat("history").stdout.endswith("Ben knows that it is 4821.\n")


def test_arguments_are_not_expanded_on_windows(db, bot, monkeypatch):
    text = "It costs $PRICE"
    monkeypatch.setenv("PRICE", "expanded")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("sys.argv", ["memchat", "--db", str(db), "remember", text])
    assert main() == 0
    assert [memory.text for memory in bot.chat().history()] == [text]


def test_erasure_request_is_shown_with_its_evidence(bot):
    memory = bot.chat().remember("My locker code is 4821.")
    lines = format_reply(Reply("confirm", "Erase this?", 1.0, evidence=[memory]))
    assert ["Erase this?" in lines[0], memory.text in lines[1]] == [True, True]
