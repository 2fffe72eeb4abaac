"""The events, tasks and logs that a conversation's annotations leave standing at some turn."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memchat.input.time.mentions import resolve_span
from memchat.input.time.period import Period
from memchat.research.datasets.labels import OperandLabel
from memchat.types import Message

FIELD_COUNTS = {"event": 3, "task": 3, "log": 3, "move": 2, "skip": 2, "end": 1}


class Annotation(NamedTuple):
    message: int
    action: str  # a key of FIELD_COUNTS
    id: str
    words: str
    time: OperandLabel | None


@dataclass
class Item:
    """An event, a task, or one entry of a log."""

    id: str
    name: OperandLabel
    time: OperandLabel | None
    period: Period | None  # None where the time grammar does not cover the expression
    supports: list[int]
    former_periods: list[Period] = field(default_factory=list)
    skipped: list[tuple[OperandLabel, Period]] = field(default_factory=list)
    has_ended: bool = False

    def is_on_during(self, window: Period) -> bool:
        if self.has_ended or not self.period or not self.period.is_specific_for(window):
            return False
        return any(
            not any(occurrence.overlaps(skipped) for _, skipped in self.skipped)
            for occurrence in self.period.list_occurrences(window)
        )

    def was_planned_for(self, window: Period) -> bool:
        return any(
            period and period.overlaps(window) for period in [self.period, *self.former_periods]
        )


class Timeline:
    def __init__(self, messages: Sequence[Message], annotations: Iterable[Annotation]) -> None:
        """Only the annotations of `messages` count, so a prefix gives an earlier state."""
        self._messages = messages
        self.events: list[Item] = []
        self.tasks: list[Item] = []
        self.logs: dict[str, list[Item]] = defaultdict(list)
        self._item_of_id: dict[str, Item] = {}
        for annotation in annotations:
            if annotation.message < len(messages):
                self._apply_annotation(annotation)

    def _apply_annotation(self, annotation: Annotation) -> None:
        index, action, id_, words, time = annotation
        if action == "log":
            time = time or OperandLabel(index)
        period = time and self._resolve_time(time)
        if words:
            item = Item(id_, OperandLabel(index, words), time, period, [index])
            self._item_of_id[id_] = item
            {"event": self.events, "task": self.tasks}.get(action, self.logs[id_]).append(item)
            return
        item = self._item_of_id[id_]
        item.supports.append(index)
        if action == "end":
            item.has_ended = True
        elif action == "move":
            item.former_periods += [item.period] if item.period else []
            item.time, item.period = time, period
        elif time and period:
            item.skipped.append((time, period))

    def _resolve_time(self, time: OperandLabel) -> Period | None:
        message = self._messages[time.message]
        assert message.at is not None
        if not time.direction:
            return Period.from_day(message.at.date())
        start = message.text.find(time.text)
        stop = start + len(time.text)
        return resolve_span(message.text, start, stop, message.at.date(), time.direction)
