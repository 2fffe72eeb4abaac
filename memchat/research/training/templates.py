"""Turns question templates into labelled questions, with answers computed from the annotations."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta

from memchat.input.time.mentions import find_time_mentions, resolve_window
from memchat.input.time.period import MONTH_NAMES, WEEKDAY_NAMES, Direction, Period
from memchat.research.datasets.conversations import (
    Conversation,
    LabeledQuestion,
    QuestionTemplate,
)
from memchat.research.datasets.labels import (
    MarkedText,
    OperandLabel,
    ProgramLabel,
    parse_time_marks,
)
from memchat.research.datasets.timeline import Item, Timeline
from memchat.response.schedule import DEFAULT_AGENDA_LENGTH

NONEMPTY_FRACTION = 0.75  # of the windows; at random, most would be empty
MAX_WINDOW_ATTEMPTS = 30
MAX_LOG_VALUES = 4
_BARE_ERASURE_REQUESTS = (
    "forget that|Forget that.|actually forget that|delete that|scrap that|erase that pls|"
    "don't save that|forget what i just said|delete the last message|oops, remove that last one|"
    "please forget I said that|wipe that|dont keep that|hmm no, take that back out|unsave that"
).split("|")
_WINDOW_PHRASES: dict[Direction, list[str]] = {
    "future": (
        "today|today|tomorrow|tomorrow|tmrw|this week|this week|next week|next week|next wk|"
        "this weekend|at the weekend|next weekend|on {weekday}|on {weekday}|{weekday}|"
        "this {weekday}|next {weekday}|on the {ordinal}|on {day} {month}|on {month} {ordinal}|"
        "this month|next month|in {month}|in the next {count} days|the week after next|"
        "for the rest of the week|{weekday} next week|over the next two weeks|tonight|"
        "tomorrow morning|{weekday} afternoon|on {weekday} evening|before {weekday}"
    ).split("|"),
    "past": (
        "today|today|today|yesterday|yesterday|this morning|last night|on {weekday}|on {weekday}|"
        "last {weekday}|this week|this week|last week|last week|last weekend|this month|"
        "this month|last month|in {month}|in {month}|on the {ordinal}|on {day} {month}|"
        "since {weekday}|in the last {count} days|this year|so far this week"
    ).split("|"),
}


def instantiate_templates(
    conversation: Conversation, repeat_count: int, rng: random.Random
) -> list[tuple[LabeledQuestion, MarkedText]]:
    """Each template is asked `repeat_count` times, at varied turns and about varied days."""
    questions = []
    for template in conversation.templates:
        for _ in range(repeat_count):
            message_count, at = _choose_position(conversation, template, rng)
            timeline = Timeline(conversation.messages[:message_count], conversation.annotations)
            must_be_nonempty = rng.random() < NONEMPTY_FRACTION
            for _ in range(MAX_WINDOW_ATTEMPTS):
                marked, window = _fill_window(
                    rng.choice(template.phrasings), template, at.date(), rng
                )
                label = _compute_label(template, timeline, window, at.date(), marked.text)
                if label and (label[0] or (label[1] and label[1].operands) or not must_be_nonempty):
                    answer, program, supports = label
                    question = LabeledQuestion(
                        template.kind,
                        (marked.text,),
                        answer,
                        supports,
                        message_count,
                        template.asker,
                        program=program,
                        at=at,
                    )
                    questions.append((question, marked))
                    break
    return questions


def generate_bare_erasure_request(
    conversation: Conversation, rng: random.Random
) -> LabeledQuestion:
    """A request that means the message just before it, and shares no word with it."""
    index = rng.randrange(len(conversation.messages))
    phrasings = tuple(rng.sample(_BARE_ERASURE_REQUESTS, 3))
    program = ProgramLabel("select", (OperandLabel(index),))
    speaker = conversation.messages[index].speaker
    return LabeledQuestion("forget", phrasings, (), (index,), index + 1, speaker, program=program)


def _choose_position(
    conversation: Conversation, template: QuestionTemplate, rng: random.Random
) -> tuple[int, datetime]:
    """A list of ids covers only the items so far, so such a template never moves later."""
    messages, count = conversation.messages, template.position
    if rng.random() < 0.7:
        is_open_ended = template.ids == ("*",) or template.kind.startswith("log")
        count = rng.randint(max(1, count // 2), len(messages) if is_open_ended else count)
    times = [message.at for message in messages[count - 1 : count + 1] if message.at]
    end = times[1] if times[1:] else times[0] + timedelta(days=rng.choice([1, 3, 10, 40]))
    return count, times[0] + (end - times[0]) * rng.choice([0.001, rng.random(), 0.999])


def _fill_window(
    phrasing: str, template: QuestionTemplate, today: date, rng: random.Random
) -> tuple[MarkedText, Period | None]:
    direction: Direction = "past" if template.kind.startswith("log") else "future"
    day = today + timedelta(rng.randint(1, 25) * (1 if direction == "future" else -1))
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10 if day.day // 10 != 1 else 0, "th")
    weekday, month = WEEKDAY_NAMES[day.weekday()], MONTH_NAMES[day.month - 1]
    phrase = rng.choice(_WINDOW_PHRASES[direction]).format(
        weekday=rng.choice([weekday, weekday.lower(), weekday.lower(), weekday[:3].lower()]),
        month=rng.choice([month, month.lower()]),
        day=day.day,
        ordinal=f"{day.day}{suffix}",
        count=rng.choice([3, 7, 10, 14]),
    )
    if rng.random() < 0.7 and re.search(r"\b(on|for|is|due) \{when", phrasing):
        phrase = re.sub(r"^(on|for) ", "", phrase)
    marked = parse_time_marks(
        phrasing.replace("{when}", f"{{{'<>'[direction == 'future']}{phrase}}}")
    )
    for mention in find_time_mentions(marked.text):
        for mark in marked.marks:
            if mention.start < mark.stop and mention.stop > mark.start:
                return marked, resolve_window(marked.text, mention, today, mark.direction)
    return marked, None


Label = tuple[tuple[str, ...], ProgramLabel | None, tuple[int, ...]]


def _compute_label(
    template: QuestionTemplate, timeline: Timeline, window: Period | None, today: date, text: str
) -> Label | None:
    """Returns the answer's words or its program, and its supports. None if it is ill-defined."""

    def select_items(items: Sequence[Item]) -> list[Item]:
        return [item for item in items if "*" in template.ids or item.id in template.ids]

    if template.kind in ("agenda", "free"):
        window = window or Period(today, today + DEFAULT_AGENDA_LENGTH, "range")
        planned = [item for item in select_items(timeline.events) if item.was_planned_for(window)]
        standing = [item for item in planned if item.is_on_during(window)]
        operator = "events" if template.kind == "agenda" else "free"
        return (), ProgramLabel(operator, _list_schedule(standing, window)), _list_supports(planned)
    if template.kind == "todo":
        tasks = select_items(timeline.tasks)
        standing = [task for task in tasks if _is_due(task, window, today, text)]
        return (), ProgramLabel("tasks", _list_schedule(standing, None)), _list_supports(tasks)
    entries = [entry for id_ in template.ids for entry in timeline.logs[id_]]
    if not entries or not all(entry.period for entry in entries):
        return None
    return _compute_log_label(template.kind, entries, window)


def _is_due(task: Item, window: Period | None, today: date, text: str) -> bool:
    if task.has_ended or window is None:
        return not task.has_ended
    includes_today = window.first <= today
    if task.period is None:
        return includes_today and not re.search(r"\b(due|deadlines?)\b", text.lower())
    return task.period.overlaps(window) or (includes_today and task.period.last < today)


def _compute_log_label(kind: str, entries: list[Item], window: Period | None) -> Label | None:
    inside = [entry for entry in entries if not window or entry.is_on_during(window)]
    if not inside:
        return (), None, _list_supports(entries[-2:])
    if kind in ("log-last", "log-first"):
        inside.sort(key=lambda entry: entry.period.first if entry.period else date.min)
        selected = inside[-1 if kind == "log-last" else 0]
        assert selected.time is not None
        return (), ProgramLabel("date", (selected.time,)), _list_supports([selected, *inside[-3:]])
    supports = _list_supports(inside)
    if kind == "log-yesno":
        return ("yes",), None, supports
    if kind == "log-value":
        values = tuple(entry.name.text for entry in inside)
        return (values, None, supports) if len(values) <= MAX_LOG_VALUES else None
    if kind == "log-count":
        operands = _join_operands([OperandLabel(entry.name.message) for entry in inside], "and")
        return (), ProgramLabel("tally", operands), supports
    return (), ProgramLabel("total", _join_operands([e.name for e in inside], "plus")), supports


def _list_schedule(items: Sequence[Item], window: Period | None) -> tuple[OperandLabel, ...]:
    def list_operands() -> Iterator[OperandLabel]:
        for position, item in enumerate(items):
            yield item.name._replace(connector="and" if position else "")
            if item.time and item.period:
                yield item.time._replace(connector="on")
                for time, period in item.skipped:
                    if window and period.overlaps(window):
                        yield time._replace(connector="except")

    return tuple(list_operands())


def _join_operands(operands: Sequence[OperandLabel], connector: str) -> tuple[OperandLabel, ...]:
    return (operands[0], *(operand._replace(connector=connector) for operand in operands[1:]))


def _list_supports(items: Sequence[Item]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(index for item in items for index in item.supports))
