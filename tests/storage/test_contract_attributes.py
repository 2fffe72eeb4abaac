"""The back end contract for metadata, the conversation filter and expiry."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from memchat import Message
from memchat.storage.filters import NO_FILTER, MessageFilter
from memchat.storage.records import ID_TYPE, SlotRecord

NOW = datetime.now(UTC)
TERMS = np.array([7], ID_TYPE)


def insert_message(store, key, text="text", chat="a", **fields):
    with store.write_transaction(chat) as repository:
        memory = repository.upsert_message(Message(text, at=NOW, key=key, **fields))
        index = repository.open_index("e")
        count, revision = repository.count_revised(index.revision)
        if count:
            slot = SlotRecord(0, 4, TERMS, TERMS, b"", 0.1, 0.9, "tells")
            index.add_slots({memory.id: [slot]}, revision)
        return memory


def list_keys(store, message_filter=NO_FILTER):
    """Also asserts that the index selects the same messages."""
    with store.read_transaction("a") as repository:
        memories = repository.list_page(None, 100, message_filter)
        index = repository.open_index("e", message_filter)
        slot_ids = [int(id_) for postings in index.read_postings({7: 100}) for id_ in postings]
        assert len(slot_ids) == len(index.find_latest(100)) == len(memories)
        assert {slot.message_id for slot in index.load_slots(slot_ids)} == {m.id for m in memories}
        return "".join(memory.key for memory in memories)


def test_attributes_are_read_back_and_a_memory_is_hashable(store):
    metadata = {"a\nb": 'é"\n\0', "n": 1, "x": 0.1, "flag": True, "none": None}
    expires_at = NOW + timedelta(days=1)
    stored = insert_message(store, "k", metadata=metadata, expires_at=expires_at)
    with store.read_transaction("a") as repository:
        loaded = repository.get_by_key("k")
    assert {loaded} == {stored}
    assert (loaded.metadata, loaded.expires_at, loaded.chat) == (metadata, expires_at, "a")


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"n": 1}, "ab"),
        ({"n": 1.0}, "ab"),
        ({"n": True}, "c"),
        ({"n": "1"}, "d"),
        ({"n": None}, "e"),
        ({"n": 1, "tag": "x"}, "a"),
        ({"tag": "X"}, ""),
        ({"n": 2}, ""),
    ],
)
def test_a_metadata_filter_is_json_equality_on_every_item(store, metadata, expected):
    insert_message(store, "a", metadata={"tag": "x", "n": 1})
    for key, value in zip("bcdefg", [1.0, True, "1", None, 12, '\n"n":2\n'], strict=True):
        insert_message(store, key, metadata={"n": value})
    insert_message(store, "h")
    assert list_keys(store, MessageFilter(metadata=tuple(metadata.items()))) == expected


def test_a_conversation_filter_matches_only_that_conversation(store):
    for key, conversation in zip("abc", ["x", "y", None], strict=True):
        insert_message(store, key, conversation=conversation)
    assert [list_keys(store, MessageFilter(conversation=name)) for name in "xyz"] == ["a", "b", ""]


def test_an_edit_replaces_only_the_attributes_that_it_has(store):
    expires_at = NOW + timedelta(days=1)
    insert_message(store, "k", metadata={"a": 1}, expires_at=expires_at)
    edited = insert_message(store, "k", "new text")
    assert (edited.metadata, edited.expires_at) == ({"a": 1}, expires_at)
    assert insert_message(store, "k", "new text", metadata={"b": 2}).metadata == {"b": 2}
    assert insert_message(store, "k", "new text", metadata={}).metadata == {}
    assert insert_message(store, "k", expires_at=NOW) is None
    assert (list_keys(store), store.check_integrity()) == ("", [])


def test_an_expired_message_is_erased_and_its_key_is_reusable(store):
    assert insert_message(store, "x", expires_at=NOW) is None
    insert_message(store, "a", expires_at=NOW + timedelta(days=1))
    expires_at = datetime.now(UTC) + timedelta(seconds=1)
    assert insert_message(store, "b", expires_at=expires_at)
    insert_message(store, "c", chat="other", expires_at=expires_at)
    time.sleep(1)
    assert (list_keys(store), store.list_chat_names()) == ("a", ["a"])
    assert insert_message(store, "b").expires_at is None
    assert (list_keys(store), store.check_integrity()) == ("ab", [])
