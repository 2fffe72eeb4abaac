"""Migrates the store that create_format_1.py wrote with the first release."""

import gzip
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from memchat import MemChat, Memory, Message
from memchat.input.words import compute_word_id

START = datetime(2030, 1, 1, tzinfo=UTC)
KEPT_NUMBERS = range(0, 600, 3)


@pytest.fixture(autouse=True)
def copy_old_store(db):
    db.write_bytes(gzip.decompress(Path(__file__).with_name("format-1.db.gz").read_bytes()))


def create_expected_memory(number):
    return Memory(
        number + 1,
        f"my pin is {13000 + number * 7}" + " and so on" * (number % 5),
        f"Name{number * 37 % 600}x",
        f"id{number * 91 % 600}x",
        "user",
        START + timedelta(minutes=number),
        f"key{number * 53 % 600}x",
        conversation=f"thread{number % 2}",
    )


def test_messages_settings_and_tombstones_are_kept(bot):
    many, agent = bot.chat("many"), bot.chat("agent")
    assert list(many.history()) == list(map(create_expected_memory, KEPT_NUMBERS))
    assert many.get("key477x") == create_expected_memory(9)
    assert many.was_forgotten("key53x") and agent.was_forgotten("import:notes/1")
    assert (agent.timezone, agent.me, agent.stats().me_id) == ("Europe/Lisbon", "Zoë", "7")
    stale_edit = Message("stale", key="kept", edited_at=START - timedelta(days=1))
    assert agent.store_messages([stale_edit])[0].text == "Omar went to the barn."
    assert agent.remember("a new message").id == 606
    assert bot.check() == []


def test_the_index_is_rebuilt_without_replies_to_erased_messages(small_bot):
    assert small_bot.chat("many").recall("13063", k=1) == [create_expected_memory(9)]
    assert {memory.key for memory in small_bot.chat("agent").recall("went")} == {"kept", "reply"}
    assert small_bot.check() == []


def test_the_residue_of_earlier_erasures_is_removed(db, store_bytes):
    def list_residue():
        content, residue = store_bytes(), []
        strings = set(re.findall(rb"(?:Name|id|key)\d+x", content))
        for number in set(range(600)) - set(KEPT_NUMBERS):
            memory, word_id = (
                create_expected_memory(number),
                compute_word_id(str(13000 + number * 7)),
            )
            names = {name.encode() for name in (memory.speaker, memory.speaker_id, memory.key)}
            residue += names & strings
            residue += [
                order for order in ("little", "big") if word_id.to_bytes(4, order) in content
            ]
        return residue

    assert list_residue() != []
    with MemChat(db):
        assert list_residue() == []
