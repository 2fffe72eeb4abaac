"""Metadata, conversations, expiry and the accepted input forms, through the public API."""

import json
import random
import time
from datetime import UTC, datetime, timedelta

import pytest

from memchat import InputError, Message
from memchat.plugin.writes import move_messages


@pytest.mark.parametrize(
    "erase",
    [
        lambda chat: chat.forget(key="m"),
        lambda chat: chat.forget_many(metadata={"zirconname": "xyloquartz"}),
        lambda chat: chat.clear(),
        lambda chat: chat.remember("text", key="m", metadata={"other": 1}),
        lambda chat: chat.remember("text", key="m", expires_at="2020-01-01"),
    ],
)
def test_erased_metadata_is_in_no_byte_of_the_store(chat, store_bytes, erase):
    chat.remember("text", key="m", metadata={"zirconname": "xyloquartz"})
    assert b"xyloquartz" in store_bytes()
    erase(chat)
    assert b"xyloquartz" not in store_bytes()
    assert b"zirconname" not in store_bytes()


def test_no_stale_copy_of_metadata_outlives_many_edits(chat, store_bytes):
    rng = random.Random(0)
    for prefix in ("obsolete", "current"):
        chat.store_messages(
            Message("text", key=str(n), metadata={"tag": prefix * rng.randint(1, 200)})
            for n in rng.sample(range(300), 300)
        )
    assert b"obsolete" not in store_bytes()


@pytest.mark.parametrize("call", [lambda chat: chat.stats(), lambda chat: chat.set_me("Ana")])
def test_any_call_erases_the_expired_messages_of_every_chat(bot, chat, store_bytes, call):
    expires_at = datetime.now(UTC) + timedelta(seconds=1)
    assert chat.remember("xyloquartz", metadata={"a": "zircon"}, expires_at=expires_at)
    time.sleep(1)
    call(bot.chat("other"))
    assert b"xyloquartz" not in store_bytes()
    assert b"zircon" not in store_bytes()


def test_an_import_skips_an_expired_message(bot, tmp_path):
    record = dict.fromkeys(["speaker", "speaker_id", "role", "at", "conversation"])
    record |= {"chat": "a", "text": "old", "key": "1", "expires_at": "2020-01-01T00:00Z"}
    lines = [json.dumps(record), json.dumps(record | {"key": "2", "expires_at": None})]
    (path := tmp_path / "all.jsonl").write_text("\n".join(lines))
    assert bot.import_files(path).imported == 1


def test_every_filtering_call_takes_conversation_and_metadata(chat):
    first = chat.remember("one", conversation="x", metadata={"topic": "tea"})
    chat.remember("two", conversation="y", metadata={"topic": "tea"})
    assert list(chat.history(conversation="x")) == [first]
    assert chat.stats(metadata={"topic": "tea"}).messages == 2
    with pytest.raises(InputError, match="forget_many takes"):
        chat.forget_many(metadata={})
    assert chat.forget_many(conversation="y", metadata={"topic": "tea"}) == 1
    assert list(chat.history()) == [first]


@pytest.mark.parametrize(
    ("metadata", "error"),
    [
        ([], "must be a dict"),
        ({"a": [1]}, r"metadata\['a'\] must be a string"),
        ({1: "a"}, "name must be a string"),
        ({"": 1}, "name is empty"),
        ({"a": float("nan")}, "not a JSON number"),
        ({"a": 2**63}, "64-bit"),
        ({"a": "\ud800"}, "not valid Unicode"),
        ({"a": "é" * 5000}, "the limit is 8,192"),
        (dict.fromkeys(map(str, range(33))), "the limit is 32"),
    ],
)
def test_invalid_metadata_is_rejected(chat, metadata, error):
    with pytest.raises(InputError, match=error):
        chat.remember("text", metadata=metadata)
    assert chat.stats().messages == 0


def test_times_can_be_iso_strings(chat):
    memory = chat.remember("text", at="2024-07-01T23:30", expires_at="2300-01-01T00:00Z")
    assert memory.at.isoformat() == "2024-07-01T23:30:00+01:00"
    assert memory.expires_at == datetime(2300, 1, 1, tzinfo=UTC)
    assert list(chat.history(since="2024-07-01", until="2024-07-01")) == [memory]
    assert list(chat.history(until="2024-07-01T23:00")) == []
    with pytest.raises(InputError, match=r"'expires_at' must be .* ISO 8601"):
        chat.remember("text", expires_at="tomorrow")


def test_role_and_content_dicts_are_messages(chat):
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "name": "Ana", "content": [{"type": "text", "text": "hi"}, {"type": "x"}]},
        {"role": "assistant", "content": None, "tool_calls": [{}]},
        {"role": "tool", "content": "42"},
        {"role": "assistant", "content": "hello", "metadata": {"model": "m"}},
    ]
    assert chat.remember_many(messages) == 2
    assert [(m.role, m.speaker, m.text, m.metadata) for m in chat.history()] == [
        ("user", "Ana", "hi", {}),
        ("assistant", "Assistant", "hello", {"model": "m"}),
    ]
    assert [m and m.text for m in chat.store_messages(messages)] == [
        None,
        "hi",
        None,
        None,
        "hello",
    ]
    with pytest.raises(InputError, match=r"message 1: .* 'role' and 'content'"):
        chat.remember_many([{"text": "hi"}])


def test_moving_a_chat_keeps_metadata_and_expiry(bot, chat):
    original = chat.remember("text", metadata={"a": 1}, expires_at="2300-01-01T00:00Z")
    move_messages(bot, chat, "new", "")
    (moved,) = bot.chat("new").history()
    assert (moved.metadata, moved.expires_at) == (original.metadata, original.expires_at)
