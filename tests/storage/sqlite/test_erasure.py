import random
import struct
from contextlib import closing
from datetime import UTC, datetime
from itertools import compress, count

import numpy as np
import pytest

from memchat import MemChat, Message
from memchat.input.words import compute_word_id
from memchat.storage.backends import open_store
from memchat.storage.records import ID_TYPE, SlotRecord

NOW = datetime.now(UTC)


@pytest.mark.parametrize(
    "erase",
    [
        lambda chat: chat.forget(key="m"),
        lambda chat: chat.clear(),
        lambda chat: chat.remember("something else", key="m"),
        lambda chat: chat.say("something else", key="m"),
    ],
)
@pytest.mark.parametrize("padding", [0, 20_000])
def test_erased_text_is_in_no_byte_of_the_open_store(small_bot, store_bytes, erase, padding):
    chat = small_bot.chat("a")
    chat.remember("and so on " * (padding // 10) + "the code is xyloquartz 暗号", key="m")
    assert b"xyloquartz" in store_bytes()
    erase(chat)
    assert b"xyloquartz" not in store_bytes()
    assert "暗号".encode() not in store_bytes()
    assert chat.recall("xyloquartz") == []


def test_no_stale_copy_outlives_many_edits_and_erasures(small_bot, store_bytes):
    rng, chat = random.Random(0), small_bot.chat("a")
    live = {str(n): f"first{n}x " * rng.randint(1, 60) for n in range(400)}
    chat.remember_many([Message(text, key=key) for key, text in live.items()])
    erased_words = []
    for step in range(500):
        key = rng.choice(list(live))
        erased_words.append(live.pop(key).split()[0])
        if rng.random() < 0.5:
            chat.forget(key=key)
        else:
            live[key] = chat.remember(f"later{step}x " * rng.randint(1, 60), key=key).text
    content = store_bytes()
    assert [word for word in erased_words if word.encode() in content] == []
    assert {memory.key: memory.text for memory in chat.history()} == live


def test_erasure_reaches_the_index_of_a_network_that_is_not_loaded(small_bot, db):
    memory = small_bot.chat("a").say("Rosa went to the attic.").memory
    with MemChat(db) as other:
        other.chat("a").forget(memory.id)
    with closing(open_store(db)) as store, store.read_transaction("a") as messages:
        index = messages.open_index(small_bot.network.encoder_name)
        assert (index.size, index.count_postings([compute_word_id("attic")])) == (0, {})


def create_record(rng):
    """A message and its slot, with random values that can be searched for in the file."""
    names = {name: rng.randbytes(8).hex() for name in ("speaker", "speaker_id", "conversation")}
    text, key = rng.randbytes(rng.randint(8, 200)).hex(), rng.randbytes(8).hex()
    unique_words = [rng.randrange(2**24, 2**31) | 0x808080 for _ in range(3)]
    words = np.array([*unique_words, rng.randrange(5), 5 + rng.randrange(500)], ID_TYPE)
    vectors = rng.randbytes(rng.randint(48, 900))
    message = Message(text, key=key, at=NOW, **names)
    return message, SlotRecord(0, len(text), words, np.sort(words), vectors, 0, 1, "tells")


def list_traces(message, slot, slot_id):
    strings = (message.text, message.key, message.speaker, message.speaker_id, message.conversation)
    traces = [string[:16].encode() for string in strings] + [slot.vectors[:16], slot.vectors[-16:]]
    traces.append(slot.words.tobytes())
    # A posting is stored next to its term. In a SQL key, a term would be big-endian.
    for term in slot.words[:3].tolist():
        traces += [struct.pack("<Ii", slot_id, term), *(struct.pack(f"{o}i", term) for o in "<>")]
    return traces


def find_traces(traces, content):
    """Those that occur in `content`. A prefilter makes thousands of searches fast."""
    windows = np.ndarray(len(content) - 3, "<u4", content, strides=(1,))
    prefixes = np.array([int.from_bytes(trace[:4], "little") for trace in traces], "<u4")
    is_present = np.isin(prefixes, np.unique(windows))
    return [trace for trace in compress(traces, is_present) if trace in content]


@pytest.mark.parametrize("erase_all", [False, True])
def test_nothing_derived_from_erased_messages_is_in_the_file(db, store_bytes, erase_all):
    rng, live, erased, slot_ids = random.Random(1), {}, [], count(1)
    with closing(open_store(db)) as store:
        for _ in range(8):
            with store.write_transaction("a") as messages:
                records = [create_record(rng) for _ in range(512)]
                slots = {messages.upsert_message(message).id: [slot] for message, slot in records}
                messages.open_index("e").add_slots(slots, messages.count_revised(0)[1])
                live |= {m.key: list_traces(m, slot, next(slot_ids)) for m, slot in records}
            with store.write_transaction("a") as messages:  # never the last, whose id is reused
                keys = rng.sample(list(live)[:-1], 300)
                assert messages.erase_messages(keys) == 300
                erased += [trace for key in keys for trace in live.pop(key)]
        stored = next(iter(live.values()))[:10]
        assert find_traces(stored, store_bytes()) == stored
        if erase_all:
            with store.write_transaction("a") as messages:
                messages.clear()
            erased += [trace for traces in live.values() for trace in traces]
        found = find_traces(erased, store_bytes())
        assert store.check_integrity() == []
    assert [trace for trace in found if len(trace) > 4] == []
    # Live random bytes contain any given four bytes with a probability of about 0.03%.
    assert len(found) <= (0 if erase_all else 15)


def test_no_run_keeps_the_posting_of_an_erased_slot(db, store_bytes):
    terms = np.array([7], ID_TYPE)
    slot = SlotRecord(0, 1, terms, terms, b"", 0, 1, "tells")
    with closing(open_store(db)) as store:
        for _ in range(20):
            with store.write_transaction("a") as messages:
                batch = [messages.upsert_message(Message("x", at=NOW)) for _ in range(100)]
                messages.open_index("e").add_slots({memory.id: [slot] for memory in batch}, 0)
        pairs = [struct.pack("<II", slot_id, slot_id + 1) for slot_id in range(303, 2000, 100)]
        assert find_traces(pairs, store_bytes()) == pairs
        with store.write_transaction("a") as messages:
            messages.erase_messages(m.key for m in messages.list_latest(2000) if m.id % 100 == 3)
        assert find_traces(pairs, store_bytes()) == []


def test_names_are_erased_with_their_last_use(bot, store_bytes):
    chat = bot.chat("a", timezone="UTC")
    first, second = (chat.remember("x", "Thandeka", speaker_id="u-4821") for _ in range(2))
    chat.forget(first.id)
    assert list(chat.history()) == [second]
    chat.forget(second.id)
    chat.set_me("Xylander")
    chat.clear()
    assert find_traces([b"Thandeka", b"u-4821", b"Xylander"], store_bytes()) == []


def test_edits_reuse_the_space_that_they_erase(db):
    terms = np.arange(3000, dtype=ID_TYPE)
    with closing(open_store(db)) as store:
        for number in range(500):
            with store.write_transaction("a") as messages:
                memory = messages.upsert_message(Message("x" * (20_000 + number), key="k", at=NOW))
                slot = SlotRecord(0, 1, terms, terms + number, bytes(20_000), 0, 1, "tells")
                messages.open_index("e").add_slots({memory.id: [slot]}, 0)
        with store.write_transaction("a") as messages:
            messages.clear()
    assert db.stat().st_size < 400_000
