"""The chat, in a pseudo-terminal."""

import io
import os
import re
import sys
from pathlib import Path

import pexpect
import pytest

from fakes import network
from memchat import MemChat

UP = "\x1b[A"
# Runs the command on the scripted network, which loads once the file in $READY_PATH exists.
SCRIPTED_LAUNCHER = """
import os, sys
from fakes.base import wait_until
from fakes.network import ScriptedNetwork
from memchat import pipeline
from memchat.cli.main import main
pipeline.load_network = lambda _: ScriptedNetwork()
ScriptedNetwork.warm_up = lambda _: wait_until(lambda: os.path.exists(os.environ["READY_PATH"]))
sys.exit(main())
"""


class Terminal:
    def __init__(self, *arguments, launcher=("-m", "memchat"), **env):
        self.child = pexpect.spawn(
            sys.executable,
            [*launcher, *map(str, arguments)],
            env=os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"} | env,
            encoding="utf-8",
            dimensions=(40, 160),
            timeout=600,
        )
        self.child.logfile_read = self.screen = io.StringIO()
        self.greeting = self.read_until_prompt()

    def read_until_prompt(self):
        self.child.expect_exact("\x1b[?2004h")  # each prompt turns bracketed paste on
        return re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", self.child.before)

    def send_line(self, keys):
        self.child.send(keys + "\r")
        return self.read_until_prompt()

    def exit_repl(self, keys="\x04"):
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert "Traceback" not in self.screen.getvalue()
        return self.child.exitstatus


@pytest.fixture
def terminal(db, small_model):
    terminal = Terminal("--db", db, "--model", small_model)
    yield terminal
    terminal.child.close(force=True)


def list_texts(db, chat="default"):
    with MemChat(db) as bot:
        return [memory.text for memory in bot.chat(chat).history()]


def test_example_lines_work_across_a_restart(db):
    first = Terminal("--db", db, "--speaker", "Ana")
    *statements, question = re.findall(r"^  (.+?)\r", first.greeting, re.MULTILINE)
    assert ["Noted." in first.send_line(line) for line in statements] == [True, True]
    assert first.exit_repl() == 0

    second = Terminal("--db", db)
    assert "Try:" not in second.greeting
    assert re.search(r"garage\r\n  #1 [\d-]+ [\d:]+ Ana: .*\r\n  #2 ", second.send_line(question))
    assert re.search(r"(?s)Hop 1.*Hop 2.*Candidates.*Confidence", second.send_line("/why"))
    assert second.exit_repl("/quit\r") == 0


@pytest.fixture
def scripted_terminal(db, tmp_path):
    """The chat has an event tomorrow. Touch `ready_path` to finish loading."""
    with MemChat(db) as bot:
        bot.chat().remember("event 1 dentist")
    ready_path = tmp_path / "ready"
    environment = {
        "PYTHONPATH": str(Path(network.__file__).parents[1]),
        "READY_PATH": str(ready_path),
    }
    terminal = Terminal("--db", db, launcher=("-c", SCRIPTED_LAUNCHER), **environment)
    terminal.ready_path = ready_path
    yield terminal
    terminal.child.close(force=True)


def test_due_items_appear_after_the_first_prompt_and_keep_the_typed_line(scripted_terminal, db):
    child = scripted_terminal.child
    child.expect_exact("loading")
    child.send("Rosa went")
    child.expect_exact("went")
    scripted_terminal.ready_path.touch()
    child.expect("Due by tomorrow:.*: dentist")
    scripted_terminal.read_until_prompt()
    scripted_terminal.send_line(" home.")
    assert scripted_terminal.exit_repl("exit\r") == 0
    assert list_texts(db) == ["event 1 dentist", "Rosa went home."]


def test_input_history_excludes_an_erasure_request_and_its_target(scripted_terminal):
    for line in (network.FACT, network.REQUEST):
        scripted_terminal.send_line(line)
    assert "1 message erased" in scripted_terminal.send_line("yes")
    scripted_terminal.child.expect_exact("you>")
    scripted_terminal.child.send(UP)
    assert scripted_terminal.child.expect_exact(["dentist", "yes", "locker"]) == 0


def test_exit_during_model_loading_is_clean(db):
    assert Terminal("--db", db).exit_repl() == 0


def test_ctrl_c_drops_the_line_and_a_paste_is_one_message(terminal, db):
    terminal.child.send("half a thou\x03")
    terminal.read_until_prompt()
    terminal.send_line("\x1b[200~Rosa went to the attic.\rOmar went to the barn.\x1b[201~")
    assert list_texts(db) == ["Rosa went to the attic.\nOmar went to the barn."]


def test_input_history_excludes_erased_messages(terminal, db):
    terminal.send_line("Rosa went to the attic.")
    terminal.send_line("Omar went to the barn.")
    assert re.search("Forgot .*#2 .*Omar went to the barn", terminal.send_line("/forget last"))
    terminal.child.expect_exact("you>")
    terminal.child.send(UP)
    terminal.child.expect_exact("attic")
    terminal.send_line("")
    assert list_texts(db) == ["Rosa went to the attic."] * 2


def test_commands_complete_and_switch_chat_and_speaker(terminal, db):
    terminal.child.send("/spe")
    terminal.child.expect_exact("Show or change who is speaking")
    assert "speaking as Bao" in terminal.send_line("\t Bao")
    terminal.send_line("/chat boat")
    terminal.send_line("Rosa went to the attic.")
    assert "Bao: Rosa went" in terminal.send_line("/recall attic")
    assert "Bao: Rosa went" in terminal.send_line("/history")
    assert re.search(r"messages +1", terminal.send_line("/stats"))
    assert "there is no /oops" in terminal.send_line("/oops")
    assert (list_texts(db), list_texts(db, "boat")) == ([], ["Rosa went to the attic."])


@pytest.mark.parametrize(("answer", "remaining_count"), [("", 1), ("y", 0)])
def test_clear_asks_first(terminal, db, answer, remaining_count):
    terminal.send_line("Rosa went to the attic.")
    terminal.child.send("/clear\r")
    terminal.child.expect_exact("Permanently erase 1 message")
    terminal.send_line(answer)
    assert len(list_texts(db)) == remaining_count


def test_no_color(db, small_model):
    terminal = Terminal("--db", db, "--model", small_model, "--speaker", "Ana", NO_COLOR="1")
    terminal.send_line("Rosa went to the attic.")
    assert "attic" in terminal.send_line("Where is Rosa?")
    assert set(re.findall(r"\x1b\[([\d;]*)m", terminal.screen.getvalue())) <= {"0"}


FACT, REPEAT = "My locker code is 4821.", "Ben knows that it is 4821."


@pytest.mark.parametrize(("answer", "expected_repeats"), [("", [REPEAT]), ("y", [])])
def test_forget_last_skips_questions_and_offers_repeats(terminal, db, answer, expected_repeats):
    for line in (REPEAT, FACT, "Where is Rosa?"):
        terminal.send_line(line)
    terminal.child.send("/forget last\r")
    terminal.child.expect(f"(?s)Forgot .*{FACT}.*{REPEAT}.*Erase 1 message too")
    terminal.send_line(answer)
    assert list_texts(db) == [*expected_repeats, "Where is Rosa?"]


def test_forget_command_offers_repeats_on_a_terminal(db, small_model):
    with MemChat(db) as bot:
        fact, _ = (bot.chat().remember(text) for text in (FACT, REPEAT))
    arguments = ["-m", "memchat", "forget", fact.id, "--db", db, "--model", small_model]
    child = pexpect.spawn(sys.executable, list(map(str, arguments)), timeout=600)
    child.expect_exact("Erase 1 message too?")
    child.sendline("y")
    child.expect(pexpect.EOF)
    child.close()
    assert (child.exitstatus, list_texts(db)) == (0, [])
