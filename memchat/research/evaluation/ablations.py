"""Variants of the default network, each without one component. Nothing is retrained."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, cast

from memchat.input.question import Passage, Question
from memchat.networks.checkpoint import Checkpoint
from memchat.networks.default.network import DefaultNetwork
from memchat.networks.default.routing import ReaderTask
from memchat.output.retrieval import Hit, Page, Retrieval
from memchat.response.confidence import Response
from memchat.storage.interface import SearchIndex
from memchat.storage.records import StoredSlot
from memchat.storage.timestamps import MICROSECONDS_PER_SECOND, to_epoch_microseconds


class OneHop(DefaultNetwork):
    """R reads the first hop's best three."""

    def retrieve(self, question: Question, index: SearchIndex) -> Retrieval[ReaderTask]:
        retrieval = super().retrieve(question, index)
        if not (retrieval.hops and retrieval.state):
            return retrieval
        first_hop = retrieval.hops[0]
        task = retrieval.state._replace(pages=[Page(first_hop)])
        return Retrieval([first_hop], first_hop[1:], state=task)


class NoWriteTime(DefaultNetwork):
    """Every message gets a pseudorandom time in the minutes before the question."""

    def rank(self, question: Question, index: SearchIndex, message_count: int) -> list[Hit]:
        return super().rank(question, _shuffle_times(index, question), message_count)

    def retrieve(self, question: Question, index: SearchIndex) -> Retrieval[ReaderTask]:
        return super().retrieve(question, _shuffle_times(index, question))

    def respond(
        self, question: Question, retrieval: Retrieval[ReaderTask], passages: Sequence[Passage]
    ) -> Response:
        def shuffle_time(passage: Passage) -> Passage:
            at = question.at - timedelta(seconds=_compute_age_seconds(passage.memory.id))
            return replace(passage, memory=replace(passage.memory, at=at))

        return super().respond(question, retrieval, [*map(shuffle_time, passages)])


class NoAdapter(DefaultNetwork):
    """flan-t5-base as published ranks the same candidates."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint, use_adapter=False)


ABLATIONS = {"hops": OneHop, "write-time": NoWriteTime, "adapter": NoAdapter}


def _compute_age_seconds(message_id: int) -> float:
    return zlib.crc32(str(message_id).encode()) % 100_000 / 1000


def _shuffle_times(index: SearchIndex, question: Question) -> SearchIndex:
    return cast(SearchIndex, _ShuffledIndex(index, to_epoch_microseconds(question.at)))


class _ShuffledIndex:
    """Delegates to `index`, but replaces the times of the slots that it loads."""

    def __init__(self, index: SearchIndex, now: int) -> None:
        self._index = index
        self._now = now

    def __getattr__(self, name: str) -> Any:
        return getattr(self._index, name)

    def load_slots(self, slot_ids: Iterable[int]) -> list[StoredSlot]:
        return [
            slot._replace(
                at=self._now
                - round(_compute_age_seconds(slot.message_id) * MICROSECONDS_PER_SECOND),
                previous_message_id=None,
            )
            for slot in self._index.load_slots(slot_ids)
        ]
