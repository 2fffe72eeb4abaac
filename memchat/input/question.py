"""A question, with the context that O and R need."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from memchat.input.time.period import Period
from memchat.types import Memory


@dataclass(frozen=True)
class Question:
    text: str
    at: datetime
    speaker: str | None = None
    speaker_id: str | None = None
    own_message_id: int | None = None  # if `say` stored it, to exclude it from its evidence
    exclude_assistant: bool = False
    recent_questions: tuple[str, ...] = ()  # this speaker's recent questions, latest first
    expects_duration: bool = False  # "how long ago": dates are rendered relative to `at`
    is_continuation: bool = False  # the second question of a line; `recent_questions` has the first
    windows: tuple[Period, ...] = ()  # the periods that it asks about
    mode: Literal["answer", "events", "tasks", "erasure"] = "answer"  # the rest override its type


class StatementAnalysis(NamedTuple):
    is_agreement: bool = False
    planned_periods: tuple[Period, ...] = ()


@dataclass(frozen=True)
class Passage:
    """The part of a memory that one slot holds."""

    memory: Memory
    start: int
    stop: int

    @property
    def text(self) -> str:
        return self.memory.text[self.start : self.stop]

    @property
    def sort_key(self) -> tuple[float, int, int]:
        """Chronological order."""
        return self.memory.at.timestamp(), self.memory.id, self.start


def concatenate_questions(questions: Sequence[str]) -> str:
    """O and R read a follow-up together with the questions that precede it."""
    return " ".join([*(text.rstrip("?.! ") + "?" for text in questions[:-1]), questions[-1]])
