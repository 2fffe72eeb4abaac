"""The scorer's input at one hop: word similarities, and speaker and time features."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from memchat.generalization.inverted_index import compute_idf, count_word_slots
from memchat.generalization.quantizer import binarize_embeddings, unpack_binary_embeddings
from memchat.input.words import compute_name_ids
from memchat.storage.interface import SearchIndex
from memchat.storage.records import ID_TYPE, Ids, StoredSlot
from memchat.storage.timestamps import MICROSECONDS_PER_SECOND

WORD_FEATURES = 10
SLOT_FEATURES = 26
SESSION_GAP = 3600 * MICROSECONDS_PER_SECOND
DAY = 24 * 3600 * MICROSECONDS_PER_SECOND

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Query:
    words: Ids
    vectors: Tensor  # [words, d]
    asker_id: str | None
    date_ranges: list[tuple[int, int]]  # epoch microseconds, end exclusive


class ScorerFeatures(NamedTuple):
    """For C slots in time order, and the U words of the question and the supports so far."""

    similarity: Tensor  # [C, U]: each word's best match in each slot
    exact: Tensor  # [C, U]
    word_signs: Tensor  # [U, d/8]
    word_features: Tensor  # [U, WORD_FEATURES]
    in_question: Tensor  # [U]
    in_support: Tensor  # [U]
    slot_signs: Tensor  # [C, d/8]: the bag-of-words vector
    slot_features: Tensor  # [C, SLOT_FEATURES]
    follows: Tensor  # [C]: this slot is the very next turn after the one before it
    session: Tensor  # [C]
    is_selectable: Tensor  # [C]: not a support yet


def collate_features(examples: Sequence[ScorerFeatures]) -> ScorerFeatures:
    width = max(len(example.in_question) for example in examples)
    fields = []
    for name, column in zip(ScorerFeatures._fields, zip(*examples, strict=True), strict=True):
        tensors = list(column)
        if name in ("similarity", "exact"):
            tensors = [
                torch.nn.functional.pad(tensor, (0, width - tensor.shape[1])) for tensor in tensors
            ]
        fields.append(pad_sequence(tensors, batch_first=True))
    return ScorerFeatures(*fields)


class FeatureExtractor:
    """Caches the candidates' unpacked vectors across hops."""

    def __init__(self, search_index: SearchIndex, query: Query, dated_slot_ids: Set[int]) -> None:
        """`dated_slot_ids` have a time expression in a period that the query names."""
        self._dated_slot_ids = dated_slot_ids
        self._search_index = search_index
        self._query = query
        dimensions = query.vectors.shape[1]
        self._words = np.empty(0, ID_TYPE)
        self._vectors = torch.empty(0, dimensions)
        self._bags = torch.empty(0, dimensions)
        self._bounds = np.zeros(1, np.int64)

    def get_words(self, index: int) -> tuple[Ids, Tensor]:
        start, stop = self._bounds[index : index + 2]
        return self._words[start:stop], self._vectors[start:stop]

    def extract_features(
        self, slots: Sequence[StoredSlot], supports: Sequence[int]
    ) -> tuple[ScorerFeatures, list[int]]:
        """Also returns each row's index in `slots`, which is append-only."""
        self._unpack_slots(slots[len(self._bags) :])
        parts = [(self._query.words, self._query.vectors), *map(self.get_words, supports)]
        words = np.concatenate([ids for ids, _ in parts])
        vectors = torch.cat([vectors for _, vectors in parts])
        source = np.repeat(np.arange(len(parts)), [len(ids) for ids, _ in parts])  # 0: question
        starts = self._bounds[:-1]
        pairs = (vectors @ self._vectors.T).numpy()
        similarity = np.maximum.reduceat(pairs, starts, axis=1).T
        exact = np.logical_or.reduceat(words[:, None] == self._words, starts, axis=1).T
        is_selectable = np.ones(len(slots), bool)
        is_selectable[list(supports)] = False

        order = sorted(range(len(slots)), key=lambda index: slots[index].write_time)
        follows, session = _compute_turn_order([slots[index] for index in order])
        slot_features = np.stack(
            [
                *self._compute_content_features(slots, supports, pairs[source == 0]),
                *self._compute_speaker_features(slots, supports, words[source > 0]),
                *_compute_date_features(slots, self._query.date_ranges, self._dated_slot_ids),
                *_compute_write_time_features(slots, supports, np.argsort(order)),
            ],
            axis=1,
            dtype=np.float16,
        )
        word_features = self._compute_word_features(
            slots, words, vectors, source, similarity[is_selectable]
        )
        arrays = (
            *(similarity[order].astype(np.float16), exact[order]),
            *(binarize_embeddings(vectors), word_features, source == 0, source > 0),
            *(binarize_embeddings(self._bags)[order], slot_features[order]),
            *(follows, session, is_selectable[order]),
        )
        return ScorerFeatures(*map(torch.from_numpy, arrays)), order

    def _unpack_slots(self, slots: Sequence[StoredSlot]) -> None:
        if not slots:
            return
        words = np.frombuffer(b"".join(slot.words for slot in slots), ID_TYPE)
        packed = torch.frombuffer(
            bytearray().join(slot.vectors for slot in slots), dtype=torch.uint8
        )
        vectors = unpack_binary_embeddings(packed.view(len(words), -1))
        lengths = np.array([len(slot.words) // ID_TYPE.itemsize for slot in slots])
        slot_indices = torch.from_numpy(np.repeat(np.arange(len(slots)), lengths))
        bags = torch.zeros(len(slots), vectors.shape[1]).index_add_(0, slot_indices, vectors)
        self._words = np.concatenate([self._words, words])
        self._vectors = torch.cat([self._vectors, vectors]) if len(self._vectors) else vectors
        self._bags = torch.cat([self._bags, normalize(bags)])
        self._bounds = np.concatenate([self._bounds, self._bounds[-1] + lengths.cumsum()])

    def _compute_word_features(
        self,
        slots: Sequence[StoredSlot],
        words: Ids,
        vectors: Tensor,
        source: NDArray[np.int64],
        similarity: Floats,
    ) -> NDArray[np.float16]:
        frequencies = count_word_slots(self._search_index, words.tolist())
        frequency = np.array([frequencies[word] for word in words.tolist()])
        idfs = np.array(
            [compute_idf(count, self._search_index.size) for count in frequency.tolist()]
        )
        names = {
            word for name in {slot.speaker for slot in slots} for word in _get_name_words(name)
        }
        # A question's word is compared with the supports, and a support's with the question.
        is_cross_pair = (source == 0)[:, None] != (source == 0)
        features = [
            idfs / 5,
            idfs / compute_idf(0, self._search_index.size),
            1 / (1 + frequency),
            np.isin(words, list(names)),
            np.where(is_cross_pair, (vectors @ vectors.T).numpy(), 0).max(1),
            ((words[:, None] == words) & is_cross_pair).any(1),
            similarity.max(0, initial=0),
            source == 0,
            source == 1,
            (source > 0) & (source == source[-1]),
        ]
        return np.stack(features, axis=1, dtype=np.float16)

    def _compute_content_features(
        self, slots: Sequence[StoredSlot], supports: Sequence[int], question_similarity: Floats
    ) -> list[np.ndarray]:
        lengths = np.diff(self._bounds)
        question = normalize(self._query.vectors.sum(0, keepdim=True))
        cosines = (self._bags @ torch.cat([question, self._bags[list(supports)]]).T).numpy()
        support_cosines = cosines[:, 1:] if supports else np.zeros((len(slots), 1))
        return [
            cosines[:, 0],
            support_cosines[:, 0],
            support_cosines[:, -1],
            support_cosines.max(1),
            np.add.reduceat(question_similarity.max(0), self._bounds[:-1]) / lengths,
            np.log(lengths) / 3,
            np.array([slot.question_probability for slot in slots]),
            np.array([slot.statement_probability for slot in slots]),
        ]

    def _compute_speaker_features(
        self, slots: Sequence[StoredSlot], supports: Sequence[int], support_words: Ids
    ) -> list[np.ndarray]:
        def is_named_in(words: Ids) -> np.ndarray:
            word_set = set(words.tolist())
            mentioned = {name for name in names if not word_set.isdisjoint(_get_name_words(name))}
            return np.array([slot.speaker in mentioned for slot in slots])

        def is_spoken_by(speaker_ids: set[str | None]) -> np.ndarray:
            return np.array([slot.speaker_id in speaker_ids for slot in slots])

        names = {slot.speaker for slot in slots}
        named = is_named_in(self._query.words)
        return [
            is_spoken_by({self._query.asker_id}),
            named,
            named.any() & ~named,
            is_named_in(support_words),
            is_spoken_by({slots[index].speaker_id for index in supports[:1]}),
            is_spoken_by({slots[index].speaker_id for index in supports}),
        ]


@lru_cache(maxsize=1024)
def _get_name_words(name: str | None) -> frozenset[int]:
    return frozenset(compute_name_ids(name))


def _compute_turn_order(slots: Sequence[StoredSlot]) -> tuple[NDArray[np.bool_], NDArray[np.int64]]:
    follows = [False] + [
        slot.previous_message_id == previous.message_id
        if slot.start == 0
        else (slot.message_id, slot.start) == (previous.message_id, previous.stop)
        for previous, slot in zip(slots, slots[1:], strict=False)
    ]
    times = np.array([slot.at for slot in slots])
    is_session_start = np.diff(times, prepend=times[0]) > SESSION_GAP
    return np.array(follows) & ~is_session_start, is_session_start.cumsum()


def _compute_date_features(
    slots: Sequence[StoredSlot], date_ranges: Sequence[tuple[int, int]], dated_slot_ids: Set[int]
) -> list[np.ndarray]:
    if not date_ranges:
        return [np.zeros(len(slots))] * 4
    times = np.array([slot.at for slot in slots])[:, None]
    starts, ends = np.array(date_ranges).T
    is_dated = np.array([slot.id in dated_slot_ids for slot in slots])[:, None]
    inside = ((starts <= times) & (times < ends)) | is_dated
    return [
        np.ones(len(slots)),
        (inside / np.log2(1 + (ends - starts) / DAY).clip(1) ** 0.5).max(1),  # favors short ranges
        # Events are reported some days after their date, and plans some days before it.
        ((times >= ends) * np.exp(-abs(times - ends) / (10 * DAY))).max(1),
        ((times < starts) * np.exp(-abs(starts - times) / (10 * DAY))).max(1),
    ]


def _compute_write_time_features(
    slots: Sequence[StoredSlot], supports: Sequence[int], rank: NDArray[np.int64]
) -> list[np.ndarray]:
    """The paper's "older than" features (section 3.4), as signs so that both orders count."""
    if not supports:
        return [np.zeros(len(slots))] * 8
    times = np.array([slot.at for slot in slots])
    rank_difference = rank[:, None] - rank[list(supports)]
    return [
        np.ones(len(slots)),
        np.full(len(slots), np.log(len(supports))),
        np.sign(rank_difference[:, 0]),
        np.sign(rank_difference[:, -1]),
        rank_difference.min(1) > 0,
        rank_difference.max(1) < 0,
        (abs(times[:, None] - times[list(supports)]) < SESSION_GAP).any(1),
        (rank_difference == 0).any(1),  # is itself a support, which is visible to its neighbors
    ]
