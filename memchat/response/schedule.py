"""The operators on events and tasks. The reader says which still stand, and code says when."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from memchat.input.question import Question
from memchat.input.time.formatting import format_occurrence
from memchat.input.time.period import Period
from memchat.response.program import Operand, Program
from memchat.types import Event, Memory, Task

NOTHING = "nothing"
DEFAULT_AGENDA_LENGTH = timedelta(days=30)
MAX_OCCURRENCES_SHOWN = 3  # of one repeating event


class _Entry(NamedTuple):
    name: str
    time_text: str
    period: Period | None
    exceptions: list[Period]
    evidence: list[Memory]


def get_agenda_windows(question: Question) -> Sequence[Period]:
    today = question.at.date()
    return question.windows or [Period(today, today + DEFAULT_AGENDA_LENGTH, "range")]


def list_events(program: Program, question: Question) -> list[Event]:
    """One for each occurrence, in time order."""
    events = {}
    for entry, period in _list_occurrences(program, question):
        minutes = period.time_of_day.first_minute if period.time_of_day else 0
        at = datetime.combine(period.first, time(), question.at.tzinfo) + timedelta(minutes=minutes)
        event = Event(
            entry.name, at, max(period.last, at.date()), format_occurrence(period), entry.evidence
        )
        events[entry.name.casefold(), period.first, minutes] = event
    return sorted(events.values(), key=lambda event: event.at)


def list_tasks(program: Program) -> list[Task]:
    tasks = {
        entry.name.casefold(): Task(entry.name, _get_due_date(entry.period), entry.evidence)
        for entry in _group_operands(program.operands)
    }
    return list(tasks.values())


def format_events(program: Program, question: Question) -> str:
    times_by_name: dict[str, list[str]] = {}
    for event in list_events(program, question):
        times_by_name.setdefault(event.text, []).append(event.when)
    lines = []
    for name, times in times_by_name.items():
        if len(times) > MAX_OCCURRENCES_SHOWN:
            times = [times[0], f"{len(times) - 1} more times"]
        lines.append(f"{name}, {' and '.join(times)}")
    return "; ".join(lines + _list_unresolved(program)) or NOTHING


def format_availability(program: Program, question: Question) -> str:
    events = format_events(program, question)
    if events == NOTHING:
        return "yes, nothing is on"
    return f"{'no' if list_events(program, question) else 'maybe'}: {events}"


def format_tasks(program: Program, question: Question) -> str:
    lines = (
        f"{task.text} (due {format_occurrence(Period.from_day(task.due))})"
        if task.due
        else task.text
        for task in list_tasks(program)
    )
    return "; ".join(lines) or NOTHING


def _get_due_date(period: Period | None) -> date | None:
    """A task that repeats has none: its first occurrence would show as overdue for ever."""
    return period.last if period and not period.recurrence else None


def _list_unresolved(program: Program) -> list[str]:
    """The events whose time names no definite day, such as 03/04. They may be in any window."""
    entries = _group_operands(program.operands)
    return [f"{entry.name}, {entry.time_text}" for entry in entries if not entry.period]


def _list_occurrences(program: Program, question: Question) -> Iterator[tuple[_Entry, Period]]:
    for entry in _group_operands(program.operands):
        for window in get_agenda_windows(question):
            if entry.period and entry.period.is_specific_for(window):
                for period in entry.period.list_occurrences(window):
                    if not any(period.overlaps(skipped) for skipped in entry.exceptions):
                        yield entry, period


def _group_operands(operands: Sequence[Operand]) -> list[_Entry]:
    entries: list[_Entry] = []
    for operand in operands:
        if operand.connector == "on":
            entries[-1] = entries[-1]._replace(time_text=operand.text, period=operand.period)
        elif operand.connector != "except":
            entries.append(_Entry(operand.text, "", None, [], []))
        elif operand.period:
            entries[-1].exceptions.append(operand.period)
        if operand.memory and operand.memory not in entries[-1].evidence:
            entries[-1].evidence.append(operand.memory)
    return entries
