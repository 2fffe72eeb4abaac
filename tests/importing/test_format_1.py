"""Imports into a store that the first release wrote, whose keys have no fingerprints."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memchat import MemChat
from tests.importing.helpers import list_texts

FIXTURES = Path(__file__).with_name("format_1")


@pytest.fixture
def bot(db):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript((FIXTURES / "store.sql").read_text("utf-8"))
    with MemChat(db) as bot:
        yield bot


@pytest.fixture
def files(tmp_path):
    return shutil.copytree(FIXTURES / "files", tmp_path / "files")


def import_new_texts(bot, *paths, **options):
    stored_ids = {memory.id for memory in bot.chat().history()}
    bot.import_files(*paths, **options)
    return [memory.text for memory in bot.chat().history() if memory.id not in stored_ids]


def test_the_same_files_add_nothing(bot, files):
    report = bot.import_files(*sorted(files.rglob("*.*")))
    assert (report.imported, report.updated) == (0, 0)
    assert report.skipped == {"forgotten earlier": 10, "front matter": 1}


@pytest.mark.parametrize("name", ["WhatsApp Chat with Mum.txt", "WhatsApp Chat with Sam.txt"])
def test_an_export_from_another_zone_adds_only_what_is_new(bot, files, name):
    export = (files / name).read_text()
    for london, tokyo in [(" 10:", " 19:"), (" 11:", " 20:"), (" 09:", " 17:")]:
        export = export.replace(london, tokyo)
    (files / name).write_text(f"{export}20/04/2024, 12:00 - Me: new\n")
    assert import_new_texts(bot, files / name, timezone="Asia/Tokyo") == ["new"]


def test_notes_gain_the_lines_away_from_a_forgotten_one(bot, files):
    path = files / "notes.txt"
    path.write_text(path.read_text().replace("call Ravi", "new\ncall Ravi") + "last\n")
    assert import_new_texts(bot, path) == ["new", "last"]
    assert import_new_texts(bot, path) == []


def test_a_line_beside_a_forgotten_one_is_named_until_it_is_restored(bot, files):
    path = files / "notes.txt"
    secret, *rest = path.read_text().splitlines()
    path.write_text("\n".join([secret, "new", *rest]))
    (report,) = bot.import_files(path).files
    assert (report.imported, [message.text for message in report.held_back]) == (0, [secret, "new"])
    path.write_text("\n".join(["new", *rest]))
    assert import_new_texts(bot, path, restore_forgotten=True) == ["new"]


def test_a_moved_forgotten_line_stays_out(bot, files):
    path = files / "notes.txt"
    path.write_text("\n".join(reversed(path.read_text().splitlines())))
    assert import_new_texts(bot, path) == []


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_of_the_release_imports_whole(bot, tmp_path, format):
    def list_fields(chat):
        return [(m.text, m.speaker, m.role, m.at, m.key, m.conversation) for m in chat.history()]

    with MemChat(tmp_path / "other.db") as other:
        other.import_files(FIXTURES / f"export.{format}")
        assert list_fields(other.chat()) == list_fields(bot.chat())
        assert "buy oats" in list_texts(other.chat())
