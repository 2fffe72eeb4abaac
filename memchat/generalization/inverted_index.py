"""The terms of the inverted index, and ranking by IDF.

The terms implement the word and cluster hashes of Weston et al. 2014, section 3.3. A word's term
is its id, which is non-negative; a cluster's term is negative. There is no vocabulary: a word id
is a hash of the spelling, and every vector has a nearest cluster.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from memchat.input.words import compute_name_ids, compute_word_id
from memchat.storage.interface import SearchIndex
from memchat.storage.records import ID_TYPE, Ids, Postings

# Bounds on one search, independent of the chat's size. Frequent terms are the least informative,
# so they are read last and truncated to their latest postings.
MAX_TERMS = 96
MAX_POSTINGS_PER_TERM = 50_000
MAX_POSTINGS = 150_000
IDF_EXPONENT = 1.5  # in a large chat, several common words co-occur by chance
PREVIOUS_SLOT_WEIGHT, NEXT_SLOT_WEIGHT = 0.4, 0.2
# Two subsets have a reserved quota of the results: the latest slots, which are queried most, and
# the mentions of a frequent speaker, which that speaker's own messages would outrank.
RECENT_SLOT_COUNT = 2_000
FREQUENT_SPEAKER_THRESHOLD = 500  # slots
RESERVED_QUOTA_DIVISOR = 3


def get_cluster_terms(clusters: NDArray[np.integer]) -> Ids:
    return (-1 - clusters).astype(ID_TYPE)


def get_speaker_term(speaker_id: str | None) -> int:
    return compute_word_id(f"<speaker> {speaker_id or ''}")


def get_name_term(word: int) -> int:
    """The term of every slot whose speaker has `word` in their name."""
    return word ^ 0x5555_5555


def compute_terms(
    words: Ids, clusters: NDArray[np.integer], speaker: str | None, speaker_id: str | None
) -> Ids:
    author = np.array(
        [get_speaker_term(speaker_id), *map(get_name_term, compute_name_ids(speaker))], ID_TYPE
    )
    return np.unique(np.concatenate([words, get_cluster_terms(clusters), author])).astype(ID_TYPE)


def compute_idf(document_frequency: int, slot_count: int) -> float:
    """Inverse document frequency, smoothed to be positive."""
    return math.log(1 + (slot_count + 1) / (document_frequency + 0.5))


def count_word_slots(index: SearchIndex, words: Iterable[int]) -> dict[int, int]:
    """The number of slots that have each word in their text or their speaker's name."""
    terms_by_word = {word: (word, get_name_term(word)) for word in words}
    frequencies = index.count_postings(term for terms in terms_by_word.values() for term in terms)
    return {
        word: sum(frequencies.get(term, 0) for term in terms)
        for word, terms in terms_by_word.items()
    }


def search_index(index: SearchIndex, term_weights: Mapping[int, float], count: int) -> list[int]:
    """The ids of the top `count` slots by the summed, IDF-scaled weights of their terms."""
    name_terms = {word: get_name_term(word) for word in term_weights if word >= 0}
    frequencies = index.count_postings([*term_weights, *name_terms.values()])
    weights: dict[int, float] = {}
    for query_term, weight in term_weights.items():
        terms = [term for term in (query_term, name_terms.get(query_term)) if term in frequencies]
        weight *= compute_idf(sum(frequencies[term] for term in terms), index.size) ** IDF_EXPONENT
        weights |= dict.fromkeys(terms, weight)
    limits, remaining_budget = {}, MAX_POSTINGS
    for term in sorted(weights, key=lambda term: (-weights[term], frequencies[term]))[:MAX_TERMS]:
        if remaining_budget > 0:
            limits[term] = min(frequencies[term], MAX_POSTINGS_PER_TERM, remaining_budget)
            remaining_budget -= limits[term]
    postings = index.read_postings(limits)
    if not any(map(len, postings)):
        return []
    slot_ids, scores = _accumulate_scores(postings, [weights[term] for term in limits])
    ranking = _select_top(scores, count)
    reserved_subsets = [
        slot_ids.searchsorted(mentions)
        for term, mentions in zip(limits, postings, strict=True)
        if term in name_terms
        and frequencies.get(name_terms[term], 0)
        > max(FREQUENT_SPEAKER_THRESHOLD, frequencies[term])
    ]
    if index.size > RECENT_SLOT_COUNT:
        first_recent = slot_ids.searchsorted(np.int64(index.last_slot_id - RECENT_SLOT_COUNT))
        reserved_subsets.append(np.arange(first_recent, len(slot_ids)))
    for subset in reserved_subsets:
        reserved = subset[_select_top(scores[subset], count // RESERVED_QUOTA_DIVISOR)]
        ranking = _interleave_rankings(ranking, reserved)
    return list(slot_ids[ranking[:count]].tolist())


def _accumulate_scores(
    postings: Sequence[Postings], weights: Sequence[float]
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Slot ids and scores. Adjacent slots contribute, since a reply often omits its subject."""
    # Each weight is packed into the low bits of a slot id, because sort is faster than argsort.
    weight_bits = np.array(weights, np.float32).view(np.uint32)
    pairs = np.concatenate(postings, dtype=np.int64) << 32
    pairs |= weight_bits.repeat([len(term_postings) for term_postings in postings])
    pairs.sort()
    slot_ids = pairs >> 32
    ends = np.flatnonzero(np.append(slot_ids[1:] != slot_ids[:-1], True))
    sums = pairs.astype(np.uint32).view(np.float32).cumsum(dtype=np.float64)[ends]
    slot_ids, base_scores = slot_ids[ends], np.diff(sums, prepend=0).astype(np.float32)
    is_adjacent, scores = np.diff(slot_ids) == 1, base_scores.copy()
    scores[1:] += PREVIOUS_SLOT_WEIGHT * base_scores[:-1] * is_adjacent
    scores[:-1] += NEXT_SLOT_WEIGHT * base_scores[1:] * is_adjacent
    return slot_ids, scores


def _select_top(scores: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    """Indices by descending score. The later index wins a tie."""
    threshold = np.partition(scores, -count)[-count] if len(scores) > count else 0
    top = np.flatnonzero(scores >= threshold)
    return top[np.argsort(scores[top], kind="stable")[::-1][:count]]


def _interleave_rankings(
    overall: NDArray[np.int64], reserved: NDArray[np.int64]
) -> NDArray[np.int64]:
    positions = [np.arange(len(overall)), (RESERVED_QUOTA_DIVISOR - 1) * np.arange(len(reserved))]
    merged = np.concatenate([overall, reserved])[np.concatenate(positions).argsort(kind="stable")]
    return merged[np.sort(np.unique(merged, return_index=True)[1])]
