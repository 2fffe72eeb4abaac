import json
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memchat import MemChat, MemChatError, Message
from memchat.networks.loading import load_network
from memchat.storage.sqlite import postings
from memchat.storage.sqlite.maintenance import INDEX_TABLES


def execute_sql(db, statement):
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        connection.execute(statement)


@pytest.fixture
def indexed_bot(small_bot, monkeypatch):
    monkeypatch.setattr(postings, "MAX_RECENT_POSTINGS", 2)
    small_bot.chat("a").remember_many([Message("Rosa went to the attic."), Message("Omar ran.")])
    small_bot.chat("b").forget(small_bot.chat("b").remember("Gus took the map.").id)
    small_bot.chat("b").remember("Rosa went to the barn.")
    for name in "ab":
        small_bot.chat(name).recall("so that nothing waits to be indexed")
    assert small_bot.check() == []
    return small_bot


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM slots WHERE id = 1",
        "DELETE FROM shards",
        "DELETE FROM indexes",
        "DELETE FROM index_blocks WHERE id NOT IN"
        " (SELECT block FROM slots UNION SELECT block FROM shards)",
        "UPDATE index_blocks SET data = zeroblob(9) WHERE id IN (SELECT block FROM shards)",
        "UPDATE shards SET block = (SELECT block FROM shards WHERE index_id = 1)",
        "UPDATE indexes SET shard_count = 0",
        "UPDATE indexes SET size = 9",
        "UPDATE slots SET block = (SELECT block FROM slots WHERE id = 2) WHERE id = 1",
        "UPDATE index_blocks SET data = CAST(x'07' || substr(data, 2) AS BLOB) WHERE id = 1",
        "UPDATE index_blocks SET data = 'text' WHERE id = 1",
        "INSERT INTO free_index_blocks SELECT length(data), id FROM index_blocks WHERE id = 1",
        "DROP TABLE slots",
    ],
)
def test_index_corruption_is_detected_and_repaired(indexed_bot, db, statement):
    execute_sql(db, statement)
    assert {problem.rebuildable for problem in indexed_bot.check()} == {True}
    assert indexed_bot.reindex() == 3
    assert indexed_bot.check() == []
    assert indexed_bot.chat("a").ask("Where is Rosa?").answer == "attic"


def test_the_commands_say_what_to_do(indexed_bot, db, memchat, small_model):
    execute_sql(db, "DELETE FROM shards")
    done = memchat("check")
    assert (done.returncode, "memchat reindex" in done.stdout) == (1, True)
    assert json.loads(memchat("reindex", "--model", small_model, "--json").stdout) == {"indexed": 3}
    assert memchat("check").returncode == 0
    execute_sql(db, "DELETE FROM message_blocks WHERE id = 1")
    assert "lost their text: 1\nRestore a backup" in memchat("check").stdout


def test_a_store_that_does_not_exist_is_not_reported_consistent(memchat, db):
    assert "no store at" in memchat("check").stderr
    assert not db.exists()


def test_a_reindex_in_the_middle_of_a_write_leaves_no_gap(
    indexed_bot, db, small_model, monkeypatch
):
    network = indexed_bot.network

    def encode_during_a_reindex(pending):
        monkeypatch.undo()
        for table in INDEX_TABLES:
            execute_sql(db, f"DELETE FROM {table}")
        return load_network(small_model).encode(pending)

    monkeypatch.setattr(network, "encode", encode_during_a_reindex)
    indexed_bot.chat("a").remember("Yuki went to the gym.")
    assert indexed_bot.check() == []
    assert len(indexed_bot.chat("a").recall("went")) == 2


def test_a_backup_of_a_store_in_use_is_a_consistent_store(small_bot, tmp_path):
    chat, copy = small_bot.chat("a"), tmp_path / "copy.db"
    chat.remember("note 0")
    with ThreadPoolExecutor() as thread:
        writing = thread.submit(lambda: [chat.remember(f"note {n}") for n in range(1, 80)])
        small_bot.backup(copy)
        writing.result()
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    with MemChat(copy) as bot:
        texts = [memory.text for memory in bot.chat("a").history()]
        assert texts == [f"note {n}" for n in range(max(1, len(texts)))]
        assert bot.check() == []
    for target, cause in ((copy, "exists already"), (tmp_path / "no/where.db", "cannot write")):
        with pytest.raises(MemChatError, match=cause):
            small_bot.backup(target)


def test_a_corrupted_index_is_an_error_that_names_the_repair(indexed_bot, db):
    execute_sql(db, "UPDATE index_blocks SET data = x'0102'")
    with pytest.raises(MemChatError, match="memchat reindex"):
        indexed_bot.chat("a").recall("attic")
    assert len(list(indexed_bot.chat("a").history())) == 2
