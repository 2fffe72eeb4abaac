"""The behavior that every storage back end must have. These tests use only the protocols."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from memchat import ChatStats, MemChatError, Memory, Message, Speaker
from memchat.storage.backends import open_store
from memchat.storage.filters import NO_FILTER, MessageFilter
from memchat.storage.records import ID_TYPE, SlotRecord, StoredSlot
from memchat.storage.timestamps import to_epoch_microseconds

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)


def get_time(minute):
    return NOON + timedelta(minutes=minute)


def create_message(text="text", minute=0, speaker=None, **fields):
    fields.setdefault("speaker_id", speaker)
    return Message(text, speaker=speaker, at=get_time(minute), **fields)


def create_slot(terms, start=0):
    ids = np.array(terms, ID_TYPE)
    return SlotRecord(start, start + 4, ids, ids, b"\x01\x00", 0.1, 0.9, "tells")


def insert_messages(store, *messages, chat="a"):
    with store.write_transaction(chat) as repository:
        return [repository.upsert_message(message) for message in messages]


def index_messages(store, *pairs, chat="a", encoder="e"):
    """Each pair is a message and the terms of its one slot."""
    with store.write_transaction(chat) as repository:
        memories = [repository.upsert_message(message) for message, _ in pairs]
        slots = {m.id: [create_slot(terms)] for m, (_, terms) in zip(memories, pairs, strict=True)}
        repository.open_index(encoder).add_slots(slots, repository.count_revised(0)[1])
    return memories


def erase_messages(store, *keys, chat="a"):
    with store.write_transaction(chat) as repository:
        return repository.erase_messages(keys)


def list_messages(store, message_filter=NO_FILTER, chat="a"):
    with store.read_transaction(chat) as repository:
        return repository.list_page(None, 1000, message_filter)


def read_postings(store, term, limit=1000, message_filter=NO_FILTER, chat="a", encoder="e"):
    with store.read_transaction(chat) as repository:
        index = repository.open_index(encoder, message_filter)
        return index.read_postings({term: limit})[0].tolist()


def test_every_field_round_trips(store):
    text, key = "Zoë\x00 🔑\x01\x00", "k\x00ÿ"
    message = create_message(text, 1, "Ána", speaker_id="7", key=key, conversation="c")
    (stored,) = insert_messages(store, replace(message, role="assistant"))
    assert stored == Memory(stored.id, text, "Ána", "7", "assistant", get_time(1), key, None, "c")
    with store.read_transaction("a") as repository:
        assert repository.get_by_key(key) == stored
        assert repository.get_by_ids([stored.id, 404]) == {stored.id: stored}
        assert repository.has_assistant_messages()


def test_an_unknown_chat_is_empty(store):
    with store.read_transaction("a") as repository:
        index = repository.open_index("e")
        assert repository.get_stats() == ChatStats(0, 0, None, None, None)
        assert (index.size, index.revision, index.last_slot_id) == (0, 0, 0)
        assert (index.count_postings([1]), index.find_latest(5)) == ({}, [])
    assert (store.list_chat_names(), store.list_chats_in_use()) == ([], {})


def test_a_failed_write_and_any_read_transaction_roll_back(store):
    with pytest.raises(KeyError), store.write_transaction("a") as repository:
        repository.upsert_message(create_message())
        raise KeyError
    with store.read_transaction("a") as repository:
        assert repository.upsert_message(create_message()) == repository.list_latest(1)[0]
    assert list_messages(store) == []


def test_a_read_transaction_is_a_snapshot(store):
    insert_messages(store, create_message())
    with store.read_transaction("a") as repository, ThreadPoolExecutor() as executor:
        executor.submit(insert_messages, store, create_message()).result()
        assert repository.get_stats().messages == 1


def test_concurrent_upserts_of_one_key_store_one_message(store):
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(lambda _: insert_messages(store, create_message(key="k")), range(12)))
    assert len(list_messages(store)) == 1


def test_an_edit_replaces_only_the_text_and_never_a_later_edit(store):
    (original,) = index_messages(store, (create_message("one", 0, "Ana", key="k"), [1]))
    edit = create_message("three", 5, "Ben", key="k", edited_at=get_time(9))
    late_edit = create_message("two", key="k", edited_at=get_time(8))
    assert insert_messages(store, edit, late_edit) == [replace(original, text="three")] * 2
    with store.read_transaction("a") as repository:
        index = repository.open_index("e")
        assert (index.size, index.count_postings([1])) == (0, {})
        assert [m.text for m in repository.list_revised(index.revision, 9).values()] == ["three"]
        assert [repository.is_edited_after("k", get_time(m)) for m in (8, 9)] == [True, False]


def test_a_tombstone_blocks_its_key_until_it_is_deleted(store):
    insert_messages(store, create_message(key="k"))
    assert erase_messages(store, "k", "k", "not stored") == 1
    messages = create_message(key="k"), create_message(key="not stored")
    assert insert_messages(store, *messages) == [None, None]
    assert (store.list_chat_names(), store.list_chats_in_use()) == ([], {"a": None})
    with store.write_transaction("a") as repository:
        repository.delete_tombstone("k")
        assert [repository.has_tombstone(message.key) for message in messages] == [False, True]
        assert repository.upsert_message(messages[0])


def test_clear_keeps_only_the_time_zone_and_reuses_no_id_or_revision(store):
    with store.write_transaction("a") as repository:
        repository.set_timezone("Asia/Tokyo")
        repository.set_me("Ana", "7")
        repository.set_source_conversation("slack:1")
    (first,) = index_messages(store, (create_message(), [1]))
    erase_messages(store, "k")
    assert store.list_chats_in_use() == {"a": "slack:1"}
    with store.write_transaction("a") as repository:
        _, revision = repository.count_revised(0)
        repository.set_pending_erasure("7", [first.id], NOON)
        assert repository.clear() == 1
    assert store.list_chats_in_use() == {}
    (second,) = insert_messages(store, create_message(key="k"))
    with store.read_transaction("a") as repository:
        assert (repository.timezone, repository.me, repository.me_id) == ("Asia/Tokyo", None, None)
        assert repository.get_pending_erasure("7") is None
        assert repository.open_index("e").size == 0
        assert repository.list_revised(revision, 9) == {repository.count_revised(0)[1]: second}
    assert second.id > first.id
    assert second.at.utcoffset() == timedelta(hours=9)


def test_chats_and_encoders_are_isolated(store):
    (first,) = index_messages(store, (create_message("a", 0, "Ana", key="k"), [1]))
    index_messages(store, (create_message("b", 0, "Ana", key="k"), [1]), chat="b")
    assert store.list_chat_names() == ["a", "b"]
    with store.write_transaction("b") as repository:
        assert repository.get_by_ids([first.id]) == {}
        assert repository.open_index("e").load_message_slots([first.id]) == []
        repository.clear()
    assert list_messages(store) == [first]
    assert (read_postings(store, 1), read_postings(store, 1, encoder="other")) == ([1], [])


def test_pages_are_ordered_by_time_then_id(store):
    third, first, second = insert_messages(store, *(create_message(minute=m) for m in (1, 0, 0)))
    with store.read_transaction("a") as repository:
        assert repository.list_page(None, 2) == [first, second]
        assert repository.list_page(first, 9) == repository.list_latest(2) == [second, third]
        assert repository.list_latest(9, before=second) == [first]


@pytest.mark.parametrize(
    ("message_filter", "expected"),
    [
        (MessageFilter(speaker="BEN"), [0, 1]),
        (MessageFilter(speaker_id="7"), [0, 2]),
        (MessageFilter(speaker="7"), []),
        (MessageFilter(speaker_id="unknown"), []),
        (MessageFilter(since=get_time(1), until=get_time(2)), [1, 2]),
        (MessageFilter(speaker_id="7", since=get_time(1)), [2]),
    ],
)
def test_a_filter_applies_to_messages_and_slots_but_not_to_frequencies(
    store, message_filter, expected
):
    speakers = [("Ben", "7"), ("ben", "8"), ("Benny", "7"), (None, None)]
    messages = [
        create_message("text", minute, name, speaker_id=speaker_id)
        for minute, (name, speaker_id) in enumerate(speakers)
    ]
    memories = index_messages(store, *((message, [1]) for message in messages))
    slot_ids = [position + 1 for position in expected]
    assert list_messages(store, message_filter) == [memories[position] for position in expected]
    assert read_postings(store, 1, 1, message_filter) == slot_ids[-1:]
    with store.read_transaction("a") as repository:
        index = repository.open_index("e", message_filter)
        assert repository.get_stats(message_filter).messages == len(expected)
        assert index.find_latest(9) == slot_ids[::-1]
        assert sorted(slot.id for slot in index.load_slots(range(1, 9))) == slot_ids
        assert (index.size, index.count_postings([1, 2])) == (4, {1: 4})


def test_speakers_are_listed_by_message_count(store):
    speakers = [("Zoë", "1"), ("ZOË", "2"), ("ZOË", "2"), ("Ana", "3"), (None, None)]
    insert_messages(store, *(create_message(speaker=n, speaker_id=i) for n, i in speakers))
    with store.read_transaction("a") as repository:
        expected = [Speaker("ZOË", "2", 2), Speaker("Ana", "3", 1), Speaker("Zoë", "1", 1)]
        assert repository.list_speakers() == expected
        assert (repository.find_speaker_id("zoë"), repository.find_speaker_id("x")) == ("2", None)
        assert repository.get_stats() == ChatStats(5, 3, NOON, NOON, None)


def test_neighbors_belong_to_the_same_conversation(store):
    messages = [create_message(minute=n, conversation=[None, "c"][n % 2]) for n in range(9)]
    memories = index_messages(store, *((message, [1]) for message in messages))
    with store.read_transaction("a") as repository:
        index = repository.open_index("e")
        (slot,) = index.load_slots([5])
        assert repository.get_neighbors(memories[3], 1) == memories[1:6:2]
        assert index.find_neighbors([slot], 1) == [3, 7]
        assert slot.previous_message_id == memories[2].id
        since, before = (to_epoch_microseconds(get_time(minute)) for minute in (2, 4))
        assert index.find_latest(9, since, before) == [4, 3]


def test_a_message_can_have_several_slots(store):
    (memory,) = insert_messages(store, create_message(speaker="Ana", speaker_id="7"))
    with store.write_transaction("a") as repository:
        slots = [create_slot([-5, start], start) for start in (0, 4, 8)]
        repository.open_index("e").add_slots({memory.id: slots}, 1)
    with store.read_transaction("a") as repository:
        index = repository.open_index("e")
        first, second, _ = sorted(index.load_message_slots([memory.id]))
        message_fields = (memory.id, None, to_epoch_microseconds(NOON), "Ana", "7", "user", False)
        slot_fields = (4, 8, 0.1, 0.9, "tells", slots[1].words.tobytes(), b"\x01\x00")
        assert second == StoredSlot(2, *message_fields, *slot_fields)
        assert (index.find_latest(9), index.find_neighbors([first], 2)) == ([1], [2])
        assert (index.size, index.last_slot_id, index.revision) == (3, 3, 1)


def test_revisions_identify_the_unindexed_messages(store):
    index_messages(store, (create_message(), [1]))
    pending = insert_messages(store, *(create_message(minute=-n) for n in range(3)))
    with store.read_transaction("a") as repository:
        indexed = repository.open_index("e").revision
        revised = repository.list_revised(indexed, 9)
        first, second, third = revised
        assert list(revised.values()) == pending
        assert repository.count_revised(indexed) == (3, third)
        assert repository.list_revisions(first, second) == [(second, pending[1].id)]
        assert (repository.count_unindexed(9), repository.count_unindexed(2)) == (3, 2)


def test_set_me_attributes_anonymous_messages_and_removes_their_slots(store):
    messages = create_message(), create_message(speaker="Ben"), create_message(role="assistant")
    anonymous, *others = index_messages(store, *((message, [1]) for message in messages))
    with store.write_transaction("a") as repository:
        repository.set_me("Ana", "7")
    attributed = replace(anonymous, speaker="Ana", speaker_id="7")
    assert list_messages(store) == [attributed, *others]
    assert read_postings(store, 1) == [2, 3]
    with store.read_transaction("a") as repository:
        revised = repository.list_revised(repository.open_index("e").revision, 9)
        assert (list(revised.values()), repository.me) == ([attributed], "Ana")


def test_only_a_new_time_zone_invalidates_the_index(store):
    with store.write_transaction("a") as repository:
        repository.set_timezone("UTC")
    memories = index_messages(store, (create_message(minute=1), [1]), (create_message(), [1]))
    with store.write_transaction("a") as repository:
        repository.set_timezone("UTC")
        revision = repository.open_index("e").revision
        assert repository.open_index("e").size == 2
        repository.set_timezone("Asia/Tokyo")
        assert repository.open_index("e").size == 0
        memories.append(repository.upsert_message(create_message()))
        assert list(repository.list_revised(revision, 9).values()) == memories


def test_erasure_marks_the_assistant_turns_that_follow_directly(store):
    turns = [("user", "c"), ("assistant", "other"), ("assistant", "c"), ("assistant", "c")]
    turns += [("user", "c"), ("assistant", "c")]
    messages = [create_message(role=role, conversation=name) for role, name in turns]
    first, *_ = index_messages(store, *((message, [1]) for message in messages))
    erase_messages(store, first.key)
    with store.read_transaction("a") as repository:
        slots = repository.open_index("e").load_slots(range(1, 7))
        assert sorted(slot.id for slot in slots if slot.replies_to_erased) == [3, 4]


@pytest.mark.parametrize("speaker_id", [None, "7"])
def test_each_speaker_has_one_pending_erasure(store, speaker_id):
    first, second = insert_messages(store, create_message(), create_message())
    with store.write_transaction("a") as repository:
        repository.set_pending_erasure(speaker_id, [first.id], NOON)
        repository.set_pending_erasure(speaker_id, [second.id, first.id], get_time(1))
        repository.set_pending_erasure("8", [first.id], NOON)
    erase_messages(store, first.key)
    with store.write_transaction("a") as repository:
        assert repository.get_pending_erasure("8") is None
        assert repository.get_pending_erasure(speaker_id) == ([second.id, first.id], get_time(1))
        repository.set_pending_erasure(speaker_id, [], NOON)
        assert repository.get_pending_erasure(speaker_id) is None


def test_generated_keys_can_be_listed_by_range(store):
    keys = ["import:a/1", "import:a/2", "import:b/1", "other"]
    memories = insert_messages(store, *(create_message(key=key) for key in keys))
    with store.read_transaction("a") as repository:
        assert set(repository.get_by_key_range("import:a/", "import:a0")) == set(memories[:2])


def test_tombstones_of_generated_keys_can_be_listed_by_range(store):
    with store.write_transaction("a") as repository:
        repository.erase_messages(["import:a/1", "import:b/1", "other"])
    for chat, expected in [("a", ["import:a/1"]), ("b", [])]:
        with store.read_transaction(chat) as repository:
            assert repository.list_tombstone_keys("import:a/", "import:a0") == expected


@pytest.mark.parametrize("seed", range(3))
def test_postings_agree_with_a_reference_model(store, seed):
    rng, terms_by_key = random.Random(seed), {}
    vocabulary = [-(2**31), 2**31 - 1, *range(-6, 6)]
    for _ in range(40):
        batch = [rng.sample(vocabulary, rng.randint(1, 6)) for _ in range(rng.randint(1, 12))]
        memories = index_messages(store, *((create_message(), terms) for terms in batch))
        terms_by_key |= {memory.key: terms for memory, terms in zip(memories, batch, strict=True)}
        erased = [key for key in terms_by_key if rng.random() < 0.08]
        assert erase_messages(store, *erased) == len([terms_by_key.pop(key) for key in erased])
        with store.read_transaction("a") as repository:
            index, limit = repository.open_index("e"), rng.randint(1, 40)
            slots = sorted(index.load_slots(range(1, index.last_slot_id + 1)))
            pairs = list(zip(slots, terms_by_key.values(), strict=True))
            expected = {t: [slot.id for slot, terms in pairs if t in terms] for t in vocabulary}
            postings = index.read_postings(dict.fromkeys(vocabulary, limit))
            assert [ids.tolist() for ids in postings] == [ids[-limit:] for ids in expected.values()]
            assert index.count_postings(vocabulary) == {t: len(v) for t, v in expected.items() if v}
    assert store.check_integrity() == []


def test_dropping_the_indexes_keeps_the_messages(store):
    memories = index_messages(store, (create_message(), [1]))
    store.drop_indexes()
    assert (list_messages(store), read_postings(store, 1)) == (memories, [])
    assert store.check_integrity() == []


def test_a_copy_is_a_store(store, tmp_path):
    memories = insert_messages(store, create_message())
    store.copy_to(tmp_path / "copy.db")
    with closing(open_store(tmp_path / "copy.db")) as copy:
        assert list_messages(copy) == memories


def test_a_closed_store_raises(store):
    store.close()
    with pytest.raises(MemChatError, match="closed"):
        list_messages(store)
