"""The output of O and the input of R, for any network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from memchat.input.question import Passage
from memchat.storage.records import StoredSlot
from memchat.types import Memory


class Hit(NamedTuple):
    slot: StoredSlot
    score: float

    def to_passage(self, memories: Mapping[int, Memory]) -> Passage:
        scored = replace(memories[self.slot.message_id], score=self.score)
        return Passage(scored, self.slot.start, self.slot.stop)


class Page(NamedTuple):
    """As many hits as R reads at once."""

    hits: list[Hit]
    # In a schedule: the messages whose events or tasks this page decides. The rest are context.
    seed_message_ids: frozenset[int] | None = None


@dataclass
class Retrieval[State]:
    hops: list[list[Hit]] = field(default_factory=list)  # each hop's support, then alternatives
    extra_passages: list[Hit] = field(default_factory=list)  # R reads these too
    listing: list[Hit] = field(default_factory=list)  # the reply itself, which bypasses R
    state: State | None = None  # passed from a network's `retrieve` to its `respond`

    @property
    def supports(self) -> list[Hit]:
        return [hop[0] for hop in self.hops]

    def with_state[NewState](self, state: NewState) -> Retrieval[NewState]:
        return Retrieval(self.hops, self.extra_passages, self.listing, state)
