"""Finds the messages that repeat a message's content, by weighted word overlap."""

import numpy as np

from memchat.generalization.inverted_index import compute_idf, search_index
from memchat.input.sentences import find_sentences
from memchat.input.words import compute_word_id, split_plain_words
from memchat.storage.interface import SearchIndex
from memchat.storage.records import ID_TYPE
from memchat.types import Memory

CANDIDATE_COUNT = 200
MIN_COVERAGE = 0.6
# An identifier is a word with a digit, such as a PIN. A rare one is a repeat in any context.
MIN_IDENTIFIER_LENGTH = 4
MAX_IDENTIFIER_FREQUENCY = 8
IDENTIFIER_WEIGHT = 2


def find_repeating_message_ids(index: SearchIndex, memory: Memory) -> set[int]:
    """Those that contain a rare identifier of `memory`, or most of one of its sentences."""
    spellings = {compute_word_id(word): word for word in split_plain_words(memory.text)}
    frequencies = dict.fromkeys(spellings, 0) | index.count_postings(spellings)
    # IDF says little in a small chat, so length serves as a prior on a word's information.
    weights = {
        word_id: compute_idf(frequencies[word_id], index.size)
        * len(word)
        * (IDENTIFIER_WEIGHT if _has_digit(word) else 1)
        for word_id, word in spellings.items()
    }
    identifiers = {
        word_id
        for word_id, word in spellings.items()
        if _has_digit(word)
        and len(word) >= MIN_IDENTIFIER_LENGTH
        and frequencies[word_id] <= MAX_IDENTIFIER_FREQUENCY
    }
    sentences = [
        set(map(compute_word_id, split_plain_words(memory.text[start:stop]))) & weights.keys()
        for start, stop in find_sentences(memory.text)
    ]
    # A one-word sentence beside longer ones is usually an interjection.
    sentences = [sentence for sentence in sentences if len(sentence) > 1] or sentences

    def is_repeat(words: set[int]) -> bool:
        return not identifiers.isdisjoint(words) or any(
            sum(weights[word] for word in sentence & words)
            > MIN_COVERAGE * sum(weights[word] for word in sentence)
            for sentence in sentences
        )

    slot_ids = search_index(index, dict.fromkeys(spellings, 1.0), CANDIDATE_COUNT)
    return {
        slot.message_id
        for slot in index.load_slots(slot_ids)
        if slot.message_id != memory.id
        and is_repeat(set(np.frombuffer(slot.words, ID_TYPE).tolist()))
    }


def _has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))
