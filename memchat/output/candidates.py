"""The candidate slots of one question. O scores only these."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from memchat.generalization.inverted_index import search_index
from memchat.input.question import Question
from memchat.storage.interface import SearchIndex
from memchat.storage.records import StoredSlot

# Limits that keep a repeated sentence or one long message from displacing other candidates.
MAX_DUPLICATES = 3
MAX_SLOTS_PER_MESSAGE = 12
# More slots are ranked than requested, because some are not eligible.
OVERSAMPLING_FACTOR, POST_FILTER_OVERSAMPLING_FACTOR = 16, 128
MIN_LOAD_SIZE = 8
NEIGHBOR_TURNS = 2


class CandidateSet:
    def __init__(
        self, index: SearchIndex, question: Question, keep_duplicates: bool = False
    ) -> None:
        self.index = index
        self._question = question
        self._keep_duplicates = keep_duplicates
        self.slots: list[StoredSlot] = []  # in insertion order
        self._seen_ids: set[int] = set()
        self._loaded: dict[int, StoredSlot | None] = {}  # None: rejected by the index's filter
        self._message_counts: Counter[int] = Counter()
        self._duplicate_counts: Counter[tuple[str | None, bytes]] = Counter()

    def add_matches(
        self,
        term_weights: Mapping[int, float],
        count: int,
        with_neighbors: int = 0,
        exclude_assistant: bool = False,
    ) -> None:
        """Adds the top `count` eligible slots, and the neighbors of the top `with_neighbors`."""
        is_post_filtered = self.index.is_post_filtered
        factor = POST_FILTER_OVERSAMPLING_FACTOR if is_post_filtered else OVERSAMPLING_FACTOR
        ranking = search_index(self.index, term_weights, factor * count)
        target_size, position = len(self.slots) + count, 0
        while position < len(ranking) and len(self.slots) < target_size:
            step = max(MIN_LOAD_SIZE, target_size - len(self.slots))
            slot_ids = ranking[position : position + step]
            if not self._loaded.keys() >= set(slot_ids):
                # Reading ahead keeps the number of index calls logarithmic in `position`.
                self._load_slots(ranking[position : position + max(step, position)])
            self.add_slots(slot_ids, exclude_assistant)
            position += step
        top_ids = set(ranking[:with_neighbors])
        self.add_neighbors([slot for slot in self.slots if slot.id in top_ids])

    def add_neighbors(self, slots: list[StoredSlot]) -> None:
        if slots:
            self.add_slots(self.index.find_neighbors(slots, NEIGHBOR_TURNS))

    def add_slots(self, slot_ids: Iterable[int], exclude_assistant: bool = False) -> None:
        """Earlier ids take precedence where a limit applies."""
        new_ids = [id_ for id_ in slot_ids if id_ not in self._seen_ids]
        self._seen_ids.update(new_ids)
        self._load_slots(new_ids)
        for slot in filter(None, map(self._loaded.get, dict.fromkeys(new_ids))):
            if self._is_eligible(slot, exclude_assistant or self._question.exclude_assistant):
                self._message_counts[slot.message_id] += 1
                self._duplicate_counts[slot.speaker_id, slot.words] += 1
                self.slots.append(slot)

    def _load_slots(self, slot_ids: list[int]) -> None:
        if missing := [id_ for id_ in slot_ids if id_ not in self._loaded]:
            self._loaded |= dict.fromkeys(missing)
            self._loaded |= {slot.id: slot for slot in self.index.load_slots(missing)}

    def _is_eligible(self, slot: StoredSlot, exclude_assistant: bool) -> bool:
        if slot.message_id == self._question.own_message_id or slot.replies_to_erased:
            return False
        if self._message_counts[slot.message_id] == MAX_SLOTS_PER_MESSAGE:
            return False
        if exclude_assistant and slot.role != "user":
            return False
        duplicate_count = self._duplicate_counts[slot.speaker_id, slot.words]
        return self._keep_duplicates or duplicate_count < MAX_DUPLICATES


def merge_term_weights(*groups: tuple[Iterable[int], float]) -> dict[int, float]:
    """Each term has the greatest weight of the groups that contain it."""
    term_weights: dict[int, float] = defaultdict(float)
    for terms, weight in groups:
        for term in map(int, terms):
            term_weights[term] = max(term_weights[term], weight)
    return term_weights
