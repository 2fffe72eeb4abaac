"""The turns that R reads beside a hit: a correction after it, or the question before it."""

from collections.abc import Sequence

from memchat.output.evidence import is_pure_question
from memchat.output.retrieval import Hit
from memchat.storage.records import ID_TYPE, StoredSlot
from memchat.storage.timestamps import MICROSECONDS_PER_SECOND

MAX_TURN_GAP = 30 * 60 * MICROSECONDS_PER_SECOND
MAX_FRAGMENT_WORDS = 9  # a longer turn has words of its own to be found by


def is_next_turn(slot: StoredSlot, following: StoredSlot) -> bool:
    is_adjacent = following.previous_message_id == slot.message_id and following.start == 0
    return is_adjacent and following.at - slot.at <= MAX_TURN_GAP


def find_context_turns(hits: Sequence[Hit], candidates: Sequence[StoredSlot]) -> list[Hit]:
    """Each turn has the score of the hit that it is beside."""
    turns = []
    for hit in hits:
        for slot in candidates:
            follows = is_next_turn(hit.slot, slot) and not is_pure_question(slot)
            is_reply = follows and (_is_fragment(slot) or hit.slot.question_probability > 0.5)
            if is_reply or (is_next_turn(slot, hit.slot) and _is_fragment(hit.slot)):
                turns.append(Hit(slot, hit.score))
    return turns


def _is_fragment(slot: StoredSlot) -> bool:
    return len(slot.words) <= MAX_FRAGMENT_WORDS * ID_TYPE.itemsize
