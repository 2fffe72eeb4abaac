import json
import os
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pexpect
import pytest

from memchat import MemChatError
from memchat.cli.import_export import run_import
from memchat.cli.session import Session

WHATSAPP_EXPORT = Path(__file__).parents[1] / "importing" / "exports" / "WhatsApp Chat with Mum.txt"


def test_import_shows_what_it_read_and_loads_no_model_for_a_dry_run(memchat):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    preview = memchat("import", WHATSAPP_EXPORT, "--dry-run", "--timezone", "UTC", env=env)
    assert "2026-02-27 18:02 Mum: Are you still coming" in preview.stdout
    assert "torch" not in preview.stderr
    assert json.loads(memchat("stats", "--json").stdout)["timezone"] is None
    summary = memchat("import", WHATSAPP_EXPORT).stdout
    assert "Imported 10 messages, 0 already there, 3 skipped." in summary
    assert "system notice (1)" in summary


def test_export_pipes_into_import_and_its_file_is_private(memchat, bot, db, tmp_path):
    bot.import_files(WHATSAPP_EXPORT)
    lines = memchat("export").stdout
    copied = memchat("import", "-", "--chat", "copy", "--json", stdin=lines.encode())
    assert json.loads(copied.stdout)["imported"] == 10
    assert "Wrote 20 messages" in memchat("export", "-o", tmp_path / "all.csv").stdout
    assert (tmp_path / "all.csv").read_text("utf-8-sig").startswith('"chat"')
    assert stat.S_IMODE((tmp_path / "all.csv").stat().st_mode) == 0o600
    assert "the store itself" in memchat("export", "-o", db).stderr


def test_forget_previews_and_erases_only_when_confirmed(memchat, bot):
    bot.import_files(WHATSAPP_EXPORT)
    command = ["forget", "--speaker", "Mum", "--since", "2026-03-02", "--until", "2026-03-02"]
    unconfirmed = memchat(*command)
    assert (unconfirmed.returncode, "--yes" in unconfirmed.stderr) == (2, True)
    assert len(unconfirmed.stdout.splitlines()) == 2
    assert "Would erase 2" in memchat(*command, "--dry-run", "--yes").stdout
    assert json.loads(memchat(*command, "--yes", "--json").stdout)["erased"] == 2
    assert len(memchat("history", "--speaker", "mum").stdout.splitlines()) == 3
    assert "It has 'Ana', 'Mum'" in memchat("history", "--speaker", "Mom").stderr


def test_recall_shows_the_turns_around_a_hit(memchat, bot, small_model):
    bot.import_files(WHATSAPP_EXPORT)
    result = memchat(
        "recall", "Okafor", "--context", "1", "--speaker", "Mum", "--model", small_model
    )
    before, hit, after = result.stdout.splitlines()
    assert ("letter came" in before, hit[:4], after.endswith("Ana: ok")) == (True, "1.00", True)


def test_a_terminal_gets_a_progress_bar_with_the_time_left(db):
    command = ["-m", "memchat", "--db", str(db), "import", str(WHATSAPP_EXPORT)]
    child = pexpect.spawn(sys.executable, command, encoding="utf-8", timeout=600)
    child.expect(r"Importing: +0%.* left")
    child.expect("Imported 10 messages")
    child.close()


def test_the_repl_imports_with_or_without_quotes(bot):
    session = Session(bot, bot.chat("home"), None, confirm=bool)
    assert "Imported 10" in list(session.handle_line(f"/import {WHATSAPP_EXPORT}"))[-1]
    assert (
        "10 already there" in list(session.handle_line(f'/import "{WHATSAPP_EXPORT}" --me Ana'))[-1]
    )
    assert (session.chat.stats().me, bot.chats()) == ("Ana", ["home"])
    for line in ("/import", '/import "open', "/import a --nope", "/import ~nobody/nowhere.zip"):
        with pytest.raises(MemChatError):
            session.handle_line(line)


def test_the_summary_names_the_messages_that_are_held_back(bot, tmp_path):
    (path := tmp_path / "log.csv").write_text("at,text\n2026-01-05 10:00,first\n")
    bot.import_files(path)
    bot.chat().forget(next(bot.chat().history()).id)
    path.write_text("at,text\n2026-01-05 10:00,first\n2026-01-05 10:00,second\n")
    summary = "\n".join(run_import(bot, [path], as_json=False))
    assert "second" in summary.partition("Held back as possibly forgotten:")[2]


def test_standard_input_is_one_document_in_every_import(memchat):
    memchat("import", "-", stdin=b"buy oats\ncall Ravi\nfix the gate\n")
    summary = memchat("import", "-", stdin=b"buy oats\ncall Ravi\npay the vet\n").stdout
    assert "Imported 1 message, 2 already there" in summary


def test_wildcards_are_expanded_on_windows(bot, tmp_path, monkeypatch):
    for name in ("a.txt", "b.txt", "c.md"):
        (tmp_path / name).write_text(f"a line in {name}")
    monkeypatch.setattr("memchat.cli.import_export.sys", SimpleNamespace(platform="win32"))
    assert run_import(bot, [tmp_path / "*.txt"], as_json=False)[-1].startswith("Imported 2 ")
