import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from memchat import MemChat, MemChatError, Memory
from memchat.storage.sqlite import migrations


def execute_sql(db, statement):
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def start_python(code, *arguments):
    command = [sys.executable, "-c", f"import os, sys; from memchat import *\n{code}"]
    return subprocess.Popen([*command, *map(str, arguments)])


@pytest.mark.parametrize("exists_empty", [False, True])
def test_only_the_owner_can_read_the_store(db, exists_empty):
    if exists_empty:
        db.touch(0o644)
    with MemChat(db) as bot:
        bot.chat("a").remember("x")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in db.parent.iterdir()}
    assert modes == dict.fromkeys(["memory.db", "memory.db-wal", "memory.db-shm"], 0o600)


def create_newer_store(db):
    MemChat(db).close()
    execute_sql(db, "PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("create_file", "cause"),
    [
        (lambda db: db.write_text("my shopping list\n" * 50), "not a memchat store"),
        (lambda db: execute_sql(db, "CREATE TABLE messages (text)"), "another program's database"),
        (create_newer_store, "format 99, from a newer memchat"),
    ],
)
def test_a_foreign_or_newer_file_is_rejected_unmodified(db, create_file, cause):
    create_file(db)
    before = db.read_bytes()
    with pytest.raises(MemChatError, match=cause):
        MemChat(db)
    assert db.read_bytes() == before


def test_a_directory_is_not_a_store(tmp_path):
    with pytest.raises(MemChatError, match="is a directory"):
        MemChat(tmp_path)


def test_a_migration_is_atomic(db, monkeypatch):
    with MemChat(db) as bot:
        bot.chat("a").remember("kept")
    steps = [*migrations.STEPS, lambda db: db.execute("ALTER TABLE chats ADD COLUMN colour")]
    monkeypatch.setattr(migrations, "STEPS", [*steps, lambda db: db.execute("nonsense")])
    with pytest.raises(MemChatError):
        MemChat(db)
    assert execute_sql(db, "PRAGMA user_version") == [(len(steps) - 1,)]

    monkeypatch.setattr(migrations, "STEPS", steps)  # would fail if the column had stayed
    with MemChat(db) as bot:
        assert [memory.text for memory in bot.chat("a").history()] == ["kept"]
    assert execute_sql(db, "PRAGMA user_version") == [(len(steps),)]


def test_an_acknowledged_message_survives_a_kill(db):
    start_python(
        "MemChat(sys.argv[1]).chat('a').remember('kept'); os.kill(os.getpid(), 9)", db
    ).wait()
    with MemChat(db) as bot:
        assert [memory.text for memory in bot.chat("a").history()] == ["kept"]


def test_processes_create_and_share_one_file(db, small_model):
    code = """
with MemChat(sys.argv[1]) as bot:
    for n in range(10):
        bot.chat('a').remember(f'writer{sys.argv[2]} note {n}')
        bot.chat('a').remember('the same event', key='shared')
"""
    writers = [start_python(code, db, number) for number in range(4)]
    with MemChat(db, model=small_model) as bot:
        chat = bot.chat("a")
        chat.recall("note")
        assert [writer.wait() for writer in writers] == [0] * 4
        assert chat.stats().messages == 41
        assert len(chat.recall("writer3", k=50)) == 10


def test_threads_share_one_bot(small_bot, db):
    def run_worker(number):
        chat = small_bot.chat(f"chat {number % 2}")
        memory = chat.say(f"Omar took parcel{number}.").memory
        assert chat.recall(f"parcel{number}") == [memory]
        chat.ask("Where is Omar?")
        if number % 3 == 0:
            chat.forget(memory.id)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(run_worker, range(90)))
    assert execute_sql(db, "SELECT count(*) FROM messages") == [(60,)]
    assert execute_sql(db, "SELECT count(*) FROM slots") == [(60,)]


def test_a_store_of_format_1_opens_intact(db, small_model):
    with closing(sqlite3.connect(db)) as connection:
        connection.executescript(Path(__file__).with_name("format-1.sql").read_text("utf-8"))
    with MemChat(db, model=small_model) as bot:
        chat = bot.chat("boat")
        at = datetime.fromisoformat("2030-07-01T09:30+01:00")
        assert list(chat.history()) == [
            Memory(1, "Rosa went to the attic.", "Zoë", "7", "user", at, "a"),
            Memory(3, "second draft", None, None, "assistant", at, "c"),
        ]
        assert chat.stats().timezone == "Europe/Lisbon"
        assert chat.remember("back again", key="b") is None
        assert chat.ask("Where is Rosa?").answer == "attic"
