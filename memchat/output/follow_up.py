"""The recent questions that a follow-up question may depend on."""

from memchat.input.question import Question
from memchat.storage.interface import MessageRepository, SearchIndex
from memchat.storage.timestamps import MICROSECONDS_PER_SECOND, to_epoch_microseconds

FOLLOW_UP_WINDOW = 30 * 60 * MICROSECONDS_PER_SECOND
MAX_RECENT_MESSAGES = 12
MAX_RECENT_QUESTIONS = 3


def get_recent_questions(
    question: Question, messages: MessageRepository, index: SearchIndex
) -> tuple[str, ...]:
    """Newest first. Only the asker's own, since "I" refers to the speaker."""
    now = to_epoch_microseconds(question.at)
    slot_ids = index.find_latest(MAX_RECENT_MESSAGES, since=now - FOLLOW_UP_WINDOW, before=now + 1)
    slots = [
        slot
        for slot in index.load_slots(slot_ids)
        if slot.question_probability > 0.5 and slot.speaker_id == question.speaker_id
    ]
    slots.sort(key=lambda slot: slot.write_time, reverse=True)
    memories = messages.get_by_ids(slot.message_id for slot in slots)
    texts = [memories[slot.message_id].text[slot.start : slot.stop] for slot in slots]
    if texts and texts[0] == question.text:  # `say` has stored the question itself
        del texts[0]
    return tuple(texts[:MAX_RECENT_QUESTIONS])
