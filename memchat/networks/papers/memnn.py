"""Memory Networks (Weston et al. 2014), with the bAbI paper's extensions (Weston et al. 2015).

O and R each score candidates against a context: s(x, y) = E(Φ(x))·E(Φ(y)). `FeatureMap` is Φ,
`EmbeddingScorer` is E, and `MemNNPredictor` runs the hops and decodes the answer.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from memchat.networks.papers.memnn_features import (
    STOP,
    UNANSWERABLE,
    Bag,
    Fact,
    FeatureMap,
    MemNNConfig,
    RankingInput,
    Words,
)

MARGIN = 1.0
MAX_ANSWER_WORDS = 8


class EmbeddingScorer(nn.Module):
    """Every parameter's first axis is the restart."""

    def __init__(
        self, config: MemNNConfig, features: Sequence[str], restart_count: int = 1
    ) -> None:
        super().__init__()
        self._config, n = config, config.dimensions
        self.feature_ids = {feature: index for index, feature in enumerate(features)}
        # Stored feature-major, so that one lookup serves every restart.
        self.U = nn.Parameter(0.1 * torch.randn(len(features), restart_count, n).transpose(0, 1))
        self.W = None
        if config.nonlinear or config.bin_count > 1:
            self.W = nn.Parameter(torch.randn(restart_count, config.bin_count * n, n) / n**0.5)
        self.time_weights = nn.Parameter(0.1 * torch.randn(restart_count, n, 2))

    def get_feature_ids(self, bag: Bag) -> list[list[int]]:
        """Returns the ids in each bin. Features that did not occur in training are omitted."""
        bins: list[list[int]] = [[] for _ in range(self._config.bin_count)]
        for bin_index, feature in bag:
            if (feature_id := self.feature_ids.get(feature)) is not None:
                bins[bin_index].append(feature_id)
        return bins

    def embed_bags(self, feature_ids: Tensor, offsets: Tensor) -> Tensor:
        """Returns [R, bags, n], from the concatenated ids of every bin of every bag."""
        restart_count, _, n = self.U.shape
        sums = embedding_bag(feature_ids, self.U.transpose(0, 1).flatten(1), offsets, mode="sum")
        sums = (
            sums.view(-1, self._config.bin_count, restart_count, n).permute(2, 0, 1, 3).flatten(2)
        )
        if self.W is None:
            return sums
        return ((sums.tanh() if self._config.nonlinear else sums) @ self.W).tanh()

    def forward(
        self, context: Tensor, candidates: Tensor, time_signs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """From [R, B, n], [R, B, N, n] and [B, N], returns the scores and the recency bonus.

        The paper's s(x, y, y') is then score(y) - score(y') ± that bonus. Its time features are
        0 or 1, so that an oldest-first scan ignores time at the first hop; these are ±1.
        """
        time_terms = (context @ self.time_weights) * self._config.write_time
        sign_weight, recency_bonus = time_terms.split(1, -1)
        return (candidates * context.unsqueeze(2)).sum(-1) + sign_weight * time_signs, recency_bonus

    @torch.no_grad()
    def score_candidates(self, ranking_input: RankingInput) -> list[tuple[int, list[float]]]:
        """Returns, for each restart, the best index and each candidate's margin over it."""
        bags = (ranking_input.context, *ranking_input.candidates)
        bins = [ids for bag in bags for ids in self.get_feature_ids(bag)]
        feature_ids, offsets, time_signs = (
            torch.tensor(values, dtype=torch.long, device=self.U.device)
            for values in (
                list(chain.from_iterable(bins)),
                list(accumulate(map(len, bins[:-1]), initial=0)),
                ranking_input.padded_time_signs,
            )
        )
        embeddings = self.embed_bags(feature_ids, offsets)
        scores, bonuses = self(embeddings[:, :1], embeddings[:, None, 1:], time_signs)
        return [
            _select_pairwise_argmax(restart_scores, bonus, len(ranking_input.time_signs))
            for restart_scores, bonus in zip(
                scores[:, 0].tolist(), bonuses.flatten().tolist(), strict=True
            )
        ]


def _select_pairwise_argmax(
    scores: list[float], recency_bonus: float, fact_count: int
) -> tuple[int, list[float]]:
    """The paper's algorithm 1: compares each candidate in turn with the best so far."""

    def compute_margin(index: int, other: int) -> float:
        time_sign = (index > other) - (index < other) if max(index, other) < fact_count else 0
        return scores[index] - scores[other] + recency_bonus * time_sign

    best = 0
    for index in range(1, len(scores)):
        if compute_margin(index, best) > 0:
            best = index
    return best, [compute_margin(index, best) for index in range(len(scores))]


class Dictionary(NamedTuple):
    """The vocabularies that a network derives from its corpus."""

    words: list[str]
    closed_answers: list[str]  # the answers that need not occur in the supports
    output_features: list[str]
    response_features: list[str]


class MemNN(nn.Module):
    def __init__(self, config: MemNNConfig, dictionary: Dictionary, restart_count: int = 1) -> None:
        super().__init__()
        self.config, self.dictionary = config, dictionary
        self.O = EmbeddingScorer(config, dictionary.output_features, restart_count)
        self.R = EmbeddingScorer(config, dictionary.response_features, restart_count)


class MemNNPredictor:
    """Restarts mostly take the same hops, so each input is scored once for all of them."""

    def __init__(self, model: MemNN) -> None:
        self._model = model
        self._feature_map = FeatureMap(model.config, frozenset(model.dictionary.words))
        self._score_candidates = lru_cache(64)(EmbeddingScorer.score_candidates)

    def run_hops(
        self, question: Words, find_facts: Callable[[list[Fact]], list[Fact]], restart: int = 0
    ) -> Iterator[list[tuple[Fact, float]]]:
        """Yields each hop's ranking. `find_facts` gives the candidates for the supports so far."""
        supports: list[Fact] = []
        while len(supports) < self._model.config.hops:
            facts = list_selectable_facts(self._model.config, find_facts(supports), supports)
            if not facts:
                return
            ranking_input = self._feature_map.build_support_input(question, supports, facts)
            best, margins = self._score_candidates(self._model.O, ranking_input)[restart]
            if best == len(facts):
                return
            supports.append(facts[best])
            yield _sort_by_margin(facts, best, margins)

    def decode_answer(
        self, question: Words, supports: Sequence[Fact], restart: int = 0
    ) -> Iterator[list[tuple[str, float]]]:
        """Yields the ranking for each word of the answer."""
        max_length = MAX_ANSWER_WORDS if self._model.config.use_adaptive_memory else 1
        prefix: Words = ()
        while len(prefix) < max_length and UNANSWERABLE not in prefix:
            options = list_answer_options(self._model.dictionary.closed_answers, supports, prefix)
            ranking_input = self._feature_map.build_answer_input(
                question, supports, prefix, options
            )
            best, margins = self._score_candidates(self._model.R, ranking_input)[restart]
            if options[best] == STOP:
                return
            prefix += (options[best],)
            yield _sort_by_margin(options, best, margins)


def list_answer_options(
    closed_answers: Sequence[str], supports: Sequence[Fact], prefix: Words
) -> list[str]:
    support_words = [word for support in supports for word in support.words]
    return list(dict.fromkeys([STOP if prefix else UNANSWERABLE, *closed_answers, *support_words]))


def list_selectable_facts(
    config: MemNNConfig, facts: Sequence[Fact], supports: Sequence[Fact]
) -> list[Fact]:
    """With a fixed hop count, a question that needs fewer hops selects its last support again."""
    return sorted(set(facts).difference(supports if config.use_adaptive_memory else ()))


def _sort_by_margin[Item](
    items: Sequence[Item], best: int, margins: list[float]
) -> list[tuple[Item, float]]:
    order = sorted(range(len(items)), key=lambda index: (index != best, -margins[index]))
    return [(items[index], min(margins[index], 0.0)) for index in order]
