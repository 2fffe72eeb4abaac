"""Finds the messages that announce events or tasks, and those that may move or end them."""

from collections.abc import Sequence
from itertools import batched

import numpy as np
import torch
from numpy.typing import NDArray

from memchat.generalization.event_index import find_slots_about, find_tagged_slots
from memchat.generalization.inverted_index import compute_idf, count_word_slots
from memchat.generalization.quantizer import unpack_binary_embeddings
from memchat.input.question import Question
from memchat.input.tagging import Tag
from memchat.input.time.period import Period
from memchat.output.candidates import CandidateSet
from memchat.output.context import is_next_turn
from memchat.output.evidence import is_pure_question
from memchat.output.retrieval import Hit, Page
from memchat.storage.interface import SearchIndex
from memchat.storage.records import ID_TYPE, StoredSlot

MAX_TAGGED_SLOTS = 2_000
MAX_SEEDS = 48
MAX_UNTAGGED_SEEDS = 3
SEEDS_PER_PAGE = 8
RELATED_PER_PAGE = 9
RECENT_CANDIDATES, MATCHED_CANDIDATES = 48, 64
SIMILARITY_FLOOR = 0.25  # of two unrelated words' one-bit embeddings
UPDATE_BONUS, NEXT_TURN_BONUS, MIN_RELATEDNESS = 1.5, 2.0, 1.0


def find_event_pages(
    index: SearchIndex, question: Question, windows: Sequence[Period]
) -> list[Page]:
    tagged = find_tagged_slots(index, MAX_TAGGED_SLOTS)
    dated = find_slots_about(index, windows)
    planned = dated & (tagged[Tag.EVENT] | tagged[Tag.UPDATE])
    seeds = _load_seeds(index, question, planned)
    untagged = _load_seeds(index, question, dated - planned)
    seeds += [slot for slot in untagged if slot.speaker_id == question.speaker_id][
        :MAX_UNTAGGED_SEEDS
    ]
    # With nothing in the window, the latest events are the evidence that nothing is on.
    seeds = seeds or _load_seeds(index, question, tagged[Tag.EVENT])[:2]
    return _build_pages(index, question, seeds, tagged[Tag.UPDATE], tagged[Tag.EVENT])


def find_task_pages(index: SearchIndex, question: Question) -> list[Page]:
    tagged = find_tagged_slots(index, MAX_TAGGED_SLOTS)
    seeds = _load_seeds(index, question, tagged[Tag.TASK])
    return _build_pages(index, question, seeds, tagged[Tag.UPDATE], set())


def _load_seeds(index: SearchIndex, question: Question, slot_ids: set[int]) -> list[StoredSlot]:
    """Statements only: the asker's first, and then the latest."""
    candidates = CandidateSet(index, question)
    candidates.add_slots(sorted(slot_ids, reverse=True)[: 8 * MAX_SEEDS])
    statements = [slot for slot in candidates.slots if not is_pure_question(slot)]
    statements.sort(key=lambda slot: slot.speaker_id != question.speaker_id)
    return statements[:MAX_SEEDS]


def _build_pages(
    index: SearchIndex,
    question: Question,
    seeds: Sequence[StoredSlot],
    update_ids: set[int],
    origin_ids: set[int],
) -> list[Page]:
    """`origin_ids` are the slots that may name the event which a seed only moves."""
    pages = []
    for page_seeds in batched(seeds, SEEDS_PER_PAGE, strict=False):
        candidates = CandidateSet(index, question)
        candidates.add_slots(slot.id for slot in page_seeds)
        candidates.add_neighbors(list(page_seeds))
        words = np.frombuffer(b"".join(slot.words for slot in page_seeds), ID_TYPE).tolist()
        candidates.add_matches(dict.fromkeys(words, 1.0), MATCHED_CANDIDATES)
        for ids in (update_ids, origin_ids):
            candidates.add_slots(sorted(ids, reverse=True)[:RECENT_CANDIDATES])
        others = [s for s in candidates.slots if s not in page_seeds and not is_pure_question(s)]
        related = (
            _select_related(index, page_seeds, others, update_ids, origin_ids) if others else []
        )
        hits = [Hit(slot, 1.0) for slot in page_seeds] + related
        pages.append(Page(hits, frozenset(slot.message_id for slot in page_seeds)))
    return pages


def _select_related(
    index: SearchIndex,
    seeds: Sequence[StoredSlot],
    others: Sequence[StoredSlot],
    update_ids: set[int],
    origin_ids: set[int],
) -> list[Hit]:
    scores = _compute_relatedness(index, seeds, others)
    for row, seed in enumerate(seeds):
        for column, other in enumerate(others):
            is_later = other.write_time > seed.write_time
            is_tagged = other.id in (update_ids if is_later else origin_ids)
            is_adjacent = is_next_turn(*((seed, other) if is_later else (other, seed)))
            if is_later or seed.id in update_ids:
                scores[row, column] *= 1 if is_tagged else 0.3
                scores[row, column] += is_tagged * (UPDATE_BONUS + NEXT_TURN_BONUS * is_adjacent)
            else:
                scores[row, column] = 0
    best = scores.max(0)
    columns = [
        column for column in np.argsort(-best)[:RELATED_PER_PAGE] if best[column] >= MIN_RELATEDNESS
    ]
    return [Hit(others[column], float(best[column] / (1 + best[column]))) for column in columns]


def _compute_relatedness(
    index: SearchIndex, seeds: Sequence[StoredSlot], others: Sequence[StoredSlot]
) -> NDArray[np.float32]:
    """[seeds, others]: IDF-weighted late interaction (MaxSim), from each seed's words."""
    (words, vectors, starts), (_, other_vectors, other_starts) = map(_unpack_slots, (seeds, others))
    frequencies = count_word_slots(index, words)
    idfs = np.array([compute_idf(frequencies[word], index.size) for word in words], np.float32)
    best_matches = np.maximum.reduceat((vectors @ other_vectors.T).numpy(), other_starts, axis=1)
    weighted: NDArray[np.float32] = idfs[:, None] * (best_matches - SIMILARITY_FLOOR).clip(0)
    return np.add.reduceat(weighted, starts)


def _unpack_slots(slots: Sequence[StoredSlot]) -> tuple[list[int], torch.Tensor, NDArray[np.int64]]:
    words = np.frombuffer(b"".join(slot.words for slot in slots), ID_TYPE).tolist()
    packed = torch.frombuffer(bytearray().join(slot.vectors for slot in slots), dtype=torch.uint8)
    lengths = [len(slot.words) // ID_TYPE.itemsize for slot in slots]
    return (
        words,
        unpack_binary_embeddings(packed.view(len(words), -1)),
        np.cumsum([0, *lengths[:-1]]),
    )
