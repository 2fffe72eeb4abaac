"""Retrieval baselines: BM25, and one dense vector for each turn."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from memchat.inference.config import EncoderConfig
from memchat.input.embeddings import load_word_encoder
from memchat.input.words import compute_word_ids, find_words
from memchat.types import Message

K1, B = 1.5, 0.75  # BM25's usual parameters


class Baselines:
    """Both index a turn as "speaker: text", and skip an assistant's, which would dominate."""

    def __init__(self) -> None:
        self._config = EncoderConfig()
        self._encoder = load_word_encoder(self._config)

    def build_index(self, turns: Sequence[Message]) -> None:
        turns = [turn for turn in turns if turn.role == "user"] or turns
        self._keys = [turn.key or "" for turn in turns]
        texts = [f"{turn.speaker or turn.role}: {turn.text}" for turn in turns]
        passages = [self._config.passage_prefix + text for text in texts]
        self._embeddings = self._encoder.compute_text_embeddings(passages)
        term_counts = [_count_terms(text) for text in texts]
        lengths = np.array([counts.total() for counts in term_counts])
        self._length_norms = K1 * (1 - B + B * lengths / lengths.mean())
        self._postings: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for turn_index, counts in enumerate(term_counts):
            for term, frequency in counts.items():
                self._postings[term].append((turn_index, frequency))

    def rank_turns(self, question: str) -> dict[str, list[str]]:
        """Returns each baseline's keys, best first."""
        (query,) = self._encoder.compute_text_embeddings([self._config.query_prefix + question])
        systems = {"BM25": self._compute_bm25(question), "one vector": self._embeddings @ query}
        return {
            name: [self._keys[index] for index in scores.argsort(descending=True).tolist()]
            for name, scores in systems.items()
        }

    def _compute_bm25(self, question: str) -> Tensor:
        scores = np.zeros(len(self._keys))
        for term in set(_count_terms(question)) & self._postings.keys():
            indices, frequencies = np.array(self._postings[term]).T
            idf = np.log(1 + (len(scores) - len(indices) + 0.5) / (len(indices) + 0.5))
            scores[indices] += (
                idf * frequencies * (K1 + 1) / (frequencies + self._length_norms[indices])
            )
        return torch.from_numpy(scores)


def _count_terms(text: str) -> Counter[int]:
    return Counter(compute_word_ids(text, find_words(text)).tolist())
