from datetime import UTC, datetime

import pytest
import regex
import Stemmer

from memchat import MemChat, Message, pipeline
from memchat.generalization.memory import ChatMemory
from memchat.networks.loading import SHIPPED_WEIGHTS, load_network
from memchat.storage.backends import open_store


def test_two_networks_share_a_store(small_bot, db):
    first = small_bot.chat("a").remember("Rosa went to the attic.")
    with MemChat(db) as default:
        assert default.chat("a").recall("attic") == [first]
        edited = default.chat("a").remember("Rosa went to the barn.", key=first.key)
    assert small_bot.chat("a").recall("barn") == [edited]
    assert small_bot.chat("a").recall("attic") == []


@pytest.mark.parametrize("replacement", [None, "the new text"])
def test_a_message_erased_while_it_is_encoded_leaves_no_slot(db, small_model, replacement):
    network, memory = load_network(small_model), ChatMemory(open_store(db), "a")
    with memory.write_transaction() as messages:
        messages.upsert_message(Message("the old text", key="k", at=datetime.now(UTC)))

    def encode_during_erasure(pending):
        with MemChat(db) as other:
            other.chat("a").clear()
            if replacement:
                other.chat("a").remember(replacement, key="k")
        return network.encode(pending)

    memory.update_index(network.encoder_name, encode_during_erasure)
    with memory.search_transaction(network.encoder_name) as (_, index):
        assert index.size == 0
    with MemChat(db, model=small_model) as bot:
        assert [found.text for found in bot.chat("a").recall("text")] == [replacement] * bool(
            replacement
        )


def test_indexing_is_deferred_until_a_batch_a_search_or_a_long_message(small_bot):
    chat = small_bot.chat("a")
    for number in range(pipeline.BATCH_SIZE_AFTER_LOADING + 2):
        last = chat.remember(f"Rosa took map{number}.")
    assert chat._memory.count_unindexed(99) == 2
    assert chat.recall(last.text, k=1) == [last]
    chat.remember("Omar ran. " * pipeline.LONG_TEXT_CHARACTERS)
    assert chat._memory.count_unindexed(99) == 0


def test_indexing_reports_its_progress(small_bot, monkeypatch):
    monkeypatch.setattr("memchat.generalization.memory.BATCH_SIZE", 2)
    chat, network, calls = small_bot.chat("a"), small_bot.network, []
    chat.store_messages(Message(f"note {number}") for number in range(5))
    chat._memory.update_index(network.encoder_name, network.encode, lambda *c: calls.append(c))
    assert calls == [(0, 5), (2, 5), (4, 5)]


def test_set_me_indexes_the_attributed_messages_again(small_bot):
    chat = small_bot.chat("a")
    memory = chat.remember("The kettle leaks.")
    assert chat.recall("Thandeka") == []
    chat.set_me("Thandeka")
    assert [found.id for found in chat.recall("Thandeka")] == [memory.id]
    assert small_bot.check() == []


@pytest.mark.parametrize(
    ("target", "replacement"),
    [
        ("memchat.input.words._stemmer", Stemmer.Stemmer("porter")),
        ("memchat.input.words._WORD", regex.compile(r"(?P<unspaced>\p{Han})|\w+")),
        ("memchat.input.sentences.MAX_PASSAGE_CHARACTERS", 200),
    ],
)
def test_a_change_in_text_processing_changes_the_encoder_name(
    small_model, monkeypatch, target, replacement
):
    def list_encoder_names():
        return {load_network(path).encoder_name for path in (small_model, SHIPPED_WEIGHTS)}

    original_names = list_encoder_names()
    assert list_encoder_names() == original_names
    monkeypatch.setattr(target, replacement)
    assert list_encoder_names().isdisjoint(original_names)
