"""Events, tasks, expressions and erasure requests at the command line, on a scripted network."""

import json
from datetime import UTC, datetime

import pytest
from click import unstyle
from click.testing import CliRunner

from fakes.network import EXPRESSION, FACT, QUESTION, REQUEST, SECRET, ScriptedNetwork
from memchat.cli.main import cli
from memchat.cli.schedule import format_due_summary, list_due_items
from memchat.cli.session import Session

SENT_AT = datetime(2030, 3, 14, 12, tzinfo=UTC)


@pytest.fixture(autouse=True)
def use_scripted_network(monkeypatch):
    monkeypatch.setattr("memchat.pipeline.load_network", lambda _: ScriptedNetwork())


@pytest.fixture
def run_command(db, chat):
    def invoke_cli(*arguments, stdin=None):
        arguments = ["--db", str(db), "--chat", chat.name, *arguments]
        result = CliRunner().invoke(
            cli, arguments, stdin, standalone_mode=False, catch_exceptions=False
        )
        assert not result.return_value  # the exit code
        return result.stdout

    return invoke_cli


@pytest.fixture
def session(bot, chat):
    return Session(bot, chat, None, confirm=lambda _: False)


def send_line(session, line):
    return unstyle("\n".join(session.handle_line(line)))


def test_agenda_lists_a_range_with_escaped_evidence(chat, run_command):
    for text in ("event 2 dentist\x1b[2J", "event 3 party"):
        chat.remember(text, "Ana", SENT_AT)
    arguments = ["agenda", "--since", "2030-03-15", "--until", "2030-03-16"]
    assert run_command(*arguments).splitlines() == [
        r"Saturday 16 March: dentist\x1b[2J",
        r"  #1 2030-03-14 12:00 Ana: event 2 dentist\x1b[2J",
    ]
    (event,) = json.loads(run_command(*arguments, "--json"))
    assert (event["at"], event["last_day"]) == ("2030-03-16T00:00:00+00:00", "2030-03-16")


def test_todo_lists_due_dates(chat, run_command):
    assert (run_command("todo"), run_command("todo", "--json")) == ("Nothing to do.\n", "[]\n")
    chat.remember("task 1 pay rent", at=SENT_AT)
    assert run_command("todo").startswith("pay rent (due 2030-03-15)\n  #1 ")
    (task,) = json.loads(run_command("todo", "--json"))
    assert (task["due"], task["evidence"][0]["id"]) == ("2030-03-15", 1)


def test_slash_commands_list_events_and_tasks(session):
    assert send_line(session, "/agenda") == "Nothing is planned."
    send_line(session, "event 1 dentist")
    send_line(session, "task 1 pay rent")
    assert ": dentist\n  #1 " in send_line(session, "/agenda")
    assert send_line(session, "/todo").startswith("pay rent (due ")


def test_due_summary_ends_tomorrow_and_is_truncated(chat):
    assert format_due_summary(list_due_items(chat)) == []
    for kind in ("event", "task"):
        for day_offset in (-1, 0, 1, 2):
            chat.remember(f"{kind} {day_offset} {kind}{day_offset}")
    items = list_due_items(chat)
    assert [item.text for item in items] == ["event0", "event1", "task-1", "task0", "task1"]
    lines = format_due_summary(items * 2)
    assert (len(lines), "and 5 more" in lines[-1]) == (7, True)


@pytest.mark.parametrize("word", ["exit", " Quit "])
def test_piped_input_has_no_summary_and_ends_at_exit(chat, run_command, word):
    chat.remember("event 0 dentist")
    assert run_command(stdin=f"exit 4 is closed\n{word}\nunread\n") == "Noted.\n"
    assert chat.stats().messages == 2


def test_expression_is_in_the_trace_and_in_json(session, run_command):
    send_line(session, FACT)
    send_line(session, QUESTION)
    assert f"£25 = {EXPRESSION}" in send_line(session, "/why")
    reply = json.loads(run_command("ask", QUESTION, "--json"))
    assert reply["candidates"][0]["expression"] == EXPRESSION


def test_say_confirms_an_erasure_across_invocations(chat, run_command):
    chat.remember(FACT)
    reply = json.loads(run_command("say", REQUEST, "--json"))
    assert (reply["kind"], reply["memory"], reply["evidence"][0]["text"]) == ("confirm", None, FACT)
    assert run_command("say", "yes") == "Forgotten: 1 message erased.\n"
    assert list(chat.history()) == []


def test_assistant_text_is_no_erasure_request(chat, run_command):
    chat.remember(FACT)
    for text in (REQUEST, "yes"):
        run_command("say", text, "--role", "assistant")
    assert chat.stats().messages == 3


def test_edit_neither_requests_nor_confirms_an_erasure(chat, run_command):
    chat.remember(FACT)
    chat.remember("See you later.", key="old")
    assert run_command("say", REQUEST, "--key", "old") == "Noted.\n"
    run_command("say", REQUEST)
    run_command("say", "yes", "--key", "old")
    assert [memory.text for memory in chat.history()] == [FACT, "yes"]


def test_trace_drops_text_that_another_speaker_erased(session):
    for line in ("/speaker Ana", FACT, REQUEST, "/speaker Ben", QUESTION):
        send_line(session, line)
    assert SECRET in send_line(session, "/why")
    send_line(session, "/speaker Ana")
    send_line(session, "yes")
    assert send_line(session, "/why") == "Ask me something first."
