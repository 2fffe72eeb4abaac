"""Decides which retrieved questions count as evidence."""

from dataclasses import replace

from memchat.output.retrieval import Hit, Retrieval
from memchat.storage.records import StoredSlot

QUESTION_THRESHOLD = 0.9
NON_REPLY_INTENTS = ("forget", "unsupported", "filler", "help", "thanks", "farewell", "greeting")


def drop_unanswered_questions[State](retrieval: Retrieval[State]) -> Retrieval[State]:
    """A stored question is only context for another speaker's reply, and never a fact by itself."""
    slots = [hit.slot for hit in retrieval.supports + retrieval.extra_passages]

    def is_evidence(hit: Hit) -> bool:
        return not is_pure_question(hit.slot) or any(_is_reply(slot, hit.slot) for slot in slots)

    return replace(
        retrieval,
        hops=[hop for hop in retrieval.hops if is_evidence(hop[0])],
        extra_passages=list(filter(is_evidence, retrieval.extra_passages)),
    )


def is_pure_question(slot: StoredSlot) -> bool:
    is_question = slot.intent == "asks" or slot.question_probability > QUESTION_THRESHOLD
    return is_question and slot.statement_probability < 1 - QUESTION_THRESHOLD


def _is_reply(slot: StoredSlot, question: StoredSlot) -> bool:
    return (
        slot.previous_message_id == question.message_id
        and (slot.speaker_id, slot.role) != (question.speaker_id, question.role)
        and not is_pure_question(slot)
        and slot.intent not in NON_REPLY_INTENTS
    )
