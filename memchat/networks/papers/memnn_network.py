"""Adapts a MemNN to the `Network` interface. The inverted index supplies each hop's candidates."""

import math
from collections.abc import Sequence

import numpy as np

from memchat.generalization.inverted_index import get_cluster_terms
from memchat.input.question import Passage, Question
from memchat.input.sentences import find_passages, find_sentences
from memchat.input.slot import ID_TYPE, Ids
from memchat.input.words import Span, split_plain_words
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.papers.base import (
    HITS_PER_HOP,
    MAX_CANDIDATES,
    PaperNetworkBase,
    extract_word_ids,
    find_surface_forms,
    select_statements,
)
from memchat.networks.papers.memnn import MARGIN, Dictionary, MemNN, MemNNPredictor
from memchat.networks.papers.memnn_features import UNANSWERABLE, Fact, MemNNConfig
from memchat.networks.papers.segmenter import Segmenter
from memchat.output.candidates import CandidateSet, merge_term_weights
from memchat.output.retrieval import Hit, Retrieval
from memchat.response.confidence import Response
from memchat.storage.interface import SearchIndex
from memchat.storage.records import StoredSlot
from memchat.types import Candidate

CANDIDATES_PER_HOP = 64
CLUSTER_WEIGHT = 0.3
ODDS_PER_MARGIN = 50  # converts a ranking's margins to probabilities


class MemNNNetwork(PaperNetworkBase):
    def _load_model(self, checkpoint: Checkpoint) -> None:
        config = MemNNConfig(**self._config["shape"])
        model = MemNN(config, Dictionary(**self._config["dictionary"]))
        self._predictor = MemNNPredictor(checkpoint.load_module("memnn", model))
        self._word_clusters: dict[str, int] = dict(self._config["clusters"])
        self._segmenter = None
        if config.use_segmenter:
            segmenter = Segmenter(self._config["stream_words"], config.dimensions)
            self._segmenter = checkpoint.load_module("segmenter", segmenter)

    def _split_into_slots(self, text: str) -> list[Span]:
        """One sentence per slot, as in training."""
        find_spans = self._segmenter.find_segments if self._segmenter else find_sentences
        return [
            (offset + start, offset + stop)
            for offset, end in find_passages(text)
            for start, stop in find_spans(text[offset:end])
        ]

    def _serialize_text(self, text: str) -> bytes:
        return "\n".join(split_plain_words(text)).encode()

    def _assign_clusters(self, text: str) -> Ids:
        known_words = [word for word in split_plain_words(text) if word in self._word_clusters]
        return np.array([self._word_clusters[word] for word in known_words], ID_TYPE)

    def retrieve(self, question: Question, index: SearchIndex) -> Retrieval[list[Fact]]:
        candidates = CandidateSet(index, question, keep_duplicates=True)
        slots: dict[Fact, StoredSlot] = {}

        def find_facts(supports: list[Fact]) -> list[Fact]:
            text = " ".join(supports[-1].words) if supports else question.text
            clusters = get_cluster_terms(self._assign_clusters(text))
            weights = merge_term_weights((extract_word_ids(text), 1.0), (clusters, CLUSTER_WEIGHT))
            candidates.add_matches(weights, CANDIDATES_PER_HOP)
            candidates.add_neighbors([slots[support] for support in supports[-1:]])
            for slot in select_statements(candidates):
                slots[Fact(slot.write_time, tuple(slot.vectors.decode().split("\n")))] = slot
            return list(slots)

        rankings = list(self._predictor.run_hops(split_plain_words(question.text), find_facts))
        hops = [
            [Hit(slots[fact], probability) for fact, probability in ranking[:HITS_PER_HOP]]
            for ranking in map(_convert_to_probabilities, rankings)
        ]
        return Retrieval(hops, state=[ranking[0][0] for ranking in rankings])

    def respond(
        self, question: Question, retrieval: Retrieval[list[Fact]], passages: Sequence[Passage]
    ) -> Response:
        assert retrieval.state is not None
        rankings = self._predictor.decode_answer(split_plain_words(question.text), retrieval.state)
        steps = [*map(_convert_to_probabilities, rankings)]
        surface_forms = find_surface_forms(passages)

        def create_candidate(words: list[str], probability: float) -> Candidate:
            items = [surface_forms.get(word, (word, ())) for word in words]
            text = None if UNANSWERABLE in words else ", ".join(dict(items))
            sources = dict.fromkeys(source for _, sources in items for source in sources)
            return Candidate(text, probability, tuple(sources))

        best = create_candidate(
            [step[0][0] for step in steps], math.prod(step[0][1] for step in steps)
        )
        alternatives = [
            create_candidate([word], score) for word, score in steps[0][1:MAX_CANDIDATES]
        ]
        return Response([best, *alternatives], best if best.text else None, best.score)


def _convert_to_probabilities[Item](ranking: list[tuple[Item, float]]) -> list[tuple[Item, float]]:
    weighted = [(item, ODDS_PER_MARGIN ** (margin / MARGIN)) for item, margin in ranking]
    total = sum(weight for _, weight in weighted)
    return [(item, weight / total) for item, weight in weighted]
