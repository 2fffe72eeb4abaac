"""The paper's table 2: the word hash, the cluster hash, both, and a scan of every memory.

Each retrieves the same number of candidates for the same scorer.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.scale.haystack import LAST_DAY, Haystack
from benchmarks.scale.interfaces import measure_recall
from benchmarks.scale.stores import CHAT
from benchmarks.scale.timing import Metrics, measure_searches, time_calls
from memchat import MemChat
from memchat.generalization.inverted_index import compute_idf, count_word_slots, search_index
from memchat.generalization.quantizer import unpack_binary_embeddings
from memchat.input.question import Question
from memchat.input.slot import ID_TYPE
from memchat.input.words import compute_name_ids
from memchat.networks.default.follow_ups import resolve_question
from memchat.networks.default.network import DefaultNetwork
from memchat.output.features import Query
from memchat.storage.backends import open_store
from memchat.storage.interface import SearchIndex
from memchat.storage.records import StoredSlot

SEARCH_FUNCTION = "memchat.output.candidates.search_index"
HASHES: dict[str, Callable[[int], bool]] = {
    "Word terms": lambda term: term >= 0,
    "Cluster terms": lambda term: term < 0,
    "Both": lambda term: True,
}
SLOTS_PER_BLOCK = 512
TIMED_SCAN_COUNT = 3
RANKING_LENGTH = 2_000


def compare_hashes(path: Path, haystack: Haystack) -> dict[str, Metrics]:
    with MemChat(path) as bot:
        metrics = {
            name: _measure_hash(bot, haystack, is_included) for name, is_included in HASHES.items()
        }
        return metrics | {"Exhaustive scan": _measure_scan(bot, haystack)}


def _measure_hash(bot: MemChat, haystack: Haystack, is_included: Callable[[int], bool]) -> Metrics:
    def search_included_terms(
        index: SearchIndex, term_weights: Mapping[int, float], count: int
    ) -> list[int]:
        return search_index(
            index, {term: term_weights[term] for term in term_weights if is_included(term)}, count
        )

    def search_and_count(
        index: SearchIndex, term_weights: Mapping[int, float], count: int
    ) -> list[int]:
        slot_ids = search_included_terms(index, term_weights, index.size)
        candidate_counts.append(len(slot_ids))
        return slot_ids[:count]

    chat, candidate_counts = bot.chat(CHAT), list[int]()
    with patch(SEARCH_FUNCTION, search_included_terms):
        metrics = measure_recall(chat, haystack)
    with patch(SEARCH_FUNCTION, search_and_count):
        for question in haystack.questions[:40]:
            chat.recall(question.text)
    return metrics | {"candidates": median(candidate_counts)}


def _measure_scan(bot: MemChat, haystack: Haystack) -> Metrics:
    """All the questions share one scan, and the time is that of a scan for one of them."""
    chat, network = bot.chat(CHAT), bot.network
    assert isinstance(network, DefaultNetwork)
    texts = [question.text for question in haystack.questions]
    queries = [
        resolve_question(network.components, Question(text, LAST_DAY)).query for text in texts
    ]
    with closing(open_store(bot.path)) as store, store.read_transaction(CHAT) as repository:
        index = repository.open_index(network.encoder_name)
        scan = ExhaustiveSearch(index)
        rankings = dict(zip(texts, scan.rank_slots(queries), strict=True))
        scan_time = median(
            time_calls(lambda query: scan.rank_slots([query]), queries[:TIMED_SCAN_COUNT])
        )

    def recall_keys(text: str) -> list[str]:
        with patch(
            SEARCH_FUNCTION, lambda index, term_weights, count: rankings.get(text, [])[:count]
        ):
            return [memory.key for memory in chat.recall(text, at=LAST_DAY)]

    metrics = measure_searches(
        recall_keys, [(question.text, question.evidence) for question in haystack.questions]
    )
    return {
        "recall, ms": metrics["recall, ms"] + scan_time,
        "recall@10": metrics["recall@10"],
        "candidates": index.size,
    }


class ExhaustiveSearch:
    """Exhaustive IDF-weighted MaxSim."""

    def __init__(self, index: SearchIndex) -> None:
        self._index = index
        ids = list(range(1, index.last_slot_id + 1))  # the benchmark's stores have no erased slots
        self._ids = torch.tensor(ids)
        self._blocks = [
            _Block(sorted(index.load_slots(ids[start : start + SLOTS_PER_BLOCK])))
            for start in range(0, len(ids), SLOTS_PER_BLOCK)
        ]

    def rank_slots(self, queries: Sequence[Query]) -> list[list[int]]:
        words = np.concatenate([query.words for query in queries])
        frequencies = count_word_slots(self._index, words.tolist())
        weights = torch.tensor([compute_idf(frequencies[word], self._index.size) for word in words])
        parts = weights.split([len(query.words) for query in queries])
        query_weights, vectors = (
            torch.block_diag(*parts).T,
            torch.cat([query.vectors for query in queries]),
        )
        scores = torch.cat(
            [block.compute_max_similarity(words, vectors) @ query_weights for block in self._blocks]
        )
        return list(self._ids[scores.T.topk(min(RANKING_LENGTH, len(scores))).indices].tolist())


class _Block:
    def __init__(self, slots: Sequence[StoredSlot]) -> None:
        self._lengths = torch.tensor([len(slot.words) // ID_TYPE.itemsize for slot in slots])
        packed = torch.frombuffer(
            bytearray().join(slot.vectors for slot in slots), dtype=torch.uint8
        )
        self._packed = packed.view(int(self._lengths.sum()), -1)
        self._names = np.array([[*compute_name_ids(slot.speaker), -1][:1] for slot in slots])

    def compute_max_similarity(self, words: np.ndarray, vectors: torch.Tensor) -> torch.Tensor:
        pairs = unpack_binary_embeddings(self._packed) @ vectors.T
        maxima = torch.segment_reduce(pairs, "max", lengths=self._lengths)
        return maxima.masked_fill_(torch.from_numpy(self._names == words), 1)
