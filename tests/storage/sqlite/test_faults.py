import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from memchat import MemChat, MemChatError, Message
from memchat.storage.sqlite import database, postings


@pytest.fixture
def run_scenario(small_model):
    def run_named_scenario(name):
        with (
            tempfile.TemporaryDirectory() as directory
        ):  # unlike tmp_path, another user can reach it
            script = Path(__file__).with_name("faults.py")
            command = [sys.executable, script, name, small_model, directory]
            env = os.environ | {"OMP_NUM_THREADS": "1"}  # OpenMP's threads do not survive a fork
            result = subprocess.run(command, capture_output=True, text=True, timeout=600, env=env)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run_named_scenario


def test_200_kills_lose_no_acknowledged_message(run_scenario):
    run_scenario("run_kills")


def test_8_processes_of_2_threads_write_and_ask(run_scenario):
    run_scenario("run_concurrent_writers")


def test_a_long_import_does_not_block_a_bot(small_bot, db, small_model, tmp_path, monkeypatch):
    notes = tmp_path / "notes.txt"
    notes.write_text("".join(f"Omar took parcel {n}.\n" for n in range(600)))
    network, sizes = small_bot.network, []

    def encode_while_the_bot_works(pending, encode=network.encode):
        chat = other.chat("a")
        chat.say(f"Rosa went to the {'attic' if len(sizes) % 2 else 'barn'}.")
        sizes.append(chat.stats().messages)
        assert chat.recall("Rosa")
        return encode(pending)

    monkeypatch.setattr(database, "BUSY_TIMEOUT_SECONDS", 0.1)  # a held lock would be an error
    monkeypatch.setattr(network, "encode", encode_while_the_bot_works)
    with MemChat(db, model=small_model) as other:
        assert small_bot.import_files(notes, chat="a").imported == 600
    assert sizes[0] < sizes[1] < 600
    assert small_bot.check() == []


def test_a_full_disk_is_an_error_and_loses_nothing(run_scenario):
    assert "full.db: disk I/O error" in run_scenario("run_full_disk")


def test_a_read_only_store_is_an_error_and_stays_as_it_was(run_scenario):
    assert "readonly database" in run_scenario("run_read_only")


def test_a_truncated_store_is_an_error_and_stays_as_it_was(small_bot, db):
    small_bot.chat("a").remember_many(Message(f"Omar took parcel {n}.") for n in range(300))
    small_bot.close()
    half = db.read_bytes()[: db.stat().st_size // 2]
    db.write_bytes(half)
    with pytest.raises(MemChatError, match="malformed"), MemChat(db) as bot:
        bot.chat("a").remember("more")
    assert db.read_bytes() == half


@pytest.mark.parametrize("seed", range(3))
def test_random_operations_agree_with_a_reference_model(db, small_model, seed, monkeypatch):
    monkeypatch.setattr(
        postings, "MAX_RECENT_POSTINGS", 3
    )  # so that runs fill, and are emptied again
    rng = random.Random(seed)
    texts = {name: {} for name in "abc"}
    tombstones = {name: set() for name in texts}
    bot = MemChat(db, model=small_model)
    for step in range(150):
        name, key, draw = rng.choice("abc"), str(rng.randrange(12)), rng.random()
        chat = bot.chat(name)
        if draw < 0.7:
            assert (chat.remember(f"item word{step}", key=key) is None) == (key in tombstones[name])
            if key not in tombstones[name]:
                texts[name][key] = f"item word{step}"
        elif draw < 0.88:
            assert chat.forget(key=key) == (texts[name].pop(key, None) is not None)
            tombstones[name].add(key)
        elif draw < 0.93:
            assert chat.clear() == len(texts[name])
            texts[name], tombstones[name] = {}, set()
        else:
            bot.close()
            bot = MemChat(db, model=small_model)
        chat = bot.chat(name := rng.choice("abc"))
        assert [(memory.key, memory.text) for memory in chat.history()] == list(texts[name].items())
        assert {memory.text for memory in chat.recall("item", k=20)} == set(texts[name].values())
    assert bot.chats() == [name for name in texts if texts[name]]
    assert bot.check() == []
    bot.close()
