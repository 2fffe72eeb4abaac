"""One turn of a dialogue: decides whether to store, acknowledge, answer or erase."""

from collections.abc import Sequence
from dataclasses import replace

from memchat.erasure import confirm_erasure, propose_erasure, take_pending_erasure
from memchat.forwarding import contains_forwarded_text
from memchat.generalization.memory import ChatMemory
from memchat.input.question import Question
from memchat.input.slot import Slot
from memchat.pipeline import Pipeline
from memchat.replies import compose_acknowledgement, mention_dropped_erasure
from memchat.types import Memory, Message, Reply, create_memory
lazy from memchat.input.time.mentions import find_time_mentions

MIN_SPECIAL_INTENT_PROBABILITY = 0.85  # of an intent whose message is not stored, or not answered


def reply_to_message(pipeline: Pipeline, memory: ChatMemory, message: Message) -> Reply:
    """Stores `message`, unless it requests or confirms an erasure."""
    turn = _Turn(pipeline, memory, create_memory(0, message))  # if this fails, nothing is stored
    is_edit = message.key is not None and memory.has_key(message.key)
    if not is_edit and (reply := turn.handle_erasure(is_admin=False)):
        return reply
    return turn.create_reply(*memory.store_messages([message]))


def reply_to_stored(
    pipeline: Pipeline, memory: ChatMemory, stored: Memory, is_admin: bool
) -> Reply:
    turn = _Turn(pipeline, memory, stored)
    return turn.handle_erasure(is_admin) or turn.create_reply(stored)


class _Turn:
    def __init__(self, pipeline: Pipeline, memory: ChatMemory, utterance: Memory) -> None:
        """The id of `utterance` is 0 if it is not stored yet."""
        self._pipeline, self._memory, self._utterance = pipeline, memory, utterance
        (self._slots,) = pipeline.network.encode([utterance])
        self._pending_ids: list[int] = []

    def handle_erasure(self, is_admin: bool) -> Reply | None:
        """Replies to an erasure request or to its confirmation. Neither is kept."""
        memory, utterance, network = self._memory, self._utterance, self._pipeline.network
        if utterance.role != "user":
            return None
        self._pending_ids = take_pending_erasure(memory, utterance)
        if len(self._slots) > 1 or contains_forwarded_text(utterance.text):
            return None
        is_confirmed = self._pending_ids and network.analyze_statement(utterance).is_agreement
        if not (is_confirmed or (self._slots[0].intent == "forget" and self._is_intent_clear)):
            return None
        if utterance.id:
            with memory.write_transaction() as messages:
                messages.erase_messages([utterance.key])
        if is_confirmed:
            return confirm_erasure(memory, self._pending_ids)
        request = replace(self._create_question(self._slots[0]), mode="erasure")
        found, confidence = self._pipeline.find_erasure_targets(memory, request)
        return propose_erasure(memory, utterance, found, confidence, is_admin)

    def create_reply(self, stored: Memory | None) -> Reply:
        """`stored` is None for a tombstoned key. For an edit, it keeps the original's fields."""
        utterance, slots, network = self._utterance, self._slots, self._pipeline.network

        def encode_pending(pending: Sequence[Memory]) -> list[list[Slot]]:
            is_encoded = stored and pending == [replace(utterance, id=stored.id, key=stored.key)]
            return [slots] if is_encoded else network.encode(pending)

        self._pipeline.update_index(self._memory, encode_pending)
        last_slot = slots[-1]  # a question in the middle of a long text is not addressed to the bot
        is_unclear = last_slot.intent in ("clock", "unsupported") and not self._is_intent_clear
        if last_slot.intent == "asks" or is_unclear:
            has_statement = len(slots) > 1 or last_slot.statement_probability > 0.5
            own_message_id = stored.id if stored and not has_statement else None
            question = replace(self._create_question(last_slot), own_message_id=own_message_id)
            return replace(self._pipeline.ask(self._memory, question), memory=stored)
        has_time = len(slots) == 1 and find_time_mentions(utterance.text)
        periods = network.analyze_statement(utterance).planned_periods if has_time else ()
        reply = replace(compose_acknowledgement(slots, utterance, periods), memory=stored)
        return mention_dropped_erasure(reply) if self._pending_ids else reply

    @property
    def _is_intent_clear(self) -> bool:
        return self._slots[-1].intent_probability >= MIN_SPECIAL_INTENT_PROBABILITY

    def _create_question(self, slot: Slot) -> Question:
        utterance = self._utterance
        text = utterance.text[slot.start : slot.stop]
        return Question(text, utterance.at, utterance.speaker, utterance.speaker_id)
