"""Labelled conversations, from any source."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memchat.research.datasets.labels import ProgramLabel, TimeMark
from memchat.research.datasets.timeline import Annotation
from memchat.types import Message

CLOSED_ANSWERS = frozenset({"yes", "no", "maybe", "nothing"})
CONTINUATION = "\n"  # in a phrasing, between an earlier question and the one that is labelled


class Term(NamedTuple):
    """One term of a count: digits, or the name of one counted item."""

    text: str
    sign: int = 1


@dataclass(frozen=True)
class LabeledQuestion:
    kind: str
    phrasings: tuple[str, ...]
    answer: tuple[str, ...]  # several items for a list; none for a program, or if unanswerable
    supports: tuple[int, ...]  # indices of messages
    position: int  # the number of messages that precede it
    asker: str | None = None
    expression: tuple[Term, ...] = ()  # of a count
    accepted_answers: tuple[str, ...] = ()  # for scoring, where a data set gives alternatives
    program: ProgramLabel | None = None
    at: datetime | None = None  # None: at any time before the next message

    @property
    def is_answerable(self) -> bool:
        return bool(self.answer or self.program)


class QuestionTemplate(NamedTuple):
    """A question whose answer follows from the annotations. `{when}` stands for a period."""

    kind: str
    phrasings: tuple[str, ...]
    ids: tuple[str, ...]  # of the events, tasks or logs that it is about; "*" for all
    position: int
    asker: str | None


@dataclass
class Conversation:
    name: str
    messages: list[Message] = field(default_factory=list)
    questions: list[LabeledQuestion] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    templates: list[QuestionTemplate] = field(default_factory=list)
    time_marks: dict[str, tuple[TimeMark, ...]] = field(default_factory=dict)  # by text

    @property
    def texts(self) -> list[str]:
        return [message.text for message in self.messages] + [
            label.phrasings[0] for label in self.questions
        ]

    def add_undated_message(self, text: str) -> int:
        """For sources with no speakers and no timestamps. Returns the message's index."""
        at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(seconds=len(self.messages))
        self.messages.append(Message(text, at=at))
        return len(self.messages) - 1


def replace_words(text: str, replacements: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda match: replacements.get(match[0], match[0]), text)
