"""Multi-hop search: each hop scores the candidates, selects a support and expands the query."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from memchat.generalization.event_index import find_slots_about
from memchat.generalization.inverted_index import (
    IDF_EXPONENT,
    compute_idf,
    count_word_slots,
    get_cluster_terms,
    get_speaker_term,
)
from memchat.generalization.quantizer import EmbeddingQuantizer
from memchat.input.question import Question
from memchat.output.candidates import CandidateSet
from memchat.output.context import find_context_turns
from memchat.output.evidence import drop_unanswered_questions
from memchat.output.features import DAY, FeatureExtractor, Query, ScorerFeatures, collate_features
from memchat.output.retrieval import Hit, Retrieval
from memchat.output.scorer import Scorer
from memchat.storage.interface import SearchIndex
from memchat.storage.records import Ids

ALTERNATIVES_PER_HOP = 2
MAX_DATED_CANDIDATES = 32


@dataclass(frozen=True)
class SearchConfig:
    """Tuned together with a network's scorer, so it is part of that network's config."""

    min_candidates: int = 112
    # In a large chat, hundreds of slots tie on a short question's terms. So the candidate count is
    # at least this factor times the square root of the index size.
    answer_growth_factor: float = 0.6
    ranking_growth_factor: float = 0.2
    candidates_per_hop: int = 32
    clusters_per_word: int = 8
    cluster_weight: float = 0.075  # times the squared cosine and the word's own weight
    max_hops: int = 8
    stop_threshold: float = 0.6
    max_extra_passages: int = 4
    min_extra_passage_score: float = 0.01
    reads_context_turns: bool = False
    # In LongMemEval's training split, a user's passage is e^4.5 times as likely to be the evidence.
    assistant_logit_penalty: float = 4.5


class Search:
    def __init__(
        self,
        index: SearchIndex,
        quantizer: EmbeddingQuantizer,
        question: Question,
        query: Query,
        config: SearchConfig,
        result_count: int | None = None,
        keep_duplicates: bool = False,
    ) -> None:
        """`result_count` selects a single-hop ranking of that many messages, with duplicates."""
        self.config = config
        self._quantizer = quantizer
        self._index = index
        dated_ids = find_slots_about(index, question.windows)
        self._extractor = FeatureExtractor(index, query, dated_ids)
        self.supports: list[int] = []  # indices in `candidates.slots`
        is_ranking = result_count is not None
        self.candidates = candidates = CandidateSet(index, question, keep_duplicates or is_ranking)
        growth_factor = config.ranking_growth_factor if is_ranking else config.answer_growth_factor
        size = max(
            config.min_candidates, 2 * (result_count or 0), int(growth_factor * index.size**0.5)
        )
        term_weights = self._compute_term_weights(query.words, query.vectors, query.asker_id)
        candidates.add_matches(term_weights, size, with_neighbors=16)
        if assistant_count := sum(slot.role != "user" for slot in candidates.slots):
            candidates.add_matches(term_weights, min(size, assistant_count), exclude_assistant=True)
        slot_ids = index.find_latest(max(8, size - len(candidates.slots)))
        for start, end in query.date_ranges:
            slot_ids += index.find_latest(32, since=start, before=end)
            slot_ids += index.find_latest(16, since=end, before=end + 7 * DAY)
        candidates.add_slots(slot_ids + sorted(dated_ids, reverse=True)[:MAX_DATED_CANDIDATES])

    @property
    def is_exhausted(self) -> bool:
        return len(self.supports) == len(self.candidates.slots)

    def extract_features(self) -> tuple[ScorerFeatures, list[int]]:
        return self._extractor.extract_features(self.candidates.slots, self.supports)

    def add_support(self, candidate_index: int) -> None:
        """Selects a candidate whose features have been extracted, and searches for its terms."""
        self.supports.append(candidate_index)
        slot = self.candidates.slots[candidate_index]
        if len(self.candidates.slots) < self._index.size:
            words, vectors = self._extractor.get_words(candidate_index)
            term_weights = self._compute_term_weights(words, vectors, slot.speaker_id)
            self.candidates.add_matches(term_weights, self.config.candidates_per_hop)
            self.candidates.add_neighbors([slot])

    @torch.inference_mode()
    def score_candidates(self, scorer: Scorer) -> tuple[list[tuple[int, float]], float]:
        """(index, probability) of each unselected candidate, best first, and P(stop)."""
        features, order = self.extract_features()
        logits = scorer(collate_features([features]))[0][0]
        slots = self.candidates.slots
        is_assistant = torch.tensor([slots[index].role != "user" for index in order])
        if is_assistant.any():  # redistributes probability among slots; P(stop) is unchanged
            penalized = logits[:-1] - self.config.assistant_logit_penalty * is_assistant
            logits[:-1] = penalized.log_softmax(0) + logits[:-1].logsumexp(0)
        *probabilities, stop_probability = logits.softmax(-1).tolist()
        rows = logits[:-1].argsort(descending=True)[: int(features.is_selectable.sum())].tolist()
        return [(order[row], probabilities[row]) for row in rows], stop_probability

    def rank_candidates(self, scorer: Scorer) -> list[Hit]:
        return [] if self.is_exhausted else self._create_hits(self.score_candidates(scorer)[0])

    def run_hops(self, scorer: Scorer, passage_count: int | None = None) -> Retrieval[None]:
        """With `passage_count`, the extra passages make up that many, however unlikely they are."""
        config, retrieval = self.config, Retrieval[None]()
        rankings: list[list[tuple[int, float]]] = []
        while not self.is_exhausted:
            ranking, stop_probability = self.score_candidates(scorer)
            rankings.append(ranking)
            if stop_probability >= config.stop_threshold or len(self.supports) == config.max_hops:
                break
            retrieval.hops.append(self._create_hits(ranking[: 1 + ALTERNATIVES_PER_HOP]))
            self.add_support(ranking[0][0])
        if passage_count:
            extra_hits = self._create_hits(_fuse_rankings(rankings))
        else:
            ranking = rankings[-1][: config.max_extra_passages] if rankings else []
            extra_hits = [
                hit
                for hit in self._create_hits(ranking)
                if hit.score >= config.min_extra_passage_score
            ]
        if config.reads_context_turns:
            turns = find_context_turns(retrieval.supports + extra_hits[:2], self.candidates.slots)
            extra_hits = extra_hits[:2] + turns + extra_hits[2:]
        support_ids = {hit.slot.id for hit in retrieval.supports}
        distinct = {hit.slot.id: hit for hit in extra_hits if hit.slot.id not in support_ids}
        retrieval.extra_passages = list(distinct.values())
        retrieval = drop_unanswered_questions(retrieval)
        if passage_count:
            del retrieval.extra_passages[passage_count - len(retrieval.hops) :]
        return retrieval

    def _create_hits(self, ranking: list[tuple[int, float]]) -> list[Hit]:
        return [Hit(self.candidates.slots[index], probability) for index, probability in ranking]

    def _compute_term_weights(
        self, words: Ids, vectors: Tensor, speaker_id: str | None
    ) -> dict[int, float]:
        """A cluster term is scaled by its word's IDF: a common word's clusters can be small."""
        frequencies = count_word_slots(self._index, words.tolist())
        idfs = np.array(
            [[compute_idf(frequencies[word], self._index.size)] for word in words.tolist()]
        )
        cosines, clusters = self._quantizer.find_nearest_clusters(
            vectors, self.config.clusters_per_word
        )
        weights = self.config.cluster_weight * cosines.numpy() ** 2 * idfs**IDF_EXPONENT
        terms, term_indices = np.unique(get_cluster_terms(clusters.numpy()), return_inverse=True)
        totals = np.bincount(term_indices.flatten(), weights.flatten())
        word_weights = dict.fromkeys([*frequencies, get_speaker_term(speaker_id)], 1.0)
        return word_weights | dict(zip(terms.tolist(), totals.tolist(), strict=True))


def _fuse_rankings(rankings: list[list[tuple[int, float]]]) -> list[tuple[int, float]]:
    """Scores each candidate by its best probability, given that the hop does not stop."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        total = sum(probability for _, probability in ranking) or 1.0
        for index, probability in ranking:
            scores[index] = max(scores[index], probability / total)
    return sorted(scores.items(), key=lambda item: -item[1])
