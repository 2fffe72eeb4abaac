from datetime import UTC, datetime
from unittest.mock import Mock

from memchat import Message
from memchat.input.question import Question
from memchat.input.words import compute_word_id
from memchat.output.candidates import MAX_DUPLICATES, CandidateSet


def test_skipping_duplicates_takes_few_index_calls(small_bot):
    chat = small_bot.chat("a")
    chat.remember_many([Message("Omar ran home."), *[Message("Omar ran.")] * 250])
    with chat._memory.search_transaction(small_bot.network.encoder_name) as (_, index):
        index.load_slots = Mock(wraps=index.load_slots)
        candidates = CandidateSet(index, Question("Omar?", datetime.now(UTC)))
        candidates.add_matches({compute_word_id("Omar"): 1.0}, 16)
    assert len(candidates.slots) == MAX_DUPLICATES + 1
    assert index.load_slots.call_count <= 6
