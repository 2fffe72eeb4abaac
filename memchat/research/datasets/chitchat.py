"""Real casual messages from the Chit-Chat Dataset (Myers, Etchart and Fulda 2020)."""

import random
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from memchat.errors import MemChatError
from memchat.input.sentences import MAX_PASSAGE_CHARACTERS
from memchat.research.datasets.conversations import Conversation, LabeledQuestion
from memchat.research.datasets.files import read_json, read_text
from memchat.research.datasets.simulator import PEOPLE
from memchat.types import Message

MAX_TURNS = 60
FIRST_DAY, YEAR_COUNT = datetime(2021, 1, 1, tzinfo=UTC), 7  # as in corpora/
MESSAGE_INTERVAL = timedelta(seconds=20)


class ChitChat:
    """The dialogues, with random names and times in place of the sender ids and timestamps."""

    def __init__(self, path: Path, rng: random.Random) -> None:
        self._dialogues: dict[str, Any] = read_json(path)
        self._rng = rng

    def sample_messages(
        self, message_count: int, excluded_names: Collection[str] = ()
    ) -> list[Message]:
        """Returns consecutive messages from random dialogues."""
        messages: list[Message] = []
        for name in self._rng.sample(list(self._dialogues), len(self._dialogues)):
            if name not in excluded_names and len(messages) < message_count:
                messages += self._build_messages(name, self._rng.sample(PEOPLE, 2))
        return messages[:message_count]

    def read_labeled_dialogues(self, path: Path) -> list[Conversation]:
        """Reads a file of corpora/chitchat/. The questions have supports, but no answers."""
        conversations: list[Conversation] = []
        for line_number, line in enumerate(read_text(path).splitlines(), 1):
            try:
                if line.startswith("=="):
                    name, speakers = line[2:].strip(), self._rng.sample(PEOPLE, 2)
                    conversations.append(Conversation(name, self._build_messages(name, speakers)))
                elif line.strip():
                    conversation = conversations[-1]
                    conversation.questions.append(
                        _parse_question(line, speakers, len(conversation.messages))
                    )
            except (ValueError, LookupError) as error:
                raise MemChatError(f"{path}, line {line_number}: {error!r}") from None
        return conversations

    def _build_messages(self, name: str, speakers: Sequence[str]) -> list[Message]:
        messages = [
            Message(message["text"], speaker=speakers[index % 2])
            for index, turn in enumerate(self._dialogues[name]["messages"][:MAX_TURNS])
            for message in turn
            if message["text"].strip() and len(message["text"]) <= MAX_PASSAGE_CHARACTERS
        ]
        start = FIRST_DAY + timedelta(days=365 * YEAR_COUNT * self._rng.random())
        return [
            replace(message, at=start + index * MESSAGE_INTERVAL)
            for index, message in enumerate(messages)
        ]


def _parse_question(line: str, speakers: Sequence[str], message_count: int) -> LabeledQuestion:
    asker, text, numbers = (field.strip() for field in line.split("|"))
    names = {"A": speakers[0], "B": speakers[1], "-": None}
    supports = tuple(int(number) - 1 for number in numbers.split())
    if not supports or not all(0 <= index < message_count for index in supports):
        raise ValueError(f"supports must be from 1 to {message_count}")
    return LabeledQuestion(
        "fact", (text.format_map(names),), (), supports, message_count, names[asker]
    )
