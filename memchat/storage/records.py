"""The values that a search index stores and returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

ID_TYPE = np.dtype("<i4")
Ids = NDArray[np.int32]  # word ids or terms
Postings = NDArray[np.uint32]  # slot ids, ascending


@dataclass(frozen=True, slots=True)
class SlotRecord:
    """One memory slot: a short message, or the passage `text[start:stop]` of a long one."""

    start: int
    stop: int
    words: Ids
    terms: Ids  # distinct; the slot is added to the postings of each
    vectors: bytes  # in an encoding that the network chooses
    question_probability: float  # that some sentence is a question
    statement_probability: float
    intent: str


class StoredSlot(NamedTuple):
    """A slot, joined with its message."""

    id: int  # counts from 1 in each index, in insertion order
    message_id: int
    previous_message_id: int | None  # in the same conversation
    at: int  # epoch microseconds
    speaker: str | None
    speaker_id: str | None
    role: str
    replies_to_erased: bool  # an assistant's turn that directly followed an erased user message
    start: int
    stop: int
    question_probability: float
    statement_probability: float
    intent: str
    words: bytes  # an array of ID_TYPE
    vectors: bytes

    @property
    def write_time(self) -> tuple[int, int, int]:
        """A sort key for chronological order."""
        return self.at, self.message_id, self.start
