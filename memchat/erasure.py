"""Erasure requests in words: find the messages, ask for confirmation, and erase on a yes."""

from collections.abc import Sequence
from datetime import timedelta

from memchat.generalization.memory import ChatMemory
from memchat.replies import compose_erasure_proposal, compose_erasure_result
from memchat.types import Memory, Reply

CONFIRMATION_TIMEOUT = timedelta(hours=1)  # a later "ok" is about something else


def take_pending_erasure(memory: ChatMemory, utterance: Memory) -> list[int]:
    """Returns the ids that await this speaker's confirmation. Any message ends the wait."""
    with memory.read_transaction() as messages:
        pending = messages.get_pending_erasure(utterance.speaker_id)
    if pending is None:
        return []
    with memory.write_transaction() as messages:
        messages.set_pending_erasure(utterance.speaker_id, [], utterance.at)
    message_ids, requested_at = pending
    return message_ids if timedelta() <= utterance.at - requested_at <= CONFIRMATION_TIMEOUT else []


def propose_erasure(
    memory: ChatMemory, request: Memory, found: Sequence[Memory], confidence: float, is_admin: bool
) -> Reply:
    """People may erase their own messages and an assistant's. The chat's owner may erase any."""
    with memory.write_transaction() as messages:
        may_erase_any = is_admin or request.speaker_id in (None, messages.me_id)
        erasable = [
            stored
            for stored in found
            if may_erase_any or stored.speaker_id == request.speaker_id or stored.role != "user"
        ]
        message_ids = [stored.id for stored in erasable]
        messages.set_pending_erasure(request.speaker_id, message_ids, request.at)
    return compose_erasure_proposal(erasable, len(found) - len(erasable), confidence)


def confirm_erasure(memory: ChatMemory, message_ids: Sequence[int]) -> Reply:
    with memory.write_transaction() as messages:
        keys = [stored.key for stored in messages.get_by_ids(message_ids).values()]
        return compose_erasure_result(messages.erase_messages(keys))
