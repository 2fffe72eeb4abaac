from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from memchat import Message
from memchat.generalization import inverted_index
from memchat.generalization.inverted_index import get_name_term, search_index
from memchat.storage.backends import open_store
from memchat.storage.records import ID_TYPE, SlotRecord
from memchat.storage.sqlite import postings


@pytest.fixture
def store(db, monkeypatch):
    monkeypatch.setattr(postings, "MAX_RECENT_POSTINGS", 4)
    with closing(open_store(db)) as opened:
        yield opened


def add_slots(store, *term_lists, chat="a"):
    """Adds a message with one slot for each list of terms, and returns the message ids."""
    with store.write_transaction(chat) as messages:
        message = Message("x", at=datetime.now(UTC))
        ids = [messages.upsert_message(message).id for _ in term_lists]
        index = messages.open_index("test")
        for message_id, term_list in zip(ids, term_lists, strict=True):
            terms = np.array(term_list, ID_TYPE)
            index.add_slots({message_id: [SlotRecord(0, 1, terms, terms, b"", 0, 1, "tells")]}, 0)
    return ids


def search_messages(store, terms, count):
    with store.read_transaction("a") as messages:
        index = messages.open_index("test")
        slot_ids = search_index(index, dict.fromkeys(terms, 1), count)
        return [index.load_slots([slot_id])[0].message_id for slot_id in slot_ids]


def test_one_rare_term_outranks_two_common_ones_and_the_latest_wins_a_tie(store):
    ids = add_slots(store, [1], *[[9], [2, 3]] * 30)
    assert search_messages(store, [1, 2, 3], 3) == [ids[0], ids[-1], ids[-3]]
    assert search_messages(store, [404], 3) == []


def test_a_slot_gains_from_its_predecessor_despite_writes_to_other_chats(store):
    add_slots(store, [1])
    add_slots(store, [5], chat="b")
    ids = add_slots(store, [2], [9], [2], [9], [2])
    assert search_messages(store, [1, 2], 2)[1] == ids[0]


def test_recent_slots_have_a_reserved_quota(store, monkeypatch):
    ids = add_slots(store, *[[1, 2]] * 40, *[[9]] * 20, [2])
    assert ids[-1] not in search_messages(store, [1, 2], 6)
    monkeypatch.setattr(inverted_index, "RECENT_SLOT_COUNT", 10)
    results = search_messages(store, [1, 2], 6)
    assert ids[-1] in results
    assert len(set(results) & set(ids[:40])) == 5


def test_a_search_reads_rare_terms_first_within_its_postings_budget(store, monkeypatch):
    monkeypatch.setattr(inverted_index, "MAX_POSTINGS", 11)
    ids = add_slots(store, [1], *[[2]] * 50)
    assert set(search_messages(store, [2, 1], 99)) == {ids[0], *ids[-10:]}


def test_mentions_of_a_frequent_speaker_have_a_reserved_quota(store, monkeypatch):
    ids = add_slots(store, [1], [9], *[[get_name_term(1), 2]] * 40)
    assert search_messages(store, [1, 2], 6) == search_messages(store, [1], 6)
    assert ids[0] not in search_messages(store, [1, 2], 6)
    monkeypatch.setattr(inverted_index, "FREQUENT_SPEAKER_THRESHOLD", 10)
    assert ids[0] in search_messages(store, [1, 2], 6)
