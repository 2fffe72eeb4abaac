"""Builds replies. The fixed texts here are the only output that is not from the evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from memchat.input.question import Passage
from memchat.input.slot import Intent, Slot
from memchat.input.time.formatting import format_day, format_occurrence, format_quantity
from memchat.input.time.period import WEEKDAY_NAMES, Period
from memchat.types import Candidate, Memory, Reply
lazy from memchat.response.confidence import Response

UNKNOWN = "I don't know."
NOTED = "Noted."
SMALL_TALK: dict[Intent, str] = {
    "greeting": "Hello! Tell me something to remember, or ask about something you told me.",
    "thanks": "You're welcome.",
    "farewell": "Bye! I'll keep what you told me.",
    "yesno": "Okay.",
    "filler": "Okay.",
    "unsupported": (
        "I can't do that. I only remember what you tell me, and answer questions about it."
    ),
    "help": (
        "I remember what you tell me, in plain English. Ask me later, and I'll answer with the "
        "messages that back it up, or say that I don't know."
    ),
}
REMINDER = (
    "Noted as a to-do{due}. I can't send you a notification, so you'll have to ask me about it."
)
KEPT = "I haven't erased anything."
MAX_NEAREST = 3
MAX_ECHOED_PERIODS = 3
MAX_EVIDENCE = 12  # unless the answer itself quotes more


def compose_acknowledgement(
    slots: Sequence[Slot], utterance: Memory, planned_periods: Sequence[Period]
) -> Reply:
    """For an utterance that is not a question. It echoes the days that it was taken to mean."""
    intent, probability = slots[0].intent, slots[0].intent_probability
    if len(slots) == 1 and intent in SMALL_TALK:
        return Reply("chat", SMALL_TALK[intent], probability)
    if len(slots) == 1 and intent == "clock":
        today = utterance.at.date()
        text = f"{WEEKDAY_NAMES[today.weekday()]} {format_day(today)}, {utterance.at:%H:%M}"
        return Reply("answer", text, probability, text, candidates=[Candidate(text, probability)])
    days = [
        format_occurrence(period)
        for period in planned_periods[:MAX_ECHOED_PERIODS]
        if period.precision == "day" and not period.recurrence
    ]
    if intent == "remind":
        text = REMINDER.format(due=f" for {days[0]}" if days else "")
    else:
        text = f"Noted: {'; '.join(dict.fromkeys(days))}." if days else NOTED
    return Reply("noted", text, max(slot.statement_probability for slot in slots))


def compose_erasure_proposal(
    erasable: list[Memory], forbidden_count: int, confidence: float
) -> Reply:
    if erasable:
        count = format_quantity(len(erasable), "message")
        target = "this message" if len(erasable) == 1 else f"these {count}"
        text = f"Erase {target} permanently? Say yes to confirm."
        return Reply("confirm", text, confidence, evidence=erasable)
    if forbidden_count:
        return Reply("chat", "Only its author or an admin can have me forget that.", confidence)
    text = "I found nothing like that to forget, and I haven't stored your request."
    return Reply("unknown", text, confidence)


def mention_dropped_erasure(reply: Reply) -> Reply:
    return replace(reply, text=KEPT if reply.kind == "chat" else f"{reply.text} {KEPT}")


def compose_erasure_result(message_count: int) -> Reply:
    return Reply("chat", f"Forgotten: {format_quantity(message_count, 'message')} erased.", 1.0)


def merge_replies(replies: Sequence[Reply]) -> Reply:
    """For the questions of one line. It is an answer if any of them has one."""
    answered = [reply for reply in replies if reply.kind == "answer"]
    if len(replies) == 1 or not answered:
        return replies[0]
    text = "; ".join(reply.answer or UNKNOWN.rstrip(".") for reply in replies)
    return Reply(
        "answer",
        text,
        min(reply.confidence for reply in answered),
        answer=text,
        evidence=list(dict.fromkeys(memory for reply in answered for memory in reply.evidence)),
        hops=[hop for reply in replies for hop in reply.hops],
        candidates=[candidate for reply in replies for candidate in reply.candidates],
    )


def compose_answer(
    response: Response, hops: Sequence[Sequence[Passage]], extra_passages: Sequence[Passage]
) -> Reply:
    supports = [hop[0] for hop in hops]
    trace = [[passage.memory for passage in hop] for hop in hops]
    answer = response.answer
    if answer is None or answer.text is None:
        nearest = _get_distinct_memories(supports)[:MAX_NEAREST]
        return Reply(
            "unknown",
            UNKNOWN,
            response.confidence,
            nearest=nearest,
            hops=trace,
            candidates=response.candidates,
        )
    quoted = [
        passage for passage in [*supports, *extra_passages] if passage.memory.id in answer.sources
    ]
    if response.program and response.program.operator == "select":
        return compose_listing(sorted(quoted, key=lambda passage: passage.sort_key))
    unquoted = [passage for passage in supports if passage not in quoted]
    dropped = unquoted[max(0, MAX_EVIDENCE - len(quoted)) :]
    evidence = [passage for passage in supports + quoted if passage not in dropped]
    return Reply(
        "answer",
        answer.text,
        response.confidence,
        answer=answer.text,
        evidence=_get_distinct_memories(evidence or extra_passages[:1]),
        hops=trace,
        candidates=response.candidates,
    )


def compose_listing(passages: Sequence[Passage]) -> Reply:
    """The answer is the memories themselves, one per line. No candidates were ranked."""
    lines = []
    for passage in passages:
        memory = passage.memory
        speaker = f" {memory.speaker}:" if memory.speaker else ""
        lines.append(f"{memory.at:%Y-%m-%d}{speaker} {' '.join(passage.text.split())}")
    text, confidence = "\n".join(lines), passages[0].memory.score or 0.0
    return Reply("answer", text, confidence, answer=text, evidence=_get_distinct_memories(passages))


def _get_distinct_memories(passages: Iterable[Passage]) -> list[Memory]:
    return list(dict.fromkeys(passage.memory for passage in passages))
