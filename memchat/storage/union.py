"""Several chats' indexes as one, so that one search ranks all of their messages."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from memchat.storage.interface import SearchIndex
from memchat.storage.records import Postings, SlotRecord, StoredSlot
from memchat.storage.timestamps import MAX_TIMESTAMP, MIN_TIMESTAMP


class UnionIndex:
    """A read-only `SearchIndex`. Each part's slot ids are shifted into a range of their own."""

    revision = 0

    def __init__(self, indexes: Sequence[SearchIndex]) -> None:
        self._parts: list[tuple[SearchIndex, range]] = []
        start = 0
        for index in indexes:
            if index.size:
                # Slot ids count from 1, so the slots of two parts are never adjacent.
                self._parts.append((index, range(start, start + index.last_slot_id + 1)))
                start = self._parts[-1][1].stop
        self.last_slot_id = max(start - 1, 0)
        self.size = sum(index.size for index in indexes)
        self.is_post_filtered = any(index.is_post_filtered for index in indexes)

    def add_slots(
        self, slots_by_message_id: Mapping[int, Sequence[SlotRecord]], revision: int
    ) -> None:
        raise TypeError("a UnionIndex is read-only")

    def count_postings(self, terms: Iterable[int]) -> dict[int, int]:
        term_list, frequencies = list(terms), Counter[int]()
        for index, _ in self._parts:
            frequencies.update(index.count_postings(term_list))
        return dict(frequencies)

    def read_postings(self, limits: Mapping[int, int]) -> list[Postings]:
        """Each limit applies to each part, or the last part would displace the others."""
        chunks: list[list[Postings]] = [[np.empty(0, np.uint32)] for _ in limits]
        for index, id_range in self._parts:
            for term_chunks, postings in zip(chunks, index.read_postings(limits), strict=True):
                term_chunks.append(postings + np.uint32(id_range.start))
        return [np.concatenate(term_chunks) for term_chunks in chunks]

    def find_latest(
        self, count: int, since: int = MIN_TIMESTAMP, before: int = MAX_TIMESTAMP
    ) -> list[int]:
        slots = self.load_slots(
            id_range.start + slot_id
            for index, id_range in self._parts
            for slot_id in index.find_latest(count, since, before)
        )
        slots.sort(key=lambda slot: slot.write_time, reverse=True)
        return [slot.id for slot in slots[:count]]

    def find_neighbors(self, slots: Sequence[StoredSlot], turns: int) -> list[int]:
        slot_ids: list[int] = []
        for index, id_range in self._parts:
            own_slots = (slot for slot in slots if slot.id in id_range)
            if shifted := list(_shift_slots(own_slots, -id_range.start)):
                slot_ids += (id_range.start + id_ for id_ in index.find_neighbors(shifted, turns))
        return slot_ids

    def load_slots(self, slot_ids: Iterable[int]) -> list[StoredSlot]:
        id_list = list(map(int, slot_ids))
        slots: list[StoredSlot] = []
        for index, id_range in self._parts:
            own_ids = (id_ - id_range.start for id_ in id_list if id_ in id_range)
            slots += _shift_slots(index.load_slots(own_ids), id_range.start)
        return slots

    def load_message_slots(self, message_ids: Iterable[int]) -> list[StoredSlot]:
        id_list = list(message_ids)
        return [
            slot
            for index, id_range in self._parts
            for slot in _shift_slots(index.load_message_slots(id_list), id_range.start)
        ]


def _shift_slots(slots: Iterable[StoredSlot], offset: int) -> Iterator[StoredSlot]:
    return (slot._replace(id=slot.id + offset) for slot in slots)
