"""A decoded answer with its operands read out of the prompt, ready to be executed."""

from dataclasses import dataclass
from datetime import date

from memchat.input.time.mentions import find_time_mentions, resolve_span
from memchat.input.time.period import DIRECTIONS, Period
from memchat.response.grammar import CLOSED_ANSWERS, Answer, AnswerSegment
from memchat.response.prompt import Prompt
from memchat.types import Memory


@dataclass(frozen=True)
class Operand:
    text: str  # empty for a passage as a whole, or the day on which it was sent
    connector: str
    memory: Memory | None = None  # None for a closed word, a number, or words of the question
    sent_on: date | None = None  # set for a time, as is `period` if it can be resolved
    period: Period | None = None


@dataclass(frozen=True)
class Program:
    operator: str
    operands: tuple[Operand, ...] = ()

    @property
    def source_ids(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(item.memory.id for item in self.operands if item.memory))


def build_program(answer: Answer, prompt: Prompt) -> Program:
    is_one_item = answer.operator == "list" and len(answer.segments) == 1
    if is_one_item and (date_operand := _resolve_quoted_date(answer.segments[0], prompt)):
        return Program("date", (date_operand,))
    return Program(answer.operator, tuple(_build_operand(part, prompt) for part in answer.segments))


def _resolve_quoted_date(segment: AnswerSegment, prompt: Prompt) -> Operand | None:
    """A quoted "tomorrow" is wrong a day later, and no quoted date is a duration."""
    if segment.kind != "span":
        return None
    readings = [_build_operand(segment._replace(kind=side), prompt) for side in DIRECTIONS]
    text, sent_on, (past, future) = (
        readings[0].text,
        readings[0].sent_on,
        (r.period for r in readings),
    )
    spans = [(mention.start, mention.stop) for mention in find_time_mentions(text)]
    if spans != [(0, len(text))] or not (past and future and sent_on) or future.recurrence:
        return None
    if future.granularity != "day" or (future.time_of_day and text in future.time_of_day.text):
        return None
    if past != future and not prompt.question.expects_duration:
        return None
    return readings[future.first - sent_on <= sent_on - past.first]  # the nearer one


def _build_operand(segment: AnswerSegment, prompt: Prompt) -> Operand:
    if segment.kind == "closed":
        return Operand(CLOSED_ANSWERS[segment.source], segment.connector)
    if segment.kind == "number":
        return Operand(str(segment.source), segment.connector)
    source = prompt.sources[segment.source]
    memory = source.passage.memory if segment.source < len(prompt.supports) else None
    sent_on = source.passage.memory.at.date()
    if segment.kind == "speaker":
        return Operand(source.speaker_name, segment.connector, memory)
    if segment.kind == "passage":
        return Operand("", segment.connector, memory, sent_on, Period.from_day(sent_on))
    start, stop = source.words[segment.first_word].start, source.words[segment.last_word].stop
    text = source.passage.text[start:stop]
    if segment.kind == "span":
        return Operand(text, segment.connector, memory)
    period = resolve_span(source.passage.text, start, stop, sent_on, segment.kind)
    return Operand(text, segment.connector, memory, sent_on, period)
