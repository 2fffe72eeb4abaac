"""MemNN's feature map Φ (Weston et al. 2014 and 2015).

Every feature is named by a string. Saved networks list those strings, so they must not change.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

LINK_BIN_COUNT = 4
STOP, UNANSWERABLE, UNSEEN, BOUNDARY = "<stop>", "<never told>", "<unseen>", "<edge>"

Words = tuple[str, ...]
Feature = tuple[int, str]  # the bin of its word's position, and its name
Bag = tuple[Feature, ...]


@dataclass(frozen=True)
class MemNNConfig:
    dimensions: int = 50
    hops: int = 2  # the maximum, with adaptive memory
    write_time: bool = True  # section 3.4
    use_context_features: bool = False  # section 3.5: neighboring words represent an unseen word
    use_match_features: bool = False  # section 3.6: words shared with the context
    use_segmenter: bool = False  # section 3.2: splits a stream of words into memories
    use_adaptive_memory: bool = False  # O and R continue until a learned stop has the top score
    max_ngram_size: int = 1
    bin_count: int = 1  # above 1, multilinear: a matrix for each range of word positions
    nonlinear: bool = False
    use_link_features: bool = False  # not in the papers: a shared word's position in each sentence


class Fact(NamedTuple):
    time: Any  # any sortable value
    words: Words


class RankingInput(NamedTuple):
    """For O, the candidates are the facts, oldest first, and then the stop."""

    context: Bag
    candidates: tuple[Bag, ...]
    time_signs: tuple[int, ...] = ()  # each fact is older (-1) or newer (1) than the last support

    @property
    def padded_time_signs(self) -> list[int]:
        """0 for the candidates that are not facts."""
        return [*self.time_signs, *[0] * (len(self.candidates) - len(self.time_signs))]


class FeatureMap:
    def __init__(self, config: MemNNConfig, vocabulary: Collection[str]) -> None:
        self._config, self._vocabulary = config, vocabulary
        self._get_memory_features = lru_cache(50_000)(self._extract_memory_features)

    def build_support_input(
        self, question: Words, supports: Sequence[Fact], facts: Sequence[Fact]
    ) -> RankingInput:
        config, support_words = self._config, tuple(support.words for support in supports)
        depends_on_context = config.use_match_features or config.use_link_features
        context = (question, support_words) if depends_on_context else ((), ())  # the cache key
        candidates = [self._get_memory_features(fact.words, *context) for fact in facts]
        if config.use_link_features and not supports:
            bridges = self._extract_bridge_features(question, facts)
            candidates = [bag + extra for bag, extra in zip(candidates, bridges, strict=True)]
        if config.use_adaptive_memory:
            candidates.append(((0, STOP),))
        time = supports[-1].time if supports and config.write_time else None
        return RankingInput(
            self._extract_context_features(question, support_words),
            tuple(candidates),
            tuple(0 if time is None else (fact.time > time) - (fact.time < time) for fact in facts),
        )

    def build_answer_input(
        self, question: Words, supports: Sequence[Fact], prefix: Words, options: Sequence[str]
    ) -> RankingInput:
        """`prefix` is the answer so far."""
        support_words = tuple(support.words for support in supports)
        sources = [*_assign_roles(question, support_words), ("said", prefix)]

        def extract_option_features(word: str) -> Bag:
            name = word if word in self._vocabulary or word in (STOP, UNANSWERABLE) else UNSEEN
            matches = self._extract_match_features((word,), sources, use_source_context=True)
            return ((0, f"answer {name}"), *matches)

        context = self._extract_context_features(question, support_words)
        context += tuple(self._extract_word_features("said", prefix))
        return RankingInput(context, tuple(map(extract_option_features, options)))

    def _extract_context_features(self, question: Words, supports: Sequence[Words]) -> Bag:
        bag: list[Feature] = []
        for role, words in _assign_roles(question, supports):
            bag += self._extract_word_features(role, words)
        if self._config.use_link_features:
            bag.append((0, f"hop {len(supports)}"))
            for support in supports:
                bag += self._extract_link_features(support, "asked", question)
        return tuple(bag)

    def _extract_memory_features(
        self, words: Words, question: Words, supports: Sequence[Words]
    ) -> Bag:
        bag = [*self._extract_word_features("memory", words)]
        bag += self._extract_match_features(words, _assign_roles(question, supports))
        if self._config.use_link_features:
            bag += self._extract_link_features(words, "to question", question)
            if supports:
                bag += self._extract_link_features(words, "to last", supports[-1])
        return tuple(bag)

    def _extract_word_features(
        self, role: str, words: Words, included: Collection[str] | None = None
    ) -> Iterator[Feature]:
        padded = [BOUNDARY, *self._mask_unseen(words), BOUNDARY]
        for position, word in enumerate(words, 1):
            if included is None or word in included:
                bin_index = _compute_bin(position, words, self._config.bin_count)
                for size in range(1, min(position, self._config.max_ngram_size) + 1):
                    ngram = " ".join(padded[position + 1 - size : position + 1])
                    yield bin_index, f"{role} {ngram}"
                if self._config.use_context_features and word not in self._vocabulary:
                    yield bin_index, f"{role} after {padded[position - 1]}"
                    yield bin_index, f"{role} before {padded[position + 1]}"

    def _extract_match_features(
        self, words: Words, sources: Sequence[tuple[str, Words]], use_source_context: bool = False
    ) -> Iterator[Feature]:
        """A single word has no neighbors, so `use_source_context` takes those in the source."""
        for role, source in sources if self._config.use_match_features else ():
            shared = set(words) & set(source)
            yield from [(0, f"in {role}")] * len(shared)
            yield from self._extract_word_features(
                f"in {role}", source if use_source_context else words, shared
            )

    def _extract_link_features(self, words: Words, name: str, other: Words) -> Iterator[Feature]:
        """Crosses a shared n-gram's position in both sentences with each of `words`."""
        other_bins = _find_unique_ngrams(other)
        for ngram, bin_index in _find_unique_ngrams(words).items():
            if ngram in other_bins:
                link = f"{name} {len(ngram)} {bin_index} {other_bins[ngram]}"
                yield from ((0, f"{link} {word}") for word in ("", *self._mask_unseen(words)))

    def _extract_bridge_features(self, question: Words, facts: Sequence[Fact]) -> Iterator[Bag]:
        """A lookahead: each fact's words that occur in another fact that matches the question."""
        question_bins = _find_unique_ngrams(question)
        matched_bins = [
            {
                question_bins[ngram]
                for ngram in _find_unique_ngrams(fact.words)
                if ngram in question_bins
            }
            for fact in facts
        ]
        new_words = [sorted(set(fact.words).difference(question)) for fact in facts]
        pairs = list(zip(new_words, matched_bins, strict=True))
        fact_counts = Counter(key for words, bins in pairs for key in product(words, bins))
        for words, bins in pairs:
            yield tuple(
                (0, f"bridge {name} {bin_index}")
                for word, name in zip(words, self._mask_unseen(words), strict=True)
                for bin_index in range(LINK_BIN_COUNT)
                if fact_counts[word, bin_index] > (bin_index in bins)
            )

    def _mask_unseen(self, words: Sequence[str]) -> list[str]:
        return [word if word in self._vocabulary else UNSEEN for word in words]


def _assign_roles(question: Words, supports: Sequence[Words]) -> list[tuple[str, Words]]:
    """A word has an embedding for each role. "last", which the paper lacks, orders the supports."""
    last = [("last", support) for support in supports[-1:]]
    return [("question", question), *(("support", support) for support in supports), *last]


def _compute_bin(position: int, words: Words, bin_count: int) -> int:
    return (position * bin_count - 1) // len(words)


@lru_cache(50_000)
def _find_unique_ngrams(words: Words) -> dict[Words, int]:
    """Returns the unigrams and bigrams that occur exactly once, with their position bins."""
    occurrences = [(words[end - n : end], end) for n in (1, 2) for end in range(n, len(words) + 1)]
    counts = Counter(ngram for ngram, _ in occurrences)
    return {
        ngram: _compute_bin(end, words, LINK_BIN_COUNT)
        for ngram, end in occurrences
        if counts[ngram] == 1
    }
